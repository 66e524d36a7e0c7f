/* A GPU has several kinds of memory, each with addresses of its own. */
#pragma once

#include "lib/snapshot/snapshot.h"

#include <elfutils/libdw.h>

enum memory_space {
	SPACE_MEMORY, /* all there is on a CPU; on a GPU, what a generic pointer reaches */
	SPACE_GLOBAL,
	SPACE_CONSTANT,
	SPACE_SHARED,
	SPACE_LOCAL,
	SPACE_PARAMETER,
	SPACE_UNKNOWN,
};

struct pointer {
	enum memory_space space;
	uint64_t address;
};

struct context;

/* NULL for SPACE_UNKNOWN. */
const char *space_name(enum memory_space space);
enum memory_space space_named(const char *name);

enum memory_space context_space_of_class(const struct context *context, uint64_t address_class);
/* Of a variable, or of what a pointer type points to. */
enum memory_space context_space_of_die(const struct context *context, Dwarf_Die *die);
/* On a GPU, the result is never in SPACE_MEMORY. */
struct pointer context_resolve(const struct context *context, struct pointer pointer);
/* Returns how many bytes were captured. */
size_t context_read(const struct context *context, enum memory_space space, uint64_t address,
		    void *data, size_t size);
