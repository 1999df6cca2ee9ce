/* SPDX-License-Identifier: MIT */
/* Both versions of the Linux cooked header, which captures on "any" have. */
#include "lower.h"
#include "print/dump.h"

#include <net/ethernet.h>

enum {
	SLL_PACKET_TYPE = 0,
	SLL_ADDRESS_LEN = 4,
	SLL_ADDRESS = 6,
	SLL_PROTOCOL = 14,
	SLL_LEN = 16,
	TAG_LEN = 4,
};

const char *cooked_packet_type(uint16_t type)
{
	static const char *const names[] = { "In", "B", "M", "P", "Out" };

	return name_or(NAME_IN(names, type), "?");
}

static void print_protocol(struct printing *printing, uint16_t protocol, uint32_t len)
{
	struct line *line = &printing->line;

	if (printing->options->quiet)
		return;
	if (protocol == ETH_P_802_3)
		line_text(line, "802.3");
	else if (protocol == ETH_P_802_2)
		line_text(line, "802.2");
	else
		print_ether_type(printing, protocol);
	line_field(line, ", length ", len);
	line_text(line, ": ");
}

static void print_address(struct line *line, uint16_t len, const uint8_t *address)
{
	if (len != ETH_ALEN)
		return;
	line_mac(line, address);
	line_text(line, " ");
}

static void print_header(struct printing *printing, struct span frame)
{
	const char *type = cooked_packet_type(span_u16(frame, SLL_PACKET_TYPE));
	struct line *line = &printing->line;

	line_text(line, &"   "[strlen(type)]);
	line_text(line, type);
	line_text(line, " ");
	print_address(line, span_u16(frame, SLL_ADDRESS_LEN), frame.data + SLL_ADDRESS);
	print_protocol(printing, span_u16(frame, SLL_PROTOCOL), frame.len);
}

static void print_header2(struct printing *printing, struct span frame)
{
	struct line *line = &printing->line;

	line_field(line, "ifindex ", span_u32(frame, SLL2_INTERFACE));
	line_text(line, " ");
	print_address(line, frame.data[SLL2_ADDRESS_LEN], frame.data + SLL2_ADDRESS);
	print_protocol(printing, span_u16(frame, SLL2_PROTOCOL), frame.len);
}

static void print_behind_tag(struct printing *printing, uint16_t tag, uint16_t protocol)
{
	struct line *line = &printing->line;

	if (printing->options->link_header)
		print_vlan_tag(line, tag);
	if (printing->options->quiet)
		return;
	line_text(line, "ethertype ");
	if (ether_type_name(protocol))
		line_text(line, ether_type_name(protocol));
	else
		line_format(line, "0x%04x", protocol <= ETH_DATA_LEN ? ETH_P_802_2 : protocol);
	line_text(line, ", ");
}

static void print_frame(struct printing *printing, struct span frame, uint32_t at,
			uint16_t protocol, print_fn *header_printer)
{
	bool shows_header = printing->options->link_header;
	struct span payload;
	print_fn *print;

	if (shows_header)
		header_printer(printing, frame);
	for (; protocol == ETH_P_8021Q; at += TAG_LEN) {
		if (!span_has(frame, at, TAG_LEN)) {
			print_short(printing, "vlan");
			printing->link_header_len = frame.captured;
			return;
		}
		protocol = span_u16(frame, at + 2);
		print_behind_tag(printing, span_u16(frame, at), protocol);
		if (protocol <= ETH_DATA_LEN)
			protocol = ETH_P_802_2;
	}
	payload = span_after(frame, at);
	print = printer_of_ether_type(protocol);
	if (print) {
		print(printing, payload);
	} else if (protocol == ETH_P_802_2) {
		print_llc(printing, payload, NULL, NULL);
	} else {
		if (!shows_header)
			header_printer(printing, frame);
		print_unknown_ether_payload(printing, protocol, payload);
	}
	printing->link_header_len = at;
}

void print_cooked(struct printing *printing, struct span packet)
{
	if (span_has(packet, 0, SLL_LEN))
		print_frame(printing, packet, SLL_LEN, span_u16(packet, SLL_PROTOCOL),
			    print_header);
	else
		print_cut(printing, "sll");
}

/* The interface and the direction have been written by print_place(). */
void print_cooked2(struct printing *printing, struct span packet)
{
	if (span_has(packet, 0, SLL2_LEN))
		print_frame(printing, packet, SLL2_LEN, span_u16(packet, SLL2_PROTOCOL),
			    print_header2);
	else
		print_cut(printing, "sll2");
}
