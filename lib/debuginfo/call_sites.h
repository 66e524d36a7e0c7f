/* Values that an expression takes from elsewhere: a caller's arguments, or another variable. */
#pragma once

#include "lib/debuginfo/location.h"

/* Named by the register that passed it, or by its DIE. */
struct parameter {
	struct maybe in_register;
	Dwarf_Die die;
};

/* What the caller passed, as far as its own frame can still tell. */
enum status value_at_entry(const struct context *context, const struct parameter *parameter,
			   uint64_t *ret);
/* The value of an integer variable, such as the bound of an array. */
enum status variable_number(const struct context *context, Dwarf_Die *variable, uint64_t *ret);
