/* What a rank's watcher does about the other ranks; see siblings.h. */
#pragma once

#include "capture/wrapper/watcher.h"

/* Acts on all that the others have said. */
void bystanders_serve(struct watcher *watcher);
/* The rank is being killed. The cause may be another's MPI error, which nobody has noticed yet. */
void bystanders_ask(struct watcher *watcher);
/* Waits until the others have acted on what we have said. */
void bystanders_await(struct watcher *watcher);
