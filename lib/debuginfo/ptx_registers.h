/*
 * nvcc's DWARF puts a variable in a PTX register, whose number is its name in ASCII. A table in the
 * cubin says which machine registers, or which local memory, hold that one at each pc.
 */
#pragma once

#include "lib/debuginfo/location.h"

/* See struct dialect. */
bool ptx_register_read(const struct context *context, uint64_t number, enum status *status,
		       struct bytes *ret);
