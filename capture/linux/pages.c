#include "capture/linux/pages.h"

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

enum { SCAN_FILE = 1 << 2, SCAN_PRESENT = 1 << 3, SCAN_SWAPPED = 1 << 4, SCAN_ZERO_PAGE = 1 << 5 };

#define ENTRY_FILE (UINT64_C(1) << 61)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_PRESENT (UINT64_C(1) << 63)

/* Skips empty page tables whole, so its time follows the pages in use. */
static bool scan(int pagemap, struct range range, enum page_choice choice, range_list *out)
{
	struct scan_result results[256];
	uint64_t unwanted = SCAN_ZERO_PAGE | (choice == PAGES_MODIFIED ? SCAN_FILE : 0);

	while (range.start < range.end) {
		struct scan_request request = {
			.size = sizeof(request),
			.start = range.start,
			.end = range.end,
			.results = (uintptr_t)results,
			.result_count = COUNT_OF(results),
			.inverted = unwanted,
			.required = unwanted,
			.any_of = SCAN_PRESENT | SCAN_SWAPPED,
		};
		int count = ioctl(pagemap, SCAN_PAGES, &request);

		if (count < 0)
			return false;
		for (int i = 0; i < count; i++)
			range_list_add(out, results[i].range);
		range.start = request.walk_end;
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

struct error *pages_find(int pagemap, struct range range, enum page_choice choice, range_list *out)
{
	if (scan(pagemap, range, choice, out) ||
	    (errno == ENOTTY && read_entries(pagemap, range, choice, out)))
		return NULL;
	return error_system("cannot find the process's pages in use");
}
