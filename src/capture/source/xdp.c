/* SPDX-License-Identifier: MIT */
/*
 * Capturing through AF_XDP. Worker n of m waits for queues n, n + m and so on, and whichever worker
 * wakes reads all queues, merged.
 */
#include "capture/source/merge.h"
#include "capture/source/source.h"
#include "capture/source/wall_clock.h"

#include <fastpkt/port.h>
#include <fastpkt/queue.h>
#include <glob.h>
#include <ifaddrs.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTES_PER_FRAME 2048
#define MIN_RING_SIZE 1024

/* Being woken for each frame costs far more than the frame. A pause of this long for each entry of
 * the ring fills under half of it at 25G. */
#define GATHER_NS_PER_FRAME 10

struct xdp_worker {
	bool flowing; /* it has read frames since its last wait */
	bool holding; /* its last read left frames in the merge */
};

struct xdp {
	struct fastpkt_port *port;
	struct merge *merge;
	struct wall_offset wall_offset;
	uint64_t gather_ns;
	int packet_fd; /* it holds the interface promiscuous */
	struct xdp_worker workers[FASTPKT_MAX_CAPTURE_THREADS];
};

/* Every interface that is up has a link-local address, so that does not count. */
static bool has_address(const char *name)
{
	size_t len = strlen(name);
	struct ifaddrs *all;
	bool found = false;

	if (getifaddrs(&all))
		return true;
	for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
		const struct sockaddr_in6 *address = (const void *)one->ifa_addr;

		/* An IPv4 address may have a label, as eth0:1. */
		if (!address || strncmp(one->ifa_name, name, len) != 0 ||
		    (one->ifa_name[len] && one->ifa_name[len] != ':'))
			continue;
		found |= address->sin6_family == AF_INET ||
			 (address->sin6_family == AF_INET6 &&
			  !IN6_IS_ADDR_LINKLOCAL(&address->sin6_addr));
	}
	freeifaddrs(all);
	return found;
}

/* A bridge, a bond or a VLAN device may hold the address instead. */
static bool carries_another_device(const char *name)
{
	char pattern[64];
	glob_t uppers;
	bool found;

	snprintf(pattern, sizeof(pattern), "/sys/class/net/%s/upper_*", name);
	found = !glob(pattern, 0, NULL, &uppers);
	if (found)
		globfree(&uppers);
	return found;
}

static bool serves_host(const struct fastpkt_capture *capture)
{
	return has_address(capture->nic.name) || carries_another_device(capture->nic.name);
}

static bool takes_everything(const char *expression)
{
	struct fastpkt_filter *filter;
	bool takes_all = !fastpkt_filter_open_one_way(expression, FASTPKT_LINK_ETHERNET,
						      FASTPKT_DIRECTION_IN, &filter, NULL) &&
			 fastpkt_filter_always_gives(filter, true);

	fastpkt_filter_close(filter);
	return takes_all;
}

static int check_options(const struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	const struct fastpkt_capture_options *options = &capture->options;

	if (!capture->nic.index || options->direction == FASTPKT_DIRECTION_OUT)
		return FAIL(error, -EINVAL,
			    "XDP sees only what comes in on one interface: use the packet backend");
	if (!options->take_all && takes_everything(options->filter) && serves_host(capture))
		return FAIL(
			error, -EADDRINUSE,
			"%s has an address or a device on top of it, and without a filter XDP "
			"would take all its traffic from "
			"this host, SSH too: give a filter, use the packet backend, or say to go on",
			capture->nic.name);
	return 0;
}

/* The lengths keep the filter from reading beyond a packet, which would refuse that packet. */
static char *exclude_lookups(const struct fastpkt_capture *capture)
{
	const char *excluded = capture->options.exclude;
	char mac[FASTPKT_MAC_TEXT_SIZE], *expression;

	fastpkt_mac_format(&capture->nic.mac, mac);
	if (asprintf(&expression,
		     "%s%s%sarp or (greater 62 and icmp6 and ip6[40] >= 134 and ip6[40] <= 136) or "
		     "(greater 54 and ether dst %s and udp src port 53)",
		     excluded ? "(" : "", excluded ?: "", excluded ? ") or " : "", mac) < 0)
		return NULL;
	return expression;
}

static int open_filtered_port(struct fastpkt_capture *capture, struct fastpkt_port_options options,
			      struct fastpkt_error *error)
{
	struct xdp *state = capture->state;
	char *excluded = NULL;
	int result;

	if (capture->options.keep_host_reachable && serves_host(capture)) {
		options.exclude = excluded = exclude_lookups(capture);
		if (!excluded)
			return FAIL_NO_MEMORY(error);
		fastpkt_notify(
			&capture->options.notifier,
			"ARP, neighbor discovery and this host's DNS answers on %s are not captured, because the host needs them to connect",
			capture->nic.name);
	}
	result = fastpkt_port_open(&options, &state->port, error);
	free(excluded);
	return result;
}

static void warn(const struct fastpkt_capture *capture)
{
	fastpkt_notify(&capture->options.notifier,
		       "%s that come in on %s are taken from this host, which will not get them",
		       capture->options.filter ? "matching packets" : "all packets",
		       capture->nic.name);
}

/*
 * The socket takes no packet, but it listens as the other backends do. Without a listener, the
 * kernel would count frames of protocols that the host lacks among the interface's drops.
 */
static int open_packet_socket(const struct fastpkt_capture *capture, struct xdp *state,
			      struct fastpkt_error *error)
{
	struct sockaddr_ll address = { AF_PACKET, htobe16(ETH_P_ALL),
				       .sll_ifindex = (int)capture->nic.index };

	state->packet_fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (state->packet_fd < 0 || fastpkt_prefilter_refuse_all(state->packet_fd) ||
	    bind(state->packet_fd, (struct sockaddr *)&address, sizeof(address)))
		return fastpkt_capture_explain(capture, last_error(), "open a packet socket",
					       error);
	return fastpkt_capture_set_promiscuous(capture, state->packet_fd, error);
}

static int open_port(struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	struct fastpkt_port_options options = {
		.struct_size = sizeof(options),
		.interface = capture->nic.name,
		.role = FASTPKT_ROLE_RECEIVE,
		.rx_ring_size = MIN_RING_SIZE,
		.tx_buffers = MERGE_BACKLOG, /* jumbo frames are joined in these */
		.notifier = capture->options.notifier,
		.filter = capture->options.filter ? capture->options.filter : "",
		.timestamps = true,
		.keep_vlan_tags = true,
		.exclude = capture->options.exclude,
	};
	int result =
		check_options(capture, error) ?: fastpkt_capture_choose_link_type(capture, error);
	struct xdp *state;
	uint64_t frames;

	if (result)
		return result;
	state = capture->state = fastpkt_alloc_lines(sizeof(*state));
	if (!state)
		return FAIL_NO_MEMORY(error);
	capture->info.threads = MIN(capture->info.threads, capture->nic.rx_queues);
	state->wall_offset = wall_offset_find();
	frames = capture->options.buffer_bytes * capture->info.threads /
		 MAX(capture->nic.rx_queues, 1) / BYTES_PER_FRAME;
	while (options.rx_ring_size < FASTPKT_MAX_RING_SIZE &&
	       options.rx_ring_size * 2ULL <= frames)
		options.rx_ring_size *= 2;

	state->gather_ns = (uint64_t)options.rx_ring_size * GATHER_NS_PER_FRAME;
	result = open_packet_socket(capture, state, error);
	if (!result)
		result = open_filtered_port(capture, options, error);
	if (result)
		return result;
	state->merge = fastpkt_merge_open(state->port);
	if (!state->merge)
		return FAIL_NO_MEMORY(error);
	warn(capture);
	return 0;
}

static int read_queues(struct fastpkt_capture *capture, unsigned int number,
		       struct fastpkt_packet packets[CAPTURE_BATCH], struct fastpkt_error *error)
{
	struct xdp *state = capture->state;
	struct xdp_worker *worker = &state->workers[number];
	struct merged_frame frames[CAPTURE_BATCH];
	unsigned int count = fastpkt_merge_read(state->merge, frames, CAPTURE_BATCH);
	uint64_t offset_ns = count ? wall_offset_follow(&state->wall_offset) : 0;

	for (unsigned int i = 0; i < count; i++)
		packets[i] = (struct fastpkt_packet){
			.data = frames[i].frame.data,
			.time_ns = frames[i].time_ns + offset_ns,
			.caplen = MIN(frames[i].frame.len, capture->info.snaplen),
			.len = frames[i].frame.len,
			.link_type = FASTPKT_LINK_ETHERNET,
			.queue = (uint16_t)frames[i].queue,
			.direction = FASTPKT_DIRECTION_IN,
		};
	worker->holding = fastpkt_merge_is_holding(state->merge);
	worker->flowing |= count > 0;
	return (int)count;
}

static void wait_for_frames(struct fastpkt_capture *capture, unsigned int worker, int timeout_ms)
{
	struct xdp *state = capture->state;
	struct fastpkt_port *port = state->port;
	struct pollfd fds[FASTPKT_MAX_QUEUES + 1];
	nfds_t count = 0;

	if (state->workers[worker].flowing) {
		state->workers[worker].flowing = false;
		clock_pause(state->gather_ns, NO_DEADLINE);
		return;
	}
	for (uint32_t i = worker; fastpkt_port_queue(port, i); i += capture->info.threads)
		fds[count++] =
			(struct pollfd){ fastpkt_queue_fd(fastpkt_port_queue(port, i)), POLLIN, 0 };
	fastpkt_capture_poll(capture, fds, count,
			     state->workers[worker].holding ? MIN(timeout_ms, MERGE_HOLD_MS / 2)
							    : timeout_ms);
}

static uint64_t complete_until(struct fastpkt_capture *capture, uint64_t read_ns)
{
	return read_ns - MERGE_HOLD_MS * NS_PER_MS - IN_FLIGHT_NS;
}

static void shut_port(struct fastpkt_capture *capture)
{
	fastpkt_port_stop_receiving(((struct xdp *)capture->state)->port);
}

static struct source_counts count_frames(struct fastpkt_capture *capture)
{
	struct fastpkt_port_stats stats = { .struct_size = sizeof(stats) };

	fastpkt_port_stats(((struct xdp *)capture->state)->port, FASTPKT_ALL_QUEUES, &stats);
	return (struct source_counts){
		.arrived = stats.rx_received + stats.rx_waiting,
		.drop_ring = stats.rx_drop_rx_ring + stats.rx_drop_fill_ring + stats.rx_no_socket,
		.drop_oversize = stats.rx_drop_oversize,
		.drop_nic = stats.rx_drop_nic,
	};
}

static void close_port(struct fastpkt_capture *capture)
{
	struct xdp *state = capture->state;

	free(state->merge);
	fastpkt_port_close(state->port);
	if (state->packet_fd >= 0)
		close(state->packet_fd);
}

const struct source fastpkt_source_xdp = {
	.open = open_port,
	.read = read_queues,
	.wait = wait_for_frames,
	.shut = shut_port,
	.count = count_frames,
	.complete_until = complete_until,
	.close = close_port,
	.workers_take_turns = true,
	.counts_nic_drops = true,
};
