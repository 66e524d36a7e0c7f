#include "capture/linux/pages.h"

#include "lib/base/workers.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The PAGEMAP_SCAN interface of Linux 6.7, which older headers lack. */
struct scan_request {
	uint64_t size, flags, start, end, walk_end, results, result_count, max_pages;
	uint64_t inverted, required, any_of, returned;
};

struct scan_result {
	struct range range;
	uint64_t categories;
};

#define SCAN_PAGES _IOWR('f', 16, struct scan_request)

enum { SCAN_PROTECT = 1 << 0, SCAN_ONLY_TRACKED = 1 << 1 };

enum {
	SCAN_TRACKED = 1 << 0,
	SCAN_WRITTEN = 1 << 1,
	SCAN_FILE = 1 << 2,
	SCAN_PRESENT = 1 << 3,
	SCAN_SWAPPED = 1 << 4,
	SCAN_ZERO_PAGE = 1 << 5,
	SCAN_HUGE = 1 << 6,
};

/* A running process can map and unmap only between two requests. */
#define PAGES_PER_REQUEST 16384

/* A scan of this much is worth a thread. */
#define SMALLEST_SLICE (256 * MIB)
#define MOST_SLICES 8

#define ENTRY_EXCLUSIVE (UINT64_C(1) << 56)
#define ENTRY_FILE (UINT64_C(1) << 61)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_PRESENT (UINT64_C(1) << 63)

/* Kernels differ in whether a page that was discarded counts as written; it is not present. */
#define UNCHANGED (SCAN_TRACKED | SCAN_PRESENT)

static const struct scan_request choices[] = {
	[PAGES_IN_USE] = { .inverted = SCAN_ZERO_PAGE, .any_of = SCAN_PRESENT | SCAN_SWAPPED },
	[PAGES_MODIFIED] = { .inverted = SCAN_ZERO_PAGE | SCAN_FILE,
			     .any_of = SCAN_PRESENT | SCAN_SWAPPED },
};

/* Skips empty page tables whole, so its time follows the pages in use. `unchanged` may be NULL. */
static bool scan(int pagemap, struct range range, struct scan_request request, range_list *out,
		 range_list *unchanged)
{
	struct scan_result results[256];

	request.size = sizeof(request);
	request.results = (uintptr_t)results;
	request.result_count = COUNT_OF(results);
	request.max_pages = PAGES_PER_REQUEST;
	request.required |= request.inverted;
	request.returned = unchanged ? UNCHANGED | SCAN_WRITTEN : 0;
	request.end = range.end;
	for (request.start = range.start; request.start < range.end;
	     request.start = request.walk_end) {
		int count = ioctl(pagemap, SCAN_PAGES, &request);

		if (count < 0)
			return false;
		for (int i = 0; i < count; i++) {
			range_list_add(out, results[i].range);
			if (unchanged && results[i].categories == UNCHANGED)
				range_list_add(unchanged, results[i].range);
		}
	}
	return true;
}

/* Reads eight bytes for every page, used or not. */
static bool read_entries(int pagemap, struct range range, enum page_choice choice, range_list *out)
{
	uint64_t entries[4096], page = (uint64_t)getpagesize();
	uint64_t unwanted = choice == PAGES_MODIFIED ? ENTRY_FILE : 0;

	for (uint64_t at = range.start; at < range.end;) {
		size_t size =
			to_size(MIN(sizeof(entries), (range.end - at) / page * sizeof(*entries)));
		ssize_t got = pread(pagemap, entries, size, (off_t)(at / page * sizeof(*entries)));

		if (got <= 0) {
			errno = got ? errno : ESRCH;
			return false;
		}
		for (size_t i = 0; i < (size_t)got / sizeof(*entries); i++, at += page)
			if (entries[i] & (ENTRY_PRESENT | ENTRY_SWAPPED) &&
			    !(entries[i] & unwanted))
				range_list_add(out, (struct range){ at, at + page });
	}
	return true;
}

static struct error *unless(bool found)
{
	return found ? NULL : error_system("cannot find the process's pages in use");
}

struct error *pages_find(int pagemap, struct range range, enum page_choice choice, range_list *out)
{
	return unless(scan(pagemap, range, choices[choice], out, NULL) ||
		      (errno == ENOTTY && read_entries(pagemap, range, choice, out)));
}

size_t pages_own_size(int pagemap, uint64_t address, size_t size)
{
	const uint64_t wanted = ENTRY_PRESENT | ENTRY_EXCLUSIVE;
	uint64_t entries[128];
	size_t page = (size_t)getpagesize(), count = MIN(COUNT_OF(entries), (size - 1) / page + 1);
	ssize_t got = pread(pagemap, entries, count * sizeof(*entries),
			    (off_t)(address / page * sizeof(*entries)));
	size_t own = 0;

	while ((ssize_t)(own * sizeof(*entries)) < got &&
	       (entries[own] & (wanted | ENTRY_FILE)) == wanted)
		own++;
	return MIN(size, own * page);
}

bool pages_are_tracked(int pagemap, uint64_t address)
{
	AUTO_ARRAY range_list ignored = { 0 };

	return scan(pagemap, (struct range){ address, address + (uint64_t)getpagesize() },
		    (struct scan_request){ .flags = SCAN_ONLY_TRACKED }, &ignored, NULL);
}

struct sliced_scan {
	int pagemap;
	struct scan_request request;
	struct slice {
		struct range range;
		range_list out, unchanged;
		int failure;
	} slices[MOST_SLICES];
};

static void scan_slice(void *context, size_t index)
{
	struct sliced_scan *whole = context;
	struct slice *slice = &whole->slices[index];

	if (!scan(whole->pagemap, slice->range, whole->request, &slice->out, &slice->unchanged))
		slice->failure = errno;
}

static void move_ranges(range_list *from, range_list *to)
{
	array_each(range, from)
		if (to)
			range_list_add(to, *range);
	array_free(from);
}

static struct error *scan_in_parallel(int pagemap, struct range range, struct scan_request request,
				      range_list *out, range_list *unchanged)
{
	struct sliced_scan whole = { pagemap, request };
	uint64_t size = round_up(range_size(range) / MOST_SLICES + 1, SMALLEST_SLICE);
	size_t count = 0;
	int failure = 0;

	for (uint64_t at = range.start; at < range.end; at += size)
		whole.slices[count++].range = (struct range){ at, MIN(range.end, at + size) };
	workers_for_each(count, count, scan_slice, &whole);
	for (size_t i = 0; i < count; i++) {
		move_ranges(&whole.slices[i].out, out);
		move_ranges(&whole.slices[i].unchanged, unchanged);
		failure = failure ?: whole.slices[i].failure;
	}
	errno = failure;
	return unless(!failure);
}

/*
 * A page that is not in memory would be given a page table, and a huge one would be split by the
 * next write. One that counts as protected already may be so only by a mark that an old kernel
 * left.
 */
struct error *pages_protect(int pagemap, struct range range, range_list *out)
{
	struct scan_request request = { .flags = SCAN_PROTECT,
					.inverted = SCAN_ZERO_PAGE | SCAN_HUGE,
					.required = SCAN_PRESENT | SCAN_WRITTEN };

	return scan_in_parallel(pagemap, range, request, out, NULL);
}

struct error *pages_find_tracked(int pagemap, struct range range, range_list *in_use,
				 range_list *unchanged)
{
	return scan_in_parallel(pagemap, range, choices[PAGES_IN_USE], in_use, unchanged);
}
