/* Capture of processes that use a GPU, against stand-ins for the driver and for cuda-gdb. */
#include "tests/support/gpu_user.h"

#include <signal.h>
#include <unistd.h>

#define STAND_IN "PATH=$SOURCE/tests/support/nvidia:$PATH "
#define NO_TOOL "PATH=/nonexistent "
#define TRIGGER "CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1 CUDA_COREDUMP_GENERATION_FLAGS="
#define SAFE_TRIGGER TRIGGER "skip_global_memory,skip_abort "
#define GPU_LANES "select count(*), sum(active) from lanes where device_kind = 'nvidia'"
#define NO_GPU_PROBLEM "select count(*) from problems where kind = 'gpu'"

static const char *capture_with_gpu(const struct target *target, const char *settings,
				    const char *options)
{
	struct outcome outcome =
		run("%s $PROGRAMS/pcap --pid %d -o snap.core %s", settings, target->pid, options);

	assert_fails(outcome, 0, " MiB of GPU state, paused ");
	assert_query("snap.core", GPU_LANES, "270,135");
	return outcome.err;
}

static void assert_free(const struct target *target)
{
	assert_string_equal(
		run("grep -hE '^(TracerPid:.[1-9]|State:.[tT])' /proc/%d/task/*/status; "
		    "ls -A | grep -e pcap-gpu -e nvcudmp",
		    target->pid)
			.out,
		"");
}

TEST(cuda_gdb_puts_the_gpu_in_the_same_core)
{
	struct target target = start_gpu_user("", CUDA_USER);

	capture_with_gpu(&target, STAND_IN, "");
	assert_free(&target);
	assert_string_equal(output_of("cut -d' ' -f2- asked"),
			    "/tmp skip_nonrelocated_elf_images,skip_global_memory");
	assert_query("snap.core", NO_GPU_PROBLEM, "0");
	assert_query("snap.core",
		     "select gpu.taken_at > host.taken_at from devices host, devices gpu "
		     "where host.device_kind = 'cpu' and gpu.device_kind = 'nvidia'",
		     "1");
	output_of("python3 -c \"assert open('dump', 'rb').read() in open('snap.core', "
		  "'rb').read()\"");
	assert_contains(output_of("$GDB -nx -batch -ex bt $TARGETS/gpu_user snap.core 2>&1"),
			" in main ");

	capture_with_gpu(&target, "",
			 "--cuda-gdb $SOURCE/tests/support/nvidia/cuda-gdb --device-memory "
			 "--stacks-only");
	assert_lacks(output_of("cat asked"), "skip_global_memory");
	output_of(STAND_IN "pcap --pid %d -o snap.zst", target.pid);
	assert_query("snap.zst", GPU_LANES, "270,135");
	finish(&target);
}

TEST(a_live_query_takes_the_gpu_only_if_it_can_need_it)
{
	struct target target = start_gpu_user("", CUDA_USER);
	const char *live =
		text("--pid %d --cuda-gdb $SOURCE/tests/support/nvidia/cuda-gdb", target.pid);

	assert_query(live, "select count(*) from open_files where path = '/dev/nvidia-uvm'", "1");
	assert_query(text("%s --no-gpu", live), GPU_LANES, "0,");
	assert_int_not_equal(access("asked", F_OK), 0);
	assert_query(live, GPU_LANES, "270,135");
	finish(&target);
}

TEST(a_gpu_is_left_alone_on_request_or_if_it_is_not_in_use)
{
	static const char *const cases[][2] = {
		{ CUDA_USER, "--no-gpu" },
		{ "gpu_user $TARGETS/drivers/libcuda.so.580.1 none", "" },
		{ CUDA_USER "unmapped", "" },
		{ "gpu_user libdl.so.2 /dev/dri/renderD128", "" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct target target = start_gpu_user("", cases[i][0]);
		struct outcome outcome =
			run(STAND_IN "pcap --pid %d -o snap.core %s", target.pid, cases[i][1]);

		assert_fails(outcome, 0, "wrote snap.core");
		assert_lacks(outcome.err, "GPU");
		assert_int_not_equal(access("asked", F_OK), 0);
		finish(&target);
	}
}

TEST(without_a_usable_tool_the_host_is_saved_and_the_cure_is_named)
{
	struct target target = start_gpu_user("", CUDA_USER);
	const char *said = capture_without_gpu(&target, NO_TOOL, "");

	assert_contains(said, "the NVIDIA GPU was not captured: cuda-gdb was not found");
	assert_contains(said, "--cuda-gdb");
	assert_contains(said, "CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1");
	assert_contains(capture_without_gpu(&target, "", "--cuda-gdb gdb"),
			"gdb cannot write GPU dumps");
	assert_contains(capture_without_gpu(&target, "", "--cuda-gdb ./dump"), "Permission denied");
	output_of("printf '#!/bin/sh\\necho no libpython >&2; exit 127' >broken; chmod +x broken");
	assert_contains(capture_without_gpu(&target, "", "--cuda-gdb ./broken"),
			"ended early: no libpython");
	finish(&target);
}

TEST(the_dump_is_checked_whatever_the_tool_says)
{
	static const char *const cases[][2] = {
		{ "fail", "Cannot create GPU core dump: no reason" },
		{ "empty", "the CUDA dump is empty" },
		{ "cut", "cut" },
		{ "crash", "cuda-gdb crashed" },
	};
	struct target target = start_gpu_user("", CUDA_USER);

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_contains(
			capture_without_gpu(&target, text(STAND_IN "STAND_IN=%s", cases[i][0]), ""),
			cases[i][1]);
		assert_free(&target);
	}
	finish(&target);
}

/* The deadline must fall after the attach, however slow the machine. */
static const char *miss_deadline(const struct target *target, const char *way)
{
	for (double seconds = 0.8;; seconds *= 2) {
		unlink("asked");

		const char *said = capture_without_gpu(target, text(STAND_IN "STAND_IN=%s", way),
						       text("--gpu-timeout %g", seconds));

		assert_contains(said, "did not finish in time");
		if (!access("asked", F_OK))
			return said;
		await_freedom(target);
	}
}

TEST(a_hung_tool_meets_the_deadline)
{
	struct target target = start_gpu_user("", CUDA_USER);

	assert_contains(miss_deadline(&target, "hang"), "--gpu-timeout");
	await_freedom(&target);
	assert_contains(miss_deadline(&target, "deaf"), "had to be killed");
	await_freedom(&target);
	finish(&target);
}

/* To end the tool there would leave the thread to return into nothing. */
TEST(a_late_tool_is_spared_while_it_has_a_thread_in_a_call)
{
	skip_unless(run("grep -q amx_tile /proc/cpuinfo").status, "a CPU on which gdb 13 can call");

	struct target target = start_gpu_user("DRIVER=slow", CUDA_USER);

	assert_contains(miss_deadline(&target, "call"), "will detach by itself");
	output_of("test -e called && touch answer");
	await_freedom(&target);
	finish(&target);
}

TEST(a_late_tool_is_spared_while_its_dump_grows)
{
	struct target target = start_gpu_user("", CUDA_USER);

	assert_contains(miss_deadline(&target, "slow"), "will detach by itself");
	output_of("touch answer");
	await_freedom(&target);
	output_of("test -e dumped");
	finish(&target);
}

TEST(the_process_runs_on_wherever_pcap_is_killed_or_interrupted)
{
	static const char *const steps[] = { "start", "attaching", "attached", "dump", "detach" };
	static const int gentle[] = { SIGINT, SIGTERM, SIGHUP };
	struct target target = start_gpu_user("", CUDA_USER);

	for (size_t i = 0; i < 2 * COUNT_OF(steps); i++) {
		int number = i % 2 ? gentle[i % COUNT_OF(gentle)] : SIGKILL;
		struct outcome outcome =
			run("rm -f asked snap.core; " STAND_IN
			    "PCAP=$$ SIGNAL_AT=%s:%d exec pcap --pid %d -o snap.core",
			    steps[i / 2], number, target.pid);

		assert_int_equal(outcome.status, 128 + number);
		await_freedom(&target);
		if (number != SIGKILL)
			assert_query("snap.core",
				     "select count(*) from frames where function = 'main'", "1");
	}
	finish(&target);
}

TEST(a_dump_that_does_not_fit_costs_only_itself)
{
	struct target target = start_gpu_user(SAFE_TRIGGER, CUDA_USER "pipe");
	long blocks = number_from("truncate -s 20M dump; pcap --no-gpu --pid %d -o snap.core && "
				  "stat -c %%s snap.core",
				  target.pid) /
		      512;

	assert_contains(
		capture_without_gpu(&target, text("ulimit -f %ld; " NO_TOOL, blocks + 200), ""),
		"the GPU's state was left out");
	finish(&target);
}

TEST(cuda_gdb_is_not_run_where_it_could_do_harm)
{
	static const char *const cases[][3] = {
		{ "", CUDA_USER "sigwait", "waits for SIGINT" },
		{ "", CUDA_USER "hidden", "must share /tmp" },
		{ "CUDA_MPS_PIPE_DIRECTORY=.", CUDA_USER, "MPS is in use" },
		{ "", "prlimit --fsize=100000 " CUDA_USER, "limit on file size" },
	};

	output_of("touch control");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct target target = start_gpu_user(cases[i][0], cases[i][1]);

		assert_contains(capture_without_gpu(&target, STAND_IN, ""), cases[i][2]);
		assert_int_not_equal(access("asked", F_OK), 0);
		finish(&target);
	}
}

TEST(nor_after_the_driver_has_been_upgraded)
{
	output_of("cp $TARGETS/drivers/libcuda.so.580.1 .; ln -s libcuda.so.580.1 libcuda.so.1");

	struct target target = start_gpu_user("", "gpu_user ./libcuda.so.1 /dev/nvidia-uvm");

	output_of("rm libcuda.so.*; ln -s $TARGETS/drivers/libcuda.so.590.1 libcuda.so.1");
	assert_contains(capture_without_gpu(&target, STAND_IN, ""), "has been replaced");
	assert_int_not_equal(access("asked", F_OK), 0);
	finish(&target);
}

TEST(a_stopped_process_stays_stopped)
{
	struct target target = start_gpu_user("", CUDA_USER);

	kill(target.pid, SIGSTOP);
	eventually("! grep '^State:.[^T]' /proc/%d/task/*/status", target.pid);
	assert_contains(capture_without_gpu(&target, STAND_IN, ""), "the process is stopped");
	output_of("grep -q '^State:.T' /proc/%d/status", target.pid);
	kill(target.pid, SIGCONT);
	finish(&target);
}

TEST(root_runs_the_tool_as_the_user_of_the_process)
{
	skip_unless(!geteuid(), "root");
	output_of(
		"cp -r $SOURCE/tests/support/nvidia tool; mkdir -m 777 theirs; mkdir -m 700 ours; "
		"touch asked dumped; chmod 666 asked dumped");

	struct target target = start_gpu_user("TMPDIR=$PWD/theirs", CUDA_USER "nobody");

	output_of("pcap --pid %d -o ours/snap.core --cuda-gdb tool/cuda-gdb", target.pid);
	assert_query("ours/snap.core", GPU_LANES, "270,135");
	assert_contains(output_of("cat asked"), output_of("echo 65534 $PWD/theirs"));
	assert_string_equal(output_of("ls -A theirs; stat -c %%u ours/snap.core"), "0");
	finish(&target);
}

TEST(the_tool_loads_no_script_that_lies_with_the_program)
{
	output_of(
		"cp $TARGETS/gpu_user .; echo 'shell touch ran' | tee .gdbinit >gpu_user-gdb.gdb; "
		"printf '#!/bin/sh\\nexec $SOURCE/tests/support/nvidia/cuda-gdb "
		"-iex \"set sysroot /\" -iex \"set auto-load safe-path /\" \"$@\"' >trusting; "
		"chmod +x trusting");

	struct target target = start_gpu_user("", "./" CUDA_USER);

	capture_with_gpu(&target, "HOME=$PWD", "--cuda-gdb ./trusting");
	assert_int_not_equal(access("ran", F_OK), 0);
	output_of("rm .gdbinit; ./trusting -nx -batch -p %d 2>&1; test -e ran", target.pid);
	finish(&target);
}

TEST(the_trigger_pipe_serves_where_cuda_gdb_cannot)
{
	struct target target = start_gpu_user(SAFE_TRIGGER "DRIVER=slow", CUDA_USER "pipe");

	output_of("echo theirs >core_1_$(uname -n)_%d.nvcudmp", target.pid);
	capture_with_gpu(&target, NO_TOOL, "");
	assert_contains(capture_with_gpu(&target, NO_TOOL, "--device-memory"),
			"left out the GPU's global memory");
	assert_string_equal(output_of("cat *.nvcudmp"), "theirs");
	finish(&target);

	target = start_gpu_user(SAFE_TRIGGER
				"CUDA_COREDUMP_FILE=/tmp/%p[1] CUDA_COREDUMP_PIPE=/tmp/p",
				CUDA_USER "pipe hidden nobody");
	capture_with_gpu(&target, STAND_IN, "");
	finish(&target);
}

TEST(the_trigger_pipe_is_not_used_where_it_could_do_harm)
{
	static const char *const cases[][3] = {
		{ TRIGGER "skip_global_memory,skip_aborts", CUDA_USER "pipe", "would abort" },
		{ TRIGGER "skip_abort", CUDA_USER "pipe", "use --device-memory" },
		{ SAFE_TRIGGER, CUDA_USER "pipe setenv", "has changed CUDA_COREDUMP_GEN" },
		{ SAFE_TRIGGER "'CUDA_COREDUMP_FILE=| cat >%p'", CUDA_USER "pipe",
		  "run a command" },
		{ SAFE_TRIGGER "CUDA_COREDUMP_FILE=all", CUDA_USER "pipe", "the same file" },
		{ SAFE_TRIGGER "CUDA_COREDUMP_FILE=old.%p", CUDA_USER "pipe", "overwrite old." },
		{ SAFE_TRIGGER, "gpu_user ./libcuda.so.535.1 /dev/nvidia-uvm pipe",
		  "565 or later" },
		{ SAFE_TRIGGER, CUDA_USER, "does not have it open" },
	};

	output_of("cp $TARGETS/drivers/libcuda.so.580.1 libcuda.so.535.1");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct target target = start_gpu_user(cases[i][0], cases[i][1]);

		output_of("touch old.%d", target.pid);
		assert_contains(capture_without_gpu(&target, NO_TOOL, ""), cases[i][2]);
		assert_int_not_equal(access("dumped", F_OK), 0);
		finish(&target);
	}
}

/* The target checks that no page of its mappings was touched. */
TEST(device_mappings_are_never_read)
{
	static const char *const devices[] = { "nvidia-uvm", "nvidia0", "dri/renderD128", "kfd" };

	for (size_t i = 0; i < COUNT_OF(devices); i++) {
		struct target target =
			start_gpu_user("", text("gpu_user libdl.so.2 /dev/%s", devices[i]));

		output_of("echo 0x1ff >/proc/%d/coredump_filter", target.pid);
		capture(&target, "--stacks-only");
		capture(&target, "--bundle");
		assert_query("snap.core",
			     "select count(*), min(omitted), max(omitted) from mappings "
			     "where path like '/dev/%'",
			     "2,device memory,device memory");
		assert_query(
			text("--pid %d", target.pid),
			"select eval('*shared_view'), eval('*private_view'), count(*) from waits "
			"where kind = 'mutex'",
			",,0");
		finish(&target);
	}
}

TEST(a_process_with_a_gpu_open_is_never_forked)
{
	struct target target = start_gpu_user("", CUDA_USER "large unmapped");

	assert_string_equal(capture(&target, "--no-gpu"), "freeze: it has a GPU open");
	finish(&target);
}

TEST(an_amd_gpu_is_reported_as_not_decoded)
{
	static const char sql[] = "select message like '%AMD%not decoded' from problems "
				  "where kind = 'gpu'";

	output_of("cp $TARGETS/drivers/libcuda.so.580.1 libhsa-runtime64.so.1");

	struct target target = start_gpu_user("", "gpu_user ./libhsa-runtime64.so.1 /dev/kfd");

	capture_without_gpu(&target, "", "");
	assert_query("snap.core", sql, "1");
	capture(&target, "--no-gpu");
	finish(&target);

	/* The owners' names take the same room. */
	output_of("python3 -c \"d = open('snap.core', 'rb').read(); at = d.index(b'LINUX\\0'); "
		  "open('merged.core', 'wb').write(d[:at - 12] + b'\\7' + d[at - 11:at - 4] + "
		  "b'!\\0\\0\\0AMDGPU' + d[at + 6:])\"");
	assert_query("merged.core", sql, "1");
	assert_query("merged.core", "select count(*) from frames where function = 'main'", "1");
	output_of("python3 -c \"d = open('merged.core', 'rb').read(); "
		  "open('gpu.core', 'wb').write(d[:18] + bytes([224, 0]) + d[20:])\"");
	assert_query("gpu.core", sql, "1");
}

TEST(gpu_options_are_checked)
{
	assert_fails(run("pcap -p 1 --no-gpu --device-memory"), 2, "only one of");
	assert_fails(run("pcap -p 1 --gpu-timeout 2m"), 2, "takes seconds");
	assert_fails(run("panalyze -p 1 --gpu-timeout 0"), 2, "takes seconds");
	assert_fails(run("panalyze some.core --no-gpu"), 2, "are for --pid");
}
