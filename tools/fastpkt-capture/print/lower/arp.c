/* SPDX-License-Identifier: MIT */
/* ARP (RFC 826), reverse ARP (RFC 903) and inverse ARP (RFC 2390). */
#include "lower.h"
#include "print/dump.h"

#include <net/ethernet.h>
#include <net/if_arp.h>

#define IPV4_LEN 4
#define TRAILER_TYPE 0x1000

struct arp {
	uint16_t hardware;
	uint16_t protocol;
	uint8_t hardware_len;
	uint8_t protocol_len;
	const uint8_t *sender; /* the hardware address, and then the protocol address */
	const uint8_t *target;
};

static bool is_for_ip(const struct arp *arp)
{
	return arp->protocol == ETH_P_IP || arp->protocol == TRAILER_TYPE;
}

static void print_hardware(struct line *line, const char *label, const struct arp *arp,
			   const uint8_t *party)
{
	line_text(line, label);
	if (!arp->hardware_len)
		line_text(line, "<empty>");
	for (unsigned int i = 0; i < arp->hardware_len; i++) {
		if (i)
			line_text(line, ":");
		line_hex(line, party[i], 2);
	}
}

static void print_address(struct line *line, const char *label, const struct arp *arp,
			  const uint8_t *party)
{
	line_text(line, label);
	if (!is_for_ip(arp))
		line_text(line, "<wrong proto type>");
	else if (arp->protocol_len != IPV4_LEN)
		line_text(line, "<wrong len>");
	else
		line_ipv4(line, party + arp->hardware_len);
}

static void print_formats(struct line *line, const struct arp *arp)
{
	static const char *const names[] = {
		[ARPHRD_ETHER] = "Ethernet",
		[ARPHRD_IEEE802] = "TokenRing",
		[ARPHRD_ARCNET] = "ArcNet",
		[ARPHRD_DLCI] = "FrameRelay",
		[ARPHRD_ATM] = "ATM",
		[ARPHRD_METRICOM] = "Strip",
		[ARPHRD_IEEE1394] = "IEEE 1394",
		[ARPHRD_INFINIBAND] = "InfiniBand",
	};

	if (NAME_IN(names, arp->hardware))
		line_text(line, names[arp->hardware]);
	else
		line_format(line, "Unknown Hardware (%u)", arp->hardware);
	line_field(line, " (len ", arp->hardware_len);
	line_text(line, "), ");
	if (ether_type_name(arp->protocol))
		line_text(line, ether_type_name(arp->protocol));
	else
		line_format(line, "Unknown Protocol (0x%04x)", arp->protocol);
	line_field(line, " (len ", arp->protocol_len);
	line_text(line, ")");
}

static void print_request(struct line *line, const struct arp *arp)
{
	static const uint8_t unset[UINT8_MAX];

	print_address(line, "Request who-has ", arp, arp->target);
	if (memcmp(arp->target, unset, arp->hardware_len) != 0) {
		print_hardware(line, " (", arp, arp->target);
		line_text(line, ")");
	}
	print_address(line, " tell ", arp, arp->sender);
}

/* Returns whether the operation is understood. */
static bool print_operation(struct line *line, const struct arp *arp, uint16_t operation)
{
	switch (operation) {
	case ARPOP_REQUEST:
		print_request(line, arp);
		return true;
	case ARPOP_REPLY:
		print_address(line, "Reply ", arp, arp->sender);
		print_hardware(line, " is-at ", arp, arp->sender);
		return true;
	case ARPOP_RREQUEST:
	case ARPOP_InREQUEST:
		line_text(line, operation == ARPOP_RREQUEST ? "Reverse" : "Inverse");
		print_hardware(line, " Request who-is ", arp, arp->target);
		print_hardware(line, " tell ", arp, arp->sender);
		return true;
	case ARPOP_RREPLY:
		print_hardware(line, "Reverse Reply ", arp, arp->target);
		print_address(line, " at ", arp, arp->target);
		return true;
	case ARPOP_InREPLY:
		print_hardware(line, "Inverse Reply ", arp, arp->sender);
		print_address(line, " at ", arp, arp->sender);
		return true;
	case ARPOP_NAK:
		line_text(line, "NACK Reply ");
		return false;
	default:
		line_format(line, "Unknown (%u) ", operation);
		return false;
	}
}

void print_arp(struct printing *printing, struct span packet)
{
	struct arp arp = { span_u16(packet, 0),
			   span_u16(packet, 2),
			   span_u8(packet, 4),
			   span_u8(packet, 5),
			   NULL,
			   NULL };
	uint32_t party_len = (uint32_t)arp.hardware_len + arp.protocol_len;
	bool is_usual = is_for_ip(&arp) && arp.protocol_len == IPV4_LEN && arp.hardware_len;
	bool is_verbose = printing->options->verbosity;
	struct line *line = &printing->line;

	if (!span_has(packet, sizeof(struct arphdr), 2 * party_len)) {
		print_cut(printing, "arp");
		return;
	}
	arp.sender = packet.data + sizeof(struct arphdr);
	arp.target = arp.sender + party_len;
	if (!printing->options->link_header)
		line_text(line, "ARP, ");
	if (is_verbose || !is_usual)
		print_formats(line, &arp);
	if (is_verbose)
		line_text(line, ", ");
	if ((is_verbose || is_usual) && !print_operation(line, &arp, span_u16(packet, 6)))
		print_hex_and_ascii(line, packet);
	else
		line_field(line, ", length ", packet.len);
}
