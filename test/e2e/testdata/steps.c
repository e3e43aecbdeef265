// steps STEPS BYTES MICROSECONDS: each step computes, swaps a message with the next rank, and sums a number.
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	int rank, size, steps = atoi(argv[1]), bytes = atoi(argv[2]);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	char *out = calloc(bytes, 1), *in = calloc(bytes, 1);
	for (int step = 0; step < steps; step++) {
		double sum, until = MPI_Wtime() + atof(argv[3]) / 1e6;
		while (MPI_Wtime() < until) {
		}
		MPI_Sendrecv(out, bytes, MPI_CHAR, (rank + 1) % size, 0, in, bytes, MPI_CHAR, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Allreduce(&until, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	}
	return MPI_Finalize();
}
