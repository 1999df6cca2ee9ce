/* SPDX-License-Identifier: MIT */
/* Reaching a collector: TCP, TLS, and the first message with its answer. */
#pragma once

#include "channel/endpoint.h"
#include "ship/protocol.h"
#include "ship/sender_keys.h"

struct fastpkt_shipper;

/* One thread uses it, for one connection after another. */
struct dialer {
	struct fastpkt_shipper *shipper;
	struct sender_keys *keys; /* NULL: plain TCP */
	struct security security;
	struct channel channel;
	bool is_open;
	uint64_t patience_ns;  /* for each answer */
	uint64_t bytes_before; /* of earlier connections */
	/* These are about the latest attempt. */
	uint64_t refusal;
	bool is_setup_refused; /* trying again does not help, unless someone changes the setup */
};

/* It must not move afterwards. Close it whatever the result. */
int fastpkt_dialer_open(struct dialer *dialer, struct fastpkt_shipper *shipper,
			struct sender_keys *keys, struct fastpkt_error *error);
void fastpkt_dialer_close(struct dialer *dialer);

/* What to say on a new connection, through fastpkt_dialer_greet(). */
struct greeter {
	int (*greet)(void *context, struct fastpkt_error *error);
	void *context;
};

/*
 * Connects and greets with each of the key file's keys, from the last to the first. Only the answer
 * to the greeting shows that a key is good for this id. Hang up whatever the result.
 */
int fastpkt_dialer_connect(struct dialer *dialer, const struct endpoint *endpoint,
			   uint64_t patience_ns, struct greeter greeter,
			   struct fastpkt_error *error);

/* Fills in who this sender is, and sends the hello or probe. The welcome takes its place. */
int fastpkt_dialer_greet(struct dialer *dialer, struct control *control,
			 struct fastpkt_error *error);

/* Returns the errno that stands for the reason. */
int fastpkt_dialer_explain_refusal(struct dialer *dialer, uint64_t reason,
				   struct fastpkt_error *error);
void fastpkt_dialer_hang_up(struct dialer *dialer);

static inline uint64_t dialer_bytes_written(const struct dialer *dialer)
{
	return dialer->bytes_before + BIO_number_written(dialer->channel.socket);
}
