/* SPDX-License-Identifier: MIT */
/* ICMP and ICMPv6 errors and redirects, and the packets that they quote. */
#include "embedded.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

enum {
	ICMP_DETAIL = 4, /* the four bytes whose meaning depends on the type */
	ICMP_QUOTE_WORDS = 5,
	ICMP_MTU = 6,
	REDIRECT_OPTIONS = 2 * IPV6_ADDRESS_LEN,
	OPTION_UNIT = 8,
};

_Static_assert(sizeof(void *) != 8 || sizeof(struct fastpkt_icmp_error) == 64, "part of the ABI");

/* If extensions follow the quote, the message states the quote's length (RFC 4884). */
static struct rest before_extensions(struct rest quote, uint32_t stated_len)
{
	return stated_len && stated_len < quote.len ? limited(quote, stated_len) : quote;
}

/* Each reader returns whether the message is about a packet, and narrows *quote to that packet. */
static bool read_icmp(const uint8_t *header, struct fastpkt_icmp_error *error, struct rest *quote)
{
	switch (header[0]) {
	case ICMP_SOURCE_QUENCH:
		return true;
	case ICMP_REDIRECT:
		error->gateway = header + ICMP_DETAIL;
		return true;
	case ICMP_DEST_UNREACH:
		error->mtu = header[1] == ICMP_FRAG_NEEDED ? load_be16(header + ICMP_MTU) : 0;
		break;
	case ICMP_PARAMETERPROB:
		error->pointer = header[ICMP_DETAIL];
		error->has_pointer = true;
		break;
	case ICMP_TIME_EXCEEDED:
		break;
	default:
		return false;
	}
	*quote = before_extensions(*quote, header[ICMP_QUOTE_WORDS] * 4U);
	return true;
}

/* A redirect quotes the packet in one of its options (RFC 4861). */
static struct rest find_redirected_header(struct rest body)
{
	uint32_t len = REDIRECT_OPTIONS;

	while (len && len + OPTION_UNIT <= body.caplen) {
		body = behind(body, len);
		len = body.at[1] * (uint32_t)OPTION_UNIT;
		if (len && body.at[0] == ND_OPT_REDIRECTED_HEADER)
			return behind(limited(body, MIN(len, body.len)), OPTION_UNIT);
	}
	return limited(body, 0);
}

static bool read_icmpv6(const uint8_t *header, struct fastpkt_icmp_error *error, struct rest *quote)
{
	switch (header[0]) {
	case ICMP6_DST_UNREACH:
	case ICMP6_TIME_EXCEEDED:
		*quote = before_extensions(*quote, header[ICMP_DETAIL] * 8U);
		return true;
	case ICMP6_PACKET_TOO_BIG:
		error->mtu = load_be32(header + ICMP_DETAIL);
		return true;
	case ICMP6_PARAM_PROB:
		error->pointer = load_be32(header + ICMP_DETAIL);
		error->has_pointer = true;
		return true;
	case ND_REDIRECT:
		error->gateway = quote->caplen >= IPV6_ADDRESS_LEN ? quote->at : NULL;
		*quote = find_redirected_header(*quote);
		return true;
	default:
		return false;
	}
}

int fastpkt_decode_quoted(const struct fastpkt_decoded *outer, struct fastpkt_icmp_error *error,
			  struct fastpkt_decoded *quoted)
{
	bool is_icmpv6 = outer->transport_layer == FASTPKT_LAYER_ICMPV6;
	struct rest quote = payload_of(outer);

	*error = (struct fastpkt_icmp_error){ 0 };
	if ((!is_icmpv6 && outer->transport_layer != FASTPKT_LAYER_ICMP) ||
	    outer->payload - outer->transport < ICMP_LEN ||
	    !(is_icmpv6 ? read_icmpv6 : read_icmp)(outer->transport, error, &quote))
		return -ENOMSG;
	if (!quote.caplen)
		return -ENODATA;
	/* The version is the quote's own, because translators and tunnels may quote the other. */
	quote.len = fastpkt_embedded_len(quote, FASTPKT_LINK_RAW);
	decode_embedded(quote, FASTPKT_LINK_RAW, quoted);
	if (quoted->cut_layer == FASTPKT_LAYER_TCP && quoted->payload_caplen >= TCP_ACKNOWLEDGEMENT)
		quoted->tcp_sequence = load_be32(quoted->payload + TCP_SEQUENCE);
	error->data = quote.at;
	error->caplen = quote.caplen;
	error->len = quote.len;
	return 0;
}
