/*
 * Acting as the target's user, so that the paths which it names give it none of root's rights.
 * `status` is the text of that file in /proc. These do nothing unless we are root, and it is
 * lesser.
 */
#pragma once

#include "lib/base/array.h"

#include <stdint.h>
#include <sys/types.h>

/* Whether it is another user, or is root without all our capabilities, as in a container. */
bool identity_is_lesser(const char *status);

/* For good, but with the right to trace, which the programs that we run inherit. Sets errno. */
bool identity_become(const char *status);

struct own_identity {
	bool set_aside;
	uint64_t capabilities;
	int parent_death_signal;
	ARRAY(gid_t) groups;
};

/* For this thread's access to files, until the end of the scope. */
#define AS_USER_OF(target)                                                                         \
	CLEANUP(identity_restore)                                                                  \
	__attribute__((unused)) struct own_identity own_identity = identity_borrow((target)->status)

struct own_identity identity_borrow(const char *status);
void identity_restore(struct own_identity *own);
