/* SPDX-License-Identifier: MIT */
/*
 * Putting IPv4 and IPv6 fragments together, in bounded memory and time.
 *
 * Fragments belong together if their addresses, identification and VLAN ids agree, and in IPv4
 * their protocol. One that only repeats bytes already held is ignored. Any other overlap, or a
 * disagreement about where the datagram ends, discards the datagram.
 */
#ifndef FASTPKT_REASSEMBLY_H
#define FASTPKT_REASSEMBLY_H

#include <fastpkt/decode.h>
#include <fastpkt/error.h>
#include <fastpkt/packet.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Enough for the largest datagram. */
#define FASTPKT_REASSEMBLY_MIN_BYTES (UINT64_C(256) << 10)
#define FASTPKT_REASSEMBLY_MAX_DATAGRAMS (UINT64_C(1) << 20)

/* At either limit, the oldest unfinished datagram makes room. */
struct fastpkt_reassembler_options {
	size_t struct_size;
	uint64_t max_bytes;	/* of unfinished datagrams, with their bookkeeping; 4 MiB */
	uint64_t max_datagrams; /* unfinished at once; 1024 */
	uint64_t timeout_ns;	/* from the first fragment seen, by the packets' times; 30 s */
};

struct fastpkt_reassembler_stats {
	size_t struct_size;
	uint64_t fragments;  /* all that were given */
	uint64_t duplicates; /* fragments that were ignored */
	uint64_t refused;    /* fragments that were cut or impossible */
	/* Every datagram that was begun is in one of these five. */
	uint64_t completed;
	uint64_t conflicting;
	uint64_t timed_out;
	uint64_t evicted; /* for lack of room */
	uint64_t pending;
	uint64_t pending_bytes;
};

/* One thread at a time may use it. */
struct fastpkt_reassembler;

/* options may be NULL. Fails with -EINVAL or -ENOMEM. The caller closes *reassembler. */
int fastpkt_reassembler_open(const struct fastpkt_reassembler_options *options,
			     struct fastpkt_reassembler **reassembler, struct fastpkt_error *error);
void fastpkt_reassembler_close(struct fastpkt_reassembler *reassembler);

/*
 * Takes a packet and what fastpkt_decode() made of it, and copies what it needs. One that is no
 * fragment only tells the time. Returns 1 if it completes a datagram: *whole is then a packet of
 * FASTPKT_LINK_RAW, whose bytes are the reassembler's and last until the next add or close.
 * Returns 0 otherwise, or:
 *   -ENODATA  the fragment is cut, or shorter than its header says
 *   -EBADMSG  it is empty, no multiple of 8 bytes though not the last, or ends past 65,535
 *   -EILSEQ   it conflicts with earlier ones, which are discarded with it
 *   -ENOMEM   its datagram is discarded, and counted as evicted
 */
int fastpkt_reassembler_add(struct fastpkt_reassembler *reassembler,
			    const struct fastpkt_packet *packet,
			    const struct fastpkt_decoded *decoded, struct fastpkt_packet *whole);

/* Fails with -EINVAL if struct_size is not set. */
int fastpkt_reassembler_stats(const struct fastpkt_reassembler *reassembler,
			      struct fastpkt_reassembler_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
