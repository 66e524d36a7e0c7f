/* The examples in the README and the manual. */
#include "tests/support/mpi.h"

#define DUMPS "$SOURCE/tests/data/nvidia/synthetic-"

TEST(the_examples_run)
{
	struct target job = start("%s -n 3 ranks.mpich straggler 1", mpi_libraries[1].launcher);

	eventually("rm -rf DIR; pcap --job %d --stacks-only -o DIR && panalyze DIR -q findings | "
		   "grep -q 'rank 1 is in compute'",
		   job.pid);
	end_mpi_job(&job);
	snapshot_of("omp_truth.gcc-O2 tasks");
	output_of("mv snap.core tasks.core; ln -s DIR cores; ln -s DIR nodes; ln -s snap.core "
		  "crash.0.core; ln -s $TARGETS/omp_deadlock.gcc-O2 "
		  "program; "
		  "ln -s " DUMPS "hang-G-r580.nvcudmp.xz gpu.core; ln -s " DUMPS
		  "fault-G-r580.nvcudmp.xz fault.core; "
		  "ln -s gpu.core core_1798908105_node7_1234.nvcudmp; ln -s snap.core core.1234; "
		  "ln -s snap.core job.core; ln -s snap.core chip.core; "
		  "tar xf $SOURCE/tests/data/chapel/synthetic.tar.xz halo14; mv halo14 E1; "
		  "mkdir shared; panalyze DIR --db shared/node.db --tables ranks,stacks; "
		  "cc -D_GNU_SOURCE -g -pthread -o app $SOURCE/tests/targets/crash.c");

	struct target target = start("omp_deadlock.gcc-O2");

	eventually(
		"pcap --pid %d -o snap.core && panalyze snap.core -q findings | grep -q deadlock",
		target.pid);
	assert_in_range(number_from("python3 $SOURCE/tests/support/examples.py %d "
				    "$SOURCE/README.md $SOURCE/docs/*.md",
				    target.pid),
			110, 1000);
	finish(&target);
}

TEST(the_readme_shows_real_output)
{
	output_of(
		"cp $SOURCE/tests/targets/omp_deadlock.c $SOURCE/tests/targets/*common.h .; gcc "
		"-D_GNU_SOURCE -O2 -g -fopenmp -ffile-prefix-map=$PWD=. -o program omp_deadlock.c");

	struct target target = start("./program");

	eventually("pcap --pid %d -o snap.core && panalyze snap.core | grep -q ^deadlock",
		   target.pid);
	finish(&target);

	const char *shown = output_of(
		"sed -n '/^    finding /,/^[^ ]/{/^[^ ]/d;s/^    //;p}' $SOURCE/README.md");

	assert_contains(shown, "waits for lock savings");
	assert_contains(output_of("panalyze snap.core"), shown);
}

TEST(every_link_leads_somewhere)
{
	assert_string_equal(
		output_of("cd $SOURCE; for page in README.md docs/*.md; do grep -o "
			  "'](\\([^)]*\\))' $page | tr -d '()]' | grep -v '^http' | while IFS='#' "
			  "read -r file part; do "
			  "file=${file:+$(dirname $page)/$file}; test -e ${file:=$page} && { test "
			  "-z \"$part\" || "
			  "sed -n 's/^##* //p' $file | tr 'A-Z ' a-z- | tr -cd 'a-z0-9_\\n-' | "
			  "grep -qx -- $part; } || echo $page $file $part; done; done"),
		"");
}
