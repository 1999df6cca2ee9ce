/* SPDX-License-Identifier: MIT */
/* The code behind each send method. */
#include "send/method/tx_backend.h"

static const struct send_method *const methods[] = {
	[FASTPKT_METHOD_AF_XDP] = &fastpkt_method_af_xdp,
	[FASTPKT_METHOD_AF_PACKET] = &fastpkt_method_af_packet,
	[FASTPKT_METHOD_PACKET_RING] = &fastpkt_method_packet_ring,
	[FASTPKT_METHOD_PCAP] = &fastpkt_method_pcap,
	[FASTPKT_METHOD_RAW] = &fastpkt_method_raw,
	[FASTPKT_METHOD_UDP] = &fastpkt_method_udp,
	[FASTPKT_METHOD_UDP_CONNECTED] = &fastpkt_method_udp_connected,
	[FASTPKT_METHOD_UDP_GSO] = &fastpkt_method_udp_gso,
	[FASTPKT_METHOD_PACKET_GSO] = &fastpkt_method_packet_gso,
};

_Static_assert(ARRAY_SIZE(methods) == METHOD_COUNT, "every method is listed");

const struct send_method *fastpkt_method_find(uint32_t method)
{
	return method < ARRAY_SIZE(methods) ? methods[method] : NULL;
}
