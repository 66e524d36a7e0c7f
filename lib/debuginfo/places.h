/* Where in the source an address is: its function, and the calls that were inlined there. */
#pragma once

#include "lib/debuginfo/units.h"

struct variable_list;
struct expression;

struct place {
	const char *function, *file; /* NULL if unknown */
	uint32_t line;		     /* 0 if unknown */
	bool inlined;
	Dwarf_Die scope; /* the function or inlined call; its addr is NULL without DWARF */
	struct variable_list *variables; /* see scopes.h */
};

/* Innermost first, and never empty. */
struct places {
	struct unit *unit;
	size_t count;
	struct place *items;
	const struct expression *frame_base; /* decoded on first use */
};

extern struct places unknown_places;

struct places *image_places_at(struct image *image, uint64_t address);
/* The file where something is declared. */
const char *unit_declaration_file(struct unit *unit, Dwarf_Die *die);
/* Whether the function has yet to set up its frame, and store its arguments there. */
bool places_in_prologue(const struct places *places, uint64_t address);
/* Of the several lines that a function's entry may have, the one where its source begins. */
void places_first_line(const struct places *places, uint64_t entry, const char **file,
		       uint32_t *line);
