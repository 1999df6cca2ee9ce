/* SPDX-License-Identifier: MIT */
/* Ethernet, with VLAN tags, and MPLS. */
#include "lower.h"
#include "print/dump.h"

#include <net/ethernet.h>

enum {
	TYPE_OFFSET = 12,
	TAG_LEN = 4,
	TAG_DROP_ELIGIBLE = 0x1000,
	LABEL_LEN = 4,
	LABEL_IS_LAST = 0x100,
};

void print_vlan_tag(struct line *line, uint16_t tag)
{
	line_field(line, "vlan ", tag & 0x0fffU);
	line_field(line, ", p ", tag >> 13);
	if (tag & TAG_DROP_ELIGIBLE)
		line_text(line, ", DEI");
	line_text(line, ", ");
}

void print_ether_type(struct printing *printing, uint16_t type)
{
	const char *name = ether_type_name(type);
	struct line *line = &printing->line;

	if (printing->options->quiet) {
		line_text(line, name_or(name, "Unknown Ethertype"));
		if (name)
			return;
	} else {
		line_text(line, "ethertype ");
		line_text(line, name_or(name, "Unknown"));
	}
	line_text(line, " (0x");
	line_hex(line, type, 4);
	line_text(line, ")");
}

void print_unknown_ether_payload(struct printing *printing, uint16_t type, struct span payload)
{
	if (!ether_type_name(type))
		print_unknown_bytes(printing, payload);
}

static void print_macs(struct line *line, const uint8_t *header)
{
	line_mac(line, header + ETH_ALEN);
	line_text(line, " > ");
	line_mac(line, header);
	line_text(line, ", ");
}

/* Only the first type of a frame is followed by the length. */
static void print_type(struct printing *printing, uint16_t type, bool is_first, uint32_t len)
{
	print_ether_type(printing, type);
	if (is_first) {
		line_field(&printing->line, ", length ", len);
		line_text(&printing->line, ": ");
	} else {
		line_text(&printing->line, ", ");
	}
}

static bool is_tag(uint16_t type)
{
	return type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1 ||
	       type == ETH_P_QINQ2;
}

static uint32_t print_802_3(struct printing *printing, const uint8_t *header, struct span payload,
			    uint16_t stated_len, bool is_tagged)
{
	if (stated_len < payload.len)
		payload = span_first(payload, stated_len);
	if (printing->options->link_header && is_tagged) {
		line_text(&printing->line, "802.3");
	} else if (printing->options->link_header) {
		line_field(&printing->line, "802.3, length ", payload.len);
		line_text(&printing->line, ": ");
	}
	return print_llc(printing, payload, header + ETH_ALEN, header);
}

/* Returns the length of the link layer's headers. */
static uint32_t print_frame(struct printing *printing, struct span frame)
{
	bool shows_header = printing->options->link_header;
	uint16_t type = span_u16(frame, TYPE_OFFSET);
	uint32_t at = ETH_HLEN;
	print_fn *print;

	if (shows_header)
		print_macs(&printing->line, frame.data);
	for (; is_tag(type); type = span_u16(frame, at + 2), at += TAG_LEN) {
		if (!span_has(frame, at, TAG_LEN)) {
			print_short(printing, "vlan");
			return frame.captured;
		}
		if (shows_header) {
			print_type(printing, type, at == ETH_HLEN, frame.len);
			print_vlan_tag(&printing->line, span_u16(frame, at));
		}
	}
	if (type <= ETH_DATA_LEN)
		return at + print_802_3(printing, frame.data, span_after(frame, at), type,
					at > ETH_HLEN);
	print = printer_of_ether_type(type);
	if (!print && !shows_header)
		print_macs(&printing->line, frame.data);
	if (!print || shows_header)
		print_type(printing, type, at == ETH_HLEN || !shows_header, frame.len);
	if (print)
		print(printing, span_after(frame, at));
	else
		print_unknown_ether_payload(printing, type, span_after(frame, at));
	return at;
}

void print_ethernet(struct printing *printing, struct span packet)
{
	uint32_t header_len = packet.captured;

	if (!enter_nested(printing))
		return;
	if (span_has(packet, 0, ETH_HLEN))
		header_len = print_frame(printing, packet);
	else
		print_short(printing, "ether");
	if (!--printing->nesting)
		printing->link_header_len = header_len;
}

/* MPLS does not name its payload, so the IP version has to tell. */
static void print_mpls_payload(struct printing *printing, struct span payload)
{
	unsigned int version = span_u8(payload, 0) >> 4;

	if (payload.len && !payload.captured)
		print_cut(printing, "mpls");
	if (version != 4 && version != 6)
		return;
	line_text(&printing->line, printing->options->verbosity ? "\n\t" : " ");
	(version == 4 ? print_ipv4 : print_ipv6)(printing, payload);
}

void print_mpls(struct printing *printing, struct span packet)
{
	struct line *line = &printing->line;
	uint32_t at = 0, entry;

	line_text(line, "MPLS");
	do {
		if (!span_has(packet, at, LABEL_LEN)) {
			print_cut(printing, "mpls");
			return;
		}
		entry = span_u32(packet, at);
		line_text(line, at && printing->options->verbosity ? "\n\t" : " ");
		line_field(line, "(label ", entry >> 12);
		line_field(line, ", tc ", entry >> 9 & 7);
		if (entry & LABEL_IS_LAST)
			line_text(line, ", [S]");
		line_field(line, ", ttl ", entry & UINT8_MAX);
		line_text(line, ")");
		at += LABEL_LEN;
	} while (!(entry & LABEL_IS_LAST));
	print_mpls_payload(printing, span_after(packet, at));
}
