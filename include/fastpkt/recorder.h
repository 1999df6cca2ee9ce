/* SPDX-License-Identifier: MIT */
/* Writing pcap and pcapng files, with rotation. */
#ifndef FASTPKT_RECORDER_H
#define FASTPKT_RECORDER_H

#include <fastpkt/error.h>
#include <fastpkt/packet.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum fastpkt_format {
	FASTPKT_FORMAT_BY_NAME, /* pcapng if the name says so, else pcap */
	FASTPKT_FORMAT_PCAP,
	FASTPKT_FORMAT_PCAPNG,
};

struct fastpkt_recorder_options {
	size_t struct_size;
	const char *path;      /* required; "-" is standard output */
	const char *hook;      /* tcpdump's -z */
	const char *interface; /* for pcapng to record, as is the next */
	const char *filter;
	uint64_t file_bytes; /* tcpdump's -C, in bytes */
	uint64_t period_ns;  /* -G */
	uint64_t max_disk_bytes;
	uint32_t file_count; /* -W */
	uint32_t format;     /* enum fastpkt_format */
	uint32_t link_type;
	uint32_t snaplen;
	uint32_t unbuffered;   /* -U */
	uint32_t microseconds; /* pcap for old readers */
	struct fastpkt_notifier notifier;
};

/* Totals since the capture began, for pcapng's statistics. */
struct fastpkt_recorder_drops {
	uint64_t received;
	uint64_t dropped_by_kernel;
	uint64_t dropped_by_interface;
};

struct fastpkt_recorder_stats {
	size_t struct_size;
	uint64_t written; /* packets that are whole in a file */
	uint64_t lost;	  /* packets that it took and could not write */
	uint64_t files;
};

/* One thread at a time may use it. */
struct fastpkt_recorder;

int fastpkt_recorder_open(const struct fastpkt_recorder_options *options,
			  struct fastpkt_recorder **recorder, struct fastpkt_error *error);

/*
 * Call it with a count of 0 at least every 250 ms, for the timers. Returns 0; 1 once -G with -W
 * has filled its last file, and it takes no more; or a negative errno.
 */
int fastpkt_recorder_write(struct fastpkt_recorder *recorder, const struct fastpkt_packet *packets,
			   unsigned int count, struct fastpkt_error *error);

void fastpkt_recorder_note_drops(struct fastpkt_recorder *recorder,
				 const struct fastpkt_recorder_drops *drops);
int fastpkt_recorder_flush(struct fastpkt_recorder *recorder, struct fastpkt_error *error);

/* Ends the last file, and waits for the hooks. */
int fastpkt_recorder_finish(struct fastpkt_recorder *recorder, struct fastpkt_error *error);
int fastpkt_recorder_stats(const struct fastpkt_recorder *recorder,
			   struct fastpkt_recorder_stats *stats);
void fastpkt_recorder_close(struct fastpkt_recorder *recorder);

#ifdef __cplusplus
}
#endif

#endif
