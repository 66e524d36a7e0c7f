/* Epiphany chips. The stand-ins fail a test that would harm a real server, or leave a core changed.
 */
#include "tests/support/e_server.h"

#include <signal.h>

#define O0 CHIP_DATA "program/primes-O0.elf"
#define O2 CHIP_DATA "program/primes-O2.elf"
#define PROGRAMS " --device-exe " O0 " --device-exe " O2 " "
#define ALL_AGREE "1696 registers, 16 cores, 51 frames, 199 values"
#define HALTED_STATE "HA HA HA Hi / HA HA HA Hi / HA HA HA Hi / HA Hi Hi Hi"
/* A request well into the reading of memory. */
#define READING "700"

static const char *chip_of(const struct target *server)
{
	return text("--epiphany 127.0.0.1:%ld", server_port(server));
}

/* Returns what pcap did, once the server has found nothing to complain of. */
static struct outcome capture_from(const char *server_options, const char *options)
{
	struct target server = start_server(server_options);
	struct outcome outcome =
		run("rm -f chip.core; pcap %s -o chip.core %s", chip_of(&server), options);

	finish(&server);
	return outcome;
}

static void assert_true_answers(void)
{
	assert_string_equal(output_of("python3 $SOURCE/tests/support/compare_epiphany.py " CHIP_DATA
				      "image chip.core"),
			    ALL_AGREE);
	output_of("rm -rf out; panalyze chip.core --extract out; cat out/device-2/core-?-?.bin | "
		  "cmp - " CHIP_DATA "image/sram.bin && "
		  "cmp out/device-2/dram-8f000000.bin " CHIP_DATA "image/dram-8f000000.bin");
	assert_query("chip.core", "select complete, (select count(*) from problems) from snapshots",
		     "1,0");
}

TEST(both_releases_give_every_register_frame_and_value)
{
	assert_int_equal(capture_from("--multiprocess --release 2016.11", PROGRAMS).status, 0);
	assert_true_answers();
	assert_int_equal(
		capture_from(
			"--multiprocess --release 2019.1 --workgroup 0,0,2,4 --workgroup 2,0,2,4",
			PROGRAMS)
			.status,
		0);
	assert_true_answers();
	assert_query("chip.core",
		     "select workgroup, group_coreid, group_rows, group_cols, ranges(thread) from "
		     "epiphany_cores group by 1, 2",
		     "2,0x808,2,4,1-8\n3,,,,14-16\n3,0x888,1,4,9-12\n3,0x8c8,1,1,13");
	assert_query(
		"chip.core",
		"select count(*), min(device_kind), (select count(*) from modules) from threads",
		"16,epiphany,2");
	assert_fails(capture_from("--release 2016.3 --no-halted", ""), 1,
		     "not e-server 2016.11 or later");
}

TEST(a_chip_of_64_cores_may_be_compressed)
{
	assert_int_equal(capture_from("--multiprocess --size 8", PROGRAMS "-o chip.zst").status, 0);
	assert_query("chip.zst",
		     "select count(*), count(program), sum(halted), hex64(max(coreid)), "
		     "count(exception) from epiphany_cores",
		     "64,52,4,0x9cf,12");
	assert_query("chip.zst",
		     "select function, line, read_u32(0x9cb02010, 1) from epiphany_cores join "
		     "lanes using (thread) where mesh_row = 6 and mesh_col = 4",
		     "checkpoint,50,0");
}

TEST(pointers_lead_to_the_core_itself_to_other_cores_and_to_dram)
{
	/* Core 0,0's recent_head now points into core 1,0. */
	capture_from("--multiprocess --poke 0x80802030=0x84802068",
		     PROGRAMS "--epiphany-range 0x8ffffff0,16 --epiphany-range 0x8e000000,1K");
	assert_query("chip.core",
		     "select eval('*recent_head', 1), eval('recent[12]', 5), eval('*recent_head', "
		     "2), eval('results[9]', 2), "
		     "eval('((struct progress *)0x88902000)->found', 1), read_u32(0x2000, 6), "
		     "read_u32(0x8e0003fc), "
		     "read_u32(0x8e000400), read_u8(0x8ffffffe), read_u8(0x8fffffff), "
		     "read_u32(0x8000, 1), eval('$r50', 1)",
		     "293,293,10301,2991,2991,2121,0,,0,,,2053111858");
	assert_fails(capture_from("--multiprocess", "--epiphany-range 0x808f0000,4"), 1,
		     "not in its shared DRAM");
}

TEST(programs_are_told_by_their_content)
{
	const char *sql = "select count(program), count(function) from epiphany_cores join lanes "
			  "using (thread)";
	struct outcome outcome =
		capture_from("--multiprocess --poke 0x80800300=0x01c201c2 --poke 0x80900300=1",
			     "--device-exe " O0);

	/* A breakpoint is no difference; any other change is. */
	assert_int_equal(outcome.status, 0);
	assert_query("chip.core", sql, "7,7");
	assert_query("chip.core",
		     "select ranges(thread) from problems where advice like '%--device-exe'",
		     "\"2,9-13\"");
	assert_query("chip.core --device-exe " CHIP_DATA "program/primes-O2-dwarf5.elf",
		     "select line, eval('n', thread, depth), eval('marker', thread, depth) from "
		     "frames where thread = 11 and depth = 1",
		     "46,401,408");
	assert_contains(capture_from("--multiprocess", PROGRAMS "--device-exe " O2).err,
			"primes-O2.elf was not used");
	assert_fails(capture_from("--multiprocess", "--device-exe /bin/sh"), 1,
		     "not a linked Epiphany program");
}

TEST(special_registers_are_decoded_and_faults_are_findings)
{
	capture_from(
		"--multiprocess --set 0,0,ilat=0x88 --set 0,0,config=0x410 --set 0,0,ctimer1=77 "
		"--set 0,0,dma1config=0x30000057 --set 0,0,dma1stride=0xfffc0004 --set "
		"0,0,dma1count=0x20005 "
		"--set 0,0,dma1dstaddr=0x8f000010 --set 0,0,dma1status=0x2ff00005 "
		"--set 0,1,status=0x50001 --set 0,1,ilat=2 --set 1,1,status=0x30001 --set "
		"1,2,status=0x20007",
		PROGRAMS);
	assert_query("chip.core",
		     "select status_flags, pending_interrupts, timer0_mode, timer1_mode, timer1 "
		     "from epiphany_cores where thread = 1",
		     "\"az,ac\",\"timer0,dma1\",clock,integer-instructions,77");
	assert_query("chip.core", "select * from epiphany_dma where state <> 'idle'",
		     "1,1,1,active,1,1,1,1,4,0x0,0x8f000010,4,-4,5,2,0x2ff0,0x3000");

	const char *findings = query("chip.core", "select kind, message from findings");

	/* Core 1,1 has handled its exception. */
	assert_query("chip.core", "select ranges(thread) from findings", "\"2-3,7,11\"");
	assert_contains(findings, "Core 0,1 (thread 2) took an exception, illegal access. That "
				  "interrupt is held off");
	assert_contains(findings, "Core 1,2 (thread 7) took an exception, unaligned access, in "
				  "checkpoint (./primes.c:46).");
	assert_contains(
		output_of("panalyze chip.core -q mesh"),
		"  2  running        running        FAULT          idle\n     checkpoint:50  "
		"is_prime:61    checkpoint:46  boot\n  3  halted         unused");
}

/* Each core is put at a later instruction of its function's end, with the registers of that moment.
 */
TEST(a_core_in_an_epilogue_still_has_its_callers)
{
	capture_from(
		"--multiprocess --set 0,0,pc=0x39a --set 0,0,r11=0x7fa0 "
		"--set 1,0,pc=0x39e --set 1,0,r11=0x7fa0 --set 1,0,r13=0x7fa0 "
		"--set 2,0,pc=0x2f2 --set 2,0,r13=0x7f98 --set 2,1,pc=0x390 --set 2,1,r13=0x7fb8 "
		"--set 0,2,status=0xd0005",
		PROGRAMS);
	assert_query("chip.core",
		     "select function, sp, ranges(thread) from frames where thread in (1, 5, 9, "
		     "10) and function in ('count_primes', 'boot') group by 1, 2",
		     "boot,0x7ff0,\"1,5,9-10\"\ncount_primes,0x7fb8,\"1,5,9-10\"");
	/* With interrupts on again, IRET may be another's. */
	assert_query("chip.core",
		     "select function, broken is not null from frames where thread = 3",
		     "on_exception,1");
}

/* The rule for the return address now names another register, so each caller is the same. */
TEST(rules_that_make_up_callers_come_to_an_end)
{
	output_of("LC_ALL=C sed 's/\\x8e\\x08\\x8f\\x07/\\x8c\\x08\\x8f\\x07/' " O2 " >odd.elf");
	capture_from("--multiprocess --set 2,0,pc=0x340 --set 2,0,r14=0x340 --set 2,1,r14=0x340 "
		     "--set 2,1,r13=0x8e000000",
		     "--device-exe odd.elf --epiphany-range 0x8e000000,0x21000");
	assert_query("chip.core",
		     "select thread, count(*) from frames where thread in (9, 10) and not inlined "
		     "group by 1",
		     "9,64\n10,4096");
}

TEST(gdb_opens_a_chip_alone_and_a_host_with_its_chip)
{
	capture_from("--multiprocess", PROGRAMS);

	struct outcome alone = run("$GDB -nx -batch -ex 'target core chip.core'");

	assert_int_equal(alone.status, 0);
	assert_string_equal(alone.err, "");
	assert_contains(alone.out, "no process");

	struct target host = start("deadlock");

	assert_contains(capture_from("--multiprocess", text(PROGRAMS "--pid %d", host.pid)).err,
			"4 threads");
	assert_query("chip.core", "select device_kind, count(*) from threads group by 1",
		     "cpu,4\nepiphany,16");
	assert_query("chip.core", "select kind, count(*) from findings group by 1",
		     "crash,3\ndeadlock,1");
	assert_contains(output_of("$GDB -nx -batch $TARGETS/deadlock chip.core -ex bt 2>&1"),
			" in main ");
	assert_fails(capture_from("--multiprocess --broken-hal", text("--pid %d", host.pid)), 0,
		     "chip was not captured");
	assert_query("chip.core", "select count(*), min(complete) from threads, snapshots", "4,0");
	finish(&host);
}

TEST(a_chip_that_does_not_fit_on_the_disk_leaves_a_partial_snapshot)
{
	struct target host = start("deadlock"), server = start_server("--multiprocess");
	long blocks =
		number_from("pcap --pid %d -o host.core && stat -c %%s host.core", host.pid) / 512;
	struct outcome outcome = run("ulimit -f %ld; pcap --pid %d %s -o chip.core", blocks + 40,
				     host.pid, chip_of(&server));

	assert_fails(outcome, 0, "the Epiphany's state was left out");
	assert_contains(outcome.err, "which is partial");
	assert_query(
		"chip.core",
		"select complete, (select count(*) from threads), kind from snapshots, problems",
		"0,4,epiphany");
	discard(&server);
	finish(&host);
}

static long bytes_read_by(const char *sql, const char *answer)
{
	struct target server = start_server("--multiprocess");

	assert_query(text("%s" PROGRAMS, chip_of(&server)), sql, answer);
	finish(&server);
	return number_from("sed -n 's/^bytes //p' e-server.counts");
}

TEST(a_live_query_reads_only_what_it_needs)
{
	assert_in_range(bytes_read_by("select count(*) from epiphany_cores where idle", "6"), 1,
			3000);
	assert_in_range(
		bytes_read_by("select count(*) from lanes where function = 'checkpoint'", "3"),
		3000, 32000);
	assert_in_range(bytes_read_by("select count(*) from frames where function = 'main'", "9"),
			3000, 40000);
	assert_in_range(bytes_read_by("select eval('progress.sum', 9)", "13885"), 512 * 1024,
			520 * 1024);
}

TEST(a_server_that_would_resume_a_halted_core_is_named)
{
	struct target server = start_server("");
	struct outcome outcome = run("pcap %s -o chip.core", chip_of(&server));

	assert_fails(outcome, 0, "core (3,0) cannot stay halted");
	assert_query("chip.core", "select thread from epiphany_cores where halted", "13");
	discard(&server);
	assert_lacks(capture_from("--no-halted", "").err, "cannot stay");
}

TEST(a_core_that_will_not_halt_keeps_its_registers_unread)
{
	assert_fails(capture_from("--multiprocess --stubborn 1,1", PROGRAMS), 0,
		     "core (1,1) would not halt");
	assert_query("chip.core",
		     "select count(*), min(complete), eval('progress.row', 6) from registers, "
		     "snapshots where thread = 6",
		     "42,0,1");
}

TEST(passing_damage_on_the_line_costs_nothing)
{
	static const char *const kinds[] = { "checksum", "nak", "short", "error", "notification" };

	for (int round = 0; round < 4; round++) {
		const char *faults =
			round ? "" : "--fault checksum@1 --fault nak@3 --fault notification@4 ";

		for (int i = 0; i < 8; i++)
			faults = text("%s --fault %s@%d", faults,
				      kinds[random_below(COUNT_OF(kinds))],
				      8 + 200 * i + (int)random_below(200));
		assert_int_equal(capture_from(text("--multiprocess %s", faults), PROGRAMS).status,
				 0);
		assert_true_answers();
	}
}

TEST(a_lost_connection_gives_a_partial_snapshot_and_the_cores_run_on)
{
	const char *sql = "select complete, read_u32(0x80802000), read_u32(0x8c802000), (select "
			  "count(*) from registers) from snapshots";

	assert_fails(capture_from("--multiprocess --fault drop@" READING, PROGRAMS), 0,
		     "which is partial");
	assert_query("chip.core", sql, "0,2056,,1696");
	assert_fails(capture_from("--multiprocess --fault hang@" READING, "--epiphany-timeout 0.3"),
		     0, "no answer for 0.3 s");
	assert_query("chip.core", sql, "0,2056,,1696");
	assert_fails(capture_from("--multiprocess --fault drop@80", ""), 1,
		     "the connection was lost");
	assert_fails(capture_from("--multiprocess --fault checksum@1+", ""), 1, "bad checksums");
	assert_fails(capture_from("--multiprocess --broken-hal", ""), 1,
		     "no core's registers can be read");
	assert_int_not_equal(run("test -e chip.core").status, 0);
}

/* Leaves pcap in the middle of a slow capture. */
static struct target start_slow_capture(const struct target *server)
{
	struct target pcap = start(
		"sh -c 'echo ready; exec env --default-signal pcap %s -o slow.core 2>slow.err'",
		chip_of(server));

	eventually("grep -qx '" HALTED_STATE "' e-server.cores");
	return pcap;
}

TEST(ctrl_c_and_sigterm_leave_the_cores_as_they_were)
{
	static const int signals[] = { SIGINT, SIGTERM };

	for (size_t i = 0; i < COUNT_OF(signals); i++) {
		struct target server = start_server("--multiprocess --slow 2");
		struct target pcap = start_slow_capture(&server);

		kill(pcap.pid, signals[i]);
		eventually("grep -q interrupted slow.err");
		discard(&pcap);
		finish(&server);
		assert_int_not_equal(run("test -e slow.core").status, 0);
	}
}

TEST(after_sigkill_resume_releases_only_what_pcap_halted)
{
	struct target server = start_server("--multiprocess --slow 1");
	struct target pcap = start_slow_capture(&server);

	assert_fails(run("pcap %s --epiphany-timeout 0.1", chip_of(&server)), 1,
		     "serving its one client, such as gdb");
	discard(&pcap);
	await_server();
	assert_string_equal(output_of("cat e-server.cores"), HALTED_STATE);

	struct outcome outcome =
		run("pcap --epiphany localhost:%ld --resume", server_port(&server));

	assert_fails(outcome, 0, "resumed 15 cores");
	assert_contains(outcome.err, "left core (3,0) halted");
	assert_fails(run("pcap %s --resume", chip_of(&server)), 0, "resumed no core");

	/* So does the next capture. */
	pcap = start_slow_capture(&server);
	discard(&pcap);
	assert_query(chip_of(&server), "select sum(halted) from epiphany_cores", "1");
	finish(&server);

	server = start_server("--multiprocess");
	assert_fails(run("pcap %s --resume=all", chip_of(&server)), 0, "resumed core (3,0)");
	discard(&server);
}

#define HDF_TEXT(chip)                                                                             \
	"// A board\\nPLATFORM_VERSION PARALLELLA1601\\n\\nNUM_CHIPS 1\\nCHIP " chip               \
	"\\nCHIP_ROW 32\\n"                                                                        \
	"CHIP_COL 8\\nNUM_EXT_MEMS 1\\nEMEM ext-DRAM\\nEMEM_BASE_ADDRESS 0x8e000000\\n"            \
	"EMEM_EPI_BASE 0x8e000000\\nEMEM_SIZE 0x02000000\\nEMEM_TYPE RDWR\\n"
#define DIRECT "pcap --epiphany ./mesh0 -o chip.core" PROGRAMS

static struct target start_board(const char *arguments)
{
	need_recordings();
	output_of("printf '" HDF_TEXT("E16G301") "' >16.hdf; printf '" HDF_TEXT(
		"E64G401") "' >64.hdf");
	return start("env EPIPHANY_HDF=$PWD/16.hdf epiphany_host " CHIP_DATA "image %s", arguments);
}

TEST(the_direct_route_gives_the_same_answers)
{
	struct target board = start_board("mesh0");

	output_of(DIRECT "--hdf 16.hdf");
	assert_true_answers();
	output_of("(printf '\\357\\273\\277'; tr A-Z a-z <16.hdf | sed 's/$/ \\r/') >windows.hdf; "
		  "EPIPHANY_HDF=windows.hdf " DIRECT);
	assert_true_answers();
	output_of(" sed /CHIP_ROW/s/32/x/ 16.hdf >bad.hdf; echo '<?xml' >xml.hdf");
	assert_fails(run(DIRECT "--hdf bad.hdf"), 1, "bad.hdf: CHIP_ROW needs a decimal number");
	assert_fails(run(DIRECT "--hdf xml.hdf"), 1, "give the platform.hdf");
	assert_fails(run("EPIPHANY_HOME=/nowhere " DIRECT), 1,
		     "/nowhere/bsps/current/platform.hdf");
	finish(&board);
	assert_fails(run(DIRECT "--hdf 16.hdf"), 1, "the first to open it resets the chip");

	board = start_board("mesh0 8");
	assert_query("--epiphany mesh0 --hdf 64.hdf" PROGRAMS,
		     "select count(*), sum(halted), count(program), min(device_name) from "
		     "epiphany_cores, devices",
		     "64,4,52,E64G401");
	finish(&board);
}

TEST(a_bus_error_costs_only_what_it_touches)
{
	struct target board = start_board("mesh0");

	output_of("truncate -s $((0x8ca00000)) mesh0");
	assert_fails(run(DIRECT "--hdf 16.hdf"), 0, "cores (3,2) (3,3) did not answer");
	assert_query("chip.core",
		     "select count(halted), min(complete), eval('results[0]', 1), eval('stop_at', "
		     "1) from epiphany_cores, snapshots",
		     "14,0,,211");
	finish(&board);
}

TEST(a_process_with_the_node_open_brings_its_chip)
{
	skip_unless(!run("unshare --mount true").status, "the right to make a mount namespace");

	struct target board = start_board("/dev/epiphany/mesh0");

	capture(&board, PROGRAMS);
	assert_query("snap.core", "select count(*), count(program) from epiphany_cores", "16,13");
	assert_query(
		"snap.core",
		"select captured_bytes, omitted from mappings where path like '/dev/epiphany%'",
		"0,device memory");
	capture(&board, "--no-epiphany");
	assert_query("snap.core", "select count(*) from devices", "1");
	finish(&board);
}

TEST(damage_to_a_chips_snapshot_never_crashes_a_query)
{
	capture_from("--multiprocess", PROGRAMS "--stacks-only");

	long size = number_from("stat -c %%s chip.core");
	long part = number_from("grep -abo PCAPDEVS chip.core | cut -d: -f1");

	for (int round = 0; round < 40; round++) {
		output_of("cp chip.core bad");
		for (int i = 0; i < 150; i++)
			overwrite_byte(
				"bad",
				part + 3000 +
					(long)random_below(
						(uint64_t)(round % 2 ? 9000 : size - part - 3000)),
				(int)random_below(256));
		assert_in_range(run("timeout 60 panalyze bad 'select * from epiphany_cores; select "
				    "* from epiphany_dma; select * from stacks; "
				    "select * from variables; select * from globals; select * from "
				    "findings; select * from problems' >/dev/null")
					.status,
				0, 1);
	}
}
