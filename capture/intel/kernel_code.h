/* The kernels in a tile's images, and what the compiler says of each in .ze_info. */
#pragma once

#include "lib/base/map.h"
#include "lib/snapshot/snapshot.h"

struct kernel_code {
	struct range range; /* in canonical addresses */
	const char *name;   /* NULL for code that is not one kernel's */
	size_t image;
	uint32_t simd_width, registers; /* 0 if .ze_info does not say */
	uint64_t local_size;
	bool local_arguments; /* its launch sets aside more local memory */
	bool stack_calls;
};

struct kernel_codes {
	ARRAY(struct kernel_code) codes; /* sorted */
	ARRAY(struct elf_file *) images; /* each until its .ze_info is read; then NULL */
	range_list data;		 /* the images' variables and constants */
	struct arena arena;
};

void kernel_codes_index(struct kernel_codes *codes, const struct space *space);
/* NULL if no image has code there. */
const struct kernel_code *kernel_code_at(struct kernel_codes *codes, uint64_t address);
/* The address in some code that has these low 32 bits, if there is just one. */
struct maybe kernel_codes_complete(const struct kernel_codes *codes, uint32_t low);
void kernel_codes_free(struct kernel_codes *codes);
