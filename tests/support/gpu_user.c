#include "tests/support/gpu_user.h"

struct target start_gpu_user(const char *settings, const char *command)
{
	skip_unless(!run("unshare --mount true").status, "the right to make a mount namespace");
	output_of("xz -dc $SOURCE/tests/data/nvidia/synthetic-hang-G-r580.nvcudmp.xz >dump");
	return start("env -u TMPDIR %s %s", settings, command);
}

void await_freedom(const struct target *target)
{
	eventually("! grep -E '^(TracerPid:.[1-9]|State:.[tT])' /proc/%d/task/*/status && "
		   "! ls -d .pcap-gpu-*",
		   target->pid);
}

const char *capture_without_gpu(const struct target *target, const char *settings,
				const char *options)
{
	struct outcome outcome =
		run("%s $PROGRAMS/pcap --pid %d -o snap.core %s", settings, target->pid, options);

	assert_fails(outcome, 0, "; no GPU state\n");
	assert_query("snap.core",
		     "select group_concat(device_kind), "
		     "(select count(*) from frames where function = 'main'), "
		     "(select min(length(advice)) > 0 from problems where kind = 'gpu') "
		     "from devices",
		     "cpu,1,1");
	return outcome.err;
}
