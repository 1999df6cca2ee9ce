/* SPDX-License-Identifier: MIT */
/* From a tester's options to its two ends, and the routes between them. */
#include "base/random.h"
#include "frame/description.h"
#include "nic/fib.h"
#include "nic/multicast.h"
#include "send/plan.h"
#include "tester/tester.h"

#include <net/if.h>
#include <stdio.h>

/* The plan only checks that a stamp fits, so any id will do. */
#define ANY_ID (1U << STREAM_ID_INDEX_BITS)

static int check_options(const struct fastpkt_tester *tester, struct fastpkt_error *error)
{
	const struct fastpkt_tester_options *options = &tester->options;
	const struct fastpkt_sender_options *sender = &tester->sender;
	bool has_server = tester->info.has_server;

	if (options->way > FASTPKT_WAY_BOTH)
		return FAIL(error, -EINVAL, "way %u is unknown: use enum fastpkt_way",
			    options->way);
	if (has_server ? options->rx_interface || options->rx_gateway.version
		       : !options->rx_interface)
		return FAIL(
			error, -EINVAL,
			"the far end is either a second interface or a server: give one of them");
	if (!sender->streams || sender->flow || sender->source || !sender->stream_count ||
	    sender->stream_count > FASTPKT_MAX_STREAMS)
		return FAIL(
			error, -EINVAL,
			"a tester sends 1 to %d streams, and neither a flow nor frames from a source",
			FASTPKT_MAX_STREAMS);
	if (has_server && sender->latency && options->way != FASTPKT_WAY_FORWARD)
		return FAIL(
			error, -EINVAL,
			"two hosts have no common clock, so the server echoes the forward frames "
			"to time them, and sends none of its own: time the forward direction alone");
	if (sender->method != FASTPKT_METHOD_AF_XDP &&
	    (options->way != FASTPKT_WAY_FORWARD || (has_server && sender->latency)))
		return FAIL(error, -EINVAL,
			    "frames that come back are received through AF_XDP alone: use af-xdp");
	return 0;
}

static int copy_streams(struct fastpkt_tester *tester, struct fastpkt_error *error)
{
	const char *array = (const char *)tester->sender.streams;
	struct directions *directions = &tester->directions;
	int result = 0;

	directions->count = (uint32_t)tester->sender.stream_count;
	directions->streams = calloc(directions->count, sizeof(*directions->streams));
	tester->streams[0] = calloc(directions->count, sizeof(**tester->streams));
	tester->streams[1] = calloc(directions->count, sizeof(**tester->streams));
	if (!directions->streams || !tester->streams[0] || !tester->streams[1])
		return FAIL_NO_MEMORY(error);
	for (uint32_t i = 0; !result && i < directions->count; i++) {
		struct fastpkt_stream *stream = &directions->streams[i].given;

		result = fastpkt_sized_read(stream, sizeof(*stream),
					    array + i * tester->sender.streams->struct_size,
					    "fastpkt_stream", error);
		stream->struct_size = sizeof(*stream);
	}
	return result;
}

static int read_options(struct fastpkt_tester *tester, const struct fastpkt_tester_options *given,
			struct fastpkt_error *error)
{
	int result = READ_OPTIONS(&tester->options, given, "fastpkt_tester_options",
				  tester->options.reserved, error);

	result = result
			 ?: READ_OPTIONS(&tester->sender, tester->options.sender,
					 "fastpkt_sender_options", tester->sender.reserved, error);
	if (!result && tester->sender.port)
		result = fastpkt_sized_read(&tester->port, sizeof(tester->port),
					    tester->sender.port, "fastpkt_port_options", error);
	tester->port.struct_size = sizeof(tester->port);
	tester->sender.struct_size = sizeof(tester->sender);
	tester->sender.port = &tester->port;
	tester->directions.way = tester->info.way = tester->options.way;
	tester->directions.opens_flows = tester->options.open_flows;
	tester->directions.method = tester->sender.method;
	tester->directions.rx_gateway = tester->options.rx_gateway;
	return result ?: check_options(tester, error) ?: copy_streams(tester, error);
}

static int contact_server(struct fastpkt_tester *tester, const struct server_dialler *dialler,
			  struct fastpkt_error *error)
{
	struct directions *directions = &tester->directions;
	struct server_contact contact = { 0 };
	int result = dialler->dial(dialler->context, &tester->port.notifier, &contact, error);
	bool any_to_server = false;

	if (result)
		return result;
	tester->ends[FASTPKT_END_FAR].end = contact.end;
	for (uint32_t i = 0; i < directions->count; i++) {
		struct routed_stream *stream = &directions->streams[i];

		if (!stream->given.destination.version && contact.other_interface[0])
			return FAIL(
				error, -EINVAL,
				"the server %s tests on %s, but reaches this host through %s: give the "
				"address of its %s as the destination",
				contact.name, contact.end->facts.description.interface,
				contact.other_interface, contact.end->facts.description.interface);
		if (!stream->given.destination.version)
			stream->given.destination = contact.address;
		any_to_server |= address_equals(&stream->given.destination, &contact.address);
		stream->seen = (struct addressing){ .source = contact.own_address_seen_by_server,
						    .destination = contact.address,
						    .source_port = FASTPKT_DEFAULT_UDP_PORT,
						    .destination_port = FASTPKT_DEFAULT_UDP_PORT };
	}
	/* Frames to another address than the server's may take another path. */
	directions->behind_nat = contact.behind_nat && any_to_server;
	tester->info.behind_nat = directions->behind_nat;
	snprintf(tester->info.server, sizeof(tester->info.server), "%s", contact.name);
	tester->server = contact.address;
	return 0;
}

/*
 * The kernel would deliver frames to its own address itself, so its route says nothing about the
 * wire. Those frames, and those that the sending port has no route for, go straight to the far
 * port.
 */
static int choose_way_to_port(struct fastpkt_tester *tester, const struct nic *far,
			      struct fastpkt_stream *stream, struct fastpkt_error *error)
{
	struct route_key key = { .destination = stream->destination };
	struct fastpkt_nic_info near = { .struct_size = sizeof(near) };
	struct kernel_route route;
	bool is_own;
	int result;

	if (!key.destination.version && stream->destinations.count)
		key.destination = stream->destinations.ranges->first;
	if (stream->gateway.version || !mac_is_zero(&stream->destination_mac) ||
	    !key.destination.version || address_is_multicast(&key.destination))
		return 0;
	is_own = fastpkt_fib_ask(far->netlink, &key, false).type == RTN_LOCAL;
	if (!tester->port.interface)
		return is_own ? FAIL(error, -EINVAL,
				     "the destination is an address of this host, so no route tells where the "
				     "frames should leave: name the sending interface, or its gateway")
			      : 0;
	result = fastpkt_nic_query(tester->port.interface, &near, error);
	if (result)
		return result;
	key.device = near.index;
	route = fastpkt_fib_ask(far->netlink, &key, true);
	if (is_own && route.gateway.version)
		stream->gateway = route.gateway;
	else if (is_own || route.type == RTN_UNSPEC)
		stream->destination_mac = far->info.mac;
	return 0;
}

static int route_between_ports(struct fastpkt_tester *tester, struct fastpkt_error *error)
{
	struct directions *directions = &tester->directions;
	struct nic far;
	int result = fastpkt_nic_open(&far, tester->options.rx_interface, error);

	directions->is_one_link = true;
	for (uint32_t i = 0; !result && i < directions->count; i++) {
		struct fastpkt_stream *stream = &directions->streams[i].given;

		result = choose_way_to_port(tester, &far, stream, error);
		directions->is_one_link &=
			!memcmp(&stream->destination_mac, &far.info.mac, sizeof(far.info.mac));
	}
	fastpkt_nic_close(&far);
	return result;
}

static void take_routes(struct fastpkt_tester *tester, const struct plan *plan)
{
	struct fastpkt_tester_info *info = &tester->info;
	uint32_t framing = UINT32_MAX;

	for (uint32_t i = 0; i < plan->stream_count; i++) {
		const struct planned_stream *planned = &plan->streams[i];
		struct routed_stream *stream = &tester->directions.streams[i];

		memcpy(stream->name, planned->name, sizeof(stream->name));
		stream->near_address = (struct fastpkt_address_range){ planned->own_address,
								       planned->own_address };
		stream->far_address = (struct fastpkt_address_range){ planned->destination,
								      planned->destination };
		/* A scope means nothing at the other end. */
		stream->near_address.first.scope = stream->near_address.last.scope = 0;
		stream->far_address.first.scope = stream->far_address.last.scope = 0;
		stream->has_gateway = planned->next_hop.version &&
				      !address_equals(&planned->next_hop, &planned->destination);
		tester->needed_mtu =
			MAX(tester->needed_mtu, planned->frame_size - planned_framing(planned));
		framing = MIN(framing, planned_framing(planned));
		stream->source_port = planned->lowest.source_port;
		stream->destination_port = planned->lowest.destination_port;
		info->has_own_sizes |= stream_has_size(&stream->given);
	}
	info->streams = plan->stream_count;
	info->destination = plan->streams->destination;
	info->frame_size = plan->frame_size;
	info->mean_frame_size = plan->mean_frame_size;
	info->max_frame_size = framing;
	tester->asked_pps = plan->target_pps;
}

/* The ring is for the end that receives. A sending method other than AF_XDP would refuse it. */
static void clear_rx_ring(struct fastpkt_port_options *port)
{
	port->rx_ring_size = 0;
	port->rx_ring_ns = 0;
	port->rx_ring_rate = 0;
}

/* interface receives the name of the near end's. */
static int find_routes(struct fastpkt_tester *tester, char interface[IF_NAMESIZE],
		       struct fastpkt_error *error)
{
	struct fastpkt_sender_options options = tester->sender;
	struct fastpkt_port_options port = tester->port;
	struct plan plan;
	int result;

	for (uint32_t i = 0; i < tester->directions.count; i++) {
		tester->streams[0][i] = tester->directions.streams[i].given;
		/* The far end's RSS settings come later. */
		if (!tester->streams[0][i].rss)
			tester->streams[0][i].target_queue_count = 0;
	}
	clear_rx_ring(&port);
	options.port = &port;
	options.streams = tester->streams[0];
	options.latency = false;
	result = fastpkt_plan_read_stamped(
			 &plan, &options, NULL,
			 (struct tester_terms){ ANY_ID, .server = tester->server }, error)
			 ?: fastpkt_plan_complete(&plan, error);
	if (!result)
		take_routes(tester, &plan);
	if (!result && (!plan.route.vlan || !if_indextoname(plan.device, interface)))
		snprintf(interface, IF_NAMESIZE, "%s", plan.route.interface);
	fastpkt_plan_release(&plan);
	return result;
}

static int open_station(const struct fastpkt_tester *tester, const char *interface,
			enum fastpkt_role role, bool is_near, struct station **station,
			struct fastpkt_error *error)
{
	struct station_options options = { tester->port,
					   tester->sender,
					   .sending_queues = is_near ? tester->port.queues : 0,
					   .server = tester->server,
					   .is_far = !is_near,
					   .shares_host = !tester->info.has_server };

	options.port.interface = interface;
	options.port.role = role;
	if (role != FASTPKT_ROLE_SEND)
		options.port.queues = 0;
	else
		clear_rx_ring(&options.port);
	/* Small buffers are packed more densely, which makes sending faster. */
	if (role == FASTPKT_ROLE_SEND && !tester->options.for_trials)
		options.port.tx_buffer_len = tester->info.frame_size - FASTPKT_FCS_SIZE;
	if (!is_near)
		options.sender = (struct fastpkt_sender_options){ .batch = tester->sender.batch };
	return fastpkt_station_open(&options, station, error);
}

static int open_near_end(struct fastpkt_tester *tester, const char *interface,
			 struct fastpkt_error *error)
{
	bool is_echoed = tester->info.has_server &&
			 tester->sender.method == FASTPKT_METHOD_AF_XDP &&
			 (tester->sender.latency || tester->options.for_trials);
	bool receives = is_echoed || tester->options.way != FASTPKT_WAY_FORWARD;
	int result =
		open_station(tester, interface, receives ? FASTPKT_ROLE_DUPLEX : FASTPKT_ROLE_SEND,
			     true, &tester->near, error);

	if (!result)
		tester->ends[FASTPKT_END_NEAR].end = &tester->near->end;
	return result;
}

/* Asking for the gateway also tells the gateway this port's address, before any frame needs it. */
static int greet_rx_gateway(const struct fastpkt_tester *tester, const struct station *far,
			    struct fastpkt_error *error)
{
	struct fastpkt_route route = { sizeof(route), .notifier = tester->port.notifier };

	memcpy(route.interface, far->interface, sizeof(route.interface));
	return fastpkt_route_find(&tester->options.rx_gateway, &route, error);
}

static int open_second_port(struct fastpkt_tester *tester, const char *near_interface,
			    struct fastpkt_error *error)
{
	const char *interface = tester->options.rx_interface;
	bool sends = tester->options.way != FASTPKT_WAY_FORWARD;
	struct station *far = NULL;
	int result;

	if (if_nametoindex(interface) == if_nametoindex(near_interface))
		return FAIL(error, -EINVAL,
			    "the frames would leave by %s, which is also the receiving interface: "
			    "name another sending interface",
			    near_interface);
	result = open_station(tester, interface, sends ? FASTPKT_ROLE_DUPLEX : FASTPKT_ROLE_RECEIVE,
			      false, &far, error);
	if (result)
		return result;
	tester->ends[FASTPKT_END_FAR].end = &far->end;
	return tester->options.rx_gateway.version ? greet_rx_gateway(tester, far, error) : 0;
}

/* Arrivals at an end are of the other end's frames, unless that end echoes. */
static void take_samples(void *context, const struct time_sample *samples, size_t count)
{
	const struct tester_end *end = context;
	struct fastpkt_tester *tester = end->tester;
	size_t own_way = (size_t)(end - tester->ends);

	pthread_mutex_lock(&tester->lock);
	for (size_t i = 0; i < count; i++) {
		bool is_others = samples[i].is_arrival && !tester->test.is_echoed;

		fastpkt_transits_add(tester->transits[is_others ? !own_way : own_way], &samples[i]);
	}
	pthread_mutex_unlock(&tester->lock);
}

static int check_target_queues(const struct fastpkt_tester *tester, struct fastpkt_error *error)
{
	const struct fastpkt_stream *first = &tester->directions.streams->given;
	bool is_reverse = tester->options.way == FASTPKT_WAY_REVERSE;
	enum fastpkt_end receiver = is_reverse ? FASTPKT_END_NEAR : FASTPKT_END_FAR;
	const struct fastpkt_end_stats *nic = &tester->ends[receiver].end->facts.description;

	if (!first->target_queue_count || (first->rss && !is_reverse))
		return 0;
	if (tester->info.behind_nat)
		return FAIL(
			error, -EINVAL,
			"a NAT changes the addresses and ports that choose the receiver's queue: "
			"aim at no queue");
	if (!tester->rss[receiver])
		return FAIL(
			error, -EOPNOTSUPP,
			"the receiver's %s (%s) shows no Toeplitz RSS key and table, so no frame "
			"can be aimed at a queue: see `ethtool -x` there",
			nic->interface, nic->driver);
	return 0;
}

static int join_ends(struct fastpkt_tester *tester, struct fastpkt_error *error)
{
	const struct end_facts *far = &tester->ends[FASTPKT_END_FAR].end->facts;
	const struct end_facts *near = &tester->near->end.facts;
	uint64_t speeds[] = { near->description.speed_bps, far->description.speed_bps };
	struct fastpkt_tester_info *info = &tester->info;
	int result = 0;

	for (unsigned int i = 0; !result && i < ARRAY_SIZE(tester->ends); i++) {
		struct tester_end *each = &tester->ends[i];

		each->tester = tester;
		each->end->consumer = (struct sample_consumer){ take_samples, each };
		result = fastpkt_rss_from_settings(&each->end->facts.rss, &tester->rss[i], error);
	}
	tester->directions.near_rss = tester->rss[FASTPKT_END_NEAR];
	tester->directions.far_rss = tester->rss[FASTPKT_END_FAR];
	tester->directions.near_mac = near->mac;
	info->speed_bps =
		speeds[0] && speeds[1] ? MIN(speeds[0], speeds[1]) : speeds[0] | speeds[1];
	info->physical = near->description.physical && far->description.physical;
	info->max_duration_ns = far->max_duration_ns;
	info->max_frame_size += MIN(near->description.mtu, far->description.mtu);
	if (!result && tester->needed_mtu > far->description.mtu)
		return FAIL(
			error, -EMSGSIZE,
			"the frames need an MTU of %u, and the far end's %s %s %u: send at most %u bytes, or raise that MTU%s",
			tester->needed_mtu, far->description.interface,
			info->has_server ? "can take" : "has", far->description.mtu,
			info->max_frame_size,
			info->has_server ? " and then start the server again" : "");
	return result ?: check_target_queues(tester, error);
}

int fastpkt_tester_open_with(const struct fastpkt_tester_options *options,
			     const struct server_dialler *dialler, struct fastpkt_tester **opened,
			     struct fastpkt_error *error)
{
	struct fastpkt_tester *tester = calloc(1, sizeof(*tester));
	char interface[IF_NAMESIZE];
	int result;

	*opened = NULL;
	if (!tester)
		return FAIL_NO_MEMORY(error);
	pthread_mutex_init(&tester->lock, NULL);
	tester->process = getpid();
	tester->next_token = fastpkt_random_below(FIRST_TOKENS);
	tester->info.has_server = dialler != NULL;
	tester->directions.has_server = dialler != NULL;
	result = read_options(tester, options, error);
	if (!result)
		result = dialler ? contact_server(tester, dialler, error)
				 : route_between_ports(tester, error);
	result = result ?: find_routes(tester, interface, error);
	result = result ?: fastpkt_count_flows_to_open(&tester->directions, error);
	if (!result && !dialler)
		result = open_second_port(tester, interface, error);
	result = result ?: open_near_end(tester, interface, error);
	result = result ?: join_ends(tester, error) ?: fastpkt_tester_rehearse(tester, error);
	if (result)
		fastpkt_tester_close(tester);
	else
		*opened = tester;
	return result;
}

int fastpkt_tester_open(const struct fastpkt_tester_options *options,
			struct fastpkt_tester **opened, struct fastpkt_error *error)
{
	return fastpkt_tester_open_with(options, NULL, opened, error);
}

void fastpkt_tester_close(struct fastpkt_tester *tester)
{
	if (!tester || tester->process != getpid())
		return;
	if (tester->has_run)
		fastpkt_run_close(&tester->run);
	/* The far end goes first, so that a server is free for its next client at once. */
	for (size_t i = ARRAY_SIZE(tester->ends); i--;) {
		if (tester->ends[i].end)
			tester->ends[i].end->calls->close(tester->ends[i].end);
		fastpkt_transits_close(tester->transits[i]);
		fastpkt_rss_close(tester->rss[i]);
		free(tester->streams[i]);
	}
	free(tester->directions.streams);
	pthread_mutex_destroy(&tester->lock);
	free(tester);
}
