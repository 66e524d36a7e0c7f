#include "capture/nvidia/trigger_rules.h"

#include "capture/linux/live_view.h"
#include "lib/base/text.h"
#include "lib/debuginfo/program.h"

#include <limits.h>

/* That of CUDA 12.7. An older driver may not know the flags, and abort. */
#define OLDEST_DRIVER 565
#define LIBRARY "libcuda.so."
#define MOST_VARIABLES 100000

static const char *const variables[] = { FLAGS_VARIABLE, FILE_VARIABLE, PIPE_VARIABLE };

bool trigger_has_flag(const struct snapshot *snapshot, const char *flag)
{
	AUTO_FREE char *flags = must_copy(snapshot_variable(snapshot, FLAGS_VARIABLE) ?: "");

	for (char *rest = flags, *word; (word = strsep(&rest, ","));)
		if (text_equal(word, flag))
			return true;
	return false;
}

static struct error *check_flags(struct gpu_request *request, const struct snapshot *snapshot)
{
	if (!trigger_has_flag(snapshot, "skip_abort"))
		return gpu_advise(request, "install cuda-gdb, or add skip_abort to " FLAGS_VARIABLE,
				  error_new("it would abort the process"));
	if (trigger_has_flag(snapshot, "gzip_compress") || trigger_has_flag(snapshot, "log_only"))
		return gpu_advise(request, "take gzip_compress and log_only out of " FLAGS_VARIABLE,
				  error_new("it would leave no plain dump"));
	if (!request->options->all_memory && !trigger_has_flag(snapshot, "skip_global_memory"))
		return gpu_advise(
			request,
			"use --device-memory, or add skip_global_memory to " FLAGS_VARIABLE,
			error_new("it would dump all of the GPU's memory"));
	return NULL;
}

static struct error *check_file(const struct snapshot *snapshot)
{
	const char *file = snapshot_variable(snapshot, FILE_VARIABLE);

	if (file && strchr(file, '|'))
		return error_new("it would run a command");
	if (file && !strstr(basename(file), "%p"))
		return error_new("other processes may write to the same file");
	return NULL;
}

static struct error *check_driver(const struct snapshot *snapshot)
{
	array_each(mapping, &snapshot_host_space(snapshot)->mappings) {
		const char *name = mapping_has_file(mapping) ? basename(mapping->path) : "";

		if (text_starts_with(name, LIBRARY) &&
		    strtol(name + strlen(LIBRARY), NULL, 10) >= OLDEST_DRIVER)
			return NULL;
	}
	return error_new("a driver that is not known to be %d or later could abort the process",
			 OLDEST_DRIVER);
}

/* A program that refers to it has its own copy, and the C library's then stays empty. */
static uint64_t find_environment(struct program *program)
{
	array_each(module, &program->modules) {
		uint64_t at = program_symbol_in(program, *module, "__environ", true);
		uint64_t list = at ? program_read_word(program, at).value : 0;

		if (list)
			return list;
	}
	return 0;
}

static bool read_environment(struct program *program, struct snapshot *view)
{
	uint64_t list = find_environment(program);
	size_t word = snapshot_host(view)->encoding.word_size;

	for (size_t i = 0; list && i < MOST_VARIABLES; i++) {
		struct maybe entry = program_read_word(program, list + i * word);
		AUTO_BUFFER text = { 0 };

		if (!entry.value)
			return entry.known;
		program_read_text(program, entry.value, 2UL * PATH_MAX, &text);
		array_add(&view->environment, arena_text(&view->arena, buffer_text(&text)));
	}
	return false;
}

/* /proc shows the environment at the start. The driver may have read it after a setenv. */
static struct error *check_unchanged(const struct target *target, struct snapshot *snapshot)
{
	AUTO_ARRAY struct regions regions = { 0 };

	TRY(regions_read(target->directory, &snapshot->arena, &regions));

	struct snapshot *view = live_view_create(target, &regions);
	struct catalog catalog = { 0 };
	struct program *program =
		program_create(&catalog, view, snapshot_host(view), snapshot_host_space(view));
	struct error *error = read_environment(program, view)
				      ? NULL
				      : error_new("the process's present settings cannot be read");

	for (size_t i = 0; !error && i < COUNT_OF(variables); i++)
		if (!text_equal(snapshot_variable(view, variables[i]),
				snapshot_variable(snapshot, variables[i])))
			error = error_new("the process has changed %s", variables[i]);
	program_destroy(program);
	catalog_free(&catalog);
	snapshot_destroy(view);
	return error;
}

struct error *trigger_rules_check(struct gpu_request *request, struct snapshot *snapshot)
{
	TRY(check_flags(request, snapshot));
	TRY(gpu_advise(request, "set " FILE_VARIABLE " to a file name with %p in it",
		       check_file(snapshot)));
	return gpu_advise(request, "use cuda-gdb instead",
			  check_driver(snapshot) ?: check_unchanged(request->target, snapshot));
}
