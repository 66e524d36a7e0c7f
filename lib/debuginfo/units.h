/* Finds the compilation unit and function at an address. libdw's own index misses clang's units. */
#pragma once

#include "lib/debuginfo/dies.h"
#include "lib/debuginfo/image.h"

struct unit {
	struct image *image;
	Dwarf_Die skeleton; /* has the ranges and lines */
	Dwarf_Die root;	    /* has the rest; differs only with split DWARF */
	bool root_sought, functions_indexed;
	/* Code that the linker dropped still has lines from address 0 up to here. */
	uint64_t dropped_until;
	struct bytes addresses; /* its part of .debug_addr */
	die_list functions;
	range_index function_index;
	struct map paths; /* absolute, by the address of the name in the line table */
};

void image_index_units(struct image *image);
struct unit *image_unit_at(struct image *image, uint64_t address);
void unit_free(struct unit *unit);

Dwarf_Die *unit_root(struct unit *unit);

Dwarf_Die *unit_function_at(struct unit *unit, uint64_t address);
bool unit_is_fortran(struct unit *unit);
bool unit_is_cplusplus(struct unit *unit);

/* The name with the namespaces, classes or modules round it. */
const char *die_qualified_name(struct image *image, Dwarf_Die *die);
