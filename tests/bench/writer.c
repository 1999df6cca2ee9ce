/* SPDX-License-Identifier: MIT */
/*
 * bench-writer FILE WAY SIZES PACKETS THREADS [SEED]: feeds a recorder from memory. It prints the
 * packets written, the seconds that took, and the process's CPU seconds.
 *
 * WAY is inline, thread or direct. SIZES is a frame size with its FCS, or a range such as 64-1518.
 * Each thread writes PACKETS. A packet's timestamp is its number in nanoseconds, after as many
 * thousand seconds as its thread's number.
 */
#include "base/clock.h"

#include <fastpkt/recorder.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BURST 256U
#define MAX_THREADS 8U
#define FCS_BYTES 4U
#define LEAST_SIZE 64U
#define MOST_SIZE 9018U
/* Like a capture's ring, this does not fit in a core's own cache. */
#define RING_BYTES ((size_t)8 << 20)
#define RING_PACKETS 16384U
#define RING_HEADER_BYTES 82U
#define RANDOM_BYTES 16U
#define THREAD_SPAN_NS (1000 * NS_PER_S)

struct feeder {
	_Alignas(CACHE_LINE) pthread_t thread;
	struct fastpkt_recorder *recorder;
	uint64_t total, first_ns;
	struct fastpkt_packet packets[RING_PACKETS];
	unsigned int count; /* a multiple of BURST */
	uint8_t ring[RING_BYTES];
};

static struct feeder feeders[MAX_THREADS];

/* Each frame has an experimental EtherType, some random bytes, and then zeros. */
static void fill_ring(struct feeder *feeder, unsigned int least, unsigned int most,
		      unsigned int seed)
{
	static const uint8_t header[] = { 2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1, 0x88, 0xb5 };
	uint8_t *at = memset(feeder->ring, 0, RING_BYTES);
	unsigned int count = 0;

	while (count < RING_PACKETS && at + MOST_SIZE < feeder->ring + RING_BYTES) {
		uint32_t len = least + (uint32_t)rand_r(&seed) % (most - least + 1) - FCS_BYTES;

		memcpy(at, header, sizeof(header));
		for (size_t i = 0; i < RANDOM_BYTES; i++)
			at[sizeof(header) + i] = (uint8_t)rand_r(&seed);
		feeder->packets[count++] =
			(struct fastpkt_packet){ .data = at,
						 .caplen = len,
						 .len = len,
						 .link_type = FASTPKT_LINK_ETHERNET,
						 .direction = FASTPKT_DIRECTION_IN };
		at += len + RING_HEADER_BYTES;
	}
	feeder->count = count / BURST * BURST;
}

static void *feed(void *argument)
{
	struct feeder *feeder = argument;

	for (uint64_t fed = 0; fed < feeder->total; fed += BURST) {
		struct fastpkt_packet *burst = feeder->packets + fed % feeder->count;
		unsigned int count = (unsigned int)MIN(BURST, feeder->total - fed);

		for (unsigned int i = 0; i < count; i++)
			burst[i].time_ns = feeder->first_ns + fed + i;
		if (fastpkt_recorder_write(feeder->recorder, burst, count, NULL))
			break;
	}
	return NULL;
}

static int run(const struct fastpkt_recorder_options *options, unsigned int threads)
{
	struct fastpkt_recorder_stats stats = { .struct_size = sizeof(stats) };
	uint64_t start_ns = clock_now(), start_cpu_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	struct fastpkt_recorder *recorder;
	struct fastpkt_error error;
	int code = fastpkt_recorder_open(options, &recorder, &error);

	for (unsigned int i = 0; !code && i < threads; i++) {
		feeders[i].recorder = recorder;
		if (pthread_create(&feeders[i].thread, NULL, feed, &feeders[i]))
			abort();
	}
	for (unsigned int i = 0; !code && i < threads; i++)
		pthread_join(feeders[i].thread, NULL);
	if (!code) {
		code = fastpkt_recorder_finish(recorder, &error);
		fastpkt_recorder_stats(recorder, &stats);
	}
	printf("%" PRIu64 " %.6f %.6f\n", stats.written,
	       (double)(clock_now() - start_ns) / NS_PER_S,
	       (double)(clock_read(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns) / NS_PER_S);
	fastpkt_recorder_close(recorder);
	if (code)
		fprintf(stderr, "%s\n", error.message);
	return code ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int usage(void)
{
	fputs("usage: bench-writer FILE inline|thread|direct SIZE[-SIZE] PACKETS THREADS [SEED]\n",
	      stderr);
	return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	struct fastpkt_recorder_options options = { .struct_size = sizeof(options),
						    .interface = "memory" };
	unsigned int least, most, threads, seed;
	char *rest;

	if (argc < 6)
		return usage();
	options.path = argv[1];
	options.direct_io = !strcmp(argv[2], "direct");
	options.writer_thread = options.direct_io || !strcmp(argv[2], "thread");
	least = (unsigned int)strtoul(argv[3], &rest, 10);
	most = *rest ? (unsigned int)strtoul(rest + 1, NULL, 10) : least;
	threads = (unsigned int)strtoul(argv[5], NULL, 10);
	seed = argc > 6 ? (unsigned int)strtoul(argv[6], NULL, 10) : 0;
	if (least < LEAST_SIZE || most < least || most > MOST_SIZE || !threads ||
	    threads > (options.writer_thread ? MAX_THREADS : 1))
		return usage();
	for (unsigned int i = 0; i < threads; i++) {
		fill_ring(&feeders[i], least, most, seed + i);
		feeders[i].total = strtoull(argv[4], NULL, 10);
		feeders[i].first_ns = i * THREAD_SPAN_NS;
	}
	signal(SIGXFSZ, SIG_IGN);
	return run(&options, threads);
}
