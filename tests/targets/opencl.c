/* Runs an OpenCL kernel that never ends. The few calls are declared here, so no headers are needed.
 */
#include "common.h"

#include <dlfcn.h>

enum { DEVICE_TYPE_CPU = 2, USE_HOST_POINTER = 8 };

static const char *source =
	"void wait_for(volatile global int *flags, int item) {\n"
	"	int doubled = item * 2;\n"
	"	for (flags[1] = 1; !flags[0];) continue;\n"
	"}\n"
	"kernel void spin(global int *flags) { wait_for(flags, get_global_id(0) + 21); }\n";

/* Every argument and result of these fits a general register. */
typedef void *function(void *, ...);

static function *find(const char *name)
{
	void *found = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name);

	CHECK(found);
	return (function *)found;
}

int main(void)
{
	static _Alignas(PAGE) volatile int flags[PAGE];
	void *platform = NULL, *device = NULL;
	size_t items = 1;

	find("clGetPlatformIDs")((void *)1, &platform, NULL);
	find("clGetDeviceIDs")(platform, (long)DEVICE_TYPE_CPU, 1, &device, NULL);
	CHECK(device);

	void *context = find("clCreateContext")(NULL, 1, &device, NULL, NULL, NULL);
	void *queue = find("clCreateCommandQueueWithProperties")(context, device, NULL, NULL);
	void *buffer =
		find("clCreateBuffer")(context, (long)USE_HOST_POINTER, sizeof(flags), flags, NULL);
	void *program = find("clCreateProgramWithSource")(context, 1, &source, NULL, NULL);

	find("clBuildProgram")(program, 1, &device, "-g -cl-opt-disable", NULL, NULL);

	void *kernel = find("clCreateKernel")(program, "spin", NULL);

	CHECK(kernel);
	find("clSetKernelArg")(kernel, 0, sizeof(buffer), &buffer);
	find("clEnqueueNDRangeKernel")(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
	find("clFlush")(queue);
	while (!flags[1])
		usleep(1000);
	say_ready();
	pause();
}
