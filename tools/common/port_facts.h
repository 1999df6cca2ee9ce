/* SPDX-License-Identifier: MIT */
/* What a port or a sender turned out to be, for the ready line. */
#pragma once

#include "output.h"

#include <fastpkt/fastpkt.h>

struct port_facts {
	bool has_port; /* Without one, port has only the number of threads, as queues. */
	struct fastpkt_port_info port;
	struct fastpkt_nic_info nic;
};

struct port_facts port_facts_of(const struct fastpkt_port *port);
struct port_facts sender_facts_of(struct fastpkt_sender *sender);
struct port_facts end_facts_of(const struct fastpkt_end_stats *end);
const char *port_mode_name(const struct port_facts *facts);

/* The keys that a ready line has in every tool. */
json_t *port_ready_json(const struct port_facts *facts);

/* Adds the size of a receiver's rings, and the rate that a time for them referred to. */
json_t *port_add_rings_json(json_t *ready, const struct port_facts *facts);

void port_print(const struct port_facts *facts);
void port_print_as(const char *label, const struct port_facts *facts);
