/* What a module names at file, namespace or module scope: variables, types and enumerators. */
#pragma once

#include "lib/debuginfo/units.h"

struct entity {
	enum entity_kind { ENTITY_VARIABLE, ENTITY_TYPE, ENTITY_ENUMERATOR } kind;
	const char *scope; /* "outer::inner::", or "" */
	const char *name;
	Dwarf_Die die;
	Dwarf_Die enumeration; /* of an enumerator */
	struct unit *unit;
	struct entity *next; /* with the same name */
};

/* Reads the top level of every unit, and fills image->globals. */
void image_index_entities(struct image *image);

/*
 * `name` may leave out leading scopes. An exact match wins, then one in the unit `near`, which may
 * be NULL. `ambiguous` is set if several different ones fit equally well.
 */
struct entity *image_find_entity(struct image *image, enum entity_kind kind, const char *name,
				 const struct unit *near, bool *ambiguous);
