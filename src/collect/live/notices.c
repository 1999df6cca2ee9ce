/* SPDX-License-Identifier: MIT */
#include "collect/live/notices.h"
#include "base/clock.h"

#include <fastpkt/decode.h>
#include <inttypes.h>

#define QUIET_NS (60 * NS_PER_S)
#define UNTIMELY_CAUSES "They came late, or its clock or the collector's is wrong"

static const char *name_of(uint32_t link_type)
{
	if (link_type == FASTPKT_LINK_ETHERNET)
		return "Ethernet";
	return fastpkt_link_type_name(link_type) ?: "unknown";
}

/* A missing reader and the sender's gaps have notices of their own. Returns whether it sent any. */
static bool notify_of_host(const struct live_state *state, const struct live_host *host,
			   const struct live_counts *counts, uint32_t link_type)
{
	const uint64_t *missed = counts->missed, *noticed = host->noticed.missed;
	bool overflowed = missed[MISS_OVERFLOW] > noticed[MISS_OVERFLOW];
	bool has_other_link = missed[MISS_LINK_TYPE] > noticed[MISS_LINK_TYPE];
	bool was_untimely = missed[MISS_ORDER] > noticed[MISS_ORDER];
	bool was_unsorted = counts->out_of_order > host->noticed.out_of_order;

	if (overflowed)
		fastpkt_notify(
			&state->notifier,
			"the live stream has missed %" PRIu64
			" packets of %s so far: its reader is too slow, or it needs more memory",
			missed[MISS_OVERFLOW], host->id);
	if (has_other_link)
		fastpkt_notify(
			&state->notifier,
			"the live stream has missed %" PRIu64
			" packets of %s so far: they have the link type %s, and the stream has %s. Capture on an interface of that type, or change the live stream's link type",
			missed[MISS_LINK_TYPE], host->id, name_of(link_type),
			name_of(state->options.link_type));
	if (was_untimely)
		fastpkt_notify(&state->notifier,
			       "the live stream has missed %" PRIu64
			       " packets of %s so far, to stay in time order. " UNTIMELY_CAUSES,
			       missed[MISS_ORDER], host->id);
	if (was_unsorted)
		fastpkt_notify(&state->notifier,
			       "the live stream has %" PRIu64
			       " packets of %s out of time order so far. " UNTIMELY_CAUSES
			       ", or the stream needs more memory",
			       counts->out_of_order, host->id);
	return overflowed || has_other_link || was_untimely || was_unsorted;
}

void fastpkt_live_notify(struct live_state *state)
{
	uint64_t now = clock_now();
	struct live_host *host;

	pthread_mutex_lock(&state->lock);
	host = state->hosts.first;
	pthread_mutex_unlock(&state->lock);
	for (; host; host = host->next) {
		struct live_counts counts;
		uint32_t link_type;

		if (now < host->quiet_until_ns)
			continue;
		pthread_mutex_lock(&state->lock);
		counts = host->counts;
		link_type = host->other_link_type;
		pthread_mutex_unlock(&state->lock);
		if (notify_of_host(state, host, &counts, link_type))
			host->quiet_until_ns = now + QUIET_NS;
		host->noticed = counts;
	}
}
