/* With MODULE, a library that uses MPI. Without, a program that loads it privately. */
#ifdef MODULE
#include <mpi.h>

int run(void) {
	MPI_Init(0, 0);
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}
#else
#include <dlfcn.h>

int main(int argc, char **argv) {
	int (*run)(void) = (int (*)(void))dlsym(dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL), "run");
	return run();
}
#endif
