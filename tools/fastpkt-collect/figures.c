/* SPDX-License-Identifier: MIT */
/* Takes the library's figures, from which the text, the JSON and the metrics are made. */
#include "collect.h"

#include <sys/param.h>

static void read_live(struct fastpkt_live_stream *stream, const char *id,
		      struct fastpkt_live_stream_stats *stats)
{
	if (!stream)
		return;
	stats->struct_size = sizeof(*stats);
	fastpkt_live_stream_stats(stream, id, stats);
}

void view_refresh(struct view *view, struct fastpkt_collector *collector,
		  struct fastpkt_live_stream *stream, uint64_t elapsed_ns)
{
	struct fastpkt_collector_host host = { .struct_size = sizeof(host) };
	unsigned int i = 0;

	for (; i < FASTPKT_MAX_HOSTS && !fastpkt_collector_host(collector, i, &host); i++) {
		/* The count falls if stored packets are found to be lost. */
		view->pps[i] = per_second(host.packets - MIN(view->hosts[i].packets, host.packets),
					  elapsed_ns - view->elapsed_ns);
		view->hosts[i] = host;
		read_live(stream, host.id, &view->live_hosts[i]);
	}
	view->count = i;
	view->elapsed_ns = elapsed_ns;
	view->stats.struct_size = sizeof(view->stats);
	fastpkt_collector_stats(collector, &view->stats);
	read_live(stream, NULL, &view->live);
}

uint64_t view_sum(const struct view *view, size_t offset)
{
	uint64_t sum = 0, count;

	for (unsigned int i = 0; i < view->count; i++) {
		memcpy(&count, (const char *)&view->hosts[i] + offset, sizeof(count));
		sum += count;
	}
	return sum;
}

const char *state_of(const struct fastpkt_collector_host *host)
{
	if (host->storage_failed)
		return "not_stored";
	if (host->unassigned)
		return "unassigned";
	if (host->connected)
		return "connected";
	return host->unfinished ? "away" : "finished";
}

struct misses misses_of(const struct fastpkt_live_stream_stats *stats)
{
	return (struct misses){ {
		{ "overflow", "for lack of room", stats->missed_overflow },
		{ "no_reader", "without a reader", stats->missed_no_reader },
		{ "link_type", "of another link type", stats->missed_link_type },
		{ "order", "to keep the order", stats->missed_order },
		{ "upstream", "never received", stats->missed_upstream },
	} };
}
