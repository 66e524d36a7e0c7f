/* Shorter forms of names and paths, for a terminal that has no room for them. */
#pragma once

#include "lib/base/bytes.h"

/* Each includes those before it. */
enum shortening { KEEP_WHOLE, DROP_TEMPLATE_ARGUMENTS, DROP_FOLDERS, SHORTENINGS };

/* Appends it, as in Name<...>::run at .../name.cc:12. */
void shorten(struct buffer *out, struct bytes text, enum shortening shortening);
