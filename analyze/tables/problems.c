#include "analyze/problems.h"

#include "analyze/chapel.h"
#include "analyze/openmp.h"
#include "analyze/table.h"
#include "lib/base/text.h"
#include "lib/debuginfo/epiphany.h"

#define MOST_NOTICES 5

struct trouble {
	const char *kind, *message, *advice;
	int64_t thread;
	bool said;
};

struct survey {
	struct world *world;
	ARRAY(struct trouble) troubles;
};

static void add_recorded(struct survey *survey, const struct input *input)
{
	const struct device *host = snapshot_host(input->snapshot);
	struct map by_tid = { 0 };

	if (input->snapshot->file && input->snapshot->file->damaged)
		array_add(&survey->troubles, "file",
			  "some of its compressed blocks are damaged, and count as not captured",
			  "copy the file again");

	for (size_t i = 0; input->snapshot->problems.count && i < host->threads.count; i++)
		map_put(&by_tid, host->threads.items[i].tid,
			input_actor(survey->world, input, &host->threads.items[i]));
	array_each(problem, &input->snapshot->problems) {
		const struct actor *actor =
			problem->tid.known ? map_get(&by_tid, problem->tid.value) : NULL;

		array_add(&survey->troubles, problem->kind, problem->message, problem->advice,
			  actor ? actor->id : 0, problem->said);
	}
	map_free(&by_tid, NULL);
}

static void add_file_trouble(struct survey *survey, const struct loaded_module *loaded,
			     bool is_main)
{
	struct arena *arena = &survey->world->arena;
	const struct module *module = &loaded->module;
	AUTO_FREE char *id = bytes_to_hex(module->build_id);
	const char *supply = arena_format(arena, "give %s%s with %s", *id ? "build " : "the file",
					  id, is_main ? "--exe" : "--sysroot or --debug-dir");

	if (loaded->rejected)
		array_add(&survey->troubles, "module",
			  arena_format(arena, "%s: %s is another build, and was not used",
				       module->path, loaded->rejected),
			  supply);
	else if (!loaded->image || !loaded->image->main)
		array_add(&survey->troubles, "module",
			  arena_format(arena, "%s: its file was not found", module->path), supply);
	else if (!loaded->verified)
		array_add(&survey->troubles, "module",
			  arena_format(
				  arena,
				  "%s: the core holds nothing to prove that %s is the same build",
				  module->path, loaded->image->main->path),
			  "make sure that it is: names from another build would be wrong");
}

static void add_debug_trouble(struct survey *survey, const struct loaded_module *loaded,
			      bool is_main)
{
	struct arena *arena = &survey->world->arena;
	struct image *image = loaded->image;
	const char *path = loaded->module.path;
	const struct elf_file *file =
		image->dwarf_opened || is_main ? image_dwarf_file(image) : NULL;

	if (is_main && !file)
		array_add(&survey->troubles, "debug-info",
			  arena_format(arena, "%s: no debug info, so no lines or variables", path),
			  "build with -g, or give its debug file with --debug-dir");
	if (file && file->damage)
		array_add(&survey->troubles, "debug-info",
			  arena_format(arena, "%s: %s", file->path, file->damage),
			  "replace the damaged file");
	if (image->lacks)
		array_add(&survey->troubles, "debug-info",
			  arena_format(arena,
				       "%s: part of its debug info is in %s, which was not found",
				       path, image->lacks),
			  "give the directory that holds it with --debug-dir");
}

/* Only for code that a lane was found in: a job loads hundreds of other people's kernels. */
static void add_kernel_trouble(struct survey *survey, const struct loaded_module *loaded)
{
	const struct image *image = loaded->image;

	if (image->places.count && !elf_file_find_section(image->main, ".debug_line"))
		array_add(&survey->troubles, "debug-info",
			  arena_format(&survey->world->arena,
				       "%s: no debug info, so no lines or variables",
				       loaded->module.path),
			  image->main->machine == EM_CUDA
				  ? "build with nvcc -lineinfo for lines, or -G for variables too"
				  : "build with -g");
}

static void add_modules(struct survey *survey, struct program *program)
{
	const struct loaded_module *main = program_main_module(program);

	array_each(module, &program->modules) {
		if (program->space->images.count && !program->space->repeats)
			add_kernel_trouble(survey, *module);
		if ((*module)->sought)
			add_file_trouble(survey, *module, *module == main);
		if ((*module)->image)
			add_debug_trouble(survey, *module, *module == main);
	}
}

static const char *frame_name(struct program *program, const struct frame *frame)
{
	const struct loaded_module *module = program_module_at(program, frame_lookup_pc(frame));
	const struct places *places = program_places_at(program, frame_lookup_pc(frame));

	return places->items[places->count - 1].function
		       ?: module ? module->module.path
				 : "unknown code";
}

static void add_stack_trouble(struct survey *survey, struct actor *actor, const struct trace *trace)
{
	const struct frame *last = trace->broken ? array_last(&trace->frames) : NULL;
	bool guessed = false;

	array_each(frame, &trace->frames)
		guessed |= frame->origin == FROM_FRAME_POINTER;
	if (trace->broken)
		array_add(&survey->troubles, "stack",
			  arena_format(&survey->world->arena, "a stack ends early, in %s: %s",
				       last ? frame_name(actor->program, last) : "its first frame",
				       trace->broken),
			  "supply any file that is missing; see frames.broken", actor->id);
	else if (guessed)
		array_add(&survey->troubles, "stack",
			  "a stack was followed by frame pointers, which can skip a caller",
			  "supply any file that is missing; see frames.found_by", actor->id);
}

static bool lacks_program(const struct actor *actor)
{
	const struct program *program = actor->program;

	return program->arch == &arch_epiphany && program->generated_sought &&
	       !program->modules.count && epiphany_is_loaded(&program->space->memory, 0);
}

/* A stack that many lanes share is named once, with the first thread that has it. */
static void add_stack_troubles(struct survey *survey, const struct input *input)
{
	struct world *world = survey->world;

	for (size_t i = 0; i < input->thread_count; i++) {
		struct actor *actor = &world->actors.items[input->first_thread + i];

		if (lacks_program(actor))
			array_add(&survey->troubles, "module",
				  "an Epiphany core holds a program that no --device-exe matches",
				  "give its ELF file with --device-exe", actor->id);
		else
			add_stack_trouble(survey, actor, &actor->trace);
		for (const struct strand *strand = actor->strands; strand; strand = strand->next)
			if (strand->trace != &actor->trace)
				add_stack_trouble(survey, actor, strand->trace);
	}
}

static void add_runtime_trouble(struct survey *survey, const struct omp_runtime *runtime)
{
	struct arena *arena = &survey->world->arena;
	const char *path = runtime->module->module.path;

	if (runtime->failure)
		array_add(&survey->troubles, "openmp",
			  arena_format(arena, "%s: the OMPD library cannot read this runtime: %s",
				       path, runtime->failure),
			  "give the library that came with it, and its symbols with --debug-dir");
	else if (runtime->status == OMP_UNKNOWN_LAYOUT &&
		 runtime->openmp->program->arch != &arch_x86_64)
		array_add(&survey->troubles, "openmp",
			  arena_format(arena,
				       "%s: OpenMP runtimes are read only on x86-64, so there are "
				       "no regions, tasks or ICVs, and no owners of its locks",
				       path),
			  "see the stacks, or give an OMPD library with --ompd-library");
	else if (runtime->status == OMP_UNKNOWN_LAYOUT)
		array_add(&survey->troubles, "openmp",
			  arena_format(arena,
				       "%s: the layout of this OpenMP runtime is unknown, or its "
				       "data was not captured, so it has no regions, tasks or ICVs",
				       path),
			  "if it has an OMPD library, give that with --ompd-library");
	else if (runtime->status == OMP_MISSING_FILE)
		array_add(&survey->troubles, "openmp",
			  arena_format(arena,
				       "%s: without its file, this OpenMP runtime cannot be read",
				       path),
			  "give it with --sysroot or --debug-dir");
	else if (runtime->torn)
		array_add(&survey->troubles, "openmp",
			  arena_format(arena,
				       "%s: a team or task was being changed, or was not captured, "
				       "and is left out",
				       path),
			  "take another snapshot");
}

static void add_openmp(struct survey *survey, const struct openmp *openmp)
{
	array_each(runtime, &openmp->runtimes)
		add_runtime_trouble(survey, *runtime);
	if (openmp->over_limit)
		array_add(&survey->troubles, "openmp",
			  arena_format(&survey->world->arena,
				       "the OpenMP runtime has over %d tasks, or its lists are "
				       "damaged; the rest is left out",
				       OMP_TASK_LIMIT),
			  "treat its tables as incomplete");
}

/* Only what the work so far has run into. */
static void add_known(struct survey *survey, const struct input *input)
{
	add_recorded(survey, input);
	if (input->openmp_read)
		add_openmp(survey, input->openmp);
	array_each(program, &input->programs)
		add_modules(survey, *program);
	add_stack_troubles(survey, input);
}

static void add_unseen_spinning(struct survey *survey, const struct input *input)
{
	const struct device *host = snapshot_host(input->snapshot);
	bool runs = false;

	array_each(thread, &host->threads)
		runs |= text_equal(thread->state, "running");
	if (runs && (arch_of(host) == &arch_aarch64 || arch_of(host) == &arch_arm))
		array_add(&survey->troubles, "thread",
			  "spin loops are recognised only on x86-64, so a running thread may be "
			  "waiting too",
			  "see the stacks of the running threads");
}

static struct rows list_problems(const struct part *part)
{
	const struct input *input = part->input;
	struct survey survey = { part->world };

	for (size_t i = 0; i < input->thread_count; i++) {
		struct actor *actor = &part->world->actors.items[input->first_thread + i];

		array_each(lane, &actor->thread->lanes)
			lane_strand(part->world, actor, lane);
	}
	array_each(program, &input->programs) {
		program_find_all_modules(*program);
		array_each(module, &(*program)->modules)
			program_image(*program, *module);
	}
	input_openmp(part->world, part->input);
	locale_check(input_locale(part->world, part->input));
	add_known(&survey, input);
	add_unseen_spinning(&survey, input);
	part->world->problems_shown = true;
	return ROWS_KEEPING(part, &survey.troubles);
}

static struct cell problem_cell(struct row *row, int column)
{
	const struct trouble *trouble = row->item;

	if (column == problems_thread)
		return cell_nonzero((uint64_t)trouble->thread);
	return cell_text(column == problems_kind      ? trouble->kind
			 : column == problems_message ? trouble->message
						      : trouble->advice);
}

const struct table problems_table = { &problems_schema, PER_INPUT, 5, list_problems, problem_cell };

static void say(const struct input *input, const struct trouble *trouble)
{
	const struct snapshot *snapshot = input->snapshot;
	const char *name = snapshot->path
				   ?: snapshot_has_host(snapshot) ? "the process"
								  : "the chip";
	bool is_named = snapshot->path && text_starts_with(trouble->message, name);

	text_notice("%s%s%s; %s", is_named ? "" : name, is_named ? "" : ": ",
		    trouble->message ?: "", trouble->advice ?: "");
}

void problems_report(struct world *world)
{
	struct survey survey = { world };
	size_t fresh = 0;

	if (world->unknown_name)
		text_notice("%s; the result there is NULL", world->unknown_name);
	free(world->unknown_name);
	world->unknown_name = NULL;
	if (world->problems_shown)
		return;
	array_each(input, &world->inputs) {
		survey.troubles.count = 0;
		add_known(&survey, *input);
		array_each(trouble, &survey.troubles) {
			uint64_t key = hash_text(0, trouble->message);

			if (trouble->said)
				continue;
			if (!map_get(&world->notices, key) && fresh++ < MOST_NOTICES)
				say(*input, trouble);
			map_put(&world->notices, key, world);
		}
	}
	if (fresh > MOST_NOTICES)
		text_notice("%zu more kinds of problem; see -q problems", fresh - MOST_NOTICES);
	array_free(&survey.troubles);
}
