/*
 * kernels spin    even lanes spin until the input ends; the kernel must then finish correctly
 * kernels fault   one lane writes to no memory
  * kernels fail    likewise, and the program gives up when it hears of it
 * kernels         ends with 77 if there is no GPU
 */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/prctl.h>
#include <thread>
#include <unistd.h>

#define BLOCKS 2
#define THREADS 64

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			printf("harmed: line %d: %s\n", __LINE__, #condition);                     \
			exit(1);                                                                   \
		}                                                                                  \
	} while (0)

struct Board {
	volatile int stop, arrived[BLOCKS * THREADS], result[BLOCKS * THREADS];
};

__global__ void spin(Board *board)
{
	int id = blockIdx.x * blockDim.x + threadIdx.x;

	board->arrived[id] = 1;
	__threadfence_system();
	while (id % 2 == 0 && !board->stop)
		continue;
	board->result[id] = 3 * id + 1;
}

__global__ void fault(Board *board, int *nowhere)
{
	int id = blockIdx.x * blockDim.x + threadIdx.x;

	board->arrived[id] = 1;
	__threadfence_system();
	while (!board->stop)
		continue;
	if (id == 70)
		*nowhere = id;
}

int main(int argc, char **argv)
{
	bool failing = argc > 1 && !strcmp(argv[1], "fail");
	bool faulting = failing || (argc > 1 && !strcmp(argv[1], "fault"));
	Board *board;

	if (cudaHostAlloc(&board, sizeof(*board), cudaHostAllocMapped))
		return 77;
	if (argc < 2)
		return 0;
	memset((void *)board, 0, sizeof(*board));
	if (faulting)
		fault<<<BLOCKS, THREADS>>>(board, (int *)8);
	else
		spin<<<BLOCKS, THREADS>>>(board);
	CHECK(cudaGetLastError() == cudaSuccess);
	for (int id = 0; id < BLOCKS * THREADS; id++)
		while (!board->arrived[id])
			CHECK(cudaStreamQuery(0) == cudaErrorNotReady);
	board->stop = faulting;
	if (failing)
		CHECK(cudaDeviceSynchronize() == cudaSuccess);
	if (faulting) /* The driver learns of the fault while the host waits for the kernel. */
		std::thread(cudaDeviceSynchronize).detach();
	sleep(faulting);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	board->stop = 1;
	CHECK(cudaDeviceSynchronize() == cudaSuccess);
	for (int id = 0; id < BLOCKS * THREADS; id++)
		CHECK(board->result[id] == 3 * id + 1);
	puts("ok");
}
