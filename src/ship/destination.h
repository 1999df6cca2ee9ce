/* SPDX-License-Identifier: MIT */
/* Where a stream goes to. */
#pragma once

#include "base/base.h"

#include <fastpkt/address.h>
#include <string.h>
#include <sys/socket.h>

struct destination {
	struct fastpkt_address address;
	uint16_t port;
};

/* These take an IPv4 or IPv6 socket's address. */
struct fastpkt_address fastpkt_address_of_socket(const struct sockaddr *address);
struct destination fastpkt_destination_of_socket(const struct sockaddr *address);

static inline bool destinations_are_equal(const struct destination *a, const struct destination *b)
{
	return a->port == b->port && !memcmp(&a->address, &b->address, sizeof(a->address));
}
