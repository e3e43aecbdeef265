/* What one rank has counted, in tables of a fixed size. The shim sends no message of its own,
 * so a rank that runs without it cannot hang the others. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Bucket k has the sizes above 2^(k-1), up to 2^k. */
enum { BUCKETS = 48, FLOWS = 4096, PROBES = 16, EPOCHS = 16384, UNKNOWN = -1, NOBODY = -2 };

/* The workload patterns that stand in for the collectives. */
enum pattern { ALLREDUCE, BROADCAST, GATHER, ALLTOALL, PATTERNS };
static const char *const pattern_names[] = {"allreduce", "broadcast", "gather", "alltoall"};

struct tally { uint64_t count, bytes; };
struct flow { int to, bucket; struct tally sent; uint64_t replies, alone; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int recording, rank, ranks, ranks_key;
static int64_t started_at, started, in_mpi, entered;
static int threads_inside;

/* The last BUCKETS flows take what finds no room in the hashed ones. */
static struct flow flows[FLOWS + BUCKETS];
static struct tally collectives[PATTERNS][BUCKETS];
static uint64_t partial_collectives, unmodelled;

/* An epoch ends at a collective that holds every rank. A full table merges its neighbours. */
static int64_t epochs[EPOCHS], epoch_begun;
static uint64_t syncs, syncs_per_epoch = 1;

/* The peer of a blocking send, or receive, that nothing has answered yet. */
static int asked = NOBODY, asked_by = NOBODY;

/* A round is the sends between two waits. */
static uint64_t round_sends;
static struct flow *last_flow;

static int64_t nanoseconds(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

static int bucket_of(uint64_t bytes) {
	int bucket = bytes <= 1 ? 0 : 64 - __builtin_clzll(bytes - 1);
	return bucket < BUCKETS ? bucket : BUCKETS - 1;
}

static void add(struct tally *t, uint64_t bytes) {
	t->count++;
	t->bytes += bytes;
}

static void forget_turns(void) { asked = asked_by = NOBODY; }

static void end_round(void) {
	if (round_sends == 1) last_flow->alone++;
	round_sends = 0;
}

static void count_message(int to, uint64_t bytes, int blocking) {
	if (to == NOBODY || to == rank) return;
	int bucket = bucket_of(bytes);
	struct flow *f = NULL;
	for (unsigned i = 0; i < PROBES && !f; i++) {
		struct flow *slot = &flows[((((unsigned)to * BUCKETS + bucket) * 2654435761u >> 16) + i) % FLOWS];
		if (!slot->sent.count || (slot->to == to && slot->bucket == bucket)) f = slot;
	}
	if (!f) {
		f = &flows[FLOWS + bucket];
		to = UNKNOWN;
	}
	f->to = to;
	f->bucket = bucket;
	add(&f->sent, bytes);
	round_sends++;
	last_flow = f;
	int reply = blocking && (asked_by == to || asked_by == UNKNOWN);
	f->replies += reply;
	forget_turns();
	if (blocking && !reply) asked = to;
}

static void count_receive(int from) {
	if (from == NOBODY) return;
	end_round();
	int answer = asked != NOBODY && (asked == from || from == UNKNOWN);
	forget_turns();
	if (!answer) asked_by = from;
}

static void close_epoch(void) {
	epochs[syncs / syncs_per_epoch] += in_mpi - epoch_begun;
	epoch_begun = in_mpi;
}

static void count_sync(void) {
	close_epoch();
	if (++syncs / syncs_per_epoch < EPOCHS) return;
	for (int i = 0; i < EPOCHS / 2; i++) epochs[i] = epochs[2 * i] + epochs[2 * i + 1];
	memset(epochs + EPOCHS / 2, 0, sizeof epochs / 2);
	syncs_per_epoch *= 2;
}

/* The libraries' variables, as the launcher and any script left them. Those that need quoting are left out. */
static void print_environment(FILE *f) {
	static const char *const prefixes[] = {"OMPI_MCA_", "UCX_", "FI_", "PSM", "I_MPI_", "MPIR_CVAR_", "MV2_", "MVP_"};
	const char *comma = "";
	for (char **variable = environ; *variable; variable++) {
		const char *end = *variable;
		while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\') end++;
		for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes && !*end; i++) {
			if (strncmp(*variable, prefixes[i], strlen(prefixes[i]))) continue;
			fprintf(f, "%s\"%s\"", comma, *variable);
			comma = ",";
		}
	}
}

static void print_record(FILE *f, const char *host, int64_t elapsed) {
	fprintf(f, "{\"host\":\"%s\",\"rank\":%d,\"ranks\":%d,\"elapsed\":%" PRId64 ",\"in_mpi\":%" PRId64
		",\"partial\":%" PRIu64 ",\"unmodelled\":%" PRIu64 ",\"flows\":[",
		host, rank, ranks, elapsed, in_mpi, partial_collectives, unmodelled);
	const char *comma = "";
	for (struct flow *w = flows; w < flows + FLOWS + BUCKETS; w++) {
		if (!w->sent.count) continue;
		fprintf(f, "%s{\"to\":%d,\"bucket\":%d,\"count\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"replies\":%" PRIu64 ",\"alone\":%" PRIu64 "}",
			comma, w->to, w->bucket, w->sent.count, w->sent.bytes, w->replies, w->alone);
		comma = ",";
	}
	fputs("],\"collectives\":[", f);
	comma = "";
	for (int p = 0; p < PATTERNS; p++) {
		for (int b = 0; b < BUCKETS; b++) {
			if (!collectives[p][b].count) continue;
			fprintf(f, "%s{\"pattern\":\"%s\",\"bucket\":%d,\"count\":%" PRIu64 ",\"bytes\":%" PRIu64 "}",
				comma, pattern_names[p], b, collectives[p][b].count, collectives[p][b].bytes);
			comma = ",";
		}
	}
	fputs("],\"environment\":[", f);
	if (rank == 0) print_environment(f);
	fputs("],\"epochs\":[", f);
	for (uint64_t i = 0; i <= syncs / syncs_per_epoch; i++) fprintf(f, "%s%" PRId64, i ? "," : "", epochs[i]);
	fputs("]}\n", f);
}

/* The record goes beside this library, the one place that every rank is known to have. */
static void write_record(void) {
	int64_t elapsed = nanoseconds(CLOCK_MONOTONIC) - started;
	close_epoch();
	Dl_info self;
	char host[256] = "", *path = NULL;
	gethostname(host, sizeof host - 1);
	if (!dladdr(&lock, &self) || asprintf(&path, "%s@%s@%d-%" PRId64, self.dli_fname, host, rank, started_at) < 0) return;
	FILE *f = fopen(path, "wx");
	if (f) print_record(f, host, elapsed);
	if (!f || ferror(f) | fclose(f)) {
		fprintf(stderr, "autotune profile: rank %d cannot write %s: %s\n", rank, path, strerror(errno));
		unlink(path);
	}
	free(path);
}
