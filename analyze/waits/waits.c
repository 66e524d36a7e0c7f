#include "analyze/waits/waits.h"

#include "lib/base/text.h"

#include "lib/snapshot/blocked_call.h"

#define UNNAMED "(unnamed)"

struct wait *wait_of(const struct inquiry *inquiry, const struct thread *thread)
{
	return &inquiry->waits[thread - snapshot_host(inquiry->input->snapshot)->threads.items];
}

bool wait_passes_through(const struct wait *wait, const char *part)
{
	const struct excursion *excursion = &wait->excursion;

	for (const struct frame *frame = excursion->first; frame != excursion->end; frame++)
		if (strstr(frame_entry_name(wait->actor, frame) ?: "", part))
			return true;
	return strstr(excursion->entry ?: "", part);
}

static void classify_syscall(const struct inquiry *inquiry, struct wait *wait)
{
	static const enum wait_kind kinds[] = {
		[BLOCKED_OTHERWISE] = WAIT_SYSCALL, [BLOCKED_READING_PIPE] = WAIT_PIPE,
		[BLOCKED_WRITING_PIPE] = WAIT_PIPE, [BLOCKED_ON_FILE_LOCK] = WAIT_FILE_LOCK,
		[BLOCKED_ON_CHILD] = WAIT_CHILD,
	};
	const struct snapshot *snapshot = inquiry->input->snapshot;
	const struct thread *thread = wait->actor->thread;
	const struct open_file *file = blocked_call_file(snapshot, thread);
	const char *name = wait->blockage.syscall;

	wait->kind = kinds[blocked_call_of(snapshot, thread)];
	wait->address = wait->blockage.word;
	wait->object = file ? file->path : NULL;
	wait->owner_pid = thread->peer_pid;
	if (wait->kind == WAIT_CHILD && !thread->peer_pid.known && !snapshot->producer)
		wait->owner_pid = blocked_call_child(thread);
	if (wait->kind != WAIT_SYSCALL)
		return;
	if (strstr(name, "nanosleep") ||
	    (text_equal(name, "restart_syscall") && wait_passes_through(wait, "sleep")))
		wait->kind = WAIT_SLEEP;
	else
		wait->object = wait->object ? arena_format(&inquiry->world->arena, "%s on %s", name,
							   wait->object)
					    : name;
}

static void classify_mpi(struct wait *wait)
{
	const struct actor *actor = wait->actor;

	if (!actor->mpi.entry || mpi_call_is_local(actor->mpi.name) || wait->omp)
		return;
	wait->kind = WAIT_MPI;
	wait->object = actor->mpi.name;
	wait->address = 0;
}

const struct omp_runtime *wait_runtime(const struct wait *wait)
{
	const struct omp_runtime *runtime = NULL;

	for (const struct frame *frame = wait->excursion.first;
	     !runtime && frame != wait->excursion.end; frame++)
		runtime = frame_runtime(wait->actor, frame);
	return runtime;
}

/* A runtime sleeps for a moment on locks of its own, whose holder may be at a barrier. */
static bool is_runtime_housekeeping(const struct wait *wait)
{
	const struct omp_runtime *runtime = wait->omp ? NULL : wait_runtime(wait);

	return runtime && runtime->layout;
}

static void name_object(const struct inquiry *inquiry, struct wait *wait)
{
	static const char critical[] = ".gomp_critical_user_";

	if (wait->unnamed)
		wait->object = UNNAMED;
	if (wait->object || !wait->address || wait->kind == WAIT_ATOMIC)
		return;

	char *name = arena_adopt(&inquiry->world->arena,
				 program_describe_address(inquiry->program, wait->address));

	wait->object = name;
	if (text_starts_with(name, critical)) {
		if (text_ends_with(name, ".var")) /* clang's */
			*strrchr(name, '.') = '\0';
		wait->kind = WAIT_CRITICAL;
		wait->object = name[strlen(critical)] ? name + strlen(critical) : UNNAMED;
	}
}

static void inquire(struct world *world, struct input *input)
{
	const struct device *host = snapshot_host(input->snapshot);
	struct lock_analysis locks = { input->programs.items[0] };
	struct inquiry inquiry = { world,
				   input,
				   locks.program,
				   &locks,
				   arena_alloc(&world->arena,
					       input->thread_count * sizeof(struct wait)),
				   host->threads.count };

	input->waits = inquiry.waits;
	array_each(thread, &host->threads) {
		struct actor *actor = input_actor(world, input, thread);

		*wait_of(&inquiry, thread) =
			(struct wait){ actor, thread_blockage(inquiry.program, thread),
				       actor_excursion(actor) };
		map_put(&inquiry.by_tid, thread->inner_tid, actor);
		map_put(&inquiry.by_pointer, thread_pointer(host, thread).value, actor);
	}
	array_each(thread, &input_openmp(world, input)->threads)
		classify_openmp(&inquiry, *thread);
	for (struct wait *wait = inquiry.waits; wait < inquiry.waits + inquiry.count; wait++) {
		if (!wait->kind)
			classify_pthread(&inquiry, wait);
		if (!wait->owner)
			classify_mpi(wait);
		if (!wait->kind && wait->blockage.syscall)
			classify_syscall(&inquiry, wait);
		wait->blockage.timed |= is_runtime_housekeeping(wait);
	}
	infer_holders(&inquiry);
	for (size_t i = 0; i < inquiry.count; i++)
		name_object(&inquiry, &inquiry.waits[i]);
	find_awaited_threads(&inquiry);
	lock_analysis_free(&locks);
	map_free(&inquiry.by_tid, NULL);
	map_free(&inquiry.by_pointer, NULL);
}

const struct wait *actor_wait(struct world *world, struct actor *actor)
{
	struct input *input = actor->input;

	if (!input->waits)
		inquire(world, input);
	return &input->waits[(size_t)actor->id - 1 - input->first_thread];
}
