/* SPDX-License-Identifier: MIT */
#include "collect/clock_estimate.h"
#include "base/clock.h"

#include <linux/tcp.h>
#include <netinet/in.h>

#define TRUSTED_LAG_NS (500 * NS_PER_MS)
#define NOTABLE_OFFSET_NS ((int64_t)NS_PER_S)

static struct tcp_info tcp_info_of(int fd)
{
	struct tcp_info tcp = { 0 };
	socklen_t len = sizeof(tcp);

	getsockopt(fd, IPPROTO_TCP, TCP_INFO, &tcp, &len);
	return tcp;
}

static void add_sample(struct clock_estimate *estimate, uint64_t sender_ns)
{
	estimate->offsets[estimate->sample_count++ % CLOCK_SAMPLES] =
		(int64_t)(sender_ns - clock_read(CLOCK_REALTIME));
}

/*
 * The hello may have waited unread while the collector was held up, so it is dated by its arrival.
 * It may also have been held up on its way. It was written after the connection's last packet
 * from here, so the time since that packet bounds the delay.
 */
void fastpkt_clock_estimate_add_hello(struct clock_estimate *estimate, int fd, uint64_t sender_ns)
{
	struct tcp_info tcp = tcp_info_of(fd);

	if (subtract_or_zero(tcp.tcpi_last_data_sent, tcp.tcpi_last_data_recv) * NS_PER_MS <
	    TRUSTED_LAG_NS)
		add_sample(estimate, sender_ns + tcp.tcpi_last_data_recv * NS_PER_MS);
}

/* While the sender lags, every heartbeat may be seconds late. */
void fastpkt_clock_estimate_add_heartbeat(struct clock_estimate *estimate, uint64_t sender_ns,
					  uint64_t lag_ns)
{
	if (lag_ns < TRUSTED_LAG_NS)
		add_sample(estimate, sender_ns);
}

int64_t fastpkt_clock_estimate_offset(const struct clock_estimate *estimate, uint64_t one_way_ns)
{
	int64_t offset = INT64_MIN;

	if (!estimate->sample_count)
		return 0;
	for (uint64_t i = 0; i < MIN(estimate->sample_count, CLOCK_SAMPLES); i++)
		offset = MAX(offset, estimate->offsets[i]);
	return (int64_t)((uint64_t)offset + one_way_ns);
}

/* The mean round trip would include queues and delayed acknowledgements. */
uint64_t fastpkt_tcp_one_way_ns(int fd)
{
	struct tcp_info tcp = tcp_info_of(fd);

	return MIN(tcp.tcpi_min_rtt, tcp.tcpi_rtt) * NS_PER_US / 2;
}

void fastpkt_clock_estimate_warn(struct clock_estimate *estimate, int64_t offset, const char *id,
				 const struct fastpkt_notifier *notifier)
{
	int64_t limit = estimate->has_warned ? NOTABLE_OFFSET_NS / 2 : NOTABLE_OFFSET_NS;
	bool is_off = offset > limit || offset < -limit;

	if (is_off && !estimate->has_warned)
		fastpkt_notify(
			notifier,
			"the clock of %s is off by %+.1f s, and its packets' times with it: check NTP on both hosts",
			id, (double)offset / NS_PER_S);
	estimate->has_warned = is_off;
}
