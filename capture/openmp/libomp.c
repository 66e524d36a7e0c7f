/* Recognises a build of libomp by the table in its data, and finds its globals. */
#include "capture/openmp/libomp.h"

#include "lib/code/getters.h"

enum {
	SIGNATURE_WORD = 108,
	TASK_SIZE_WORD = 120,
	TABLE_WORDS = 147,
	LOCK_TABLE_ROWS = 8,
};

/* The masks of a task's flags. */
static const uint64_t signature[] = { 2,       1,	1 << 16, 1 << 17, 1 << 18, 1 << 19,
				      1 << 20, 1 << 21, 1 << 22, 1 << 23, 1 << 24 };

/* Words of the table that must agree with the offsets that we take as fixed. */
static const struct {
	uint8_t word;
	uint16_t value;
} fixed[] = {
	{ 1, KMP_THREAD_TEAM },		{ 7, KMP_TEAM_ACTIVE_LEVEL },
	{ 8, KMP_TEAM_IMPLICIT_TASKS }, { 9, KMP_TEAM_OUTER_NUMBER },
	{ 10, KMP_TEAM_SIZE },		{ 11, KMP_TEAM_LEVEL },
	{ 12, KMP_TEAM_PARENT },	{ 13, KMP_TEAM_ENTRY },
	{ 14, KMP_TEAM_THREADS },	{ 16, KMP_THREAD_PTHREAD },
	{ 17, KMP_THREAD_NUMBER },	{ 30, KMP_TASK_FLAGS },
	{ 31, KMP_TASK_ICVS },		{ 32, KMP_TASK_PARENT },
	{ 33, KMP_TASK_TEAM },		{ TASK_SIZE_WORD, KMP_TASK_SIZE },
};

static const struct {
	uint16_t current_task;
	const char *versions;
} families[] = { { 440, "14-15" }, { 504, "16" }, { 512, "17-18" }, { 576, "19-23" } };

struct table {
	const uint64_t *first;
	ptrdiff_t step; /* some linkers lay the words out backwards */
};

static uint64_t table_word(struct table table, size_t word)
{
	return table.first[(ptrdiff_t)word * table.step];
}

static bool table_fits(struct table table)
{
	for (size_t i = 0; i < COUNT_OF(signature); i++)
		if (table_word(table, SIGNATURE_WORD + i) != signature[i])
			return false;
	for (size_t i = 0; i < COUNT_OF(fixed); i++)
		if (table_word(table, fixed[i].word) != fixed[i].value)
			return false;
	for (size_t word = KMP_DYNAMIC; word <= KMP_THREAD_LIMIT; word++)
		if (table_word(table, word) > 64 - 8)
			return false;
	return true;
}

static struct table find_table(const uint64_t *words, size_t count)
{
	for (size_t i = 0; i + TABLE_WORDS <= count; i++) {
		struct table forwards = { words + i, 1 },
			     backwards = { words + i + TABLE_WORDS - 1, -1 };

		if (table_fits(forwards))
			return forwards;
		if (table_fits(backwards))
			return backwards;
	}
	return (struct table){ 0 };
}

/* Its rows, how many there is room for, the next free lock, and a further table. */
static uint64_t find_lock_table(const uint64_t *words, size_t count, uint64_t start)
{
	uint64_t found = 0, matches = 0;

	for (size_t i = 0; i + 2 < count; i++) {
		if (words[i] > UINT16_MAX && words[i] % 64 == 0 &&
		    (uint32_t)words[i + 1] == LOCK_TABLE_ROWS &&
		    words[i + 1] >> 32 <= (uint64_t)LOCK_TABLE_ROWS * KMP_LOCKS_IN_A_ROW &&
		    words[i + 2] % 64 == 0) {
			found = start + 8 * i;
			matches++;
		}
	}
	return matches == 1 ? found : 0;
}

static uint64_t global_of(const struct omp_runtime *runtime, const char *symbol,
			  const char *function,
			  uint64_t (*which)(struct program *, uint64_t, enum access_kind))
{
	return omp_private_symbol(runtime, symbol)
		       ?: which(runtime->openmp->program, omp_function(runtime, function),
				ACCESS_GLOBAL);
}

static uint64_t setting(const struct omp_runtime *runtime, struct bytes data, const char *symbol,
			const char *name)
{
	return omp_private_symbol(runtime, symbol) ?: libomp_find_setting(runtime, data, name);
}

static void find_globals(struct omp_runtime *runtime, struct bytes data, uint64_t debugging)
{
	const char *standard = omp_text_in_file(runtime, "OMP API version: "); /* "5.0 (201611)" */

	runtime->icv_places = (struct process_icv_places){
		global_of(runtime, "__kmp_stksize", "kmp_get_stacksize_s", getter_last),
		global_of(runtime, "__kmp_omp_cancellation", "omp_get_cancellation", getter_last),
		global_of(runtime, "__kmp_max_task_priority", "omp_get_max_task_priority",
			  getter_last),
		debugging,
		setting(runtime, data, "__kmp_display_affinity", "OMP_DISPLAY_AFFINITY"),
		setting(runtime, data, "__kmp_tool", "OMP_TOOL"),
		global_of(runtime, "__kmp_avail_proc", "omp_get_num_procs", getter_last),
		global_of(runtime, "__kmp_affinity_format", "omp_get_affinity_format", getter_last),
		setting(runtime, data, "__kmp_tool_libraries", "OMP_TOOL_LIBRARIES"),
		setting(runtime, data, "__kmp_tool_verbose_init", "OMP_TOOL_VERBOSE_INIT"),
		.flag_size = 4,
	};
	runtime->version_text = omp_text_in_file(runtime, "OMP version: ");
	if (standard && strchr(standard, '('))
		runtime->openmp_version = known(strtoull(strchr(standard, '(') + 1, NULL, 10));
}

static void recognize(struct omp_runtime *runtime)
{
	uint64_t start;
	struct bytes data = omp_writable_data(runtime, &start);
	AUTO_FREE const uint64_t *words = (const uint64_t *)data.data;
	struct table table = find_table(words, data.size / 8);
	struct maybe started = omp_variable(
		runtime,
		global_of(runtime, "__kmp_init_serial", "omp_get_cancellation", getter_first), 4);

	if (started.known && !started.value)
		runtime->status = OMP_NOT_STARTED;
	if (!table.first || !started.value)
		return;
	for (size_t i = 0; i < COUNT_OF(families); i++)
		if (table_word(table, KMP_CURRENT_TASK) == families[i].current_task)
			runtime->versions = families[i].versions;
	if (!runtime->versions)
		return;

	struct libomp layout = {
		.threads =
			global_of(runtime, "__kmp_threads", "omp_get_default_device", getter_first),
		.debugging =
			omp_private_symbol(runtime, "ompd_state")
				?: start + 8 * (uint64_t)(table.first +
							  (TABLE_WORDS - 1) * table.step - words),
		.tool_flags = global_of(runtime, "ompt_enabled", "omp_control_tool", getter_first),
		.lock_table = omp_private_symbol(runtime, "__kmp_i_lock_table")
				      ?: find_lock_table(words, data.size / 8, start),
	};

	for (size_t word = 0; word < KMP_OFFSET_COUNT; word++)
		layout.offsets[word] = table_word(table, word);
	if (layout.threads)
		runtime->layout = arena_copy(&runtime->openmp->arena, &layout, sizeof(layout));
	find_globals(runtime, data, layout.debugging);
}

const struct omp_reader libomp_reader = { "libomp", recognize, libomp_read_threads,
					  libomp_read_tasks };
