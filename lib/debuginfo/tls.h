#pragma once

#include "lib/debuginfo/location.h"

/* Where the context's thread keeps the thread-local variables of the context's module. */
enum status tls_block(const struct context *context, uint64_t *ret);
