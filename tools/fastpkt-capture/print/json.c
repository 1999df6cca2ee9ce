/* SPDX-License-Identifier: MIT */
/* A packet's line of JSON. Every string in it is printable ASCII before jansson escapes it. */
#include "digits.h"
#include "view.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

struct line {
	json_t *object;
	bool failed;
	char text[FASTPKT_DNS_NAME_SIZE + PUT_SLACK];
};

/* Takes the reference. jansson fails cleanly on a NULL object or value. */
static void set(struct line *line, const char *key, json_t *value)
{
	line->failed |= json_object_set_new_nocheck(line->object, key, value) != 0;
}

static void set_number(struct line *line, const char *key, uint32_t number)
{
	set(line, key, json_integer(number));
}

/* NULL leaves the key out. */
static void set_string(struct line *line, const char *key, const char *text)
{
	if (text)
		set(line, key, json_string(text));
}

/* What was put into line->text. */
static void set_text(struct line *line, const char *key, const char *end)
{
	set(line, key, json_stringn(line->text, (size_t)(end - line->text)));
}

static void set_name(struct line *line, const char *key, struct fastpkt_dns *dns, uint32_t offset)
{
	if (fastpkt_dns_name(dns, offset, line->text) >= 0)
		set_string(line, key, line->text);
}

static void add_link(struct line *line, const struct view *view)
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
		line->failed |= json_array_append_new(
					vlans, json_integer(FASTPKT_VLAN_ID(outer->vlans[i]))) != 0;
	set(line, "vlans", vlans);
}

static void add_arp(struct line *line, const struct fastpkt_decoded *arp)
{
	set_string(line, "protocol", "arp");
	set_number(line, "arp_operation", arp->arp_operation);
	if (!arp->source)
		return;
	set_text(line, "arp_sender", put_ipv4(line->text, arp->source));
	set_text(line, "arp_target", put_ipv4(line->text, arp->destination));
}

static void add_ip(struct line *line, const struct view *view)
{
	const struct fastpkt_decoded *ip = view->outer;
	char *(*put_address)(char *, const uint8_t *) =
		ip->network_layer == FASTPKT_LAYER_IPV6 ? put_ipv6 : put_ipv4;
	uint8_t protocol = (view->upper ? view->upper : ip)->protocol;

	set_text(line, "ip_src", put_address(line->text, ip->source));
	set_text(line, "ip_dst", put_address(line->text, ip->destination));
	set_number(line, "ip_protocol", protocol);
	set_string(line, "protocol", print_protocol_name(protocol));
	if (!ip->fragment)
		return;
	set(line, "fragment",
	    json_pack("{sI sI sI sb}", "id", (json_int_t)ip->fragment_id, "offset",
		      (json_int_t)ip->fragment_offset, "len", (json_int_t)ip->fragment_len, "more",
		      ip->more_fragments));
	set_string(line, "reassembly", view->reassembly);
	if (view->reassembled_len)
		set_number(line, "reassembled_len", view->reassembled_len);
}

static void add_transport(struct line *line, const struct fastpkt_decoded *upper)
{
	if (upper->has_ports) {
		set_number(line, "src_port", upper->source_port);
		set_number(line, "dst_port", upper->destination_port);
	}
	if (!upper->transport)
		return;
	if (upper->transport_layer == FASTPKT_LAYER_TCP) {
		set_text(line, "tcp_flags", print_tcp_flags(line->text, upper->tcp_flags));
		set_number(line, "tcp_seq", upper->tcp_sequence);
		set_number(line, "tcp_ack", upper->tcp_acknowledgement);
	} else if (upper->transport_layer != FASTPKT_LAYER_UDP) {
		set_number(line, "icmp_type", upper->icmp_type);
		set_number(line, "icmp_code", upper->icmp_code);
	}
	set_number(line, "payload_len", upper->payload_len);
}

static void add_answers(struct line *line, struct dns_view *dns)
{
	json_t *answers = json_array();

	for (unsigned int i = 0; i < dns->answer_count; i++) {
		const struct fastpkt_dns_record *record = &dns->answers[i];
		struct line answer = { .object = json_object() };
		const char *end;

		set_name(&answer, "name", &dns->message, record->name_offset);
		set_text(&answer, "type", print_dns_type(answer.text, record->type));
		set_number(&answer, "ttl", record->ttl);
		end = print_dns_data(answer.text, &dns->message, record);
		if (end != answer.text || record->target_offset)
			set_text(&answer, "data", end);
		line->failed |= json_array_append_new(answers, answer.object) || answer.failed;
	}
	set(line, "dns_answers", answers);
}

static void add_dns(struct line *line, struct dns_view *dns)
{
	set_number(line, "dns_id", dns->message.id);
	if (dns->has_question) {
		set_name(line, "dns_name", &dns->message, dns->question.name_offset);
		set_text(line, "dns_type", print_dns_type(line->text, dns->question.type));
	}
	if (!FASTPKT_DNS_IS_RESPONSE(dns->message.flags))
		return;
	set_number(line, "dns_rcode", FASTPKT_DNS_RCODE(dns->message.flags));
	add_answers(line, dns);
}

static void add_remarks(struct line *line, const struct view *view)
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
}

char *print_json(char *at, const struct view *view)
{
	const struct fastpkt_packet *packet = view->packet;
	struct line line = { .object = json_object() };
	size_t len;

	snprintf(line.text, sizeof(line.text), "%" PRIu64 ".%09" PRIu64,
		 packet->time_ns / NS_PER_SECOND, packet->time_ns % NS_PER_SECOND);
	set_string(&line, "type", "packet");
	set_string(&line, "time", line.text);
	set_number(&line, "caplen", packet->caplen);
	set_number(&line, "len", packet->len);
	add_link(&line, view);
	if (view->outer->network_layer == FASTPKT_LAYER_ARP)
		add_arp(&line, view->outer);
	else if (view->outer->network)
		add_ip(&line, view);
	if (view->upper)
		add_transport(&line, view->upper);
	if (view->dns)
		add_dns(&line, view->dns);
	add_remarks(&line, view);
	len = line.failed ? 0 : json_dumpb(line.object, at, LINE_ROOM, JSON_COMPACT);
	json_decref(line.object);
	return len && len < LINE_ROOM ? at + len : NULL;
}
