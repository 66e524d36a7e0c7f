/* The snapshots of a job as one database: merged stacks, and who waits for whom. */
#include "tests/support/mpi.h"

#define FINDINGS "select kind, message from findings"
#define MAIN_STACKS                                                                                \
	"select ranks, threads, function from stacks s join (select node, function from "          \
	"call_tree) using (node) where text like '%main%' order by ranks"

static long line_of(const char *remark)
{
	return number_from("grep -n \"%s\" $SOURCE/tests/targets/ranks.c | cut -d: -f1", remark);
}

static struct target launch(const struct mpi *mpi, int size, const char *arguments)
{
	return start("%s -n %d ranks.%s %s", mpi->launcher, size, mpi->name, arguments);
}

/* Captures it to the folder `job`, once its ranks are in those states. */
static void capture_job(const struct target *job, const char *states)
{
	eventually("rm -rf job; pcap --job %d --stacks-only -o job && panalyze job --format csv "
		   "\"select group_concat(coalesce(mpi_call, function), ' ') from (select * from "
		   "ranks order by rank)\" | grep -qx '%s'",
		   job->pid, states);
}

static void hang(const struct mpi *mpi, int size, const char *arguments, const char *states)
{
	struct target job = launch(mpi, size, arguments);

	capture_job(&job, states);
	end_mpi_job(&job);
}

TEST(a_straggler_is_named_and_stacks_fold_at_the_call)
{
	each_mpi(mpi)
	{
		hang(mpi, 4, "straggler 2", "MPI_Allreduce MPI_Allreduce compute MPI_Allreduce");
		assert_query(
			"job", FINDINGS,
			text("straggler,\"rank 2 is in compute (ranks.c:%ld); the other 3 wait "
			     "in MPI_Allreduce\"",
			     line_of("straggler's line")));
		assert_query("job",
			     "select rank from findings join threads using (thread, snapshot) join "
			     "snapshots using (snapshot) where tid = pid",
			     "2");
		assert_contains(query("job", MAIN_STACKS), "\"0-1,3\",3,MPI_Allreduce\n2,1,");
		assert_lacks(query("job --unfold", MAIN_STACKS), "\"0-1,3\",3,MPI_Allreduce\n");
		assert_query(
			"job",
			"select count(*), object, function, timed from waits where kind = 'mpi'",
			"3,MPI_Allreduce,reduce,0");
		assert_query("job",
			     "select distinct f.function from frames f join ranks using (thread) "
			     "where mpi_call is not null and layer = 'program' order by 1",
			     "main\nreduce");
		assert_query("job", "select rank_state, ranges(rank) from ranks group by 1",
			     "mpi,\"0-1,3\"\nworking,2");
	}
	assert_string_equal(
		output_of("panalyze job -q differs --param name=iterations --format csv"),
		"name,function,value,status,count,ranks\niterations,,101,ok,1,2\niterations,,100,"
		"ok,3,\"0-1,3\"");
	assert_contains(output_of("panalyze job -q differs --format csv"), "rank,main,2,ok,1,2");
	assert_lacks(output_of("panalyze job -q differs --format csv"), "\nsize,");

	/* gdb finds the same callers, one core at a time. */
	assert_string_equal(
		output_of(
			"$GDB -batch -ex 'thread apply all bt' $TARGETS/ranks.mpich job/rank00000* "
			"2>/dev/null | sed -n 's/^#[1-9].* \\([a-z]*\\) (.* at .*ranks.c:/\\1,/p'"),
		query("job", "select function, line from call_tree where function in ('main', "
			     "'reduce') and ranks like '0%' order by depth desc"));

	/* A rank that is missing may be the one that they wait for. */
	output_of("mkdir part; cp job/rank0000[013]* part");
	assert_contains(query("part", FINDINGS),
			"all-waiting,\"all 3 ranks that can be seen wait in MPI:");
	assert_contains(query("part", FINDINGS), "There is no readable stack of rank 2.");

	/* Without the library's file, nothing shows that a rank is not in it. */
	output_of("mkdir empty; cp job/* part; for f in part/rank00001*; do truncate -s 100000 $f; "
		  "done");
	assert_lacks(query("part", FINDINGS), "rank 1 is");

	output_of("mv job first");
	hang(&mpi_libraries[1], 4, "straggler 0 3", "compute MPI_Allreduce MPI_Allreduce compute");
	assert_contains(query("job", FINDINGS), "ranks 0,3 are in compute (");
	assert_query("job first", "select kind from findings", "mixed-jobs");
}

TEST(a_rank_that_waits_itself_is_never_blamed)
{
	each_mpi(mpi)
	{
		hang(mpi, 3, "receive 1", "MPI_Allreduce MPI_Recv MPI_Allreduce");
		assert_contains(query("job", FINDINGS),
				"all-waiting,\"all 3 ranks wait in MPI:\n  rank 1 in MPI_Recv, "
				"from receive (ranks.c:");
		assert_query("job", "select count(*) from findings", "1");
	}
	hang(mpi_libraries, 3, "waitall", "MPI_Waitall MPI_Waitall MPI_Waitall");
	assert_query(
		"job", "select message from findings",
		text("\"all 3 ranks wait in MPI:\n  rank 1 in MPI_Waitall, from exchange "
		     "(ranks.c:%ld)\n  ranks 0,2 in MPI_Waitall, from exchange (ranks.c:%ld)\"",
		     line_of("odd ranks' line"), line_of("even ranks' line")));
	assert_query("job", "select ranks from stacks where text like 'MPI_Waitall%' order by 1",
		     "\"0,2\"\n1");
	assert_query("job --detail function",
		     "select ranks from stacks where text like 'MPI_Waitall%'", "0-2");

	hang(&mpi_libraries[1], 2, "poll 1", "MPI_Allreduce poll_for_message");
	assert_query("job", "select kind from findings", "all-waiting");
	assert_query("job", "select rank_state from ranks", "mpi\npolling");
}

TEST(a_rank_that_a_signal_stopped_is_named)
{
	struct target job = launch(&mpi_libraries[1], 2, "waitall");

	capture_job(&job, "MPI_Waitall MPI_Waitall");

	const char *pid = query("job", "select pid from snapshots where rank = 1");

	eventually("kill -STOP %s; grep -q '^State:.T' /proc/%s/status", pid, pid);
	capture_job(&job, "MPI_Waitall MPI_Waitall");
	output_of("kill -CONT %s", pid);
	end_mpi_job(&job);
	assert_contains(query("job", FINDINGS " limit 1"),
			"stopped-rank,\"rank 1 has been stopped");
}

TEST(code_that_mpi_calls_back_is_the_programs)
{
	hang(&mpi_libraries[1], 2, "operator 1", "MPI_Allreduce compute");
	assert_contains(query("job", FINDINGS), "straggler,\"rank 1 is in compute (");
	assert_contains(query("job", "select text from stacks where ranks = '1'"),
			"\nslow_operator at ");
}

TEST(fortran_calls_go_by_their_names_in_c)
{
	each_mpi(mpi)
	{
		output_of("mpif90.%s -g -O1 -o ranks.%s $SOURCE/tests/targets/ranks.f90", mpi->name,
			  mpi->name);

		struct target job = start("%s -n 2 ./ranks.%s", mpi->launcher, mpi->name);

		capture_job(&job, "MPI_Barrier mpi_exchange_halo");
		end_mpi_job(&job);
		assert_query("job", "select message from findings",
			     "\"rank 1 is in mpi_exchange_halo (ranks.f90:20); the other one waits "
			     "in MPI_Barrier\"");
	}
}

TEST(the_tree_agrees_with_the_stacks_and_graphviz_reads_it)
{
	static const char *const details[] = { "function", "line", "address" };
	struct target target = start("env PMI_RANK=7 workload 1 3 5");

	capture(&target, "--stacks-only");
	finish(&target);
	for (size_t i = 0; i < COUNT_OF(details); i++) {
		const char *inputs = text(
			"snap.core $SOURCE/tests/data/nvidia/*hang-G-r580.nvcudmp.xz --detail %s",
			details[i]);

		/* A warp whose lanes have parted counts once where their stacks meet. */
		assert_query(
			inputs,
			"with recursive up as (select stack, node from stacks union all select "
			"stack, parent from up join call_tree using (node)), "
			"truth as (select node, count(distinct thread) as threads, count(*) as "
			"lanes, ranges(rank) as ranks from up join stack_members using (stack) "
			"join snapshots using (snapshot) where node is not null group by node) "
			"select count(*) = (select count(*) from call_tree), min(t.threads = "
			"c.threads and t.lanes = c.lanes and t.ranks is c.ranks and "
			"coalesce(parent < node, 1)) from truth t join call_tree c using (node)",
			"1,1");
		assert_query(inputs,
			     "select max(line) is not null, min(module_offset is not null or note "
			     "is not null) from call_tree",
			     i == 0   ? "0,0"
			     : i == 1 ? "1,0"
				      : "1,1");
		assert_string_equal(
			output_of("panalyze %s --dot - | dot -Tplain | grep -c ^edge", inputs),
			query(inputs, "select count(drawing) from call_tree"));
	}
	assert_contains(output_of("panalyze snap.core -q tree"), "7      └─ ");
	assert_contains(output_of("panalyze snap.core --dot -"), "\\n rank 7\"");
	assert_fails(run("panalyze snap.core --dot snap.core"), 2, "will not replace");
	assert_fails(run("panalyze snap.core --detail file"), 2, "function, line or address");
	assert_fails(run("panalyze snap.core --dot /dev/full"), 1, "No space left");

	output_of("cp $TARGETS/workload 'a\"];\\N&lt;'; strip a\\\"*");
	snapshot_of("./a\\\"* 1 1 1");
	assert_contains(output_of("panalyze snap.core --dot - | dot -Tsvg"),
			"a&quot;];\\N&amp;lt;+0x");
}

TEST(a_series_shows_which_threads_moved)
{
	struct target target = start("sh -c 'echo ready; read line; echo ready; sleep 100 & wait'");
	struct target still = start("deadlock");

	eventually("grep -q '^0 ' /proc/%d/syscall", target.pid);
	output_of("pcap --pid %d -o 1.core; pcap --pid %d --every 0.01 --count 2 -o still.core",
		  target.pid, still.pid);
	fputs("\n", target.to);
	fflush(target.to);
	eventually("! grep -q '^\\(0 \\|running\\)' /proc/%d/syscall", target.pid);
	output_of("pcap --pid %d -o 2.core", target.pid);
	assert_string_equal(
		output_of("panalyze . -q moved --format csv | cut -d, -f3,5-7 | uniq"),
		text("pid,moved,stacks,snapshots\n%d,1,2,2\n%d,0,1,2", target.pid, still.pid));
	discard(&target);
	discard(&still);
}

TEST(a_module_is_read_once_even_without_a_build_id)
{
	need_program("strace");
	output_of("cc -D_GNU_SOURCE -g -pthread -Wl,--build-id=none -o plain "
		  "$SOURCE/tests/targets/deadlock.c");
	snapshot_of("./plain");
	assert_string_equal(output_of("ASAN_OPTIONS=detect_leaks=0 strace -fe openat panalyze "
				      "snap.core snap.core snap.core -q stacks 2>&1 | grep -c "
				      "'openat.*/\\(plain\\|libc.so.6\\)\",.*NONBLOCK'"),
			    "2");
}

TEST(a_folder_of_many_needs_few_descriptors_and_survives_damage)
{
	struct target target = start("deadlock");

	capture(&target, "--stacks-only");
	capture(&target, "--stacks-only -o snap.core.zst");
	discard(&target);
	output_of("gzip -k snap.core; mkdir many; for i in $(seq 40); do for s in '' .zst .gz; do "
		  "ln snap.core$s many/$i.core$s; done; done");

	const char *sql = "select threads / (select count(*) from snapshots where complete), text "
			  "from stacks order by 2";

	assert_string_equal(
		output_of("ulimit -n 32; panalyze many --format csv '%s' | tail -n +2", sql),
		query("snap.core", sql));
	assert_string_equal(
		output_of(
			"ulimit -n 32; panalyze many --format csv 'select count(*) from problems'"),
		"count(*)\n0");

	output_of("cd many; : >empty.core; echo text >text.core; head -c 64 ../snap.core >head; "
		  "echo notes >notes.txt");

	struct outcome outcome = run("panalyze many --format csv 'select count(*) from threads "
				     "group by snapshot limit 1'");

	assert_int_equal(outcome.status, 0);
	assert_contains(outcome.err, "many/empty.core: the file is empty");
	assert_query("many",
		     "select path, kind, complete from problems join snapshots using (snapshot)",
		     "many/empty.core,file,0\nmany/head,file,0\nmany/text.core,file,0");
	assert_string_equal(query("many", sql), query("snap.core", sql));
	assert_contains(output_of("panalyze many"), "deadlock");
	assert_fails(run("panalyze snap.core many/text.core 'select * from problems'"), 1,
		     "not a core file");
}
