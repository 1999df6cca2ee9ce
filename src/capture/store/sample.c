/* SPDX-License-Identifier: MIT */
#include "sample.h"
#include "base/clock.h"
#include "index.h"
#include "snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* The last records are looked for in this much, and then in ever more. */
#define FIRST_TAIL_BYTES ((size_t)4 << 10)
#define LARGEST_TAIL_BYTES ((size_t)1 << 20)
#define TAIL_GROWTH 16

/* Packet data can look like one record of pcap, but hardly like so many in a row. */
#define LEAST_CHAIN 2U
#define LONGEST_FILE_S (400U * 86400)

/* A crash leaves zeros in place of whole blocks of the disk. */
#define LEAST_LOST_BYTES 4096U

#define NOT_FOUND SIZE_MAX

/* Each block ends with its length, so pcapng can be read backwards. */
static size_t find_last_block(const uint8_t *tail, size_t size, bool swapped)
{
	while (size >= BLOCK_HEAD + BLOCK_TAIL) {
		uint32_t length = load_ordered32(tail + size - BLOCK_TAIL, swapped);

		if (length < BLOCK_HEAD + BLOCK_TAIL || length > size ||
		    load_ordered32(tail + size - length + 4, swapped) != length)
			break;
		size -= length;
		if (load_ordered32(tail + size, swapped) == BLOCK_PACKET)
			return size;
	}
	return NOT_FOUND;
}

/* Returns the size of the pcap record that begins here, or 0 if that is implausible. */
static size_t record_size(const uint8_t *header, const struct fastpkt_reader *reader,
			  uint64_t first_ns)
{
	bool swapped = reader->origin.swapped;
	uint32_t caplen = load_ordered32(header + 8, swapped);
	uint32_t len = load_ordered32(header + 12, swapped);

	if (load_ordered32(header, swapped) - first_ns / NS_PER_S > LONGEST_FILE_S ||
	    load_ordered32(header + 4, swapped) >= NS_PER_S / reader->pcap.tick_ns || !caplen ||
	    caplen > len || len > FASTPKT_MAX_SNAPLEN)
		return 0;
	return reader->record_head + caplen;
}

/* The first place from which plausible records lead exactly to the end of the file. */
static size_t find_last_records(const uint8_t *tail, size_t size,
				const struct fastpkt_reader *reader, uint64_t first_ns)
{
	for (size_t start = 0; start + PCAP_RECORD <= size; start++) {
		size_t at = start, step, records = 0;

		for (;
		     at + PCAP_RECORD <= size && (step = record_size(tail + at, reader, first_ns));
		     records++)
			at += step;
		if (at == size && records >= LEAST_CHAIN)
			return start;
		/* The true chain ends in half a record, so there is no other to find. */
		if (records > 4 * LEAST_CHAIN)
			break;
	}
	return NOT_FOUND;
}

static bool seek_last_packets(struct snapshot *snapshot, struct fastpkt_reader *reader,
			      uint64_t first_ns)
{
	size_t found = NOT_FOUND;

	for (size_t size = FIRST_TAIL_BYTES; found == NOT_FOUND && size <= LARGEST_TAIL_BYTES;
	     size *= TAIL_GROWTH) {
		uint64_t start = subtract_or_zero(snapshot->size, size);
		uint8_t *tail;

		if (start <= reader->input.offset)
			return true;
		tail = malloc(size);
		if (tail && pread(snapshot->fd, tail, size, (off_t)start) == (ssize_t)size)
			found = reader->record_head
					? find_last_records(tail, size, reader, first_ns)
					: find_last_block(tail, size, reader->origin.swapped);
		free(tail);
		*snapshot->bytes_read += size;
		if (found != NOT_FOUND)
			fastpkt_snapshot_seek(snapshot, reader, start + found);
	}
	return found != NOT_FOUND;
}

/* Returns as fastpkt_reader_next() does: 1 at the first packet, or else what ended the file. */
static int read_on(struct fastpkt_reader *reader, struct outline *outline, bool to_first_packet)
{
	for (;;) {
		uint64_t offset = reader->input.offset;
		struct fastpkt_packet record;
		int code = fastpkt_reader_next(reader, &record, NULL);

		if (code <= 0)
			return code;
		fastpkt_outline_add_record(outline, offset, reader, &record, false);
		if (to_first_packet && record.data)
			return 1;
	}
}

static enum evidence read_ends(struct snapshot *snapshot, struct fastpkt_reader *reader,
			       struct outline *outline, bool wants_end)
{
	int code = read_on(reader, outline, true);

	if (code <= 0)
		return code ? EVIDENCE_NONE : EVIDENCE_WHOLE;
	if (!wants_end || reader->input.packed ||
	    !seek_last_packets(snapshot, reader, outline->summary.first_ns))
		return EVIDENCE_HEAD;
	return read_on(reader, outline, false) ? EVIDENCE_HEAD : EVIDENCE_ENDS;
}

/* A capture in a form that the reader lacks must be told of. So must one with a spoilt header. */
static bool may_be_capture(const struct stored_file *file, const struct snapshot *snapshot)
{
	uint8_t head[FILE_START_BYTES] = { 0 };
	ssize_t size = pread(snapshot->fd, head, sizeof(head), 0);
	char stem[NAME_MAX + 1];
	const char *ending;

	snprintf(stem, sizeof(stem), "%.*s", (int)fastpkt_stem_length(file->name), file->name);
	ending = strrchr(stem, '.') ?: "";
	if (!file->folder->is_listed || size < 0 || strcasestr(ending, "cap"))
		return true;
	return fastpkt_is_foreign_capture(head, (size_t)size) ||
	       (snapshot->size >= LEAST_LOST_BYTES &&
		count_zeros(head, sizeof(head)) == sizeof(head));
}

void fastpkt_sample_file(struct stored_file *file, bool wants_end, uint64_t *bytes_read)
{
	uint64_t began_ns = clock_read(CLOCK_REALTIME);
	struct fastpkt_reader *reader = NULL;
	struct snapshot snapshot;
	struct outline outline;
	int code = fastpkt_snapshot_open(&snapshot, file, bytes_read, NULL);

	fastpkt_outline_begin(&outline);
	if (!code && !snapshot.is_successor) {
		file->identity = snapshot.identity;
		snapshot.size = snapshot.identity.size;
	}
	if (!code) {
		posix_fadvise(snapshot.fd, 0, 0, POSIX_FADV_RANDOM);
		code = fastpkt_snapshot_start_reader(&snapshot, &reader, NULL);
	}
	if (!code)
		outline.summary.evidence =
			(uint16_t)read_ends(&snapshot, reader, &outline, wants_end);
	else if ((code == -ENOMSG && !snapshot.size) ||
		 (code == -EPROTONOSUPPORT && !may_be_capture(file, &snapshot)))
		file->role = ROLE_IGNORED;
	if (outline.summary.evidence) {
		outline.summary.segment_count = 0;
		file->summary = outline.summary;
		if (wants_end && !fastpkt_snapshot_has_changed(&snapshot, file))
			fastpkt_index_save(file, &outline, began_ns);
	}
	fastpkt_reader_close(reader);
	fastpkt_snapshot_close(&snapshot);
}
