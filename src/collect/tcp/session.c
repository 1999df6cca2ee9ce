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

static int send_message(struct session *session, const struct control *control,
			struct fastpkt_error *error)
{
	return fastpkt_control_send(&session->channel, control, clock_now() + SILENCE_S * NS_PER_S,
				    &session->collector->run.supervisor.stop, error);
}

static bool has_several_collectors(const struct session *session)
{
	return session->hello.backlog & HAS_SEVERAL_COLLECTORS;
}

static int send_welcome(struct session *session, struct fastpkt_error *error)
{
	const struct control welcome = {
		.kind = KIND_WELCOME,
		.number = READABLE_CODECS,
		.backlog = READS_NAMES | (has_several_collectors(session) ? KNOWS_FAILOVER : 0),
	};

	return send_message(session, &welcome, error);
}

static int commit_and_acknowledge(struct session *session, struct fastpkt_error *error)
{
	int result;

	note_signs_of_life(session);
	result = fastpkt_host_writer_commit(&session->writer, error);
	if (result)
		return result;
	commit_note_done(&session->commits, clock_now());
	return send_message(session, &(struct control){ KIND_ACK, .number = session->batches },
			    error);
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

/* The sender has had this run's packets before this number acknowledged, here or elsewhere. */
static int resume(struct session *session, uint64_t run, uint64_t number,
		  struct fastpkt_error *error)
{
	struct resumption resumption = { run, number, FASTPKT_GAP_LOST, FASTPKT_GAP_DIED };

	if (has_several_collectors(session)) {
		resumption.absence = FASTPKT_GAP_ELSEWHERE;
		if (session->hello.backlog & REPORTS_OWN_DEATHS)
			resumption.unfinished = FASTPKT_GAP_ELSEWHERE;
	}
	return fastpkt_intake_resume(&session->writer.intake, &resumption, error);
}

/* A batch that is not sound changes nothing here, and the intake then refuses it. */
static int take_change_of_run(struct session *session, const uint8_t *message,
			      struct fastpkt_error *error)
{
	int size = fastpkt_message_check(&fastpkt_batch_framing, message, NULL);
	struct fastpkt_batch_info batch;

	if (size < 0 || fastpkt_batch_header(message, (size_t)size, &batch, NULL) < 0 ||
	    strcmp(batch.id, session->hello.id) != 0)
		return 0;
	session->batch_run = batch.run;
	if (batch.run == session->hello.run)
		return resume(session, batch.run, session->hello.number, error);
	/*
	 * Batches are acknowledged in order, so only the connection's first run can have begun
	 * elsewhere. The note of a death counts what was captured, and not what was handed on.
	 */
	if (session->batches || batch.flags & FASTPKT_BATCH_ABANDONED)
		return resume(session, batch.run, 0, error);
	return resume(session, batch.run, batch.first, error);
}

static int take_message(struct session *session, struct fastpkt_error *error)
{
	const uint8_t *message = session->channel.inbox;
	uint32_t size = load_le32(message + AT_SIZE);
	int result = 0;

	if (message[AT_KIND] == KIND_FAREWELL) {
		result = fastpkt_control_read(message, &(struct control){ 0 }, error);
		session->has_said_farewell = !result;
		return result;
	}
	if (message[AT_KIND] != KIND_BATCH)
		return take_heartbeat(session, error);
	if (has_several_collectors(session) && size >= AT_NAMES &&
	    (!session->batches || load_le64(message + AT_RUN) != session->batch_run))
		result = take_change_of_run(session, message, error);
	session->batches++;
	commit_note_batch(&session->commits, size, clock_now());
	return result ? result : fastpkt_host_writer_batch(&session->writer, message, error);
}

/* Waits for more. Returns 1 if the stream has paused between two batches. */
static int wait_for_more(struct session *session, uint64_t looked_ns, struct fastpkt_error *error)
{
	uint64_t now = clock_now();
	uint64_t commit_ns = commit_deadline(&session->commits, session->channel.inbox_used, now);
	uint64_t deadline =
		session->credential.keyring ? MIN(commit_ns, now + KEY_CHECK_NS) : commit_ns;
	int result;

	if (looked_ns > session->channel.last_received_ns + SILENCE_S * NS_PER_S)
		return FAIL(error, -ETIMEDOUT, "it has been silent for %d s", SILENCE_S);
	result = fastpkt_channel_await(&session->channel, deadline,
				       &session->collector->run.supervisor.stop, error);
	return result == -ETIMEDOUT ? deadline == commit_ns : result;
}

static int read_message(struct session *session, struct fastpkt_error *error)
{
	if (!fastpkt_credential_is_still_good(&session->credential, session->hello.id))
		return refuse(session, REFUSAL_KEY_REVOKED,
			      FAIL(error, -EKEYREVOKED, "its key is revoked"));
	return refuse_if_malformed(session, fastpkt_channel_read(&session->channel, error));
}

/* A batch that fails may be stored in part, and that part is undone. Any other end commits. */
static int receive_all(struct session *session, struct fastpkt_error *error)
{
	int result = 0;

	while (result >= 0 && !session->has_said_farewell &&
	       !flag_is_raised(&session->collector->run.supervisor.stop)) {
		uint64_t now = clock_now();

		result = read_message(session, error);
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
	struct host_writer *writer = &session->writer;
	int result;

	writer->intake.run = session->hello.run;
	writer->intake.is_shared = has_several_collectors(session);
	session->channel.last_received_ns = clock_now();
	commit_note_done(&session->commits, clock_now());
	note_signs_of_life(session);
	result = session->hello.number
			 ? resume(session, session->hello.run, session->hello.number, error)
			 : 0;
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
		result = send_welcome(session, error);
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
	} else if (session->has_said_farewell) {
		fastpkt_notify(&collector->notifier, "%s has gone back to an earlier collector",
			       shown->id);
	} else if (!shown->unfinished && result == -ECONNRESET) {
		fastpkt_notify(&collector->notifier, "%s has finished", shown->id);
	} else if (result && result != -EINTR) {
		fastpkt_notify(&collector->notifier, "%s is disconnected: %s", shown->id,
			       failure.message);
	}
	pthread_mutex_lock(&collector->lock);
	shown->storage_failed |= session->writer.intake.storage_failed;
	shown->connected = false;
	shown->unfinished &= !session->has_said_farewell;
	if (!shown->unfinished)
		shown->backlog = shown->lag_ns = 0;
	session->writer.host->owner = NULL;
	pthread_cond_broadcast(&session->connection->listener->released);
	pthread_mutex_unlock(&collector->lock);
}

static void answer_probe(struct session *session)
{
	session->refusal = fastpkt_probe_check(session->connection->listener, &session->hello);
	if (!session->refusal)
		send_welcome(session, NULL);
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

	if (!result && session.hello.kind == KIND_PROBE)
		answer_probe(&session);
	else if (!result)
		serve_host(&session);
	else if (result != -EINTR && result != -ENODATA)
		fastpkt_listener_report_refusal(connection->listener, connection->peer,
						failure.message);
	close_gracefully(&session);
	fastpkt_credential_free(&session.credential);
}
