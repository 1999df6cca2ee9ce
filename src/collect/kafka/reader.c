/* SPDX-License-Identifier: MIT */
#include "collect/kafka/reader.h"
#include "collect/kafka/hold.h"
#include "collect/kafka/locate.h"
#include "collect/kafka/message.h"
#include "collect/kafka/requests.h"

#define COMMIT_PERIOD_NS NS_PER_S
#define IDLE_POLL_MS 100
#define STARVED_POLL_MS 5

/* The pauses before another attempt, by what is in the way. */
#define HANDOVER_RETRY_NS (10 * NS_PER_MS)
#define BROKER_RETRY_NS (100 * NS_PER_MS)
#define DISK_RETRY_NS NS_PER_S

/* A rebalance keeps a host locked for a moment, and a hold lasts a commit or two. */
#define QUIET_LOCK_NS (2 * NS_PER_S)
#define QUIET_HOLD_NS (10 * NS_PER_S)

/* By then, each sender that lives has shown where it is. */
#define SWEEP_DELAY_NS (KAFKA_HEARTBEAT_NS + 2 * NS_PER_S)

static void rest(const struct reader *reader, uint64_t duration)
{
	flag_wait(&reader->thread.stop, clock_now() + duration);
}

static void drop_message(struct reader *reader)
{
	if (reader->message)
		reader->consumer->kafka.rd.message_destroy(reader->message);
	reader->message = NULL;
}

static void lose_place(struct reader *reader)
{
	drop_message(reader);
	fastpkt_hold_forget(&reader->hold);
	reader->is_located = false;
}

static void note_pause(struct reader *reader, const char *cause, uint64_t quiet_ns)
{
	if (!reader->paused_ns)
		reader->paused_ns = clock_now();
	reader->paused_offset = MAX(reader->paused_offset, reader->read.next + !!reader->message);
	if (reader->has_reported_pause || clock_now() < reader->paused_ns + quiet_ns)
		return;
	fastpkt_notify(consumer_notifier(reader->consumer),
		       "partition %d is paused, and its messages wait in Kafka: %s",
		       reader->name.partition, cause);
	reader->has_reported_pause = true;
}

static void end_pause(struct reader *reader)
{
	if (reader->has_reported_pause)
		fastpkt_notify(consumer_notifier(reader->consumer),
			       "partition %d is being stored again", reader->name.partition);
	reader->has_reported_pause = false;
	reader->paused_ns = reader->paused_offset = 0;
}

static void pause_for(struct reader *reader, const struct fastpkt_error *failure)
{
	char cause[FASTPKT_MESSAGE_SIZE];

	if (failure->code == -EWOULDBLOCK) {
		snprintf(cause, sizeof(cause), "%.300s. If that collector is stopped, end it",
			 failure->message);
		note_pause(reader, cause, QUIET_LOCK_NS);
	} else {
		/* The storage has reported a disturbance itself, and has repaired it. */
		note_pause(reader, failure->message, failure->code == -ESTALE ? QUIET_HOLD_NS : 0);
	}
}

static void rest_after(const struct reader *reader, int result)
{
	rest(reader, result == -EWOULDBLOCK || result == -ESTALE ? BROKER_RETRY_NS : DISK_RETRY_NS);
}

static void publish(struct reader *reader)
{
	pthread_mutex_lock(&reader->consumer->lock);
	reader->shared.offset = reader->durable;
	reader->shared.offset.hold_rank = reader->hold.rank;
	pthread_mutex_unlock(&reader->consumer->lock);
}

static int save_position(struct reader *reader, struct fastpkt_error *error)
{
	const struct position before = reader->position;
	int result;

	if (reader->read.next > reader->position.next) {
		reader->position.next = reader->read.next;
		reader->position.anchor = reader->read.anchor;
	}
	result = fastpkt_partition_save(reader, error);
	if (result)
		reader->position = before;
	return result;
}

/* The hosts come first, then the position, and only then may the group's offset move. */
static int commit(struct reader *reader)
{
	struct fastpkt_error failure;
	int result = fastpkt_open_hosts_commit(&reader->hosts, &failure);

	if (!result && reader->durable.is_known)
		result = save_position(reader, &failure);
	reader->commit_due_ns = clock_now() + COMMIT_PERIOD_NS;
	if (result) {
		pause_for(reader, &failure);
		reader->read = reader->durable;
		lose_place(reader);
		rest_after(reader, result);
		return result;
	}
	reader->durable = reader->read;
	if (reader->is_located && reader->durable.next >= reader->paused_offset)
		end_pause(reader);
	publish(reader);
	return 0;
}

static void locate(struct reader *reader)
{
	uint64_t jump_end = position_jump_end(&reader->position);
	struct fastpkt_error failure = { 0 };
	uint64_t log = reader->position.log;
	int result = fastpkt_partition_locate(reader, &failure);

	if (position_jump_end(&reader->position) != jump_end)
		reader->sweep_due_ns = clock_now() + SWEEP_DELAY_NS;
	if (reader->position.log != log)
		reader->paused_offset = 0;
	reader->is_located = !result;
	if (!result) {
		publish(reader);
		return;
	}
	reader->read = reader->durable;
	if (result != -EAGAIN)
		pause_for(reader, &failure);
	rest_after(reader, result);
}

static void relocate(struct reader *reader)
{
	lose_place(reader);
	commit(reader);
}

/* These are the limits that came with the latest fetch. */
static void recall_limits(const struct reader *reader, int64_t *first, int64_t *end)
{
	const struct consumer *consumer = reader->consumer;

	if (consumer->kafka.rd.get_watermark_offsets(consumer->client, reader->name.topic,
						     reader->name.partition, first, end))
		*first = *end = RD_KAFKA_OFFSET_INVALID;
}

static bool is_behind(const struct reader *reader)
{
	int64_t first, end;

	recall_limits(reader, &first, &end);
	return end < 0 || (uint64_t)end > reader->read.next;
}

/* The first hole is believed only if it is there again after a seek. */
static bool confirm_hole(struct reader *reader, uint64_t end)
{
	if (!reader->has_holes && reader->hole_start == reader->read.next &&
	    reader->hole_end == end) {
		reader->has_holes = true;
		fastpkt_notify(
			consumer_notifier(reader->consumer),
			"partition %d has offsets without a message. That is harmless if another producer uses transactions. If the topic is compacted, packets are being lost: set its cleanup.policy to delete",
			reader->name.partition);
	}
	reader->hole_start = reader->read.next;
	reader->hole_end = end;
	return reader->has_holes;
}

/* librdkafka goes to the log's start if an offset has gone. Transactions leave harmless holes. */
static bool follows_on(struct reader *reader, int64_t offset)
{
	int64_t first, end;

	if (offset <= (int64_t)reader->read.next)
		return offset == (int64_t)reader->read.next;
	recall_limits(reader, &first, &end);
	return first <= (int64_t)reader->read.next && confirm_hole(reader, (uint64_t)offset);
}

static void take_event(struct reader *reader)
{
	const rd_kafka_message_t *event = reader->message;
	struct consumer *consumer = reader->consumer;

	if (event->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
		fastpkt_kafka_note_refusal(consumer, event->err,
					   consumer->kafka.rd.message_errstr(event));
	} else if (follows_on(reader, event->offset)) {
		consumer_note_established(consumer);
		reader->read.next = (uint64_t)event->offset;
	} else {
		relocate(reader);
	}
	drop_message(reader);
}

/*
 * Before version 2.2, librdkafka takes up to a second to notice that a full queue has room again.
 * Any request to the partition's leader wakes it.
 */
static void fetch(struct reader *reader)
{
	bool was_behind = is_behind(reader), may_nudge = was_behind && !reader->has_nudged;
	uint64_t end;

	if (!was_behind)
		reader->caught_up_ns = clock_now();
	reader->message = reader->consumer->kafka.rd.consume_queue(
		reader->queue, may_nudge ? STARVED_POLL_MS : IDLE_POLL_MS);
	if (reader->message) {
		reader->has_nudged = false;
	} else if (may_nudge) {
		fastpkt_kafka_ask_limit(reader->consumer, reader->name.partition,
					RD_KAFKA_OFFSET_END, &end);
		reader->has_nudged = true;
	}
}

static bool has_failed_host(const struct reader *reader)
{
	struct open_host *const *host;

	ARRAY_FOR_EACH(host, &reader->hosts.list)
		if ((*host)->failure.code)
			return true;
	return false;
}

/* A host that could not be opened has undone nothing, so its message only waits. */
static void take_failure(struct reader *reader, int result, const struct fastpkt_error *failure)
{
	if (result == -EINPROGRESS) {
		rest(reader, reader->hold.rank ? 0 : HANDOVER_RETRY_NS);
	} else if (has_failed_host(reader)) {
		commit(reader);
	} else {
		pause_for(reader, failure);
		rest_after(reader, result);
	}
}

static void take_message(struct reader *reader)
{
	struct fastpkt_error failure;
	int result;

	if (!follows_on(reader, reader->message->offset)) {
		relocate(reader);
		return;
	}
	consumer_note_established(reader->consumer);
	result = fastpkt_partition_take(reader, reader->message, &failure);
	if (result) {
		take_failure(reader, result, &failure);
		return;
	}
	reader->read.anchor = anchor_of(reader, reader->message);
	reader->read.next = reader->read.anchor.next;
	reader->counted_end = MAX(reader->counted_end, reader->read.next);
	drop_message(reader);
}

static void await_hold(struct reader *reader)
{
	fastpkt_hold_review(reader);
	if (!reader->hold.rank) {
		publish(reader);
		return;
	}
	note_pause(
		reader,
		"a sender has come from another partition, whose older messages the group has to store first",
		QUIET_HOLD_NS);
	/* Another partition may in turn be waiting for what has been read so far. */
	if (reader->read.next != reader->durable.next)
		commit(reader);
	publish(reader);
	rest(reader, BROKER_RETRY_NS);
}

static bool is_sweep_due(const struct reader *reader)
{
	return reader->position.swept_end < position_jump_end(&reader->position) &&
	       clock_now() >= reader->sweep_due_ns && !reader->message && !is_behind(reader);
}

static void sweep(struct reader *reader)
{
	struct fastpkt_error failure;
	int result = fastpkt_partition_sweep(reader, &failure);

	if (result)
		reader->sweep_due_ns = clock_now() + DISK_RETRY_NS;
	if (!commit(reader) && !result)
		reader->position.swept_end = position_jump_end(&reader->position);
}

static void step(struct reader *reader)
{
	if (__atomic_load_n(&reader->hosts.is_wanted, __ATOMIC_RELAXED)) {
		commit(reader);
		rest(reader, 3 * HANDOVER_RETRY_NS);
	} else if (clock_now() >= reader->commit_due_ns) {
		commit(reader);
	} else if (!reader->is_located) {
		locate(reader);
	} else if (reader->doubts_log ||
		   reader->disruptions != counter_read(&reader->consumer->disruptions)) {
		relocate(reader);
	} else if (reader->hold.rank) {
		await_hold(reader);
	} else if (is_sweep_due(reader)) {
		sweep(reader);
	} else if (!reader->message) {
		fetch(reader);
	} else if (reader->message->err) {
		take_event(reader);
	} else {
		take_message(reader);
	}
}

static void read_partition(void *self)
{
	struct reader *reader = self;

	while (!reader_is_stopping(reader))
		step(reader);
	lose_place(reader);
	reader->hosts.is_ending = true;
	commit(reader);
}

int fastpkt_partition_open(struct consumer *consumer, int32_t partition, struct reader **opened,
			   struct fastpkt_error *error)
{
	const struct kafka *kafka = &consumer->kafka;
	struct reader *reader = calloc(1, sizeof(*reader));
	int result;

	*opened = reader;
	if (!reader)
		return FAIL_NO_MEMORY(error);
	reader->consumer = reader->hosts.consumer = consumer;
	reader->name =
		(struct position_name){ consumer->directory, kafka->address.topic, partition };
	reader->source = place_source(consumer->topic_checksum, partition);
	result = fastpkt_pool_open(&reader->thread, error);
	if (result)
		return result;
	reader->workspace = malloc(FASTPKT_BATCH_WORKSPACE_SIZE);
	reader->queue =
		kafka->rd.queue_get_partition(consumer->client, kafka->address.topic, partition);
	if (!reader->workspace || !reader->queue)
		return FAIL_NO_MEMORY(error);
	kafka->rd.queue_forward(reader->queue, NULL);
	return 0;
}

int fastpkt_partition_start(struct reader *reader, struct fastpkt_error *error)
{
	const struct worker_task task = { "fastpkt-store", read_partition, reader, ANY_CPU };

	return fastpkt_pool_spawn(&reader->thread, task, error);
}

void fastpkt_partition_stop(struct reader *reader)
{
	flag_raise(&reader->thread.stop);
}

void fastpkt_partition_join(struct reader *reader)
{
	fastpkt_pool_join(&reader->thread);
}

void fastpkt_partition_close(struct reader *reader)
{
	fastpkt_pool_close(&reader->thread);
	if (reader->queue)
		reader->consumer->kafka.rd.queue_destroy(reader->queue);
	free(reader->hosts.list.items);
	free(reader->workspace);
	free(reader);
}
