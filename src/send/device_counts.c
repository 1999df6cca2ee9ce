/* SPDX-License-Identifier: MIT */
#include "send/device_counts.h"
#include "send/method/socket_backend.h"

/* Some NICs bring their counters up to date only every second or two. */
#define COUNTER_LAG_NS (2500 * NS_PER_MS)
#define COUNTER_PAUSE_NS (5 * NS_PER_MS)

struct device_count {
	uint64_t packets;
	uint64_t bytes;
};

static struct socket_backend *backend_of(const struct fastpkt_sender *sender, uint32_t index)
{
	return (struct socket_backend *)sender->loops[index]->backend;
}

/* False if the device is gone, or has reset its counters. */
static bool read_device(struct link_monitor *link, struct device_count *count)
{
	const struct rtnl_link_stats64 *then = &link->at_start.counters;
	struct link_state now;

	if (fastpkt_link_monitor_check(link, &now, NULL) ||
	    now.counters.tx_packets < then->tx_packets || now.counters.tx_bytes < then->tx_bytes)
		return false;
	*count = (struct device_count){ now.counters.tx_packets - then->tx_packets,
					now.counters.tx_bytes - then->tx_bytes };
	return true;
}

static bool sends_gso(const struct fastpkt_sender *sender)
{
	return sender->plan.options.method == FASTPKT_METHOD_UDP_GSO ||
	       sender->plan.options.method == FASTPKT_METHOD_PACKET_GSO;
}

bool fastpkt_kernel_splits_gso(const struct fastpkt_sender *sender)
{
	return sends_gso(sender) && !nic_feature_in(fastpkt_nic_features(&sender->link->nic).active,
						    NIC_FEATURE_UDP_SEGMENTATION);
}

uint64_t fastpkt_sender_gso_calls(const struct fastpkt_sender *sender)
{
	uint64_t calls = 0;

	for (uint32_t i = 0; sends_gso(sender) && i < sender->sending; i++)
		calls += counter_read(&backend_of(sender, i)->gso_calls);
	return calls;
}

/* A GSO packet counts as one or as many. Either way its payload is all in the bytes. */
static uint64_t frames_in(const struct fastpkt_sender *sender, struct device_count device)
{
	double taken = 0, payload = 0, headers = 0, seen;

	for (uint32_t i = 0; i < sender->sending; i++) {
		taken += (double)backend_of(sender, i)->taken;
		payload += (double)backend_of(sender, i)->gso_payload;
		headers += (double)backend_of(sender, i)->gso_headers;
	}
	if (payload == 0)
		return device.packets;
	seen = (double)device.bytes -
	       (double)device.packets * headers / (double)fastpkt_sender_gso_calls(sender);
	return MAX(device.packets, (uint64_t)(MAX(seen, 0) / payload * taken + 0.5));
}

/* Either way. Their lengths are taken to be the mean. */
static void move_to_dropped(const struct fastpkt_sender *sender, uint32_t index, int64_t frames)
{
	struct tx_counts *counts = &backend_of(sender, index)->counts;
	double mean_len =
		(double)sender->loops[index]->offered_len / (double)MAX(counts->offered, 1);

	counter_set(&counts->sent, counts->sent - (uint64_t)frames);
	counter_add(&counts->dropped, (uint64_t)frames);
	counter_set(&counts->dropped_len,
		    (uint64_t)MAX((double)counts->dropped_len + mean_len * (double)frames, 0));
}

/* Only the sum is known, so each thread bears a share by what it sent. */
static void count_as_dropped(const struct fastpkt_sender *sender, uint64_t missing, uint64_t sent)
{
	for (uint32_t i = 0; missing && i < sender->sending; i++) {
		uint64_t own = backend_of(sender, i)->counts.sent;
		uint64_t share = (uint64_t)((unsigned __int128)missing * own / sent);

		move_to_dropped(sender, i, (int64_t)share);
		missing -= share;
		sent -= own;
	}
}

/* What the kernel still held was an estimate, and a GSO packet that failed may have left in part.
 */
static void count_as_sent(const struct fastpkt_sender *sender, uint64_t surplus)
{
	for (uint32_t i = 0; i < sender->sending; i++) {
		struct socket_backend *backend = backend_of(sender, i);
		uint64_t held = MIN(surplus, backend->taken - backend->counts.sent);
		uint64_t refused = MIN(surplus - held, backend->gso_refused);

		counter_add(&backend->counts.sent, held);
		move_to_dropped(sender, i, -(int64_t)refused);
		surplus -= held + refused;
	}
}

static bool met_refused_group(const struct fastpkt_sender *sender)
{
	for (uint32_t i = 0; i < sender->sending; i++)
		if (backend_of(sender, i)->gso_refused)
			return true;
	return false;
}

void fastpkt_device_reconcile(struct fastpkt_sender *sender)
{
	uint64_t sent = sender_count(sender, FASTPKT_ALL_QUEUES).sent, frames;
	uint64_t deadline = clock_now() + (sender->plan.nic.physical ? COUNTER_LAG_NS : 0);
	/* veth changes this when its peer gains or loses an XDP program. */
	bool counts_frames = sender->kernel_split_gso && fastpkt_kernel_splits_gso(sender);
	struct device_count device;

	/* Any part of such a group may have left. */
	if (met_refused_group(sender))
		__atomic_store_n(&sender->stream_drops_unknown, true, __ATOMIC_RELAXED);
	do {
		if (!read_device(sender->link, &device))
			return;
		frames = counts_frames ? device.packets : frames_in(sender, device);
	} while (frames < sent && !clock_pause(COUNTER_PAUSE_NS, deadline));
	if (frames < sent)
		count_as_dropped(sender, sent - frames, sent);
	else
		count_as_sent(sender, frames - sent);
	/* Bytes tell the number of frames only if the frames are all alike. */
	if (frames > device.packets && (frames < sent || met_refused_group(sender)) &&
	    (sender->loops[0]->sizes_vary || sender->plan.stream_count > 1))
		__atomic_store_n(&sender->sent_is_estimate, true, __ATOMIC_RELAXED);
}

uint64_t fastpkt_sender_cpu_ns(const struct fastpkt_sender *sender)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < sender->sending; i++)
		sum += sender->loops[i]->backend->cpu_ns;
	return sum;
}

uint64_t fastpkt_device_packets(struct link_monitor *link)
{
	struct device_count device;

	return read_device(link, &device) ? device.packets : 0;
}

bool fastpkt_device_took_gso_whole(const struct fastpkt_sender *sender)
{
	/* In this order, so that a run under way cannot seem so. */
	uint64_t sent = sender_count(sender, FASTPKT_ALL_QUEUES).sent;
	struct device_count device;

	return sends_gso(sender) && !sender->plan.nic.physical &&
	       read_device(sender->link, &device) && device.packets < sent;
}

bool fastpkt_sender_met_firewall(const struct fastpkt_sender *sender)
{
	if (fastpkt_method_layer(sender->plan.options.method) < LAYER_IP)
		return false;
	for (uint32_t i = 0; i < sender->sending; i++)
		if (counter_read(&backend_of(sender, i)->denied))
			return true;
	return false;
}
