/* SPDX-License-Identifier: MIT */
#include "ship/protocol.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

_Static_assert(FASTPKT_BATCH_PREFIX_SIZE == MESSAGE_PREFIX_SIZE, "a batch is a message");

const struct framing fastpkt_stream_framing = { STREAM_MAGIC, "stream", STREAM_VERSION,
						FASTPKT_MAX_BATCH_SIZE };
const struct framing fastpkt_batch_framing = { STREAM_MAGIC, "stream", CODEC_VERSION,
					       FASTPKT_MAX_BATCH_SIZE };

bool fastpkt_id_is_valid(const char *id, size_t len)
{
	for (size_t i = 0; i < len && i < FASTPKT_ID_SIZE; i++)
		if (!id[i] || !strchr(i ? ALPHANUMERIC "._-" : ALPHANUMERIC, id[i]))
			return false;
	return len && len < FASTPKT_ID_SIZE;
}

size_t fastpkt_control_write(const struct control *control, uint8_t message[MAX_CONTROL_SIZE])
{
	const uint64_t fields[CONTROL_FIELDS] = { control->run, control->number, control->time_ns,
						  control->backlog, control->lag_ns };
	size_t id_len = strnlen(control->id, FASTPKT_ID_SIZE);
	uint8_t *at = store_le16(message + AT_FLAGS, 0);

	for (size_t i = 0; i < CONTROL_FIELDS; i++)
		at = store_le64(at, fields[i]);
	memcpy(at, control->id, id_len);
	return fastpkt_message_seal(&fastpkt_stream_framing, message, control->kind,
				    CONTROL_SIZE + id_len);
}

int fastpkt_control_read(const uint8_t *message, struct control *control,
			 struct fastpkt_error *error)
{
	uint64_t *fields[CONTROL_FIELDS] = { &control->run, &control->number, &control->time_ns,
					     &control->backlog, &control->lag_ns };
	const char *id = (const char *)message + CONTROL_SIZE;
	int size = fastpkt_message_check(&fastpkt_stream_framing, message, error);

	if (size < 0)
		return size;
	*control = (struct control){ .kind = message[AT_KIND] };
	if (size < CONTROL_SIZE || control->kind <= KIND_BATCH || control->kind > KIND_FAREWELL)
		return FAIL(error, -EBADMSG, "a message of kind %u and %d bytes has no place here",
			    message[AT_KIND], size);
	for (size_t i = 0; i < CONTROL_FIELDS; i++)
		*fields[i] = load_le64(message + FASTPKT_BATCH_PREFIX_SIZE + 8 * i);
	if (control->kind != KIND_HELLO && control->kind != KIND_PROBE)
		return 0;
	if (!fastpkt_id_is_valid(id, (size_t)size - CONTROL_SIZE))
		return FAIL(error, -EBADMSG, "the sender's id is not a plain name");
	memcpy(control->id, id, (size_t)size - CONTROL_SIZE);
	return 0;
}

int fastpkt_stream_channel_open(struct channel *channel, int fd, SSL_CTX *tls, bool is_client,
				struct fastpkt_error *error)
{
	const struct channel_options options = { fd, tls, is_client, &fastpkt_batch_framing,
						 MAX_CONTROL_SIZE };

	return fastpkt_channel_open(channel, &options, error);
}

int fastpkt_control_send(struct channel *channel, const struct control *control, uint64_t deadline,
			 const struct flag *stop, struct fastpkt_error *error)
{
	uint8_t message[MAX_CONTROL_SIZE];
	size_t size = fastpkt_control_write(control, message);

	return fastpkt_channel_send(channel, message, size, deadline, stop, error);
}

int fastpkt_control_receive(struct channel *channel, struct control *control, uint64_t deadline,
			    const struct flag *stop, struct fastpkt_error *error)
{
	int result = fastpkt_channel_receive(channel, deadline, stop, error);

	return result ? result : fastpkt_control_read(channel->inbox, control, error);
}
