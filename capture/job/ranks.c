#include "capture/job/ranks.h"

/* A script or program may spell its own rank another way, as those for PyTorch do. */
static bool only_renames(const struct process *parent, struct job_place place)
{
	return parent && parent->head && parent->role != ROLE_LAUNCHER &&
	       parent->head->place.rank.value == place.rank.value &&
	       parent->head->place.size.value == place.size.value;
}

/* `parent` is NULL at the top. */
static void mark(struct process *process, const struct process *parent)
{
	const struct process *giver = parent && !parent->environment.count ? parent->head : parent;
	struct job_place place =
		rank_find(&process->environment, giver ? &giver->environment : NULL);

	process->head = parent ? parent->head : NULL;
	if (place.rank.known && !only_renames(parent, place)) {
		if (process->head)
			process->head->holds_ranks = true;
		process->head = process;
		process->place = place;
	}
	if (process->head && process->role == ROLE_LAUNCHER)
		process->head->holds_launcher = true;
}

void ranks_mark(struct processes *processes, struct process *top, process_list *tree)
{
	size_t next = tree->count;

	for (array_add(tree, top); next < tree->count; next++) {
		struct process *process = tree->items[next];

		process_examine(processes, process);
		mark(process, process == top ? NULL : process->parent);
		array_each(child, &process->children)
			array_add(tree, *child);
	}
}

/* Of programs that a script runs side by side. */
static bool is_likelier(const struct process *process, const struct process *other)
{
	int by_library = process_uses_mpi(process) - process_uses_mpi(other);

	return by_library ? by_library > 0 : process->stat.resident > other->stat.resident;
}

/* The outermost one that uses MPI, or else the outermost one. */
static struct process *program_within(struct process *process)
{
	bool is_program = process->role == ROLE_PROGRAM;
	struct process *best = NULL;

	if (is_program && (!process->children.count || process_uses_mpi(process)))
		return process;
	array_each(child, &process->children) {
		struct process *found = program_within(*child);

		if (found && (!best || is_likelier(found, best)))
			best = found;
	}
	return is_program && !(best && process_uses_mpi(best)) ? process : best;
}

struct process *rank_process(struct process *head)
{
	if (head->head != head || head->holds_ranks)
		return NULL;
	return program_within(head) ?: head->holds_launcher ? NULL : head;
}

struct process *rank_launcher(const struct process *head)
{
	struct process *above = head->parent;

	while (above && above->role == ROLE_WRAPPER && above->children.count == 1)
		above = above->parent;
	return above ?: head->parent;
}
