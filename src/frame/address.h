/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/base.h"

#include <fastpkt/address.h>
#include <string.h>
#include <sys/socket.h>

static inline size_t address_len(const struct fastpkt_address *address)
{
	return address->version == 4 ? 4 : 16;
}

static inline uint8_t address_family(const struct fastpkt_address *address)
{
	return address->version == 4 ? AF_INET : AF_INET6;
}

static inline bool mac_is_zero(const struct fastpkt_mac *mac)
{
	return !memcmp(mac, &(struct fastpkt_mac){ 0 }, sizeof(*mac));
}

void fastpkt_prefix_clear_host_bits(struct fastpkt_prefix *prefix);

/* Fills in the defaults and checks the order. */
int fastpkt_udp_ports_settle(struct fastpkt_udp_ports *ports, struct fastpkt_error *error);
