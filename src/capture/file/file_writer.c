/* SPDX-License-Identifier: MIT */
/*
 * A kill can stop a write through the page cache at any page, and readers see such a write grow.
 * A direct write changes the file's size once, when it is complete, and no signal stops it. So a
 * direct write that ends with a record keeps the file whole. One that ended inside a record would
 * leave the file torn whenever a kill came during it, so none does.
 */
#include "file_writer.h"
#include "padding.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A compressed chunk is padded if it is this many times the alignment. */
#define LEAST_PADDED_BLOCKS 16U
#define HOLE_SEARCH_BYTES (64 << 10)

bool fastpkt_writer_init(struct file_writer *writer, enum codec codec)
{
	writer->codec = codec;
	writer->compressor = codec ? fastpkt_compressor_new(codec) : NULL;
	return !codec || writer->compressor;
}

void fastpkt_writer_free(struct file_writer *writer)
{
	if (writer->compressor)
		fastpkt_compressor_free(writer->compressor);
	free(writer->packed);
}

void fastpkt_writer_begin(struct file_writer *writer)
{
	int fd = writer->descriptor.fd;
	bool has_trailer = writer->codec && writer->codec != CODEC_GZIP;

	writer->stored = 0;
	writer->was_truncated = false;
	writer->trailer.size = 0;
	writer->rewrites_trailer = has_trailer && writer->regular &&
				   !fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_APPEND);
	if (has_trailer && !writer->rewrites_trailer)
		writer->descriptor.alignment = 0;
	if (writer->compressor)
		fastpkt_compressor_restart(writer->compressor);
}

static off_t end_of_records(const struct file_writer *writer)
{
	return writer->base + (off_t)writer->stored;
}

static off_t end_of_file(const struct file_writer *writer)
{
	return end_of_records(writer) +
	       (off_t)(writer->rewrites_trailer ? writer->trailer.size : 0);
}

enum file_state fastpkt_writer_state(const struct file_writer *writer, const char *name)
{
	if (!writer->regular || !writer->has_name)
		return FILE_INTACT;
	if (writer->was_truncated)
		return FILE_TRUNCATED;
	return fastpkt_file_state(writer->descriptor.fd, AT_FDCWD, name,
				  writer->has_known_size ? (uint64_t)end_of_file(writer)
							 : ANY_FILE_SIZE);
}

/* The records between the first and the last aligned end are written directly. */
static int write_plain(struct file_writer *writer, const struct records *records)
{
	struct descriptor *descriptor = &writer->descriptor;
	uint64_t offset = (uint64_t)end_of_records(writer);
	uint32_t alignment = descriptor->alignment;
	size_t first = 0, last = 0;
	int code;

	if (alignment && records->size >= LEAST_DIRECT_BYTES &&
	    (uintptr_t)records->bytes % alignment == offset % alignment) {
		first = records_size(records,
				     fastpkt_records_first_aligned(records, offset, alignment));
		last = records_size(records,
				    fastpkt_records_last_aligned(records, offset, alignment));
	}
	code = fastpkt_descriptor_write(descriptor, records->bytes, first);
	if (!code)
		code = fastpkt_descriptor_write_direct(descriptor, records->bytes + first,
						       last - first);
	return code
		       ?: fastpkt_descriptor_write(descriptor, records->bytes + last,
						   records->size - last);
}

static void put_plain(struct file_writer *writer, struct chunk *chunk)
{
	const struct records *records = &chunk->records;
	size_t whole = records->count;

	chunk->outcome.code = write_plain(writer, records);
	chunk->outcome.packets = records->packets;
	while (records_size(records, whole) > writer->descriptor.passed)
		chunk->outcome.packets -= records_kind(records, --whole) == RECORD_PACKET;
	writer->stored += records_size(records, whole);
}

/* How many bytes a direct write at the end of the records has to write again. */
static size_t lead_of(const struct file_writer *writer)
{
	uint32_t alignment = writer->descriptor.alignment;

	return writer->rewrites_trailer && alignment ? writer->stored % alignment : 0;
}

/* Returns the size of the compressed records, which follow the lead, or -ENOMEM. */
static ssize_t pack(struct file_writer *writer, const struct records *records,
		    struct trailer *trailer)
{
	size_t needed = roundup(MAX_ALIGNMENT + fastpkt_compressor_bound(records->size) +
					MAX_COMPRESSED_PADDING,
				(size_t)MAX_ALIGNMENT);

	if (needed > writer->packed_capacity) {
		uint8_t *larger = aligned_alloc(MAX_ALIGNMENT, 2 * needed);

		if (!larger)
			return -ENOMEM;
		if (writer->packed)
			memcpy(larger, writer->packed, lead_of(writer));
		free(writer->packed);
		writer->packed = larger;
		writer->packed_capacity = 2 * needed;
	}
	return fastpkt_compressor_pack(writer->compressor, records->bytes, records->size,
				       writer->packed + lead_of(writer), trailer);
}

static bool is_worth_padding(const struct file_writer *writer, size_t size)
{
	size_t alignment = writer->descriptor.alignment;

	return alignment && size >= LEAST_PADDED_BLOCKS * alignment;
}

static int append_packed(struct file_writer *writer, size_t size)
{
	struct descriptor *descriptor = &writer->descriptor;
	uint8_t *end = writer->packed + size;
	size_t gap;
	int code;

	if (!is_worth_padding(writer, size))
		return fastpkt_descriptor_write(descriptor, writer->packed, size);
	gap = fastpkt_pad_compressed(writer->codec, end, writer->stored, descriptor->alignment);
	code = fastpkt_descriptor_write(descriptor, end, gap);
	gap = fastpkt_pad_compressed(writer->codec, end, size, descriptor->alignment);
	return code ?: fastpkt_descriptor_write_direct(descriptor, writer->packed, size + gap);
}

/* Without O_APPEND, a write that follows a truncation leaves a hole and the expected size. */
static bool follows_hole(int fd, off_t offset)
{
	off_t hole = lseek(fd, MAX(offset - HOLE_SEARCH_BYTES, 0), SEEK_HOLE);

	return hole >= 0 && hole < offset;
}

/* Writes the packed records over the old trailer, and the new trailer behind them. */
static int replace_trailer(struct file_writer *writer, size_t size, const struct trailer *trailer)
{
	struct descriptor *descriptor = &writer->descriptor;
	bool is_direct = is_worth_padding(writer, size);
	size_t lead = lead_of(writer), end = lead + size;
	off_t start = end_of_records(writer) - (off_t)(is_direct ? lead : 0);
	int code;

	if (is_direct)
		end += fastpkt_pad_compressed(writer->codec, writer->packed + end,
					      end + trailer->size, descriptor->alignment);
	memcpy(writer->packed + end, trailer->bytes, trailer->size);
	if (lseek(descriptor->fd, start, SEEK_SET) < 0)
		return last_error();
	code = is_direct ? fastpkt_descriptor_write_direct(descriptor, writer->packed,
							   end + trailer->size)
			 : fastpkt_descriptor_write(descriptor, writer->packed + lead,
						    size + trailer->size);
	if (code)
		return code;
	writer->was_truncated = follows_hole(descriptor->fd, start);
	writer->stored += end - lead;
	memmove(writer->packed, writer->packed + end - lead_of(writer), lead_of(writer));
	return 0;
}

static int write_packed(struct file_writer *writer, size_t size, const struct trailer *trailer)
{
	int code = writer->rewrites_trailer ? replace_trailer(writer, size, trailer)
					    : append_packed(writer, size);

	if (code)
		return code;
	if (!writer->rewrites_trailer)
		writer->stored += writer->descriptor.passed;
	writer->trailer = *trailer;
	return 0;
}

/* After a failed write. Returns whether the file is whole again. */
static bool cut_back(const struct file_writer *writer)
{
	size_t trailer = (size_t)(end_of_file(writer) - end_of_records(writer));
	int fd = writer->descriptor.fd;

	if (!writer->regular)
		return true;
	if (ftruncate(fd, end_of_file(writer)) || lseek(fd, end_of_records(writer), SEEK_SET) < 0)
		return false;
	return !trailer || write(fd, writer->trailer.bytes, trailer) == (ssize_t)trailer;
}

enum file_state fastpkt_writer_put(struct file_writer *writer, struct chunk *chunk, bool checks)
{
	struct outcome *outcome = &chunk->outcome;
	struct trailer trailer = { 0 };
	ssize_t size = writer->codec ? pack(writer, &chunk->records, &trailer) : 0;
	/* Compressing takes long, so the check comes after it. */
	enum file_state state = checks ? fastpkt_writer_state(writer, NULL) : FILE_INTACT;

	*outcome = (struct outcome){ .is_known = state == FILE_INTACT };
	if (!outcome->is_known)
		return state;
	writer->descriptor.passed = 0;
	if (writer->codec) {
		outcome->code = size < 0 ? (int)size : write_packed(writer, (size_t)size, &trailer);
		outcome->packets = outcome->code ? 0 : chunk->records.packets;
	} else {
		put_plain(writer, chunk);
	}
	outcome->is_torn = outcome->code && !cut_back(writer);
	outcome->stored = writer->stored;
	return FILE_INTACT;
}

int fastpkt_writer_end(struct file_writer *writer)
{
	return writer->rewrites_trailer
		       ? 0
		       : fastpkt_descriptor_write(&writer->descriptor, writer->trailer.bytes,
						  writer->trailer.size);
}
