#include "capture/linux/storage.h"

#include "capture/linux/headroom.h"
#include "lib/base/file.h"
#include "lib/snapshot/memory_copy.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

bool storage_takes_memory(const struct capture *capture)
{
	struct statfs system;

	return capture->request->core < 0 ||
	       (!fstatfs(capture->request->core, &system) && system.f_type == TMPFS_MAGIC);
}

struct error *storage_check(const struct capture *capture, uint64_t size)
{
	struct cohort_member *member = capture->request->member;

	if (!storage_takes_memory(capture) ||
	    (size <= headroom_for_output() && cohort_claim_room(member, COHORT_IN_MEMORY, size)))
		return NULL;
	return error_new("the snapshot would hold %" PRIu64
			 " MiB in memory, over half of what is free; "
			 "have pcap write it to a disk",
			 size / MIB);
}

struct error *storage_check_plain(const struct capture *capture, const extent_list *memory)
{
	uint64_t size = extents_stored_size(memory);

	if (cohort_claim_room(capture->request->member, COHORT_ON_DISK, size))
		return storage_check(capture, size);
	errno = ENOSPC;
	return error_system("cannot write the snapshot's %" PRIu64 " MiB", size / MIB);
}

struct error *storage_stash(struct capture *capture, extent_list *memory)
{
	const struct capture_request *request = capture->request;

	TRY(storage_check_plain(capture, memory));

	/* The disk is busy after a pre-copy, and could hold up a write. */
	bool in_memory =
		request->core < 0 ||
		(capture->precopy.is_fit && extents_stored_size(memory) <= capture->precopy.room);
	int fd = in_memory ? memfd_create("snapshot", MFD_CLOEXEC)
			   : file_open_scratch(request->scratch_directory);

	return fd < 0 ? error_system("cannot set memory aside")
		      : memory_stash(capture->snapshot, memory, fd, request->progress);
}

struct error *storage_save(struct capture *capture, bool held)
{
	const struct capture_request *request = capture->request;
	extent_list *memory = &snapshot_host_space(capture->snapshot)->memory;

	if (request->core < 0 || (request->codec && held))
		return storage_stash(capture, memory);
	if (request->codec)
		return storage_check(capture, extents_stored_size(memory));
	return storage_check_plain(capture, memory)
		       ?: core_write_memory(&capture->writer, capture->snapshot);
}
