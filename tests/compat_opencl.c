/* A kernel on Intel's OpenCL runtime for CPUs, which also runs SYCL. $OPENCL is its prefix. */
#include "tests/support/harness.h"

TEST(an_opencl_kernel_has_lines_and_variables)
{
	const char *sql = "select line, eval('doubled', thread, depth), eval('flags[1]', thread, "
			  "depth) from frames where function = 'wait_for'";

	output_of("cc -D_GNU_SOURCE -g -pthread -o opencl $SOURCE/tests/targets/opencl.c -ldl");

	struct target target = start("env LD_LIBRARY_PATH=$OPENCL/lib "
				     "OCL_ICD_VENDORS=$OPENCL/etc/OpenCL/vendors ./opencl");

	capture(&target, "");
	assert_query("snap.core", sql, "3,42,1");
	assert_query("snap.core",
		     "select count(*) from frames where broken is not null or function like "
		     "'%Kernel::RunGroup'",
		     "1");
	assert_query(text("--pid %d", target.pid),
		     "select line from frames where function = 'wait_for'", "3");
	discard(&target);
}
