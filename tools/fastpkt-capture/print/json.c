/* SPDX-License-Identifier: MIT */
/* A packet's line of JSON. */
#include "json.h"

#include "json_line.h"

#include <arpa/nameser.h>
#include <sys/param.h>

#define COOKED_INDEX 4
#define LABEL_LEN 4
#define LABEL_SHIFT 12
#define TCP_THROUGH_SEQUENCE 8

static void add_link(struct line *line, const struct view *view)
{
	const struct fastpkt_decoded *outer = view->outer;

	if (view->unsupported) {
		line_field(line, KEY("unsupported_link_type"), view->packet->link_type);
		line_json_text(line, KEY("link_type_name"),
			       fastpkt_link_type_name(view->packet->link_type));
	}
	if (outer->direction)
		line_json_text(line, KEY("direction"),
			       outer->direction == FASTPKT_DIRECTION_OUT ? "out" : "in");
	if (!outer->network && outer->ether_type)
		line_field(line, KEY("ether_type"), outer->ether_type);
	if (!outer->vlan_count)
		return;
	for (unsigned int i = 0; i < outer->vlan_count; i++)
		line_field(line, i ? "," : KEY("vlans") "[", FASTPKT_VLAN_ID(outer->vlans[i]));
	line_text(line, "]");
}

static void add_arp(struct line *line, const struct fastpkt_decoded *arp)
{
	line_field(line, KEY("protocol") "\"arp\"" KEY("arp_operation"), arp->arp_operation);
	if (!arp->source)
		return;
	line_text(line, KEY("arp_sender"));
	line_json_address(line, arp->source, false);
	line_text(line, KEY("arp_target"));
	line_json_address(line, arp->destination, false);
}

static void add_ip(struct line *line, const struct view *view)
{
	const struct fastpkt_decoded *ip = view->outer;
	bool is_ipv6 = ip->network_layer == FASTPKT_LAYER_IPV6;
	uint8_t protocol = (view->upper ? view->upper : ip)->protocol;

	line_text(line, KEY("ip_src"));
	line_json_address(line, ip->source, is_ipv6);
	line_text(line, KEY("ip_dst"));
	line_json_address(line, ip->destination, is_ipv6);
	line_field(line, KEY("ip_protocol"), protocol);
	line_json_text(line, KEY("protocol"), json_protocol_name(protocol));
	if (!ip->fragment)
		return;
	line_field(line, KEY("fragment") "{\"id\":", ip->fragment_id);
	line_field(line, KEY("offset"), ip->fragment_offset);
	line_field(line, KEY("len"), ip->fragment_len);
	line_json_truth(line, KEY("more"), ip->more_fragments);
	line_text(line, "}");
	line_json_text(line, KEY("reassembly"), view->reassembly);
	if (view->reassembled_len)
		line_field(line, KEY("reassembled_len"), view->reassembled_len);
}

static void add_transport(struct line *line, const struct fastpkt_decoded *upper, bool is_quoted)
{
	if (upper->has_ports) {
		line_field(line, KEY("src_port"), upper->source_port);
		line_field(line, KEY("dst_port"), upper->destination_port);
	}
	if (is_quoted && upper->cut_layer == FASTPKT_LAYER_TCP &&
	    upper->payload_caplen >= TCP_THROUGH_SEQUENCE)
		line_field(line, KEY("tcp_seq"), upper->tcp_sequence);
	if (!upper->transport)
		return;
	if (upper->transport_layer == FASTPKT_LAYER_TCP) {
		line_json_tcp_flags(line, upper->tcp_flags);
		line_field(line, KEY("tcp_seq"), upper->tcp_sequence);
		line_field(line, KEY("tcp_ack"), upper->tcp_acknowledgement);
	} else if (upper->transport_layer != FASTPKT_LAYER_UDP) {
		line_field(line, KEY("icmp_type"), upper->icmp_type);
		line_field(line, KEY("icmp_code"), upper->icmp_code);
	}
	line_field(line, KEY("payload_len"), upper->payload_len);
}

static void add_dns_type(struct line *line, const char *key, uint16_t type)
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

	line_text(line, key);
	if (name) {
		line_json_string(line, name);
		return;
	}
	line_field(line, "\"TYPE", type);
	line_text(line, "\"");
}

/* The decoder has checked the name. */
static void add_dns_name(struct line *line, const char *key, struct fastpkt_dns *dns,
			 uint32_t offset)
{
	char name[FASTPKT_DNS_NAME_SIZE];

	fastpkt_dns_name(dns, offset, name);
	line_json_text(line, key, name);
}

static void add_answer(struct line *line, struct fastpkt_dns *dns,
		       const struct fastpkt_dns_record *record)
{
	add_dns_name(line, "{\"name\":", dns, record->name_offset);
	add_dns_type(line, KEY("type"), record->type);
	line_field(line, KEY("ttl"), record->ttl);
	if ((record->type == ns_t_a && record->data_len == NS_INADDRSZ) ||
	    (record->type == ns_t_aaaa && record->data_len == NS_IN6ADDRSZ)) {
		line_text(line, KEY("data"));
		line_json_address(line, record->data, record->type == ns_t_aaaa);
	} else if (record->target_offset) {
		add_dns_name(line, KEY("data"), dns, record->target_offset);
	}
	line_text(line, "}");
}

static void add_dns(struct line *line, struct dns_view *dns)
{
	int rcode;

	line_field(line, KEY("dns_id"), dns->message.id);
	if (dns->has_question) {
		add_dns_name(line, KEY("dns_name"), &dns->message, dns->question.name_offset);
		add_dns_type(line, KEY("dns_type"), dns->question.type);
	}
	if (!FASTPKT_DNS_IS_RESPONSE(dns->message.flags))
		return;
	rcode = fastpkt_dns_rcode(&dns->message);
	line_field(line, KEY("dns_rcode"),
		   rcode >= 0 ? (uint32_t)rcode : FASTPKT_DNS_RCODE(dns->message.flags));
	line_json_truth(line, KEY("dns_rcode_complete"), rcode >= 0);
	line_text(line, KEY("dns_answers") "[");
	for (unsigned int i = 0; i < dns->answer_count; i++) {
		if (i)
			line_text(line, ",");
		add_answer(line, &dns->message, &dns->answers[i]);
	}
	line_text(line, "]");
}

static void add_icmp_error(struct line *line, const struct fastpkt_icmp_error *error, bool is_ipv6)
{
	if (error->mtu)
		line_field(line, KEY("icmp_mtu"), error->mtu);
	if (error->has_pointer)
		line_field(line, KEY("icmp_pointer"), error->pointer);
	if (!error->gateway)
		return;
	line_text(line, KEY("icmp_gateway"));
	line_json_address(line, error->gateway, is_ipv6);
}

static void add_tunnel(struct line *line, const struct fastpkt_tunnel_header *tunnel)
{
	line_json_text(line, KEY("tunnel"), fastpkt_tunnel_type_name(tunnel->type));
	if (tunnel->has_id)
		line_field(line, KEY("tunnel_id"), tunnel->id);
	line_json_text(line, KEY("tunnel_problem"), tunnel->problem);
	if (!tunnel->label_count)
		return;
	for (uint32_t i = 0; i < MIN(tunnel->label_count, MAX_LISTED); i++)
		line_field(line, i ? "," : KEY("mpls_labels") "[",
			   load_be32(tunnel->labels + i * LABEL_LEN) >> LABEL_SHIFT);
	line_text(line, "]");
}

static void add_remarks(struct line *line, const struct view *view)
{
	static const char *const verdicts[] = {
		[FASTPKT_SUM_UNCHECKED] = "unchecked",
		[FASTPKT_SUM_GOOD] = "good",
		[FASTPKT_SUM_BAD] = "bad",
		[FASTPKT_SUM_OFFLOADED] = "offloaded",
	};

	line_json_text(line, KEY("ip_checksum"), NAME_IN(verdicts, view->ip_sum));
	line_json_text(line, KEY("transport_checksum"), NAME_IN(verdicts, view->transport_sum));
	line_json_text(line, KEY("cut"), view->cut);
	line_json_text(line, KEY("malformed"), view->malformed);
	line_json_text(line, KEY("problem"), view->problem);
	if (view->is_too_deep)
		line_json_truth(line, KEY("too_deep"), true);
}

/* The members that the outermost packet and those within it have in common. */
static void add_packet(struct line *line, const struct view *view, bool is_quoted)
{
	line_field(line, "\"caplen\":", view->packet->caplen);
	line_field(line, KEY("len"), view->packet->len);
	add_link(line, view);
	if (view->outer->network_layer == FASTPKT_LAYER_ARP)
		add_arp(line, view->outer);
	else if (view->outer->network)
		add_ip(line, view);
	if (view->upper)
		add_transport(line, view->upper, is_quoted);
	if (view->dns)
		add_dns(line, view->dns);
	if (view->upper && view->icmp_error)
		add_icmp_error(line, view->icmp_error,
			       view->upper->transport_layer == FASTPKT_LAYER_ICMPV6);
	if (view->tunnel)
		add_tunnel(line, view->tunnel);
	add_remarks(line, view);
}

void print_json(struct line *line, const struct view *view, const char *interface)
{
	unsigned int open_objects = 1;

	line_text(line, "{\"type\":\"packet\"" KEY("time"));
	line_json_time(line, view->packet->time_ns);
	line_json_text(line, KEY("host"), fastpkt_packet_host(view->packet));
	line_json_text(line, KEY("interface"), interface);
	if (view->packet->link_type == FASTPKT_LINK_LINUX_SLL2 &&
	    view->packet->caplen >= COOKED_INDEX + sizeof(uint32_t))
		line_field(line, KEY("interface_index"),
			   load_be32(view->packet->data + COOKED_INDEX));
	line_text(line, ",");
	add_packet(line, view, false);
	for (; view->within; view = view->within, open_objects++) {
		line_text(line, view->icmp_error ? KEY("quoted") "{" : KEY("inner") "{");
		add_packet(line, view->within, view->icmp_error);
	}
	while (open_objects--)
		line_text(line, "}");
}
