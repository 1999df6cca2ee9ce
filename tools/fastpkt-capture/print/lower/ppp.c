/* SPDX-License-Identifier: MIT */
/* PPP (RFC 1661), in HDLC-like framing (RFC 1662) and in PPPoE sessions (RFC 2516). */
#include "lower.h"
#include "print/dump.h"

enum {
	ADDRESS_AND_CONTROL = 0xff03,
	/* pppd puts the direction in place of the address. */
	RECEIVED_AND_CONTROL = 0x0003,
	SENT_AND_CONTROL = 0x0103,
	FULL_HEADER_LEN = 4,
	CISCO_UNICAST = 0x0f,
	CISCO_MULTICAST = 0x8f,
	PPPOE_SESSION_DATA = 0x1100, /* the version, the type and the code */
	PPPOE_SESSION = 2,
	PPPOE_LENGTH = 4,
	PPPOE_HEADER_LEN = 6,
};

static const struct ppp_protocol {
	uint16_t number;
	const char *name;
	print_fn *print;
} protocols[] = {
	{ 0x0021, "IP", print_ipv4 },	{ 0x0057, "IP6", print_ipv6 },
	{ 0x0281, "MPLS", print_mpls }, { 0x0283, "MPLS", print_mpls },
	{ 0x0023, "OSI", NULL },	{ 0x002b, "IPX", NULL },
	{ 0x002d, "VJC IP", NULL },	{ 0x002f, "VJNC IP", NULL },
	{ 0x003d, "MLPPP", NULL },	{ 0x00fd, "Compressed", NULL },
	{ 0x8021, "IPCP", NULL },	{ 0x8023, "OSICP", NULL },
	{ 0x8057, "IP6CP", NULL },	{ 0x80fd, "CCP", NULL },
	{ 0x8281, "MPLSCP", NULL },	{ 0xc021, "LCP", NULL },
	{ 0xc023, "PAP", NULL },	{ 0xc025, "LQM", NULL },
	{ 0xc223, "CHAP", NULL },	{ 0xc227, "EAP", NULL },
};

static const struct ppp_protocol *find_protocol(uint16_t number)
{
	for (size_t i = 0; i < sizeof(protocols) / sizeof(protocols[0]); i++)
		if (protocols[i].number == number)
			return &protocols[i];
	return NULL;
}

static void print_payload(struct printing *printing, uint16_t number, struct span payload)
{
	const struct ppp_protocol *protocol = find_protocol(number);

	if (!protocol) {
		line_format(&printing->line, "unknown PPP protocol (0x%04x) ", number);
		print_unknown_bytes(printing, payload);
	} else if (protocol->print) {
		protocol->print(printing, payload);
	} else {
		line_format(&printing->line, "%s, length %u", protocol->name, payload.len + 2);
	}
}

/* Returns the header's length. The peers may have agreed to leave out up to three of its bytes. */
static uint32_t print_packet(struct printing *printing, struct span packet)
{
	uint16_t start = span_u16(packet, 0);
	bool has_direction = start == RECEIVED_AND_CONTROL || start == SENT_AND_CONTROL;
	uint32_t at = has_direction || start == ADDRESS_AND_CONTROL ? 2 : 0;
	bool is_short = span_u8(packet, at) & 1;
	uint16_t number = is_short ? span_u8(packet, at) : span_u16(packet, at);
	const struct ppp_protocol *protocol = find_protocol(number);

	if (has_direction && printing->options->link_header)
		line_text(&printing->line, start == SENT_AND_CONTROL ? "Out " : "In  ");
	if (!span_has(packet, at, 2)) {
		print_short(printing, "ppp");
		return packet.captured;
	}
	at += is_short ? 1 : 2;
	if (printing->options->link_header) {
		line_format(&printing->line, "%s (0x%04x), length %u%s",
			    protocol ? protocol->name : "unknown", number, packet.len,
			    protocol ? ": " : "");
		if (!protocol)
			return at;
	}
	print_payload(printing, number, span_after(packet, at));
	return at;
}

void print_ppp(struct printing *printing, struct span packet)
{
	print_packet(printing, packet);
}

void print_ppp_link(struct printing *printing, struct span packet)
{
	print_packet(printing, packet);
	/* tcpdump leaves this much out of a dump, even if the header is shorter. */
	printing->link_header_len = FULL_HEADER_LEN;
}

void print_directed_ppp_link(struct printing *printing, struct span packet)
{
	if (printing->options->link_header)
		line_text(&printing->line, span_u8(packet, 0) ? "Out " : "In  ");
	printing->link_header_len = 1 + print_packet(printing, span_after(packet, 1));
}

static void print_cisco_hdlc(struct printing *printing, struct span frame)
{
	uint16_t type = span_u16(frame, 2);
	print_fn *print = printer_of_ether_type(type);

	if (printing->options->link_header || !print)
		line_format(&printing->line, "%s, ethertype %s (0x%04x), length %u: ",
			    frame.data[0] == CISCO_UNICAST ? "unicast" : "bcast",
			    name_or(ether_type_name(type), "Unknown"), type, frame.len);
	if (print)
		print(printing, span_after(frame, FULL_HEADER_LEN));
}

void print_serial_ppp_link(struct printing *printing, struct span packet)
{
	const struct ppp_protocol *protocol = find_protocol(span_u16(packet, 2));
	uint8_t address = span_u8(packet, 0);

	printing->link_header_len = FULL_HEADER_LEN;
	if (!span_has(packet, 0, FULL_HEADER_LEN)) {
		print_short(printing, "ppp_hdlc");
		return;
	}
	if (address == CISCO_UNICAST || address == CISCO_MULTICAST) {
		print_cisco_hdlc(printing, packet);
		return;
	}
	if (printing->options->link_header)
		line_format(&printing->line, "%02x %02x %u ", address, packet.data[1], packet.len);
	if (protocol)
		line_format(&printing->line, "%s: ", protocol->name);
	print_payload(printing, span_u16(packet, 2), span_after(packet, FULL_HEADER_LEN));
}

/* Returns the length of both headers. */
static uint32_t print_session(struct printing *printing, struct span packet)
{
	struct span payload = span_after(packet, PPPOE_HEADER_LEN);
	uint32_t len = span_u16(packet, PPPOE_LENGTH);
	struct line *line = &printing->line;

	if (!span_has(packet, 0, PPPOE_HEADER_LEN)) {
		print_cut(printing, "pppoe");
		return 0;
	}
	if (span_u16(packet, 0) != PPPOE_SESSION_DATA) {
		line_field(line, "PPPoE, length ", packet.len);
		return PPPOE_HEADER_LEN;
	}
	line_text(line, "PPPoE ");
	if (len > payload.len) {
		line_format(line, " [len %u > %u!]", len, payload.len);
		len = payload.len;
	}
	if (span_u16(packet, PPPOE_SESSION)) {
		line_text(line, " [ses 0x");
		line_hex(line, span_u16(packet, PPPOE_SESSION), 1);
		line_text(line, "]");
	}
	line_text(line, " ");
	return PPPOE_HEADER_LEN + print_packet(printing, span_first(payload, len));
}

void print_pppoe(struct printing *printing, struct span packet)
{
	print_session(printing, packet);
}

void print_pppoe_link(struct printing *printing, struct span packet)
{
	printing->link_header_len = print_session(printing, packet);
}
