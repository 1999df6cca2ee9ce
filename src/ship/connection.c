/* SPDX-License-Identifier: MIT */
/* The shipper's connection: connecting, sending the backlog, and hearing what is durable. */
#include "channel/tcp.h"
#include "ship/compress.h"
#include "ship/shipper.h"

#include <stdlib.h>

#define CONNECT_NS (5 * NS_PER_S)

struct collector_connection {
	struct ship_transport transport;
	struct fastpkt_shipper *shipper;
	struct security security;
	struct endpoint endpoint;
	struct channel channel;
	bool was_welcomed; /* in this run, or in an earlier one with the same spool */
	bool is_fatal;	   /* it was never let in, and its setup is what the collector refuses */
	bool reads_names, has_reported_names;
	struct ship_retry retry;
	uint64_t bytes_before; /* of earlier connections */
	uint64_t heartbeat_ns; /* when the next is due */
	enum fastpkt_batch_codec codec;
	struct batch_compressor compressor;
	const uint8_t *unsent;
	size_t unsent_size;
	uint8_t batch[FASTPKT_MAX_BATCH_SIZE];
	uint8_t packed[FASTPKT_MAX_BATCH_SIZE];
};

static int connect_to(struct collector_connection *connection, const struct addrinfo *address,
		      struct fastpkt_error *error)
{
	int fd;

	fastpkt_exclusion_add(&connection->shipper->exclusion, address->ai_addr);
	fd = fastpkt_tcp_connect(address, clock_now() + CONNECT_NS,
				 &connection->shipper->pool.stop);
	return fd < 0 ? FAIL(error, -ENOTCONN, "%s", fastpkt_strerror(fd)) : fd;
}

/* Returns a descriptor. */
static int connect_to_collector(struct collector_connection *connection,
				struct fastpkt_error *error)
{
	struct addrinfo *found;
	int fd = fastpkt_endpoint_resolve(&connection->endpoint, &found, error);

	if (fd)
		return fd;
	fd = -1;
	for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next)
		fd = connect_to(connection, each, error);
	freeaddrinfo(found);
	return fd;
}

static int explain_refusal(struct collector_connection *connection, uint64_t reason,
			   struct fastpkt_error *error)
{
	/* For a sender that has been let in before, it is the collector that has changed. */
	connection->is_fatal = reason <= REFUSAL_ID_IN_USE && !connection->was_welcomed;
	switch (reason) {
	case REFUSAL_NEEDS_TLS:
		return FAIL(error, -EPROTO,
			    "it takes only TLS: give the key file in place of the insecure option");
	case REFUSAL_VERSION:
		return FAIL(error, -EPROTO, "it is of an older version: upgrade it first");
	case REFUSAL_ID_IN_USE:
		return FAIL(error, -EADDRINUSE,
			    "another live sender has the id '%s': give each its own",
			    connection->shipper->info.id);
	case REFUSAL_STORAGE:
		return FAIL(
			error, -ENOSPC,
			"it cannot store packets, as when its disk is full or its hook hangs: see its log");
	default:
		return FAIL(error, -ECONNREFUSED, "it turned this sender away: see its log");
	}
}

static int explain_handshake_failure(struct collector_connection *connection, int result,
				     struct fastpkt_error *error)
{
	int reason = connection->channel.tls_reason;

	if (reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR ||
	    reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER) {
		connection->is_fatal = !connection->was_welcomed;
		return FAIL(
			error, -EKEYREJECTED,
			"it has another key: copy its key file to this host, and start this sender again");
	}
	if (result != -EPROTO && result != -EBADMSG && result != -EMSGSIZE &&
	    result != -EPROTONOSUPPORT)
		return result;
	connection->is_fatal = !connection->was_welcomed;
	return FAIL(
		error, -EPROTO, "%s",
		connection->security.tls
			? "it does not speak TLS with a shared key: check the port, and that the collector has a key file"
			: "what answers is no collector: check the port");
}

/* Every collector reads zlib, also one that announces no codecs. */
static void choose_codec(struct collector_connection *connection, uint64_t readable)
{
	const struct fastpkt_shipper_options *options = &connection->shipper->options;
	bool falls_back =
		options->codec > FASTPKT_BATCH_ZLIB && !(readable & CODEC_BIT(options->codec));

	if (falls_back && connection->codec != FASTPKT_BATCH_ZLIB)
		fastpkt_notify(&options->notifier,
			       "the collector at %s cannot read %s, so it gets zlib, which takes "
			       "several times the CPU time: upgrade the collector",
			       options->collector,
			       options->codec == FASTPKT_BATCH_LZ4 ? "lz4" : "zstd");
	connection->codec = falls_back ? FASTPKT_BATCH_ZLIB : options->codec;
}

static int handshake(struct collector_connection *connection, struct fastpkt_error *error)
{
	const struct fastpkt_shipper *shipper = connection->shipper;
	struct backlog_state state = fastpkt_backlog_state(&connection->shipper->backlog);
	struct control control = {
		.kind = KIND_HELLO,
		.run = shipper->info.run,
		.number = state.acknowledged_run == shipper->info.run ? state.acknowledged_end : 0,
	};
	uint64_t deadline = clock_now() + SILENCE_S * NS_PER_S;
	int result =
		fastpkt_channel_secure(&connection->channel, deadline, &shipper->pool.stop, error);

	/* The mark comes first, so that no kill can fall between the welcome and the mark. */
	if (!result && !connection->was_welcomed)
		fastpkt_backlog_set_welcomed(&connection->shipper->backlog, true);
	memcpy(control.id, shipper->info.id, sizeof(control.id));
	control.time_ns = clock_read(CLOCK_REALTIME);
	if (!result)
		result = fastpkt_control_send(&connection->channel, &control, deadline,
					      &shipper->pool.stop, error);
	if (!result)
		result = fastpkt_control_receive(&connection->channel, &control, deadline,
						 &shipper->pool.stop, error);
	if (!result && control.kind == KIND_REFUSAL)
		return explain_refusal(connection, control.number, error);
	if (!result && control.kind != KIND_WELCOME)
		result = -EBADMSG;
	if (result)
		return explain_handshake_failure(connection, result, error);
	choose_codec(connection, control.number);
	connection->reads_names = control.backlog & READS_NAMES;
	return 0;
}

static void publish(struct collector_connection *connection, bool connected)
{
	uint64_t bytes = connection->bytes_before + BIO_number_written(connection->channel.socket);

	fastpkt_ship_publish(connection->shipper,
			     (struct ship_status){ connected, bytes, connection->codec });
}

/* Only an acknowledged batch shows that the collector is back, and not just listening. */
static void note_recovery(struct collector_connection *connection)
{
	if (fastpkt_ship_note_success(&connection->retry))
		fastpkt_notify(&connection->shipper->options.notifier,
			       "the collector at %s is taking packets",
			       connection->shipper->options.collector);
}

/* Returns 0 once there is nothing more to read. */
static int receive_acknowledgements(struct collector_connection *connection,
				    struct fastpkt_error *error)
{
	struct backlog *backlog = &connection->shipper->backlog;
	struct control control;
	int result;

	while (!(result = fastpkt_channel_read(&connection->channel, error)) &&
	       !(result = fastpkt_control_read(connection->channel.inbox, &control, error))) {
		if (control.kind == KIND_REFUSAL)
			return explain_refusal(connection, control.number, error);
		if (control.kind != KIND_ACK ||
		    !fastpkt_backlog_acknowledge(backlog, control.number))
			return FAIL(error, -EBADMSG, "it acknowledged what was never sent");
		if (control.number || !fastpkt_backlog_state(backlog).batches)
			note_recovery(connection);
		publish(connection, true);
	}
	return result == -EAGAIN ? 0 : result;
}

static size_t write_heartbeat(struct collector_connection *connection, uint64_t now)
{
	struct control control = fastpkt_ship_heartbeat(connection->shipper);

	connection->heartbeat_ns = now + HEARTBEAT_NS;
	return fastpkt_control_write(&control, connection->batch);
}

static size_t remove_names(struct collector_connection *connection, size_t size)
{
	const struct fastpkt_shipper_options *options = &connection->shipper->options;
	size_t left = fastpkt_batch_remove_names(connection->batch, size);

	if (left < size && !connection->has_reported_names)
		fastpkt_notify(
			&options->notifier,
			"the collector at %s stores the name of only the first interface: upgrade the collector",
			options->collector);
	connection->has_reported_names |= left < size;
	return left;
}

/* Leaves nothing unsent if there is nothing to send. */
static int take_next_message(struct collector_connection *connection, uint64_t now,
			     struct fastpkt_error *error)
{
	size_t packed_size = 0;
	int size;

	connection->unsent = connection->batch;
	if (now >= connection->heartbeat_ns) {
		connection->unsent_size = write_heartbeat(connection, now);
		return 0;
	}
	size = fastpkt_backlog_next(&connection->shipper->backlog, connection->batch);
	if (size < 0)
		return FAIL(error, size, "cannot read the spool: %s", fastpkt_strerror(size));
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
	const struct fastpkt_shipper *shipper = connection->shipper;
	struct pollfd fds[] = { { connection->channel.fd,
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

static int send_backlog(struct collector_connection *connection, struct fastpkt_error *error)
{
	int result = 0;

	connection->unsent_size = 0;
	connection->heartbeat_ns = 0;
	fastpkt_backlog_rewind(&connection->shipper->backlog);
	while (!result && !flag_is_raised(&connection->shipper->pool.stop)) {
		uint64_t now = clock_now();
		ssize_t written = -EAGAIN;

		result = receive_acknowledgements(connection, error);
		if (!result && now > connection->channel.last_received_ns + SILENCE_S * NS_PER_S)
			return FAIL(error, -ETIMEDOUT, "it has been silent for %d s", SILENCE_S);
		if (!result && !connection->unsent_size)
			result = take_next_message(connection, now, error);
		if (!result && connection->unsent_size)
			written = fastpkt_channel_write(&connection->channel, connection->unsent,
							connection->unsent_size, error);
		if (written > 0) {
			connection->unsent += written;
			connection->unsent_size -= (size_t)written;
		} else if (written != -EAGAIN) {
			result = (int)written;
		} else if (!result) {
			wait_for_io(connection, now);
		}
	}
	return result;
}

static int run_connection(struct collector_connection *connection, struct fastpkt_error *error)
{
	bool was_marked = fastpkt_backlog_was_welcomed(&connection->shipper->backlog);
	int fd = connect_to_collector(connection, error), result;

	if (fd < 0)
		return fd;
	result = fastpkt_stream_channel_open(&connection->channel, fd, connection->security.tls,
					     true, error);
	if (!result)
		result = handshake(connection, error);
	if (!result) {
		connection->was_welcomed = true;
		publish(connection, true);
		result = send_backlog(connection, error);
	} else if (!connection->was_welcomed && !was_marked) {
		fastpkt_backlog_set_welcomed(&connection->shipper->backlog, false);
	}
	publish(connection, false);
	connection->bytes_before += BIO_number_written(connection->channel.socket);
	fastpkt_channel_close(&connection->channel);
	close(fd);
	return result;
}

static void run(struct ship_transport *transport)
{
	struct collector_connection *connection = (struct collector_connection *)transport;
	struct fastpkt_shipper *shipper = connection->shipper;
	struct fastpkt_error failure;

	/* A file loses nothing if its run ends at once, and whoever ships it is waiting. */
	connection->was_welcomed =
		!shipper->options.back_pressure && fastpkt_backlog_was_welcomed(&shipper->backlog);
	while (run_connection(connection, &failure) && !flag_is_raised(&shipper->pool.stop) &&
	       !connection->is_fatal)
		if (flag_wait(&shipper->pool.stop,
			      fastpkt_ship_note_failure(shipper, &connection->retry,
							shipper->options.collector, &failure)))
			break;
	if (connection->is_fatal)
		fastpkt_ship_give_up(shipper, &failure);
}

static void close_transport(struct ship_transport *transport)
{
	struct collector_connection *connection = (struct collector_connection *)transport;

	fastpkt_batch_compressor_free(&connection->compressor);
	fastpkt_security_close(&connection->security);
	free(connection);
}

static int find_collector(struct collector_connection *connection, struct fastpkt_error *error)
{
	struct fastpkt_shipper *shipper = connection->shipper;
	const char *typed = shipper->options.collector;
	int result = fastpkt_endpoint_parse(typed, &connection->endpoint, error);
	struct addrinfo *found;
	bool unspecified = false;

	if (result)
		return result;
	if (fastpkt_endpoint_resolve(&connection->endpoint, &found, NULL))
		return 0;
	for (const struct addrinfo *each = found; each; each = each->ai_next) {
		struct fastpkt_address address = fastpkt_address_of_socket(each->ai_addr);

		unspecified |= !memcmp(address.bytes, &in6addr_any, sizeof(address.bytes));
		fastpkt_exclusion_add(&shipper->exclusion, each->ai_addr);
	}
	freeaddrinfo(found);
	if (unspecified || !connection->endpoint.port)
		return FAIL(error, -EINVAL,
			    "'%.200s' is no one place: give the collector's own address and port",
			    typed);
	return 0;
}

int fastpkt_ship_tcp_open(struct fastpkt_shipper *shipper, struct ship_transport **transport,
			  struct fastpkt_error *error)
{
	static const struct ship_transport_calls calls = { run, close_transport };
	const struct fastpkt_shipper_options *options = &shipper->options;
	struct collector_connection *connection = calloc(1, sizeof(*connection));
	int result;

	if (!connection)
		return FAIL_NO_MEMORY(error);
	connection->transport.calls = &calls;
	connection->shipper = shipper;
	*transport = &connection->transport;
	result = fastpkt_security_open(&connection->security, options->key_file, options->insecure,
				       &options->notifier, error);
	return result ? result : find_collector(connection, error);
}
