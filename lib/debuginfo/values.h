/* Values of the program. One in memory is only an address until somebody reads it. */
#pragma once

#include "lib/debuginfo/location.h"
#include "lib/debuginfo/types.h"

#define RANK_LIMIT 15

struct dimension {
	int64_t lower, stride; /* the stride is in bytes */
	struct maybe count;
};

struct value {
	struct type *type;
	enum status status;
	const struct context *context;
	bool in_memory;
	bool from_registers;
	enum memory_space space;
	uint64_t address;
	/* If it is not in memory: */
	const uint8_t *bytes, *statuses; /* `statuses` may be NULL */
	size_t size;
	/* For an array whose bounds are worked out, outermost first; the value is then its data. */
	const struct dimension *dimensions;
	unsigned rank;
};

/* `expression` is the variable's location; NULL if it has none. */
struct value value_of_variable(const struct context *context, Dwarf_Die *die, struct type *type,
			       const struct expression *expression);
struct value value_at(const struct context *context, struct type *type, enum memory_space space,
		      uint64_t address);
struct value value_from_number(const struct context *context, struct type *type, uint64_t number);
struct value value_lacking(const struct context *context, struct type *type, enum status status);

/* A part that starts `offset` bytes in. */
struct value value_part(const struct value *whole, struct type *type, int64_t offset);
enum status value_fetch(const struct value *value, void *data, size_t size);
/* The bits of a value of up to 8 bytes, sign-extended if its type is signed. */
enum status value_number(const struct value *value, uint64_t *ret);
/* A float of any format. */
enum status value_real(const struct value *value, long double *ret);
struct value value_dereference(const struct value *pointer);
/* A reference stands for what it refers to. Anything else stays as it is. */
struct value value_referent(struct value value);

struct value value_member(const struct value *record, const struct member *member);
/* Looks in bases and anonymous members too. */
bool value_find_member(const struct value *record, const char *name, struct value *ret);
