/* Integrates 4/(1+x^2) with MPI ranks and OpenMP threads. The work is the same however the cores are shared out. */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>

enum { STEPS = 200, POINTS = 200000 };

int main(int argc, char **argv) {
	int provided, rank, ranks;
	double pi = 0;
	MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	double start = MPI_Wtime();
	for (int step = 0; step < STEPS; step++) {
		double own = 0;
#pragma omp parallel for reduction(+ : own)
		for (int i = rank; i < POINTS; i += ranks) {
			double x = (i + 0.5) / POINTS;
			own += 4 / (1 + x * x) / POINTS;
		}
		MPI_Allreduce(&own, &pi, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	}
	if (rank == 0) printf("%d ranks of %d threads: pi = %.6f in %g s\n", ranks, omp_get_max_threads(), pi, MPI_Wtime() - start);
	return MPI_Finalize();
}
