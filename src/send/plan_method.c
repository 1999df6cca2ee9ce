/* SPDX-License-Identifier: MIT */
/* What each send method cannot do. An option is refused, and never silently left out. */
#include "frame/address.h"
#include "send/plan.h"

struct feature {
	const char *what;
	enum method_layer from; /* the first that cannot */
	bool asked;
};

static int refuse_first(const struct plan *plan, const struct feature *features, size_t count,
			struct fastpkt_error *error)
{
	static const char *const remedies[] = {
		[LAYER_LINK] = "only AF_XDP has that. Leave it out, or use af-xdp",
		[LAYER_IP] =
			"the kernel writes its Ethernet header. Use af-xdp, af-packet, packet-ring or pcap",
		[LAYER_UDP] =
			"a UDP socket has one address and port, and one protocol. Use raw or af-xdp",
		[LAYER_CONNECTED] = "its socket is connected to one. Use udp",
	};

	for (size_t i = 0; i < count; i++)
		if (features[i].asked &&
		    fastpkt_method_layer(plan->options.method) >= features[i].from)
			return FAIL(error, -EINVAL, "%s cannot %s: %s",
				    fastpkt_method_name(plan->options.method), features[i].what,
				    remedies[features[i].from]);
	return 0;
}

static int check_stream(const struct plan *plan, const struct planned_stream *planned,
			struct fastpkt_error *error)
{
	const struct route_key *lowest = &planned->lowest, *highest = &planned->highest;
	const struct fastpkt_stream *stream = &planned->given;
	bool has_sources = stream->sources.count;
	const struct feature features[] = {
		{ "add a VLAN tag", LAYER_IP, stream->vlan || stream->pcp },
		{ "set a MAC address", LAYER_IP,
		  !mac_is_zero(&stream->destination_mac) || stream->source_macs.count },
		{ "choose a gateway", LAYER_IP, stream->gateway.version },
		{ "send to other addresses than the one that it is routed by", LAYER_IP,
		  !planned_has_one_destination(planned) ||
			  memcmp(lowest->destination.bytes, planned->destination.bytes,
				 address_len(&planned->destination)) != 0 },
		{ "send a template, a label or fields by their offset", LAYER_IP,
		  stream->template_frame || stream->field_count ||
			  stream->encap == FASTPKT_ENCAP_MPLS },
		{ "send from 0.0.0.0, which the kernel replaces", LAYER_IP,
		  lowest->source.version == 4 && !load32(lowest->source.bytes) },
		{ "send ICMP", LAYER_UDP, stream->protocol == FASTPKT_PROTOCOL_ICMP },
		{ "send TCP", LAYER_UDP, stream->protocol == FASTPKT_PROTOCOL_TCP },
		{ "send through a tunnel", LAYER_UDP, stream->encap },
		{ "set the DSCP, ECN or TTL", LAYER_UDP,
		  stream->dscp || stream->ecn || stream->ttl },
		{ "choose sources by the receiver's RSS", LAYER_UDP, stream->rss },
		{ "choose its number of flows", LAYER_UDP, stream->flows },
		{ "vary the source address", LAYER_UDP,
		  has_sources && memcmp(lowest->source.bytes, highest->source.bytes,
					sizeof(lowest->source.bytes)) != 0 },
		{ "vary the source port", LAYER_UDP, lowest->source_port != highest->source_port },
		{ "vary the destination port", LAYER_CONNECTED,
		  lowest->destination_port != highest->destination_port },
	};

	return refuse_first(plan, features, ARRAY_SIZE(features), error);
}

/* The kernel would overwrite the IP id and the checksums that a template or a field has set. */
const char *fastpkt_gso_obstacle(const struct planned_stream *planned)
{
	const struct fastpkt_stream *stream = &planned->given;

	if (stream->template_frame || stream->field_count)
		return "send a template or fields by their offset";
	if (stream->encap)
		return "send through a tunnel or behind a label";
	if (stream->protocol != FASTPKT_PROTOCOL_UDP)
		return stream->protocol == FASTPKT_PROTOCOL_TCP ? "send TCP" : "send ICMP";
	return NULL;
}

static int refuse_for_gso(const char *what, struct fastpkt_error *error)
{
	return FAIL(error, -EINVAL,
		    "packet-gso cannot %s: the kernel makes its frames from one set of plain UDP "
		    "headers. Use af-xdp or af-packet",
		    what);
}

static int check_for_gso(const struct plan *plan, struct fastpkt_error *error)
{
	if (plan->options.source)
		return refuse_for_gso("send frames from a source or a file", error);
	for (uint32_t i = 0; i < plan->stream_count; i++) {
		const char *obstacle = fastpkt_gso_obstacle(&plan->streams[i]);

		if (obstacle)
			return plan_blame(plan, &plan->streams[i], refuse_for_gso(obstacle, error),
					  error);
	}
	return 0;
}

int fastpkt_plan_check_method(const struct plan *plan, struct fastpkt_error *error)
{
	const struct fastpkt_port_options *port = &plan->port;
	const struct feature features[] = {
		{ "use zero-copy mode", LAYER_LINK, port->mode == FASTPKT_MODE_ZERO_COPY },
		{ "busy-poll", LAYER_LINK, port->busy_poll },
		{ "choose its first queue", LAYER_LINK, port->first_queue },
		{ "size its rings", LAYER_LINK,
		  port->tx_buffers || port->rx_ring_size || port->rx_ring_ns },
		{ "send frames from a source or a file", LAYER_IP, plan->options.source },
		{ "send several streams", LAYER_IP, plan->stream_count > 1 },
	};
	int result = refuse_first(plan, features, ARRAY_SIZE(features), error);

	if (!result && plan_groups_flows(plan))
		return check_for_gso(plan, error);
	return result || !plan->stream_count ? result : check_stream(plan, plan->streams, error);
}
