/* Three small programs in one launch, written apart from autotune's own workload program:
 * a solver's halo exchange, a bulk gather, and a chatter of small messages.
 * Prints "time NAME SECONDS" for each: the median of its steps. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int me, ranks;
static char *from, *to;

static void swap(int bytes)
{
	int below = (me + ranks - 1) % ranks, above = (me + 1) % ranks;
	MPI_Request pending[4];
	MPI_Irecv(to, bytes, MPI_CHAR, below, 1, MPI_COMM_WORLD, pending);
	MPI_Irecv(to + bytes, bytes, MPI_CHAR, above, 2, MPI_COMM_WORLD, pending + 1);
	MPI_Isend(from, bytes, MPI_CHAR, above, 1, MPI_COMM_WORLD, pending + 2);
	MPI_Isend(from + bytes, bytes, MPI_CHAR, below, 2, MPI_COMM_WORLD, pending + 3);
	MPI_Waitall(4, pending, MPI_STATUSES_IGNORE);
}

static void sum(void)
{
	double mine = me, all;
	MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void halo(void)
{
	for (int bytes = 8 << 10; bytes <= 512 << 10; bytes *= 4) {
		swap(bytes);
		sum();
		sum();
	}
}

static void gather(void) { MPI_Gather(from, 2000000, MPI_CHAR, to, 2000000, MPI_CHAR, 0, MPI_COMM_WORLD); }

static void small(void)
{
	for (int i = 0; i < 50; i++) {
		swap(200);
		sum();
	}
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static void run(const char *name, void (*step)(void))
{
	enum { WARM = 4, STEPS = 31 };
	double times[WARM + STEPS];
	for (int i = 0; i < WARM + STEPS; i++) {
		double start = MPI_Wtime();
		step();
		MPI_Barrier(MPI_COMM_WORLD);
		times[i] = MPI_Wtime() - start;
	}
	qsort(times + WARM, STEPS, sizeof *times, ascending);
	if (me == 0)
		printf("time %s %.9f\n", name, times[WARM + STEPS / 2]);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &me);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	from = calloc(2, 2000000);
	to = calloc(ranks + 1, 2000000);
	run("halo", halo);
	run("gather", gather);
	run("small", small);
	MPI_Finalize();
	return 0;
}
