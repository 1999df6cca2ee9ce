/* SPDX-License-Identifier: MIT */
/* The sender's state. sender_open.c sets it up; sender.c runs it. */
#pragma once

#include "traffic/crew.h"
#include "traffic/send_loop.h"
#include "xsk/port.h"

struct fastpkt_sender {
	struct crew crew;
	struct fastpkt_port *port;
	struct fastpkt_route route;
	uint32_t frame_size;
	double target_pps;
	struct send_loop *loops[FASTPKT_MAX_QUEUES];
};

extern const struct crew_tasks fastpkt_sender_tasks;
