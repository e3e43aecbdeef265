/* A mix of broadcasts and allreduces, written apart from autotune's own workload program, and at other sizes.
 * Prints "time NAME-BYTES SECONDS" for each: the median time of a call, in a loop that ends in a barrier. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv)
{
	static const int sizes[] = {16, 800, 6000, 48000, 200000, 1000000};
	enum { SIZES = sizeof sizes / sizeof *sizes, LOOPS = 4 };
	double *from = calloc(1, sizes[SIZES - 1]), *to = calloc(1, sizes[SIZES - 1]);
	int me;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &me);
	for (int sums = 0; sums < 2; sums++)
		for (int s = 0; s < SIZES; s++) {
			int calls = 1 + 200000 / (sizes[s] + 2000);
			double times[LOOPS];
			for (int loop = 0; loop < LOOPS; loop++) {
				double start = MPI_Wtime();
				for (int i = 0; i < calls; i++)
					if (sums)
						MPI_Allreduce(from, to, sizes[s] / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
					else
						MPI_Bcast(from, sizes[s] / 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);
				MPI_Barrier(MPI_COMM_WORLD);
				times[loop] = (MPI_Wtime() - start) / calls;
			}
			qsort(times + 1, LOOPS - 1, sizeof *times, ascending); /* the first loop warms up */
			if (me == 0)
				printf("time %s-%d %.9f\n", sums ? "allreduce" : "broadcast", sizes[s], times[LOOPS / 2]);
		}
	fflush(stdout);
	usleep(50000); /* MPICH 4.0 over UCX can hang if the ranks finalize too close to their last call */
	MPI_Finalize();
	return 0;
}
