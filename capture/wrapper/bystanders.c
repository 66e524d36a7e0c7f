#include "capture/wrapper/bystanders.h"

#include "capture/wrapper/failures.h"
#include "capture/wrapper/scenes.h"
#include "capture/wrapper/timeout.h"
#include "lib/base/clock.h"

#include <unistd.h>

#define PATIENCE (600 * SECOND)
/* For ranks that were about to fail likewise when their stacks were taken. */
#define LINGERING (200 * MILLISECOND)
/* News that comes this soon after a snapshot is of the same failure. */
#define FAILURE_LASTS (60 * SECOND)
/* Every rank that is killed asks every other; one look serves them all. */
#define LOOK_LASTS (10 * SECOND)
/* The ranks of other nodes start, and so time out, at slightly different moments. */
#define LONGEST_HEAD_START (5 * SECOND)

static bool is_settled(const struct watcher *watcher)
{
	return watcher->stage != RUNNING || watcher->is_failing ||
	       (watcher->kept_at && clock_now() < watcher->kept_at + FAILURE_LASTS);
}

static void look_for_failure(struct watcher *watcher)
{
	struct siblings *siblings = &watcher->siblings;

	if (siblings->looked_at && clock_now() < siblings->looked_at + LOOK_LASTS)
		return;
	failures_seek(watcher);
	siblings->looked_at = clock_now();
}

static void leave_stacks(struct watcher *watcher)
{
	AUTO_ARRAY member_list programs = { 0 };

	failures_seek(watcher);
	family_list_programs(&watcher->family, watcher->command, &programs);
	if (watcher->is_failing || !programs.count || (*programs.items)->stage != MEMBER_TRACED)
		return;

	struct scene *scene =
		scene_take(watcher, *programs.items, (struct occasion){ REASON_PEER });

	scene_keep(watcher, &scene);
}

static void act_on(struct watcher *watcher, enum watcher_topic topic)
{
	if (topic == WATCHER_RANK_TIMED_OUT && watcher->deadline) {
		if (watcher->stage == RUNNING && !watcher->borrowers.count)
			timeout_save(watcher);
	} else if (!is_settled(watcher)) {
		(topic == WATCHER_RANK_KILLED ? look_for_failure : leave_stacks)(watcher);
	}
}

void bystanders_serve(struct watcher *watcher)
{
	enum watcher_topic topic;

	for (int fd; (fd = siblings_hear(&watcher->siblings, &topic)) >= 0; close(fd))
		act_on(watcher, topic);
}

void bystanders_ask(struct watcher *watcher)
{
	uint64_t head_start = MIN(LONGEST_HEAD_START, watcher->options->timeout / 10);

	if (watcher->siblings.listener < 0 || watcher->siblings.has_asked)
		return;
	watcher->siblings.has_asked = true;
	bystanders_serve(watcher);
	if (is_settled(watcher))
		return;
	look_for_failure(watcher);
	if (watcher->deadline && clock_now() + head_start >= watcher->deadline)
		timeout_save(watcher);
	else if (!watcher->is_failing)
		siblings_tell(&watcher->siblings, WATCHER_RANK_KILLED);
}

static void serve_until_answered(struct watcher *watcher, uint64_t at_least)
{
	uint64_t now = clock_now();

	while (siblings_wait(&watcher->siblings, now + at_least, now + PATIENCE))
		bystanders_serve(watcher);
}

void bystanders_await(struct watcher *watcher)
{
	if (watcher->siblings.unanswered.count) {
		serve_until_answered(watcher, 0);
		if (watcher->is_failing) {
			serve_until_answered(watcher, LINGERING);
			siblings_tell(&watcher->siblings, WATCHER_RANK_FAILED);
			serve_until_answered(watcher, 0);
		}
	}
	watcher->is_failing = false;
}
