/* SPDX-License-Identifier: MIT */
/* The link headers of PPP and NFLOG. They are kept out of the usual path of fastpkt_decode(). */
#pragma once

#include "rest.h"

enum {
	PPPOE_CODE = 1,
	PPPOE_SESSION = 2,
	PPPOE_PAYLOAD_LEN = 4,
	PPPOE_LEN = 6,
};

/* This plus an EtherType is the link type of a tunnel's payload. Files have only 16 bits for one.
 */
#define LINK_OF_ETHER_TYPE 0x7a570000

/* It is passed by value, so that the caller's rest can stay in registers. */
struct link_step {
	struct rest rest; /* behind the link header */
	int type; /* an EtherType; 0 if nothing known follows; -1 for an unknown link type */
};

struct link_step fastpkt_step_rare_link(struct fastpkt_decoded *out, struct rest rest,
					uint32_t link_type) __attribute__((cold));
