/* SPDX-License-Identifier: MIT */
#pragma once

#include <fastpkt/fastpkt.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition, message)                                                                \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, #condition,         \
				message);                                                          \
			exit(1);                                                                   \
		}                                                                                  \
	} while (0)

static inline struct fastpkt_port *open_port(const char *interface, enum fastpkt_role role)
{
	struct fastpkt_port_options options = { sizeof(options), interface, .role = role };
	struct fastpkt_error error;
	struct fastpkt_port *port;

	REQUIRE(!fastpkt_port_open(&options, &port, &error), error.message);
	return port;
}
