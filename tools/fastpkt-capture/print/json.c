/* SPDX-License-Identifier: MIT */
/* A packet's line of JSON. */
#include "json.h"

#include "json_members.h"
#include "output.h"

#include <arpa/nameser.h>
#include <sys/param.h>

#define COOKED_INDEX 4
#define LABEL_LEN 4
#define LABEL_SHIFT 12
#define TCP_THROUGH_SEQUENCE 8

static void append(struct members *line, json_t *array, json_t *value)
{
	line->failed |= json_array_append_new(array, value) != 0;
}

static void add_link(struct members *line, const struct view *view)
{
	const struct fastpkt_decoded *outer = view->outer;
	json_t *vlans;

	if (view->unsupported) {
		set_number(line, "unsupported_link_type", view->packet->link_type);
		set_string(line, "link_type_name", fastpkt_link_type_name(view->packet->link_type));
	}
	if (outer->direction)
		set_string(line, "direction",
			   outer->direction == FASTPKT_DIRECTION_OUT ? "out" : "in");
	if (!outer->network && outer->ether_type)
		set_number(line, "ether_type", outer->ether_type);
	if (!outer->vlan_count)
		return;
	vlans = json_array();
	for (unsigned int i = 0; i < outer->vlan_count; i++)
		append(line, vlans, json_integer(FASTPKT_VLAN_ID(outer->vlans[i])));
	set_value(line, "vlans", vlans);
}

static void add_arp(struct members *line, const struct fastpkt_decoded *arp)
{
	set_string(line, "protocol", "arp");
	set_number(line, "arp_operation", arp->arp_operation);
	if (!arp->source)
		return;
	set_address(line, "arp_sender", arp->source, false);
	set_address(line, "arp_target", arp->destination, false);
}

static void add_ip(struct members *line, const struct view *view)
{
	const struct fastpkt_decoded *ip = view->outer;
	bool is_ipv6 = ip->network_layer == FASTPKT_LAYER_IPV6;
	uint8_t protocol = (view->upper ? view->upper : ip)->protocol;

	set_address(line, "ip_src", ip->source, is_ipv6);
	set_address(line, "ip_dst", ip->destination, is_ipv6);
	set_number(line, "ip_protocol", protocol);
	set_string(line, "protocol", json_protocol_name(protocol));
	if (!ip->fragment)
		return;
	set_value(line, "fragment",
		  json_pack("{sI sI sI sb}", "id", (json_int_t)ip->fragment_id, "offset",
			    (json_int_t)ip->fragment_offset, "len", (json_int_t)ip->fragment_len,
			    "more", ip->more_fragments));
	set_string(line, "reassembly", view->reassembly);
	if (view->reassembled_len)
		set_number(line, "reassembled_len", view->reassembled_len);
}

static void add_transport(struct members *line, const struct fastpkt_decoded *upper, bool is_quoted)
{
	if (upper->has_ports) {
		set_number(line, "src_port", upper->source_port);
		set_number(line, "dst_port", upper->destination_port);
	}
	if (is_quoted && upper->cut_layer == FASTPKT_LAYER_TCP &&
	    upper->payload_caplen >= TCP_THROUGH_SEQUENCE)
		set_number(line, "tcp_seq", upper->tcp_sequence);
	if (!upper->transport)
		return;
	if (upper->transport_layer == FASTPKT_LAYER_TCP) {
		set_tcp_flags(line, upper->tcp_flags);
		set_number(line, "tcp_seq", upper->tcp_sequence);
		set_number(line, "tcp_ack", upper->tcp_acknowledgement);
	} else if (upper->transport_layer != FASTPKT_LAYER_UDP) {
		set_number(line, "icmp_type", upper->icmp_type);
		set_number(line, "icmp_code", upper->icmp_code);
	}
	set_number(line, "payload_len", upper->payload_len);
}

static void add_dns_type(struct members *line, const char *key, uint16_t type)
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

	set_value(line, key, name ? json_string(name) : json_sprintf("TYPE%u", type));
}

/* The decoder has checked the name. */
static void add_dns_name(struct members *line, const char *key, struct fastpkt_dns *dns,
			 uint32_t offset)
{
	char name[FASTPKT_DNS_NAME_SIZE];

	fastpkt_dns_name(dns, offset, name);
	set_string(line, key, name);
}

static void add_answer(struct members *line, struct fastpkt_dns *dns,
		       const struct fastpkt_dns_record *record)
{
	add_dns_name(line, "name", dns, record->name_offset);
	add_dns_type(line, "type", record->type);
	set_number(line, "ttl", record->ttl);
	if ((record->type == ns_t_a && record->data_len == NS_INADDRSZ) ||
	    (record->type == ns_t_aaaa && record->data_len == NS_IN6ADDRSZ)) {
		set_address(line, "data", record->data, record->type == ns_t_aaaa);
	} else if (record->target_offset) {
		add_dns_name(line, "data", dns, record->target_offset);
	}
}

static void add_dns(struct members *line, struct dns_view *dns)
{
	json_t *answers;
	int rcode;

	set_number(line, "dns_id", dns->message.id);
	if (dns->has_question) {
		add_dns_name(line, "dns_name", &dns->message, dns->question.name_offset);
		add_dns_type(line, "dns_type", dns->question.type);
	}
	if (!FASTPKT_DNS_IS_RESPONSE(dns->message.flags))
		return;
	rcode = fastpkt_dns_rcode(&dns->message);
	set_number(line, "dns_rcode",
		   rcode >= 0 ? (uint32_t)rcode : FASTPKT_DNS_RCODE(dns->message.flags));
	set_value(line, "dns_rcode_complete", json_boolean(rcode >= 0));
	answers = json_array();
	for (unsigned int i = 0; i < dns->answer_count; i++) {
		struct members answer = { .object = json_object() };

		add_answer(&answer, &dns->message, &dns->answers[i]);
		append(line, answers, answer.object);
		line->failed |= answer.failed;
	}
	set_value(line, "dns_answers", answers);
}

static void add_icmp_error(struct members *line, const struct fastpkt_icmp_error *error,
			   bool is_ipv6)
{
	if (error->mtu)
		set_number(line, "icmp_mtu", error->mtu);
	if (error->has_pointer)
		set_number(line, "icmp_pointer", error->pointer);
	if (!error->gateway)
		return;
	set_address(line, "icmp_gateway", error->gateway, is_ipv6);
}

static void add_tunnel(struct members *line, const struct fastpkt_tunnel_header *tunnel)
{
	json_t *labels;

	set_string(line, "tunnel", fastpkt_tunnel_type_name(tunnel->type));
	if (tunnel->has_id)
		set_number(line, "tunnel_id", tunnel->id);
	set_string(line, "tunnel_problem", tunnel->problem);
	if (!tunnel->label_count)
		return;
	labels = json_array();
	for (uint32_t i = 0; i < MIN(tunnel->label_count, MAX_LISTED); i++)
		append(line, labels,
		       json_integer(load_be32(tunnel->labels + i * LABEL_LEN) >> LABEL_SHIFT));
	set_value(line, "mpls_labels", labels);
}

static void add_remarks(struct members *line, const struct view *view)
{
	static const char *const verdicts[] = {
		[FASTPKT_SUM_UNCHECKED] = "unchecked",
		[FASTPKT_SUM_GOOD] = "good",
		[FASTPKT_SUM_BAD] = "bad",
		[FASTPKT_SUM_OFFLOADED] = "offloaded",
	};

	set_string(line, "ip_checksum", NAME_IN(verdicts, view->ip_sum));
	set_string(line, "transport_checksum", NAME_IN(verdicts, view->transport_sum));
	set_string(line, "cut", view->cut);
	set_string(line, "malformed", view->malformed);
	set_string(line, "problem", view->problem);
	if (view->is_too_deep)
		set_value(line, "too_deep", json_boolean(true));
}

/* The members that the outermost packet and those within it have in common. */
static void add_packet(struct members *line, const struct view *view, bool is_quoted)
{
	set_number(line, "caplen", view->packet->caplen);
	set_number(line, "len", view->packet->len);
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

/* Each object holds the next one, so the outermost owns them all. */
static void add_packets_within(struct members *line, const struct view *view)
{
	for (struct members outer = *line; view->within && !line->failed; view = view->within) {
		struct members inner = { .object = json_object() };

		add_packet(&inner, view->within, view->icmp_error);
		set_value(&outer, view->icmp_error ? "quoted" : "inner", inner.object);
		line->failed = inner.failed || outer.failed;
		outer = inner;
	}
}

static int write_to_line(const char *text, size_t len, void *line)
{
	line_bytes(line, text, len);
	return 0;
}

void print_json(struct line *line, const struct view *view, const char *interface)
{
	const struct fastpkt_packet *packet = view->packet;
	struct members members = { .object = json_object() };
	ptrdiff_t start = line->at - line->start;
	int64_t clock_offset_ns;

	set_string(&members, "type", "packet");
	set_time(&members, "time", packet->time_ns);
	set_string(&members, "host", fastpkt_packet_host(packet));
	if (fastpkt_packet_clock_offset(packet, &clock_offset_ns))
		set_value(&members, "clock_offset_ns", json_integer(clock_offset_ns));
	/* Linux allows almost any bytes in an interface's name. */
	if (interface)
		set_value(&members, "interface", json_text(interface));
	if (packet->link_type == FASTPKT_LINK_LINUX_SLL2 &&
	    packet->caplen >= COOKED_INDEX + sizeof(uint32_t))
		set_number(&members, "interface_index", load_be32(packet->data + COOKED_INDEX));
	add_packet(&members, view, false);
	add_packets_within(&members, view);
	if (members.failed || json_dump_callback(members.object, write_to_line, line,
						 JSON_COMPACT | JSON_ENSURE_ASCII)) {
		line->at = line->start + start;
		line_text(line,
			  "{\"type\":\"error\",\"message\":\"out of memory for a packet's line\"}");
	}
	json_decref(members.object);
}
