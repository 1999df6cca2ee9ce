/* SPDX-License-Identifier: MIT */
/* An input is a byte that picks the link type, a byte for how much was cut off, and a packet. */
#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <fastpkt/decode.h>
#include <fastpkt/flow_table.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PREFIX_LEN 2

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_inside(const struct fastpkt_packet *packet, const uint8_t *at, size_t len)
{
	assert(!at || (at >= packet->data && at + len <= packet->data + packet->caplen));
}

static void check_walk(const struct fastpkt_packet *packet, struct fastpkt_walk *walk)
{
	while (fastpkt_walk_next(walk) > 0)
		check_inside(packet, walk->data, walk->len);
}

static int check_name(struct fastpkt_dns *dns, uint32_t offset)
{
	char text[FASTPKT_DNS_NAME_SIZE];
	int len = fastpkt_dns_name(dns, offset, text);

	assert(strlen(text) == (size_t)MAX(len, 0));
	for (int i = 0; i < len; i++)
		assert(text[i] >= ' ' && text[i] <= '~');
	return len;
}

static void check_dns(const struct fastpkt_packet *packet, const struct fastpkt_decoded *decoded)
{
	struct fastpkt_dns_record record;
	struct fastpkt_dns dns;
	int status;

	if (fastpkt_dns_find(decoded, &dns))
		return;
	check_inside(packet, dns.message, dns.caplen);
	while ((status = fastpkt_dns_next(&dns, &record)) > 0) {
		check_inside(packet, record.data, record.data_len);
		assert(check_name(&dns, record.name_offset) >= 0);
		assert(!record.target_offset || check_name(&dns, record.target_offset) >= 0);
	}
	assert((status == -EBADMSG) == (dns.problem != NULL));
	check_name(&dns, dns.id);
	assert(status || fastpkt_dns_rcode(&dns) >= 0);
}

static void check_fields(const struct fastpkt_packet *packet, const struct fastpkt_decoded *decoded)
{
	size_t address_len = decoded->network_layer == FASTPKT_LAYER_IPV6 ? 16 : 4;

	check_inside(packet, decoded->source_mac, 6);
	check_inside(packet, decoded->destination_mac, 6);
	check_inside(packet, decoded->network, decoded->ip_header_len);
	check_inside(packet, decoded->source, address_len);
	check_inside(packet, decoded->destination, address_len);
	check_inside(packet, decoded->transport, 4);
	check_inside(packet, decoded->payload, decoded->payload_caplen);
	check_inside(packet, decoded->fragment, decoded->fragment_caplen);
	assert(decoded->payload_caplen <= decoded->payload_len);
	assert(decoded->fragment_caplen <= decoded->fragment_len);
	assert(decoded->vlan_count <= FASTPKT_MAX_VLANS);
	assert(!decoded->cut_layer || packet->caplen < packet->len);
}

/* Goes through every tunnel and quote. Each packet must lie within the one before it. */
static void check_within(struct fastpkt_packet packet, struct fastpkt_decoded decoded)
{
	for (;;) {
		struct fastpkt_tunnel_header tunnel;
		struct fastpkt_icmp_error error;
		struct fastpkt_packet inner;
		int status = fastpkt_decode_inner(&decoded, &tunnel, &decoded);

		assert((status == -EBADMSG) == (tunnel.problem != NULL));
		check_inside(&packet, tunnel.labels, 4 * (size_t)tunnel.label_count);
		inner = (struct fastpkt_packet){ .data = tunnel.data,
						 .caplen = tunnel.caplen,
						 .len = tunnel.len };
		if (status) {
			status = fastpkt_decode_quoted(&decoded, &error, &decoded);
			check_inside(&packet, error.gateway, 4);
			inner = (struct fastpkt_packet){ .data = error.data,
							 .caplen = error.caplen,
							 .len = error.len };
		}
		if (status)
			return;
		assert(inner.caplen < packet.caplen && inner.caplen <= inner.len);
		check_inside(&packet, inner.data, inner.caplen);
		check_fields(&inner, &decoded);
		fastpkt_check_ip_sum(&decoded);
		fastpkt_check_transport_sum(&decoded);
		check_dns(&inner, &decoded);
		packet = inner;
	}
}

/* The table lives on, so that it fills up and so that fragments meet. */
static void count_in_flows(const struct fastpkt_packet *packet)
{
	static const struct fastpkt_flow_table_options options = {
		.struct_size = sizeof(options),
		.max_bytes = FASTPKT_FLOW_TABLE_MIN_BYTES,
		.enter_tunnels = 1
	};
	static struct fastpkt_flow_table *table;

	if (!table && fastpkt_flow_table_open(&options, &table, NULL))
		abort();
	fastpkt_flow_table_add(table, packet, 1);
}

/* Capturing less of a sound packet must never make it malformed. */
static void check_shorter(struct fastpkt_packet packet)
{
	struct fastpkt_decoded decoded;

	packet.caplen /= 2;
	assert(fastpkt_decode(&packet, &decoded) != -EBADMSG);
	check_fields(&packet, &decoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint32_t link_types[] = { 1,   0,	 12, 14, 101, 108, 113, 228, 229,
					       276, 105, 9,  50, 51,  166, 204, 239 };
	struct fastpkt_packet packet = { 0 };
	struct fastpkt_decoded decoded;
	struct fastpkt_walk walk;
	int status;

	if (size < PREFIX_LEN)
		return 0;
	packet.link_type = link_types[data[0] % (sizeof(link_types) / sizeof(link_types[0]))];
	packet.data = data + PREFIX_LEN;
	packet.caplen = (uint32_t)(size - PREFIX_LEN);
	/* Up to more than 64 KiB, and at the top a length that cannot be true. */
	packet.len =
		data[1] == UINT8_MAX ? 0 : packet.caplen + data[1] * (data[1] < 128 ? 1U : 300);
	status = fastpkt_decode(&packet, &decoded);
	assert((status == -EBADMSG) == (decoded.problem != NULL));
	check_fields(&packet, &decoded);
	fastpkt_walk_ip(&decoded, &walk);
	check_walk(&packet, &walk);
	fastpkt_walk_tcp(&decoded, &walk);
	check_walk(&packet, &walk);
	fastpkt_check_ip_sum(&decoded);
	fastpkt_check_transport_sum(&decoded);
	check_dns(&packet, &decoded);
	check_within(packet, decoded);
	count_in_flows(&packet);
	if (!status && packet.len)
		check_shorter(packet);
	return 0;
}
