/* SPDX-License-Identifier: MIT */
/*
 * Packing captured packets into self-contained batches, and reading them back.
 *
 * Shippers send packets to a collector in this format, which docs/stream-format.md specifies. To
 * write a batch, call fastpkt_batch_begin(), fastpkt_batch_add() and fastpkt_batch_end(). To read
 * one, call fastpkt_batch_open() and fastpkt_batch_next(). None of these functions allocates
 * memory, except that fastpkt_batch_open() does while it decompresses zstd.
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

/*
 * The largest batch in bytes, also after decompression. It can hold a packet of FASTPKT_MAX_SNAPLEN
 * bytes.
 */
#define FASTPKT_MAX_BATCH_SIZE (288U << 10)

/* The number of bytes at the start of a batch that fastpkt_batch_size() needs. */
#define FASTPKT_BATCH_PREFIX_SIZE 16

/*
 * The size in bytes of the workspace for compressing a batch, or for reading a batch that may be
 * compressed. Align the workspace as malloc() does.
 */
#define FASTPKT_BATCH_WORKSPACE_SIZE (FASTPKT_MAX_BATCH_SIZE + (64U << 10))

/*
 * The size of a buffer for a host's id, including the final NUL. An id has 1 to 63 letters, digits,
 * dots, dashes and underscores. It starts with a letter or a digit.
 */
#define FASTPKT_ID_SIZE 64

/* The bits in the flags of a batch. */
enum fastpkt_batch_flag {
	/* The packets are compressed. Only fastpkt_batch_compress() and shippers set this flag. */
	FASTPKT_BATCH_COMPRESSED = 1 << 0,
	/* This is the last batch of a run that ended normally. */
	FASTPKT_BATCH_LAST = 1 << 1,
	/* The run died, at or after the packet whose number is in first. */
	FASTPKT_BATCH_ABANDONED = 1 << 2,
};

/*
 * How the packets of a batch are compressed. Each batch names its own codec, and
 * fastpkt_batch_open() reads them all.
 */
enum fastpkt_batch_codec {
	/* The packets are not compressed. */
	FASTPKT_BATCH_UNCOMPRESSED,
	/* zlib is the slowest codec, and the only one that the first release reads. */
	FASTPKT_BATCH_ZLIB,
	/* zstd usually gives the smallest batches, and is several times as fast as zlib. */
	FASTPKT_BATCH_ZSTD,
	/* lz4 is the fastest codec, and usually gives the largest batches. */
	FASTPKT_BATCH_LZ4,
};

/* The header of a batch. */
struct fastpkt_batch_info {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* A number that tells this run of the sending host apart from all its other runs. */
	uint64_t run;
	/* The number of the batch's first packet within the run, counted from 0. */
	uint64_t first;
	/* The id of the sending host. */
	char id[FASTPKT_ID_SIZE];
	/* The name of the interface that the packets call number 0, or "". */
	char interface[FASTPKT_NAME_SIZE];
	/* Bits of enum fastpkt_batch_flag. */
	uint32_t flags;
	/* The number of packets in the batch. fastpkt_batch_open() sets it. */
	uint32_t count;
};

/*
 * A position in a batch that is being written or read. You allocate the struct, but only the
 * library may use its fields.
 */
struct fastpkt_batch_cursor {
	uint8_t *start;	      /* Private: the start of the batch. */
	uint8_t *at;	      /* Private: the next byte to read or write. */
	uint8_t *end;	      /* Private: the end of the usable bytes. */
	uint64_t time_ns;     /* Private: the timestamp of the previous packet. */
	uint64_t link;	      /* Private: the interface, link type and queue in effect. */
	uint32_t count;	      /* Private: the packets written, or left to read. */
	uint32_t reserved[7]; /* Private: room for later releases. */
};

/*
 * Starts writing a batch.
 *
 * @param cursor Receives the position for fastpkt_batch_add().
 * @param info The header of the batch. Set its struct_size first.
 * @param buffer Receives the batch. The cursor points into this buffer.
 * @param room The capacity of buffer, in bytes. At most FASTPKT_MAX_BATCH_SIZE bytes are used.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL The id, the interface name or a flag is invalid, first is 2^62 or more, or
 *     struct_size is not set.
 * @error -ENOBUFS The header does not fit in the buffer.
 * @threads Thread-safe, as long as each thread uses its own cursor and buffers.
 */
int fastpkt_batch_begin(struct fastpkt_batch_cursor *cursor, const struct fastpkt_batch_info *info,
			void *buffer, size_t room, struct fastpkt_error *error);

/*
 * Copies packets into a batch, until one does not fit.
 *
 * Some packets fit in no batch: those without data, those with more than FASTPKT_MAX_SNAPLEN
 * captured bytes, and those with a link type above 65535. The call stops at such a packet too.
 *
 * @param cursor The cursor from fastpkt_batch_begin().
 * @param packets The packets to copy.
 * @param count The number of packets.
 * @return The number of packets copied.
 * @threads Thread-safe, as long as each thread uses its own cursor and buffers.
 */
unsigned int fastpkt_batch_add(struct fastpkt_batch_cursor *cursor,
			       const struct fastpkt_packet *packets, unsigned int count);

/*
 * Completes the header and the checksum of a batch.
 *
 * @param cursor The cursor from fastpkt_batch_begin().
 * @return The size of the batch, in bytes.
 * @threads Thread-safe, as long as each thread uses its own cursor and buffers.
 */
size_t fastpkt_batch_end(struct fastpkt_batch_cursor *cursor);

/*
 * Writes a compressed copy of a batch, using zlib.
 *
 * @param batch A batch that fastpkt_batch_end() has completed.
 * @param packed Receives the compressed batch. This buffer must be as large as the batch.
 * @param workspace Scratch memory of FASTPKT_BATCH_WORKSPACE_SIZE bytes.
 * @return The size of the compressed batch in bytes. It is 0 if compression saves nothing. Use the
 *     original batch in that case.
 * @threads Thread-safe, as long as each thread uses its own cursor and buffers.
 */
size_t fastpkt_batch_compress(const void *batch, void *packed, void *workspace);

/*
 * Reads the size of a batch from its first bytes.
 *
 * @param prefix The first FASTPKT_BATCH_PREFIX_SIZE bytes of the batch.
 * @param error Receives the cause of a failure. May be NULL.
 * @return The size of the whole batch in bytes, or a negative errno on failure.
 * @error -EBADMSG The bytes are not the start of a batch.
 * @error -EPROTONOSUPPORT The batch has a later version of the format.
 * @error -EMSGSIZE The batch is larger than FASTPKT_MAX_BATCH_SIZE.
 * @threads Thread-safe.
 */
int fastpkt_batch_size(const void *prefix, struct fastpkt_error *error);

/*
 * Checks a batch, reads its header, and prepares to read its packets.
 *
 * @param cursor Receives the position before the first packet, for fastpkt_batch_next().
 * @param bytes The bytes that start with the batch. They must stay valid while you use its packets.
 * @param size The number of bytes available. It may be more than the size of the batch.
 * @param workspace Memory of FASTPKT_BATCH_WORKSPACE_SIZE bytes to decompress into. May be NULL if
 *     the batch is not compressed.
 * @param info Receives the header. Set its struct_size first.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -ENOMSG Only part of the batch is there. Read more bytes, and call again.
 * @error -EBADMSG The bytes are not a batch, or the batch is damaged.
 * @error -EPROTONOSUPPORT The batch has a later version of the format, or an unknown codec.
 * @error -ENOMEM There is not enough memory to decompress zstd.
 * @error -EMSGSIZE The batch is larger than FASTPKT_MAX_BATCH_SIZE, before or after decompression.
 * @error -ENOBUFS The batch is compressed, and workspace is NULL.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe, as long as each thread uses its own cursor and buffers.
 */
int fastpkt_batch_open(struct fastpkt_batch_cursor *cursor, const void *bytes, size_t size,
		       void *workspace, struct fastpkt_batch_info *info,
		       struct fastpkt_error *error);

/*
 * Returns the name of an interface, in a batch from a sender that captures on several.
 *
 * @param cursor The cursor from a successful fastpkt_batch_open().
 * @param number The `interface` of a packet of the batch.
 * @return The name, which points into the batch or into the workspace. It has up to 15 bytes, as
 *     the sender gave them. NULL if the batch has no such name: number 0 may then still be named
 *     in struct fastpkt_batch_info.
 * @threads Thread-safe, as long as each thread uses its own cursor and buffers.
 */
const char *fastpkt_batch_interface(const struct fastpkt_batch_cursor *cursor, uint32_t number);

/*
 * Reads the next packets of a batch.
 *
 * @param cursor The cursor from fastpkt_batch_open().
 * @param packets Receives the packets. Their data points into the batch or into the workspace.
 * @param room The capacity of packets, in entries.
 * @return The number of packets read. 0 at the end of the batch. A negative errno on failure.
 * @error -EBADMSG The packets do not agree with the header of the batch.
 * @threads Thread-safe, as long as each thread uses its own cursor and buffers.
 */
int fastpkt_batch_next(struct fastpkt_batch_cursor *cursor, struct fastpkt_packet *packets,
		       unsigned int room);

#ifdef __cplusplus
}
#endif

#endif
