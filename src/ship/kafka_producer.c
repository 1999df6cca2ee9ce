/* SPDX-License-Identifier: MIT */
/*
 * The shipper's transport to Kafka. One librdkafka client is the counterpart of one connection to a
 * collector: it sends the backlog from the oldest batch on, and leaves nothing out. When it fails
 * or stalls, a new client begins again. So the topic may hold a batch twice, but never a batch
 * before the first copy of an earlier one.
 */
#include "kafka/explain.h"
#include "ship/compress.h"
#include "ship/kafka_message.h"
#include "ship/kafka_topic.h"

#include <stdlib.h>

/* librdkafka's copies of batches get this part of the shipper's memory. */
#define WINDOW_SHARE 8
#define LARGEST_WINDOW (UINT64_C(4) << 20)

/* An error counts only once it has held things up for so long, since other brokers may serve. */
#define CONTACT_GRACE_NS NS_PER_S
#define DELIVERY_GRACE_NS (2 * NS_PER_S)

#define FIRST_PATIENCE_NS (SILENCE_S * NS_PER_S)
#define LONGEST_PATIENCE_NS (16 * FIRST_PATIENCE_NS)
#define TICK_NS (250 * NS_PER_MS)

struct kafka_producer {
	struct ship_transport transport;
	struct fastpkt_shipper *shipper;
	struct kafka_link link;
	struct kafka_topic topic;
	struct ship_retry retry;
	struct ship_status status;
	bool spool_was_welcomed; /* at the start */
	uint64_t window_bytes;
	uint64_t patience_ns;  /* for a delivery; it grows, since a slow link needs more */
	uint64_t heartbeat_ns; /* when the next is due */
	bool has_sent_last;    /* of this run's batches, so that it has no more heartbeats */
	/* The run of the last batch that was handed on, and the number after its packets. */
	uint64_t handed_run, handed_end;
	struct batch_compressor compressor;
	uint8_t batch[FASTPKT_MAX_BATCH_SIZE];
	uint8_t packed[FASTPKT_MAX_BATCH_SIZE];
};

static bool is_stopping(const struct kafka_producer *producer)
{
	return flag_is_raised(&producer->shipper->pool.stop);
}

static void publish(struct kafka_producer *producer, bool is_connected)
{
	producer->status.is_connected = is_connected;
	fastpkt_ship_publish(producer->shipper, producer->status);
}

/* For a sender that has been let in before, it is the cluster that has changed. */
static bool is_fatal(const struct kafka_producer *producer, int code)
{
	/* Small messages pass a limit that the first real batch does not. */
	if (code == -EMSGSIZE)
		return !producer->spool_was_welcomed &&
		       !fastpkt_backlog_state(&producer->shipper->backlog).counts.acknowledged;
	return kafka_is_setup_error(code) && !producer->link.was_welcomed;
}

static uint64_t report(struct kafka_producer *producer, const struct fastpkt_error *cause)
{
	publish(producer, false);
	return fastpkt_ship_note_failure(producer->shipper, &producer->retry,
					 producer->shipper->options.collector, cause);
}

static bool has_trouble(const struct kafka_link *link)
{
	return link->trouble.cause.code && !kafka_trouble_is_doubtful(&link->trouble, clock_now());
}

static int fail_like_trouble(const struct kafka_link *link, struct fastpkt_error *error)
{
	*error = link->trouble.cause;
	return error->code;
}

/* Returns 0 once the topic can take messages, or at the stop. */
static int await_topic(struct kafka_producer *producer, struct fastpkt_error *error)
{
	struct kafka_link *link = &producer->link;
	uint64_t began_ns = clock_now();
	int result;

	while ((result = fastpkt_kafka_topic_inspect(&producer->topic, link, error))) {
		uint64_t next_ns = clock_now() + TICK_NS / 5, waited_ns = clock_now() - began_ns;
		bool counts;

		fastpkt_kafka_link_poll(link);
		/* An answer from the cluster says more than any one broker's error. */
		if (result != -EINPROGRESS && !link->is_broken)
			link->trouble.cause = *error;
		if (!link->trouble.cause.code && waited_ns >= FIRST_PATIENCE_NS)
			fastpkt_error_set(
				&link->trouble.cause, -ENOTCONN,
				"no broker has answered for %d s: check their addresses, any firewall, and that security.protocol matches their port",
				SILENCE_S);
		counts = has_trouble(link) && waited_ns >= CONTACT_GRACE_NS;
		if (link->is_broken || (counts && is_fatal(producer, link->trouble.cause.code)))
			return fail_like_trouble(link, error);
		if (counts) {
			uint64_t retry_ns = report(producer, &link->trouble.cause);

			/* While no broker answers, librdkafka paces the attempts itself. */
			next_ns = result == -EINPROGRESS ? next_ns : retry_ns;
		}
		if (flag_wait(&producer->shipper->pool.stop, next_ns))
			return 0;
	}
	if (link->trouble.cause.code != -ENOTCONN && !link->is_broken)
		link->trouble.cause.code = 0;
	kafka_trouble_note_answer(&link->trouble);
	return 0;
}

static uint64_t previous_end(const struct kafka_producer *producer, uint64_t run)
{
	if (run == producer->handed_run)
		return producer->handed_end;
	return run == producer->shipper->info.run ? 0 : PREVIOUS_END_UNKNOWN;
}

static void send_message(struct kafka_producer *producer, const uint8_t *message, uint64_t previous)
{
	fastpkt_kafka_link_send(&producer->link, producer->topic.partition, message, previous);
	producer->status.stream_bytes += load_le32(message + AT_SIZE);
}

static void send_heartbeat(struct kafka_producer *producer)
{
	struct control heartbeat = fastpkt_ship_heartbeat(producer->shipper);

	producer->heartbeat_ns = clock_now() + KAFKA_HEARTBEAT_NS;
	fastpkt_control_write(&heartbeat, producer->batch);
	send_message(producer, producer->batch, previous_end(producer, heartbeat.run));
}

static void send_batch(struct kafka_producer *producer)
{
	const uint8_t *batch = producer->batch;
	uint64_t run = load_le64(batch + AT_RUN), first = load_le64(batch + AT_FIRST);
	uint64_t previous = previous_end(producer, run);
	bool is_packed = fastpkt_batch_pack(&producer->compressor, producer->status.codec, batch,
					    producer->packed);

	/* The note of a run that died can be older than the run's last batch. */
	send_message(producer, is_packed ? producer->packed : batch,
		     previous == PREVIOUS_END_UNKNOWN ? previous : MIN(previous, first));
	/* That note counts what was captured, and not what was handed on. */
	if (batch[AT_FLAGS] & FASTPKT_BATCH_ABANDONED)
		return;
	producer->handed_run = run;
	producer->handed_end = first + load_le32(batch + AT_COUNT);
	if (run == producer->shipper->info.run && batch[AT_FLAGS] & FASTPKT_BATCH_LAST)
		producer->has_sent_last = true;
}

/*
 * A broker takes any sequence number from a producer that it does not know yet. If the first
 * message failed, the second could so be stored before it. Therefore the first goes alone.
 */
static bool has_room(const struct kafka_producer *producer)
{
	const struct kafka_deliveries *deliveries = &producer->link.deliveries;

	return (deliveries->delivered || !deliveries->given) &&
	       deliveries->bytes_held + FASTPKT_MAX_BATCH_SIZE <= producer->window_bytes;
}

/* Returns 1 if it sent a message, 0 if there is nothing to send or no room, or an errno. */
static int send_next(struct kafka_producer *producer, struct fastpkt_error *error)
{
	int size;

	if (!has_room(producer))
		return 0;
	if (clock_now() >= producer->heartbeat_ns && !producer->link.deliveries.holds_heartbeat &&
	    !producer->has_sent_last) {
		send_heartbeat(producer);
		return 1;
	}
	size = fastpkt_backlog_next(&producer->shipper->backlog, producer->batch);
	if (size < 0)
		return FAIL(error, -EAGAIN, "cannot read the spool: %s", fastpkt_strerror(size));
	if (size)
		send_batch(producer);
	return size > 0;
}

static void acknowledge(struct kafka_producer *producer)
{
	struct fastpkt_shipper *shipper = producer->shipper;
	uint64_t batches = producer->link.deliveries.batches;
	bool has_caught_up;

	if (!producer->link.was_welcomed)
		fastpkt_backlog_set_welcomed(&shipper->backlog, true);
	producer->link.was_welcomed = true;
	fastpkt_backlog_acknowledge(&shipper->backlog, batches);
	has_caught_up = !fastpkt_backlog_state(&shipper->backlog).batches;
	if (has_caught_up)
		producer->patience_ns = FIRST_PATIENCE_NS;
	/* A heartbeat alone does not show that the waiting batches can pass. */
	if ((batches || has_caught_up) && fastpkt_ship_note_success(&producer->retry))
		fastpkt_notify(&shipper->options.notifier, "%s is taking packets",
			       shipper->options.collector);
	publish(producer, true);
}

/* librdkafka retries in silence. A new client asks for the topic again, and so learns the cause. */
static int judge_stall(struct kafka_producer *producer, uint64_t stalled_ns,
		       struct fastpkt_error *error)
{
	const struct kafka_link *link = &producer->link;
	uint64_t patience_ns = producer->patience_ns;

	if (has_trouble(link) && stalled_ns >= DELIVERY_GRACE_NS) {
		if (is_fatal(producer, link->trouble.cause.code))
			return fail_like_trouble(link, error);
		report(producer, &link->trouble.cause);
	}
	if (stalled_ns < patience_ns)
		return 0;
	producer->patience_ns = MIN(2 * patience_ns, LONGEST_PATIENCE_NS);
	if (link->trouble.cause.code)
		return fail_like_trouble(link, error);
	return FAIL(
		error, -ENOTCONN,
		"Kafka has acknowledged nothing for %u s: check the network, the brokers, and that enough replicas are in sync",
		(unsigned int)(patience_ns / NS_PER_S));
}

static void rewind_backlog(struct kafka_producer *producer)
{
	struct backlog_state state = fastpkt_backlog_state(&producer->shipper->backlog);

	fastpkt_backlog_rewind(&producer->shipper->backlog);
	producer->handed_run = state.acknowledged_run;
	producer->handed_end = state.acknowledged_end;
}

/* Returns 0 only at the stop. */
static int send_backlog(struct kafka_producer *producer, struct fastpkt_error *error)
{
	struct fastpkt_shipper *shipper = producer->shipper;
	const struct kafka_deliveries *deliveries = &producer->link.deliveries;
	uint64_t progress_ns = clock_now(), acknowledged = 0;

	for (;;) {
		eventfd_t wakes;
		int result;

		eventfd_read(shipper->wake_fd, &wakes);
		if (deliveries->delivered == deliveries->given)
			progress_ns = clock_now();
		fastpkt_kafka_link_poll(&producer->link);
		if (deliveries->delivered != acknowledged) {
			acknowledged = deliveries->delivered;
			progress_ns = clock_now();
			acknowledge(producer);
		}
		if (is_stopping(producer))
			return 0;
		if (producer->link.is_broken)
			return fail_like_trouble(&producer->link, error);
		result = judge_stall(producer, clock_now() - progress_ns, error)
				 ?: send_next(producer, error);
		if (result < 0)
			return result;
		if (!result)
			flag_wait_or_input(&shipper->pool.stop, shipper->wake_fd,
					   clock_now() + TICK_NS);
	}
}

static int run_client(struct kafka_producer *producer, struct fastpkt_error *error)
{
	int result = fastpkt_kafka_link_begin(&producer->link, error);

	if (!result)
		result = await_topic(producer, error);
	if (!result && !is_stopping(producer)) {
		producer->status.codec = producer->shipper->options.codec;
		publish(producer, true);
		rewind_backlog(producer);
		result = send_backlog(producer, error);
	}
	publish(producer, false);
	fastpkt_kafka_link_end(&producer->link);
	return result;
}

static void run(struct ship_transport *transport)
{
	struct kafka_producer *producer = (struct kafka_producer *)transport;
	struct fastpkt_shipper *shipper = producer->shipper;
	struct fastpkt_error failure;

	/* A file loses nothing if its run ends at once, and whoever ships it is waiting. */
	producer->spool_was_welcomed =
		!shipper->options.back_pressure && fastpkt_backlog_was_welcomed(&shipper->backlog);
	producer->link.was_welcomed = producer->spool_was_welcomed;
	while (run_client(producer, &failure)) {
		if (is_fatal(producer, failure.code)) {
			fastpkt_ship_give_up(shipper, &failure);
			return;
		}
		if (flag_wait(&shipper->pool.stop, report(producer, &failure)))
			return;
	}
}

static void close_producer(struct ship_transport *transport)
{
	struct kafka_producer *producer = (struct kafka_producer *)transport;

	fastpkt_kafka_link_close(&producer->link);
	fastpkt_batch_compressor_free(&producer->compressor);
	free(producer);
}

int fastpkt_ship_kafka_open(struct fastpkt_shipper *shipper, struct ship_transport **transport,
			    struct fastpkt_error *error)
{
	static const struct ship_transport_calls calls = { run, close_producer };
	struct kafka_producer *producer = calloc(1, sizeof(*producer));
	uint64_t share = shipper->options.memory_bytes / WINDOW_SHARE;

	if (!producer)
		return FAIL_NO_MEMORY(error);
	*transport = &producer->transport;
	producer->transport.calls = &calls;
	producer->shipper = shipper;
	producer->patience_ns = FIRST_PATIENCE_NS;
	producer->window_bytes = MIN(MAX(share, KAFKA_NEEDED_MESSAGE_BYTES), LARGEST_WINDOW);
	shipper->options.memory_bytes -= producer->window_bytes;
	return fastpkt_kafka_link_open(&producer->link, shipper, error);
}
