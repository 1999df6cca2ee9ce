/* SPDX-License-Identifier: MIT */
/* Storing one sender's stream, from the welcome to the last acknowledgement. */
#include "collect/session.h"
#include "ship/compress.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#define CLOSE_TIMEOUT_NS NS_PER_S

/* The progress is shown only once it is durable. */
static void show(struct session *session, bool committed)
{
	struct fastpkt_collector_host *shown = &session->host->shown;
	const char *file = session->intake.calls->open_file(session->intake.store);
	int64_t offset = fastpkt_clock_estimate_offset(&session->clock, session->channel.fd);
	bool recovered = false;

	pthread_mutex_lock(&session->collector->lock);
	if (committed) {
		recovered =
			shown->storage_failed && shown->packets != session->intake.progress.packets;
		shown->storage_failed &= !recovered;
		fastpkt_host_show_progress(session->host, &session->intake.progress);
	}
	shown->duplicated += session->intake.duplicates;
	session->intake.duplicates = 0;
	shown->backlog = session->heartbeat.backlog;
	shown->lag_ns = session->heartbeat.lag_ns;
	shown->clock_offset_ns = offset;
	shown->has_clock_offset = session->clock.sample_count > 0;
	snprintf(shown->open_file, sizeof(shown->open_file), "%s", file ? file : "");
	shown->heard_at_ns = clock_boot_time() + session->channel.last_received_ns;
	shown->connected = true;
	session->connection->last_received_ns = session->channel.last_received_ns;
	pthread_mutex_unlock(&session->collector->lock);
	if (recovered)
		fastpkt_notify(&session->collector->notifier,
			       "packets of %s are being stored again", session->hello.id);
	if (!shown->storage_failed)
		fastpkt_clock_estimate_warn(&session->clock, offset, session->hello.id,
					    &session->collector->notifier);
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

static int open_host_store(struct session *session, struct fastpkt_error *error)
{
	struct intake *intake = &session->intake;
	int result = intake->calls->open_host_store(session->collector->storage, intake->id,
						    &intake->store, &intake->progress, error);

	intake->storage_failed = result;
	return result;
}

static void close_host_store(struct session *session)
{
	struct intake *intake = &session->intake;

	intake->calls->close_host_store(intake->store, &intake->progress);
	intake->store = NULL;
	pthread_mutex_lock(&session->collector->lock);
	fastpkt_host_show_progress(session->host, &intake->progress);
	session->host->shown.open_file[0] = '\0';
	pthread_mutex_unlock(&session->collector->lock);
}

/* While all that has come is durable, disturbed files are repaired without troubling the sender. */
static int repair_if_disturbed(struct session *session, struct fastpkt_error *error)
{
	if (session->commits.uncommitted_bytes ||
	    !session->intake.calls->is_disturbed(session->intake.store))
		return 0;
	close_host_store(session);
	return open_host_store(session, error);
}

static int commit_and_acknowledge(struct session *session, struct fastpkt_error *error)
{
	int result = repair_if_disturbed(session, error);

	if (!result)
		result = fastpkt_intake_commit(&session->intake, error);
	if (result)
		return result;
	commit_note_done(&session->commits, clock_now());
	show(session, true);
	return send_message(session, KIND_ACK, session->batches, error);
}

static int take_message(struct session *session, struct fastpkt_error *error)
{
	const uint8_t *message = session->channel.inbox;
	int result;

	if (message[AT_KIND] == KIND_BATCH) {
		result = repair_if_disturbed(session, error);
		if (result)
			return result;
		session->batches++;
		commit_note_batch(&session->commits, load_le32(message + AT_SIZE), clock_now());
		return fastpkt_intake_batch(&session->intake, message, error);
	}
	result = fastpkt_control_read(message, &session->heartbeat, error);
	if (!result && session->heartbeat.kind != KIND_HEARTBEAT)
		return FAIL(error, -EBADMSG, "it sent a message of kind %d",
			    session->heartbeat.kind);
	if (!result)
		result = fastpkt_intake_heartbeat(&session->intake, &session->heartbeat, error);
	if (result)
		return result;
	fastpkt_clock_estimate_add_heartbeat(&session->clock, session->heartbeat.time_ns,
					     session->heartbeat.lag_ns);
	show(session, false);
	return 0;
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
					      session->intake.was_disturbed ? 0
									    : REFUSAL_BAD_MESSAGE,
					      result);
		}
		if (result > 0 || (!result && commit_is_due(&session->commits, now)))
			result = commit_and_acknowledge(session, error);
	}
	if (!session->intake.storage_failed && !session->intake.was_disturbed) {
		struct fastpkt_error failure;

		if (commit_and_acknowledge(session, &failure) && session->intake.storage_failed)
			*error = failure;
	}
	return MIN(result, 0);
}

static int store_stream(struct session *session, bool quietly, struct fastpkt_error *error)
{
	struct storage *storage = session->collector->storage;
	struct intake *intake = &session->intake;
	int result = fastpkt_channel_allow_all_sizes(&session->channel, error);

	if (result)
		return result;
	*intake = (struct intake){ storage->calls, .notifier = &session->collector->notifier,
				   .id = session->hello.id, .progress = session->host->progress };
	result = open_host_store(session, error);
	if (result)
		return result;
	if (!quietly)
		fastpkt_notify(intake->notifier, "%s has connected from %s", intake->id,
			       session->connection->peer);
	session->channel.last_received_ns = clock_now();
	commit_note_done(&session->commits, clock_now());
	result = fastpkt_intake_hello(intake, &session->hello, error);
	show(session, !result);
	if (!result)
		result = send_message(session, KIND_WELCOME, READABLE_CODECS, error);
	if (!result)
		result = receive_all(session, error);
	if (intake->store)
		close_host_store(session);
	free(intake->workspace);
	return result;
}

/* While a host's storage keeps failing it keeps reconnecting, which is no news. */
static void serve_host(struct session *session)
{
	struct fastpkt_collector *collector = session->collector;
	struct fastpkt_collector_host *shown = &session->host->shown;
	struct fastpkt_error failure;
	int result = store_stream(session, shown->storage_failed, &failure);

	pthread_mutex_lock(&collector->lock);
	if (session->connection->is_evicted)
		result = FAIL(&failure, -ECONNABORTED, "a new connection has taken its id");
	pthread_mutex_unlock(&collector->lock);
	if (session->intake.storage_failed) {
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
	shown->storage_failed |= session->intake.storage_failed;
	shown->connected = false;
	if (!shown->unfinished)
		shown->backlog = shown->lag_ns = 0;
	session->host->owner = NULL;
	pthread_cond_broadcast(&collector->released);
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
	struct session session = { .connection = connection, .collector = connection->collector };
	struct fastpkt_error failure;
	int result = fastpkt_handshake(&session, &failure);

	if (!result)
		serve_host(&session);
	else if (result != -EINTR && result != -ENODATA)
		fastpkt_collector_report_refusal(session.collector, connection->peer,
						 failure.message);
	close_gracefully(&session);
}
