/* C expressions over a snapshot, with Fortran's subscripts and %. Nothing is ever called or
 * changed. */
#pragma once

#include "lib/base/error.h"
#include "lib/debuginfo/scopes.h"

struct evaluation {
	struct value value;
	struct error *error;
	bool name_unknown; /* the error is only that this frame has no such variable */
};

/* `place` is the call whose variables are in scope; NULL for globals alone. */
struct evaluation eval(const struct context *context, struct place *place, const char *expression);
