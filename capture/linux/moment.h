/* Confirms that memory which was copied during the stop is all of one moment. */
#pragma once

#include "capture/linux/regions.h"
#include "capture/linux/target.h"

/*
 * Call it before the release. The stop holds back no other process and no device, so what those
 * can write to is read again; where that differs from `copied`, the snapshot is marked partial.
 * `only` is as in a selection. Fails if the process has not lasted.
 */
struct error *moment_confirm(const struct target *target, const struct regions *regions,
			     const range_list *only, const extent_list *copied,
			     struct snapshot *snapshot);
/* Fails after an exit or an exec, when /proc cuts its answers short in silence. */
struct error *moment_confirm_life(const struct target *target);
