/* SPDX-License-Identifier: MIT */
/* Storing one sender's stream, from the welcome to the last acknowledgement. */
#include "collect/tcp/session.h"
#include "ship/compress.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#define CLOSE_TIMEOUT_NS NS_PER_S

void fastpkt_listener_report_refusal(struct listener *listener, const char *peer, const char *cause)
{
	struct fastpkt_collector *collector = listener->collector;
	uint64_t now = clock_now();
	bool reports;

	pthread_mutex_lock(&collector->lock);
	reports = now >= listener->last_refusal_ns + NS_PER_S;
	if (reports)
		listener->last_refusal_ns = now;
	pthread_mutex_unlock(&collector->lock);
	if (reports)
		fastpkt_notify(&collector->notifier, "turned %s away: %s", peer, cause);
}

static void note_signs_of_life(struct session *session)
{
	uint64_t received_ns = session->channel.last_received_ns;

	session->writer.is_connected = true;
	session->writer.heard_at_ns = clock_boot_time() + received_ns;
	session->writer.one_way_ns = fastpkt_tcp_one_way_ns(session->channel.fd);
	pthread_mutex_lock(&session->collector->lock);
	session->connection->last_received_ns = received_ns;
	pthread_mutex_unlock(&session->collector->lock);
}

static int send_message(struct session *session, enum message_kind kind, uint64_t number,
			struct fastpkt_error *error)
{
	return fastpkt_control_send(
		&session->channel,
		&(struct control){ .kind = kind,
				   .number = number,
				   .backlog = kind == KIND_WELCOME ? READS_NAMES : 0 },
		clock_now() + SILENCE_S * NS_PER_S, &session->collector->run.supervisor.stop,
		error);
}

static int commit_and_acknowledge(struct session *session, struct fastpkt_error *error)
{
	int result;

	note_signs_of_life(session);
	result = fastpkt_host_writer_commit(&session->writer, error);
	if (result)
		return result;
	commit_note_done(&session->commits, clock_now());
	return send_message(session, KIND_ACK, session->batches, error);
}

static int take_heartbeat(struct session *session, struct fastpkt_error *error)
{
	struct host_writer *writer = &session->writer;
	struct control *heartbeat = &writer->heartbeat;
	int result = fastpkt_control_read(session->channel.inbox, heartbeat, error);

	if (!result && heartbeat->kind != KIND_HEARTBEAT)
		return FAIL(error, -EBADMSG, "it sent a message of kind %d", heartbeat->kind);
	if (!result)
		result = fastpkt_intake_heartbeat(&writer->intake, heartbeat, error);
	if (result)
		return result;
	fastpkt_clock_estimate_add_heartbeat(&writer->clock, heartbeat->time_ns, heartbeat->lag_ns);
	note_signs_of_life(session);
	fastpkt_host_writer_show(writer);
	return 0;
}

static int take_message(struct session *session, struct fastpkt_error *error)
{
	const uint8_t *message = session->channel.inbox;

	if (message[AT_KIND] != KIND_BATCH)
		return take_heartbeat(session, error);
	session->batches++;
	commit_note_batch(&session->commits, load_le32(message + AT_SIZE), clock_now());
	return fastpkt_host_writer_batch(&session->writer, message, error);
}

/* Waits for more. Returns 1 if the stream has paused between two batches. */
static int wait_for_more(struct session *session, uint64_t looked_ns, struct fastpkt_error *error)
{
	uint64_t deadline =
		commit_deadline(&session->commits, session->channel.inbox_used, clock_now());
	int result;

	if (looked_ns > session->channel.last_received_ns + SILENCE_S * NS_PER_S)
		return FAIL(error, -ETIMEDOUT, "it has been silent for %d s", SILENCE_S);
	result = fastpkt_channel_await(&session->channel, deadline,
				       &session->collector->run.supervisor.stop, error);
	return result == -ETIMEDOUT ? 1 : result;
}

/* A batch that fails may be stored in part, and that part is undone. Any other end commits. */
static int receive_all(struct session *session, struct fastpkt_error *error)
{
	int result = 0;

	while (result >= 0 && !flag_is_raised(&session->collector->run.supervisor.stop)) {
		uint64_t now = clock_now();

		result = refuse_if_malformed(session,
					     fastpkt_channel_read(&session->channel, error));
		if (result == -EAGAIN) {
			result = wait_for_more(session, now, error);
		} else if (!result) {
			result = take_message(session, error);
			if (result)
				return refuse(session,
					      session->writer.intake.was_disturbed
						      ? 0
						      : REFUSAL_BAD_MESSAGE,
					      result);
		}
		if (result > 0 || (!result && commit_is_due(&session->commits, now)))
			result = commit_and_acknowledge(session, error);
	}
	if (!session->writer.intake.storage_failed && !session->writer.intake.was_disturbed) {
		struct fastpkt_error failure;

		if (commit_and_acknowledge(session, &failure) &&
		    session->writer.intake.storage_failed)
			*error = failure;
	}
	return MIN(result, 0);
}

/* The hello says how far the sender's run was acknowledged, which the folder should have. */
static int take_hello(struct session *session, struct fastpkt_error *error)
{
	const struct resumption resumption = { session->hello.run, session->hello.number,
					       FASTPKT_GAP_LOST, FASTPKT_GAP_DIED };
	struct host_writer *writer = &session->writer;
	int result;

	writer->intake.run = session->hello.run;
	session->channel.last_received_ns = clock_now();
	commit_note_done(&session->commits, clock_now());
	note_signs_of_life(session);
	result = resumption.number ? fastpkt_intake_resume(&writer->intake, &resumption, error) : 0;
	return result ? result : fastpkt_host_writer_commit(writer, error);
}

static int store_stream(struct session *session, bool quietly, struct fastpkt_error *error)
{
	int result = fastpkt_channel_allow_all_sizes(&session->channel, error);

	if (!result)
		result = fastpkt_host_writer_open(&session->writer, error);
	if (!result && !quietly)
		fastpkt_notify(&session->collector->notifier, "%s has connected from %s",
			       session->hello.id, session->connection->peer);
	if (!result)
		result = take_hello(session, error);
	if (!result)
		result = send_message(session, KIND_WELCOME, READABLE_CODECS, error);
	if (!result)
		result = receive_all(session, error);
	fastpkt_host_writer_close(&session->writer);
	return result;
}

/* While a host's storage keeps failing it keeps reconnecting, which is no news. */
static void serve_host(struct session *session)
{
	struct fastpkt_collector *collector = session->collector;
	struct fastpkt_collector_host *shown = &session->writer.host->shown;
	struct fastpkt_error failure;
	int result = store_stream(session, shown->storage_failed, &failure);

	pthread_mutex_lock(&collector->lock);
	if (session->connection->is_evicted)
		result = FAIL(&failure, -ECONNABORTED, "a new connection has taken its id");
	pthread_mutex_unlock(&collector->lock);
	if (session->writer.intake.storage_failed) {
		session->refusal = REFUSAL_STORAGE;
		if (!shown->storage_failed)
			fastpkt_notify(&collector->notifier,
				       "not acknowledging %s, which keeps its packets: %s",
				       shown->id, failure.message);
	} else if (!shown->unfinished && result == -ECONNRESET) {
		fastpkt_notify(&collector->notifier, "%s has finished", shown->id);
	} else if (result && result != -EINTR) {
		fastpkt_notify(&collector->notifier, "%s is disconnected: %s", shown->id,
			       failure.message);
	}
	pthread_mutex_lock(&collector->lock);
	shown->storage_failed |= session->writer.intake.storage_failed;
	shown->connected = false;
	if (!shown->unfinished)
		shown->backlog = shown->lag_ns = 0;
	session->writer.host->owner = NULL;
	pthread_cond_broadcast(&session->connection->listener->released);
	pthread_mutex_unlock(&collector->lock);
}

/* Closing with input unread would reset the connection, and could lose the last message. */
static void close_gracefully(struct session *session)
{
	struct channel waiting = { .fd = session->connection->fd, .awaits = POLLIN };
	const struct flag *stop = &session->collector->run.supervisor.stop;
	uint64_t deadline = clock_now() + CLOSE_TIMEOUT_NS;
	uint8_t unread[16384];

	if (session->refusal)
		fastpkt_control_send(
			&session->channel,
			&(struct control){ .kind = KIND_REFUSAL, .number = session->refusal },
			deadline, stop, NULL);
	fastpkt_channel_close(&session->channel);
	shutdown(waiting.fd, SHUT_WR);
	while (!fastpkt_channel_await(&waiting, deadline, stop, NULL) &&
	       recv(waiting.fd, unread, sizeof(unread), 0) > 0)
		continue;
}

void fastpkt_session_serve(struct connection *connection)
{
	struct fastpkt_collector *collector = connection->listener->collector;
	struct session session = { connection, collector, .writer.collector = collector };
	struct fastpkt_error failure;
	int result = fastpkt_handshake(&session, &failure);

	if (!result)
		serve_host(&session);
	else if (result != -EINTR && result != -ENODATA)
		fastpkt_listener_report_refusal(connection->listener, connection->peer,
						failure.message);
	close_gracefully(&session);
}
