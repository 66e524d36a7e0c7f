/* pcap --job and panalyze --job, on real MPI jobs and under a stand-in for other launchers. */
#include "tests/support/gpu_user.h"
#include "tests/support/mpi.h"

#include <signal.h>
#include <unistd.h>

#define SUPPORT "$SOURCE/tests/support/"
#define TORCHRUN SUPPORT "torchrun "
#define IDLE "'exec hazard 1 idle' "
#define RANKS                                                                                      \
	"select group_concat(coalesce(rank, '?') || '/' || coalesce(job_size, '?'), ' ') "         \
	"from (select * from snapshots where pid order by rank)"
#define PROGRAMS                                                                                   \
	"select distinct thread_name from threads join snapshots using (snapshot) where tid = pid"
#define STRAGGLERS                                                                                 \
	"select rank from frames join snapshots using (snapshot) where function = 'compute'"

static long rank_pid(const struct target *job, int rank)
{
	return number_from("printf %%s '%s' | cut -d' ' -f%d", job->said, rank + 1);
}

static void await_release(const struct target *job)
{
	eventually("for pid in $(echo '%s'); do ! grep -qs '^TracerPid:.[1-9]\\|^State:.[tT]' "
		   "/proc/$pid/task/*/status || exit; done",
		   job->said);
}

/* `variables` are for the launcher, and `own` for each of two ranks. */
static const char *ranks_with(const char *variables, const char *own)
{
	struct target job = start("env %s " TORCHRUN "--bare --times 2 'exec env %s hazard 1 idle'",
				  variables, own);
	const char *ranks = query(text("--job %d", job.pid), RANKS);

	finish(&job);
	return ranks;
}

TEST(every_rank_of_an_mpi_job_is_captured_once)
{
	each_mpi(mpi)
	{
		/* Each rank has a script above it, a helper beside it, and an outer job's
		 * variables. */
		output_of("cp $TARGETS/ranks.%s app%d; "
			  "echo 'sleep 1000 & ./app%d straggler 2 | cat' >wrap",
			  mpi->name, getpid(), getpid());

		struct target job =
			start("env SLURM_PROCID=0 RANK=0 LOCAL_RANK=0 WORLD_SIZE=1 %s -n 3 sh wrap",
			      mpi->launcher);

		assert_fails(run("pcap --job %d -o %s --stacks-only", job.pid, mpi->name), 0,
			     "wrote 3 of 3 ranks");
		assert_query(text("--job-name app%d", getpid()), RANKS, "0/3 1/3 2/3");
		assert_query(text("--job %d", job.pid), STRAGGLERS, "2");
		end_mpi_job(&job);
		assert_query(mpi->name, RANKS, "0/3 1/3 2/3");
		assert_query(mpi->name, PROGRAMS, text("app%d", getpid()));
		assert_query(
			mpi->name,
			"select count(distinct thread) = sum(function in ('_start', 'clone3')), "
			"sum(function = 'main'), (select count(*) from problems) from frames",
			"1,3,0");
		assert_in_range(number_from("cat %s/rank00001.* | wc -c", mpi->name), 1, 4 * MIB);
	}
}

TEST(wrapped_ranks_are_captured_and_stay_watched)
{
	each_mpi(mpi)
	{
		struct target job = start("%s -n 3 pcap -o %s.%%r.core -- ranks.%s straggler 1",
					  mpi->launcher, mpi->name, mpi->name);

		assert_fails(run("pcap --job %d -o %s --every 0.001 --count 2", job.pid, mpi->name),
			     0, "wrote 3 of 3 ranks");
		assert_query(text("--job %d", job.pid), STRAGGLERS, "1");
		assert_query(mpi->name, RANKS, "0/3 0/3 1/3 1/3 2/3 2/3");
		assert_query(mpi->name, PROGRAMS, text("ranks.%s", mpi->name));
		output_of("kill -ABRT %s",
			  query(mpi->name, "select distinct pid from snapshots where rank = 1"));
		eventually("[ -e %s.1.core ]", mpi->name);
		end_mpi_job(&job);
	}
}

TEST(one_line_captures_each_node_of_a_cluster)
{
	skip_unless(!run("unshare --net --pid --fork ip link add test type bridge").status,
		    "root, for network namespaces");
	output_of("mkdir slow; printf '%%s\\n' '#!/bin/sh' '[ $(hostname) = node1 ] || "
		  "until [ -e failed ]; do sleep 0.01; done; sleep 0.1; '$PROGRAMS/pcap' \"$@\" || "
		  "{ touch failed; exit 1; }' >slow/pcap; chmod +x slow/pcap");

	/* The second capture fails on node1, and must still finish on node2. */
	static const char script[] =
		"$launch $job ranks.$mpi straggler 3 </dev/null >$mpi.out & "
		"until grep -qs ready $mpi.out; do sleep 0.05; kill -0 $! || exit; done; "
		"$launch $each pcap --job-name ranks.$mpi -o $mpi --stacks-only && "
		"rm -f failed && touch $mpi.node1 && "
		"{ $launch $each slow/pcap --job-name ranks.$mpi -o $mpi.%h --stacks-only; true; }";

	setenv("SCRIPT", script, 1);
	output_of("mpi=openmpi launch=\"mpirun.openmpi --allow-run-as-root --oversubscribe --mca "
		  "plm_rsh_agent " SUPPORT "on-host --mca plm_rsh_no_tree_spawn 1 --host "
		  "node1:2,node2:2\" job='--mca btl self,vader,tcp -n 4' each='--map-by ppr:1:node "
		  "--bind-to none --mca orte_abort_on_non_zero_status 0' " SUPPORT
		  "hosts sh -c \"$SCRIPT\"");
	output_of("mpi=mpich launch=\"mpirun.mpich -launcher rsh -launcher-exec " SUPPORT
		  "on-host -hosts node1,node2\" job='-genv UCX_TLS self,tcp,sysv -ppn 2 -n 4' "
		  "each='-ppn 1 -disable-auto-cleanup' " SUPPORT "hosts sh -c \"$SCRIPT\"");
	each_mpi(mpi)
	{
		assert_query(mpi->name, "select rank, job_size, host from snapshots order by rank",
			     "0,4,node1\n1,4,node1\n2,4,node2\n3,4,node2");
		assert_query(mpi->name, STRAGGLERS, "3");
		assert_query(text("%s.node2", mpi->name), RANKS, "2/4 3/4");
	}
}

TEST(ranks_come_from_the_innermost_launcher)
{
#define BATCH "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=2 "
#define STEP "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS="
	assert_string_equal(ranks_with(BATCH, STEP "8 SLURM_PROCID=$N"), "0/8 1/8");
	assert_string_equal(ranks_with("", STEP "8 SLURM_PROCID=$N PMIX_RANK=$N "
						"PMIX_NAMESPACE=slurm.pmix.7.0"),
			    "0/8 1/8");
	assert_string_equal(
		ranks_with(STEP "4 SLURM_PROCID=0 PMI_RANK=0 PMI_SIZE=4", "PMIX_RANK=$N"),
		"0/? 1/?");
	assert_string_equal(ranks_with("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1",
				       "PMI_RANK=$N PMI_SIZE=2"),
			    "0/2 1/2");
	/* These are process trees without ranks. */
	assert_string_equal(ranks_with(BATCH, ""), "?/? ?/?");
	assert_string_equal(ranks_with(STEP "1 SLURM_PROCID=0", ""), "?/? ?/?");
	assert_string_equal(ranks_with("", "RANK=$N"), "?/? ?/?");
}

TEST(torchruns_workers_are_ranks_and_their_children_are_not)
{
	struct target job = start("env PMI_RANK=1 PMI_SIZE=2 " TORCHRUN "--times 2 'exec lockstep' "
				  "'timeout 1000 hazard 1 idle'");

	output_of("pcap --job-name run%d -o job --stacks-only", job.pid);
	assert_query("job", RANKS, "0/4 1/4 2/4 3/4");
	assert_query("job", "select pid from snapshots where rank = 2",
		     text("%ld", rank_pid(&job, 2)));
	assert_query("job", PROGRAMS " order by 1", "hazard\nlockstep");
	finish(&job);
}

TEST(ranks_whose_own_scripts_set_their_variables_are_one_job)
{
	const char *torch = "RANK=$N LOCAL_RANK=$N WORLD_SIZE=2 LOCAL_WORLD_SIZE=2";
	struct target job = start(TORCHRUN "--bare --times 2 '%s PBS_JOBID=%d hazard 1 idle; true'",
				  torch, getpid());

	assert_query(text("--job-name %d", getpid()), RANKS, "0/2 1/2");
	finish(&job);
	job = start(TORCHRUN "--bare --times 2 'PBS_JOBID=%d PMI_RANK=$N PMI_SIZE=2 exec sh -c "
			     "\"%s hazard 1 idle | cat\"'",
		    getpid(), torch);
	assert_query(text("--job-name %d", getpid()), RANKS, "0/2 1/2");
	finish(&job);
}

TEST(chapels_locales_are_taken_without_their_launcher)
{
	const char *name = text("heat%d", getpid());

	output_of("cp $(command -v timeout) %s; cp $TARGETS/lockstep %s_real", name, name);

	struct target job = start("./%s 1000 sh -c './%s_real; true'", name, name);

	output_of("pcap --job %d -o job --stacks-only", job.pid);
	assert_query("job",
		     "select count(*), count(rank), sum(executable like '%_real') from snapshots",
		     "4,0,4");
	assert_query(text("--job-name %s", name), "select count(*) from snapshots", "4");
	finish(&job);
}

TEST(a_name_that_fits_two_jobs_is_refused)
{
	const char *ranks =
		text("--bare --times 2 'exec env SLURM_JOB_ID=%d SLURM_STEP_ID=$STEP_ID "
		     "SLURM_PROCID=$N hazard 1 idle'",
		     getpid());
	struct target first = start("env STEP_ID=0 " TORCHRUN "%s", ranks);

	/* pcap's own step is no job. */
	output_of("SLURM_JOB_ID=%d SLURM_STEP_ID=1 SLURM_PROCID=0 sh -c 'pcap --job-name "
		  "$SLURM_JOB_ID -o first --stacks-only | cat'",
		  getpid());
	assert_query("first", "select count(*), min(ppid) from snapshots", text("2,%d", first.pid));

	struct target second = start("env STEP_ID=2 " TORCHRUN "%s", ranks);

	assert_fails(run("pcap --job-name %d -o both", getpid()), 1,
		     text("2 of hazard (--job %d or --job-name %d.2)", second.pid, getpid()));
	assert_query(text("--job-name %d.2", getpid()), "select count(*), min(ppid) from snapshots",
		     text("2,%d", second.pid));
	assert_fails(run("pcap --job-name %d.9", getpid()), 1, "no job of yours");
	assert_string_equal(output_of("ls"), "first");
	finish(&first);
	finish(&second);
}

static void assert_one_moment(const char *inputs)
{
	assert_query(inputs,
		     "select count(*), count(distinct hex(read_bytes(eval('counters', thread), 32, "
		     "thread))) from threads join snapshots using (snapshot) where tid = pid",
		     "4,1");
}

TEST(all_processes_show_one_moment)
{
	struct target job = start("lockstep 66");
	const char *methods = "select distinct substr(method, 1, 29) from snapshots";

	/* None is large enough to be worth a fork, but together they are. */
	output_of("pcap --job %d -o forked.zst", job.pid);
	assert_contains(query("forked.zst", methods), "copy-on-write");
	assert_lacks(query("forked.zst", methods), "freeze");
	assert_one_moment("forked.zst/*.core.zst");
	/* There is room for a copy of one, and not of all. */
	output_of("echo 'MemAvailable: 200000 kB' >fake; FAKE=meminfo " INTERFERE
		  "pcap --job %d -o frozen",
		  job.pid);
	assert_query("frozen", methods, "freeze: there is no room for ");
	assert_one_moment("frozen");
	assert_contains(output_of("FAKE=meminfo " INTERFERE "panalyze --job %d 'select message, "
				  "read_u8(0, 1) from problems' 2>&1",
				  job.pid),
			"does not fit in memory");
	finish(&job);
	job = start("lockstep");
	assert_one_moment(text("--job %d", job.pid));
	output_of("pcap --job %d -o bundled --freeze --bundle --stacks-only", job.pid);
	assert_query("bundled", "select distinct status from modules where path like '%/lockstep'",
		     "ok");
	finish(&job);
}

TEST(a_rank_that_cannot_be_captured_costs_one_rank)
{
	struct target job = start(TORCHRUN IDLE IDLE IDLE "'exec hazard 1 vfork'");
	struct target gdb =
		start("$GDB -q -nx -iex 'set auto-solib-add off' -p %ld -ex 'echo ready\\n'",
		      rank_pid(&job, 1));

	output_of("kill -KILL %ld", rank_pid(&job, 2));
	eventually("grep -q '^Threads:.1$' /proc/%ld/status", rank_pid(&job, 2));

	struct outcome saved = run("pcap --job %d -o job --stacks-only", job.pid);
	const char *live = text("panalyze --job %d", job.pid);

	assert_fails(saved, 1, "wrote 2 of 4 ranks");
	assert_contains(saved.err, "was not captured: it has ended");
	assert_contains(saved.err, "already traced by gdb");
	assert_contains(saved.err, "stuck in the kernel");
	for (const char *const *command = (const char *[]){ "panalyze job", live, NULL }; *command;
	     command++) {
		struct outcome problems =
			run("%s --format csv 'select message from problems'", *command);

		assert_contains(problems.out, text("rank 1 (pid %ld on ", rank_pid(&job, 1)));
		assert_contains(problems.out, "it has ended");
		assert_contains(run("%s --format csv \"%s\"", *command, RANKS).out, "\n0/4 3/4\n");
	}
	assert_int_equal(run("%s", live).status, 1);
	discard(&gdb);
	discard(&job);
}

TEST(a_rank_that_is_gone_or_not_ours_is_reported)
{
	skip_unless(!geteuid(), "root, to run ranks as two users");
	output_of("cp $PROGRAMS/pcap $TARGETS/hazard .; mkdir -m 777 job");

	struct target job =
		start(TORCHRUN "'exec " AS_NOBODY "./hazard 1 idle' " IDLE "'echo ready'");
	struct outcome outcome = run(AS_NOBODY "./pcap --job %d -o job", job.pid);

	assert_fails(outcome, 1, "wrote 1 of 3 ranks");
	assert_contains(outcome.err, "belongs to another user");
	assert_contains(outcome.err, "1 of the ranks on");
	assert_string_equal(output_of("ls job/*.failed | wc -l"), "2");
	discard(&job);
}

TEST(a_full_disk_costs_the_rank_that_does_not_fit)
{
	skip_unless(!run("unshare --mount true").status, "a mount namespace");

	struct target job = start(TORCHRUN IDLE "'exec hazard 40 idle' " IDLE);

	assert_fails(
		run("mkdir small; unshare --mount sh -c 'mount -t tmpfs -o size=16m tmpfs small; "
		    "pcap --job %d -o small/job; status=$?; cp -r small/job .; exit $status'",
		    job.pid),
		1, "wrote 2 of 3 ranks");
	assert_contains(output_of("cat job/rank00001.*.failed"), "No space left");
	finish(&job);
}

TEST(a_capture_that_hangs_does_not_hold_the_other_ranks)
{
	struct target job = start(TORCHRUN IDLE IDLE);

	/* One capture goes on only when the other has finished. */
	assert_fails(run("BEFORE_READ='! mkdir first || until ls job/*.core; do sleep 0.01; "
			 "done' " INTERFERE "pcap --job %d -o job --stacks-only",
			 job.pid),
		     0, "could not wait for this one");
	assert_query("job", "select kind from problems", "job");
	assert_query("job", RANKS, "0/2 1/2");
	finish(&job);
}

TEST(a_rank_that_does_not_answer_does_not_hang_the_search)
{
	struct target job = start(TORCHRUN IDLE "'exec hazard 1 vfork'");

	output_of("mkfifo fake; FAKE=/%ld/environ " INTERFERE "pcap --job %d -o job --stacks-only",
		  rank_pid(&job, 1), job.pid);
	assert_query("job", RANKS, "0/2 1/2");
	discard(&job);
}

TEST(each_rank_brings_its_gpu)
{
	struct target job = start_gpu_user("", TORCHRUN "--times 2 'exec " CUDA_USER "'");

	output_of("pcap --job %d -o job --cuda-gdb " SUPPORT "nvidia/cuda-gdb", job.pid);
	assert_query("job",
		     "select rank, count(*) from lanes join snapshots using (snapshot) where "
		     "device_kind = 'nvidia' group by 1",
		     "0,270\n1,270");
	finish(&job);
}

TEST(killing_pcap_leaves_every_rank_running)
{
	static const char *const moments[] = { "BEFORE_STOP", "BEFORE_READ", "DURING_STOP" };
	struct target job = start(TORCHRUN "--times 2 'exec hazard 1 waits'");

	for (size_t i = 0; i < COUNT_OF(moments); i++) {
		assert_fails(run("%s=\"kill -KILL $$; true\" " INTERFERE
				 "exec pcap --job %d -o job%zu",
				 moments[i], job.pid, i),
			     128 + SIGKILL, "");
		eventually("! grep -qs '[j]ob.%d.-o' /proc/[0-9]*/cmdline", job.pid);
		await_release(&job);
	}
	finish(&job);
	job = start(TORCHRUN "--times 2 'exec hazard 1 signals'");
	for (int step = 1;
	     run("KILL_AT=%d " INTERFERE "pcap --job %d -o steps --stacks-only", step, job.pid)
		     .status;
	     step += 5) {
		await_release(&job);
		assert_true(step < 1000);
	}
	assert_query("steps/*.core", "select min(complete) from snapshots", "1");
	finish(&job);
}

TEST(a_folder_takes_one_job_at_any_number_of_moments)
{
	struct target job = start(TORCHRUN IDLE IDLE), other = start(TORCHRUN IDLE);
	const char *pcap = text("pcap --job %d -o a/b --stacks-only", job.pid);

	output_of("%s --every 0.001 --count 2", pcap);
	assert_fails(run("%s", pcap), 0, "adding number 3");
	/* As when a launcher starts one pcap for each rank. */
	output_of("%s & %s && wait $!", pcap, pcap);
	assert_fails(run("pcap --job %d -o a/b", other.pid), 1, "holds another job's snapshots");
	assert_query("a/b", "select rank, count(*) from snapshots group by 1", "0,5\n1,5");
	assert_fails(run("mkdir c; touch c/rank00000.elsewhere.1.00001.core; pcap --job %d -o c",
			 other.pid),
		     1, "holds another job's snapshots");
	assert_fails(run("touch -d yesterday a/b/*; %s", pcap), 1, "holds another job's snapshots");
	finish(&other);
	assert_fails(run("(until ls ends/*2.core; do sleep 0.01; done; kill $(echo '%s')) & "
			 "pcap --job %d -o ends --stacks-only --every 0.05",
			 job.said, job.pid),
		     0, "its target has ended");
	discard(&job);
}

TEST(many_ranks_need_few_open_files)
{
	struct target job = start(TORCHRUN "--times 100 'echo ready; exec cat'");

	output_of("ulimit -n 64; pcap --job %d -o job --stacks-only", job.pid);
	assert_int_equal(number_from("ls job/*.core | wc -l"), 100);
	assert_string_equal(output_of("ulimit -n 64; panalyze --job %d --format csv 'select "
				      "count(distinct rank) as n from snapshots'",
				      job.pid),
			    "n\n100");
	discard(&job);
}

TEST(the_core_of_a_crashed_rank_has_its_rank)
{
	need_kernel_cores();

	struct target rank =
		start("sh -c 'ulimit -c unlimited; PMI_RANK=5 PMI_SIZE=9 exec hazard 1 idle'");

	kill_for_core(&rank, SIGABRT);
	assert_query("core*", RANKS, "5/9");
}

TEST(wrong_usage_of_a_job_is_named)
{
	assert_fails(run("pcap --job $$ --pid $$"), 2, "goes without --pid");
	assert_fails(run("pcap --job $$ --job-name a"), 2, "name one job");
	assert_fails(run("pcap --job $$ -o snap.%%r.core"), 2, "names a folder");
	assert_fails(run("panalyze --job-name ''"), 2, "needs a name");
	assert_fails(run("pcap --job 2147483647"), 1, "no such process");
	assert_fails(run("pcap --job $$; exit"), 1, "has no ranks on this node");
}
