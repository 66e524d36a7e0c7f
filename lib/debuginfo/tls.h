#pragma once

#include "lib/debuginfo/location.h"

/*
 * Where the context's thread keeps a thread-local variable of the context's module. `operand` is
 * its offset; but in split DWARF, where it is `indexed`, GCC gives its address in the file instead.
 */
enum status tls_address(const struct context *context, uint64_t operand, bool indexed,
			uint64_t *ret);
