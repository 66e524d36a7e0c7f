/* DWARF expressions, decoded. libdw's decoder refuses any that holds a vendor's operation. */
#pragma once

#include "lib/debuginfo/arch.h"
#include "lib/debuginfo/units.h"

struct operation {
	uint8_t code;
	bool is_vendors;
	uint32_t offset; /* in the expression's bytes, for branches */
	uint64_t a, b;
	struct bytes block;
	const struct expression *nested; /* of DW_OP_entry_value */
};

struct expression {
	struct operation *operations;
	size_t count, size; /* of the operations, and of their bytes */
	Dwarf_CU *unit;	    /* that offsets of DIEs count from */
	bool malformed;	    /* or holds an operation that we do not know */
};

struct decoder {
	struct arena *arena;
	struct encoding encoding;
	uint8_t offset_size;
	const struct dialect *dialect;
	Dwarf_CU *unit;
	struct bytes addresses; /* the unit's part of .debug_addr */
};

const struct expression *expression_decode(const struct decoder *decoder, struct bytes bytes);

/* An attribute's expression, or the one that its list gives for `pc`. It is empty if none does. */
const struct expression *expression_of(struct unit *unit, const struct arch *arch,
				       Dwarf_Attribute *attribute, struct maybe pc);
