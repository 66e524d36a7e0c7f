/* Intel's GPUs, through Debian's Level Zero loader with a stand-in driver, and a stand-in gdb. */
#include "tests/support/harness.h"

#include "capture/intel/gdb_registers.h"
#include "capture/intel/kernel_code.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>

#define USER "gpu_user $TARGETS/drivers/libze_intel_gpu.so.1 /dev/dri/renderD128"
#define DRIVER "ZE_ENABLE_ALT_DRIVERS=$TARGETS/drivers/libze_intel_gpu.so.1 ZE_AFFINITY_MASK=0 "
#define NEWER_LOADER "LD_LIBRARY_PATH=$TARGETS/loader "
#define NO_DRIVER "ZE_ENABLE_ALT_DRIVERS=/nonexistent "
#define GDB_ONEAPI NO_DRIVER "PATH=$SOURCE/tests/support/intel:$PATH "
#define SCENE "$SOURCE/tests/support/intel/intel_scene.py "

#define FIRST "(select thread from threads where thread_name = 'ZE 0.7.4.0')"
#define GPU_PROBLEMS "select message || '; ' || ifnull(advice, '') from problems"

static struct target user;

static void start_user(const char *scene)
{
	skip_unless(!run("unshare --mount true").status, "the right to make a mount namespace");
	user = start("env ZET_ENABLE_PROGRAM_DEBUGGING=1 " USER);
	output_of(SCENE "%s", scene);
}

/* Returns how often it was interrupted. */
static long assert_gpu_runs(void)
{
	output_of("! test -s held");
	return number_from(SCENE "check");
}

/* Returns what pcap said. */
static const char *capture_gpu(const char *settings, const char *options)
{
	struct outcome outcome =
		run("%s pcap --pid %d -o snap.core %s", settings, user.pid, options);

	assert_fails(outcome, 0, "wrote snap.core");
	assert_string_equal(outcome.out, "");
	return outcome.err;
}

static void assert_lanes_are_right(void)
{
	assert_query("snap.core",
		     "select thread_name, lane, active, function, line, group_x, item_x "
		     "from lanes join threads using (thread) where threads.device_kind = 'intel' "
		     "order by thread, lane",
		     output_of("cat lanes.csv"));
}

/* `which` leaves out those that the compiler describes wrongly. */
static void assert_variables_are_right(const char *which)
{
	assert_query("snap.core",
		     text("select thread_name, lane, depth, name, case when type like '%%*' then "
			  "printf('0x%%x', value) else value end from threads join variables "
			  "using (thread) where device_kind = 'intel' and name != 'tile' and %s "
			  "order by thread, lane, depth, name",
			  which),
		     output_of("cat variables.csv"));
}

static void assert_memory_is_there(void)
{
	assert_query("snap.core",
		     "select eval('in[5]', thread, 0, 1), eval('*out', thread, 0, 1), "
		     "eval('tile[2]', thread, 0, 1) - 7 * group_x * (2 * simd_width - 3) "
		     "from threads join lanes using (thread) where lane = 1 and "
		     "threads.device_kind = 'intel' and function = 'diverge' group by 1, 2, 3",
		     "135,42,114");
}

static void check_scene(const char *settings, const char *scene)
{
	print_message("%s\n", scene);
	output_of(SCENE "%s", scene);
	capture_gpu(settings, "");
	assert_gpu_runs();
	assert_query("snap.core", GPU_PROBLEMS, "");
	assert_lanes_are_right();
	assert_variables_are_right("true");
	assert_memory_is_there();
}

TEST(every_lane_has_its_variables_at_each_width_with_old_and_current_compilers)
{
	static const char *const scenes[] = {
		"dg2-O0",	    "pvc-O0", "pvc32-O0", "dg2-O0 current", "pvc-O0 current slot1",
		"pvc32-O0 current",
	};

	start_user("pvc-O0");
	for (size_t i = 0; i < COUNT_OF(scenes); i++)
		check_scene(DRIVER, scenes[i]);
	/* A program's variables are never what its image starts them as. */
	assert_query("snap.core",
		     "select read_u32(0xffff800100000000, " FIRST
		     "), read_u32(0xffff800100010000, " FIRST ")",
		     "77,");
	finish(&user);
}

TEST(the_newest_and_the_smallest_devices_are_read_as_the_driver_has_them)
{
	start_user("pvc-O0");
	check_scene(DRIVER, "pvc-O0 implicit2 one_slice unlisted");
	assert_query("snap.core", "select thread_name, fault from threads where fault not null",
		     "ZE 0.104.1.1,exception");
	finish(&user);
}

TEST(optimised_variables_come_from_registers)
{
	start_user("pvc-O2");
	for (int current = 0; current < 2; current++) {
		output_of(SCENE "pvc-O2 %s", current ? "current" : "");
		capture_gpu(DRIVER, "");
		assert_variables_are_right("status = 'ok' and name not in ('p', 'product')");
		assert_query("snap.core", "select eval('in[5]', " FIRST ", 0, 3)", "135");
		assert_query("snap.core", GPU_PROBLEMS, "");
	}

	/* Its DWARF gives this part of the kernel to scale(). */
	output_of(SCENE "pvc-O2 misplaced");
	capture_gpu(DRIVER, "");
	assert_query(
		"snap.core",
		"select distinct function, line from lanes where device_kind = 'intel' and active",
		"diverge,");
	assert_query("snap.core", "select count(*) from variables where thread = " FIRST, "0");
	finish(&user);
}

TEST(a_stop_in_a_callee_shows_both_frames_and_the_whole_device)
{
	start_user("pvc-O0");
	capture_gpu("ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1 " DRIVER, "");
	assert_int_equal(assert_gpu_runs(), 1);
	assert_query("snap.core",
		     "select lane, depth, pc, function, file, line from frames "
		     "where thread = " FIRST " and lane in (2, 3)",
		     "2,0,0xffff8000fff01f20,scale,diverge.cl,6\n"
		     "2,1,0xffff8000fff01170,diverge,diverge.cl,21\n"
		     "3,0,,diverge,diverge.cl,");
	assert_query("snap.core",
		     "select lane, value from variables where name = 'element' and thread = " FIRST
		     " limit 3",
		     "0,100\n1,107\n2,114");
	assert_query("snap.core",
		     "select name, address from variables where thread = " FIRST
		     " and lane = 2 and name in ('element', 'tile') order by name desc",
		     "tile,0x0\nelement,0xffffd55600000098");
	assert_query("snap.core",
		     "select tid, simd_width, exec_mask from threads where thread = " FIRST,
		     ",16,0x5555");
	assert_query("snap.core",
		     "select name, length(bytes), hex(substr(bytes, 1, 2)) from registers "
		     "where thread = " FIRST
		     " and name in ('r126', 'acc3', 'ce', 'set21') order by name",
		     "acc3,64,0808\nce,4,5555\nr126,64,0101\nset21,8,1515");
	assert_query(
		"snap.core",
		"select device_name, taken_at is not null from devices where device_kind = 'intel'",
		"Stand-in GPU [0000:18:00.0],1");
	assert_query(
		"snap.core",
		"select name, entry, groups_x, group_size_x, group_size_z, threads from kernels",
		"diverge,0xffff8000fff00000,3,29,1,6");

	/* The device's state comes last in the file, and its memory last in that. */
	output_of("head -c -100000 snap.core >cut.core");
	assert_query(
		"cut.core",
		"select count(*), (select count(*) > 0 from problems where kind = 'file') from "
		"lanes where function = 'scale'",
		"24,1");

	/* Live, and packed. */
	setenv("SQL", "select count(*) from lanes where active and device_kind = 'intel'", 1);
	assert_string_equal(
		output_of(DRIVER "panalyze --format csv --pid %d \"$SQL\" | tail -1", user.pid),
		"43");
	output_of(DRIVER "pcap --pid %d -o - --stacks-only | zstd -q >snap.zst", user.pid);
	assert_query("snap.zst", "select eval('in[5]', " FIRST ", 1, 2)", "135");
	assert_int_equal(assert_gpu_runs(), 3);
	finish(&user);
}

TEST(tiles_wide_register_files_and_heapless_devices_are_read)
{
	start_user("pvc-O0");
	check_scene(DRIVER, "pvc-O0 tiles");
	/* The tile that the program does not use is not even interrupted. */
	assert_int_equal(assert_gpu_runs(), 2);
	assert_query("snap.core",
		     "select device_name, count(*) from devices join threads using (device) "
		     "where devices.device_kind = 'intel' group by device",
		     "Stand-in GPU [0000:18:00.0] tile 0,4\nStand-in GPU [0000:18:00.0] tile 2,2");
	capture_gpu("NO_TILE_SESSIONS=1 " DRIVER, "");
	assert_query("snap.core", "select device_name from devices where device_kind = 'intel'",
		     "Stand-in GPU [0000:18:00.0]");
	assert_gpu_runs();
	check_scene(DRIVER, "pvc-O0 current wide");
	check_scene(NEWER_LOADER, "pvc-O0 current wide heapless bare");
	assert_query("snap.core",
		     "select count(*) from registers where name glob 'r[0-9]*' and thread = " FIRST,
		     "256");
	finish(&user);
}

TEST(what_cannot_be_known_is_null)
{
	start_user("dg2-O0 implicit0");
	capture_gpu(DRIVER, "");
	assert_variables_are_right("true");
	assert_query("snap.core",
		     "select count(*), count(group_x), count(item_x) from lanes where device_kind "
		     "= 'intel'",
		     "39,39,0");

	output_of(SCENE "dg2-O0 implicit0 bare");
	assert_contains(capture_gpu(DRIVER, ""), "some of their lanes may be missing");
	assert_query("snap.core",
		     "select count(*), count(simd_width) from lanes join threads using (thread) "
		     "where threads.device_kind = 'intel'",
		     "39,0");

	/* At a function's ends, memory holds what is not its variables yet, or the caller's. */
	for (int end = 0; end < 2; end++) {
		output_of(SCENE "pvc-O0 %s", end ? "epilogue" : "prologue");
		capture_gpu(DRIVER, "");
		assert_query("snap.core",
			     "select depth, name, value from variables where thread = " FIRST
			     " and lane = 2 and name in ('factor', 'element') order by depth",
			     "0,factor,\n1,element,114");
	}

	output_of(SCENE "pvc-O0 idle");
	capture_gpu(DRIVER, "");
	assert_query("snap.core",
		     "select count(*), count(thread) from devices left join threads using (device) "
		     "where devices.device_kind = 'intel'",
		     "1,0");
	assert_gpu_runs();
	finish(&user);
}

TEST(a_full_tile_fits_and_device_memory_takes_whole_allocations)
{
	const char *far = "select eval('in[500000]', " FIRST ", 1, 2)";

	start_user("pvc-O0 full");
	capture_gpu(DRIVER, "");
	assert_gpu_runs();
	assert_query(
		"snap.core",
		"select count(distinct thread), sum(active), max(group_x), sum(function = 'scale') "
		"from lanes where device_kind = 'intel'",
		"8192,59392,4095,32768");

	output_of(SCENE "pvc-O0");
	capture_gpu(DRIVER, "");
	assert_query("snap.core", far, "");
	capture_gpu(DRIVER, "--device-memory");
	assert_query("snap.core", far, "3500100");
	assert_gpu_runs();
	finish(&user);
}

TEST(exceptions_become_findings_and_stay_on_their_threads)
{
	start_user("pvc-O0 faults");
	capture_gpu(DRIVER, "");
	assert_gpu_runs();
	assert_lanes_are_right();
	assert_query("snap.core", "select fault from threads where fault is not null",
		     "illegal opcode\nsoftware exception\npage fault");

	const char *findings =
		query("snap.core", "select message from findings where kind = 'gpu-fault'");

	assert_contains(findings, "took illegal opcode in diverge (diverge.cl:23)");
	assert_contains(findings, "work-group (0,0,0), work-item (21,0,0)");
	assert_contains(findings, "took software exception in diverge (diverge.cl:23)");
	assert_contains(findings, "work-group (2,0,0)");
	assert_contains(findings, "page fault (not mapped) at address 0xdead000");
	finish(&user);
}

static void assert_only_host(const char *said, const char *cause, const char *advice)
{
	const char *problems = query("snap.core", GPU_PROBLEMS);

	assert_contains(said, cause);
	assert_contains(problems, cause);
	assert_contains(problems, advice);
	assert_query("snap.core", "select group_concat(device_kind) from devices", "cpu");
}

TEST(each_refusal_says_what_to_do)
{
	static const struct {
		const char *trouble, *cause, *advice;
	} cases[] = {
		{ "zetDebugAttach 0 1", "has not started to use it", "try again" },
		{ "zetDebugAttach 0 0x70010001", "another debugger", "detach the other" },
		{ "zetDebugAttach 0 0x70010000", "does not permit", "as the program's user" },
		{ "zetDebugAttach 0 0x78000003", "debugging turned off", "enable_eudebug" },
		{ "zetDeviceGetDebugProperties 0 1", "debugging turned off", "prelim_enable_eu" },
		{ "zetDebugAttach 0 0x70000001", "lost or reset", "" },
		{ "zetDebugInterrupt 0 0x7ffffffe", "zetDebugInterrupt failed with 0x7ffffffe",
		  "" },
		{ "zeInit 0 0x78000001", "finds no GPU that it can debug", "enable_eudebug" },
		{ "zeInit 0 crash", "died of SIGSEGV", "--no-gpu" },
	};

	start_user("pvc-O0");
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_only_host(capture_gpu(text("TROUBLE='%s' " DRIVER, cases[i].trouble),
					     "--gdb-oneapi /nonexistent"),
				 cases[i].cause, cases[i].advice);
	assert_only_host(capture_gpu("PROGRAM_ENDS=1 " DRIVER, ""), "the program has ended", "");
	finish(&user);

	user = start("env -u ZET_ENABLE_PROGRAM_DEBUGGING " USER);
	assert_only_host(capture_gpu(DRIVER, ""), "started without ZET_ENABLE_PROGRAM_DEBUGGING=1",
			 "start the program with");
	assert_int_equal(assert_gpu_runs(), 0);
	finish(&user);
}

TEST(a_failed_or_late_read_loses_little)
{
	start_user("pvc-O0");
	assert_contains(capture_gpu("TROUBLE='zetDebugReadRegisters 2 0x7ffffffe' " DRIVER, ""),
			"withheld some registers of 1 threads");
	assert_variables_are_right("true");
	output_of(SCENE "pvc-O0");
	assert_contains(capture_gpu("TROUBLE='zetDebugReadMemory 0 0x7ffffffe' " DRIVER, ""),
			"could not be read");
	assert_query("snap.core",
		     "select sum(active), count(function) from lanes where device_kind = 'intel'",
		     "43,0");
	assert_gpu_runs();

	/* All 66 reads cannot fit. */
	assert_contains(
		capture_gpu("TROUBLE='zetDebugReadRegisters 0 slow' " DRIVER, "--gpu-timeout 1"),
		"time ran out");
	assert_query("snap.core", "select count(*) from lanes where active and thread = " FIRST,
		     "8");
	assert_gpu_runs();
	finish(&user);
}

TEST(the_gpu_runs_on_when_the_driver_crashes_or_hangs)
{
	static const struct {
		const char *trouble, *said;
		long interrupts; /* 2 where a second worker had to let go */
	} cases[] = {
		{ "zetDebugReadRegisters 9 crash", "crashed with SIGSEGV", 1 },
		{ "zetDebugReadMemory 3 hang", "did not answer in time", 1 },
		{ "zetDebugReadRegisters 9 kill", "died of SIGKILL", 2 },
		{ "zetDebugWriteRegisters 2 crash", "died of SIGSEGV", 2 },
		{ "zetDebugResume 1 0x7ffffffe", "wrote", 1 },
		{ "zetDebugResume 1 hang", "did not answer in time", 2 },
	};

	start_user("pvc-O0");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		output_of(SCENE "pvc-O0");

		const char *said =
			capture_gpu(text("TROUBLE='%s' " DRIVER, cases[i].trouble),
				    strstr(cases[i].trouble, "hang") ? "--gpu-timeout 1" : "");

		assert_contains(said, cases[i].said);
		assert_lacks(said, "still be stopped");
		assert_int_equal(assert_gpu_runs(), cases[i].interrupts);
	}
	assert_contains(capture_gpu("TROUBLE='zetDebugResume 0 0x7ffffffe' " DRIVER, ""),
			"threads may still be stopped");
	assert_fails(run(SCENE "check"), 1, "is in state 1");
	finish(&user);
}

TEST(the_gpu_runs_on_when_pcap_is_killed_or_interrupted)
{
	static const struct {
		const char *settings;
		int signal;
	} cases[] = {
		{ "TROUBLE='zetDebugInterrupt 1 pause' " DRIVER, SIGKILL },
		{ "TROUBLE='zetDebugReadRegisters 9 pause' " DRIVER, SIGKILL },
		{ "TROUBLE='zetDebugReadMemory 3 pause' " DRIVER, SIGINT },
		{ "TROUBLE='zetDebugWriteRegisters 2 pause' " DRIVER, SIGKILL },
		{ "GDB_WAY=pause " GDB_ONEAPI, SIGKILL },
	};

	start_user("pvc-O0");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		output_of("rm -f paused go snap.core; " SCENE "pvc-O0");

		struct target pcap =
			start("env %s sh -c 'echo ready; exec pcap --pid %d -o snap.core'",
			      cases[i].settings, user.pid);

		eventually("test -e paused");
		kill(-pcap.pid, cases[i].signal); /* the whole group, as a terminal does */
		output_of("touch go");
		eventually("grep -q '^State:.Z' /proc/%d/status", pcap.pid);
		discard(&pcap);
		eventually("! test -s held && " SCENE "check");
		if (cases[i].signal == SIGINT)
			assert_query("snap.core",
				     "select count(*) > 0 from frames where function = 'main'",
				     "1");
	}
	finish(&user);
}

TEST(gdb_oneapi_gives_the_same_answers_where_level_zero_is_missing)
{
	start_user("pvc-O0");
	check_scene(GDB_ONEAPI, "pvc32-O0 current tiles");
	check_scene("GDB_WAY=old " GDB_ONEAPI, "dg2-O0");
	assert_query("snap.core",
		     "select name, length(bytes), hex(substr(bytes, 1, 2)) from registers "
		     "where thread = " FIRST " and name in ('r126', 'f3', 'ce') order by name",
		     "ce,4,55FF\nf3,4,0303\nr126,32,0101");

	output_of(SCENE "pvc-O0 faults");
	capture_gpu(NO_DRIVER, "--gdb-oneapi $SOURCE/tests/support/intel/gdb-oneapi");
	assert_query("snap.core", "select fault from threads where fault is not null",
		     "page fault");
	output_of("! test -s held -o -e misuse");
	finish(&user);
}

TEST(a_gdb_that_fails_or_is_not_intels_leaves_the_gpu_running)
{
	start_user("pvc-O0 tiles");
	assert_only_host(capture_gpu("GDB_WAY=refuse " GDB_ONEAPI, ""),
			 "Failed to attach to any device", "");
	assert_lacks(capture_gpu("GDB_WAY=sticky " GDB_ONEAPI, ""), "still be stopped");
	assert_gpu_runs();
	assert_lanes_are_right();
	output_of("rm troubled");
	assert_contains(capture_gpu("GDB_WAY=hang " GDB_ONEAPI, "--gpu-timeout 1"), "in time");
	assert_gpu_runs();
	assert_only_host(capture_gpu(NO_DRIVER, "--gdb-oneapi /nonexistent"), "was not found",
			 "--gdb-oneapi");
	need_program("$GDB");
	assert_only_host(capture_gpu(NO_DRIVER, "--gdb-oneapi $GDB"), "knows no SIMD lanes",
			 "put gdb-oneapi");
	finish(&user);
}

/* Sets of random shape, as gdb-oneapi prints them. */
static void print_registers(struct thread *thread, struct arena *arena, struct buffer *names,
			    struct buffer *values)
{
	static const char *const prefixes[] = { NULL, "r", "a", "f" };
	unsigned number = 0;

	buffer_add_text(names, "^done,register-names=[\"ip\"");
	buffer_add_text(values, "^done,register-values=[{number=\"0\",value=\"{a = 0x1}\"}");
	for (uint32_t type = INTEL_GRF; type <= INTEL_FLAG; type++) {
		size_t unit = 2U << random_below(3), units = 1 + random_below(4);
		size_t width = unit * units, size = width * (1 + random_below(12));
		uint8_t *bytes = arena_alloc(arena, size);

		for (size_t at = 0; at < size; at++)
			bytes[at] = (uint8_t)random_below(256);
		array_add(&thread->registers, type, { bytes, size }, (uint32_t)width);
		for (size_t at = 0, index = 0; at < size; at += width) {
			buffer_format(names, ",\"%s%zu\"", prefixes[type], index++);
			buffer_format(values, ",{number=\"%u\",value=\"%s", ++number,
				      units > 1 ? "{" : "");
			for (size_t i = 0; i < units; i++)
				buffer_format(values, "%s0x%0*" PRIx64, i ? ", " : "",
					      (int)(2 * unit),
					      bytes_to_number(bytes + at + i * unit, unit, false));
			buffer_add_text(values, units > 1 ? "}\"}" : "\"}");
		}
	}
	buffer_add_text(names, "]");
	buffer_add_text(values, "]");
}

TEST(registers_come_back_from_gdbs_text_as_whole_sets_or_not_at_all)
{
	for (int round = 0; round < 2000; round++) {
		struct thread printed = { 0 }, read = { 0 };
		AUTO_ARRAY register_places places = { 0 };
		AUTO_BUFFER names = { 0 };
		AUTO_BUFFER values = { 0 };
		struct arena arena = { 0 };
		struct mi_record record = { 0 };
		bool damaged = round % 2;

		print_registers(&printed, &arena, &names, &values);
		assert_null(mi_parse(buffer_text(&names), &arena, &record));
		gdb_place_registers(&record.value, &places);
		if (damaged)
			values.data[random_below(values.size)] = (uint8_t) "<>.r?"[random_below(5)];

		struct error *error = mi_parse(buffer_text(&values), &arena, &record);
		bool whole =
			gdb_read_registers(error ? NULL : &record.value, &places, &read, &arena);

		assert_true(whole || damaged);
		assert_int_equal(whole, read.registers.count == printed.registers.count);
		array_each(set, &read.registers) {
			assert_true(bytes_equal(set->bytes, thread_registers(&printed, set->type)));
			assert_int_equal(set->width,
					 thread_register_set(&printed, set->type)->width);
		}
		error_free(error);
		array_free(&printed.registers);
		array_free(&read.registers);
		arena_free(&arena);
	}
}

TEST(a_damaged_image_gives_a_possible_simd_width_or_none)
{
	size_t size = 0, described = 0;
	AUTO_FREE char *image = file_read(
		AT_FDCWD, text("%s/tests/data/intel/diverge-pvc-O0.loaded.elf", getenv("SOURCE")),
		&size);
	/* .ze_info, the names of the sections and their headers. */
	size_t tail = size - (size_t)((char *)memmem(image, size, "---\n", 4) - image);

	for (int round = 0; round < 500; round++) {
		struct buffer copy = { 0 };
		struct space space = { 0 };
		struct kernel_codes codes = { 0 };

		buffer_add(&copy, image, size);
		for (uint64_t changes = random_below(4); changes--;)
			copy.data[size - 1 - random_below(tail)] = (uint8_t)random_below(128);

		struct source *source = source_from_buffer(&copy);

		array_add(&space.images, "image", .size = size, source);
		kernel_codes_index(&codes, &space);

		const struct kernel_code *code = kernel_code_at(&codes, 0xffff8000fff01f20);
		uint32_t width = code ? code->simd_width : 0;

		assert_true(width <= 32 && !(width & (width - 1)));
		described += width == 16 && code->local_size == 256 && code->stack_calls;
		kernel_codes_free(&codes);
		array_free(&space.images);
		source->destroy(source);
	}
	assert_in_range(described, 150, 490);
}
