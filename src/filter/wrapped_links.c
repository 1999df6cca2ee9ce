/* SPDX-License-Identifier: MIT */
#include "filter/wrapped_links.h"

#include "base/byte_order.h"

#include <fastpkt/packet.h>
#include <linux/netfilter/nfnetlink_log.h>

enum {
	NFLOG_LEN = 4,
	ATTRIBUTE_TYPE = 2,
	ATTRIBUTE_HEAD_LEN = 4,
	ATTRIBUTE_ALIGNMENT = 4,
	ATTRIBUTE_TYPE_MASK = 0x3fff,
};

uint32_t fastpkt_unwrapped_link_type(uint32_t link_type)
{
	if (link_type == FASTPKT_LINK_NFLOG)
		return FASTPKT_LINK_RAW;
	return link_type == FASTPKT_LINK_PPP_WITH_DIR ? FASTPKT_LINK_PPP : link_type;
}

uint32_t fastpkt_wrapper_len(uint32_t link_type, const uint8_t *data, uint32_t caplen)
{
	if (link_type == FASTPKT_LINK_PPP_WITH_DIR)
		return MIN(caplen, 1);
	for (uint64_t at = NFLOG_LEN; at + ATTRIBUTE_HEAD_LEN <= caplen;) {
		/* Attributes are in the writer's byte order, which shows because types are small.
		 */
		bool swapped =
			(load16(data + at + ATTRIBUTE_TYPE) & ATTRIBUTE_TYPE_MASK) > UINT8_MAX;
		uint32_t len = load_ordered16(data + at, swapped);

		if (len < ATTRIBUTE_HEAD_LEN)
			break;
		if (load_ordered16(data + at + ATTRIBUTE_TYPE, swapped) == NFULA_PAYLOAD)
			return (uint32_t)at + ATTRIBUTE_HEAD_LEN;
		at += roundup(len, (uint32_t)ATTRIBUTE_ALIGNMENT);
	}
	return caplen;
}
