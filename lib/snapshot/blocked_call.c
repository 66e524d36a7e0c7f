#include "lib/snapshot/blocked_call.h"

#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/wait.h>

#define F_SETLKW_32_BIT 14

static const char *const reads[] = { "read", "readv", NULL }, *const writes[] = { "write", "writev",
										  NULL };

static int compare_descriptors(const void *fd, const void *file)
{
	return COMPARE(*(const uint64_t *)fd, ((const struct open_file *)file)->fd);
}

const struct open_file *blocked_call_file(const struct snapshot *snapshot,
					  const struct thread *thread)
{
	static const char *const others[] = { "pread64", "pwrite64", "flock",	"fcntl",
					      "fcntl64", "ioctl",    "fsync",	"fdatasync",
					      "accept",	 "accept4",  "connect", "recvfrom",
					      "recvmsg", "sendto",   "sendmsg", "recv",
					      "send",	 NULL };
	const char *name = thread->syscall_name;
	uint64_t fd = (uint32_t)thread->syscall_arguments[0].value;

	if (!snapshot->open_files.count ||
	    !(text_is_among(name, reads) || text_is_among(name, writes) ||
	      text_is_among(name, others)))
		return NULL;
	return bsearch(&fd, snapshot->open_files.items, snapshot->open_files.count,
		       sizeof(struct open_file), compare_descriptors);
}

enum blocked_call blocked_call_of(const struct snapshot *snapshot, const struct thread *thread)
{
	const char *name = text_equal(thread->state, "running") ? NULL : thread->syscall_name;
	const struct open_file *file = blocked_call_file(snapshot, thread);
	int command = (int)thread->syscall_arguments[1].value;
	/* A named pipe has an ordinary path, but the kernel says where the thread sleeps. */
	bool is_pipe = file && file->path &&
		       (text_starts_with(file->path, "pipe:") ||
			(thread->wchan && strstr(thread->wchan, "pipe_")));

	if (is_pipe && text_is_among(name, reads))
		return BLOCKED_READING_PIPE;
	if (is_pipe && text_is_among(name, writes))
		return BLOCKED_WRITING_PIPE;
	if (text_equal(name, "flock") ||
	    (text_starts_with(name, "fcntl") &&
	     (command == F_SETLKW || command == F_SETLKW_32_BIT || command == F_OFD_SETLKW)))
		return BLOCKED_ON_FILE_LOCK;
	return text_is_among(name, (const char *const[]){ "wait4", "waitpid", "waitid", NULL })
		       ? BLOCKED_ON_CHILD
		       : BLOCKED_OTHERWISE;
}

struct maybe blocked_call_child(const struct thread *thread)
{
	bool by_kind = text_equal(thread->syscall_name, "waitid");
	int id = (int)thread->syscall_arguments[by_kind].value;

	return id > 0 && (!by_kind || (int)thread->syscall_arguments[0].value == P_PID)
		       ? known((uint64_t)id)
		       : (struct maybe){ 0 };
}
