/* SPDX-License-Identifier: MIT */
/* Reads any bytes as a capture file. A rewrite of what it gave must read back the same. */
#include <errno.h>
#include <fastpkt/reader.h>
#include <fastpkt/recorder.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#define PATH_SIZE 32
#define MAX_RECORDS 10000 /* compression can pack far more into a small input */

#define REQUIRE(condition)                                                                         \
	do {                                                                                       \
		if (!(condition))                                                                  \
			abort();                                                                   \
	} while (0)

struct digest {
	uint64_t packets;
	uLong sum;
	bool has_oversized;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int memory_file(char path[static PATH_SIZE])
{
	int fd = memfd_create("capture", MFD_CLOEXEC);

	REQUIRE(fd >= 0);
	snprintf(path, PATH_SIZE, "/proc/self/fd/%d", fd);
	return fd;
}

static void add(struct digest *digest, const struct fastpkt_packet *packet, bool pcapng)
{
	uint64_t fields[] = { packet->time_ns,
			      packet->caplen,
			      packet->len,
			      packet->link_type,
			      pcapng ? packet->interface : 0,
			      pcapng ? packet->queue : 0,
			      pcapng ? packet->direction : 0 };

	if (!packet->data)
		return;
	digest->packets++;
	digest->has_oversized |=
		packet->len > FASTPKT_MAX_SNAPLEN || packet->caplen > FASTPKT_MAX_SNAPLEN;
	digest->sum = crc32(digest->sum, (const Bytef *)fields, sizeof(fields));
	digest->sum = crc32(digest->sum, packet->data, packet->caplen);
}

static struct digest rewrite(struct fastpkt_reader *reader, const char *path, bool pcapng)
{
	struct fastpkt_recorder_options options = {
		.struct_size = sizeof(options),
		.path = path,
		.format = pcapng ? FASTPKT_FORMAT_PCAPNG : FASTPKT_FORMAT_PCAP,
		.link_type = fastpkt_reader_link_type(reader),
		.snaplen = fastpkt_reader_snaplen(reader),
	};
	struct fastpkt_recorder_stats stats = { .struct_size = sizeof(stats) };
	struct fastpkt_recorder *recorder;
	struct fastpkt_packet packet;
	struct fastpkt_error error;
	struct digest digest = { 0 };
	int code = 0;

	REQUIRE(!fastpkt_recorder_open(&options, &recorder, NULL));
	for (int i = 0; !code && i < MAX_RECORDS; i++) {
		int got = fastpkt_reader_next(reader, &packet, &error);

		if (got <= 0) {
			REQUIRE(!got || (error.code == got && error.message[0]));
			REQUIRE(fastpkt_reader_next(reader, &packet, NULL) == got);
			break;
		}
		/* In pcap, a packet of no length cannot be told from a zero-filled tail. */
		if (!pcapng && packet.data && !packet.len)
			continue;
		code = fastpkt_recorder_write(recorder, &packet, 1, NULL);
		if (!code)
			add(&digest, &packet, pcapng);
	}
	REQUIRE(!code || (!pcapng && (code == -EMEDIUMTYPE || code == -ERANGE)));
	REQUIRE(fastpkt_recorder_finish(recorder, NULL) == code);
	REQUIRE(!fastpkt_recorder_stats(recorder, &stats) && stats.written == digest.packets);
	fastpkt_recorder_close(recorder);
	return digest;
}

static void check_rewrite(const char *input, bool pcapng)
{
	struct digest before, after = { 0 };
	struct fastpkt_reader *reader;
	struct fastpkt_packet packet;
	char output[PATH_SIZE];
	int fd, code;

	if (fastpkt_reader_open(input, &reader, NULL))
		return;
	fd = memory_file(output);
	before = rewrite(reader, output, pcapng);
	fastpkt_reader_close(reader);

	REQUIRE(!fastpkt_reader_open(output, &reader, NULL));
	while ((code = fastpkt_reader_next(reader, &packet, NULL)) > 0)
		add(&after, &packet, pcapng);
	/*
	 * pcap has no framing, so a length that no capture has makes the reader look for a joined
	 * file. What it finds depends on the bytes around that record, which a rewrite changes.
	 */
	if (code)
		REQUIRE(code == -EBADMSG && !pcapng && before.has_oversized &&
			after.packets < before.packets);
	else
		REQUIRE(before.packets == after.packets && before.sum == after.sum);
	fastpkt_reader_close(reader);
	close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char input[PATH_SIZE];
	int fd = memory_file(input);

	REQUIRE(write(fd, data, size) == (ssize_t)size);
	check_rewrite(input, true);
	check_rewrite(input, false);
	close(fd);
	return 0;
}
