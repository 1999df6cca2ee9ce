/* SPDX-License-Identifier: MIT */
/* Chooses the printer of a link type. The simplest link layers are printed here. */
#include "lower.h"
#include "print/dump.h"

#include <byteswap.h>
#include <fastpkt/decode.h>
#include <net/ethernet.h>
#include <sys/socket.h>

enum {

	FAMILY_LEN = 4,
	NFLOG_HEADER_LEN = 4,
	NFLOG_ATTRIBUTE_HEAD_LEN = 4,
	NFLOG_PAYLOAD = 9,
};

static void print_raw_ip(struct printing *printing, struct span packet)
{
	unsigned int version = span_u8(packet, 0) >> 4;

	if (printing->options->link_header)
		line_text(&printing->line, "ip: ");
	if (!packet.captured)
		print_cut(printing, "raw");
	else if (version == 4)
		print_ipv4(printing, packet);
	else if (version == 6)
		print_ipv6(printing, packet);
	else
		line_field(&printing->line, "unknown ip ", version);
}

/* Finishes a header that ends in an address family, and prints the payload. */
static void print_family(struct printing *printing, const char *label, uint32_t family,
			 uint16_t type, uint32_t len, struct span payload)
{
	const char *name = name_or(ether_type_name(type), "Unknown");
	struct line *line = &printing->line;

	if (printing->options->link_header || !type) {
		if (printing->options->quiet && !type)
			line_field(line, "Unknown AF ", family);
		else if (printing->options->quiet)
			line_text(line, name);
		else
			line_format(line, "%s %s (%u)", label, name, family);
		line_format(line, ", length %u: ", len);
	}
	if (type)
		printer_of_ether_type(type)(printing, payload);
	else
		print_unknown_bytes(printing, payload);
}

/* The BSDs and macOS each have their own number for IPv6. */
static uint16_t ether_type_of_bsd_family(uint32_t family)
{
	if (family == 24 || family == 28 || family == 30)
		return ETH_P_IPV6;
	return family == AF_INET ? ETH_P_IP : 0;
}

static void print_loopback(struct printing *printing, struct span frame)
{
	uint32_t family = span_u32(frame, 0);

	if (!span_has(frame, 0, FAMILY_LEN)) {
		print_cut(printing, "null");
		return;
	}
	if (family > UINT16_MAX)
		family = bswap_32(family);
	printing->link_header_len = FAMILY_LEN;
	print_family(printing, "AF", family, ether_type_of_bsd_family(family), frame.len,
		     span_after(frame, FAMILY_LEN));
}

/*
 * Returns the offset of the logged packet, or 0. The attributes are in the byte order of the host
 * that wrote them, which shows in their types, because no type is above 255.
 */
static uint32_t find_nflog_payload(struct span frame)
{
	for (uint32_t at = NFLOG_HEADER_LEN; span_has(frame, at, NFLOG_ATTRIBUTE_HEAD_LEN);) {
		uint16_t len = span_u16(frame, at), type = span_u16(frame, at + 2);

		if (type & 0x3f00) {
			len = bswap_16(len);
			type = bswap_16(type);
		}
		if (type == NFLOG_PAYLOAD)
			return at + NFLOG_ATTRIBUTE_HEAD_LEN;
		if (len < NFLOG_ATTRIBUTE_HEAD_LEN)
			break;
		at += roundup(len, 4U);
	}
	return 0;
}

static void print_nflog(struct printing *printing, struct span frame)
{
	uint8_t family = span_u8(frame, 0), version = span_u8(frame, 1);
	uint16_t type = family == AF_INET6 ? ETH_P_IPV6 : 0;
	uint32_t start = find_nflog_payload(frame);

	if (version) {
		line_format(&printing->line, "version %u (unknown)", version);
		return;
	}
	if (!start) {
		print_short(printing, "nflog");
		printing->link_header_len = frame.captured;
		return;
	}
	if (family == AF_INET)
		type = ETH_P_IP;
	printing->link_header_len = start;
	if (printing->options->link_header || !type)
		line_format(&printing->line, "version 0, resource ID %u, ", span_u16(frame, 2));
	print_family(printing, "family", family, type, frame.len, span_after(frame, start));
}

static void print_unsupported(struct line *line, uint32_t link_type, struct span frame)
{
	const char *name = fastpkt_link_type_name(link_type);

	line_field(line, "unsupported link type ", link_type);
	if (name)
		line_format(line, " (%s)", name);
	line_field(line, ", length ", frame.len);
}

void print_link(struct printing *printing, uint32_t link_type, struct span frame)
{
	static print_fn *const printers[] = {
		[FASTPKT_LINK_NULL] = print_loopback,
		[FASTPKT_LINK_ETHERNET] = print_ethernet,
		[FASTPKT_LINK_PPP] = print_ppp_link,
		[FASTPKT_LINK_PPP_ETHER] = print_pppoe_link,
		[FASTPKT_LINK_PPP_PPPD] = print_ppp_link,
		[FASTPKT_LINK_PPP_WITH_DIR] = print_directed_ppp_link,
		[FASTPKT_LINK_PPP_HDLC] = print_serial_ppp_link,
		[FASTPKT_LINK_RAW] = print_raw_ip,
		[FASTPKT_LINK_LOOP] = print_loopback,
		[FASTPKT_LINK_LINUX_SLL] = print_cooked,
		[FASTPKT_LINK_IPV4] = print_raw_ip,
		[FASTPKT_LINK_IPV6] = print_raw_ip,
		[FASTPKT_LINK_NFLOG] = print_nflog,
		[FASTPKT_LINK_LINUX_SLL2] = print_cooked2,
	};
	print_fn *print = NAME_IN(printers, link_type);

	if (print)
		print(printing, frame);
	else
		print_unsupported(&printing->line, link_type, frame);
	/* After most of its remarks on a short capture, tcpdump dumps from the first byte. */
	if (printing->is_cut)
		printing->link_header_len = 0;
}
