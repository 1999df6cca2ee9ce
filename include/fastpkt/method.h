/* SPDX-License-Identifier: MIT */
/* The ways in which a sender can hand its frames to the kernel. */
#ifndef FASTPKT_METHOD_H
#define FASTPKT_METHOD_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum fastpkt_method {
	FASTPKT_METHOD_AF_XDP,
	FASTPKT_METHOD_AF_PACKET,
	FASTPKT_METHOD_PACKET_RING,
	FASTPKT_METHOD_PCAP,
	FASTPKT_METHOD_RAW,
	FASTPKT_METHOD_UDP,
	FASTPKT_METHOD_UDP_CONNECTED,
	FASTPKT_METHOD_UDP_GSO,
};

/* A static name such as "af-xdp", or NULL past the last method. Thread-safe. */
const char *fastpkt_method_name(uint32_t method);

#ifdef __cplusplus
}
#endif

#endif
