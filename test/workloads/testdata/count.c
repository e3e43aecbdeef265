/* Preloaded, this appends to $COUNT_FILE the bytes that each rank sent within its node, and to other nodes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { PPN = 8 };
static double bytes[2];

int MPI_Isend(const void *from, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request)
{
	int me, size;
	MPI_Comm_rank(comm, &me);
	MPI_Type_size(type, &size);
	bytes[me / PPN != peer / PPN] += (double)count * size;
	return PMPI_Isend(from, count, type, peer, tag, comm, request);
}

int MPI_Finalize(void)
{
	FILE *file = fopen(getenv("COUNT_FILE"), "a");
	fprintf(file, "%.0f %.0f\n", bytes[0], bytes[1]);
	fclose(file);
	return PMPI_Finalize();
}
