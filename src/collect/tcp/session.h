/* SPDX-License-Identifier: MIT */
/* One sender's connection to the collector. handshake.c admits it, and session.c stores its stream.
 */
#pragma once

#include "collect/host_writer.h"
#include "collect/tcp/commit_policy.h"
#include "collect/tcp/credential.h"
#include "collect/tcp/listener.h"

struct session {
	struct connection *connection;
	struct fastpkt_collector *collector;
	struct channel channel;
	struct credential credential;
	struct control hello; /* or a probe */
	struct host_writer writer;
	enum refusal refusal; /* to send before closing, or 0 */
	bool has_said_farewell;
	uint64_t batches;
	uint64_t batch_run; /* of the latest batch */
	struct commit_policy commits;
};

/* Serves the connection until it ends or the collector stops. */
void fastpkt_session_serve(struct connection *connection);

/* Secures the channel and receives the hello. Unless that is a probe, the session gets its host. */
int fastpkt_handshake(struct session *session, struct fastpkt_error *error);

/* Returns the refusal that the sender's hello would get, or 0. */
enum refusal fastpkt_probe_check(struct listener *listener, const struct control *probe);

static inline int refuse(struct session *session, enum refusal refusal, int result)
{
	session->refusal = refusal;
	return result;
}

/* For a result that may be the connection's fault, or a message's. */
static inline int refuse_if_malformed(struct session *session, int result)
{
	/* That refusal ends a sender, and after the hello another version is only damage. */
	if (result == -EPROTONOSUPPORT && !session->writer.host)
		return refuse(session, REFUSAL_VERSION, result);
	if (result == -EPROTONOSUPPORT || result == -EBADMSG || result == -EMSGSIZE)
		return refuse(session, REFUSAL_BAD_MESSAGE, result);
	return result;
}
