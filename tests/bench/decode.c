/* SPDX-License-Identifier: MIT */
/* bench-decode FILE ROUNDS: decodes a file's packets from memory, and prints count and ns each. */
#include "base/base.h"

#include <fastpkt/capture.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MAX_PACKETS 65536
#define MAX_BYTES (64U << 20)

static struct fastpkt_packet packets[MAX_PACKETS];
static uint8_t bytes[MAX_BYTES];

/* Back to back, as a file reader or a capture ring has them. Returns their number. */
static int load(const char *path, struct fastpkt_error *error)
{
	struct fastpkt_reader *reader;
	struct fastpkt_packet packet;
	int status = fastpkt_reader_open(path, &reader, error), count = 0;
	size_t used = 0;

	if (status)
		return status;
	while (count < MAX_PACKETS && (status = fastpkt_reader_next(reader, &packet, error)) > 0 &&
	       packet.caplen <= MAX_BYTES - used) {
		if (!packet.data)
			continue;
		packet.data = memcpy(bytes + used, packet.data, packet.caplen);
		used += packet.caplen;
		packets[count++] = packet;
	}
	fastpkt_reader_close(reader);
	return status < 0 ? status : count;
}

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * NS_PER_S + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	struct fastpkt_error error = { .message =
					       "usage: bench-decode FILE ROUNDS, neither empty" };
	uint64_t rounds = argc == 3 ? strtoull(argv[2], NULL, 10) : 0, with_ports = 0, total;
	int count = rounds ? load(argv[1], &error) : 0;
	struct fastpkt_decoded decoded;
	double start;

	if (count <= 0) {
		fprintf(stderr, "%s\n", error.message);
		return EXIT_FAILURE;
	}
	start = cpu_ns();
	for (uint64_t round = 0; round < rounds; round++)
		for (int i = 0; i < count; i++)
			with_ports += !fastpkt_decode(&packets[i], &decoded) && decoded.has_ports;
	total = rounds * (uint64_t)count;
	printf("%" PRIu64 " %.2f %" PRIu64 "\n", total, (cpu_ns() - start) / (double)total,
	       with_ports);
	return EXIT_SUCCESS;
}
