// Work-item 37 of a SYCL kernel waits for ever.
#include <cstdio>
#include <sycl/sycl.hpp>
#include <unistd.h>

static void wait_for(volatile int *flags, int seed)
{
	int doubled = seed * 2;

	for (flags[1] = 1; !flags[0];)
		continue;
	flags[2] = doubled;
}

int main()
{
	sycl::queue queue;
	volatile int *flags = sycl::malloc_shared<int>(3, queue);

	flags[0] = flags[1] = 0;
	queue.parallel_for(sycl::range<2>(4, 64), [=](sycl::id<2> index) {
		if (index[0] == 2 && index[1] == 37)
			wait_for(flags, 21);
	});
	while (!flags[1])
		usleep(1000);
	std::puts("ready");
	std::fflush(stdout);
	pause();
}
