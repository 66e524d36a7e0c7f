/* The watcher's snapshots. Each is taken into a file with no name, and then kept or dropped. */
#pragma once

#include "capture/output.h"
#include "capture/wrapper/watcher.h"

struct scene {
	struct output output;
	struct snapshot *snapshot; /* NULL if it could not be taken */
	struct error *error;	   /* why not */
	char *cuda_dump;
	struct maybe exit_code;
	/* Of a provisional one: */
	struct fault fault;
	uint64_t taken_at, next_look; /* by clock_now */
};

/* Before the command runs. Checks the directory, and moves an earlier run's files out of the way.
 */
struct error *scenes_prepare(const char *pattern, char **directory);

/* Never NULL: a failure is told of only if the scene is kept. */
struct scene *scene_take(struct watcher *watcher, const struct member *member,
			 struct occasion occasion);
/* Both free the scene and clear the pointer, which may be NULL already. */
void scene_keep(struct watcher *watcher, struct scene **scene);
void scene_drop(struct scene **scene);
