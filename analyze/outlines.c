#include "analyze/outlines.h"

#include "analyze/layers.h"
#include "capture/openmp/libomp.h"
#include "lib/base/text.h"
#include "lib/code/routine.h"

#define GCC_MARK "._omp_fn."
#define SOURCE_TEXT_LIMIT (16 * KIB)

bool opens_region(const char *name)
{
	const char *gcc = name ? strstr(name, "GOMP_parallel") : NULL;

	return gcc ? !strstr(gcc, "_end") && !strstr(gcc, "_start")
		   : text_starts_with(name, "__kmpc_fork_call") ||
			       text_equal(name, "__kmpc_fork_teams");
}

/* The start of the function that GCC made of a body, if `address` is in one. */
static uint64_t body_holding(struct program *program, uint64_t address)
{
	struct loaded_module *module;
	const struct symbol *symbol = program_symbol_at(program, address, &module);

	return symbol && strstr(symbol->linkage_name, GCC_MARK) &&
			       !strstr(symbol->linkage_name, ".cold")
		       ? module->bias + symbol->address
		       : 0;
}

/* The register that the call went through also names a body that has jumped on, and left no frame.
 */
static uint64_t body_called_by(const struct actor *actor, const struct frame *frame)
{
	struct callee callee = frame_callee(actor->program, frame);

	if (!callee.indirect)
		return 0;
	return body_holding(actor->program, callee.address)
		       ?: frame > actor->trace.frames.items
			  ? body_holding(actor->program, frame_lookup_pc(frame - 1))
			  : 0;
}

/* A worker's outermost frame in the runtime calls the body, or else waits at the end. */
static uint64_t body_run_by_worker(struct actor *actor, const struct omp_runtime *runtime)
{
	for (size_t i = actor_trace(actor)->trace.frames.count; i-- && !actor->trace.broken;)
		if (frame_runtime(actor, &actor->trace.frames.items[i]) == runtime)
			return body_called_by(actor, &actor->trace.frames.items[i]);
	return 0;
}

static uint64_t body_passed_by(const struct actor *actor, const struct frame *caller)
{
	const char *callee = frame_callee(actor->program, caller).name;

	return opens_region(callee) || text_starts_with(callee, "GOMP_task")
		       ? body_holding(actor->program,
				      frame_call_argument(actor->program, caller, 0).value)
		       : 0;
}

/* With `only_teams`, as libomp has no frame for a region whose `if` is false. */
static size_t count_led_from(const struct omp_region *region, const struct omp_thread *leader,
			     bool only_teams)
{
	size_t count = 0;

	for (; region->parent && region->members[0] == leader; region = region->parent)
		count += !only_teams || region->team_size > 1;
	return count;
}

/* The leader has one opening frame for each region that it leads, in the same order. */
static const struct frame *opening_frame(struct actor *actor, const struct omp_region *region)
{
	const struct omp_thread *leader = region->members[0];
	AUTO_ARRAY ARRAY(const struct frame *) frames = { 0 };

	array_each(frame, &actor_trace(actor)->trace.frames)
		if (frame_runtime(actor, frame) == region->runtime &&
		    (opens_region(frame_entry_name(actor, frame)) ||
		     (frame != array_last(&actor->trace.frames) &&
		      opens_region(frame_callee(actor->program, frame + 1).name))))
			array_add(&frames, frame);
	for (int only_teams = 0; leader->region && only_teams <= (region->team_size > 1);
	     only_teams++) {
		size_t inner = frames.count - count_led_from(region, leader, only_teams);

		if (count_led_from(leader->region, leader, only_teams) == frames.count &&
		    inner < frames.count)
			return frames.items[inner];
	}
	return NULL;
}

static void search_leader(struct actor *actor, const struct omp_region *region,
			  struct outline *outline)
{
	const struct frame *frame = opening_frame(actor, region);

	if (!frame || frame == array_last(&actor->trace.frames))
		return;
	if (!outline->body.entry)
		outline->body.entry =
			body_called_by(actor, frame) ?: body_passed_by(actor, frame + 1);
	if (!region->entry &&
	    text_equal(frame_callee(actor->program, frame + 1).name, "__kmpc_fork_call")) {
		outline->body.entry = frame_call_argument(actor->program, frame + 1, 2).value;
		outline->body.source =
			region->source
				?: kmp_source_text(
					   region->runtime,
					   frame_call_argument(actor->program, frame + 1, 0).value);
	}
	outline->leader_sp = frame_register(frame + 1, (uint64_t)actor->program->arch->sp);
}

const struct outline *region_outline(struct world *world, struct input *input,
				     const struct omp_region *region)
{
	if (!input->outlines)
		input->outlines = arena_alloc(&world->arena, input->openmp->regions.count *
								     sizeof(struct outline));

	struct outline *outline = &input->outlines[region->number];

	if (outline->sought || !region->parent)
		return outline;
	*outline = (struct outline){ true, { region->entry, region->source } };
	if (region->members[0])
		search_leader(input_actor(world, input, region->members[0]->thread), region,
			      outline);
	for (uint32_t i = 1; i < region->team_size && !outline->body.entry; i++)
		if (region->members[i])
			outline->body.entry = body_run_by_worker(
				input_actor(world, input, region->members[i]->thread),
				region->runtime);
	return outline;
}

struct body region_body(struct world *world, struct input *input, const struct omp_region *region)
{
	return region->entry ? (struct body){ region->entry, region->source }
			     : region_outline(world, input, region)->body;
}

/* libgomp keeps an undeferred task in the frame that calls its body. */
static uint64_t undeferred_entry(struct world *world, struct input *input,
				 const struct omp_task *task)
{
	struct actor *actor = actor_trace(input_actor(world, input, task->thread->thread));

	array_each(frame, &actor->trace.frames)
		if (frame->cfa.known &&
		    range_has((struct range){ frame_register(frame, RSP).value, frame->cfa.value },
			      task->address))
			return body_called_by(actor, frame)
				       ?: frame != array_last(&actor->trace.frames)
					  ? body_passed_by(actor, frame + 1)
					  : 0;
	return 0;
}

struct body task_body(struct world *world, struct input *input, const struct omp_task *task)
{
	if (!task->is_explicit)
		return region_body(world, input, task->region);
	return (struct body){ task->entry || !task->thread ? task->entry
							   : undeferred_entry(world, input, task),
			      task->source };
}

/* GCC names a body after its function, as "solve._omp_fn.0". */
static const char *enclosing_function(struct world *world, struct program *program, uint64_t entry)
{
	struct loaded_module *module;
	const struct symbol *symbol = program_symbol_at(program, entry, &module);
	const char *mark = symbol ? strstr(symbol->linkage_name, GCC_MARK)
					    ?: strstr(symbol->linkage_name, ".omp_outlined")
				  : NULL;

	if (!mark || mark == symbol->linkage_name)
		return NULL;

	const char *name = arena_copy(&world->arena, symbol->linkage_name,
				      (size_t)(mark - symbol->linkage_name));
	const struct symbol *outer = symbol_named(image_symbols(module->image), name);
	const struct places *places = outer ? image_places_at(module->image, outer->address) : NULL;

	return places ? places->items[places->count - 1].function
		      : demangle(&world->arena, name, false);
}

/* The text reads ";file;function;line;column;;", and a path may hold semicolons too. */
static void parse_source(struct world *world, struct program *program, uint64_t source,
			 struct directive *directive)
{
	AUTO_BUFFER text = { 0 };
	const char *fields[5];
	int line;

	if (!source || !program_read_text(program, source, SOURCE_TEXT_LIMIT, &text))
		return;

	char *whole = arena_copy(&world->arena, text.data, text.size);

	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		char *separator = strrchr(whole, ';');

		if (!separator || separator == whole)
			return;
		*separator = '\0';
		fields[i] = separator + 1;
	}
	if (*whole == ';' && text_to_int(fields[3], &line) && line)
		*directive = (struct directive){ fields[4], whole + 1, (uint32_t)line };
}

const struct directive *directive_of(struct world *world, struct input *input, struct body body)
{
	struct program *program = input->programs.items[0];
	uint64_t entry = body.entry;
	uint64_t key = hash_number(hash_number((uint64_t)input->id, entry), body.source);
	struct directive *directive = map_get(&world->directives, key);

	if (directive)
		return directive;
	directive = arena_alloc(&world->arena, sizeof(*directive));
	map_put(&world->directives, key, directive);
	parse_source(world, program, body.source, directive);
	if (!entry)
		return directive;

	const struct places *places = program_places_at(program, entry);
	const struct place *start = &places->items[places->count - 1];

	directive->function = directive->function ?: enclosing_function(world, program, entry);
	/* The debug info spells the path as `frames` does. */
	if (start->file && directive->file &&
	    text_equal(basename(start->file), basename(directive->file)))
		directive->file = start->file;
	if (!directive->line && places->unit)
		places_first_line(places, entry - program_module_at(program, entry)->bias,
				  &directive->file, &directive->line);
	return directive;
}
