/* Passes 4 MiB between two ranks, then waits for ever if given an argument. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static char buffer[4 << 20];

int main(int argc, char **argv) {
	int rank;
	char host[64];
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Sendrecv_replace(buffer, sizeof buffer, MPI_CHAR, !rank, 0, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	gethostname(host, sizeof host);
	printf("rank %d on %s\n", rank, host);
	fflush(stdout);
	while (argc > 1)
		pause();
	return MPI_Finalize();
}
