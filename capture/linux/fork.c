#include "capture/linux/fork.h"

#include "capture/linux/helper.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <string.h>

static long fork_helper(const struct script *script, pid_t helper)
{
	(void)helper;
	return helper_call(script, inject_clone(0, 0, 0));
}

struct error *fork_target(const struct target *target, const struct loan *loan,
			  const struct thread *thread, struct fork_result *ret)
{
	struct errand errand = { fork_helper, .leaves_orphan = true };

	TRY(helper_run(target, loan, thread, &errand));
	*ret = errand.result > 0
		       ? (struct fork_result){ (pid_t)errand.result }
		       : (struct fork_result){ .obstacle = errand.obstacle ?: "the fork failed" };
	return NULL;
}

struct error *fork_open_copy(pid_t copy, const struct loan *loan, struct target *ret)
{
	*ret = TARGET_CLOSED;
	ret->pid = copy;
	ret->process = proc_open(copy);
	TRY(error_wrap(target_refresh(ret, copy), "cannot read the copy of the process"));

	AUTO_CLOSE memory = openat(ret->directory, "mem", O_WRONLY | O_CLOEXEC);
	AUTO_CLOSE score = openat(ret->directory, "oom_score_adj", O_WRONLY | O_CLOEXEC);

	file_write_at(score, "1000", strlen("1000"), 0);
	return helper_wipe_traces(memory, loan) ? NULL
						: error_system("cannot restore the copy's stack");
}
