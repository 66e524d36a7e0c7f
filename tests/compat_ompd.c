/* LLVM's own OMPD library, as the reader of an unknown layout and as a second opinion on ours. */
#include "tests/support/openmp.h"

/* OMPD sees only the tasks that threads are in, and their ancestors. */
static const char *const questions[] = {
	"select thread, thread_num, team_size, level, active_level, pthread, tool_data, "
	"iif(region, recorded_state, null), wait_id from omp_threads order by 1",
	"select level, active_level, team_size, leader, tool_data, iif(team_size > 1, entry, 0) "
	"from regions order by 1, 4",
	"select t.kind, t.state, iif(t.kind = 'explicit', t.entry, t.thread_num), t.final, "
	"t.tool_data, t.exit_frame, t.enter_frame, "
	"p.kind, s.exit_frame from tasks t left join tasks p on p.task = t.parent left join tasks "
	"s on s.task = t.scheduling_task "
	"where t.state in ('running', 'suspended') order by 1, 2, 3, 6",
	"select thread, name, value from icvs where thread order by 1, 2",
	"select name, value from icvs where scope = 'address-space'",
	"select openmp_version, tracks_states from omp_runtimes",
};

static void agrees(const struct setup *setup, const char *command, const char *kinds)
{
	print_message("  %s on %s\n", command, setup->library);

	const char *said = snapshot_of(
		text("env %s OMP_DEBUG=enabled OMP_TOOL_LIBRARIES=$TARGETS/omp_tool.so %s",
		     setup->environment, command));
	const char *by_ompd =
		text("other.core --ompd-library $(dirname %s)/libompd.so", setup->library);

	output_of("cp snap.core other.core; python3 $SOURCE/tests/support/disguise_libomp.py "
		  "other.core");
	assert_query(by_ompd, "select status, read_by, ompd_api_version from omp_runtimes",
		     "ok,ompd,201811");
	for (size_t i = 0; i < COUNT_OF(questions); i++)
		assert_query(by_ompd, questions[i], query("snap.core", questions[i]));
	if (kinds)
		assert_truth(by_ompd, said, kinds);
}

TEST(libompd_gives_the_same_answers)
{
	skip_unless(getenv("OPENMP_RUNTIMES"), "runtimes with symbols, in OPENMP_RUNTIMES");
	each_setup(setup) {
		if (!setup.is_libomp || !setup.has_symbols)
			continue;
		agrees(&setup, "omp_truth.clang-O2 nested", "ancestor icv process");
		agrees(&setup, "omp_truth.clang-O2 tasks", "ancestor icv process");
		agrees(&setup, "omp_truth.clang-O2 idle", "idle icv");
		agrees(&setup, "omp_hang.clang-O2 locks", NULL);
	}
}
