/* SPDX-License-Identifier: MIT */
#include "collect/live/live_hosts.h"

#include <fastpkt/reader.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t bucket_of(const char *id)
{
	size_t hash = 0;

	for (; *id; id++)
		hash = hash * 31 + (unsigned char)*id;
	return hash % HOST_BUCKETS;
}

struct live_host *fastpkt_live_hosts_find(const struct live_hosts *hosts, const char *id)
{
	struct live_host *host = hosts->buckets[bucket_of(id)];

	while (host && strcmp(host->id, id) != 0)
		host = host->next_in_bucket;
	return host;
}

struct live_host *fastpkt_live_hosts_add(struct live_hosts *hosts, const char *id,
					 uint32_t link_type)
{
	struct live_host *host = calloc(1, sizeof(*host)),
			 **bucket = &hosts->buckets[bucket_of(id)];

	if (!host)
		return NULL;
	snprintf(host->id, sizeof(host->id), "%s", id);
	host->shared_interface = (struct live_interface){ .host = host, .link_type = link_type };
	host->interfaces = &host->shared_interface;
	host->next = hosts->first;
	host->next_in_bucket = *bucket;
	hosts->first = *bucket = host;
	return host;
}

void fastpkt_live_hosts_release(struct live_hosts *hosts)
{
	for (struct live_host *host; (host = hosts->first); free(host)) {
		hosts->first = host->next;
		while (host->interfaces != &host->shared_interface) {
			struct live_interface *interface = host->interfaces;

			host->interfaces = interface->next;
			free(interface);
		}
	}
}

uint64_t fastpkt_live_host_advance(struct live_host *host, uint64_t run, uint64_t first,
				   uint64_t count)
{
	uint64_t next = first;
	uint32_t at = 0;

	while (at < host->run_count && host->runs[at].id != run)
		at++;
	if (at < host->run_count)
		next = host->runs[at].next;
	else if (host->run_count < REMEMBERED_RUNS)
		host->run_count++;
	else
		at--;
	memmove(host->runs + 1, host->runs, at * sizeof(*host->runs));
	host->runs[0] = (struct seen_run){ run, MAX(next, first + count) };
	return next;
}

static struct live_interface describe(const struct fastpkt_batch_info *batch,
				      const struct fastpkt_packet *packet)
{
	const char *name = fastpkt_packet_interface(packet);
	struct live_interface interface = { .link_type = packet->link_type };

	if (!name)
		name = packet->interface ? "" : batch->interface;
	for (size_t i = 0; name[i] && i < sizeof(interface.name) - 1; i++)
		interface.name[i] = (char)(name[i] < ' ' || name[i] > '~' ? '?' : name[i]);
	interface.number = *name ? 0 : packet->interface;
	return interface;
}

struct live_interface *fastpkt_live_host_interface(struct live_host *host,
						   const struct fastpkt_batch_info *batch,
						   const struct fastpkt_packet *packet)
{
	struct live_interface wanted = describe(batch, packet), *interface;

	for (interface = host->interfaces; interface->next; interface = interface->next)
		if (interface->link_type == wanted.link_type &&
		    interface->number == wanted.number && !strcmp(interface->name, wanted.name))
			return interface;
	interface = host->interface_count < MAX_HOST_INTERFACES ? malloc(sizeof(*interface)) : NULL;
	if (!interface)
		return &host->shared_interface;
	*interface = wanted;
	interface->host = host;
	interface->next = host->interfaces;
	host->interfaces = interface;
	host->interface_count++;
	return interface;
}

void fastpkt_live_hosts_want_statistics(struct live_hosts *hosts, struct live_interface *interface)
{
	if (interface->needs_statistics)
		return;
	interface->needs_statistics = true;
	interface->next_for_statistics = hosts->for_statistics;
	hosts->for_statistics = interface;
}

void fastpkt_live_count_missed(struct live_hosts *hosts, struct live_interface *interface,
			       enum miss_cause cause, uint64_t packets)
{
	struct live_counts *all[] = { &interface->counts, &interface->host->counts,
				      &hosts->counts };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		all[i]->missed[cause] = saturating_sum(all[i]->missed[cause], packets);
	fastpkt_live_hosts_want_statistics(hosts, interface);
}

void fastpkt_live_count_written(struct live_hosts *hosts, struct live_interface *interface,
				bool is_out_of_order)
{
	struct live_counts *all[] = { &interface->counts, &interface->host->counts,
				      &hosts->counts };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		all[i]->written++;
		all[i]->out_of_order += is_out_of_order;
	}
}
