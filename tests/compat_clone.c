/* A whole build from nothing, which is too long for `make test`. */
#include "tests/support/harness.h"

TEST(what_a_clone_installs_works_once_the_clone_is_gone)
{
	skip_unless(!run("git -C $SOURCE rev-parse HEAD").status, "a git checkout");
	output_of("git clone -q file://$SOURCE clone && cp $TARGETS/deadlock .");
	/* In steps, since the harness gives a command only so long. */
	while (run("MAKEFLAGS= timeout 100 make -s -j$(nproc) -C clone").status == 124)
		continue;
	output_of("MAKEFLAGS= make -s -C clone install PREFIX=$PWD/prefix && rm -rf clone");

	const char *said =
		output_of("$SOURCE/tests/support/use-installed $PWD/prefix $PWD/prefix/lib");

	assert_contains(said, "2 threads wait for each other");
	assert_contains(said, "extension: deadlock\nSYNOPSIS\nSYNOPSIS");
}
