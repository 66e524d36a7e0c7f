#include "tests/support/openmp.h"

#include "lib/base/text.h"

#include <unistd.h>

static bool nth_prefix(const char *list, size_t index, const char **ret)
{
	for (; *(list += strspn(list, " ")); list += strcspn(list, " ")) {
		if (!index--) {
			*ret = text("%.*s", (int)strcspn(list, " "), list);
			return true;
		}
	}
	return false;
}

static bool installed_setup(size_t index, struct setup *ret)
{
	const char *prefix;

	if (!nth_prefix(getenv("OPENMP_RUNTIMES") ?: "", index / 2, &prefix))
		return false;
	ret->is_libomp = !access(text("%s/lib/libomp.so", prefix), F_OK);
	ret->library = text("%s/lib/%s", prefix, ret->is_libomp ? "libomp.so" : "libgomp.so.1.0.0");
	ret->version = (int)strtol(strrchr(prefix, '-') + 1, NULL, 10);
	ret->has_symbols = index % 2;
	ret->suffix = text("%s-O%d", ret->is_libomp ? "clang" : "gcc",
			   (ret->version + ret->has_symbols) % 2 * 2);
	ret->environment = "LD_LIBRARY_PATH=$PWD/runtime";
	output_of("rm -rf runtime; mkdir runtime; %s %s runtime/%s",
		  ret->has_symbols ? "cp" : "objcopy --strip-all", ret->library,
		  ret->is_libomp ? "libomp.so.5" : "libgomp.so.1");
	return true;
}

bool next_setup(size_t *index, struct setup *ret)
{
	static const struct setup debian[] = {
		{ "", "gcc-O0" },
		{ "", "gcc-O2" },
		{ "", "clang-O0", .is_libomp = true },
		{ "", "clang-O2", .is_libomp = true },
		{ "LD_LIBRARY_PATH=$PWD/runtime", "gcc-O2", .is_libomp = true },
	};

	if (getenv("OPENMP_RUNTIMES"))
		return installed_setup((*index)++, ret);
	if (*index == COUNT_OF(debian))
		return false;
	*ret = debian[(*index)++];
	if (*ret->environment) /* GCC's code on LLVM's runtime, as conda arranges it */
		output_of("rm -rf runtime; mkdir runtime; ln -s $(clang "
			  "-print-file-name=libomp.so.5) runtime/libgomp.so.1");
	return true;
}

struct target start_openmp(const struct setup *setup, const char *variables, const char *program,
			   const char *arguments)
{
	print_message("  %s.%s %s %s %s\n", program, setup->suffix, arguments, variables,
		      setup->library
			      ?: setup->is_libomp ? "libomp"
						  : "libgomp");
	return start("env %s %s %s.%s %s", setup->environment, variables, program, setup->suffix,
		     arguments);
}

void capture_once_settled(const struct target *target, const char *sql, const char *expected)
{
	for (int tries = 0; tries < 20; tries++, usleep(50000)) {
		capture(target, "");
		if (text_equal(query("snap.core", sql), expected))
			return;
	}
	assert_query("snap.core", sql, expected);
}

static const struct {
	const char *kind, *sql;
} truths[] = {
	{ "thread",
	  "select printf('thread %d %d %d %d %d %s:%d', tid, thread_num, o.team_size, o.level, "
	  "o.active_level, function, line) "
	  "from omp_threads o join threads using (thread) join regions using (region)" },
	{ "ancestor",
	  "with recursive up (thread, region) as (select thread, region from omp_threads "
	  "union all select thread, parent from up join regions using (region)) "
	  "select printf('ancestor %d %d %d', tid, level, team_size) "
	  "from up join regions using (region) join threads using (thread)" },
	{ "icv",
	  "select printf('icv %d %s %s', tid, name, value) from icvs join threads using (thread) "
	  "where name <> 'implicit-task-var'" },
	{ "process", "select printf('process %s %s', name, value) from icvs "
		     "where name in ('cancel-var', 'max-task-priority-var')" },
	{ "idle", "select 'idle ' || tid from omp_threads join threads using (thread) "
		  "where omp_state = 'idle' and region is null and thread_num is null" },
	{ "task", "select printf('task %s:%d %s %d %d', t.function, t.line, t.state, tid, p.line) "
		  "from tasks t join tasks p on p.task = t.parent left join threads on "
		  "threads.thread = t.thread "
		  "where t.kind = 'explicit'" },
	{ "edge", "select printf('edge %d %d %s', t.line, p.line, object) from task_dependencies d "
		  "join tasks t on t.task = d.task join tasks p on p.task = depends_on" },
};

void assert_truth(const char *inputs, const char *said, const char *kinds)
{
	const char *sql = "select 'nothing' as line where 0", *pattern = "^$";

	for (size_t i = 0; i < COUNT_OF(truths); i++) {
		if (!kinds || strstr(kinds, truths[i].kind)) {
			sql = text("%s union all select * from (%s)", sql, truths[i].sql);
			pattern = text("%s|^%s ", pattern, truths[i].kind);
		}
	}
	setenv("SAID", said, 1);
	setenv("SQL", sql, 1);
	output_of("printf %%s \"$SAID\" | grep -E '%s' | sort >truth && test -s truth && "
		  "panalyze --format csv %s --sql \"$SQL\" | tail -n +2 | tr -d '\"' | sort | diff "
		  "truth -",
		  pattern, inputs);
}
