/* The MPI entry points. This text follows tally.c in one translation unit.
 *
 * Every argument of these calls is an integer or a pointer, and on amd64 and arm64 each takes one
 * word. So one wrapper that hands on MOST_ARGUMENTS words serves every call, in C and in each
 * Fortran binding, where all arguments are pointers and come in C's order. */
enum { MOST_ARGUMENTS = 13 };
typedef intptr_t word;
struct call { int fortran; word args[MOST_ARGUMENTS]; };
#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m
typedef int entry(WORDS);
typedef const struct call *call;

/* The shim is also preloaded into shells and ssh, which the MPI library's own dependencies can break.
 * With only weak references, the linker leaves that library out. Only call them: an address would
 * be bound before a program has loaded the library. */
#pragma weak PMPI_Comm_create_keyval
#pragma weak PMPI_Comm_f2c
#pragma weak PMPI_Comm_get_attr
#pragma weak PMPI_Comm_group
#pragma weak PMPI_Comm_rank
#pragma weak PMPI_Comm_remote_group
#pragma weak PMPI_Comm_set_attr
#pragma weak PMPI_Comm_size
#pragma weak PMPI_Comm_test_inter
#pragma weak PMPI_Group_free
#pragma weak PMPI_Group_size
#pragma weak PMPI_Group_translate_ranks
#pragma weak PMPI_Request_f2c
#pragma weak PMPI_Type_f2c
#pragma weak PMPI_Type_size_x

static MPI_Comm world;

static int int_at(call c, int i) { return c->fortran ? *(MPI_Fint *)c->args[i] : (int)c->args[i]; }
static MPI_Comm comm_at(call c, int i) { return c->fortran ? PMPI_Comm_f2c(int_at(c, i)) : (MPI_Comm)c->args[i]; }

static MPI_Request request_at(call c, int i, int n) {
	return c->fortran ? PMPI_Request_f2c(((MPI_Fint *)c->args[i])[n]) : ((MPI_Request *)c->args[i])[n];
}

static uint64_t bytes_of(call c, int64_t count, int type) {
	MPI_Count size = 0;
	if (count > 0) PMPI_Type_size_x(c->fortran ? PMPI_Type_f2c(int_at(c, type)) : (MPI_Datatype)c->args[type], &size);
	return size > 0 ? (uint64_t)count * size : 0;
}

/* A count is nearly always followed by its type. */
static uint64_t bytes_at(call c, int count) { return bytes_of(c, int_at(c, count), count + 1); }

static int is_inter(MPI_Comm comm) {
	int inter;
	PMPI_Comm_test_inter(comm, &inter);
	return inter;
}

static int size_of(MPI_Comm comm) {
	int size;
	PMPI_Comm_size(comm, &size);
	return size;
}

static int copy_no_ranks(MPI_Comm comm, int key, void *extra, void *table, void *copy, int *copied) {
	(void)comm, (void)key, (void)extra, (void)table, (void)copy;
	*copied = 0;
	return MPI_SUCCESS;
}

static int free_ranks(MPI_Comm comm, int key, void *table, void *extra) {
	(void)comm, (void)key, (void)extra;
	free(table);
	return MPI_SUCCESS;
}

/* world_rank keeps its answers with the communicator, as rank + 2, since translating is slow. */
static int world_rank(MPI_Comm comm, int peer) {
	if (peer == MPI_PROC_NULL) return NOBODY;
	if (peer < 0) return UNKNOWN;
	if (comm == world) return peer;
	int *table, found, size, translated;
	PMPI_Comm_get_attr(comm, ranks_key, &table, &found);
	if (found && table[peer]) return table[peer] - 2;
	MPI_Group group, all;
	if (is_inter(comm)) PMPI_Comm_remote_group(comm, &group);
	else PMPI_Comm_group(comm, &group);
	PMPI_Comm_group(world, &all);
	PMPI_Group_size(group, &size);
	PMPI_Group_translate_ranks(group, 1, &peer, all, &translated);
	PMPI_Group_free(&group);
	PMPI_Group_free(&all);
	if (translated == MPI_UNDEFINED) translated = UNKNOWN;
	if (!found && (table = calloc(size, sizeof *table))) PMPI_Comm_set_attr(comm, ranks_key, table);
	if (table) table[peer] = translated + 2;
	return translated;
}

static int peer_at(call c, int comm) { return world_rank(comm_at(c, comm), int_at(c, 3)); }
static void sent(call c, int comm, int blocking) { count_message(peer_at(c, comm), bytes_at(c, 1), blocking); }

static void sent_alone(call c, int comm) {
	end_round();
	sent(c, comm, 0);
	end_round();
}

/* Persistent requests. A slot is taken over when the library reuses its handle, or all nearby are full. */
enum { PERSISTENT = 4096 };
static struct persistent { int used, to; MPI_Request request; uint64_t bytes; } persistent[PERSISTENT];

static struct persistent *slot_of(MPI_Request request) {
	struct persistent *p = NULL;
	for (unsigned i = 0; i < PROBES; i++) {
		p = &persistent[(((uint64_t)(word)request * UINT64_C(0x9e3779b97f4a7c15) >> 40) + i) % PERSISTENT];
		if (!p->used || p->request == request) break;
	}
	return p;
}

static void prepared(call c, int to) {
	MPI_Request request = request_at(c, 6, 0);
	*slot_of(request) = (struct persistent){1, to, request, bytes_at(c, 1)};
}

static void restarted(call c, int requests, int count) {
	for (int n = 0; n < count; n++) {
		MPI_Request request = request_at(c, requests, n);
		struct persistent *p = slot_of(request);
		if (p->used && p->request == request) count_message(p->to, p->bytes, 0);
		else unmodelled++;
	}
}

/* Each of these reads only arguments that are valid on this rank, with or without MPI_IN_PLACE. */
static uint64_t mean_block(call c, int counts, int type, MPI_Comm comm) {
	int64_t sum = 0;
	int size = size_of(comm);
	for (int n = 0; n < size; n++) sum += ((int *)c->args[counts])[n];
	return bytes_of(c, sum, type) / size;
}

static int is_root(call c, int root, MPI_Comm comm) {
	int me;
	PMPI_Comm_rank(comm, &me);
	return me == int_at(c, root);
}

static void count_collective(MPI_Comm comm, enum pattern pattern, uint64_t bytes, int holds_all) {
	int size = size_of(comm);
	forget_turns();
	if (size == 1) return;
	end_round();
	add(&collectives[pattern][bucket_of(bytes)], bytes);
	if (size < ranks) partial_collectives++;
	else if (holds_all && bytes) count_sync();
}

static void begin(call c) {
	(void)c;
#ifdef OPEN_MPI /* Its constant is an address. */
	world = PMPI_Comm_f2c(0);
#else
	world = MPI_COMM_WORLD;
#endif
	PMPI_Comm_rank(world, &rank);
	ranks = size_of(world);
	PMPI_Comm_create_keyval(copy_no_ranks, free_ranks, &ranks_key, NULL);
	started_at = nanoseconds(CLOCK_REALTIME);
	started = nanoseconds(CLOCK_MONOTONIC);
	recording = 1;
}

static void end(call c) {
	(void)c;
	write_record();
	recording = 0;
}

/* Some Fortran bindings call the C one, and libraries call themselves: only the outermost call counts. */
static __thread int nested __attribute__((tls_model("initial-exec")));

/* A caller that was loaded privately, as Python's modules are, must first make its libraries visible. */
static entry *find(const char *symbol, void *caller) {
	Dl_info from;
	if (!dlsym(RTLD_NEXT, symbol) && dladdr(caller, &from)) dlopen(from.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
	entry *found = (entry *)dlsym(RTLD_NEXT, symbol);
	if (!found) {
		fprintf(stderr, "autotune profile: no library of this program has %s\n", symbol);
		abort();
	}
	return found;
}

__attribute__((noinline)) static int intercept(call c, entry *next, void (*note)(call)) {
	int outermost = !nested++;
	if (outermost && recording && note == end) end(c);
	int timed = outermost && recording;
	if (timed) {
		pthread_mutex_lock(&lock);
		if (!threads_inside++) entered = nanoseconds(CLOCK_MONOTONIC);
		pthread_mutex_unlock(&lock);
	}
	const word *a = c->args;
	int result = next(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
	int done = c->fortran || result == MPI_SUCCESS;
	if (timed) {
		pthread_mutex_lock(&lock);
		int64_t now = nanoseconds(CLOCK_MONOTONIC);
		in_mpi += now - entered;
		entered = now;
		threads_inside--;
		if (done) note(c);
		pthread_mutex_unlock(&lock);
	} else if (outermost && done && note == begin) {
		begin(c);
	}
	nested--;
	return result;
}

#define ENTRY(symbol, fortran, note) \
	int wrap_##symbol(WORDS) __asm__(#symbol); \
	int wrap_##symbol(WORDS) { \
		static entry *next; \
		if (!next) next = find(#symbol, __builtin_return_address(0)); \
		return intercept(&(struct call){fortran, {a, b, c, d, e, f, g, h, i, j, k, l, m}}, next, note); \
	}

/* C; mpif.h and use mpi; use mpi_f08, without and with array descriptors. */
#define ENTRIES(Name, name, note) \
	ENTRY(MPI_##Name, 0, note) ENTRY(mpi_##name##_, 1, note) ENTRY(mpi_##name##_f08_, 1, note) ENTRY(mpi_##name##_f08ts_, 1, note)

#define WRAP(Name, name, action) \
	static void note_##name(call c) { (void)c; action; } \
	ENTRIES(Name, name, note_##name)

#define TIMED(Name, name) WRAP(Name, name, )
#define WAIT(Name, name) WRAP(Name, name, end_round())
#define UNMODELLED(Name, name) WRAP(Name, name, unmodelled++)
#define SEND(Name, name, Iname, iname) \
	WRAP(Name, name, sent(c, 5, 1)) WRAP(Iname, iname, sent(c, 5, 0)) WRAP(Name##_init, name##_init, prepared(c, peer_at(c, 5)))

#define COUNT(at, pattern, bytes, holds_all) \
	MPI_Comm comm = comm_at(c, at); \
	if (is_inter(comm)) unmodelled++; else count_collective(comm, pattern, bytes, holds_all)
#define COLLECTIVE(Name, name, at, pattern, holds_all, bytes) \
	WRAP(Name, name, COUNT(at, pattern, bytes, holds_all)) WRAP(I##name, i##name, COUNT(at, pattern, bytes, 0))

ENTRIES(Init, init, begin)
ENTRIES(Init_thread, init_thread, begin)
ENTRIES(Finalize, finalize, end)

SEND(Send, send, Isend, isend)
SEND(Ssend, ssend, Issend, issend)
SEND(Bsend, bsend, Ibsend, ibsend)
SEND(Rsend, rsend, Irsend, irsend)
WRAP(Sendrecv, sendrecv, sent_alone(c, 10))
WRAP(Sendrecv_replace, sendrecv_replace, sent_alone(c, 7))
WRAP(Recv, recv, count_receive(peer_at(c, 5)))
WRAP(Irecv, irecv, forget_turns())
WRAP(Recv_init, recv_init, prepared(c, NOBODY))
WRAP(Start, start, restarted(c, 0, 1))
WRAP(Startall, startall, restarted(c, 1, int_at(c, 0)))

/* Name, where the communicator is, the pattern, whether no rank leaves before all have come, and the size. */
COLLECTIVE(Barrier, barrier, 0, ALLREDUCE, 1, 8)
COLLECTIVE(Allreduce, allreduce, 5, ALLREDUCE, 1, bytes_at(c, 2))
COLLECTIVE(Scan, scan, 5, BROADCAST, 0, bytes_at(c, 2))
COLLECTIVE(Exscan, exscan, 5, BROADCAST, 0, bytes_at(c, 2))
COLLECTIVE(Bcast, bcast, 4, BROADCAST, 0, bytes_at(c, 1))
COLLECTIVE(Reduce, reduce, 6, BROADCAST, 0, bytes_at(c, 2))
COLLECTIVE(Gather, gather, 7, GATHER, 0, bytes_at(c, is_root(c, 6, comm) ? 4 : 1))
COLLECTIVE(Gatherv, gatherv, 8, GATHER, 0, is_root(c, 7, comm) ? mean_block(c, 4, 6, comm) : bytes_at(c, 1))
COLLECTIVE(Scatter, scatter, 7, GATHER, 0, bytes_at(c, is_root(c, 6, comm) ? 1 : 4))
COLLECTIVE(Scatterv, scatterv, 8, GATHER, 0, is_root(c, 7, comm) ? mean_block(c, 1, 3, comm) : bytes_at(c, 5))
COLLECTIVE(Allgather, allgather, 6, ALLTOALL, 1, bytes_at(c, 4))
COLLECTIVE(Allgatherv, allgatherv, 7, ALLTOALL, 0, mean_block(c, 4, 6, comm))
COLLECTIVE(Alltoall, alltoall, 6, ALLTOALL, 1, bytes_at(c, 4))
COLLECTIVE(Alltoallv, alltoallv, 8, ALLTOALL, 0, mean_block(c, 5, 7, comm))
COLLECTIVE(Reduce_scatter, reduce_scatter, 5, ALLTOALL, 0, mean_block(c, 2, 3, comm))
COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, 5, ALLTOALL, 1, bytes_at(c, 2))

WAIT(Wait, wait) WAIT(Waitall, waitall) WAIT(Waitany, waitany) WAIT(Waitsome, waitsome)
TIMED(Test, test) TIMED(Testall, testall) TIMED(Testany, testany) TIMED(Testsome, testsome)
TIMED(Probe, probe) TIMED(Iprobe, iprobe) TIMED(Mprobe, mprobe) TIMED(Improbe, improbe) TIMED(Mrecv, mrecv) TIMED(Imrecv, imrecv)
TIMED(Comm_dup, comm_dup) TIMED(Comm_split, comm_split) TIMED(Comm_create, comm_create) TIMED(Cart_create, cart_create)
TIMED(Win_fence, win_fence) TIMED(Win_lock, win_lock) TIMED(Win_unlock, win_unlock) TIMED(Win_unlock_all, win_unlock_all)
TIMED(Win_flush, win_flush) TIMED(Win_flush_all, win_flush_all) TIMED(Win_complete, win_complete) TIMED(Win_wait, win_wait)

UNMODELLED(Put, put) UNMODELLED(Get, get) UNMODELLED(Accumulate, accumulate) UNMODELLED(Alltoallw, alltoallw)
UNMODELLED(Neighbor_alltoall, neighbor_alltoall) UNMODELLED(Neighbor_alltoallv, neighbor_alltoallv)
UNMODELLED(Neighbor_alltoallw, neighbor_alltoallw) UNMODELLED(Neighbor_allgather, neighbor_allgather)
UNMODELLED(Neighbor_allgatherv, neighbor_allgatherv)
