/* SPDX-License-Identifier: MIT */
#include "cursor.h"
#include "base/clock.h"
#include "file_period.h"
#include "index.h"

void fastpkt_cursor_init(struct cursor *cursor, struct stored_file *file, uint64_t *bytes_read)
{
	*cursor = (struct cursor){ .file = file,
				   .snapshot = { .fd = -1, .keeps_descriptor = true },
				   .boundary = UINT64_MAX,
				   .unread = file->summary.evidence >= EVIDENCE_ENDS
						     ? fastpkt_file_period(file)
						     : ANY_TIME };
	cursor->snapshot.bytes_read = bytes_read;
	cursor->makes_outline = file->summary.evidence < EVIDENCE_PREFIX ||
				!fastpkt_index_fetch(file, &cursor->outline);
	if (cursor->makes_outline) {
		fastpkt_outline_begin(&cursor->outline);
		fastpkt_outline_add_unknown(&cursor->outline, 0, ANY_TIME);
	}
}

static void find_boundary(struct cursor *cursor, unsigned int segment)
{
	const struct outline *outline = &cursor->outline;

	while (segment < outline->summary.segment_count && cursor->wanted >> segment & 1)
		segment++;
	cursor->next_segment = segment;
	cursor->boundary = segment < outline->summary.segment_count
				   ? outline->segments[segment].offset
				   : UINT64_MAX;
}

void fastpkt_cursor_want(struct cursor *cursor, uint64_t segments)
{
	const struct summary *summary = &cursor->outline.summary;
	uint64_t up_to_last;

	if (cursor->makes_outline)
		return;
	segments = (segments | 1) & ALL_SEGMENTS >> (MAX_SEGMENTS - summary->segment_count);
	up_to_last = ALL_SEGMENTS >> __builtin_clzll(segments);
	cursor->wanted = segments | (summary->context_segments & up_to_last);
	find_boundary(cursor, 0);
}

static int open_file(struct cursor *cursor, struct fastpkt_error *error)
{
	struct snapshot *snapshot = &cursor->snapshot;
	bool keeps_descriptor = snapshot->keeps_descriptor;
	struct stored_file *file = cursor->file;
	int result;

	if (cursor->makes_outline)
		fastpkt_outline_begin(&cursor->outline);
	if (file->is_stream) {
		cursor->reader = file->stream_reader;
		return 0;
	}
	cursor->opened_ns = clock_read(CLOCK_REALTIME);
	result = fastpkt_snapshot_open(snapshot, file, snapshot->bytes_read, error);
	snapshot->keeps_descriptor = keeps_descriptor;
	return result ?: fastpkt_snapshot_start_reader(snapshot, &cursor->reader, error);
}

/* Returns false if no wanted segment is left. Compressed data can only be read through. */
static NEVER_INLINE bool skip_segments(struct cursor *cursor)
{
	uint64_t left = cursor->wanted >> cursor->next_segment;
	unsigned int next;

	if (!left)
		return false;
	next = cursor->next_segment + (unsigned int)__builtin_ctzll(left);
	if (!cursor->reader->input.packed) {
		fastpkt_snapshot_seek(&cursor->snapshot, cursor->reader,
				      cursor->outline.segments[next].offset);
		cursor->packets = cursor->outline.segments[next].packets_before;
		cursor->numbering = cursor->outline.segments[next].numbering;
		cursor->numbered_packets = cursor->packets;
	}
	find_boundary(cursor, next);
	return true;
}

static void finish_outline(struct cursor *cursor)
{
	struct stored_file *file = cursor->file;

	if (!cursor->makes_outline)
		return;
	cursor->outline.summary.evidence = EVIDENCE_WHOLE;
	file->summary = cursor->outline.summary;
	file->index_offset = NOT_INDEXED;
	if (!file->is_stream && !fastpkt_snapshot_has_changed(&cursor->snapshot, file))
		fastpkt_index_save(file, &cursor->outline, cursor->opened_ns);
}

/* A recorder appends compressed data and then writes over the old trailer, which looks like damage.
 */
static bool is_at_writers_end(const struct cursor *cursor, int code)
{
	const struct input *input = cursor->reader ? &cursor->reader->input : NULL;
	const struct snapshot *snapshot = &cursor->snapshot;
	bool may_be = code == -ENOMSG && snapshot->position == snapshot->size;

	if (code == -EBADMSG && input && input->packed)
		may_be = snapshot->position == snapshot->size ||
			 fastpkt_input_has_trailing_bytes(input);
	return may_be && !cursor->file->is_stream &&
	       fastpkt_snapshot_is_being_written(snapshot, cursor->file);
}

/* What is missing from a truncated file came after its last packet, and before its last write. */
static struct period lost_to_truncation(const struct cursor *cursor)
{
	const struct summary *summary = &cursor->outline.summary;

	if (!summary->packets || cursor->file->is_stream)
		return ANY_TIME;
	return (struct period){ summary->last_ns, MAX(summary->last_ns + NS_PER_S,
						      cursor->file->identity.modified_ns) };
}

static NEVER_INLINE int end_reading(struct cursor *cursor, uint64_t offset, int code)
{
	bool is_damage = code == -ENOMSG || code == -EBADMSG || code == -EMSGSIZE;

	if (!code)
		finish_outline(cursor);
	if (!is_damage)
		return code;
	if (is_at_writers_end(cursor, code)) {
		/* The next search may find the file whole, with the same size and times. */
		cursor->opened_ns = 0;
		finish_outline(cursor);
		return 0;
	}
	cursor->unread = code == -ENOMSG ? lost_to_truncation(cursor) : ANY_TIME;
	if (cursor->makes_outline)
		fastpkt_outline_add_unknown(&cursor->outline, offset, cursor->unread);
	finish_outline(cursor);
	return code;
}

/* A ring may have given the name to a new file, and a compressed copy may be an older file's. */
static bool is_other_file(const struct cursor *cursor, const struct fastpkt_packet *first)
{
	const struct summary *summary = &cursor->file->summary;

	return summary->packets && summary->first_ns != first->time_ns;
}

/* For a record that is no packet, or that follows a hole. */
static NEVER_INLINE void take_special(struct cursor *cursor, const struct fastpkt_packet *record,
				      uint64_t offset)
{
	const struct fastpkt_origin *origin = &cursor->reader->origin;
	struct numbering *numbering = cursor_numbering(cursor);
	struct block block;

	if (record->data) {
		numbering_take_packets(numbering, 1, origin->dropped_before);
		cursor->numbered_packets = ++cursor->packets;
		return;
	}
	block = block_at(origin->block, origin->swapped);
	fastpkt_numbering_take_block(numbering, &block, offset);
}

/* The numbers of a pcapng file say nothing of a pcap file that was joined to it. */
static NEVER_INLINE void enter_pcap(struct cursor *cursor)
{
	numbering_break(cursor_numbering(cursor));
	if (cursor->makes_outline)
		numbering_break(&cursor->outline.summary.numbering);
	cursor->pcap_start = cursor->reader->first_record;
}

int fastpkt_cursor_next(struct cursor *cursor, struct fastpkt_packet *record,
			struct fastpkt_error *error)
{
	int code = likely(cursor->reader) ? 0 : open_file(cursor, error);
	struct fastpkt_reader *reader = cursor->reader;
	bool is_new_pcap;
	uint64_t offset;

	if (unlikely(code))
		return end_reading(cursor, 0, code);
	if (unlikely(reader->input.offset >= cursor->boundary) && !skip_segments(cursor))
		return 0;
	offset = reader->input.offset;
	code = fastpkt_reader_next(reader, record, error);
	if (unlikely(code <= 0))
		return end_reading(cursor, offset, code);
	if (unlikely(!cursor->packets) && record->data && is_other_file(cursor, record))
		return fastpkt_snapshot_fail_as_replaced(&cursor->snapshot, error);
	is_new_pcap = reader->first_record != cursor->pcap_start;
	if (unlikely(is_new_pcap))
		enter_pcap(cursor);
	if (likely(record->data && !reader->origin.dropped_before))
		cursor->packets++;
	else
		take_special(cursor, record, offset);
	if (cursor->makes_outline)
		fastpkt_outline_add_record(&cursor->outline, offset, reader, record,
					   reader->origin.in_context || is_new_pcap);
	return 1;
}

void fastpkt_cursor_close(struct cursor *cursor)
{
	if (!cursor->file->is_stream)
		fastpkt_reader_close(cursor->reader);
	fastpkt_snapshot_close(&cursor->snapshot);
}

void fastpkt_cursor_survey(struct stored_file *file, uint64_t *bytes_read)
{
	struct fastpkt_packet record;
	struct cursor cursor;

	if (file->summary.evidence == EVIDENCE_WHOLE || file->is_stream)
		return;
	file->index_offset = NOT_INDEXED;
	fastpkt_cursor_init(&cursor, file, bytes_read);
	while (fastpkt_cursor_next(&cursor, &record, NULL) > 0)
		;
	fastpkt_cursor_close(&cursor);
}
