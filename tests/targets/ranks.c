/* ranks WAY [RANK]...: ways for an MPI job to hang or fail. The ranks named are the odd ones. */
#include "common.h"

#include <mpi.h>

static volatile bool forever = true;
static int *volatile nowhere;
int iterations = 100;

static NOINLINE double compute(int rank)
{
	while (forever)
		usleep(100000); /* the straggler's line */
	return rank;
}

static NOINLINE void corrupt(int rank)
{
	*nowhere = rank; /* the crash's line */
}

static NOINLINE double reduce(double mine)
{
	double sum = 0;

	MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	return sum;
}

static NOINLINE void receive(int from)
{
	int message;

	MPI_Recv(&message, 1, MPI_INT, from, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	KEEP(message);
}

static NOINLINE void exchange(int rank, int size)
{
	MPI_Request request;
	int message;

	MPI_Irecv(&message, 1, MPI_INT, (rank + 1) % size, 7, MPI_COMM_WORLD, &request);
	if (rank % 2) {
		MPI_Waitall(1, &request, &(MPI_Status){ 0 }); /* the odd ranks' line */
		say("received on an odd rank");
	} else {
		MPI_Waitall(1, &request, &(MPI_Status){ 0 }); /* the even ranks' line */
		KEEP(message);
	}
}

static NOINLINE void poll_for_message(void)
{
	for (int arrived = 0; !arrived; usleep(100000))
		MPI_Iprobe(MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
}

static void slow_operator(void *in, void *out, int *count, MPI_Datatype *type)
{
	(void)in, (void)type;
	*(double *)out = compute(*count);
}

static NOINLINE void apply_operator(void)
{
	double in = 1, out = 1;
	MPI_Op slow;

	MPI_Op_create(slow_operator, 1, &slow);
	MPI_Reduce_local(&in, &out, 1, MPI_DOUBLE, slow);
	KEEP(out);
}

static void *announce_soon(void *unused)
{
	usleep(200000);
	say_ready();
	return unused;
}

int main(int argc, char **argv)
{
	int rank, size;
	bool odd = false;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	for (int i = 2; i < argc; i++)
		odd |= strtol(argv[i], NULL, 10) == rank;
	iterations += odd;
	MPI_Barrier(MPI_COMM_WORLD);
	if (!rank)
		pthread_detach(start_thread(announce_soon, NULL));

	const char *way = argc > 1 ? argv[1] : "";

	if (!strcmp(way, "waitall"))
		exchange(rank, size);
	if (odd && !strcmp(way, "poll"))
		poll_for_message();
	if (odd && !strcmp(way, "operator"))
		apply_operator();
	if (odd && !strcmp(way, "receive"))
		receive((rank + 1) % size);
	if (odd && (!strcmp(way, "crash") || !strcmp(way, "abort")))
		usleep(300000);
	if (odd && !strcmp(way, "crash"))
		corrupt(rank);
	if (odd && !strcmp(way, "abort"))
		MPI_Abort(MPI_COMM_WORLD, 3);
	KEEP(reduce(odd && !strcmp(way, "straggler") ? compute(rank) : 1));
	MPI_Finalize();
	return 0;
}
