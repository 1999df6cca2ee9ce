/* SPDX-License-Identifier: MIT */
#include "outline.h"
#include "capture/file/block.h"
#include "file_origin.h"

#define FIRST_SEGMENT_BYTES (UINT64_C(512) << 10)
#define STATISTICS_HEAD 20U

void fastpkt_outline_begin(struct outline *outline)
{
	outline->summary = (struct summary){ .period = NO_TIME, .drops_period = NO_TIME };
	outline->segment_bytes = FIRST_SEGMENT_BYTES;
	outline->dropped_before = 0;
}

/* The first segment is read by every search, so it stays as small as it is. */
static void join_pairs(struct outline *outline)
{
	struct summary *summary = &outline->summary;
	uint64_t context = summary->context_segments & 1;

	for (unsigned int from = 1; from < summary->segment_count; from++) {
		unsigned int to = (from + 1) / 2;
		struct segment *joined = &outline->segments[to];

		if (from % 2)
			*joined = outline->segments[from];
		joined->period = periods_join(joined->period, outline->segments[from].period);
		context |= (summary->context_segments >> from & 1) << to;
	}
	summary->segment_count = (uint16_t)(summary->segment_count / 2 + 1);
	summary->context_segments = context;
	outline->segment_bytes *= 2;
}

static void start_segment(struct outline *outline, uint64_t offset, struct period period)
{
	struct summary *summary = &outline->summary;

	outline->segments[summary->segment_count++] =
		(struct segment){ offset, summary->packets, period, summary->numbering };
}

/* The first segment ends with the first packet. One place is left for an unknown part. */
ALWAYS_INLINE struct segment *segment_for(struct outline *outline, uint64_t offset,
					  bool has_context)
{
	struct summary *summary = &outline->summary;
	unsigned int count = summary->segment_count;

	if (unlikely(!count || (count == 1 && summary->packets) ||
		     (count > 1 &&
		      offset - outline->segments[count - 1].offset >= outline->segment_bytes))) {
		if (count == MAX_SEGMENTS - 1)
			join_pairs(outline);
		start_segment(outline, offset, NO_TIME);
	}
	summary->context_segments |= (uint64_t)has_context << (summary->segment_count - 1);
	return &outline->segments[summary->segment_count - 1];
}

ALWAYS_INLINE void add_packets(struct outline *outline, uint64_t offset,
			       const struct fastpkt_packet *packets, unsigned int count,
			       uint64_t dropped_before, bool has_context)
{
	struct segment *segment = segment_for(outline, offset, has_context);
	struct summary *summary = &outline->summary;
	struct period period = segment->period;

	if (unlikely(!summary->packets)) {
		summary->first_ns = packets->time_ns;
		summary->link_type = packets->link_type;
	}
	for (const struct fastpkt_packet *packet = packets; packet < packets + count; packet++)
		period = periods_join(period, (struct period){ packet->time_ns, packet->time_ns });
	segment->period = period;
	summary->period = periods_join(summary->period, period);
	summary->last_ns = packets[count - 1].time_ns;
	summary->packets += count;
	numbering_take_packets(&summary->numbering, count, dropped_before);
	summary->drops = 0;
	summary->drops_period = NO_TIME;
}

void fastpkt_outline_add_packets(struct outline *outline, uint64_t offset,
				 const struct fastpkt_packet *packets, unsigned int count,
				 bool has_context)
{
	add_packets(outline, offset, packets, count, outline->dropped_before, has_context);
	outline->dropped_before = 0;
}

static void note_origin(struct summary *summary, const struct block *block)
{
	struct block_option option;

	for (size_t at = SECTION_HEAD; block_next_option(block, &at, &option);) {
		if (option.code == ORIGIN_OPTION && option.size == STORED_ORIGIN_SIZE) {
			struct file_origin origin = origin_load(option.value);

			summary->host = origin.host;
			summary->run = origin.run;
			summary->first_number = origin.first;
		}
	}
}

/* A recorder's comment begins with the number of drops that may have been captured after all. */
static uint64_t uncertain_drops(const struct block_option *comment)
{
	uint64_t number = 0;

	if (!memmem(comment->value, comment->size, UNCERTAIN_DROPS, strlen(UNCERTAIN_DROPS)))
		return 0;
	for (const uint8_t *at = comment->value; *at >= '0' && *at <= '9'; at++)
		number = number * 10 + (*at - '0');
	return number;
}

static void note_statistics(struct summary *summary, const struct block *block,
			    const struct fastpkt_reader *reader)
{
	uint64_t drops = 0, uncertain = 0;
	struct block_option option;
	struct period period = { 0 };

	if (block->size < STATISTICS_HEAD + BLOCK_TAIL)
		return;
	period.latest_ns = fastpkt_pcapng_time(reader, block, block->bytes + BLOCK_HEAD + 4);
	for (size_t at = STATISTICS_HEAD; block_next_option(block, &at, &option);) {
		if (option.code == OPTION_COMMENT)
			uncertain = uncertain_drops(&option);
		else if (option.size != sizeof(uint64_t))
			continue;
		else if (option.code == ISB_START)
			period.earliest_ns = fastpkt_pcapng_time(reader, block, option.value);
		else if (option.code == ISB_INTERFACE_DROPS || option.code == ISB_KERNEL_DROPS)
			drops = saturating_sum(drops, load_ordered64(option.value, block->swapped));
	}
	summary->drops = saturating_sum(summary->drops, subtract_or_zero(drops, uncertain));
	summary->drops_period = periods_join(summary->drops_period, period);
}

void fastpkt_outline_add_record(struct outline *outline, uint64_t offset,
				const struct fastpkt_reader *reader,
				const struct fastpkt_packet *record, bool has_context)
{
	struct block block;

	if (likely(record->data)) {
		add_packets(outline, offset, record, 1, reader->origin.dropped_before, has_context);
		return;
	}
	segment_for(outline, offset, has_context);
	block = block_at(record->origin->block, record->origin->swapped);
	fastpkt_numbering_take_block(&outline->summary.numbering, &block, offset);
	if (block.type == BLOCK_SECTION && !offset)
		note_origin(&outline->summary, &block);
	else if (block.type == BLOCK_STATISTICS)
		note_statistics(&outline->summary, &block, reader);
}

void fastpkt_outline_add_unknown(struct outline *outline, uint64_t offset, struct period period)
{
	struct summary *summary = &outline->summary;

	if (summary->segment_count < MAX_SEGMENTS)
		start_segment(outline, offset, period);
	summary->period = periods_join(summary->period, period);
}

uint64_t fastpkt_outline_select(const struct outline *outline, struct period period)
{
	uint64_t selected = 0;

	for (unsigned int i = 0; i < outline->summary.segment_count; i++)
		selected |= (uint64_t)periods_overlap(outline->segments[i].period, period) << i;
	return selected;
}
