/* Recognises a build of libgomp by its code, and finds its globals. */
#include "capture/openmp/libgomp.h"

#include "lib/code/getters.h"

#define ATTRIBUTES_GUARD_SIZE 16
#define ATTRIBUTES_STACK_SIZE 32

static const struct libgomp_family families[] = {
	{ "7-10", 80, 80, 72, 96, 144, 184, 200, 205, 208, false },
	{ "11-12", 88, 88, 72, 104, 152, 192, 208, 213, 216, true },
	{ "13-16", 88, 88, 80, 112, 160, 200, 216, 221, 224, true },
};

static uint64_t first_global(const struct omp_runtime *runtime, const char *function)
{
	return getter_first(runtime->openmp->program, omp_function(runtime, function),
			    ACCESS_GLOBAL);
}

/* No function returns the stack size, but glibc's thread attributes have a telling shape. */
static uint64_t find_thread_attributes(const struct omp_runtime *runtime)
{
	uint64_t found = omp_private_symbol(runtime, "gomp_thread_attr"), start, matches = 0;

	if (found || runtime->is_linked_in)
		return found;

	struct bytes data = omp_writable_data(runtime, &start);
	AUTO_FREE const uint64_t *words = (const uint64_t *)data.data;

	for (size_t i = 0; i + 5 <= data.size / 8; i++) {
		if (!words[i] && words[i + 1] <= UINT8_MAX &&
		    words[i + ATTRIBUTES_GUARD_SIZE / 8] ==
			    runtime->openmp->program->snapshot->page_size &&
		    !words[i + 3]) {
			found = start + 8 * i;
			matches++;
		}
	}
	return matches == 1 ? found : 0;
}

static void find_globals(struct omp_runtime *runtime)
{
	uint64_t attributes = find_thread_attributes(runtime);
	const char *standard = omp_text_in_file(runtime, "_OPENMP = '");

	runtime->unnamed_critical = first_global(runtime, "GOMP_critical_start");
	runtime->icv_places = (struct process_icv_places){
		.stack_size = attributes ? attributes + ATTRIBUTES_STACK_SIZE : 0,
		.cancel = first_global(runtime, "omp_get_cancellation"),
		.max_task_priority = first_global(runtime, "omp_get_max_task_priority"),
		.display_affinity = omp_private_symbol(runtime, "gomp_display_affinity_var"),
		.processors = omp_private_symbol(runtime, "gomp_available_cpus"),
		.affinity_format = first_global(runtime, "omp_get_affinity_format"),
		.flag_size = 1,
	};
	if (standard)
		runtime->openmp_version = known(strtoull(standard, NULL, 10));
}

/* omp_in_final reads the thread's task, and then a flag whose place tells the families apart. */
static void recognize(struct omp_runtime *runtime)
{
	struct program *program = runtime->openmp->program;
	uint64_t in_final = omp_function(runtime, "omp_in_final");
	uint64_t task = getter_first(program, in_final, ACCESS_THREAD_LOCAL),
		 flag = getter_last(program, in_final, ACCESS_FIELD);

	for (const struct libgomp_family *family = families;
	     task && family < families + COUNT_OF(families); family++) {
		uint64_t thread = task - family->thread_task;

		if (flag != family->task_final ||
		    getter_first(program, omp_function(runtime, "omp_get_level"),
				 ACCESS_THREAD_LOCAL) !=
			    thread + GOMP_THREAD_STATE + GOMP_STATE_LEVEL)
			continue;

		struct libgomp layout = {
			*family,
			thread,
			omp_private_symbol(runtime, "gomp_global_icv")
				?: getter_first(program,
						omp_function(runtime, "omp_get_default_device"),
						ACCESS_ADDRESS),
			first_global(runtime, "GOMP_atomic_start"),
			family->levels_in_task ? 0
					       : first_global(runtime, "omp_get_max_active_levels"),
		};

		runtime->layout = arena_copy(&runtime->openmp->arena, &layout, sizeof(layout));
		runtime->versions = family->versions;
		find_globals(runtime);
	}
}

const struct omp_reader libgomp_reader = { "libgomp", recognize, libgomp_read_threads,
					   libgomp_read_tasks };
