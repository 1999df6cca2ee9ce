/* SPDX-License-Identifier: MIT */
/* Admitting a sender: its key, its hello, and its claim to an id. */
#include "collect/tcp/session.h"

#include <sys/socket.h>

#define HANDSHAKE_NS (5 * NS_PER_S)
#define TLS_HANDSHAKE_BYTE 0x16

/* A sender that has missed two heartbeats gives its id up to a new one, which waits that long. */
#define DISPLACE_NS (5 * HEARTBEAT_NS / 2)
#define CLAIM_NS (2 * DISPLACE_NS)
#define CLAIM_STEP_NS (100 * NS_PER_MS)

/* A sender in the other mode is answered in plain text, which is the one that it may understand. */
static int open_channel(struct session *session, uint64_t deadline, struct fastpkt_error *error)
{
	struct channel waiting = { .fd = session->connection->fd, .awaits = POLLIN };
	SSL_CTX *tls = session->connection->listener->security.tls;
	int result = fastpkt_channel_await(&waiting, deadline,
					   &session->collector->run.supervisor.stop, error);
	uint8_t first;
	bool agrees;

	if (result)
		return result;
	if (recv(waiting.fd, &first, 1, MSG_PEEK) != 1)
		return FAIL(error, -ENODATA, "it said nothing");
	agrees = (first == TLS_HANDSHAKE_BYTE) == (tls != NULL);
	result = fastpkt_stream_channel_open(&session->channel, waiting.fd, agrees ? tls : NULL,
					     false, error);
	if (!result && agrees && tls)
		fastpkt_credential_attach(&session->credential,
					  session->connection->listener->keyring, &session->channel,
					  session->connection->peer,
					  &session->collector->run.supervisor.stop);
	if (result || agrees)
		return result;
	return refuse(session, tls ? REFUSAL_NEEDS_TLS : REFUSAL_HAS_NO_TLS,
		      FAIL(error, -EPROTO, "it %s TLS, and this collector has %s key",
			   tls ? "does not use" : "uses", tls ? "a" : "no"));
}

static int receive_hello(struct session *session, struct fastpkt_error *error)
{
	const struct flag *stop = &session->collector->run.supervisor.stop;
	uint64_t deadline = clock_now() + HANDSHAKE_NS;
	int result = open_channel(session, deadline, error);

	if (!result)
		result = fastpkt_channel_secure(&session->channel, deadline, stop, error);
	if (session->channel.tls_reason == SSL_R_BINDER_DOES_NOT_VERIFY)
		return FAIL(error, -EKEYREJECTED, "it has another key, or one that was revoked");
	if (session->credential.search_result == -EBUSY)
		return FAIL(error, -EBUSY,
			    "too many unknown keys are being tried to look for its key now");
	if (!result)
		result = fastpkt_control_receive(&session->channel, &session->hello, deadline, stop,
						 error);
	if (!result && session->hello.kind != KIND_HELLO && session->hello.kind != KIND_PROBE)
		result = FAIL(error, -EBADMSG, "it did not say who it is");
	return refuse_if_malformed(session, result);
}

/* Under the lock. Returns whether the owner has shown that it is alive, and another sender. */
static bool check_owner_is_alive(struct session *session, struct connection *owner,
				 uint64_t since_ns)
{
	/* A slow disk may keep the owner reading what a sender left before it was killed. */
	bool has_hung_up = poll(&(struct pollfd){ owner->fd, POLLRDHUP, 0 }, 1, 0) > 0;

	if (has_hung_up || owner->run == session->hello.run ||
	    clock_now() >= owner->last_received_ns + DISPLACE_NS) {
		owner->is_evicted = true;
		shutdown(owner->fd, SHUT_RDWR);
	}
	return !owner->is_evicted && owner->last_received_ns >= since_ns + HEARTBEAT_NS;
}

static int claim_host(struct session *session, struct fastpkt_error *error)
{
	struct fastpkt_collector *collector = session->collector;
	struct connection *connection = session->connection;
	uint64_t since_ns = clock_now();
	bool in_use = false;
	struct host *host;

	pthread_mutex_lock(&collector->lock);
	connection->is_known = true;
	connection->run = session->hello.run;
	host = fastpkt_collector_find(collector, session->hello.id);
	while (host && host->owner &&
	       !(in_use = check_owner_is_alive(session, host->owner, since_ns)) &&
	       clock_now() < since_ns + CLAIM_NS) {
		struct timespec until = clock_timespec(clock_now() + CLAIM_STEP_NS);

		pthread_cond_clockwait(&connection->listener->released, &collector->lock,
				       CLOCK_MONOTONIC, &until);
	}
	if (host && !host->owner) {
		host->owner = connection;
		session->writer.host = host;
		connection->last_received_ns = clock_now();
		memcpy(host->shown.address, connection->peer, sizeof(connection->peer));
	}
	pthread_mutex_unlock(&collector->lock);
	if (in_use)
		return refuse(session, REFUSAL_ID_IN_USE,
			      FAIL(error, -EADDRINUSE, "another live sender has the id '%s'",
				   session->hello.id));
	if (!session->writer.host)
		return refuse(session, REFUSAL_BUSY,
			      FAIL(error, -EBUSY, "%s",
				   host ? "its last connection is still writing to the disk"
					: "there are too many hosts"));
	return 0;
}

int fastpkt_handshake(struct session *session, struct fastpkt_error *error)
{
	int result = receive_hello(session, error);

	if (result)
		return result;
	if (!fastpkt_credential_is_good(&session->credential, session->hello.id))
		return refuse(session, REFUSAL_KEY_NOT_FOR_ID,
			      FAIL(error, -EKEYREJECTED, "its key is not one for the id '%s'",
				   session->hello.id));
	if (session->hello.kind == KIND_PROBE)
		return 0;
	fastpkt_clock_estimate_add_hello(&session->writer.clock, session->channel.fd,
					 session->hello.time_ns);
	return claim_host(session, error);
}
