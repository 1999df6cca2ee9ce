/* SPDX-License-Identifier: MIT */
#include "embedded.h"

uint32_t fastpkt_embedded_len(struct rest rest, uint32_t link_type)
{
	struct fastpkt_decoded probe;
	uint32_t len;

	decode_embedded(rest, link_type, &probe);
	if (probe.network_layer == FASTPKT_LAYER_IPV4)
		len = load_be16(probe.network + IPV4_TOTAL_LEN);
	else if (probe.network_layer == FASTPKT_LAYER_IPV6)
		len = IPV6_LEN + (uint32_t)load_be16(probe.network + IPV6_PAYLOAD_LEN);
	else
		return rest.len;
	return MAX(rest.len, (uint32_t)(probe.network - rest.at) + len);
}
