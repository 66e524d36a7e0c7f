/* What each process of a job was doing, in one row: small enough to gather from a million. */
#include "analyze/table.h"
#include "analyze/waits/waits.h"
#include "lib/base/text.h"

/* Later ones say more about a rank than earlier ones. */
enum rank_state {
	RANK_UNKNOWN,
	RANK_BLOCKED,
	RANK_WORKING,
	RANK_POLLING,
	RANK_IN_MPI,
	RANK_FAILED
};

struct standing {
	struct actor *actor;
	enum rank_state state;
	const struct place *place; /* or NULL */
};

static bool has_failed(const struct actor *actor, const struct wait *wait)
{
	const struct snapshot *snapshot = actor->input->snapshot;
	bool is_own_signal = !snapshot->signal_sender.known ||
			     snapshot->signal_sender.value == snapshot->inner_pid.value ||
			     snapshot->signal_sender.value == snapshot->pid.value;
	static const char *const requests[] = { "SIGSTOP", "SIGTSTP", "SIGINT", "SIGQUIT", NULL };

	return text_equal(actor->mpi.name, "MPI_Abort") ||
	       (actor->thread->fault && is_own_signal && (!wait->kind || wait->kind == WAIT_MPI) &&
		!text_is_among(actor->thread->fault, requests));
}

static struct standing thread_standing(struct world *world, struct actor *actor)
{
	const struct wait *wait = actor_wait(world, actor);
	const struct excursion *excursion = &wait->excursion;
	struct standing standing = { actor, RANK_UNKNOWN, excursion->site };

	if (has_failed(actor, wait))
		standing.state = RANK_FAILED;
	else if (wait->kind == WAIT_MPI)
		standing.state = RANK_IN_MPI;
	else if (!excursion->site || actor->trace.broken) /* the call may be in the lost frames */
		standing.state = RANK_UNKNOWN;
	else if (frame_polls_mpi(actor->program, excursion->caller))
		standing.state = RANK_POLLING;
	else
		standing.state =
			wait->kind && wait->kind != WAIT_SLEEP ? RANK_BLOCKED : RANK_WORKING;
	return standing;
}

static bool is_main(const struct actor *actor)
{
	return actor->thread->tid == actor->input->snapshot->pid.value;
}

/* The main thread speaks for its rank, unless another has failed, is in MPI, or holds it up. */
static struct standing rank_standing(struct world *world, const struct input *input)
{
	struct standing best = { 0 }, main = { 0 };

	array_each(thread, &snapshot_host(input->snapshot)->threads) {
		struct standing standing =
			thread_standing(world, input_actor(world, input, thread));

		if (is_main(standing.actor))
			main = standing;
		if (!best.actor || standing.state > best.state ||
		    (standing.state == best.state && is_main(standing.actor)))
			best = standing;
	}
	if (best.state >= RANK_POLLING || !main.actor)
		return best;
	for (size_t steps = input->thread_count; steps && actor_wait(world, main.actor)->owner;
	     steps--) {
		struct standing owner =
			thread_standing(world, actor_wait(world, main.actor)->owner);

		if (!owner.state)
			break;
		main = owner;
	}
	return main;
}

static struct rows list_rank(const struct part *part)
{
	const struct snapshot *snapshot = part->input->snapshot;

	if (!snapshot->rank.known)
		return (struct rows){ 0 };

	struct standing standing = rank_standing(part->world, part->input);

	if (snapshot->exit_code.value)
		standing.state = RANK_FAILED;
	return (struct rows){ arena_copy(&part->world->arena, &standing, sizeof(standing)), 1 };
}

static struct cell rank_cell(struct row *row, int column)
{
	static const char *const states[] = { [RANK_BLOCKED] = "blocked",
					      [RANK_WORKING] = "working",
					      [RANK_POLLING] = "polling",
					      [RANK_IN_MPI] = "mpi",
					      [RANK_FAILED] = "failed" };
	const struct snapshot *snapshot = row->part->input->snapshot;
	const struct standing *standing = row->item;
	const struct place *place = standing->place ?: unknown_places.items;
	const struct actor *actor = standing->actor;
	const struct cell cells[] = {
		[ranks_rank] = cell_maybe(snapshot->rank),
		[ranks_thread] = actor ? cell_integer(actor->id) : NULL_CELL,
		[ranks_rank_state] = cell_text(states[standing->state]),
		[ranks_mpi_call] = cell_text(actor ? actor->mpi.name : NULL),
		[ranks_function] = cell_text(place->function),
		[ranks_file] = cell_text(place->file),
		[ranks_line] = cell_nonzero(place->line),
		[ranks_stopped] =
			actor && actor->thread->state
				? cell_integer(text_equal(actor->thread->state, "stopped"))
				: NULL_CELL,
	};

	return cells[column];
}

const struct table ranks_table = { &ranks_schema, PER_INPUT, 1, list_rank, rank_cell };
