/* SPDX-License-Identifier: MIT */
#include "xsk/ring_size.h"
#include "base/base.h"
#include "base/clock.h"

#include <fastpkt/frame.h>
#include <fastpkt/stream.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* For a device with no line rate. It is about the most that one queue receives in copy mode. */
#define ASSUMED_PPS 2e6

#define MIB (1U << 20)

int fastpkt_ring_size_check(const struct fastpkt_port_options *options, struct fastpkt_error *error)
{
	uint32_t size = options->rx_ring_size;

	if (size &&
	    (!powerof2(size) || size < FASTPKT_MIN_RING_SIZE || size > FASTPKT_MAX_RX_RING_SIZE))
		return FAIL(
			error, -EINVAL,
			"the RX ring's size is %u: use a power of two from %d to %d, such as %u",
			size, FASTPKT_MIN_RING_SIZE, FASTPKT_MAX_RX_RING_SIZE,
			power_of_two_from(
				MIN(MAX(size, FASTPKT_MIN_RING_SIZE), FASTPKT_MAX_RX_RING_SIZE)));
	if (size && options->rx_ring_ns)
		return FAIL(error, -EINVAL,
			    "the RX ring has both a size and a time: leave one of them 0");
	if (options->rx_ring_rate_unit > FASTPKT_RATE_PERCENT || !isfinite(options->rx_ring_rate) ||
	    options->rx_ring_rate < 0)
		return FAIL(error, -EINVAL,
			    "the RX ring's rate is invalid: give a number from 0, and a unit of "
			    "enum fastpkt_rate_unit");
	if (options->rx_ring_rate > 0 && !options->rx_ring_ns)
		return FAIL(error, -EINVAL,
			    "the RX ring has a rate but no time: set rx_ring_ns too");
	return 0;
}

/* A veth claims 10 Gbit/s, which says nothing about what it carries. */
static bool has_line_rate(const struct fastpkt_nic_info *nic)
{
	return nic->physical && nic->speed_bps;
}

/* Returns 0 for a percentage of a speed that is unknown. */
static double frames_per_second(const struct fastpkt_port_options *options,
				const struct fastpkt_nic_info *nic)
{
	double line_pps = fastpkt_line_rate_pps((double)nic->speed_bps, FASTPKT_MIN_FRAME_SIZE);

	if (options->rx_ring_rate == 0)
		return has_line_rate(nic) ? line_pps : ASSUMED_PPS;
	if (options->rx_ring_rate_unit == FASTPKT_RATE_WIRE_BPS)
		return fastpkt_line_rate_pps(options->rx_ring_rate, FASTPKT_MIN_FRAME_SIZE);
	if (options->rx_ring_rate_unit == FASTPKT_RATE_PERCENT)
		return line_pps * options->rx_ring_rate / 100;
	return options->rx_ring_rate;
}

static const char *origin_of_rate(const struct fastpkt_port_options *options,
				  const struct fastpkt_nic_info *nic)
{
	if (options->rx_ring_rate > 0)
		return options->rx_ring_rate_unit == FASTPKT_RATE_PPS
			       ? ""
			       : " (the given rate, in 64-byte frames)";
	return has_line_rate(nic) ? " (the line rate for 64-byte frames)"
				  : " (assumed, because the link has no known line rate)";
}

static double lasts_ms(uint32_t frames, double pps)
{
	return frames / pps * (NS_PER_S / (double)NS_PER_MS);
}

int fastpkt_ring_size_choose(struct fastpkt_port_options *options,
			     const struct fastpkt_nic_info *nic, double *pps,
			     struct fastpkt_error *error)
{
	double frames;

	if (!options->rx_ring_ns)
		return 0;
	*pps = frames_per_second(options, nic);
	if (!(*pps > 0))
		return FAIL(error, -EINVAL,
			    "the speed of %s is unknown, so the RX ring's rate cannot be a "
			    "percentage: give it in frames a second",
			    nic->name);
	frames = ceil(*pps * (double)options->rx_ring_ns / NS_PER_S);
	if (frames > FASTPKT_MAX_RX_RING_SIZE)
		return FAIL(
			error, -EINVAL,
			"an RX ring for %g ms at %.0f frames/s%s needs %.0f frames, and the "
			"largest holds %d: give at most %g ms, or the lower rate that one queue "
			"will get",
			(double)options->rx_ring_ns / NS_PER_MS, *pps, origin_of_rate(options, nic),
			frames, FASTPKT_MAX_RX_RING_SIZE,
			floor(lasts_ms(FASTPKT_MAX_RX_RING_SIZE, *pps) * 10) / 10);
	options->rx_ring_size = power_of_two_from(MAX((uint32_t)frames, FASTPKT_MIN_RING_SIZE));
	return 0;
}

void fastpkt_ring_size_announce(const struct fastpkt_port_options *options,
				const struct fastpkt_nic_info *nic,
				const struct fastpkt_port_info *info)
{
	char lasting[FASTPKT_MESSAGE_SIZE] = "";

	if (info->rx_ring_pps > 0)
		snprintf(lasting, sizeof(lasting),
			 ", which last %.1f ms at %.0f frames/s on its queue%s",
			 lasts_ms(info->rx_ring_size, info->rx_ring_pps), info->rx_ring_pps,
			 origin_of_rate(options, nic));
	else if (info->rx_ring_size <= FASTPKT_MAX_RING_SIZE)
		return;
	fastpkt_notify(&options->notifier,
		       "each RX ring on %s holds %u frames%s; %u queue(s) lock %" PRIu64
		       " MiB of memory",
		       nic->name, info->rx_ring_size, lasting, info->queues,
		       howmany(info->umem_bytes * info->queues, MIB));
}
