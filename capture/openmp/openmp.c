#include "capture/openmp/openmp.h"

#include "lib/base/text.h"

#define FEWEST_READS (1 << 24)
/* A thread has one in each region that it is nested in. */
#define SEATS_PER_THREAD 64

bool openmp_is_in_file(const struct elf_file *file, bool is_program)
{
	GElf_Sym symbol;

	/* By what it defines, since Python's wheels rename theirs. */
	return elf_file_find_symbol(file, "omp_in_final", !is_program, &symbol);
}

/* Every rank of a job has the same hundred libraries. */
static bool is_in_image(struct image *image, bool is_program)
{
	if (image && !image->lacks_openmp)
		image->lacks_openmp = !openmp_is_in_file(image_headers(image), is_program);
	return image && !image->lacks_openmp;
}

static bool is_missing_runtime(struct program *program, struct loaded_module *module)
{
	static const char *const names[] = { "libgomp.", "libgomp-", "libomp.",
					     "libomp-",	 "libiomp5", NULL };
	const struct image *image = program_image(program, module);

	return !(image && image->main) &&
	       text_starts_with_any(basename(module->module.path), names);
}

static void recognize(struct omp_runtime *runtime)
{
	if (runtime->status == OMP_MISSING_FILE || runtime->layout)
		return;
	runtime->status = OMP_UNKNOWN_LAYOUT;
	if (runtime->reader && runtime->openmp->program->arch == &arch_x86_64)
		runtime->reader->recognize(runtime);
	if (runtime->layout)
		runtime->status = OMP_READ;
}

static void consider(struct openmp *openmp, struct loaded_module *module)
{
	struct program *program = openmp->program;
	struct omp_runtime runtime = { openmp, module, module == program_main_module(program) };

	if (!runtime.is_linked_in && is_missing_runtime(program, module))
		runtime.status = OMP_MISSING_FILE;
	else if (!is_in_image(program_image(program, module), runtime.is_linked_in))
		return;
	else if (omp_function(&runtime, "__kmpc_fork_call")) /* it has GCC's entry points too */
		runtime.reader = &libomp_reader;
	else if (omp_function(&runtime, "GOMP_parallel"))
		runtime.reader = &libgomp_reader;
	recognize(*array_add(&openmp->runtimes,
			     arena_copy(&openmp->arena, &runtime, sizeof(runtime))));
}

struct openmp *openmp_find(struct program *program)
{
	struct openmp *openmp = NEW(struct openmp);

	openmp->program = program;
	/* Reading code can add modules. */
	for (size_t i = 0, count = program->modules.count; i < count; i++)
		consider(openmp, program->modules.items[i]);
	return openmp;
}

static void forget_state(struct openmp *openmp)
{
	array_each(runtime, &openmp->runtimes) {
		map_free(&(*runtime)->regions, NULL);
		map_free(&(*runtime)->tasks, NULL);
		map_free(&(*runtime)->threads, NULL);
		map_free(&(*runtime)->shared_icvs, NULL);
		(*runtime)->torn = false;
	}
	array_free(&openmp->regions);
	array_free(&openmp->threads);
	array_free(&openmp->tasks);
	array_free(&openmp->dependencies);
	arena_reset(&openmp->state);
	openmp->over_limit = false;
}

/* 0 stands for a value that is left to the C library, or is worked out only when first needed. */
static struct maybe unless_zero(struct maybe number)
{
	return (struct maybe){ number.value, number.value != 0 };
}

static void read_icvs(struct omp_runtime *runtime)
{
	const struct process_icv_places *at = &runtime->icv_places;
	struct maybe debug = omp_variable(runtime, at->debug, 8);

	runtime->icvs = (struct process_icvs){
		unless_zero(omp_variable(runtime, at->stack_size, 8)),
		omp_variable(runtime, at->cancel, at->flag_size),
		omp_variable(runtime, at->max_task_priority, 4),
		{ debug.value != 0, debug.known },
		omp_variable(runtime, at->display_affinity, at->flag_size),
		omp_variable(runtime, at->tool, at->flag_size),
		unless_zero(omp_variable(runtime, at->processors, 4)),
		omp_text_variable(runtime, at->affinity_format),
		omp_text_variable(runtime, at->tool_libraries),
		omp_text_variable(runtime, at->tool_verbose_init),
	};
}

void openmp_read(struct openmp *openmp, const struct device *host, size_t task_limit)
{
	forget_state(openmp);
	openmp->task_limit = task_limit;
	openmp->seats_left = 2UL * OMP_TEAM_LIMIT + SEATS_PER_THREAD * host->threads.count;
	openmp->reads_left =
		FEWEST_READS + extents_stored_size(&openmp->program->space->memory) / 2;
	array_each(each, &openmp->runtimes) {
		struct omp_runtime *runtime = *each;

		if (runtime->status == OMP_NOT_STARTED)
			recognize(runtime);
		if (!runtime->layout)
			continue;
		runtime->reader->read_threads(runtime, host);
		if (task_limit) {
			runtime->reader->read_tasks(runtime);
			read_icvs(runtime);
		}
	}
	omp_cut_cycles(openmp);
}

void openmp_destroy(struct openmp *openmp)
{
	if (!openmp)
		return;
	forget_state(openmp);
	array_free(&openmp->runtimes);
	arena_free(&openmp->state);
	arena_free(&openmp->arena);
	free(openmp);
}
