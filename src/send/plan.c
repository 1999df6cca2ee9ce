/* SPDX-License-Identifier: MIT */
#include "send/plan.h"
#include "base/random.h"
#include "frame/address.h"
#include "nic/multicast.h"
#include "xsk/port.h"

#include <stdio.h>
#include <stdlib.h>

static int read_flow(struct plan *plan, struct fastpkt_error *error)
{
	int result = fastpkt_sized_read(&plan->flow, sizeof(plan->flow), plan->options.flow,
					"fastpkt_flow", error);
	struct fastpkt_flow flow = plan->flow;

	if (result)
		return result;
	plan->flow_as_stream = calloc(1, sizeof(*plan->flow_as_stream));
	if (!plan->flow_as_stream)
		return FAIL_NO_MEMORY(error);
	if (plan->source.fill)
		flow = (struct fastpkt_flow){ .destination = flow.destination,
					      .sources = flow.sources,
					      .destination_mac = flow.destination_mac,
					      .vlan = flow.vlan };
	else if (flow.protocol == FASTPKT_PROTOCOL_ICMP && plan->options.latency)
		return FAIL(
			error, -EINVAL,
			"an echo server answers a flow of UDP alone: send that, or use a stream");
	else if (plan->options.verify || plan->options.latency)
		flow.stream_id = flow.stream_id ?: 1;
	result = fastpkt_describe_flow(plan->flow_as_stream, &flow, error);
	plan->streams->given = plan->flow_as_stream->stream;
	plan->streams->build = (struct builder_options){ .skip = flow.skip, .as_flow = true };
	return result;
}

static int read_stream(struct plan *plan, uint32_t index, struct fastpkt_error *error)
{
	const char *array = (const char *)plan->options.streams;
	struct planned_stream *stream = &plan->streams[index];
	int result = fastpkt_sized_read(&stream->given, sizeof(stream->given),
					array + index * plan->options.streams->struct_size,
					"fastpkt_stream", error);
	const char *name = stream->given.name;

	if (result || !name)
		return result;
	if (!*name || strlen(name) >= sizeof(stream->name))
		return FAIL(error, -EINVAL, "the name of stream %u has %zu bytes: use 1 to %zu",
			    index + 1, strlen(name), sizeof(stream->name) - 1);
	snprintf(stream->name, sizeof(stream->name), "%s", name);
	return 0;
}

static int read_streams(struct plan *plan, struct fastpkt_error *error)
{
	const struct fastpkt_sender_options *options = &plan->options;
	size_t count = options->streams ? options->stream_count : options->flow || !options->source;
	int result = 0;

	if (options->streams && options->flow)
		return FAIL(error, -EINVAL, "give either a flow or streams; not both");
	if (options->streams ? !count || count > FASTPKT_MAX_STREAMS : options->stream_count)
		return FAIL(error, -EINVAL, "there are %zu streams: give an array of 1 to %d",
			    options->stream_count, FASTPKT_MAX_STREAMS);
	if (options->source && count > 1)
		return FAIL(
			error, -EINVAL,
			"frames from a source or a file take one route: give at most one stream");
	plan->streams = calloc(MAX(count, 1), sizeof(*plan->streams));
	if (!plan->streams)
		return FAIL_NO_MEMORY(error);
	plan->stream_count = (uint32_t)count;
	for (uint32_t i = 0; !result && i < count; i++) {
		snprintf(plan->streams[i].name, sizeof(plan->streams[i].name), "%u", i + 1);
		result = options->streams ? read_stream(plan, i, error) : read_flow(plan, error);
	}
	return result;
}

static int copy_structs(struct plan *plan, const struct fastpkt_sender_options *given,
			struct fastpkt_error *error)
{
	struct fastpkt_sender_options *options = &plan->options;
	int result =
		READ_OPTIONS(options, given, "fastpkt_sender_options", options->reserved, error);

	if (!result && options->source)
		result = fastpkt_sized_read(&plan->source, sizeof(plan->source), options->source,
					    "fastpkt_frame_source", error);
	if (!result && options->port)
		result = READ_OPTIONS(
			&plan->port, options->port, "fastpkt_port_options",
			plan->port.reserved | plan->port.reserved2 | plan->port.reserved3, error);
	return result ?: read_streams(plan, error);
}

static int check_source(const struct plan *plan, struct fastpkt_error *error)
{
	if (!plan->source.fill)
		return FAIL(error, -EINVAL, "the frame source has no fill function: give one");
	if (plan->options.verify || plan->options.latency)
		return FAIL(error, -EINVAL,
			    "frames from a source or a file carry no stamp: "
			    "ask for neither verification nor latency");
	if (plan->port.queues > 1)
		return FAIL(error, -EINVAL,
			    "frames from a source or a file keep their order, so they go on one "
			    "queue, not %u: ask for no more",
			    plan->port.queues);
	if (!plan->stream_count && !plan->port.interface)
		return FAIL(error, -EINVAL,
			    "without a destination there is no route: name the interface");
	return 0;
}

static int check_latency(const struct plan *plan, struct fastpkt_error *error)
{
	for (uint32_t i = 0; i < plan->stream_count; i++) {
		const struct fastpkt_address *to = &plan->streams[i].lowest.destination;

		if (to->version && address_is_multicast(to))
			return plan_blame(
				plan, &plan->streams[i],
				FAIL(error, -EINVAL,
				     "an echo server does not answer multicast: give the server's own address"),
				error);
	}
	if (plan->options.method != FASTPKT_METHOD_AF_XDP)
		return FAIL(error, -EINVAL, "echoes are timed through AF_XDP alone: use af-xdp");
	if (plan->port.first_queue || plan->port.filter || plan->port.xskmap ||
	    plan->port.udp_ports.first)
		return FAIL(error, -EINVAL,
			    "the sender picks its echoes itself, on every queue: "
			    "give no first queue, filter, XSKMAP or UDP ports for the port");
	return 0;
}

/* Every released receiver knows the stamp of UDP. Its echoes are told by one address and one tag.
 */
static enum stamp_format choose_stamp_format(const struct plan *plan)
{
	const struct fastpkt_stream *first = &plan->streams->given;

	if (plan->terms.first_id)
		return STAMP_OF_STREAM;
	if (!plan->options.verify && !plan->options.latency && !plan->flow.stream_id)
		return STAMP_NONE;
	if (plan->stream_count > 1 || first->name || !fastpkt_planned_is_plain_udp(plan->streams))
		return STAMP_OF_STREAM;
	/* A receiver takes the stamp of UDP by one range of ports, which cannot describe a list. */
	if (first->destination_ports.count > 1)
		return STAMP_OF_STREAM;
	return plan->options.latency && (first->destinations.count || first->inner_vlan)
		       ? STAMP_OF_STREAM
		       : STAMP_OF_UDP;
}

/* Gives the run new ids, so that no receiver takes its frames for those of an earlier run. */
static int stamp_and_measure(struct plan *plan, struct fastpkt_error *error)
{
	enum stamp_format format = choose_stamp_format(plan);
	uint32_t first_id = format == STAMP_OF_STREAM
				    ? (1 + fastpkt_random_below(FIRST_TOKENS)) << STREAM_ID_INDEX_BITS
				    : plan->flow.stream_id ?: 1 + fastpkt_random_below(UINT32_MAX);
	int result = 0;

	for (uint32_t i = 0; !result && i < plan->stream_count; i++) {
		struct planned_stream *stream = &plan->streams[i];

		stream->build.stamp_format = format;
		stream->build.stamp_id = (plan->terms.first_id ?: first_id) + i;
		/* RSS settings choose flows of their own. */
		stream->build.is_answer =
			plan->terms.sends_answers && stream->given.flows && !stream->given.rss;
		result = plan_blame(plan, stream, fastpkt_planned_measure(stream, error), error);
	}
	return result;
}

/* A method that cannot vary something has been refused it. */
static void summarize_first_stream(struct plan *plan)
{
	const struct planned_stream *first = plan->streams;
	const struct route_key *lowest = &first->lowest, *highest = &first->highest;

	plan->flow.destination = lowest->destination;
	plan->flow.vlan = first->given.vlan;
	plan->flow.destination_ports =
		(struct fastpkt_udp_ports){ lowest->destination_port, highest->destination_port };
	if (first->given.sources.count)
		plan->flow.sources.address = lowest->source;
	if (first->given.source_ports.count)
		plan->flow.source_ports.first = lowest->source_port;
}

int fastpkt_plan_read_stamped(struct plan *plan, const struct fastpkt_sender_options *given,
			      const struct fastpkt_port *borrowed, struct tester_terms terms,
			      struct fastpkt_error *error)
{
	const struct fastpkt_sender_options *options = &plan->options;
	int result;

	*plan = (struct plan){ .terms = terms };
	result = copy_structs(plan, given, error);
	if (result)
		return result;
	if (borrowed)
		plan->port = (struct fastpkt_port_options){
			.interface = plan->port.interface ?: borrowed->link->nic.info.name,
			.queues = plan->port.queues,
			.notifier = plan->port.notifier,
		};
	plan->method = fastpkt_method_find(options->method);
	if (!plan->method)
		return FAIL(error, -EINVAL, "method %u is unknown: use enum fastpkt_method",
			    options->method);
	if (options->batch > FASTPKT_MAX_BURST)
		return FAIL(error, -EINVAL, "a batch of %u is too large: use 1 to %d",
			    options->batch, FASTPKT_MAX_BURST);
	if (!(options->rate >= 0) || options->rate_unit > FASTPKT_RATE_PERCENT)
		return FAIL(
			error, -EINVAL,
			"rate %g in unit %u is not valid: give 0 or more, in an enum fastpkt_rate_unit",
			options->rate, options->rate_unit);
	result = options->source ? check_source(plan, error) : 0;
	result = result ?: stamp_and_measure(plan, error);
	result = result ?: fastpkt_plan_check_method(plan, error);
	if (!result && options->streams)
		summarize_first_stream(plan);
	return result || !options->latency ? result : check_latency(plan, error);
}

int fastpkt_plan_read(struct plan *plan, const struct fastpkt_sender_options *given,
		      const struct fastpkt_port *borrowed, struct fastpkt_error *error)
{
	return fastpkt_plan_read_stamped(plan, given, borrowed, (struct tester_terms){ 0 }, error);
}

static int fit_frame(const struct plan *plan, const struct planned_stream *stream,
		     struct fastpkt_error *error)
{
	const struct fastpkt_nic_info *nic = &plan->nic;
	uint32_t framing = planned_framing(stream);

	if (stream->frame_size <= nic->mtu + framing)
		return 0;
	return FAIL(error, -EMSGSIZE,
		    "frame size %u is too large for the MTU of %s, %u: send at most %u, or raise "
		    "it on both ends with `ip link set %s mtu %u`",
		    stream->frame_size, nic->name, nic->mtu, nic->mtu + framing, nic->name,
		    stream->frame_size - framing);
}

static int fit_frames(struct plan *plan, struct fastpkt_error *error)
{
	int result = 0;

	plan->frame_size = 0;
	if (plan->source.fill)
		plan->frame_size =
			MIN(plan->nic.mtu + ETHERNET_LEN + VLAN_TAG_LEN + FASTPKT_FCS_SIZE,
			    FASTPKT_MAX_FRAME_SIZE);
	for (uint32_t i = 0; !result && i < plan_stream_count(plan); i++) {
		struct planned_stream *stream = &plan->streams[i];

		if (stream->build.route_vlan)
			result = fastpkt_planned_measure(stream, error);
		result = plan_blame(plan, stream, result ?: fit_frame(plan, stream, error), error);
		plan->frame_size = MAX(plan->frame_size, stream->frame_size);
	}
	return result;
}

int fastpkt_plan_complete(struct plan *plan, struct fastpkt_error *error)
{
	int result = fastpkt_plan_routes(plan, error);

	plan->nic.mtu -= plan->padding;
	result = result ?: fit_frames(plan, error);
	return result ?: fastpkt_plan_rates(plan, error);
}

int fastpkt_plan_repeat(struct plan *plan, const struct plan *first,
			const struct plan_changes *changes, struct fastpkt_error *error)
{
	int result;

	*plan = *first;
	plan->flow_as_stream = NULL;
	plan->streams = calloc(plan->stream_count, sizeof(*plan->streams));
	if (!plan->streams)
		return FAIL_NO_MEMORY(error);
	for (uint32_t i = 0; i < plan->stream_count; i++) {
		plan->streams[i] = first->streams[i];
		if (changes->size)
			plan->streams[i].given.sizes = (struct fastpkt_set){ changes->size, 1 };
	}
	plan->flow.stream_id = 0;
	plan->options.rate = changes->pps;
	plan->options.rate_unit = FASTPKT_RATE_PPS;
	plan->options.count = changes->count;
	plan->options.duration_ns = changes->duration_ns;
	result = stamp_and_measure(plan, error);
	result = result ?: fit_frames(plan, error);
	return result ?: fastpkt_plan_rates(plan, error);
}

void fastpkt_plan_release(struct plan *plan)
{
	free(plan->streams);
	free(plan->flow_as_stream);
	plan->streams = NULL;
	plan->flow_as_stream = NULL;
}
