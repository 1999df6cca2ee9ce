/* SPDX-License-Identifier: MIT */
/* The collector's table of hosts. */
#include "collect/collector.h"

#include <stdio.h>
#include <stdlib.h>

struct host *fastpkt_collector_find(struct fastpkt_collector *collector, const char *id)
{
	struct host *host;

	for (uint32_t i = 0; i < collector->host_count; i++)
		if (!strcmp(collector->hosts[i]->shown.id, id))
			return collector->hosts[i];
	host = collector->host_count < FASTPKT_MAX_HOSTS ? calloc(1, sizeof(*host)) : NULL;
	if (!host)
		return NULL;
	snprintf(host->shown.id, sizeof(host->shown.id), "%s", id);
	collector->hosts[collector->host_count++] = host;
	return host;
}

void fastpkt_host_show_progress(struct host *host, const struct host_progress *progress)
{
	host->progress = *progress;
	host->shown.packets = progress->packets;
	host->shown.bytes = progress->bytes;
	host->shown.gaps = progress->gaps;
	host->shown.missing = progress->missing;
	host->shown.elsewhere = progress->elsewhere;
	host->shown.unfinished = progress_is_unfinished(progress);
}
