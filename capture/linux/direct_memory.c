#include "capture/linux/direct_memory.h"

#include "capture/linux/pages.h"
#include "capture/linux/procfs.h"

#include <sys/uio.h>

struct direct_memory {
	struct source source;
	const struct source *slower;
	pid_t tid;
};

static ssize_t read_from(pid_t tid, void *data, size_t size, uint64_t address)
{
	struct iovec local = { data, size }, remote = { (void *)(uintptr_t)address, size };

	return process_vm_readv(tid, &local, 1, &remote, 1, 0);
}

static pid_t thread_of(const struct target *target)
{
	return (pid_t)proc_number(target->status, "Pid");
}

static ssize_t read_directly(const struct source *source, void *data, size_t size, uint64_t address)
{
	const struct direct_memory *memory = (const struct direct_memory *)source;
	ssize_t got = read_from(memory->tid, data, size, address);

	/* Only the other way reads protected pages, and tells a bad page from a process that ended.
	 */
	return got > 0 ? got : memory->slower->read(memory->slower, data, size, address);
}

static void destroy(struct source *source)
{
	free(source);
}

struct source *direct_memory_open(const struct target *target, const struct source *slower)
{
	struct direct_memory *memory = NEW(struct direct_memory);

	*memory =
		(struct direct_memory){ { read_directly, destroy, -1 }, slower, thread_of(target) };
	return &memory->source;
}

size_t direct_memory_read_own(const struct target *target, void *data, size_t size,
			      uint64_t address)
{
	size_t own = pages_own_size(target->pagemap, address, size);
	ssize_t got = own ? read_from(thread_of(target), data, own, address) : 0;

	return (size_t)MAX(got, 0);
}
