/* SPDX-License-Identifier: MIT */
/* Stepping through options and extension headers. */
#include "wire.h"

/* The same in IPv4 and TCP. */
enum {
	OPTION_END,
	OPTION_NOTHING
};

void fastpkt_walk_ip(const struct fastpkt_decoded *decoded, struct fastpkt_walk *walk)
{
	const uint8_t *ip = decoded->network;

	*walk = (struct fastpkt_walk){ 0 };
	if (decoded->network_layer == FASTPKT_LAYER_IPV6) {
		walk->next = ip + IPV6_LEN;
		walk->end = ip + decoded->ip_header_len;
		walk->next_kind = ip[IPV6_NEXT_HEADER];
		walk->is_chain = true;
	} else if (decoded->network_layer == FASTPKT_LAYER_IPV4) {
		walk->next = ip + IPV4_LEN;
		walk->end = ip + MIN(decoded->ip_header_len, MAX(ipv4_header_len(ip), IPV4_LEN));
	}
}

void fastpkt_walk_tcp(const struct fastpkt_decoded *decoded, struct fastpkt_walk *walk)
{
	*walk = (struct fastpkt_walk){ 0 };
	if (decoded->transport_layer != FASTPKT_LAYER_TCP)
		return;
	walk->next = decoded->transport + TCP_LEN;
	walk->end = decoded->payload;
}

static int take(struct fastpkt_walk *walk, uint32_t kind, uint32_t head_len, uint32_t len)
{
	walk->kind = kind;
	walk->data = walk->next + head_len;
	walk->len = len - head_len;
	walk->next += len;
	return 1;
}

int fastpkt_walk_next(struct fastpkt_walk *walk)
{
	const uint8_t *item = walk->next;
	uint32_t kind = walk->next_kind;

	if (item == walk->end)
		return 0;
	/* The decoder has checked the lengths of a chain. */
	if (walk->is_chain) {
		walk->next_kind = item[0];
		return take(walk, kind, OPTION_HEAD_LEN, extension_len(kind, item));
	}
	if (item[0] == OPTION_END)
		return 0;
	if (item[0] == OPTION_NOTHING)
		return take(walk, OPTION_NOTHING, 1, 1);
	if (walk->end - item < OPTION_HEAD_LEN || item[1] < OPTION_HEAD_LEN ||
	    item[1] > walk->end - item)
		return -EBADMSG;
	return take(walk, item[0], OPTION_HEAD_LEN, item[1]);
}
