/* Writes to the pipe that the driver listens on, and waits for the file that it then writes. */
#include "capture/linux/identity.h"
#include "capture/linux/procfs.h"
#include "capture/linux/reach.h"
#include "capture/nvidia/paths.h"
#include "capture/nvidia/routes.h"
#include "capture/nvidia/trigger_rules.h"
#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PIPE "corepipe.cuda.%h.%p"
#define POLL_MICROSECONDS 20000

/* NVIDIA's manual gives the first name, and its header the second. */
static const char *const default_files[] = { "core_%t_%h_%p.nvcudmp", "core.cuda.%h.%p", NULL };

struct trigger {
	struct gpu_request *request;
	struct snapshot *snapshot;
	int folder;		      /* of the dump, pinned */
	ARRAY(const char *) patterns; /* for glob */
	glob_t earlier;
};

/* A container may have a host name of its own. */
static const char *host_pattern(const struct trigger *trigger)
{
	AUTO_FREE char *ours = proc_link(AT_FDCWD, "/proc/self/ns/uts");
	AUTO_FREE char *theirs = proc_link(trigger->request->target->directory, "ns/uts");

	return text_equal(ours, theirs) && trigger->snapshot->host ? trigger->snapshot->host : "*";
}

static const char *to_pattern(const struct trigger *trigger, const char *name)
{
	AUTO_BUFFER pattern = { 0 };

	for (; *name; name++) {
		char letter =
			(char)(*name == '%' && name[1] && strchr("pht", name[1]) ? *++name : 0);

		if (letter == 'p')
			buffer_format(&pattern, "%" PRIu64, trigger->snapshot->inner_pid.value);
		else if (letter)
			buffer_add_text(&pattern, letter == 'h' ? host_pattern(trigger) : "[0-9]*");
		else
			buffer_format(&pattern, "%s%c", strchr("*?[\\", *name) ? "\\" : "", *name);
	}
	return arena_text(&trigger->snapshot->arena, buffer_text(&pattern));
}

/* Through the process's own descriptor. To read as well rules out SIGPIPE and blocking. */
static int open_pipe(const struct trigger *trigger)
{
	const struct target *target = trigger->request->target;
	const char *name = snapshot_variable(trigger->snapshot, PIPE_VARIABLE) ?: DEFAULT_PIPE;
	const char *slash = strrchr(name, '/');
	AUTO_FREE char *pattern =
		must_format("*/%s", to_pattern(trigger, slash ? slash + 1 : name));

	array_each(file, &trigger->snapshot->open_files) {
		AUTO_FREE char *link = must_format("fd/%" PRIu64, file->fd);
		AUTO_FREE char *path = proc_link(target->directory, link);
		AUTO_CLOSE pinned =
			path && !fnmatch(pattern, path, 0) ? reach_link(target, link) : -1;
		struct stat status;

		if (pinned >= 0 && !fstat(pinned, &status) && S_ISFIFO(status.st_mode)) {
			AUTO_FREE char *pipe = reach_name(pinned);
			AS_USER_OF(target);

			return open(pipe, O_RDWR | O_NONBLOCK | O_CLOEXEC);
		}
	}
	return -1;
}

static void list_dumps(const struct trigger *trigger, glob_t *found)
{
	AS_USER_OF(trigger->request->target);

	*found = (glob_t){ 0 };
	array_each(pattern, &trigger->patterns)
		glob(*pattern, found->gl_pathv ? GLOB_APPEND : 0, NULL, found);
}

static struct error *find_place(struct trigger *trigger)
{
	const struct target *target = trigger->request->target;
	const char *chosen[] = { snapshot_variable(trigger->snapshot, FILE_VARIABLE), NULL };
	const char *const *names = *chosen ? chosen : default_files;
	AUTO_FREE char *first = must_copy(*names);

	trigger->folder = reach_path(target, dirname(first));

	AUTO_FREE char *folder = reach_name(trigger->folder);

	for (const char *const *name = names; *name; name++) {
		const char *slash = strrchr(*name, '/');

		array_add(&trigger->patterns,
			  arena_format(&trigger->snapshot->arena, "%s/%s", folder,
				       to_pattern(trigger, slash ? slash + 1 : *name)));
	}
	list_dumps(trigger, &trigger->earlier);
	for (size_t i = 0; i < trigger->earlier.gl_pathc; i++) {
		const char *name = strrchr(trigger->earlier.gl_pathv[i], '/') + 1;

		if (*chosen ? !strstr(*chosen, "%t") : text_starts_with(name, "core."))
			return error_new("it would overwrite %s", name);
	}
	if (!directory_suits_dump(trigger->request, folder))
		return error_new("the directory for its dump is missing, or takes up memory");
	return NULL;
}

/* To free; or NULL. */
static char *find_new_dump(const struct trigger *trigger)
{
	char *path = NULL;
	glob_t found;

	list_dumps(trigger, &found);
	for (size_t i = 0; !path && i < found.gl_pathc; i++)
		if (!trigger->earlier.gl_pathc ||
		    !text_is_among(found.gl_pathv[i], (const char **)trigger->earlier.gl_pathv))
			path = must_copy(found.gl_pathv[i]);
	globfree(&found);
	return path;
}

/* By name: to ask its other files for their inodes could hang on a dead server. */
static bool is_open_in(const struct target *target, const char *path)
{
	AUTO_ARRAY id_list fds = { 0 };

	proc_list(target->directory, "fd", &fds);
	array_each(fd, &fds) {
		AUTO_FREE char *link = must_format("fd/%d", *fd);
		AUTO_FREE char *opened = proc_link(target->directory, link);

		if (text_ends_with(opened, strrchr(path, '/')))
			return true;
	}
	return false;
}

/* It is whole once the driver has closed it and it has stopped growing. */
static struct error *await_dump(const struct trigger *trigger, struct cuda_result *result)
{
	const struct target *target = trigger->request->target;
	off_t closed_at = -1;

	for (; may_wait(trigger->request->deadline); usleep(POLL_MICROSECONDS)) {
		AUTO_FREE char *path = find_new_dump(trigger);
		struct stat status;

		if (faccessat(target->directory, "cwd", F_OK, 0))
			return error_new("the process has ended");
		if (!path || lstat(path, &status) || is_open_in(target, path)) {
			closed_at = -1;
		} else if (status.st_size != closed_at) {
			closed_at = status.st_size;
		} else {
			result->fd = dump_file_take(target, path);
			return result->fd < 0 ? error_new("its dump cannot be read") : NULL;
		}
	}
	return error_new(was_interrupted() ? "the wait was interrupted"
					   : "no whole dump came in time; one may yet be written");
}

static struct error *send_request(struct trigger *trigger)
{
	struct gpu_request *request = trigger->request;
	AUTO_CLOSE pipe = open_pipe(trigger);

	if (pipe < 0)
		return gpu_advise(request, "use cuda-gdb instead",
				  error_new("the process does not have it open"));
	TRY(gpu_advise(request, "set " FILE_VARIABLE " to a name on a disk with %p and %t in it",
		       find_place(trigger)));
	/* Each further byte might ask for another dump. */
	return write(pipe, "\n", 1) == 1 ? NULL : error_system("cannot write to it");
}

static struct error *pull(struct trigger *trigger, struct cuda_result *result)
{
	TRY(send_request(trigger));

	uint64_t started = clock_now();

	result->taken_at = known(clock_nanoseconds(CLOCK_REALTIME));
	TRY(gpu_advise(trigger->request, GPU_LATE_ADVICE, await_dump(trigger, result)));
	result->pause = known(clock_now() - started);
	return NULL;
}

bool cuda_has_trigger(const struct snapshot *snapshot)
{
	return text_equal(snapshot_variable(snapshot, TRIGGER_VARIABLE), "1");
}

struct error *cuda_by_trigger(struct gpu_request *request, struct snapshot *snapshot,
			      struct cuda_result *result)
{
	struct trigger trigger = { request, snapshot, -1 };

	TRY(trigger_rules_check(request, snapshot));

	struct error *error = pull(&trigger, result);

	close_pointee(&trigger.folder);
	globfree(&trigger.earlier);
	array_free(&trigger.patterns);
	if (!error && request->options->all_memory &&
	    trigger_has_flag(snapshot, "skip_global_memory"))
		snapshot_add_problem(snapshot, PROBLEM_GPU,
				     "take skip_global_memory out of " FLAGS_VARIABLE,
				     "the process's settings left out the GPU's global memory");
	return error;
}
