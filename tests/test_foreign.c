/* Cores that others wrote, for other machines, compressed, cut or damaged. */
#include "tests/support/harness.h"

static const char *expected_field(const char *folder, const char *script)
{
	return output_of("awk '%s' %s/expected.txt", script, folder);
}

TEST(real_cores_of_seven_kinds_give_their_known_answers)
{
	skip_unless(!run("test -d $SHARED/cores").status, "../shared/data/cores");

	char *folders = must_copy(output_of("ls -d $SHARED/cores/*/"));
	int checked = 0;

	for (char *rest = folders, *folder; (folder = strsep(&rest, "\n")); checked++) {
		const char *core = text("%s/core.xz", folder);

		assert_query(core,
			     "select pid, fault, complete from snapshots, threads where thread = 1",
			     expected_field(folder, "$1 == \"pid\" { p = $2 } $1 == \"signal\" { "
						    "print p \",\" $2 \",1\" }"));
		assert_query(core, "select tid, sp, pc from threads",
			     expected_field(folder, "$1 == \"thread\" { t = $2 \",\" $4 } $1 == "
						    "\"#0\" { print t \",\" $2 }"));
		assert_query(core, "select fault_address from snapshots",
			     expected_field(folder, "$1 == \"fault_address\" { print $2 }"));
		output_of("panalyze %s", core);
	}
	free(folders);
	assert_true(checked >= 13);
}

static void check_crash(const char *inputs, const char *arch)
{
	assert_query(inputs, "select arch, signal, complete from snapshots", text("%s,11,1", arch));
	assert_query(inputs, "select tid from threads where fault = 'SIGSEGV'",
		     output_of("head -1 said"));
	assert_query(inputs,
		     "select function from frames where thread = 1 and (file like '%/crash.c' or "
		     "function like '<%')",
		     text("fault\non_signal\n%sinterrupted\nmain",
			  strcmp(arch, "riscv64") ? "<signal handler called>\n" : ""));
	assert_query(inputs, "select count(*) from frames where function = 'sleeper'",
		     query(inputs, "select count(*) - 1 from threads"));
	assert_query(inputs,
		     "select distinct broken from frames where thread = 1 and function != "
		     "'__libc_start_call_main'",
		     "");
	assert_query(inputs, "select replace(eval('state'), '\"', ''), eval('precise')",
		     "\"{step:-2,flag:1,offset:-33,residual:0.125,total:1099511627776,phase:solve}"
		     "\",2.5");
	assert_query(inputs,
		     "select name, value from variables where name in ('level', 'kept') "
		     "order by 1",
		     "kept,42\nlevel,10");
	/* qemu's cores lack the floating-point registers. */
	assert_contains(
		"1.5 not-captured",
		query(inputs,
		      "select coalesce(value, status) from variables where name = 'scale'"));
}

static void crash_under_qemu(const char *triple, const char *emulator, const char *arch)
{
	static const char *const builds[] = { "-O0", "-O2", "-O2 -static" };

	need_program(text("%s-gcc", triple));
	need_program(text("qemu-%s", emulator));
	need_program("gdb-multiarch");
	skip_unless(!run("ulimit -c unlimited").status, "a core size limit that can be raised");
	for (size_t i = 0; i < COUNT_OF(builds); i++) {
		output_of("rm -f *core*; %s-gcc -D_GNU_SOURCE -g %s %s -pthread -o crash "
			  "$SOURCE/tests/targets/crash.c",
			  triple, builds[i], strcmp(arch, "riscv64") ? "" : "-static");
		output_of("$SOURCE/tests/support/crash-under-qemu %s /usr/%s", emulator, triple);
		check_crash(text("qemu_*.core --exe crash --sysroot /usr/%s", triple), arch);
	}
}

#define EMULATED(name, triple, emulator, arch)                                                     \
	TEST(name)                                                                                 \
	{                                                                                          \
		crash_under_qemu(triple, emulator, arch);                                          \
	}

EMULATED(aarch64_is_unwound, "aarch64-linux-gnu", "aarch64", "aarch64")
EMULATED(arm_is_unwound, "arm-linux-gnueabihf", "arm", "arm")
EMULATED(i386_is_unwound, "i686-linux-gnu", "i386", "i386")
EMULATED(ppc64le_is_unwound, "powerpc64le-linux-gnu", "ppc64le", "ppc64le")
EMULATED(s390x_is_unwound, "s390x-linux-gnu", "s390x", "s390x")
EMULATED(riscv64_is_unwound, "riscv64-linux-gnu", "riscv64", "riscv64")

TEST(a_kernel_core_is_read_plain_or_compressed)
{
	need_kernel_cores();
	output_of("cc -D_GNU_SOURCE -g -O2 -pthread -o crash $SOURCE/tests/targets/crash.c");
	run("ulimit -c unlimited; ./crash >said");
	output_of("mv core* plain; zstd -q plain; xz -k -0 plain; gzip -k -1 plain; xz -0 -T2 "
		  "--block-size=1M <plain >blocks");
	check_crash("plain", "x86_64");
	check_crash("plain.zst", "x86_64");
	check_crash("plain.xz", "x86_64");
	check_crash("plain.gz", "x86_64");
	check_crash("blocks", "x86_64");
	assert_query("plain", "select fault_address, eval('own', 1), eval('own', 2) from snapshots",
		     "0x40,20,17");
	assert_contains(output_of("panalyze plain"), "SIGSEGV in thread 1");
}

TEST(a_kernel_core_of_a_32_bit_program_is_read)
{
	need_program("i686-linux-gnu-gcc");
	need_kernel_cores();
	output_of("i686-linux-gnu-gcc -D_GNU_SOURCE -g -O2 -static -pthread -o crash "
		  "$SOURCE/tests/targets/crash.c");
	run("ulimit -c unlimited; ./crash >said");
	check_crash("core*", "i386");
	assert_query("core*", "select eval('own', 1), eval('own', 2)", "20,17");
}

TEST(compressed_snapshots_are_standard_streams)
{
	const char *sql = "select count(*), sum(line), eval('heap[2000000]'), eval('heap[8]') from "
			  "frames where thread <= 9";
	struct target target = start("workload 24 8 5 quiet");

	eventually("! grep -q '^State:.R' /proc/%d/task/*/status", target.pid);
	capture(&target, "");
	capture(&target, "-o a.zst");
	capture(&target, "-o b.XZ");
	finish(&target);
	output_of("zstd -qd a.zst && xz -d <b.XZ >b");
	assert_query("a.zst", sql, query("snap.core", sql));
	assert_query("b.XZ", sql, query("snap.core", sql));
	assert_query("a", sql, query("snap.core", sql));
	assert_query("b", sql, query("snap.core", sql));
	/* In place: no room is needed to unpack them, and damage in the heap does not touch the
	 * stacks. */
	output_of("printf damage | dd of=a.zst bs=1 seek=$(($(stat -c %%s a.zst) / 2)) "
		  "conv=notrunc status=none");
	assert_string_equal(output_of("TMPDIR=/nowhere panalyze a.zst b.XZ --format csv \"select "
				      "count(*) as n from frames where function = 'descend'\""),
			    "n\n80");
	assert_fails(run("panalyze a.zst \"select length(read_bytes(eval('heap'), 24 << 20))\""), 0,
		     "blocks are damaged");
}

TEST(a_cut_core_answers_what_it_can)
{
	struct target target = start("workload 8 2 3 quiet");

	capture(&target, "");
	capture(&target, "-o snap.zst");
	finish(&target);
	output_of("head -c -5000000 snap.core >cut; head -c -1 snap.core >barely; head -c -1000000 "
		  "snap.zst >cut.zst; head -c 300 snap.core >stub");
	assert_query("cut", "select complete, count(*), count(pc) from snapshots, threads",
		     "0,3,3");
	assert_query("cut",
		     "select message like 'the file is cut: it has % of % bytes' from problems "
		     "where kind = 'file'",
		     "1");
	assert_query("cut", "select eval('words'), read_u8(sp) from threads where thread = 1",
		     "1048576,");
	assert_query("barely", "select complete from snapshots", "0");
	assert_query("cut.zst", "select complete, count(*) from snapshots, threads", "0,3");
	assert_query("stub", "select complete, pid from snapshots", "0,");
	assert_fails(run("panalyze cut 'select * from threads'"), 0, "the file is cut");
}

TEST(what_is_no_core_is_named)
{
	snapshot_of("deadlock");
	output_of("touch empty; echo hello >text; mkfifo pipe; mkdir folder; zstd -q text");
	assert_fails(run("panalyze empty"), 1, "empty: the file is empty");
	assert_fails(run("panalyze text"), 1, "not a core file");
	assert_fails(run("panalyze text.zst"), 1, "not a core file");
	assert_fails(run("panalyze pipe"), 1, "not a regular file");
	assert_fails(run("panalyze folder"), 1, "holds no core files");
	assert_fails(run("panalyze $TARGETS/deadlock"), 1, "not a core file, but an ELF program");
	assert_fails(run("panalyze absent"), 1, "absent: No such file");

	struct outcome partly =
		run("panalyze text snap.core --format csv 'select count(*) from threads'");

	assert_fails(partly, 1, "text: not a core file");
	assert_contains(partly.out, "\n4\n");
}

TEST(damage_to_a_core_never_crashes_or_hangs_a_query)
{
	const char *sql = "select * from snapshots; select * from threads; select * from mappings; "
			  "select * from modules;"
			  "select * from stacks; select * from registers; select * from variables; "
			  "select * from open_files;"
			  "select * from environment; select * from problems";
	struct target target = start("deadlock");

	capture(&target, "--stacks-only");
	finish(&target);

	long size = number_from("stat -c %%s snap.core");

	for (int round = 0; round < 60; round++) {
		output_of("cp snap.core bad");

		for (int i = 0; i < 100; i++) {
			/* Headers and notes lie at the start, and stacks near the end. */
			long at = round % 2 ? (long)random_below(64UL << (round % 20 / 2))
					    : size - 1 - (long)random_below(200000);

			overwrite_byte("bad", at + (round % 2 ? 64 : 0),
				       random_below(3) ? (int)random_below(256) : 0xff);
		}
		assert_in_range(run("timeout 60 panalyze bad '%s' >/dev/null", sql).status, 0, 1);
	}
}

TEST(arm_is_unwound_through_functions_that_never_return)
{
	need_program("arm-linux-gnueabihf-gcc");
	need_program("qemu-arm");
	output_of(
		"printf '#include <assert.h>\\n#include <stdlib.h>\\nint main(int n, char **v) {\\n"
		"assert(n > 1);\\nv = malloc(9); free(v); free(v); }' >fails.c && "
		"arm-linux-gnueabihf-gcc -w -g "
		"fails.c -o fails");
	for (int line = 4; line <= 5; line++) {
		run("rm -f *core; ulimit -c 20000; qemu-arm -L /usr/arm-linux-gnueabihf ./fails %s",
		    line == 5 ? "on" : "");
		assert_query("qemu_fails_*.core --exe fails --sysroot /usr/arm-linux-gnueabihf",
			     "select line from frames where function = 'main'", text("%d", line));
	}
}
