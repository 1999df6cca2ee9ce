/* SPDX-License-Identifier: MIT */
#include "ship/dialer.h"
#include "channel/tcp.h"
#include "ship/shipper.h"

#define CONNECT_NS (5 * NS_PER_S)

int fastpkt_dialer_open(struct dialer *dialer, struct fastpkt_shipper *shipper,
			struct sender_keys *keys, struct fastpkt_error *error)
{
	dialer->shipper = shipper;
	dialer->keys = keys;
	return keys ? fastpkt_security_open_tls(&dialer->security, error) : 0;
}

void fastpkt_dialer_close(struct dialer *dialer)
{
	fastpkt_security_close(&dialer->security);
}

/* Returns a descriptor. */
static int connect_to(struct fastpkt_shipper *shipper, const struct endpoint *endpoint,
		      struct fastpkt_error *error)
{
	struct addrinfo *found;
	int fd = fastpkt_endpoint_resolve(endpoint, &found, error);

	if (fd)
		return fd;
	fd = -EDESTADDRREQ;
	for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next) {
		fastpkt_exclusion_add(&shipper->exclusion, each->ai_addr);
		fd = fastpkt_tcp_connect(each, clock_now() + CONNECT_NS, &shipper->pool.stop);
	}
	freeaddrinfo(found);
	return fd < 0 ? FAIL(error, -ENOTCONN, "%s", fastpkt_strerror(fd)) : fd;
}

int fastpkt_dialer_explain_refusal(struct dialer *dialer, uint64_t reason,
				   struct fastpkt_error *error)
{
	const char *id = dialer->shipper->info.id;

	dialer->refusal = reason;
	dialer->is_setup_refused = reason <= REFUSAL_ID_IN_USE || reason == REFUSAL_KEY_NOT_FOR_ID;
	switch (reason) {
	case REFUSAL_NEEDS_TLS:
		return FAIL(error, -EPROTO,
			    "it takes only TLS: give the key file in place of the insecure option");
	case REFUSAL_VERSION:
		return FAIL(error, -EPROTO, "it is of an older version: upgrade it first");
	case REFUSAL_ID_IN_USE:
		return FAIL(error, -EADDRINUSE,
			    "another live sender has the id '%s': give each its own", id);
	case REFUSAL_STORAGE:
		return FAIL(
			error, -ENOSPC,
			"it cannot store packets, as when its disk is full or its hook hangs: see its log");
	case REFUSAL_KEY_REVOKED:
		return FAIL(
			error, -EKEYREJECTED,
			"it has revoked this key for the id '%s', so the key file is read again for a new key",
			id);
	case REFUSAL_KEY_NOT_FOR_ID:
		return FAIL(
			error, -EKEYREJECTED,
			"it does not accept this key for the id '%s': give that id's own key, or the id that this key is for",
			id);
	default:
		return FAIL(error, -ECONNREFUSED, "it turned this sender away: see its log");
	}
}

static int explain_handshake_failure(struct dialer *dialer, int result, struct fastpkt_error *error)
{
	int reason = dialer->channel.tls_reason;

	if (reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR ||
	    reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER) {
		dialer->is_setup_refused = true;
		return FAIL(
			error, -EKEYREJECTED,
			"it has another key, or has revoked this one: copy a key that it accepts into this sender's key file");
	}
	if (result != -EPROTO && result != -EBADMSG && result != -EMSGSIZE &&
	    result != -EPROTONOSUPPORT)
		return result;
	dialer->is_setup_refused = true;
	return FAIL(
		error, -EPROTO, "%s",
		dialer->keys
			? "it does not speak TLS with a shared key: check the port, and that the collector has a key file"
			: "what answers is no collector: check the port");
}

static int connect_with_key(struct dialer *dialer, const struct endpoint *endpoint,
			    struct fastpkt_error *error)
{
	int fd = connect_to(dialer->shipper, endpoint, error), result;

	dialer->refusal = 0;
	dialer->is_setup_refused = false;
	if (fd < 0)
		return fd;
	dialer->is_open = true;
	result = fastpkt_stream_channel_open(&dialer->channel, fd, dialer->security.tls, true,
					     error);
	if (!result)
		result = fastpkt_channel_secure(&dialer->channel, clock_now() + dialer->patience_ns,
						&dialer->shipper->pool.stop, error);
	return result ? explain_handshake_failure(dialer, result, error) : 0;
}

int fastpkt_dialer_connect(struct dialer *dialer, const struct endpoint *endpoint,
			   uint64_t patience_ns, struct greeter greeter,
			   struct fastpkt_error *error)
{
	struct key_list list;
	int result = -EKEYREJECTED;

	dialer->patience_ns = patience_ns;
	if (!dialer->keys)
		return connect_with_key(dialer, endpoint, error)
			       ?: greeter.greet(greeter.context, error);
	fastpkt_sender_keys_get(dialer->keys, &list);
	while (result == -EKEYREJECTED && list.count) {
		fastpkt_dialer_hang_up(dialer);
		memcpy(dialer->security.key, list.keys[--list.count], KEY_SIZE);
		result = connect_with_key(dialer, endpoint, error)
				 ?: greeter.greet(greeter.context, error);
	}
	explicit_bzero(&list, sizeof(list));
	return result;
}

int fastpkt_dialer_greet(struct dialer *dialer, struct control *control,
			 struct fastpkt_error *error)
{
	const struct fastpkt_shipper *shipper = dialer->shipper;
	uint64_t deadline = clock_now() + dialer->patience_ns;
	int result;

	memcpy(control->id, shipper->info.id, sizeof(control->id));
	control->run = shipper->info.run;
	control->time_ns = clock_read(CLOCK_REALTIME);
	result = fastpkt_control_send(&dialer->channel, control, deadline, &shipper->pool.stop,
				      error);
	if (!result)
		result = fastpkt_control_receive(&dialer->channel, control, deadline,
						 &shipper->pool.stop, error);
	if (!result && control->kind == KIND_REFUSAL)
		return fastpkt_dialer_explain_refusal(dialer, control->number, error);
	if (!result && control->kind != KIND_WELCOME)
		result = -EBADMSG;
	return result ? explain_handshake_failure(dialer, result, error) : 0;
}

void fastpkt_dialer_hang_up(struct dialer *dialer)
{
	int fd = dialer->channel.fd;

	if (!dialer->is_open)
		return;
	dialer->is_open = false;
	dialer->bytes_before = dialer_bytes_written(dialer);
	fastpkt_channel_close(&dialer->channel);
	close(fd);
}
