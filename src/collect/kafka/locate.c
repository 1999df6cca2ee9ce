/* SPDX-License-Identifier: MIT */
#include "collect/kafka/locate.h"
#include "base/random.h"
#include "collect/kafka/requests.h"

#include <inttypes.h>

#define ANCHOR_TIMEOUT_NS (30 * NS_PER_S)
#define POLL_MS 100

/* What the brokers say of the partition. */
struct bearings {
	uint64_t asked_ns;
	uint64_t first, end;
	struct group_offset group;
};

static int fail_on_disk(const struct reader *reader, int result, struct fastpkt_error *error)
{
	if (result == -EPROTONOSUPPORT)
		return FAIL(error, result,
			    "a later version wrote %.150s/" POSITIONS_FOLDER
			    "/%.100s-%d, so use that",
			    reader->name.directory, reader->name.topic, reader->name.partition);
	return FAIL(error, result,
		    "cannot keep the position in %.200s/" POSITIONS_FOLDER
		    ": %s. Free some space, and check the disk and its permissions",
		    reader->name.directory, fastpkt_strerror(result));
}

int fastpkt_partition_save(struct reader *reader, struct fastpkt_error *error)
{
	int result = fastpkt_position_save(&reader->name, &reader->position, 0);

	return result ? fail_on_disk(reader, result, error) : 0;
}

static int random_id(uint64_t *id)
{
	int result = fastpkt_random_fill(id, sizeof(*id));

	*id |= 1;
	return result;
}

/* If the file has been deleted while the reader runs, the position in memory still holds. */
static int load(struct reader *reader)
{
	struct position *position = &reader->position;
	uint64_t log = position->log, lost_end = position->lost_end;
	int result = fastpkt_position_load(&reader->name, position);

	if (position->log == log)
		position->lost_end = MAX(position->lost_end, lost_end);
	if (result == -EBADMSG)
		fastpkt_notify(consumer_notifier(reader->consumer),
			       "%.150s/" POSITIONS_FOLDER
			       "/%.100s-%d is damaged, and is made again",
			       reader->name.directory, reader->name.topic, reader->name.partition);
	if (result != -ENOENT && result != -EBADMSG)
		return result;
	if (!position->log)
		result = random_id(&position->folder) ?: random_id(&position->log);
	else
		result = 0;
	return result ?: fastpkt_position_save(&reader->name, position, 0);
}

static int take_bearings(struct reader *reader, struct bearings *bearings)
{
	struct consumer *consumer = reader->consumer;
	int32_t partition = reader->name.partition;
	int result = 0;

	bearings->group = reader->durable;
	if (!bearings->group.is_known)
		result = fastpkt_kafka_ask_group(consumer, partition, 1, &bearings->group);
	result = result
			 ?: fastpkt_kafka_ask_limit(consumer, partition, RD_KAFKA_OFFSET_BEGINNING,
						    &bearings->first);
	return result;
}

/* The end is asked for last, so that no position or offset of the same log can lie beyond it. */
static int take_end(struct reader *reader, struct bearings *bearings)
{
	bearings->asked_ns = clock_now();
	return fastpkt_kafka_ask_limit(reader->consumer, reader->name.partition,
				       RD_KAFKA_OFFSET_END, &bearings->end);
}

/* Returns 1 if the log has another message in the anchor's place, 0 if not, or -EAGAIN. */
static int contradicts(struct reader *reader, const struct anchor *anchor)
{
	const struct kafka_library *rd = &reader->consumer->kafka.rd;
	uint64_t deadline = clock_now() + ANCHOR_TIMEOUT_NS;
	rd_kafka_message_t *message = NULL;
	struct anchor found;
	int result = fastpkt_kafka_seek(reader->consumer, reader->name.partition, anchor->next - 1);

	while (!result && !message && !reader_is_stopping(reader) && clock_now() < deadline)
		message = rd->consume_queue(reader->queue, POLL_MS);
	if (!message)
		return -EAGAIN;
	if (message->err) {
		if (message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
			fastpkt_kafka_note_refusal(reader->consumer, message->err,
						   rd->message_errstr(message));
		result = -EAGAIN;
	} else {
		found = anchor_of(reader, message);
		if (found.next < anchor->next)
			result = -EAGAIN;
		else
			result = found.next == anchor->next &&
				 found.fingerprint != anchor->fingerprint;
	}
	rd->message_destroy(message);
	return result;
}

/* The position is saved before each commit, so it is behind its own commit only after a restore. */
static bool was_restored(const struct position *position, const struct group_offset *group)
{
	return group->next > position->next && group->folder == position->folder;
}

/* Returns 1 if the topic was made again or the log was truncated, 0 if not, or -EAGAIN. */
static int is_another_log(struct reader *reader, const struct bearings *bearings)
{
	const struct position *position = &reader->position;
	const struct group_offset *group = &bearings->group;
	const struct anchor *anchor = &position->anchor;

	if (MAX(position->next, group->next) > bearings->end)
		return 1;
	if (group->anchor.next > anchor->next && !was_restored(position, group))
		anchor = &group->anchor;
	return anchor->next > bearings->first && anchor->next <= bearings->end
		       ? contradicts(reader, anchor)
		       : 0;
}

static int begin_new_log(struct reader *reader, struct bearings *bearings)
{
	const struct position old = reader->position;
	struct position renewed = {
		old.folder, .next = MIN(MAX(old.next, bearings->group.next), bearings->first),
		.lost_end = bearings->first + 1
	};
	int result =
		random_id(&renewed.log) ?: fastpkt_position_save(&reader->name, &renewed, old.log);

	if (result)
		return result;
	fastpkt_notify(
		consumer_notifier(reader->consumer),
		"partition %d no longer has the messages that were read from it, so the topic was made again or has lost its end: it is read from its start, and what is stored already is passed over",
		reader->name.partition);
	reader->position = renewed;
	reader->counted_end = 0;
	reader->durable = bearings->group = (struct group_offset){ true, .next = renewed.next };
	pthread_mutex_lock(&reader->consumer->lock);
	reader->shared.ends.count = 0;
	pthread_mutex_unlock(&reader->consumer->lock);
	return 0;
}

/* Why the directory goes on beyond messages that it has not read. */
enum jump_reason {
	JUMP_READ_ELSEWHERE,
	JUMP_OFFSET_MOVED,
	JUMP_AFTER_RESTORE,
	JUMP_EXPIRED,
};

static const enum fastpkt_gap_cause jump_causes[] = {
	[JUMP_READ_ELSEWHERE] = FASTPKT_GAP_ELSEWHERE,
	[JUMP_OFFSET_MOVED] = FASTPKT_GAP_LOST,
	[JUMP_AFTER_RESTORE] = FASTPKT_GAP_LOST,
	[JUMP_EXPIRED] = FASTPKT_GAP_EXPIRED,
};

static void report_jump(struct reader *reader, enum jump_reason reason, uint64_t count)
{
	struct consumer *consumer = reader->consumer;
	const struct fastpkt_notifier *notifier = consumer_notifier(consumer);
	int32_t partition = reader->name.partition;

	if (reason == JUMP_READ_ELSEWHERE) {
		fastpkt_notify(
			notifier,
			"the group has read %" PRIu64
			" messages of partition %d without this directory: search the collectors' directories together",
			count, partition);
	} else if (reason == JUMP_OFFSET_MOVED) {
		fastpkt_notify(
			notifier,
			"%" PRIu64
			" messages of partition %d are left out, because another program has moved the group's offset past them. To get them, read the topic into a new directory with a new group",
			count, partition);
	} else if (reason == JUMP_AFTER_RESTORE) {
		fastpkt_notify(
			notifier,
			"%" PRIu64
			" messages of partition %d are lost: they were stored after the directory's backup, and Kafka has removed them",
			count, partition);
	} else {
		pthread_mutex_lock(&consumer->lock);
		consumer->stats.kafka_expired += count;
		pthread_mutex_unlock(&consumer->lock);
		fastpkt_notify(
			notifier,
			"Kafka removed %" PRIu64
			" messages of partition %d before they were stored, so whole runs may be missing: give the topic a longer retention",
			count, partition);
	}
}

static int jump(struct reader *reader, enum jump_reason reason, uint64_t end)
{
	struct position position = reader->position;
	int result;

	if (end <= position.next)
		return 0;
	result = fastpkt_position_jump(&reader->name, &position, jump_causes[reason], end)
			 ?: fastpkt_position_save(&reader->name, &position, 0);
	if (result)
		return result;
	report_jump(reader, reason, end - reader->position.next);
	reader->position = position;
	return 0;
}

/* A directory that was restored reads again what Kafka still has. */
static int choose_start(struct reader *reader, const struct bearings *bearings)
{
	const struct position *position = &reader->position;
	struct group_offset start = bearings->group;
	int result;

	if (was_restored(position, &start)) {
		fastpkt_notify(
			consumer_notifier(reader->consumer),
			"the directory is %" PRIu64
			" messages behind what it had stored of partition %d, as after a restore from a backup: they are read again",
			start.next - position->next, reader->name.partition);
		result = jump(reader, JUMP_AFTER_RESTORE, MIN(start.next, bearings->first));
		start = (struct group_offset){ .next = position->next, .anchor = position->anchor };
	} else {
		/* Only a collector's note shows that the messages were stored. */
		result = jump(reader, start.folder ? JUMP_READ_ELSEWHERE : JUMP_OFFSET_MOVED,
			      start.next);
	}
	result = result ?: jump(reader, JUMP_EXPIRED, bearings->first);
	if (!result)
		reader->read = reader->durable =
			(struct group_offset){ true, MAX(start.next, bearings->first),
					       position->folder, .anchor = start.anchor };
	return result;
}

int fastpkt_partition_locate(struct reader *reader, struct fastpkt_error *error)
{
	struct consumer *consumer = reader->consumer;
	struct bearings bearings;
	int result;

	reader->disruptions = counter_read(&consumer->disruptions);
	result = take_bearings(reader, &bearings) ?: load(reader);
	result = result ?: take_end(reader, &bearings) ?: is_another_log(reader, &bearings);
	if (result > 0)
		result = begin_new_log(reader, &bearings);
	result = result ?: choose_start(reader, &bearings);
	result = result ?: fastpkt_kafka_seek(consumer, reader->name.partition, reader->read.next);
	if (result)
		return result == -EAGAIN ? result : fail_on_disk(reader, result, error);
	reader->doubts_log = false;
	reader->located_end = bearings.end;
	pthread_mutex_lock(&consumer->lock);
	end_history_add(&reader->shared.ends, bearings.asked_ns, bearings.end);
	pthread_mutex_unlock(&consumer->lock);
	return 0;
}
