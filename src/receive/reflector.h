/* SPDX-License-Identifier: MIT */
/*
 * What became of the answers of a port that reflects. Its XDP program knows only that it returned
 * XDP_TX. A veth counts what followed, and many other drivers report a failure to a tracepoint.
 */
#pragma once

#include "xsk/port.h"

#include <fastpkt/sink.h>

struct reflector;

/* The figures start now. A port that was opened for this test then begins to answer. */
int fastpkt_reflector_open(struct fastpkt_port *port, bool port_is_new, struct reflector **opened,
			   struct fastpkt_error *error);
void fastpkt_reflector_close(struct reflector *reflector);

/* Sets the fields from sent to drop_expired, and sent_confirmed. Thread-safe. */
void fastpkt_reflector_add_stats(struct reflector *reflector, bool has_ended,
				 struct fastpkt_sink_stats *stats);

/* After the port has stopped: waits for the last answers, and fails with -EIO if none was sent. */
int fastpkt_reflector_conclude(struct reflector *reflector, struct fastpkt_error *error);

/* Whether it fires the tracepoint for each XDP_TX that it cannot queue. modules is /sys/module. */
bool fastpkt_driver_traces_tx_failures(const char *modules, const char *driver);

static inline bool port_reflects_natively_on_veth(const struct fastpkt_port *port)
{
	return port->link->nic.kind == NIC_VETH && port->info.xdp_hook == FASTPKT_XDP_NATIVE;
}
