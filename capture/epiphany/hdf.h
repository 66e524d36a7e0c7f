/* The platform's description, as the Epiphany SDK's e-hal reads it. */
#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

struct platform {
	const char *chip;
	uint64_t side;	      /* cores in a row, and in a column */
	uint64_t row, column; /* of its first core, in the mesh */
	ARRAY(struct shared_memory {
		struct range range; /* as the cores see it */
		uint64_t offset;    /* in the device node */
	}) memories;
};

/* `namer` is NULL unless a process gave the path. Free `memories` even if it fails. */
struct error *hdf_read(const char *path, const struct snapshot *namer, struct platform *ret);
