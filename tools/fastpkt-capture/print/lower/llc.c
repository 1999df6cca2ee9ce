/* SPDX-License-Identifier: MIT */
/* IEEE 802.2 LLC and SNAP. */
#include "lower.h"
#include "print/dump.h"

enum {
	SHORT_HEADER_LEN = 3,
	LONG_HEADER_LEN = 4,
	SNAP_LEN = 5,
	SAP_IP = 0x06,
	SAP_SNAP = 0xaa,
	SAP_GLOBAL = 0xff,
	SAP_FLAG = 0x01, /* a group in the destination, and a response in the source */
	UNNUMBERED = 0x03,
	UNNUMBERED_POLL = 0x10,
	NUMBERED_POLL = 0x100,
	XID = 0xaf,
	XID_BASIC_FORMAT = 0x81,
	OUI_CISCO = 0x00000c,
	OUI_BRIDGE_TUNNEL = 0x0000f8,
	OUI_APPLE = 0x080007,
};

struct llc {
	struct span packet;
	const uint8_t *source;
	const uint8_t *destination;
	uint8_t dsap;
	uint8_t ssap;
	bool is_response;
	bool is_unnumbered;
	uint16_t control;
};

static const char *sap_name(uint8_t sap)
{
	static const char *const names[] = {
		[0x00] = "Null",      [0x02] = "802.1B I", [0x04] = "SNA",   [SAP_IP] = "IP",
		[0x0e] = "ProWay NM", [0x42] = "STP",	   [0x4e] = "RS511", [0x7e] = "ISO8208",
		[0x8e] = "ProWay",    [SAP_SNAP] = "SNAP", [0xe0] = "IPX",   [0xf0] = "NetBeui",
		[0xfe] = "OSI",
	};

	return NAME_IN(names, sap);
}

static void print_header(struct line *line, const struct llc *llc)
{
	line_format(line, "LLC, dsap %s (0x%02x) %s, ssap %s (0x%02x) %s, ctrl 0x%0*x: ",
		    name_or(sap_name(llc->dsap), "Unknown"), llc->dsap,
		    llc->packet.data[0] & SAP_FLAG ? "Group" : "Individual",
		    name_or(sap_name(llc->ssap), "Unknown"), llc->ssap,
		    llc->is_response ? "Response" : "Command", llc->is_unnumbered ? 2 : 4,
		    llc->control);
}

static void print_mac_and_space(struct line *line, const uint8_t *mac)
{
	if (!mac)
		return;
	line_mac(line, mac);
	line_text(line, " ");
}

static void print_sap(struct line *line, const char *role, uint8_t sap)
{
	if (sap_name(sap))
		line_format(line, "%s ", sap_name(sap));
	else
		line_format(line, "Unknown %s 0x%02x ", role, sap);
}

static void print_ends(struct line *line, const struct llc *llc)
{
	print_mac_and_space(line, llc->source);
	if (llc->ssap != llc->dsap)
		print_sap(line, "SSAP", llc->ssap);
	if (llc->source || llc->ssap != llc->dsap)
		line_text(line, "> ");
	print_mac_and_space(line, llc->destination);
}

static const char *cisco_protocol_name(uint16_t protocol)
{
	switch (protocol) {
	case 0x0104:
		return "VLAN Bridge";
	case 0x010b:
		return "PVST";
	case 0x0111:
		return "UDLD";
	case 0x2000:
		return "CDP";
	case 0x2003:
		return "VTP";
	case 0x2004:
		return "DTP";
	default:
		return NULL;
	}
}

static const char *oui_name(uint32_t oui)
{
	switch (oui) {
	case 0:
		return "Ethernet";
	case OUI_CISCO:
		return "Cisco";
	case OUI_BRIDGE_TUNNEL:
		return "Cisco 90";
	case OUI_APPLE:
		return "Appletalk";
	default:
		return "Unknown";
	}
}

static void print_snap(struct printing *printing, const struct llc *llc)
{
	struct span payload = span_after(llc->packet, SHORT_HEADER_LEN + SNAP_LEN);
	uint32_t oui = span_u32(llc->packet, SHORT_HEADER_LEN) >> 8;
	uint16_t type = span_u16(llc->packet, SHORT_HEADER_LEN + 3);
	bool is_ether_type = !oui || oui == OUI_BRIDGE_TUNNEL;
	print_fn *print = is_ether_type ? printer_of_ether_type(type) : NULL;
	const char *name = oui == OUI_CISCO ? cisco_protocol_name(type) : NULL;
	bool shows_header = printing->options->link_header;
	struct line *line = &printing->line;

	if (is_ether_type)
		name = ether_type_name(type);
	if (!print && !shows_header) {
		print_ends(line, llc);
		line_text(line, "SNAP, ");
	}
	if (shows_header || (!print && oui))
		line_format(line, "oui %s (0x%06x), ", oui_name(oui), oui);
	if (shows_header || !print)
		line_format(line, "%s %s (0x%04x), length %u: ", oui ? "pid" : "ethertype",
			    name_or(name, "Unknown"), type, payload.len);
	if (print)
		print(printing, payload);
	else if (!name)
		print_unknown_bytes(printing, llc->packet);
}

/* Returns whether the text covers all that the frame holds. */
static bool print_control(struct line *line, const struct llc *llc)
{
	static const char *const commands[] = {
		[0x03] = "ui",	  [0x0f] = "dm",   [0x43] = "disc", [0x63] = "ua",
		[0x6f] = "sabme", [0x87] = "frmr", [XID] = "xid",   [0xe3] = "test",
	};
	static const char *const supervisory[] = { "Receiver Ready", "Receiver not Ready", "Reject",
						   "?" };
	static const char *const flags[2][2] = { { "Command", "Poll" }, { "Response", "Final" } };
	bool polls = llc->control & (llc->is_unnumbered ? UNNUMBERED_POLL : NUMBERED_POLL);
	bool is_supervisory = !llc->is_unnumbered && llc->control & 1;
	unsigned int command = llc->control & ~(unsigned int)UNNUMBERED_POLL;

	if (llc->is_unnumbered && NAME_IN(commands, command))
		line_format(line, "Unnumbered, %s", commands[command]);
	else if (llc->is_unnumbered)
		line_format(line, "Unnumbered, %02x", command);
	else if (is_supervisory)
		line_format(line, "Supervisory, %s", supervisory[llc->control >> 2 & 3]);
	else
		line_field(line, "Information, send seq ", llc->control >> 1 & 0x7f);
	if (!llc->is_unnumbered)
		line_field(line, ", rcv seq ", llc->control >> 9);
	line_format(line, ", Flags [%s], length %u", flags[llc->is_response][polls],
		    llc->packet.len);
	if (!llc->is_unnumbered || command != XID || span_u8(llc->packet, 3) != XID_BASIC_FORMAT ||
	    !span_has(llc->packet, 4, 2))
		return is_supervisory;
	line_format(line, ": %02x %02x", llc->packet.data[4], llc->packet.data[5]);
	return true;
}

static void print_other(struct printing *printing, const struct llc *llc)
{
	if (!printing->options->link_header) {
		print_ends(&printing->line, llc);
		print_sap(&printing->line, "DSAP", llc->dsap);
	}
	if (!print_control(&printing->line, llc) &&
	    (!llc->dsap || llc->dsap != llc->ssap || !sap_name(llc->dsap)))
		print_unknown_bytes(printing, llc->packet);
}

uint32_t print_llc(struct printing *printing, struct span packet, const uint8_t *source,
		   const uint8_t *destination)
{
	struct llc llc = {
		.packet = packet,
		.source = source,
		.destination = destination,
		.dsap = (uint8_t)(span_u8(packet, 0) & ~SAP_FLAG),
		.ssap = (uint8_t)(span_u8(packet, 1) & ~SAP_FLAG),
		.is_response = span_u8(packet, 1) & SAP_FLAG,
		.is_unnumbered = (span_u8(packet, 2) & UNNUMBERED) == UNNUMBERED,
		.control = span_u8(packet, 2),
	};
	uint32_t header_len = llc.is_unnumbered ? SHORT_HEADER_LEN : LONG_HEADER_LEN;
	bool carries_data = llc.control == UNNUMBERED && llc.ssap == llc.dsap;

	if (!span_has(packet, 0, header_len)) {
		print_short(printing, "llc");
		print_hex_and_ascii(&printing->line, packet);
		return packet.captured;
	}
	/* Novell put IPX into 802.3 without LLC. Its checksum field is always 0xffff. */
	if (packet.data[0] == SAP_GLOBAL && packet.data[1] == SAP_GLOBAL) {
		line_field(&printing->line, "IPX, length ", packet.len);
		return 0;
	}
	if (!llc.is_unnumbered)
		llc.control |= (uint16_t)(packet.data[3] << 8);
	if (printing->options->link_header)
		print_header(&printing->line, &llc);
	if (carries_data && llc.dsap == SAP_SNAP) {
		header_len += SNAP_LEN;
		if (span_has(packet, 0, header_len))
			print_snap(printing, &llc);
		else
			print_short(printing, "snap");
	} else if (carries_data && llc.dsap == SAP_IP) {
		print_ipv4(printing, span_after(packet, header_len));
	} else {
		print_other(printing, &llc);
	}
	return header_len;
}
