#include "capture/cohort.h"

#include "lib/base/clock.h"

#include "lib/base/workers.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* With no sign of life from any other capture. Before the stop, waiting costs the job nothing. */
static const time_t patience_seconds[COHORT_STAGES] = { 5, 1, 1 };

static size_t bytes_for(size_t count)
{
	return sizeof(struct cohort) + count * sizeof(struct cohort_member);
}

struct cohort *cohort_create(size_t count, uint64_t size, uint64_t memory, uint64_t disk)
{
	struct cohort *cohort = must_share(bytes_for(count));

	for (size_t i = 0; i < COHORT_STAGES; i++)
		cohort->awaited[i] = (int)count;
	for (size_t i = 0; i < count; i++)
		cohort->members[i].cohort = cohort;
	cohort->count = count;
	cohort->size = size;
	cohort->room[COHORT_IN_MEMORY] = (int64_t)MIN(memory, INT64_MAX);
	cohort->room[COHORT_ON_DISK] = (int64_t)MIN(disk, INT64_MAX);
	sem_init(&cohort->turns, true, (unsigned)workers_available());
	return cohort;
}

void cohort_destroy(struct cohort *cohort)
{
	munmap(cohort, bytes_for(cohort->count));
}

static void open_gate(_Atomic int *awaited)
{
	*awaited = 0;
	syscall(SYS_futex, awaited, FUTEX_WAKE, INT_MAX);
}

/* Returns whether it was still awaited. */
static bool arrive(struct cohort_member *member, unsigned stage)
{
	_Atomic int *awaited = &member->cohort->awaited[stage];

	if (!atomic_compare_exchange_strong(&member->reached, &stage, stage + 1))
		return false;

	int before = (*awaited)--;

	if (before == 1)
		open_gate(awaited);
	return before > 0;
}

static void await_others(struct cohort *cohort, enum cohort_stage stage)
{
	_Atomic int *awaited = &cohort->awaited[stage];

	for (int left; (left = *awaited) > 0;) {
		uint64_t copied = cohort->progress.done;

		if (syscall(SYS_futex, awaited, FUTEX_WAIT, left,
			    &(struct timespec){ patience_seconds[stage] }) &&
		    errno == ETIMEDOUT && left == *awaited && copied == cohort->progress.done)
			open_gate(awaited);
	}
}

void cohort_meet(struct cohort_member *member, enum cohort_stage stage, struct snapshot *snapshot)
{
	if (!member)
		return;
	if (stage == COHORT_STOPPED)
		member->stopped_at = clock_now();
	if (arrive(member, stage))
		await_others(member->cohort, stage);
	else
		member->late = true;
	if (member->late && stage == COHORT_COPIED)
		snapshot_add_problem(
			snapshot, PROBLEM_JOB, "snapshots.taken_at says when each was stopped",
			"the other ranks could not wait for this one, so it may show a "
			"later moment");
}

void cohort_take_turn(struct cohort_member *member)
{
	while (member && !member->has_turn)
		member->has_turn = !sem_wait(&member->cohort->turns);
}

void cohort_leave(struct cohort_member *member)
{
	for (unsigned stage = 0; stage < COHORT_STAGES; stage++)
		arrive(member, stage);
	if (atomic_exchange(&member->has_turn, false))
		sem_post(&member->cohort->turns);
}

bool cohort_claim_room(struct cohort_member *member, enum cohort_place place, uint64_t size)
{
	if (!member ||
	    atomic_fetch_sub(&member->cohort->room[place], (int64_t)size) >= (int64_t)size)
		return true;
	member->cohort->room[place] += (int64_t)size;
	return false;
}
