/* SPDX-License-Identifier: MIT */
/* What each send method is called, and where it hands its frames over. */
#include "send/method/tx_backend.h"

static const struct {
	const char *name;
	enum method_layer layer;
} methods[] = {
	[FASTPKT_METHOD_AF_XDP] = { "af-xdp", LAYER_XDP },
	[FASTPKT_METHOD_AF_PACKET] = { "af-packet", LAYER_LINK },
	[FASTPKT_METHOD_PACKET_RING] = { "packet-ring", LAYER_LINK },
	[FASTPKT_METHOD_PCAP] = { "pcap", LAYER_LINK },
	[FASTPKT_METHOD_RAW] = { "raw", LAYER_IP },
	[FASTPKT_METHOD_UDP] = { "udp", LAYER_UDP },
	[FASTPKT_METHOD_UDP_CONNECTED] = { "udp-connected", LAYER_CONNECTED },
	[FASTPKT_METHOD_UDP_GSO] = { "udp-gso", LAYER_CONNECTED },
	[FASTPKT_METHOD_PACKET_GSO] = { "packet-gso", LAYER_LINK },
};

_Static_assert(ARRAY_SIZE(methods) == METHOD_COUNT, "every method is listed");

const char *fastpkt_method_name(uint32_t method)
{
	return method < ARRAY_SIZE(methods) ? methods[method].name : NULL;
}

enum method_layer fastpkt_method_layer(uint32_t method)
{
	return methods[method].layer;
}
