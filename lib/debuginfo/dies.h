/* Small helpers over libdw's DIEs. */
#pragma once

#include "lib/snapshot/snapshot.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

typedef ARRAY(Dwarf_Die) die_list;

/* Deeper nesting than this is damage, and would overflow our stack. */
#define DIE_DEPTH_LIMIT 256

#define die_each_child(child, parent)                                                              \
	for (Dwarf_Die child, *more_##child = dwarf_child(parent, &(child)) ? NULL : &(child);     \
	     more_##child; more_##child = dwarf_siblingof(&(child), &(child)) ? NULL : &(child))

/*
 * For a walk through a whole tree, whose DIEs lie in order. A bad DW_AT_sibling can make one the
 * child of several, and the walk exponential. `reached` starts as 0.
 */
static inline bool die_is_new(const Dwarf_Die *die, uintptr_t *reached)
{
	bool is_new = (uintptr_t)die->addr > *reached;

	*reached = MAX(*reached, (uintptr_t)die->addr);
	return is_new;
}

/* These follow DW_AT_abstract_origin and DW_AT_specification. */
static inline const char *die_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline struct maybe die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;
	bool found = !dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value);

	return (struct maybe){ value, found };
}

static inline bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *ret)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), ret);
}

static inline const char *die_linkage_name(Dwarf_Die *die)
{
	return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);
}

/* Only on the DIE itself. */
static inline bool die_flag(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	bool value = false;

	return !dwarf_formflag(dwarf_attr(die, name, &attribute), &value) && value;
}

static inline uint64_t die_key(const Dwarf_Die *die)
{
	return (uintptr_t)die->addr;
}
