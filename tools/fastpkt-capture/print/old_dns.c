/* SPDX-License-Identifier: MIT */
/* DNS as text. */
#include "digits.h"
#include "view.h"

#include <arpa/nameser.h>

enum {
	FLAG_AUTHORITATIVE = 0x0400,
	FLAG_TRUNCATED = 0x0200,
	FLAG_RECURSION_DESIRED = 0x0100,
};

char *print_dns_type(char *at, uint16_t type)
{
	static const char *const names[] = {
		[1] = "A",	[2] = "NS",	[5] = "CNAME",	 [6] = "SOA",	 [12] = "PTR",
		[13] = "HINFO", [15] = "MX",	[16] = "TXT",	 [28] = "AAAA",	 [33] = "SRV",
		[35] = "NAPTR", [39] = "DNAME", [41] = "OPT",	 [43] = "DS",	 [44] = "SSHFP",
		[46] = "RRSIG", [47] = "NSEC",	[48] = "DNSKEY", [50] = "NSEC3", [52] = "TLSA",
		[64] = "SVCB",	[65] = "HTTPS", [250] = "TSIG",	 [251] = "IXFR", [252] = "AXFR",
		[255] = "ANY",	[257] = "CAA",
	};
	const char *name = NAME_IN(names, type);

	return name ? put(at, name) : put_field(at, "TYPE", type);
}

/* An address, or the name that the record leads to; nothing for other records. */
char *print_dns_data(char *at, struct fastpkt_dns *dns, const struct fastpkt_dns_record *record)
{
	int len;

	if (record->type == ns_t_a && record->data_len == NS_INADDRSZ)
		return put_ipv4(at, record->data);
	if (record->type == ns_t_aaaa && record->data_len == NS_IN6ADDRSZ)
		return put_ipv6(at, record->data);
	len = record->target_offset ? fastpkt_dns_name(dns, record->target_offset, at) : 0;
	return len > 0 ? at + len : at;
}

/* Spaces are escaped too, so that a name cannot pass for the line's other fields. */
static char *put_name(char *at, struct fastpkt_dns *dns, uint32_t offset)
{
	char name[FASTPKT_DNS_NAME_SIZE];
	int len = fastpkt_dns_name(dns, offset, name);

	for (int i = 0; i < len; i++) {
		if (name[i] == ' ')
			at = put(at, "\\032");
		else
			*at++ = name[i];
	}
	return put(at, ".");
}

static char *put_answers(char *at, struct dns_view *dns)
{
	const uint16_t *counts = dns->message.counts;

	at = put_field(at, " ", counts[FASTPKT_DNS_ANSWER]);
	at = put_field(at, "/", counts[FASTPKT_DNS_AUTHORITY]);
	at = put_field(at, "/", counts[FASTPKT_DNS_ADDITIONAL]);
	for (unsigned int i = 0; i < dns->answer_count; i++) {
		const struct fastpkt_dns_record *answer = &dns->answers[i];
		char *data = put(print_dns_type(put(at, i ? ", " : " "), answer->type), " ");

		at = answer->target_offset ? put_name(data, &dns->message, answer->target_offset)
					   : print_dns_data(data, &dns->message, answer);
		if (at == data)
			at--;
	}
	return dns->answer_count < counts[FASTPKT_DNS_ANSWER] ? put(at, " ...") : at;
}

static char *put_header(char *at, const struct fastpkt_dns *dns)
{
	static const char *const opcodes[] = {
		"", " inv_q", " stat", [ns_o_notify] = " notify", [ns_o_update] = " update"
	};
	static const char *const results[] = {
		"", " FormErr", " ServFail", " NXDomain", " NotImp", " Refused",
	};
	unsigned int opcode = FASTPKT_DNS_OPCODE(dns->flags), rcode = FASTPKT_DNS_RCODE(dns->flags);

	at = put_number(at, dns->id);
	if (!FASTPKT_DNS_IS_RESPONSE(dns->flags) && dns->flags & FLAG_RECURSION_DESIRED)
		at = put(at, "+");
	if (dns->flags & FLAG_AUTHORITATIVE)
		at = put(at, "*");
	if (dns->flags & FLAG_TRUNCATED)
		at = put(at, "|");
	at = NAME_IN(opcodes, opcode) ? put(at, opcodes[opcode]) : put_field(at, " op", opcode);
	return NAME_IN(results, rcode) ? put(at, results[rcode]) : put_field(at, " rcode", rcode);
}

char *print_dns(char *at, struct dns_view *dns)
{
	at = put_header(at, &dns->message);
	if (dns->has_question) {
		at = put(print_dns_type(put(at, " "), dns->question.type), "? ");
		at = put_name(at, &dns->message, dns->question.name_offset);
	}
	if (FASTPKT_DNS_IS_RESPONSE(dns->message.flags))
		at = put_answers(at, dns);
	return put(put_field(at, " (", dns->message.len), ")");
}
