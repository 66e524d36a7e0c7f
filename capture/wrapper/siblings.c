#include "capture/wrapper/siblings.h"

#include "capture/linux/process.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/snapshot/rank.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* One daemon may start several jobs. */
static const char *const job_variables[] = { "PMIX_NAMESPACE", "SLURM_JOB_ID", "SLURM_STEP_ID",
					     "FLUX_JOB_ID", "PALS_APID" };

void siblings_join(struct siblings *siblings, pid_t command)
{
	struct snapshot *self = process_outline(command);
	pid_t launcher = process_find_rank(self);
	AUTO_FREE char *space = proc_link(AT_FDCWD, "/proc/self/ns/pid");
	uint64_t job = hash_text(hash_number(geteuid(), (uint64_t)launcher), space);

	for (size_t i = 0; i < COUNT_OF(job_variables); i++)
		job = hash_text(job, snapshot_variable(self, job_variables[i]));
	*siblings = (struct siblings){ -1, (int)self->rank.value,
				       must_format("pcap-job/%016" PRIx64 "/", job) };

	AUTO_FREE char *name = must_format("%s%d/%d", siblings->prefix, siblings->rank, getpid());

	if (self->rank.known)
		siblings->listener = watcher_listen(name);
	snapshot_destroy(self);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void siblings_tell(struct siblings *siblings, enum watcher_topic topic)
{
	AUTO_FREE char *sockets =
		siblings->listener < 0 ? NULL : file_read(AT_FDCWD, "/proc/net/unix", NULL);
	AUTO_FREE char *own = must_format("%s%d/", siblings->prefix, siblings->rank);
	AUTO_ARRAY text_list names = { 0 };

	for (char *rest = sockets, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strstr(line, siblings->prefix);

		/* Other wrappers in our own rank's script are no siblings. */
		if (name && !text_starts_with(name, own))
			array_add(&names, name);
	}
	/* Each connection to a socket is listed under its name too. */
	array_sort(&names, compare_texts);
	array_each(name, &names) {
		int fd = name > names.items && text_equal(*name, name[-1])
				 ? -1
				 : watcher_send(*name, 0,
						(struct watcher_message){ (int32_t)topic });

		if (fd >= 0)
			array_add(&siblings->unanswered, fd);
	}
}

int siblings_hear(struct siblings *siblings, enum watcher_topic *topic)
{
	struct watcher_message message = { 0 };
	int fd;

	while ((fd = watcher_accept(siblings->listener)) >= 0 && !watcher_receive(fd, &message))
		close(fd);
	*topic = (enum watcher_topic)message.topic;
	return fd;
}

bool siblings_wait(struct siblings *siblings, uint64_t earliest, uint64_t latest)
{
	for (;;) {
		const int *awaited = array_last(&siblings->unanswered);
		struct pollfd fds[] = { { siblings->listener, POLLIN },
					{ awaited ? *awaited : -1, POLLIN } };
		uint64_t now = clock_now(), until = awaited ? latest : earliest;

		poll(fds, COUNT_OF(fds), (int)((MAX(until, now) - now) / MILLISECOND));
		if (fds[0].revents && now < latest)
			return true;
		if (!awaited)
			return false;
		close(*awaited);
		siblings->unanswered.count--;
	}
}
