/* Finds the entry for an address in a file's .eh_frame or .debug_frame. */
#pragma once

#include "lib/debuginfo/elf_file.h"

/* A zeroed one opens on first use. */
struct frame_table {
	bool opened, is_eh;
	struct encoding encoding;
	struct bytes bytes;
	uint64_t address;
	struct bytes sorted; /* the linker's index, whose offsets count from `sorted_base` */
	uint64_t sorted_base;
	range_index index; /* or else ours */
};

struct frame_entry {
	struct encoding encoding;
	struct range range;
	struct bytes initial, instructions;
	uint64_t code_factor, data_factor, return_address;
	uint8_t address_format; /* a DW_EH_PE_ */
	bool signal_stub, has_data;
};

/* `file` may be NULL. */
bool eh_frame_find(struct frame_table *table, struct elf_file *file, uint64_t address,
		   struct frame_entry *ret);
bool debug_frame_find(struct frame_table *table, struct elf_file *file, uint64_t address,
		      struct frame_entry *ret);
