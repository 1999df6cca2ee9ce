/* SPDX-License-Identifier: MIT */
/*
 * Packets in self-contained batches, as docs/stream-format.md specifies them. No call here
 * allocates, and calls on different buffers are thread-safe.
 */
#ifndef FASTPKT_BATCH_H
#define FASTPKT_BATCH_H

#include <fastpkt/error.h>
#include <fastpkt/nic.h>
#include <fastpkt/packet.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most bytes in a batch, also once decompressed. It holds a packet of FASTPKT_MAX_SNAPLEN. */
#define FASTPKT_MAX_BATCH_SIZE (288U << 10)

/* The bytes at its start that tell a batch's size. */
#define FASTPKT_BATCH_PREFIX_SIZE 16

/* For compressing, and for reading what may be compressed. Align it as malloc() does. */
#define FASTPKT_BATCH_WORKSPACE_SIZE (FASTPKT_MAX_BATCH_SIZE + (64U << 10))

/* An id is 1 to 63 letters, digits, dots, dashes and underscores; a letter or a digit is first. */
#define FASTPKT_ID_SIZE 64

enum fastpkt_batch_flag {
	FASTPKT_BATCH_COMPRESSED = 1 << 0,
	FASTPKT_BATCH_LAST = 1 << 1,	  /* the run has ended */
	FASTPKT_BATCH_ABANDONED = 1 << 2, /* it died, at or after this packet number */
};

struct fastpkt_batch_info {
	size_t struct_size;
	uint64_t run;			   /* tells one run of a sender from all its others */
	uint64_t first;			   /* the number of the first packet in the run, from 0 */
	char id[FASTPKT_ID_SIZE];	   /* the host's */
	char interface[FASTPKT_NAME_SIZE]; /* the name of interface 0, or "" */
	uint32_t flags;			   /* enum fastpkt_batch_flag */
	uint32_t count;			   /* of packets; set by fastpkt_batch_open() */
};

/* A place in a batch that is being written or read. Its fields are the library's. */
struct fastpkt_batch_cursor {
	uint8_t *start;
	uint8_t *at;
	uint8_t *end;
	uint64_t time_ns;
	uint64_t link;
	uint32_t count;
	uint32_t reserved[7];
};

/*
 * Starts a batch in buffer, of which it uses FASTPKT_MAX_BATCH_SIZE at most. Fails with -EINVAL for
 * a bad id, name or flag, and with -ENOBUFS if the header does not fit.
 */
int fastpkt_batch_begin(struct fastpkt_batch_cursor *cursor, const struct fastpkt_batch_info *info,
			void *buffer, size_t room, struct fastpkt_error *error);

/*
 * Copies packets until one does not fit, and returns how many. One also never fits if it has no
 * data, more than FASTPKT_MAX_SNAPLEN bytes, or a link type above 65535.
 */
unsigned int fastpkt_batch_add(struct fastpkt_batch_cursor *cursor,
			       const struct fastpkt_packet *packets, unsigned int count);

/* Completes the header and the checksum. Returns the batch's size. */
size_t fastpkt_batch_end(struct fastpkt_batch_cursor *cursor);

/*
 * Writes a smaller form of a batch from fastpkt_batch_end() to packed, which must have the batch's
 * size. Returns its size, or 0 if zlib gains nothing: then use the batch as it is.
 */
size_t fastpkt_batch_compress(const void *batch, void *packed, void *workspace);

/*
 * The size of the batch that starts with these FASTPKT_BATCH_PREFIX_SIZE bytes. Fails with
 * -EBADMSG if they start none, -EPROTONOSUPPORT for a later version, -EMSGSIZE beyond the limit.
 */
int fastpkt_batch_size(const void *prefix, struct fastpkt_error *error);

/*
 * Checks the batch at the start of these bytes, fills in *info, and puts the cursor before the
 * first packet. Fails as above, with -ENOMSG if the batch is not all there, and with -ENOBUFS if
 * it is compressed and workspace is NULL.
 */
int fastpkt_batch_open(struct fastpkt_batch_cursor *cursor, const void *bytes, size_t size,
		       void *workspace, struct fastpkt_batch_info *info,
		       struct fastpkt_error *error);

/*
 * Gives up to room packets, which point into the batch or the workspace. Returns how many, 0 at
 * the end, or -EBADMSG.
 */
int fastpkt_batch_next(struct fastpkt_batch_cursor *cursor, struct fastpkt_packet *packets,
		       unsigned int room);

#ifdef __cplusplus
}
#endif

#endif
