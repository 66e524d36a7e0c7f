#include "lib/code/getters.h"

#include "lib/code/callee.h"

#define MOST_INSTRUCTIONS 400
#define FURTHEST_BRANCH (2 * KIB)
/* No real address lies near this stand-in. */
#define THREAD_POINTER (UINT64_C(1) << 62)
#define THREAD_LOCAL_REACH (UINT64_C(1) << 32)

static void note(struct program *program, const struct tracker *tracker, enum action action,
		 const struct argument *argument, access_list *out)
{
	struct maybe address = tracker_address(tracker, argument);
	const struct mapping *mapping = range_find(&program->space->mappings, address.value);
	uint64_t offset = address.value - THREAD_POINTER;

	if (argument->kind != ARGUMENT_MEMORY || action == ACTION_NOTHING ||
	    action == ACTION_CALL || action == ACTION_JUMP)
		return;
	if (address.known && mapping && mapping->flags & MAPPING_WRITE)
		array_add(out, action == ACTION_TAKE_ADDRESS ? ACCESS_ADDRESS : ACCESS_GLOBAL,
			  address.value);
	else if (action == ACTION_TAKE_ADDRESS)
		return;
	else if (!address.known)
		array_add(out, ACCESS_FIELD, argument->number);
	else if (offset && -offset < THREAD_LOCAL_REACH)
		array_add(out, ACCESS_THREAD_LOCAL, offset);
}

static access_list find_accesses(struct program *program, uint64_t function, bool whole)
{
	struct tracker tracker = { .thread_pointer = THREAD_POINTER };
	struct instruction instruction = { .range.end = function };
	access_list accesses = { 0 };
	uint64_t furthest = 0; /* that a branch so far leads to */

	for (int i = 0; function && i < MOST_INSTRUCTIONS &&
			instruction_decode(program, instruction.range.end, &instruction);
	     i++) {
		bool jumps = instruction.action == ACTION_JUMP;
		bool dies = whole && instruction.action == ACTION_CALL &&
			    never_returns(instruction_callee(program, &instruction, &tracker).name);

		if (whole && instruction.action == ACTION_BRANCH &&
		    instruction.first.kind == ARGUMENT_CONSTANT &&
		    instruction.first.number - function < FURTHEST_BRANCH)
			furthest = MAX(furthest, instruction.first.number);
		if ((instruction.action == ACTION_RETURN || dies || (whole && jumps)) &&
		    instruction.range.end > furthest)
			return accesses;
		/* Only a jump that is the function's whole body is followed. */
		if (jumps && !accesses.count && i < 2)
			instruction.range.end =
				tracker_value(&tracker, program, &instruction.first).value;
		note(program, &tracker, instruction.action, &instruction.first, &accesses);
		note(program, &tracker, instruction.action, &instruction.second, &accesses);
		tracker_step(&tracker, program, &instruction);
	}
	array_free(&accesses);
	return accesses;
}

access_list getter_accesses(struct program *program, uint64_t function)
{
	return find_accesses(program, function, true);
}

uint64_t getter_first(struct program *program, uint64_t function, enum access_kind kind)
{
	AUTO_ARRAY access_list accesses = find_accesses(program, function, false);

	array_each(access, &accesses)
		if (access->kind == kind)
			return access->number;
	return 0;
}

uint64_t getter_last(struct program *program, uint64_t function, enum access_kind kind)
{
	AUTO_ARRAY access_list accesses = find_accesses(program, function, false);
	uint64_t last = 0;

	array_each(access, &accesses)
		last = access->kind == kind ? access->number : last;
	return last;
}
