/* Needs an NVIDIA GPU. The kernels are in tests/targets/kernels.cu. */
#include "tests/support/harness.h"

#define NO_GPU 77
#define WITH_CUDA_GDB "--cuda-gdb $CUDA_GDB"
#define TRIGGER                                                                                    \
	"CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1 "                                                   \
	"CUDA_COREDUMP_GENERATION_FLAGS=skip_abort,skip_global_memory "

static struct target start_kernel(const char *settings, const char *kernel)
{
	skip_unless(run("kernels").status != NO_GPU, "an NVIDIA GPU");
	return start("env %s kernels %s", settings, kernel);
}

static void capture_whole(const struct target *target, const char *options)
{
	capture(target, options);
	assert_query("snap.core", "select message from problems where kind = 'gpu'", "");
}

/* The odd lanes may have left, or may wait for the even ones. */
static void assert_spinning(void)
{
	long line = number_from("grep -n 'while (id %% 2' $SOURCE/tests/targets/kernels.cu");

	assert_query("snap.core",
		     text("select count(*), count(distinct thread), max(active) from lanes "
			  "where device_kind = 'nvidia' and item_x %% 2 = 0 "
			  "and function like 'spin%%' and line between %ld and %ld",
			  line, line + 1),
		     "64,4,1");
	assert_query("snap.core", "select count(*) from kernels", "1");
	assert_query("snap.core",
		     "select count(*) from variables join lanes using (thread, lane) "
		     "where name = 'id' and item_x % 2 = 0 and value = 64 * group_x + item_x",
		     "64");
}

TEST(a_spinning_kernel_is_captured_twice_and_then_finishes)
{
	struct target target = start_kernel("", "spin");

	capture_whole(&target, WITH_CUDA_GDB);
	assert_spinning();
	capture_whole(&target, WITH_CUDA_GDB " --device-memory");
	assert_spinning();
	finish(&target);
}

TEST(and_likewise_through_the_trigger_pipe)
{
	struct target target = start_kernel(TRIGGER, "spin");

	for (int round = 0; round < 2; round++) {
		capture_whole(&target, "--cuda-gdb /nonexistent");
		assert_spinning();
	}
	finish(&target);
}

/* Without this setting the driver clears the kernel away, and leaves nothing to capture. */
TEST(a_faulting_kernel_is_a_finding)
{
	struct target target = start_kernel("CUDA_DEVICE_WAITS_ON_EXCEPTION=1", "fault");
	long line = number_from("grep -n 'nowhere = id' $SOURCE/tests/targets/kernels.cu");

	capture_whole(&target, WITH_CUDA_GDB);
	assert_contains(query("snap.core", "select message from findings where kind = 'gpu-fault'"),
			text("kernels.cu:%ld", line));
	discard(&target);
}

TEST(a_wrapped_command_leaves_its_fault_and_its_host_in_one_file)
{
	long line = number_from("grep -n 'nowhere = id' $SOURCE/tests/targets/kernels.cu");

	skip_unless(run("kernels").status != NO_GPU, "an NVIDIA GPU");
	assert_fails(run("pcap -o snap.core -- kernels fail"), 1, "had a fault on its GPU");
	assert_contains(query("snap.core", "select message from findings where kind = 'gpu-fault'"),
			text("kernels.cu:%ld", line));
	assert_query("snap.core", "select count(*) from frames where function = 'main'", "1");
	assert_int_not_equal(run("ls pcap-cuda-*").status, 0);
}

TEST(and_its_hang_is_captured_through_the_pipe_that_pcap_has_set_up)
{
	skip_unless(run("kernels").status != NO_GPU, "an NVIDIA GPU");
	assert_int_equal(run("mkfifo input; pcap -o snap.core --timeout 10 --cuda-gdb /nonexistent "
			     "-- kernels spin <>input")
				 .status,
			 124);
	assert_spinning();
}
