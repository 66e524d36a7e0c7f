/*
 * Every path to a return restores the caller's registers, so any one will do, whether or not the
 * thread would have taken it.
 */
#include "lib/debuginfo/epilogue.h"

#include "lib/debuginfo/thumb_epilogue.h"
#include "lib/debuginfo/tracker.h"

#define MOST_INSTRUCTIONS 50000
/* Deep recursion is left to the frame pointers, which are far quicker. */
#define MOST_FRAMES 200

struct path {
	uint64_t pc;
	struct tracker tracker;
};

struct search {
	struct program *program;
	struct range function;
	struct map seen;
	ARRAY(struct path) untried;
};

static struct range function_at(struct program *program, uint64_t address)
{
	struct loaded_module *module;
	const struct symbol *symbol = program_symbol_at(program, address, &module);
	uint64_t start = symbol ? module->bias + symbol->address : 0;

	return (struct range){ start, start + (symbol ? symbol->size : 0) };
}

/* Returns whether the path ends at a return. Jumps come first, since they skip the loops. */
static bool follow(struct search *search, struct path *path)
{
	struct instruction now;

	while (range_has(search->function, path->pc) && !map_get(&search->seen, path->pc) &&
	       search->seen.count < MOST_INSTRUCTIONS &&
	       instruction_decode(search->program, path->pc, &now) && now.action != ACTION_TRAP) {
		if (now.action == ACTION_RETURN)
			return true;
		map_put(&search->seen, path->pc, search);
		/* The tracker has little room, and only a plain move or push saves a register. */
		if (now.action == ACTION_OTHER && now.first.kind == ARGUMENT_MEMORY)
			now.first = (struct argument){ 0 };
		tracker_step(&path->tracker, search->program, &now);
		path->pc = now.range.end;
		if (now.action == ACTION_BRANCH)
			array_push(&search->untried, *path);
		if (now.action == ACTION_BRANCH || now.action == ACTION_JUMP)
			path->pc = now.first.kind == ARGUMENT_CONSTANT ? now.first.number : 0;
	}
	return false;
}

static bool returns_to(struct program *program, const struct frame *frame, struct tracker *tracker,
		       struct frame *caller)
{
	struct maybe sp = tracker_register(tracker, RSP);
	struct maybe pc = program_read_word(program, sp.value);
	struct instruction call;

	if (!sp.known || sp.value < frame->registers[RSP] || !pc.known ||
	    !instruction_call_before(program, pc.value, &call))
		return false;
	for (int number = 0; number < GENERAL_REGISTERS; number++)
		if (has_register(program->arch->preserved, (uint64_t)number))
			frame_set_register(caller, number, tracker_register(tracker, number));
	frame_set_register(caller, RSP, known(sp.value + sizeof(uint64_t)));
	caller->pc = pc.value;
	caller->origin = FROM_EPILOGUE;
	return true;
}

enum step epilogue_step(const struct trace *trace, struct frame *frame, struct frame *caller)
{
	struct program *program = trace->program;

	if (program->arch == &arch_arm && trace->frames.count <= MOST_FRAMES)
		return thumb_epilogue_step(trace, frame, caller);
	if (program->arch != &arch_x86_64 || trace->frames.count > MOST_FRAMES)
		return STEP_NO_RULE;

	struct search search = { program, function_at(program, frame_lookup_pc(frame)) };
	bool found = false;

	array_add(&search.untried, frame->pc, tracker_at_frame(frame));
	while (!found && search.untried.count) {
		struct path path = search.untried.items[--search.untried.count];

		found = follow(&search, &path) && returns_to(program, frame, &path.tracker, caller);
	}
	array_free(&search.untried);
	map_free(&search.seen, NULL);
	return found ? STEP_TAKEN : STEP_NO_RULE;
}
