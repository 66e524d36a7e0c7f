/* Finds the pages that a process uses, without touching any. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/range.h"

enum page_choice {
	PAGES_IN_USE,	/* in memory or in swap */
	PAGES_MODIFIED, /* of those, the ones that no file backs */
};

struct error *pages_find(int pagemap, struct range range, enum page_choice choice, range_list *out);
