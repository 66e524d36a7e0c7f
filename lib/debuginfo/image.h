/*
 * One build of a program or library, with its debug files. Everything in it is worked out on first
 * use, and shared by all snapshots that load that build. Addresses are those in its file.
 */
#pragma once

#include "lib/debuginfo/finder.h"
#include "lib/debuginfo/frame_table.h"
#include "lib/debuginfo/symbols.h"

struct entity;
struct unit;

struct image {
	struct finder finder;  /* of the first snapshot that needed it */
	struct module module;  /* likewise */
	struct elf_file *main; /* NULL if only a debug file was found */
	struct elf_file *debug, *shared_dwarf, *mini;
	uint64_t first_address; /* of the file's first byte */
	bool debug_sought, dwarf_opened, symbols_read, units_indexed, entities_indexed;
	Dwarf *dwarf;
	const char *lacks; /* debug info that it refers to, and that was not found */
	struct symbol_table symbols;
	unsigned symbol_scans;
	struct frame_table eh_frame, debug_frame, separate_debug_frame;
	ARRAY(struct unit *) units;
	range_index unit_index;
	struct map places, frame_rules, signal_stubs;	/* by address */
	struct map types, children, expressions, calls; /* by where they lie in the DWARF */
	ARRAY(struct entity *) globals;
	struct map entities, address_slots, symbol_values; /* by name */
	struct map slot_names, imports;			   /* by address, and by name */
	bool address_slots_indexed, lacks_openmp;
	/* Of a GPU's: */
	bool lines_indexed;
	range_index line_index;
	struct map ptx_functions, ptx_homes;
	struct arena arena;
};

/* Takes over `main`, which may be NULL. Returns NULL if there is no debug file either. */
struct image *image_create(const struct finder *finder, const struct module *module,
			   struct elf_file *main);
void image_destroy(struct image *image);
/* Lets it outlive its snapshot. False if it cannot, or if none has used it since the last time. */
bool image_detach(struct image *image);

/* The file that holds the DWARF, or NULL. Finding it reads none. */
struct elf_file *image_dwarf_file(struct image *image);
Dwarf *image_dwarf(struct image *image);
struct symbol_table *image_symbols(struct image *image);
const char *image_symbol_name(struct image *image, uint64_t address); /* mangled; or NULL */
/* Without sorting the symbols. Private ones count unless `only_exported`. */
struct maybe image_symbol_value(struct image *image, const char *name, bool only_exported);
/* The main file, or else the debug file: both have the program headers. */
struct elf_file *image_headers(const struct image *image);
