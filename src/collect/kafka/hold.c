/* SPDX-License-Identifier: MIT */
#include "collect/kafka/hold.h"
#include "collect/kafka/requests.h"

/* A message that would give packets up goes after any that would not. Then the older goes first. */
#define RANK_OF_OVERTAKING (UINT64_C(1) << 62)

static bool has_passed(const struct reader *reader, int32_t other, uint64_t rank)
{
	const struct group_offset *offset = &reader->hold.group[other];

	return other == reader->name.partition || offset->next >= reader->hold.ends[other] ||
	       offset->hold_rank > rank ||
	       (offset->hold_rank == rank && other > reader->name.partition);
}

static bool is_over(const struct reader *reader, uint64_t rank)
{
	const struct hold *hold = &reader->hold;

	if (hold->offset >= hold->covered_end)
		return false;
	for (int32_t other = 0; other < hold->count; other++)
		if ((hold->awaited == ALL_PARTITIONS || hold->awaited == other) &&
		    !has_passed(reader, other, rank))
			return false;
	return true;
}

int fastpkt_hold_check(struct reader *reader, const struct place *place, int32_t awaited)
{
	struct hold *hold = &reader->hold;
	uint64_t rank = MIN(place->time_ms + 1, RANK_OF_OVERTAKING - 1) +
			(awaited == ALL_PARTITIONS ? RANK_OF_OVERTAKING : 0);

	if (!reader->name.partition && counter_read(&reader->consumer->partition_count) == 1)
		return 0;
	/* The others may have moved on since they were seen to wait. */
	for (int32_t other = 0; hold->offset != place->next - 1 && other < hold->count; other++)
		hold->group[other].hold_rank = 0;
	hold->offset = place->next - 1;
	hold->awaited = awaited;
	hold->rank = is_over(reader, rank) ? 0 : rank;
	return hold->rank ? -EINPROGRESS : 0;
}

void fastpkt_hold_forget(struct hold *hold)
{
	free(hold->ends);
	free(hold->group);
	*hold = (struct hold){ 0 };
}

static int make_room(struct hold *hold, int32_t count)
{
	free(hold->ends);
	free(hold->group);
	hold->ends = calloc((size_t)count, sizeof(*hold->ends));
	hold->group = calloc((size_t)count, sizeof(*hold->group));
	hold->count = hold->ends && hold->group ? count : 0;
	return hold->count ? 0 : -ENOMEM;
}

/* This partition's own end comes first, so one answer serves for all messages before that end. */
static int ask_ends(struct reader *reader)
{
	const struct consumer *consumer = reader->consumer;
	int32_t count =
		MAX((int32_t)counter_read(&consumer->partition_count), reader->name.partition + 1);
	rd_kafka_topic_partition_list_t *list = fastpkt_kafka_list(consumer, 0, count);
	struct hold *hold = &reader->hold;
	uint64_t own_end = 0;
	int result = fastpkt_kafka_ask_limit(consumer, reader->name.partition, RD_KAFKA_OFFSET_END,
					     &own_end);

	result = result ?: fastpkt_kafka_ask_limits(consumer, list, RD_KAFKA_OFFSET_END);
	result = result ?: make_room(hold, count);
	for (int i = 0; !result && i < count; i++)
		hold->ends[list->elems[i].partition] = (uint64_t)list->elems[i].offset;
	hold->covered_end = result ? 0 : MAX(own_end, hold->offset + 1);
	consumer->kafka.rd.topic_partition_list_destroy(list);
	return result;
}

void fastpkt_hold_review(struct reader *reader)
{
	struct hold *hold = &reader->hold;

	if (hold->offset >= hold->covered_end && ask_ends(reader))
		return;
	if (!fastpkt_kafka_ask_group(reader->consumer, 0, hold->count, hold->group) &&
	    is_over(reader, hold->rank))
		hold->rank = 0;
}

enum fastpkt_gap_cause fastpkt_hold_cause(const struct reader *reader, int32_t partition,
					  const struct host_progress *progress)
{
	const struct position_name name = { reader->name.directory, reader->name.topic, partition };
	struct position position = { 0 };

	if (partition < 0 || partition >= reader->hold.count)
		return NO_JUMP;
	fastpkt_position_load(&name, &position);
	/* This is the jump that the directory would make if it got that partition now. */
	if (reader->hold.group[partition].next > position.next)
		position.elsewhere_end = reader->hold.group[partition].next;
	return fastpkt_position_cause(&position, bookmark_next_in(progress, position.log));
}
