/* SPDX-License-Identifier: MIT */
/* The pieces of one datagram, as they arrive. */
#pragma once

#include "wire.h"

#define MAX_DATAGRAM_LEN (IPV6_LEN + MAX_IP_LEN)

/* Starts as zeros. */
struct datagram {
	uint8_t *header; /* the first fragment's, made to look unfragmented but for its length */
	uint8_t *data;
	uint32_t header_len;
	uint32_t room;	   /* at data */
	uint32_t received; /* bytes */
	uint32_t end;	   /* of the furthest fragment */
	bool has_last;
	uint8_t held[(MAX_IP_LEN + 1) / FRAGMENT_UNIT / 8]; /* a bit for each unit */
};

enum fit {
	FIT_NEW,
	FIT_DUPLICATE,
	FIT_CONFLICT
};

/* 0, or why no datagram could take it: -ENODATA or -EBADMSG. The calls below require 0. */
int fastpkt_fragment_check(const struct fastpkt_decoded *fragment);

enum fit fastpkt_datagram_fit(const struct datagram *datagram,
			      const struct fastpkt_decoded *fragment);

/* How many more bytes it allocates to take a new fragment. */
size_t fastpkt_datagram_growth(const struct datagram *datagram,
			       const struct fastpkt_decoded *fragment);

/* Takes a new fragment. Fails with -ENOMEM. */
int fastpkt_datagram_take(struct datagram *datagram, const struct fastpkt_decoded *fragment);

/* Writes a complete datagram and returns its length, or 0 if IP cannot state that. */
uint32_t fastpkt_datagram_write(const struct datagram *datagram, uint8_t out[MAX_DATAGRAM_LEN]);

void fastpkt_datagram_release(struct datagram *datagram);

static inline bool datagram_is_complete(const struct datagram *datagram)
{
	return datagram->has_last && datagram->received == datagram->end;
}
