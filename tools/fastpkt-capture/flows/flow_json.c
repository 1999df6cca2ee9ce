/* SPDX-License-Identifier: MIT */
/* A flow table as JSON lines. */
#include "formats.h"
#include "output.h"
#include "print/json_members.h"

#include <errno.h>
#include <net/ethernet.h>
#include <netinet/in.h>

static void add_address(struct members *line, const char *key,
			const struct fastpkt_address *address)
{
	if (address->version)
		set_address(line, key, address->bytes, address->version == 6);
	else
		set_value(line, key, json_null());
}

static void add_mac(struct members *line, const char *key, const struct fastpkt_flow_end *end)
{
	char text[FASTPKT_MAC_TEXT_SIZE];

	set_string(line, key, end->has_mac ? fastpkt_mac_format(&end->mac, text) : NULL);
}

static void add_protocol(struct members *line, const struct fastpkt_flow_entry *entry)
{
	const char *name = json_protocol_name(entry->protocol);

	if (!entry->source.address.version) {
		set_string(line, "protocol", entry->ether_type == ETHERTYPE_ARP ? "arp" : "other");
		if (entry->ether_type)
			set_number(line, "ether_type", entry->ether_type);
		add_mac(line, "mac_src", &entry->source);
		add_mac(line, "mac_dst", &entry->destination);
		return;
	}
	set_string(line, "protocol", name ? name : "other");
	set_number(line, "ip_protocol", entry->protocol);
	if (entry->protocol == IPPROTO_TCP)
		set_tcp_flags(line, entry->tcp_flags);
}

/* Adds what conversations and talkers have in common, and passes the line on. */
static int finish_line(struct members *line, const struct fastpkt_flow_entry *entry)
{
	set_number(line, "packets", entry->source.packets + entry->destination.packets);
	set_number(line, "bytes", entry->source.bytes + entry->destination.bytes);
	set_number(line, "sent_packets", entry->source.packets);
	set_number(line, "sent_bytes", entry->source.bytes);
	set_number(line, "received_packets", entry->destination.packets);
	set_number(line, "received_bytes", entry->destination.bytes);
	set_time(line, "first", entry->first_ns);
	set_time(line, "last", entry->last_ns);
	set_string(line, "host", entry->host);
	if (entry->has_tunnel_id)
		set_number(line, "tunnel_id", entry->tunnel_id);
	set_value(line, "exact", json_boolean(!entry->max_missed_packets));
	set_number(line, "max_missed_packets", entry->max_missed_packets);
	set_number(line, "max_missed_bytes", entry->max_missed_bytes);
	if (line->failed) {
		json_decref(line->object);
		return -ENOMEM;
	}
	output_json(line->object);
	return ferror(stdout) != 0;
}

static int write_conversation(void *context, const struct fastpkt_flow_entry *entry)
{
	struct members line = { .object = json_pack("{ss}", "type", "flow") };

	add_address(&line, "ip_src", &entry->source.address);
	add_address(&line, "ip_dst", &entry->destination.address);
	add_protocol(&line, entry);
	set_value(&line, "src_port", json_count_if(entry->has_ports, entry->source.port));
	set_value(&line, "dst_port", json_count_if(entry->has_ports, entry->destination.port));
	return finish_line(&line, entry);
}

static int write_talker(void *context, const struct fastpkt_flow_entry *entry)
{
	struct members line = { .object = json_pack("{ss}", "type", "talker") };

	add_address(&line, "ip", &entry->source.address);
	return finish_line(&line, entry);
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

	if (fastpkt_flow_table_list(table, FASTPKT_FLOW_LIST_CONVERSATIONS, limit,
				    write_conversation, NULL) < 0 ||
	    fastpkt_flow_table_list(table, FASTPKT_FLOW_LIST_TALKERS, limit, write_talker, NULL) <
		    0)
		return false;
	output_json(json_pack("{ss so so so so}", "type", "flow_totals", "packets",
			      json_count(stats.packets), "bytes", json_count(stats.bytes), "flows",
			      list_json(stats), "talkers",
			      list_json(flow_stats(table, FASTPKT_FLOW_LIST_TALKERS))));
	return true;
}
