/* SPDX-License-Identifier: MIT */
#include "ship/connection.h"
#include "ship/shipper.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

/* More than heartbeats alone leave in the socket. */
#define LEAST_QUEUED_BYTES 4096

#define FAREWELL_NS (500 * NS_PER_MS)

static struct fastpkt_shipper *shipper_of(const struct collector_connection *connection)
{
	return connection->collectors->shipper;
}

static uint32_t index_of(const struct collector_connection *connection)
{
	return (uint32_t)(connection->collector - connection->collectors->list);
}

/* Every collector reads zlib, also one that announces no codecs. */
static void choose_codec(struct collector_connection *connection, uint64_t readable)
{
	const struct fastpkt_shipper_options *options = &shipper_of(connection)->options;
	struct known_collector *collector = connection->collector;
	bool falls_back =
		options->codec > FASTPKT_BATCH_ZLIB && !(readable & CODEC_BIT(options->codec));

	if (falls_back && !collector->has_reported_codec)
		fastpkt_notify(&options->notifier,
			       "the collector at %s cannot read %s, so it gets zlib, which takes "
			       "several times the CPU time: upgrade the collector",
			       collector->address,
			       options->codec == FASTPKT_BATCH_LZ4 ? "lz4" : "zstd");
	collector->has_reported_codec = falls_back;
	connection->codec = falls_back ? FASTPKT_BATCH_ZLIB : options->codec;
}

static int say_hello(void *self, struct fastpkt_error *error)
{
	struct collector_connection *connection = self;
	struct fastpkt_shipper *shipper = shipper_of(connection);
	struct backlog_state state = fastpkt_backlog_state(&shipper->backlog);
	bool was_marked = fastpkt_backlog_was_welcomed(&shipper->backlog);
	struct control control = {
		.kind = KIND_HELLO,
		.number = state.acknowledged_run == shipper->info.run ? state.acknowledged_end : 0,
		.backlog = fastpkt_collectors_hello_flags(connection->collectors),
	};
	int result;

	/* The mark comes first, so that no kill can fall between the welcome and the mark. */
	if (!connection->was_welcomed)
		fastpkt_backlog_set_welcomed(&shipper->backlog, true);
	result = fastpkt_dialer_greet(&connection->dialer, &control, error);
	if (result && !connection->was_welcomed && !was_marked)
		fastpkt_backlog_set_welcomed(&shipper->backlog, false);
	if (result)
		return result;
	connection->was_welcomed = true;
	pthread_mutex_lock(&shipper->lock);
	shipper->stats.collector_index = index_of(connection);
	pthread_mutex_unlock(&shipper->lock);
	choose_codec(connection, control.number);
	connection->reads_names = control.backlog & READS_NAMES;
	connection->knows_failover = control.backlog & KNOWS_FAILOVER;
	if (connection->collectors->count > 1 && !connection->knows_failover)
		fastpkt_collectors_report_age(connection->collectors, connection->collector);
	return 0;
}

static void publish(struct collector_connection *connection, bool connected)
{
	fastpkt_ship_publish(shipper_of(connection),
			     (struct ship_status){ connected,
						   dialer_bytes_written(&connection->dialer),
						   connection->codec });
}

/* Only an acknowledged batch shows that the collector is back, and not just listening. */
static void note_taking(struct collector_connection *connection)
{
	struct fastpkt_shipper *shipper = shipper_of(connection);
	struct known_collector *collector = connection->collector;
	uint32_t index = index_of(connection);
	bool had_failed = __atomic_exchange_n(&collector->reported_code, 0, __ATOMIC_RELAXED);

	connection->taking_since_ns = clock_now();
	/* Longer patience is for a slow collector, and this one has shown that it is not slow. */
	if (connection->collectors->count > 1 &&
	    connection->taking_since_ns < connection->began_ns + FAILOVER_NS)
		connection->dialer.patience_ns = FAILOVER_NS;
	__atomic_store_n(&connection->collectors->in_use, index, __ATOMIC_RELEASE);
	pthread_mutex_lock(&shipper->lock);
	shipper->stats.collector_changes += index != connection->last_used;
	shipper->have_all_collectors_failed = false;
	pthread_mutex_unlock(&shipper->lock);
	if (had_failed || index != connection->last_used)
		fastpkt_notify(&shipper->options.notifier, "the collector at %s is taking packets",
			       collector->address);
	connection->last_used = index;
}

static int take_acknowledgement(struct collector_connection *connection, uint64_t batches,
				struct fastpkt_error *error)
{
	struct backlog *backlog = &shipper_of(connection)->backlog;
	struct ack_watch *acks = &connection->acks;

	if (!fastpkt_backlog_acknowledge(backlog, batches))
		return FAIL(error, -EBADMSG, "it acknowledged what was never sent");
	if (batches > acks->acknowledged) {
		acks->acknowledged = batches;
		acks->progress_ns = clock_now();
		acks->written_when_moved = dialer_bytes_written(&connection->dialer);
	}
	if (!connection->taking_since_ns && (batches || !fastpkt_backlog_state(backlog).batches))
		note_taking(connection);
	publish(connection, true);
	return 0;
}

/* Returns 0 once there is nothing more to read. */
static int receive_acknowledgements(struct collector_connection *connection,
				    struct fastpkt_error *error)
{
	struct channel *channel = &connection->dialer.channel;
	struct control control;
	int result;

	while (!(result = fastpkt_channel_read(channel, error)) &&
	       !(result = fastpkt_control_read(channel->inbox, &control, error))) {
		if (control.kind == KIND_REFUSAL)
			return fastpkt_dialer_explain_refusal(&connection->dialer, control.number,
							      error);
		if (control.kind != KIND_ACK)
			return FAIL(error, -EBADMSG, "it acknowledged what was never sent");
		result = take_acknowledgement(connection, control.number, error);
		if (result)
			break;
	}
	return result == -EAGAIN ? 0 : result;
}

/* On a slow link, the next batch to be acknowledged may still be on its way. */
static bool is_link_still_delivering(struct collector_connection *connection)
{
	struct ack_watch *acks = &connection->acks;
	uint64_t before = acks->delivered;
	int queued = 0;

	ioctl(connection->dialer.channel.fd, SIOCOUTQ, &queued);
	acks->delivered =
		subtract_or_zero(dialer_bytes_written(&connection->dialer), (uint64_t)queued);
	return queued > LEAST_QUEUED_BYTES && acks->delivered > before &&
	       acks->delivered < acks->written_when_moved + 2 * (uint64_t)FASTPKT_MAX_BATCH_SIZE;
}

/* With a single collector, leaving one that still answers would gain nothing. */
static int check_liveness(struct collector_connection *connection, uint64_t now,
			  struct fastpkt_error *error)
{
	uint64_t patience_ns = connection->dialer.patience_ns;
	unsigned int seconds = (unsigned int)(patience_ns / NS_PER_S);
	struct ack_watch *acks = &connection->acks;

	if (now > connection->dialer.channel.last_received_ns + patience_ns)
		return FAIL(error, -ETIMEDOUT, "it has been silent for %u s", seconds);
	if (acks->sent == acks->acknowledged || connection->collectors->count == 1) {
		acks->progress_ns = now;
	} else if (now >= acks->look_ns) {
		acks->look_ns = now + HEARTBEAT_NS;
		if (is_link_still_delivering(connection))
			acks->progress_ns = now;
	}
	if (now > acks->progress_ns + patience_ns)
		return FAIL(error, -ETIMEDOUT, "it has acknowledged nothing for %u s", seconds);
	return 0;
}

static size_t remove_names(struct collector_connection *connection, size_t size)
{
	struct known_collector *collector = connection->collector;
	size_t left = fastpkt_batch_remove_names(connection->batch, size);

	if (left < size && !collector->has_reported_names)
		fastpkt_notify(
			&shipper_of(connection)->options.notifier,
			"the collector at %s stores the name of only the first interface: upgrade the collector",
			collector->address);
	collector->has_reported_names |= left < size;
	return left;
}

static bool is_going_back(const struct collector_connection *connection)
{
	return __atomic_load_n(&connection->collectors->recovered, __ATOMIC_ACQUIRE) <
	       index_of(connection);
}

/* Leaves nothing unsent if there is nothing to send. */
static int take_next_message(struct collector_connection *connection, uint64_t now,
			     struct fastpkt_error *error)
{
	size_t packed_size = 0;
	int size;

	connection->unsent = connection->batch;
	if (now >= connection->heartbeat_ns) {
		struct control heartbeat = fastpkt_ship_heartbeat(shipper_of(connection));

		connection->heartbeat_ns = now + HEARTBEAT_NS;
		connection->unsent_size = fastpkt_control_write(&heartbeat, connection->batch);
		return 0;
	}
	if (is_going_back(connection))
		return 0;
	size = fastpkt_backlog_next(&shipper_of(connection)->backlog, connection->batch);
	if (size < 0)
		return FAIL(error, size, "cannot read the spool: %s", fastpkt_strerror(size));
	connection->acks.sent += size > 0;
	if (size && !connection->reads_names)
		size = (int)remove_names(connection, (size_t)size);
	if (size)
		packed_size = fastpkt_batch_pack(&connection->compressor, connection->codec,
						 connection->batch, connection->packed);
	connection->unsent = packed_size ? connection->packed : connection->batch;
	connection->unsent_size = packed_size ? packed_size : (size_t)size;
	return 0;
}

static void wait_for_io(const struct collector_connection *connection, uint64_t now)
{
	const struct fastpkt_shipper *shipper = shipper_of(connection);
	struct pollfd fds[] = { { connection->dialer.channel.fd,
				  connection->unsent_size ? POLLIN | POLLOUT : POLLIN, 0 },
				{ shipper->pool.stop.fd, POLLIN, 0 },
				{ shipper->wake_fd, POLLIN, 0 } };
	struct timespec span = clock_timespec(
		connection->unsent_size ? HEARTBEAT_NS
					: subtract_or_zero(connection->heartbeat_ns, now));
	eventfd_t wakes;

	ppoll(fds, ARRAY_SIZE(fds), &span, NULL);
	eventfd_read(shipper->wake_fd, &wakes);
}

static int send_or_wait(struct collector_connection *connection, uint64_t now,
			struct fastpkt_error *error)
{
	int result = connection->unsent_size ? 0 : take_next_message(connection, now, error);
	ssize_t written = -EAGAIN;

	if (result)
		return result;
	if (connection->unsent_size)
		written = fastpkt_channel_write(&connection->dialer.channel, connection->unsent,
						connection->unsent_size, error);
	if (written == -EAGAIN) {
		wait_for_io(connection, now);
		return 0;
	}
	if (written < 0)
		return (int)written;
	connection->unsent += written;
	connection->unsent_size -= (size_t)written;
	return 0;
}

/* The collector closes once it has read this. A reset before then could overtake the message. */
static void say_farewell(struct collector_connection *connection)
{
	const struct flag *stop = &shipper_of(connection)->pool.stop;
	struct channel *channel = &connection->dialer.channel;
	struct control control = { .kind = KIND_FAREWELL };
	uint64_t deadline = clock_now() + FAREWELL_NS;
	int result = fastpkt_control_send(channel, &control, deadline, stop, NULL);

	while (!result && clock_now() < deadline)
		result = fastpkt_control_receive(channel, &control, deadline, stop, NULL);
}

static int send_backlog(struct collector_connection *connection, struct fastpkt_error *error)
{
	struct fastpkt_shipper *shipper = shipper_of(connection);
	struct ack_watch *acks = &connection->acks;
	uint64_t written = dialer_bytes_written(&connection->dialer);
	int result = 0;

	connection->unsent_size = 0;
	connection->heartbeat_ns = 0;
	*acks = (struct ack_watch){ .delivered = written, .written_when_moved = written };
	fastpkt_backlog_rewind(&shipper->backlog);
	while (!result && !flag_is_raised(&shipper->pool.stop)) {
		uint64_t now = clock_now();

		result = receive_acknowledgements(connection, error);
		if (!result)
			result = check_liveness(connection, now, error);
		/* With nothing outstanding, the next collector repeats nothing that this one has.
		 */
		if (!result && is_going_back(connection) && acks->sent == acks->acknowledged &&
		    !connection->unsent_size)
			break;
		if (!result)
			result = send_or_wait(connection, now, error);
	}
	return result;
}

int fastpkt_connection_run(struct collector_connection *connection, uint32_t index,
			   uint64_t patience_ns, struct fastpkt_error *error)
{
	struct collector_list *collectors = connection->collectors;
	int result;

	connection->collector = &collectors->list[index];
	connection->began_ns = clock_now();
	connection->taking_since_ns = 0;
	result = fastpkt_dialer_connect(&connection->dialer, &connection->collector->endpoint,
					patience_ns, (struct greeter){ say_hello, connection },
					error);
	if (!result) {
		publish(connection, true);
		result = send_backlog(connection, error);
	}
	if (!result && connection->knows_failover &&
	    !flag_is_raised(&collectors->shipper->pool.stop))
		say_farewell(connection);
	__atomic_store_n(&collectors->in_use, collectors->count, __ATOMIC_RELEASE);
	publish(connection, false);
	fastpkt_dialer_hang_up(&connection->dialer);
	return result;
}
