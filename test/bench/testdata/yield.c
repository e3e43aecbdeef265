/* Preloaded, this makes a library that only spins give up its core when its sockets have nothing,
 * as Open MPI does with mpi_yield_when_idle. Six ranks can then share two cores. */
#define _GNU_SOURCE
#include <sched.h>
#include <sys/epoll.h>

int epoll_wait(int fd, struct epoll_event *events, int most, int timeout)
{
	int ready = epoll_pwait(fd, events, most, timeout, 0);
	if (ready == 0 && timeout == 0)
		sched_yield();
	return ready;
}
