/* SPDX-License-Identifier: MIT */
/* A flow table as JSON lines. There may be very many, so they do not go through jansson. */
#include "formats.h"
#include "output.h"
#include "print/json_line.h"

#include <inttypes.h>
#include <net/ethernet.h>
#include <netinet/in.h>

static void add_count(struct line *line, const char *key, uint64_t count)
{
	line_text(line, key);
	if (count <= UINT32_MAX)
		line_number(line, (uint32_t)count);
	else
		line_format(line, "%" PRIu64, count);
}

static void add_address(struct line *line, const char *key, const struct fastpkt_address *address)
{
	line_text(line, key);
	if (address->version)
		line_json_address(line, address->bytes, address->version == 6);
	else
		line_text(line, "null");
}

static void add_mac(struct line *line, const char *key, const struct fastpkt_flow_end *end)
{
	char text[FASTPKT_MAC_TEXT_SIZE];

	line_json_text(line, key, end->has_mac ? fastpkt_mac_format(&end->mac, text) : NULL);
}

static void add_protocol(struct line *line, const struct fastpkt_flow_entry *entry)
{
	const char *name = json_protocol_name(entry->protocol);

	if (!entry->source.address.version) {
		line_json_text(line, KEY("protocol"),
			       entry->ether_type == ETHERTYPE_ARP ? "arp" : "other");
		if (entry->ether_type)
			line_field(line, KEY("ether_type"), entry->ether_type);
		add_mac(line, KEY("mac_src"), &entry->source);
		add_mac(line, KEY("mac_dst"), &entry->destination);
		return;
	}
	line_json_text(line, KEY("protocol"), name ? name : "other");
	line_field(line, KEY("ip_protocol"), entry->protocol);
	if (entry->protocol == IPPROTO_TCP)
		line_json_tcp_flags(line, entry->tcp_flags);
}

/* Adds what conversations and talkers have in common, and passes the line on. */
static int finish_line(struct line *line, const struct fastpkt_flow_entry *entry)
{
	add_count(line, KEY("packets"), entry->source.packets + entry->destination.packets);
	add_count(line, KEY("bytes"), entry->source.bytes + entry->destination.bytes);
	add_count(line, KEY("sent_packets"), entry->source.packets);
	add_count(line, KEY("sent_bytes"), entry->source.bytes);
	add_count(line, KEY("received_packets"), entry->destination.packets);
	add_count(line, KEY("received_bytes"), entry->destination.bytes);
	line_text(line, KEY("first"));
	line_json_time(line, entry->first_ns);
	line_text(line, KEY("last"));
	line_json_time(line, entry->last_ns);
	line_json_text(line, KEY("host"), entry->host);
	if (entry->has_tunnel_id)
		line_field(line, KEY("tunnel_id"), entry->tunnel_id);
	line_json_truth(line, KEY("exact"), !entry->max_missed_packets);
	add_count(line, KEY("max_missed_packets"), entry->max_missed_packets);
	add_count(line, KEY("max_missed_bytes"), entry->max_missed_bytes);
	line_text(line, "}\n");
	fwrite(line->start, 1, (size_t)(line->at - line->start), stdout);
	line->at = line->start;
	return ferror(stdout);
}

static int write_conversation(void *context, const struct fastpkt_flow_entry *entry)
{
	struct line *line = context;

	add_address(line, "{\"type\":\"flow\"" KEY("ip_src"), &entry->source.address);
	add_address(line, KEY("ip_dst"), &entry->destination.address);
	add_protocol(line, entry);
	if (entry->has_ports) {
		line_field(line, KEY("src_port"), entry->source.port);
		line_field(line, KEY("dst_port"), entry->destination.port);
	} else {
		line_text(line, KEY("src_port") "null" KEY("dst_port") "null");
	}
	return finish_line(line, entry);
}

static int write_talker(void *context, const struct fastpkt_flow_entry *entry)
{
	add_address(context, "{\"type\":\"talker\"" KEY("ip"), &entry->source.address);
	return finish_line(context, entry);
}

static json_t *list_json(struct fastpkt_flow_table_stats stats)
{
	return json_pack("{so sb so so so so}", "count",
			 json_count_if(!stats.forgotten, stats.entries), "exact", !stats.forgotten,
			 "forgotten_packets", json_count(stats.forgotten_packets),
			 "forgotten_bytes", json_count(stats.forgotten_bytes), "max_missed_packets",
			 json_count(stats.max_missed_packets), "max_missed_bytes",
			 json_count(stats.max_missed_bytes));
}

bool flows_write_json(struct fastpkt_flow_table *table, uint64_t limit)
{
	struct fastpkt_flow_table_stats stats = flow_stats(table, FASTPKT_FLOW_LIST_CONVERSATIONS);
	struct line line;

	if (!line_open(&line))
		return false;
	fastpkt_flow_table_list(table, FASTPKT_FLOW_LIST_CONVERSATIONS, limit, write_conversation,
				&line);
	fastpkt_flow_table_list(table, FASTPKT_FLOW_LIST_TALKERS, limit, write_talker, &line);
	line_close(&line);
	output_json(json_pack("{ss so so so so}", "type", "flow_totals", "packets",
			      json_count(stats.packets), "bytes", json_count(stats.bytes), "flows",
			      list_json(stats), "talkers",
			      list_json(flow_stats(table, FASTPKT_FLOW_LIST_TALKERS))));
	return true;
}
