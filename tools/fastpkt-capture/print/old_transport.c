/* SPDX-License-Identifier: MIT */
/* TCP, UDP, ICMP and ICMPv6 as text. */
#include "digits.h"
#include "view.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>

enum {
	ICMP_HEADER_LEN = 8,
	ICMP_ID = 4,
	ICMP_SEQUENCE = 6,
	ICMP_MTU = 6,
	ICMPV6_MTU = 4,
	SACK_BLOCK_LEN = 8,
	OPTION_HEAD_LEN = 2,
};

char *print_tcp_flags(char *at, uint16_t flags)
{
	/* tcpdump's letters, from the lowest bit up. */
	static const char letters[] = "FSRP.UEWe";
	unsigned int left = flags & ((1U << (sizeof(letters) - 1)) - 1);

	if (!left)
		return put(at, "none");
	for (; left; left &= left - 1)
		*at++ = letters[__builtin_ctz(left)];
	return at;
}

static char *put_sack(char *at, const struct fastpkt_walk *option)
{
	at = put(at, "sack ");
	for (uint32_t i = 0; i < option->len; i += SACK_BLOCK_LEN) {
		at = put_field(at, "{", load_be32(option->data + i));
		at = put(put_field(at, ":", load_be32(option->data + i + sizeof(uint32_t))), "}");
	}
	return at;
}

static char *put_tcp_option(char *at, const struct fastpkt_walk *option)
{
	uint32_t len = option->len + OPTION_HEAD_LEN;

	if (option->kind == TCPOPT_NOP)
		return put(at, "nop");
	if (option->kind == TCPOPT_TIMESTAMP && len == TCPOLEN_TIMESTAMP) {
		at = put_field(at, "TS val ", load_be32(option->data));
		return put_field(at, " ecr ", load_be32(option->data + sizeof(uint32_t)));
	}
	if (option->kind == TCPOPT_MAXSEG && len == TCPOLEN_MAXSEG)
		return put_field(at, "mss ", load_be16(option->data));
	if (option->kind == TCPOPT_WINDOW && len == TCPOLEN_WINDOW)
		return put_field(at, "wscale ", option->data[0]);
	if (option->kind == TCPOPT_SACK_PERMITTED && len == TCPOLEN_SACK_PERMITTED)
		return put(at, "sackOK");
	if (option->kind == TCPOPT_SACK && option->len && option->len % SACK_BLOCK_LEN == 0)
		return put_sack(at, option);
	return put_field(at, "option-", option->kind);
}

static char *put_tcp_options(char *at, const struct fastpkt_decoded *tcp)
{
	struct fastpkt_walk walk;
	int status;

	fastpkt_walk_tcp(tcp, &walk);
	status = fastpkt_walk_next(&walk);
	if (!status)
		return at;
	at = put(at, ", options [");
	for (; status > 0; status = fastpkt_walk_next(&walk))
		at = put(put_tcp_option(at, &walk), ",");
	return status ? put(at, "malformed]") : put(at - 1, "]");
}

static char *put_tcp(char *at, const struct fastpkt_decoded *tcp)
{
	at = put(print_tcp_flags(put(at, "Flags ["), tcp->tcp_flags), "]");
	if (tcp->payload_len || tcp->tcp_flags & (TH_SYN | TH_FIN | TH_RST))
		at = put_field(at, ", seq ", tcp->tcp_sequence);
	if (tcp->payload_len)
		at = put_field(at, ":", tcp->tcp_sequence + tcp->payload_len);
	if (tcp->tcp_flags & TH_ACK)
		at = put_field(at, ", ack ", tcp->tcp_acknowledgement);
	at = put_field(at, ", win ", tcp->tcp_window);
	if ((size_t)(tcp->payload - tcp->transport) > sizeof(struct tcphdr))
		at = put_tcp_options(at, tcp);
	return put_field(at, ", length ", tcp->payload_len);
}

static char *put_echo(char *at, const uint8_t *header)
{
	at = put_field(at, ", id ", load_be16(header + ICMP_ID));
	return put_field(at, ", seq ", load_be16(header + ICMP_SEQUENCE));
}

static char *put_kind(char *at, const char *name, const struct fastpkt_decoded *icmp)
{
	at = name ? put(at, name) : put_field(at, "type ", icmp->icmp_type);
	return icmp->icmp_code ? put_field(at, ", code ", icmp->icmp_code) : at;
}

static char *put_icmp(char *at, const struct fastpkt_decoded *icmp)
{
	static const char *const types[] = {
		[ICMP_ECHOREPLY] = "echo reply",
		[ICMP_DEST_UNREACH] = "unreachable",
		[ICMP_SOURCE_QUENCH] = "source quench",
		[ICMP_REDIRECT] = "redirect",
		[ICMP_ECHO] = "echo request",
		[ICMP_ROUTERADVERT] = "router advertisement",
		[ICMP_ROUTERSOLICIT] = "router solicitation",
		[ICMP_TIME_EXCEEDED] = "time exceeded",
		[ICMP_PARAMETERPROB] = "parameter problem",
		[ICMP_TIMESTAMP] = "timestamp request",
		[ICMP_TIMESTAMPREPLY] = "timestamp reply",
		[ICMP_ADDRESS] = "address mask request",
		[ICMP_ADDRESSREPLY] = "address mask reply",
	};
	static const char *const unreachable[] = {
		[ICMP_NET_UNREACH] = "net unreachable",
		[ICMP_HOST_UNREACH] = "host unreachable",
		[ICMP_PROT_UNREACH] = "protocol unreachable",
		[ICMP_PORT_UNREACH] = "port unreachable",
		[ICMP_PKT_FILTERED] = "prohibited by a filter",
	};
	uint8_t type = icmp->icmp_type;

	if (type == ICMP_DEST_UNREACH && icmp->icmp_code == ICMP_FRAG_NEEDED)
		return put_field(at, "need to fragment, mtu ",
				 load_be16(icmp->transport + ICMP_MTU));
	if (type == ICMP_DEST_UNREACH && NAME_IN(unreachable, icmp->icmp_code))
		return put(at, unreachable[icmp->icmp_code]);
	at = put_kind(at, NAME_IN(types, type), icmp);
	return type == ICMP_ECHO || type == ICMP_ECHOREPLY ? put_echo(at, icmp->transport) : at;
}

static char *put_icmpv6(char *at, const struct fastpkt_decoded *icmp)
{
	static const char *const types[] = {
		[ICMP6_DST_UNREACH] = "destination unreachable",
		[ICMP6_PACKET_TOO_BIG] = "packet too big",
		[ICMP6_TIME_EXCEEDED] = "time exceeded",
		[ICMP6_PARAM_PROB] = "parameter problem",
		[ICMP6_ECHO_REQUEST] = "echo request",
		[ICMP6_ECHO_REPLY] = "echo reply",
		[MLD_LISTENER_QUERY] = "multicast listener query",
		[MLD_LISTENER_REPORT] = "multicast listener report",
		[MLD_LISTENER_REDUCTION] = "multicast listener done",
		[ND_ROUTER_SOLICIT] = "router solicitation",
		[ND_ROUTER_ADVERT] = "router advertisement",
		[ND_NEIGHBOR_SOLICIT] = "neighbor solicitation",
		[ND_NEIGHBOR_ADVERT] = "neighbor advertisement",
		[ND_REDIRECT] = "redirect",
		[143] = "multicast listener report v2",
	};
	uint8_t type = icmp->icmp_type;

	at = put_kind(at, NAME_IN(types, type), icmp);
	if (icmp->payload - icmp->transport < ICMP_HEADER_LEN)
		return at;
	if (type == ICMP6_ECHO_REQUEST || type == ICMP6_ECHO_REPLY)
		return put_echo(at, icmp->transport);
	if (type == ICMP6_PACKET_TOO_BIG)
		return put_field(at, ", mtu ", load_be32(icmp->transport + ICMPV6_MTU));
	if (icmp->payload_caplen < sizeof(struct in6_addr))
		return at;
	if (type == ND_NEIGHBOR_SOLICIT)
		return put_ipv6(put(at, ", who has "), icmp->payload);
	return type == ND_NEIGHBOR_ADVERT ? put_ipv6(put(at, ", tgt is "), icmp->payload) : at;
}

char *print_transport(char *at, const struct view *view)
{
	const struct fastpkt_decoded *upper = view->upper;

	switch (upper->transport_layer) {
	case FASTPKT_LAYER_TCP:
		at = put_tcp(at, upper);
		return view->dns ? print_dns(put(at, ": "), view->dns) : at;
	case FASTPKT_LAYER_UDP:
		if (view->dns)
			return print_dns(at, view->dns);
		return put_field(at, "UDP, length ", upper->payload_len);
	case FASTPKT_LAYER_ICMP:
		at = put_icmp(put(at, "ICMP "), upper);
		break;
	default:
		at = put_icmpv6(put(at, "ICMP6, "), upper);
	}
	return put_field(at, ", length ",
			 (uint32_t)(upper->payload - upper->transport) + upper->payload_len);
}
