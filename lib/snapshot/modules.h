/* Finds the loaded ELF modules of an address space, from its mappings and memory alone. */
#pragma once

#include "lib/snapshot/snapshot.h"

#define MOST_MODULES 16384
#define MODULE_NOTES_LIMIT 8

/* What the ELF header at the start of a mapping says about the rest of the module. */
struct module_header {
	struct encoding encoding;
	struct range range;
	struct maybe code_address; /* of its first executable segment */
	uint64_t code_offset;	   /* and where that lies in the file */
	struct module_notes {
		struct range range;
		size_t align;
	} notes[MODULE_NOTES_LIMIT];
	size_t note_count;
};

/* False if there is no ELF program or library at `start`. */
bool module_header_read(const extent_list *memory, uint64_t start, struct module_header *ret);
struct bytes module_build_id(const extent_list *memory, const struct module_header *header,
			     struct arena *arena);

/* False if it stopped at MOST_MODULES. */
bool space_find_modules(struct space *space, struct arena *arena);
