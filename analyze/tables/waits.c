#include "analyze/waits/waits.h"

#include "analyze/outlines.h"
#include "analyze/table.h"

static const char *const kind_names[] = {
	[WAIT_MUTEX] = "mutex",		[WAIT_RWLOCK] = "rwlock",
	[WAIT_SPINLOCK] = "spinlock",	[WAIT_CONDITION] = "condition",
	[WAIT_SEMAPHORE] = "semaphore", [WAIT_JOIN] = "join",
	[WAIT_BARRIER] = "barrier",	[WAIT_LOCK] = "lock",
	[WAIT_CRITICAL] = "critical",	[WAIT_ATOMIC] = "atomic",
	[WAIT_ORDERED] = "ordered",	[WAIT_TASKWAIT] = "taskwait",
	[WAIT_TASKGROUP] = "taskgroup", [WAIT_IDLE] = "idle",
	[WAIT_PIPE] = "pipe",		[WAIT_FILE_LOCK] = "file-lock",
	[WAIT_CHILD] = "child",		[WAIT_SLEEP] = "sleep",
	[WAIT_SYSCALL] = "syscall",	[WAIT_MPI] = "mpi",
};

static struct rows list_waits(const struct part *part)
{
	const struct wait *wait = actor_wait(part->world, part->actor);

	return (struct rows){ wait, wait->kind != WAIT_NONE, sizeof(*wait) };
}

/* At the end of a region a worker has no frame in the program, and the leader's is outside it. */
static struct directive site_of(const struct part *part, const struct wait *wait)
{
	const struct place *place = wait->excursion.site ?: unknown_places.items;

	if (wait->omp && (wait->omp_wait == OMP_FINAL_BARRIER ||
			  (wait->kind == WAIT_BARRIER && !wait->excursion.site))) {
		return *directive_of(part->world, part->input,
				     region_body(part->world, part->input, wait->omp->region));
	}
	return (struct directive){ place->function, place->file, place->line };
}

static struct cell wait_cell(struct row *row, int column)
{
	const struct wait *wait = row->item;

	bool is_openmp = wait->omp, is_runtime = is_openmp || wait->kind == WAIT_MPI;

	switch (column) {
	case waits_kind:
		return cell_text(kind_names[wait->kind]);
	case waits_address:
		return cell_nonzero(wait->address);
	case waits_object:
		return cell_text(wait->object);
	case waits_owner:
		return wait->owner ? cell_integer(wait->owner->id) : NULL_CELL;
	case waits_evidence:
		return cell_text(wait->inferred				? "inferred"
				 : wait->owner || wait->owner_pid.known ? "recorded"
									: NULL);
	case waits_owner_pid:
		return cell_maybe(wait->owner_pid);
	case waits_owner_name:
		return cell_text(wait->actor->thread->peer_name);
	case waits_spinning:
		return cell_integer(wait->blockage.spinning ||
				    (is_runtime && !wait->blockage.syscall));
	case waits_timed: /* a runtime may sleep in short steps */
		return cell_integer(wait->blockage.timed && !is_runtime);
	case waits_region:
		return is_openmp && wait->omp->region
			       ? cell_integer(
					 input_id_for(row->part->input, wait->omp->region->number))
			       : NULL_CELL;
	case waits_function:
		return cell_text(site_of(row->part, wait).function);
	case waits_file:
		return cell_text(site_of(row->part, wait).file);
	default:
		return cell_nonzero(site_of(row->part, wait).line);
	}
}

const struct table waits_table = { &waits_schema, PER_THREAD, 1, list_waits, wait_cell };
