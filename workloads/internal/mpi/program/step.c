/* Times one step of a workload, and checks every payload.
 *
 * Usage: step NODES PPN WINDOW_MICROSECONDS median|mean PATTERN:BYTES:COUNT:COMPUTE_NANOSECONDS...
 * Rank 0 prints "autotune-time INDEX PICOSECONDS_PER_OPERATION OPERATIONS" for each item.
 * All numbers are whole, so that no locale can change them. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* An item's time is the median of about this many batches, so a moment in which something else had
 * the processor does not count. Their mean also counts the stalls that a transport brings on itself. */
enum { BATCHES = 10, MOST_IN_BATCH = 1 << 24 };
/* The part of an item's time that is not kept. It ends slow start, lets the buffers grow,
 * and spends the burst that a traffic shaper allows an idle link. */
static const double warm_up = 0.25;
enum pattern { PINGPONG, EXCHANGE, SHIFT, STREAM, ALLREDUCE, BROADCAST, GATHER, ALLTOALL, OVERLAP, PATTERNS };
static const char *const names[PATTERNS] = {
	"pingpong", "exchange", "shift", "stream", "allreduce", "broadcast", "gather", "alltoall", "overlap"};

struct item {
	enum pattern pattern;
	int size;
	double count, compute, seconds;
	long operations;
};

static int rank, ranks, nodes, ppn, take_mean;
static unsigned sequence;
static unsigned char *out, *in;

/* The blocks that this rank sends and receives in one operation of the current item. */
static int sent, received, *senders;

static void fail(const char *what, const char *detail)
{
	fprintf(stderr, "autotune-error rank %d: %s%s\n", rank, what, detail);
	fflush(stderr);
	MPI_Abort(MPI_COMM_WORLD, 3);
	exit(3);
}

static void *allocate(size_t bytes)
{
	void *memory = calloc(bytes + 1, 1);
	if (!memory)
		fail("too little memory for the workload's messages", "");
	return memory;
}

static int neighbour(int step) { return (rank + ranks + step * ppn) % ranks; }
static int on_even_node(void) { return rank / ppn % 2 == 0; }
static int partner(void) { return on_even_node() ? (rank + ppn < ranks ? rank + ppn : -1) : rank - ppn; }

static void lay_out(enum pattern pattern)
{
	int i;
	sent = 1;
	received = 0;
	switch (pattern) {
	case PINGPONG:
	case STREAM:
		if (partner() >= 0 && (pattern == PINGPONG || !on_even_node()))
			senders[received++] = partner();
		break;
	case EXCHANGE:
	case OVERLAP:
		senders[received++] = neighbour(-1);
		senders[received++] = neighbour(1);
		sent = 2;
		break;
	case SHIFT:
		senders[received++] = neighbour(-1);
		break;
	case BROADCAST:
		if (rank != 0)
			senders[received++] = 0;
		break;
	case GATHER:
	case ALLTOALL:
		for (i = 0; i < ranks && (rank == 0 || pattern == ALLTOALL); i++)
			senders[received++] = i;
		sent = pattern == ALLTOALL ? ranks : 1;
		break;
	default:
		break;
	}
}

/* A block's ends change with every operation and are checked at once. The rest is checked after the timing. */
static unsigned char filling(int sender, int at) { return (unsigned char)(at + (at >> 8) * 7 + sender * 31 + 1); }
static unsigned char stamp(int sender, int block) { return (unsigned char)(sequence + sender * 17 + block * 5); }
static double term(int at) { return at % 7 + 1; }

static void fill(const struct item *item)
{
	int block, at;
	size_t size = item->size;
	if (item->pattern == ALLREDUCE) {
		for (at = 0; at < item->size / 8; at++)
			((double *)out)[at] = term(at) * (rank + 1);
		memset(in, 0, size);
		return;
	}
	for (block = 0; block < sent; block++)
		for (at = 0; at < item->size; at++)
			out[block * size + at] = filling(rank, at);
	memset(in, 0, received * size);
}

static void check_interior(const struct item *item)
{
	int block, at, wrong = 0;
	for (at = 1; item->pattern == ALLREDUCE && at < item->size / 8; at++)
		wrong |= ((double *)in)[at] != term(at) * ranks * (ranks + 1) / 2;
	for (block = 0; block < received; block++)
		for (at = 1; at < item->size - 1; at++)
			wrong |= in[(size_t)block * item->size + at] != filling(senders[block], at);
	if (wrong)
		fail("wrong data arrived in ", names[item->pattern]);
}

/* Processor time, so that a progress thread which takes the core makes the computing last longer. */
static void compute(double seconds)
{
	struct timespec start, now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	do
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	while (now.tv_sec - start.tv_sec + (now.tv_nsec - start.tv_nsec) * 1e-9 < seconds);
}

static void communicate(const struct item *item)
{
	const MPI_Comm all = MPI_COMM_WORLD;
	const int size = item->size;
	MPI_Request requests[4];
	MPI_Status statuses[4];
	switch (item->pattern) {
	case PINGPONG:
	case STREAM:
		if (partner() >= 0 && on_even_node())
			MPI_Send(out, size, MPI_BYTE, partner(), 0, all);
		if (received)
			MPI_Recv(in, size, MPI_BYTE, partner(), 0, all, statuses);
		if (item->pattern == PINGPONG && !on_even_node())
			MPI_Send(out, size, MPI_BYTE, partner(), 0, all);
		break;
	case EXCHANGE:
	case OVERLAP:
		MPI_Irecv(in, size, MPI_BYTE, neighbour(-1), 0, all, requests);
		MPI_Irecv(in + size, size, MPI_BYTE, neighbour(1), 1, all, requests + 1);
		MPI_Isend(out, size, MPI_BYTE, neighbour(1), 0, all, requests + 2);
		MPI_Isend(out + size, size, MPI_BYTE, neighbour(-1), 1, all, requests + 3);
		if (item->pattern == OVERLAP)
			compute(item->compute);
		MPI_Waitall(4, requests, statuses);
		break;
	case SHIFT:
		MPI_Sendrecv(out, size, MPI_BYTE, neighbour(1), 0, in, size, MPI_BYTE, neighbour(-1), 0, all, statuses);
		break;
	case ALLREDUCE:
		((double *)out)[0] = rank + (double)sequence;
		MPI_Allreduce(out, in, size / 8, MPI_DOUBLE, MPI_SUM, all);
		if (((double *)in)[0] != ranks * ((ranks - 1) / 2.0 + sequence))
			fail("wrong sum from ", "allreduce");
		break;
	case BROADCAST:
		MPI_Bcast(rank == 0 ? out : in, size, MPI_BYTE, 0, all);
		break;
	case GATHER:
		MPI_Gather(out, size, MPI_BYTE, in, size, MPI_BYTE, 0, all);
		break;
	default:
		MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, all);
	}
}

static void operate(const struct item *item)
{
	size_t size = item->size;
	int block;
	sequence++;
	for (block = 0; block < sent && item->pattern != ALLREDUCE; block++)
		out[block * size] = out[block * size + size - 1] = stamp(rank, block);
	communicate(item);
	for (block = 0; block < received; block++) {
		unsigned char due = stamp(senders[block], item->pattern == ALLTOALL ? rank : sent == 2 ? block : 0);
		if (in[block * size] != due || in[block * size + size - 1] != due)
			fail("wrong data arrived in ", names[item->pattern]);
	}
}

/* Not an allreduce: a trial may force an algorithm for that which cannot take a single number. */
static double slowest(double mine)
{
	double most = 0;
	MPI_Reduce(&mine, &most, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
	MPI_Bcast(&most, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	return most;
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Runs batches back to back for about the given time, and for at least the given number of samples.
 * Every decision follows from times that the ranks agreed on, so they stay in step. */
static void time_item(struct item *item, double share, int least)
{
	double samples[BATCHES], spent = 0, kept_time = 0, kept_operations = 0, planned = share / BATCHES;
	long i, repeats = 1;
	int kept = 0;
	lay_out(item->pattern);
	fill(item);
	MPI_Barrier(MPI_COMM_WORLD);
	while (kept < BATCHES && (spent < share || kept < least)) {
		double start = MPI_Wtime(), took, fitting;
		for (i = 0; i < repeats; i++)
			operate(item);
		took = slowest(MPI_Wtime() - start) + 1e-9;
		item->operations += repeats;
		/* A batch that is still growing is too short to have reached the steady rate. */
		if (spent > warm_up * share && (took > planned / 2 || repeats >= MOST_IN_BATCH)) {
			samples[kept++] = took / repeats;
			kept_time += took;
			kept_operations += repeats;
		}
		spent += took;
		fitting = repeats * planned / took + 0.5;
		repeats = fitting > 4.0 * repeats ? 4 * repeats : fitting < (repeats + 1) / 2 ? (repeats + 1) / 2 : (long)fitting;
		repeats = repeats < MOST_IN_BATCH ? repeats : MOST_IN_BATCH;
	}
	check_interior(item);
	qsort(samples, kept, sizeof *samples, ascending);
	item->seconds = take_mean ? kept_time / kept_operations : samples[(kept - 1) / 2];
}

/* A first look opens the connections and weighs the items. Half the window then goes to them
 * in proportion to their part in the step, and half evenly. */
static void measure(struct item *items, int count, double window)
{
	double step = 0;
	int i;
	for (i = 0; i < count; i++) {
		time_item(items + i, 0, 1);
		step += items[i].count * items[i].seconds;
	}
	for (i = 0; i < count; i++) {
		double share = window / 2 * (items[i].count * items[i].seconds / step + 1.0 / count);
		time_item(items + i, share, items[i].seconds < window / 4 ? 3 : 1);
	}

	MPI_Barrier(MPI_COMM_WORLD); /* every rank has checked its data */
	for (i = 0; i < count && rank == 0; i++)
		printf("autotune-time %d %.0f %ld\n", i, items[i].seconds * 1e12, items[i].operations);
	if (rank == 0)
		puts("# All processes entering MPI_Finalize");
	fflush(stdout);
}

/* A launcher of another library starts separate one-rank jobs, and exits with status 0. */
static void check_placement(void)
{
	char mine[MPI_MAX_PROCESSOR_NAME] = "", next[MPI_MAX_PROCESSOR_NAME] = "";
	int length;
	MPI_Status status;
	if (ranks != nodes * ppn)
		fail("the job has the wrong number of ranks: the launcher and the compiler belong to different libraries, "
		     "or srun needs its --mpi option", "");
	MPI_Get_processor_name(mine, &length);
	MPI_Sendrecv(mine, sizeof mine, MPI_CHAR, (rank + ranks - 1) % ranks, 2,
		     next, sizeof next, MPI_CHAR, (rank + 1) % ranks, 2, MPI_COMM_WORLD, &status);
	if ((rank + 1) % ppn != 0 && strcmp(mine, next) != 0)
		fail("the launcher did not number the ranks node by node; remove its mapping options", "");
}

static size_t parse(const char *word, struct item *item)
{
	char name[16];
	long nanoseconds;
	if (sscanf(word, "%15[a-z]:%d:%lf:%ld", name, &item->size, &item->count, &nanoseconds) != 4 || item->size < 1)
		fail("bad item ", word);
	item->compute = nanoseconds * 1e-9;
	for (item->pattern = PINGPONG; strcmp(name, names[item->pattern]) != 0;)
		if ((item->pattern = (enum pattern)(item->pattern + 1)) == PATTERNS)
			fail("unknown pattern ", name);
	lay_out(item->pattern);
	return (size_t)item->size * (sent > received ? sent : received);
}

int main(int argc, char **argv)
{
	const struct timespec settle = {0, 10000000};
	struct item *items;
	size_t longest = 0;
	int i;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (argc < 6)
		fail("too few arguments", "");
	nodes = atoi(argv[1]);
	ppn = atoi(argv[2]);
	take_mean = strcmp(argv[4], "mean") == 0;
	check_placement();
	items = (struct item *)allocate(argc * sizeof *items);
	senders = (int *)allocate((ranks + 2) * sizeof *senders);
	for (i = 5; i < argc; i++) {
		size_t bytes = parse(argv[i], items + i - 5);
		longest = bytes > longest ? bytes : longest;
	}
	out = (unsigned char *)allocate(longest);
	in = (unsigned char *)allocate(longest);
	measure(items, argc - 5, atol(argv[3]) * 1e-6);
	/* Older MPICH over UCX hangs if one rank begins to finalize while another is still in an earlier call. */
	nanosleep(&settle, NULL);
	MPI_Finalize();
	return 0;
}
