/* Kernels on Intel's runtime for CPUs. $OPENCL is its prefix, and holds the SYCL compiler too. */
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
	assert_query("snap.core",
		     "select global_x, global_y from lanes where function = 'wait_for'", "0,0");
	discard(&target);
}

TEST(a_sycl_kernel_has_frames_variables_and_its_work_item)
{
	/* SYCL's last dimension is the device's first. */
	const char *sql = "select global_x, global_y, eval('doubled', thread), "
			  "eval('index.common_array[1]', thread, 1) "
			  "from lanes where function = 'wait_for'";

	output_of("$OPENCL/bin/icpx -fsycl -g -O0 --gcc-install-dir=$(dirname $(gcc "
		  "-print-libgcc-file-name)) --sysroot=/ "
		  "-I$OPENCL/include -L$OPENCL/lib -Wl,-rpath,$OPENCL/lib -o sycl "
		  "$SOURCE/tests/targets/sycl.cc");

	struct target target = start("env OCL_ICD_VENDORS=$OPENCL/etc/OpenCL/vendors "
				     "ONEAPI_DEVICE_SELECTOR='*:cpu' ./sycl");

	capture(&target, "--stacks-only");
	assert_query("snap.core", sql, "37,2,42,37");
	assert_query("snap.core",
		     "select line from frames where file like '%/sycl.cc' and function like "
		     "'%operator()'",
		     "23");
	assert_query(text("--pid %d", target.pid),
		     "select global_x from lanes where global_x not null", "37");
	discard(&target);
}
