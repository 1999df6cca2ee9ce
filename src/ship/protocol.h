/* SPDX-License-Identifier: MIT */
/* What batches and the protocol's other messages share. docs/stream-format.md specifies them. */
#pragma once

#include "channel/channel.h"

#include <fastpkt/batch.h>

#define STREAM_MAGIC "FPKT"
#define STREAM_VERSION 1
/* Only a batch that names its codec has this version. Released collectors read all the rest. */
#define CODEC_VERSION 2

#define HEARTBEAT_NS NS_PER_S

/* A link that is silent for this long is dead. */
#define SILENCE_S 10

/* A sender has fewer runs than this unacknowledged on the way, however many its spool holds. */
#define REMEMBERED_RUNS 32

/* Leaves the numbers of a run's packets room to be added to. */
#define MAX_FIRST (UINT64_C(1) << 62)

/* The first is for control messages and the spool, and the second takes batches of any version. */
extern const struct framing fastpkt_stream_framing, fastpkt_batch_framing;

/* Offsets in a batch's header, which follows the prefix. The codec is in the prefix. */
enum {
	AT_CODEC = AT_FLAGS + 1,
	AT_RUN = FASTPKT_BATCH_PREFIX_SIZE,
	AT_FIRST = 24,
	AT_COUNT = 32,
	AT_RECORDS_SIZE = 36,
	AT_ID_LEN = 40,
	AT_INTERFACE_LEN = 41,
	AT_NAMES = 42,
	MAX_BATCH_HEADER = AT_NAMES + FASTPKT_ID_SIZE + FASTPKT_NAME_SIZE,
};

/* The records of a batch with this flag start with a count, and so many padded interface names. */
#define BATCH_HAS_NAMES 8U
#define MAX_BATCH_NAMES 64U

/* In the backlog field of a welcome. A released collector sends 0, and would refuse the flag. */
#define READS_NAMES 1U
/* Likewise, but only in answer to HAS_SEVERAL_COLLECTORS. */
#define KNOWS_FAILOVER 2U

/* In the backlog field of a hello or a probe, which a released collector ignores. */
#define HAS_SEVERAL_COLLECTORS 1U
#define REPORTS_OWN_DEATHS 2U

struct batch_names {
	uint8_t count;
	char list[MAX_BATCH_NAMES][FASTPKT_NAME_SIZE];
};

enum message_kind {
	KIND_BATCH = 1,
	KIND_HELLO,
	KIND_WELCOME,
	KIND_REFUSAL,
	KIND_HEARTBEAT,
	KIND_ACK,
	KIND_PROBE,    /* a hello that only asks what the answer would be */
	KIND_FAREWELL, /* the sender goes back to an earlier collector */
};

enum refusal {
	REFUSAL_NEEDS_TLS = 1,
	REFUSAL_HAS_NO_TLS,
	REFUSAL_VERSION,
	REFUSAL_ID_IN_USE,
	REFUSAL_STORAGE,
	REFUSAL_BUSY,
	REFUSAL_BAD_MESSAGE,
	REFUSAL_KEY_REVOKED,
	REFUSAL_KEY_NOT_FOR_ID,
};

/* Any message but a batch. What a kind has no use for is 0. */
struct control {
	enum message_kind kind;
	uint64_t run;
	/*
	 * hello: the number after the run's last acknowledged packet; heartbeat: the run's packets;
	 * ack: batches; refusal: the reason; welcome: a bit for each codec that the collector reads
	 */
	uint64_t number;
	uint64_t time_ns;
	uint64_t backlog;
	uint64_t lag_ns;
	char id[FASTPKT_ID_SIZE];
};

#define CONTROL_FIELDS 5
#define CONTROL_SIZE (FASTPKT_BATCH_PREFIX_SIZE + CONTROL_FIELDS * 8)
#define MAX_CONTROL_SIZE (CONTROL_SIZE + FASTPKT_ID_SIZE)

bool fastpkt_id_is_valid(const char *id, size_t len);

/* Returns the size. */
size_t fastpkt_control_write(const struct control *control, uint8_t message[MAX_CONTROL_SIZE]);

/* Of a whole message. Fails with -EBADMSG. */
int fastpkt_control_read(const uint8_t *message, struct control *control,
			 struct fastpkt_error *error);

/* Opens a channel that takes control messages only. Close it whatever the result. */
int fastpkt_stream_channel_open(struct channel *channel, int fd, SSL_CTX *tls, bool is_client,
				struct fastpkt_error *error);

/* These two wait as fastpkt_channel_send() does. The second refuses a batch with -EBADMSG. */
int fastpkt_control_send(struct channel *channel, const struct control *control, uint64_t deadline,
			 const struct flag *stop, struct fastpkt_error *error);
int fastpkt_control_receive(struct channel *channel, struct control *control, uint64_t deadline,
			    const struct flag *stop, struct fastpkt_error *error);

/* For a batch that has just been begun in a buffer of the largest size. */
void fastpkt_batch_put_names(struct fastpkt_batch_cursor *cursor, const struct batch_names *names);

/* Takes any names out of an uncompressed batch. Returns its new size. */
size_t fastpkt_batch_remove_names(uint8_t *batch, size_t size);

/* Reads a batch's header alone, unchecked. Returns its size, or -EBADMSG. */
int fastpkt_batch_header(const uint8_t *batch, size_t size, struct fastpkt_batch_info *info,
			 struct fastpkt_error *error);
