/* SPDX-License-Identifier: MIT */
#include "send/planned_stream.h"

#define DSCP_MASK 0xfc

int fastpkt_planned_builder(const struct planned_stream *planned,
			    const struct builder_options *options, struct fastpkt_builder **builder,
			    struct fastpkt_error *error)
{
	const struct fastpkt_address_range own = { planned->own_address, planned->own_address };
	struct fastpkt_stream stream = planned->given;

	if (stream_has_outer_ip(&stream) && !stream.outer_sources.count &&
	    own.first.version == stream.destination.version)
		stream.outer_sources = (struct fastpkt_address_set){ &own, own.first.version != 0 };
	return fastpkt_builder_create(&stream, options, builder, error);
}

/* A label, a source route or a field in front of the addresses could send a frame anywhere. */
static bool is_routed_by_destination(const struct fastpkt_builder *builder)
{
	const struct ip_header *ip = &builder->outer;
	const uint8_t *header = builder->template + ip->at;

	if (ip->at != ETHERNET_LEN + builder->tags_len ||
	    bytes_are_taken(&builder->flows, 0, ip->at + 1))
		return false;
	if (ip->version == 4)
		return (header[0] & 0x0f) * WALK_WORD == IPV4_LEN;
	return !walk_extension_len(header[IPV6_NEXT_HEADER], header) &&
	       !bytes_are_taken(&builder->flows, ip->at + IPV6_NEXT_HEADER, 1);
}

static void note_route_keys(struct planned_stream *stream, const struct fastpkt_builder *builder)
{
	const struct ip_header *ip = &builder->outer;
	const uint8_t *bytes = builder->template;
	const struct flow_walk *walk = &builder->flows;
	uint32_t len = ip_address_len(ip);
	struct bounds from = fastpkt_flow_walk_bounds(walk, bytes, ip_source_at(ip), len);
	struct bounds to = fastpkt_flow_walk_bounds(walk, bytes, ip_destination_at(ip), len);
	struct bounds ports = { 0 };
	int class = ip->version == 4 ? bytes[ip->at + 1] : load_be16(bytes + ip->at) >> 4;

	if (ip->ports_at)
		ports = fastpkt_flow_walk_bounds(walk, bytes, ip->ports_at, sizeof(uint32_t));
	stream->lowest = (struct route_key){
		.destination = ip_address_at(to.lowest, ip->version),
		.source = ip_address_at(from.lowest, ip->version),
		.protocol = (uint8_t)ip->protocol,
		.tos = (uint8_t)(class & DSCP_MASK),
		.source_port = load_be16(ports.lowest),
		.destination_port = load_be16(ports.lowest + UDP_DESTINATION),
	};
	stream->highest = stream->lowest;
	stream->highest.destination = ip_address_at(to.highest, ip->version);
	stream->highest.source = ip_address_at(from.highest, ip->version);
	stream->highest.source_port = load_be16(ports.highest);
	stream->highest.destination_port = load_be16(ports.highest + UDP_DESTINATION);
	stream->varies_destination_bytes = bytes_are_taken(walk, ip_destination_at(ip), len);
	stream->is_routed_by_destination = is_routed_by_destination(builder);
	stream->varies_dscp = bytes_are_taken(walk, ip->at, sizeof(uint16_t));
}

static int check_stamp_is_found(struct fastpkt_builder *builder, struct fastpkt_error *error)
{
	uint8_t bytes[MAX_FRAME_LEN];
	struct fastpkt_frame frame = { bytes, sizeof(bytes) };

	fastpkt_builder_build(builder, &frame, 1);
	if (stream_stamp_find(bytes, bytes + frame.len))
		return 0;
	return FAIL(error, -EINVAL,
		    "a receiver would not find a stamp in these frames, because they are IP "
		    "fragments or ICMP errors, or have a wrong IP length: ask for neither "
		    "verification nor latency");
}

int fastpkt_planned_measure(struct planned_stream *stream, struct fastpkt_error *error)
{
	const struct fastpkt_stream *given = &stream->given;
	struct fastpkt_builder *builder;
	int result = fastpkt_planned_builder(stream, &stream->build, &builder, error);

	if (result)
		return result;
	stream->frame_size = fastpkt_builder_frame_size(builder);
	stream->mean_size = fastpkt_builder_mean_frame_size(builder);
	stream->tags_len = builder->tags_len;
	stream->flows = builder->flows.count;
	stream->is_padded = builder->sizes.sizes[builder->sizes.count - 1].end < builder->len;
	if (builder->outer.at)
		note_route_keys(stream, builder);
	if (given->destination.version)
		stream->destination = given->destination;
	else if (given->destinations.count)
		stream->destination = given->destinations.ranges->first;
	else
		stream->destination = stream->lowest.destination;
	if (stream->build.stamp_format == STAMP_OF_STREAM)
		result = check_stamp_is_found(builder, error);
	fastpkt_builder_close(builder);
	return result;
}

bool fastpkt_planned_is_plain_udp(const struct planned_stream *planned)
{
	const struct fastpkt_stream *stream = &planned->given;

	return stream->protocol == FASTPKT_PROTOCOL_UDP && !stream->encap && !stream->payload &&
	       !stream->template_frame && !stream->field_count;
}

struct fastpkt_stream_stats fastpkt_planned_stats(const struct planned_stream *stream)
{
	const struct timetable *table = &stream->timetable;
	struct fastpkt_stream_stats stats = {
		.struct_size = sizeof(stats),
		.flows = MIN(stream->flows, table->count),
		.target_pps = (table->pps + table->last_pps) / 2,
		.mean_frame_size = stream->mean_size,
		.frame_size = stream->frame_size,
		.destination = stream->destination,
		.destination_mac = stream->given.destination_mac,
	};

	memcpy(stats.name, stream->name, sizeof(stats.name));
	return stats;
}
