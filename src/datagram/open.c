/* SPDX-License-Identifier: MIT */
/* Opening and closing an endpoint, and reading its counters. */
#include "datagram/endpoint.h"
#include "xsk/port.h"

#define DEFAULT_TTL 64
#define DEFAULT_MULTICAST_TTL 1
#define MIN_MTU 576
#define MAX_DSCP 63
#define MAX_ECN 2 /* 3 reports congestion, which only a router may do */

static int check_addresses(const struct fastpkt_udp_options *options, struct fastpkt_error *error)
{
	if (!options->addresses != !options->address_count)
		return FAIL(error, -EINVAL, "set both addresses and address_count, or neither");
	for (uint32_t i = 0; i < options->address_count; i++) {
		const struct fastpkt_prefix *prefix = &options->addresses[i];
		struct fastpkt_prefix network = *prefix;

		prefix_clear_host_bits(&network);
		/* An address whose length was forgotten would otherwise stand for all addresses. */
		if ((prefix->address.version != 4 && prefix->address.version != 6) ||
		    prefix->length > 8 * address_len(&prefix->address) ||
		    !address_equals(&network.address, &prefix->address))
			return FAIL(
				error, -EINVAL,
				"addresses[%u] is not a prefix: fill it with fastpkt_prefix_parse()",
				i);
	}
	return 0;
}

static int check_options(const struct fastpkt_udp_options *options, struct fastpkt_error *error)
{
	if (options->mtu && options->mtu < MIN_MTU)
		return FAIL(error, -EINVAL, "mtu is %u: use at least %d", options->mtu, MIN_MTU);
	if (options->ttl > UINT8_MAX)
		return FAIL(error, -EINVAL, "ttl is %u: use 1 to %d", options->ttl, UINT8_MAX);
	if (options->dscp > MAX_DSCP)
		return FAIL(error, -EINVAL, "dscp is %u: use 0 to %d", options->dscp, MAX_DSCP);
	if (options->ecn > MAX_ECN)
		return FAIL(error, -EINVAL, "ecn is %u: use 0 to %d", options->ecn, MAX_ECN);
	return check_addresses(options, error);
}

static int check_port(struct fastpkt_port *port, struct fastpkt_udp_options *options,
		      struct fastpkt_error *error)
{
	uint32_t queues = port->info.queues;
	bool is_lent;

	if (port->options.role != FASTPKT_ROLE_DUPLEX)
		return FAIL_BECAUSE(error, -EINVAL, FASTPKT_REASON_WRONG_PORT,
				    "a UDP endpoint receives and sends: open its port with "
				    "FASTPKT_ROLE_DUPLEX");
	if (options->first_queue >= queues || options->queues > queues - options->first_queue)
		return FAIL(error, -ERANGE,
			    "the port has only the queues 0 to %u: lower first_queue or queues",
			    queues - 1);
	options->queues = options->queues ?: queues - options->first_queue;
	pthread_mutex_lock(&port->lock);
	is_lent = port->lent;
	pthread_mutex_unlock(&port->lock);
	if (is_lent)
		return FAIL_BECAUSE(error, -EBUSY, FASTPKT_REASON_PORT_IN_USE,
				    "a sender or a sink has borrowed the port: close that first");
	return 0;
}

struct fastpkt_udp *fastpkt_udp_create(struct fastpkt_queue *const *queues,
				       const struct fastpkt_udp_options *options)
{
	uint8_t traffic_class = (uint8_t)(options->dscp << 2 | options->ecn);
	size_t address_bytes = options->address_count * sizeof(*options->addresses);
	struct fastpkt_udp *udp = fastpkt_alloc_lines(sizeof(*udp) + address_bytes);

	if (!udp)
		return NULL;
	udp->options = *options;
	if (address_bytes)
		udp->options.addresses = memcpy(udp + 1, options->addresses, address_bytes);
	for (uint32_t i = 0; i < options->queues; i++)
		udp->queues[i] = queues[i];
	udp->queue = queues[0];
	udp->unicast =
		fastpkt_udp_header_template((uint8_t)(options->ttl ?: DEFAULT_TTL), traffic_class);
	udp->multicast = fastpkt_udp_header_template(
		(uint8_t)(options->ttl ?: DEFAULT_MULTICAST_TTL), traffic_class);
	return udp;
}

/* The subscription comes first, so that no change can fall between it and the reading. */
static int learn_host(struct fastpkt_udp *udp, const struct fastpkt_port *port,
		      struct fastpkt_error *error)
{
	const char *name = udp->interface_name;
	int result = fastpkt_host_subscribe(&udp->changes, error)
			     ?: fastpkt_netlink_open(&udp->netlink, error);

	if (result)
		return result;
	result = fastpkt_host_read(&udp->host, udp->netlink, udp->interface);
	if (result)
		return FAIL(error, result,
			    "cannot read the addresses of %s: %s. Check that it is still in this "
			    "network namespace",
			    name, fastpkt_strerror(result));
	if (udp->host.links.count > 1 && !port->options.keep_vlan_tags && !port->options.xskmap)
		return FAIL_BECAUSE(error, -EINVAL, FASTPKT_REASON_WRONG_PORT,
				    "%s has VLAN devices, and replies would lose the tags that it "
				    "strips: open the port with keep_vlan_tags",
				    name);
	fastpkt_udp_adopt_host(udp);
	return 0;
}

static void destroy(struct fastpkt_udp *udp)
{
	if (udp->changes)
		mnl_socket_close(udp->changes);
	if (udp->netlink)
		mnl_socket_close(udp->netlink);
	fastpkt_host_free(&udp->host);
	free(udp);
}

int fastpkt_udp_open(struct fastpkt_port *port, const struct fastpkt_udp_options *given,
		     struct fastpkt_udp **opened, struct fastpkt_error *error)
{
	struct fastpkt_udp_options options = { .struct_size = sizeof(options) };
	int result = given ? READ_OPTIONS(&options, given, "fastpkt_udp_options", 0, error) : 0;
	struct fastpkt_udp *udp;

	*opened = NULL;
	if (!result)
		result = check_options(&options, error) ?: check_port(port, &options, error);
	if (result)
		return result;
	udp = fastpkt_udp_create(port->queues + options.first_queue, &options);
	if (!udp)
		return FAIL_NO_MEMORY(error);
	udp->interface = port->link->nic.info.index;
	memcpy(udp->interface_name, port->link->nic.info.name, sizeof(udp->interface_name));
	udp->local_port = port->options.udp_ports.first ?: FASTPKT_DEFAULT_UDP_PORT;
	result = learn_host(udp, port, error);
	if (result)
		destroy(udp);
	else
		*opened = udp;
	return result;
}

void fastpkt_udp_close(struct fastpkt_udp *udp)
{
	if (!udp)
		return;
	fastpkt_udp_end_burst(udp);
	for (uint32_t i = 0; i < udp->options.queues; i++)
		fastpkt_queue_drain(udp->queues[i], queue_drain_timeout_ms(udp->queues[i]));
	destroy(udp);
}

int fastpkt_udp_stats(const struct fastpkt_udp *udp, struct fastpkt_udp_stats *given)
{
	const struct udp_counters *counters = &udp->counters;
	const struct fastpkt_udp_stats stats = {
		.rx_datagrams = counter_read(&counters->rx_datagrams),
		.rx_drop_not_udp = counter_read(&counters->rx_drops[DROP_NOT_UDP]),
		.rx_drop_fragment = counter_read(&counters->rx_drops[DROP_FRAGMENT]),
		.rx_drop_malformed = counter_read(&counters->rx_drops[DROP_MALFORMED]),
		.rx_drop_ip_options = counter_read(&counters->rx_drops[DROP_IP_OPTIONS]),
		.rx_drop_checksum = counter_read(&counters->rx_drops[DROP_CHECKSUM]),
		.rx_drop_source = counter_read(&counters->rx_drops[DROP_SOURCE]),
		.rx_drop_destination = counter_read(&counters->rx_drops[DROP_DESTINATION]),
		.rx_drop_group = counter_read(&counters->rx_drops[DROP_GROUP]),
		.tx_datagrams = counter_read(&counters->tx_datagrams),
		.tx_drop_too_long = counter_read(&counters->tx_drop_too_long),
		.tx_drop_no_buffer = counter_read(&counters->tx_drop_no_buffer),
	};

	return fastpkt_sized_write(given, &stats, sizeof(stats));
}
