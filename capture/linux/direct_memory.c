#include "capture/linux/direct_memory.h"

#include "capture/linux/procfs.h"

#include <sys/uio.h>

struct direct_memory {
	struct source source;
	const struct source *slower;
	pid_t tid;
};

static ssize_t read_directly(const struct source *source, void *data, size_t size, uint64_t address)
{
	const struct direct_memory *memory = (const struct direct_memory *)source;
	struct iovec local = { data, size }, remote = { (void *)(uintptr_t)address, size };
	ssize_t got = process_vm_readv(memory->tid, &local, 1, &remote, 1, 0);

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

	*memory = (struct direct_memory){ { read_directly, destroy, -1 },
					  slower,
					  (pid_t)proc_number(target->status, "Pid") };
	return &memory->source;
}
