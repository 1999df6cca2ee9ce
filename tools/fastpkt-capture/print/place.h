/* SPDX-License-Identifier: MIT */
/* Where a packet was seen: the host, the interface and the direction. */
#pragma once

#include "line.h"
#include "print_options.h"

#include <fastpkt/packet.h>
#include <net/if.h>
#include <time.h>

#define CACHED_INTERFACE_NAMES 256

/* Looking up an index takes three system calls, so each name is kept for a second. */
struct interface_names {
	struct interface_name {
		uint32_t index;
		time_t second;
		char text[IF_NAMESIZE];
	} entries[CACHED_INTERFACE_NAMES];
};

/* Writes the two columns of "tcpdump -i any", with "HOST/" before them if that is known. */
void print_place(struct line *line, struct interface_names *names,
		 const struct print_options *options, const struct fastpkt_packet *packet);

/* The name of the packet's interface, or NULL. A file's indexes are not this host's to look up. */
const char *known_interface(struct interface_names *names, const struct print_options *options,
			    const struct fastpkt_packet *packet);
