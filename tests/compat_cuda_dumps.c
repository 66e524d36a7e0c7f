/* Our answers beside those of the real cuda-gdb, which $CUDA_GDB names. It needs no GPU for this.
 */
#include "tests/support/harness.h"

#define DATA "$SOURCE/tests/data/nvidia/"

static const char *compare(const char *dump, int every)
{
	return output_of("python3 $SOURCE/tests/support/compare_with_cuda_gdb.py %s %d", dump,
			 every);
}

TEST(every_lane_of_the_sample_dumps_agrees)
{
	output_of("for name in hang-G-r580 hang-G-r615 fault-G-r580; do xz -dc " DATA
		  "synthetic-$name.nvcudmp.xz >$name; done");
	assert_contains(compare("hang-G-r580", 1), "270 lanes, 7290 registers, 3240 values");
	assert_contains(compare("hang-G-r615", 1), "270 lanes, 7290 registers, 3240 values");
	assert_contains(compare("fault-G-r580", 1), "7110 registers, 3180 values");
}

TEST(a_lane_at_every_instruction_of_a_recursive_kernel_agrees)
{
	output_of("python3 $SOURCE/tests/support/cuda_dump.py kinds.dump " DATA
		  "kinds-G.cubin --depth 3");
	assert_contains(compare("kinds.dump", 1), "16896 registers, 6897 values");
}

TEST(cuda_gdb_opens_what_is_extracted)
{
	const char *command =
		output_of("panalyze " DATA "synthetic-fault-G-r580.nvcudmp.xz --extract out");

	assert_contains(output_of("$CUDA_GDB %s -nx -batch -ex bt", command + strlen("cuda-gdb")),
			"leaf (in=0x7f2000200000, idx=225)");
}
