#include "lib/snapshot/view.h"

#include <sys/mman.h>
#include <unistd.h>

#define CHUNK_SIZE (256 * KIB)

bool view_fill(struct view *view, uint64_t offset, uint64_t size)
{
	for (uint64_t at = round_down(offset, CHUNK_SIZE); at < offset + size; at += CHUNK_SIZE) {
		size_t wanted = to_size(MIN(CHUNK_SIZE, view->size - at));
		bool *filled = &view->filled[at / CHUNK_SIZE];

		if (!*filled &&
		    source_read(view->whole, view->data + at, wanted, view->offset + at) < wanted)
			return false;
		*filled = true;
	}
	return true;
}

static ssize_t read_view(const struct source *source, void *data, size_t size, uint64_t offset)
{
	struct view *view = (struct view *)source;

	if (offset >= view->size)
		return 0;

	struct bytes bytes = view_bytes(view, offset, MIN(size, view->size - offset));

	if (!bytes.data)
		return -1;
	memcpy(data, bytes.data, bytes.size);
	return (ssize_t)bytes.size;
}

static void destroy_view(struct source *source)
{
	struct view *view = (struct view *)source;

	munmap(view->data - view->before, to_size(view->before + view->size));
	free(view->filled);
	free(view);
}

struct view *view_create(const struct source *whole, uint64_t offset, uint64_t size)
{
	bool plain = whole->fd >= 0;
	size_t before = to_size(plain ? offset % (uint64_t)getpagesize() : 0);
	uint8_t *mapped = plain ? mmap(NULL, to_size(before + size), PROT_READ, MAP_PRIVATE,
				       whole->fd, (off_t)(offset - before))
				: mmap(NULL, to_size(size), PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (mapped == MAP_FAILED)
		return NULL;

	struct view *view = NEW(struct view);

	*view = (struct view){ { read_view, destroy_view, -1 },
			       whole,
			       offset,
			       size,
			       mapped + before,
			       before,
			       plain ? NULL : must_alloc(size / CHUNK_SIZE + 1, sizeof(bool)) };
	return view;
}
