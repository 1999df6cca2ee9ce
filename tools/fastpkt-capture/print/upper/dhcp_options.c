/* SPDX-License-Identifier: MIT */
/* DHCP's options (RFC 2132 and its successors), under the names that tcpdump gives them. */
#include "dhcp.h"

#define OPTION_PAD 0
#define OPTION_END 255
#define SUBOPTION_INDENT "\n\t      "

enum format {
	UNKNOWN,
	ADDRESSES,
	ADDRESS_PAIRS,
	BYTES,
	LONGS,
	SHORTS,
	SIGNED,
	SWITCHES,
	TEXT,
	AGENT,
	CLIENT_ID,
	FQDN,
	MESSAGE_TYPE,
	NODE_TYPE,
	OVERLOAD,
	REQUESTS,
	ROUTES,
	USER_CLASSES,
};

static const struct {
	const char *name;
	enum format format;
} options_by_code[256] = {
	[0] = { "PAD", BYTES },
	[1] = { "Subnet-Mask", ADDRESSES },
	[2] = { "Time-Zone", SIGNED },
	[3] = { "Default-Gateway", ADDRESSES },
	[4] = { "Time-Server", ADDRESSES },
	[5] = { "IEN-Name-Server", ADDRESSES },
	[6] = { "Domain-Name-Server", ADDRESSES },
	[7] = { "LOG", ADDRESSES },
	[8] = { "CS", ADDRESSES },
	[9] = { "LPR-Server", ADDRESSES },
	[10] = { "IM", ADDRESSES },
	[11] = { "RL", ADDRESSES },
	[12] = { "Hostname", TEXT },
	[13] = { "BS", SHORTS },
	[14] = { "DP", TEXT },
	[15] = { "Domain-Name", TEXT },
	[16] = { "SS", ADDRESSES },
	[17] = { "RP", TEXT },
	[18] = { "EP", TEXT },
	[19] = { "IPF", SWITCHES },
	[20] = { "SRT", SWITCHES },
	[21] = { "PF", ADDRESS_PAIRS },
	[22] = { "RSZ", SHORTS },
	[23] = { "TTL", BYTES },
	[24] = { "MTU-Timeout", LONGS },
	[25] = { "MTU-Table", SHORTS },
	[26] = { "MTU", SHORTS },
	[27] = { "LSN", SWITCHES },
	[28] = { "BR", ADDRESSES },
	[29] = { "MD", SWITCHES },
	[30] = { "MS", SWITCHES },
	[31] = { "Router-Discovery", SWITCHES },
	[32] = { "RSA", ADDRESSES },
	[33] = { "Static-Route", ADDRESS_PAIRS },
	[34] = { "UT", SWITCHES },
	[35] = { "AT", LONGS },
	[36] = { "IE", SWITCHES },
	[37] = { "TT", BYTES },
	[38] = { "KI", LONGS },
	[39] = { "KG", SWITCHES },
	[40] = { "YD", TEXT },
	[41] = { "YS", ADDRESSES },
	[42] = { "NTP", ADDRESSES },
	[43] = { "Vendor-Option", BYTES },
	[44] = { "Netbios-Name-Server", ADDRESSES },
	[45] = { "WDD", ADDRESSES },
	[46] = { "Netbios-Node", NODE_TYPE },
	[47] = { "Netbios-Scope", TEXT },
	[48] = { "XFS", ADDRESSES },
	[49] = { "XDM", ADDRESSES },
	[50] = { "Requested-IP", ADDRESSES },
	[51] = { "Lease-Time", LONGS },
	[52] = { "OO", OVERLOAD },
	[53] = { "DHCP-Message", MESSAGE_TYPE },
	[54] = { "Server-ID", ADDRESSES },
	[55] = { "Parameter-Request", REQUESTS },
	[56] = { "MSG", TEXT },
	[57] = { "MSZ", SHORTS },
	[58] = { "RN", LONGS },
	[59] = { "RB", LONGS },
	[60] = { "Vendor-Class", TEXT },
	[61] = { "Client-ID", CLIENT_ID },
	[64] = { "N+D", SHORTS },
	[65] = { "N+S", ADDRESSES },
	[66] = { "TFTP", TEXT },
	[67] = { "BF", TEXT },
	[68] = { "MH", ADDRESSES },
	[69] = { "SMTP", ADDRESSES },
	[70] = { "POP3", ADDRESSES },
	[71] = { "NNTP", ADDRESSES },
	[72] = { "WWW", ADDRESSES },
	[73] = { "FG", ADDRESSES },
	[74] = { "IRC", ADDRESSES },
	[75] = { "STS", ADDRESSES },
	[76] = { "STDA", ADDRESSES },
	[77] = { "User-Class", USER_CLASSES },
	[78] = { "SLP-DA", BYTES },
	[79] = { "SLP-SCOPE", BYTES },
	[80] = { "SLP-NA", TEXT },
	[81] = { "FQDN", FQDN },
	[82] = { "Agent-Information", AGENT },
	[83] = { "ARMT", BYTES },
	[88] = { "TZSTR", TEXT },
	[89] = { "FQDNS", BYTES },
	[90] = { "AUTH", BYTES },
	[91] = { "Last-Transaction-Time", LONGS },
	[92] = { "Associated-IP", ADDRESSES },
	[93] = { "ARCH", SHORTS },
	[94] = { "NDI", BYTES },
	[95] = { "LDAP", TEXT },
	[97] = { "GUID", BYTES },
	[98] = { "UAP", TEXT },
	[100] = { "POSIX-TZ", TEXT },
	[101] = { "TZ-Name", TEXT },
	[112] = { "NI", ADDRESSES },
	[113] = { "NITAG", TEXT },
	[114] = { "URL", TEXT },
	[116] = { "NOAUTO", SWITCHES },
	[117] = { "NSSEARCH", SHORTS },
	[118] = { "SUBNET", ADDRESSES },
	[121] = { "Classless-Static-Route", ROUTES },
	[150] = { "TFTP-Server-Address", ADDRESSES },
	[161] = { "MUD-URL", TEXT },
	[249] = { "Classless-Static-Route-Microsoft", ROUTES },
	[255] = { "END", BYTES },
};

static void print_option_name(struct line *line, uint8_t code)
{
	line_text(line, options_by_code[code].name ? options_by_code[code].name : "Unknown");
	line_field(line, " (", code);
	line_text(line, ")");
}

static void print_trailing(struct line *line, uint32_t len)
{
	if (len)
		line_field(line, "\n\t  trailing data length ", len);
}

static bool check_len(struct line *line, struct span value, uint32_t min_len)
{
	if (value.len < min_len)
		line_format(line, "[ERROR: length < %u bytes]", min_len);
	return value.len >= min_len;
}

static void print_item(struct line *line, enum format format, const uint8_t *item)
{
	switch (format) {
	case ADDRESSES:
		line_ipv4(line, item);
		break;
	case ADDRESS_PAIRS:
		line_text(line, "(");
		line_ipv4(line, item);
		line_text(line, ":");
		line_ipv4(line, item + IPV4_LEN);
		line_text(line, ")");
		break;
	case LONGS:
		line_number(line, load_be32(item));
		break;
	case SIGNED:
		line_signed(line, (int32_t)load_be32(item));
		break;
	case SHORTS:
		line_number(line, load_be16(item));
		break;
	case SWITCHES:
		if (*item > 1)
			line_format(line, "%u?", *item);
		else
			line_text(line, *item ? "Y" : "N");
		break;
	default:
		line_number(line, *item);
	}
}

static void print_list(struct line *line, enum format format, struct span value)
{
	static const uint8_t sizes[] = {
		[ADDRESSES] = 4, [ADDRESS_PAIRS] = 8, [BYTES] = 1,   [LONGS] = 4,
		[SHORTS] = 2,	 [SIGNED] = 4,	      [SWITCHES] = 1
	};
	uint32_t at = 0;

	for (; span_has(value, at, sizes[format]); at += sizes[format]) {
		if (at)
			line_text(line, format == BYTES ? "." : ",");
		print_item(line, format, value.data + at);
	}
	print_trailing(line, value.len - at);
}

static void print_choice(struct line *line, struct span value, const char *name)
{
	if (!check_len(line, value, 1))
		return;
	line_name(line, name, "#", value.data[0]);
	print_trailing(line, value.len - 1);
}

static void print_message_type(struct line *line, struct span value)
{
	static const char *const names[] = { NULL,	     "Discover",   "Offer",
					     "Request",	     "Decline",	   "ACK",
					     "NACK",	     "Release",	   "Inform",
					     NULL,	     "LeaseQuery", "LeaseUnassigned",
					     "LeaseUnknown", "LeaseActive" };
	const char *name = NAME_IN(names, span_u8(value, 0));

	if (value.len != 1)
		print_list(line, BYTES, value);
	else if (name)
		line_text(line, name);
	else
		line_format(line, "Unknown (%u)", value.data[0]);
}

static void print_requests(struct line *line, struct span value)
{
	for (uint32_t i = 0; i < value.len; i++) {
		line_text(line, i % 4 ? ", " : SUBOPTION_INDENT);
		print_option_name(line, value.data[i]);
	}
}

static void print_client_id(struct line *line, struct span value)
{
	static const char *const hardware[] = {
		[1] = "ether",	 [6] = "ieee802", [7] = "arcnet",
		[15] = "frelay", [23] = "strip",  [24] = "ieee1394"
	};
	uint8_t type = span_u8(value, 0);

	if (!check_len(line, value, 1))
		return;
	if (!type) {
		line_quoted(line, span_after(value, 1));
		return;
	}
	line_name(line, NAME_IN(hardware, type), "hardware-type ", type);
	line_text(line, NAME_IN(hardware, type) ? " " : ", ");
	line_hex_span(line, span_after(value, 1), ":");
}

static void print_fqdn(struct line *line, struct span value)
{
	static const struct flag_name names[] = {
		{ 1, "S" }, { 2, "O" }, { 4, "E" }, { 8, "N" }, { 0 }
	};
	uint8_t flags = span_u8(value, 0);

	if (!check_len(line, value, 3))
		return;
	if (flags >> 4)
		line_format(line, "[ERROR: MBZ nibble 0x%x != 0] ", flags >> 4);
	if (flags & 0xf) {
		line_text(line, "[");
		line_flags(line, names, flags, "");
		line_text(line, "] ");
	}
	if (span_u16(value, 1)) {
		line_number(line, value.data[1]);
		line_field(line, "/", value.data[2]);
		line_text(line, " ");
	}
	line_quoted(line, span_after(value, 3));
}

static void print_user_classes(struct line *line, struct span value)
{
	if (!check_len(line, value, 2))
		return;
	for (uint32_t number = 1; value.len; number++) {
		uint32_t len = value.data[0];

		line_field(line, SUBOPTION_INDENT "instance#", number);
		line_text(line, ": ");
		if (!len || len >= value.len) {
			line_text(line, len ? "[ERROR: invalid option]"
					    : "[ERROR: suboption length must be non-zero]");
			return;
		}
		line_quoted(line, span_part(value, 1, len));
		line_field(line, ", length ", len);
		value = span_after(value, 1 + len);
	}
}

static void print_agent(struct line *line, struct span value)
{
	static const char *const names[] = {
		[1] = "Circuit-ID", [2] = "Remote-ID", [6] = "Subscriber-ID"
	};

	while (value.len >= 2) {
		const char *name = NAME_IN(names, value.data[0]);
		struct span content = span_part(value, 2, value.data[1]);

		line_text(line, SUBOPTION_INDENT);
		line_text(line, name ? name : "Unknown");
		line_field(line, " SubOption ", value.data[0]);
		line_field(line, ", length ", content.len);
		line_text(line, ": ");
		if (content.captured < content.len)
			line_text(line, "length goes past end of option");
		else if (name)
			line_escaped(line, content.data, content.len);
		else
			line_hex_rows(line, "\n\t\t", content);
		value = span_after(value, 2 + content.len);
	}
	print_trailing(line, value.len);
}

/* A route has only those bytes of its destination that the prefix covers (RFC 3442). */
static void print_routes(struct line *line, struct span value)
{
	if (!check_len(line, value, 1 + IPV4_LEN))
		return;
	for (uint32_t at = 0; at < value.len;) {
		uint32_t bits = value.data[at], len = (bits + 7) / 8;
		uint8_t destination[IPV4_LEN] = { 0 };

		if (at++)
			line_text(line, ",");
		if (len > IPV4_LEN) {
			line_format(line, "[ERROR: Mask width (%u) > 32]", bits);
			return;
		}
		if (!span_has(value, at, len + IPV4_LEN)) {
			line_format(line, "[ERROR: Remaining length (%u) < %u bytes]",
				    value.len - at, len + IPV4_LEN);
			return;
		}
		memcpy(destination, value.data + at, len);
		line_text(line, bits ? "(" : "(default");
		if (bits) {
			line_ipv4(line, destination);
			line_field(line, "/", bits);
		}
		line_text(line, ":");
		line_ipv4(line, value.data + at + len);
		line_text(line, ")");
		at += len + IPV4_LEN;
	}
}

/* The value was captured whole. */
static void print_value(struct line *line, enum format format, struct span value)
{
	static const char *const nodes[] = {
		[1] = "b-node", [2] = "p-node", [4] = "m-node", [8] = "h-node"
	};
	static const char *const overloads[] = { NULL, "file", "sname", "file+sname" };
	static void (*const printers[])(struct line *, struct span) = {
		[TEXT] = line_quoted,
		[AGENT] = print_agent,
		[CLIENT_ID] = print_client_id,
		[FQDN] = print_fqdn,
		[MESSAGE_TYPE] = print_message_type,
		[REQUESTS] = print_requests,
		[ROUTES] = print_routes,
		[USER_CLASSES] = print_user_classes,
	};

	if (printers[format])
		printers[format](line, value);
	else if (format == NODE_TYPE)
		print_choice(line, value, NAME_IN(nodes, span_u8(value, 0)));
	else if (format == OVERLOAD)
		print_choice(line, value, NAME_IN(overloads, span_u8(value, 0)));
	else if (format != UNKNOWN)
		print_list(line, format, value);
	else if (value.len % 2)
		print_list(line, BYTES, value);
	else
		print_list(line, value.len % 4 ? SHORTS : LONGS, value);
}

static void print_heading(struct line *line, uint8_t code, uint32_t len)
{
	line_text(line, "\n\t    ");
	print_option_name(line, code);
	line_field(line, ", length ", len);
	if (len)
		line_text(line, ": ");
}

/* Prints an END or a run of PADs, and returns its length. */
static uint32_t print_padding(struct line *line, struct span options)
{
	uint32_t count = 1;

	print_heading(line, options.data[0], 0);
	while (options.data[0] == OPTION_PAD && count < options.captured &&
	       options.data[count] == OPTION_PAD)
		count++;
	if (count > 1)
		line_field(line, ", occurs ", count);
	return count;
}

bool print_dhcp_options(struct line *line, struct span options, bool show_padding)
{
	while (options.captured) {
		uint8_t code = options.data[0], len = span_u8(options, 1);

		if (code == OPTION_END && !show_padding)
			break;
		if (code == OPTION_PAD || code == OPTION_END) {
			options = span_after(options,
					     show_padding ? print_padding(line, options) : 1);
			continue;
		}
		if (!span_has(options, 1, 1))
			return false;
		print_heading(line, code, len);
		if (!span_has(options, 2, len))
			return false;
		print_value(line, options_by_code[code].format, span_part(options, 2, len));
		options = span_after(options, 2U + len);
	}
	return true;
}
