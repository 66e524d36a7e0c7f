/* Reads on this machine the snapshots in $KEPT, which guest.c took of the programs in $THEIRS. */
#include "tests/support/e_server.h"

/* Returns panalyze's arguments for it. */
static const char *unpack(const char *file, const char *program)
{
	skip_unless(!run("test -e $KEPT/%s", file).status, text("the guest to have kept %s", file));
	output_of("%s -dc $KEPT/%s >snap.core", strstr(file, ".xz") ? "xz" : "zstd", file);
	return text("snap.core --sysroot $ROOT --exe $THEIRS/%s", program);
}

static const char *gdb_says(const char *program, const char *command)
{
	struct outcome outcome = run(
		"gdb-multiarch -batch -nx -iex \"set sysroot $ROOT\" $THEIRS/%s snap.core -ex '%s'",
		program, command);

	assert_lacks(outcome.err, "Unexpected size");
	return outcome.out;
}

TEST(a_deadlock_reads_as_in_gdb)
{
	static const char *const files[] = { "deadlock.zst", "stacks.zst" };

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		const char *inputs = unpack(files[i], "deadlock");
		const char *seen = gdb_says("deadlock", "thread apply all bt");

		assert_query(inputs, "select kind from findings", "deadlock");
		/* On ARM, gdb finds no way out of a stripped pthread_mutex_lock. */
		assert_contains(seen, query(inputs, "select 'common.h:' || line from frames where "
						    "function = 'stay_until_released'"));
		assert_query(inputs, "select value from variables where name = 'amount' order by 1",
			     "12\n50");
		if (strcmp(query(inputs, "select arch from snapshots"), "arm") != 0)
			assert_contains(seen, "amount=50");
	}
}

TEST(a_crash_reads_as_in_gdb)
{
	assert_query(unpack("crash.zst", "failing"),
		     "select function, fault_address from lanes, snapshots where thread = 1",
		     "corrupt,0x40");
	assert_contains(gdb_says("failing", "bt"), "SIGSEGV");
	assert_contains(gdb_says("failing", "bt"), "corrupt (");
}

TEST(vector_registers_read_as_in_gdb)
{
	bool is_arm = !strcmp(query(unpack("registers.xz", "hazard"), "select arch from snapshots"),
			      "arm");

	assert_contains(gdb_says("hazard", is_arm ? "p/x $d7" : "p/x $v7.d.u[1]"),
			"= 0x2222222222222222");
}

TEST(scalable_registers_read_as_in_gdb)
{
	unpack("scalable.xz", "scalable");
	assert_contains(gdb_says("scalable", "thread apply 2 p $z3.b.u[31] + 100 * $vg"), "= 431");
	assert_contains(gdb_says("scalable", "thread apply 2 bt"), "start_spinning");
}

TEST(a_chip_has_every_register_frame_and_value)
{
	unpack("chip.zst", "");
	assert_string_equal(output_of("python3 $SOURCE/tests/support/compare_epiphany.py " CHIP_DATA
				      "image snap.core"),
			    "1696 registers, 16 cores, 51 frames, 199 values");
}
