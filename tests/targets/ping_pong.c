/* ping_pong BYTES ROUNDS: prints the seconds that one round trip between two ranks takes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);

	int size = (int)strtol(argv[1], NULL, 10), rounds = (int)strtol(argv[2], NULL, 10);
	char *message = calloc(1, (size_t)size);
	double start = 0;

	for (int round = -rounds / 10; round < rounds; round++) {
		if (!round)
			start = MPI_Wtime();
		if (!rank)
			MPI_Send(message, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
		MPI_Recv(message, size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		if (rank)
			MPI_Send(message, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
	}
	if (!rank)
		printf("%g\n", (MPI_Wtime() - start) / rounds);
	free(message);
	return MPI_Finalize();
}
