/* The real cuda-gdb attaches to a process with a stand-in driver, and must leave it unharmed. */
#include "tests/support/gpu_user.h"

#include <unistd.h>

#define REAL "--cuda-gdb $CUDA_GDB"

static struct target start_for_cuda_gdb(const char *settings, const char *command)
{
	skip_unless(getenv("CUDA_GDB"), "CUDA_GDB");
	return start_gpu_user(text("TMPDIR=$PWD %s", settings), command);
}

static void assert_turned_away(const char *settings, const char *command, const char *reason)
{
	struct target target = start_for_cuda_gdb(settings, command);
	const char *said = capture_without_gpu(&target, "", REAL);

	assert_contains(said, reason);
	assert_lacks(said, "killed");
	assert_lacks(said, "crashed");
	await_freedom(&target);
	finish(&target);
}

/* This also shows that it takes our form of gcore. */
TEST(a_process_without_a_driver_gives_no_dump)
{
	output_of("cp $TARGETS/many_cpus.so libcuda.so.1");
	assert_turned_away("", "gpu_user ./libcuda.so.1 /dev/nvidia-uvm",
			   "Cannot create GPU core dump: CUDA is not initialized");
}

TEST(a_driver_that_refuses_the_call)
{
	assert_turned_away("DRIVER=refuse", CUDA_USER, "Attach failed due to");
	output_of("test -e called");
}

/* Past cuda-gdb's own patience. A gcore that came before the answer would complain first. */
TEST(the_answer_to_a_slow_handshake_is_awaited)
{
	struct target answerer =
		start("sh -c 'echo ready; until test -e called; do sleep 0.1; done; sleep 6; "
		      "touch answer; echo ok'");

	assert_turned_away("DRIVER=slow", NEW_CUDA_USER, "Attach failed due to");
	finish(&answerer);
}

/* cuda-gdb runs the process and interrupts it, fifty times. */
TEST(a_driver_that_stays_busy)
{
	assert_turned_away("DRIVER=busy", CUDA_USER, "cuda-gdb said: ");
}

TEST(root_attaches_to_another_user)
{
	skip_unless(!geteuid() && !run(AS_NOBODY "$CUDA_GDB --version").status,
		    "root, and a cuda-gdb that any user can run");
	output_of("mkdir -m 777 theirs");
	assert_turned_away("TMPDIR=$PWD/theirs", CUDA_USER "nobody", "Attach failed due to");
}

TEST(pcap_dies_while_the_driver_is_at_work)
{
	static const char *const commands[] = { CUDA_USER, NEW_CUDA_USER };

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		struct target target = start_for_cuda_gdb("DRIVER=slow", commands[i]);
		struct target pcap =
			start("sh -c 'echo ready; exec pcap --pid %d --gpu-timeout 5 " REAL "'",
			      target.pid);

		eventually("test -e called");
		discard(&pcap);
		output_of("touch answer");
		await_freedom(&target);
		finish(&target);
		output_of("rm called answer");
	}
}
