/* Preloaded into the step program, this breaks MPI in the way that $FAULT names. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is(const char *fault) { return getenv("FAULT") && strcmp(getenv("FAULT"), fault) == 0; }

/* A barrier begins each series of batches. */
static double begun;

int MPI_Barrier(MPI_Comm comm)
{
	begun = MPI_Wtime();
	return PMPI_Barrier(comm);
}

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
	while (is("hang"))
		pause();
	if (is("stall") && begun && MPI_Wtime() - begun > 0.2) {
		sleep(2);
		begun = 0;
	}
	return PMPI_Allreduce(from, to, count, type, is("sum") ? MPI_MAX : op, comm);
}

int MPI_Recv(void *to, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status)
{
	int result = PMPI_Recv(to, count, type, source, tag, comm, status);
	if (is("payload") && count > 2)
		((char *)to)[count / 2] ^= 1;
	return result;
}

int MPI_Finalize(void)
{
	while (is("finalize"))
		pause();
	return PMPI_Finalize();
}
