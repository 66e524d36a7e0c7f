/* Source types, with typedefs and qualifiers seen through. */
#pragma once

#include "lib/debuginfo/spaces.h"
#include "lib/debuginfo/units.h"

enum type_kind {
	TYPE_UNSUPPORTED,
	TYPE_VOID,
	TYPE_BOOLEAN,
	TYPE_INTEGER,
	TYPE_ENUMERATION,
	TYPE_FLOAT,
	TYPE_COMPLEX,
	TYPE_POINTER,
	TYPE_REFERENCE,
	TYPE_RECORD, /* struct, class or union */
	TYPE_ARRAY,
	TYPE_STRING, /* Fortran's */
	TYPE_FUNCTION,
};

struct member {
	const char *name; /* NULL for an anonymous struct or union */
	struct type *type;
	bool is_base;
	uint64_t bit_offset, bits; /* 0 bits unless it is a bit field */
	Dwarf_Attribute location;  /* an expression, for a virtual base; else its valp is NULL */
};

struct type {
	enum type_kind kind;
	uint64_t size; /* 0 if it varies, or is unknown */
	bool is_signed;
	bool is_text; /* plain char, of which strings are made */
	enum { PLAIN_RECORD, STD_STRING, OLD_STD_STRING, STD_VECTOR } container;
	Dwarf_Die
		written; /* as the source names it; its addr is NULL for a type that eval() made */
	Dwarf_Die die;	 /* what that comes down to */
	struct unit *unit;
	enum memory_space space; /* of what a pointer that eval() made points to */
	/* Worked out on first use. */
	const char *name;
	struct type *target;
	bool members_read;
	size_t member_count;
	struct member *members;
};

extern struct type void_type;

struct type *type_of_die(struct unit *unit, Dwarf_Die *die);
/* The type that a DIE's DW_AT_type names. */
struct type *type_named_by(struct unit *unit, Dwarf_Die *die);
/* What it points to, or its element. */
struct type *type_target(struct type *type);
/* False for a record that is only declared, and that its module defines nowhere. */
bool type_read_members(struct type *type);
/* As it would be written in a cast. */
const char *type_name(struct type *type);
