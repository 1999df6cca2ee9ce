/* SPDX-License-Identifier: MIT */
#include "collect/kafka/open_hosts.h"
#include "collect/id_hash.h"
#include "ship/kafka_message.h"

#include <inttypes.h>
#include <sys/resource.h>

/* A host keeps its folder, its state and its capture file open, and at times one file more. */
#define DESCRIPTORS_PER_HOST 4
#define OTHER_DESCRIPTORS 128

uint64_t fastpkt_open_hosts_limit(void)
{
	struct rlimit files = { RLIM_INFINITY, RLIM_INFINITY };

	getrlimit(RLIMIT_NOFILE, &files);
	return subtract_or_zero(files.rlim_cur, OTHER_DESCRIPTORS) / DESCRIPTORS_PER_HOST;
}

static bool is_crowded(const struct consumer *consumer)
{
	return counter_read(&consumer->open_host_count) > consumer->host_limit;
}

static int ask_for_room(struct open_hosts *hosts)
{
	__atomic_store_n(&hosts->is_wanted, true, __ATOMIC_RELAXED);
	return -EINPROGRESS;
}

static void count_opened(struct consumer *consumer)
{
	if (__atomic_add_fetch(&consumer->open_host_count, 1, __ATOMIC_RELAXED) >
		    consumer->host_limit &&
	    !__atomic_exchange_n(&consumer->has_reported_crowding, true, __ATOMIC_RELAXED))
		fastpkt_notify(
			consumer_notifier(consumer),
			"the limit on open files has room for only %" PRIu64
			" hosts at once, so the hosts take turns, which is slow and makes many small files: raise `ulimit -n` or LimitNOFILE to %d for each host, plus %d",
			consumer->host_limit, DESCRIPTORS_PER_HOST, OTHER_DESCRIPTORS);
}

struct open_host *fastpkt_open_hosts_find(const struct open_hosts *hosts, const char *id)
{
	struct open_host *host = hosts->buckets[hash_of_id(id) % HOST_BUCKETS];

	while (host && strcmp(host->writer.host->shown.id, id) != 0)
		host = host->next_in_bucket;
	return host;
}

void fastpkt_open_hosts_recall(const struct open_hosts *hosts, const char *id,
			       struct host_progress *progress)
{
	struct fastpkt_collector *collector = hosts->consumer->collector;
	const struct host *host;

	pthread_mutex_lock(&collector->lock);
	host = fastpkt_collector_find(collector, id);
	*progress = host ? host->progress : (struct host_progress){ 0 };
	pthread_mutex_unlock(&collector->lock);
}

static int claim(struct open_host *host, const char *id, struct fastpkt_error *error)
{
	struct fastpkt_collector *collector = host->writer.collector;
	struct open_host *owner = NULL;
	struct host *known;

	pthread_mutex_lock(&collector->lock);
	known = fastpkt_collector_find(collector, id);
	if (known && known->owner) {
		owner = known->owner;
		owner->is_wanted = true;
		__atomic_store_n(&owner->set->is_wanted, true, __ATOMIC_RELAXED);
	} else if (known) {
		known->owner = host;
		host->writer.host = known;
	}
	pthread_mutex_unlock(&collector->lock);
	if (!known)
		return FAIL(
			error, -E2BIG,
			"there is no room for %s, since the directory has %d hosts: move some away, and start the collector again",
			id, FASTPKT_MAX_HOSTS);
	return owner ? -EINPROGRESS : 0;
}

static void release(struct open_host *host)
{
	struct fastpkt_collector *collector = host->writer.collector;
	struct fastpkt_collector_host *shown = &host->writer.host->shown;

	fastpkt_host_writer_close(&host->writer);
	pthread_mutex_lock(&collector->lock);
	shown->storage_failed |= host->writer.intake.storage_failed;
	host->writer.host->is_unassigned = host->failure.code == -EWOULDBLOCK;
	shown->connected = false;
	if (!shown->unfinished)
		shown->backlog = shown->lag_ns = 0;
	host->writer.host->owner = NULL;
	pthread_mutex_unlock(&collector->lock);
	host->is_closed = true;
}

static void link_host(struct open_hosts *hosts, struct open_host *host)
{
	struct open_host **bucket =
		&hosts->buckets[hash_of_id(host->writer.host->shown.id) % HOST_BUCKETS];

	host->next_in_bucket = *bucket;
	*bucket = host;
}

static int open_claimed(struct open_hosts *hosts, struct open_host *host,
			struct fastpkt_error *error)
{
	struct host_writer *writer = &host->writer;
	int result = fastpkt_host_writer_open(writer, error);

	if (!result && !array_append(&hosts->list, &host, sizeof(struct open_host *)))
		result = FAIL_NO_MEMORY(error);
	if (result) {
		host->failure.code = result;
		release(host);
		return result;
	}
	writer->intake.is_shared = true;
	count_opened(hosts->consumer);
	link_host(hosts, host);
	pthread_mutex_lock(&writer->collector->lock);
	writer->host->is_unassigned = false;
	writer->heard_at_ns = writer->host->shown.heard_at_ns;
	pthread_mutex_unlock(&writer->collector->lock);
	return 0;
}

int fastpkt_open_hosts_add(struct open_hosts *hosts, const char *id, struct open_host **added,
			   struct fastpkt_error *error)
{
	struct open_host *host;
	int result;

	if (hosts->list.count && is_crowded(hosts->consumer))
		return ask_for_room(hosts);
	host = calloc(1, sizeof(*host));
	if (!host)
		return FAIL_NO_MEMORY(error);
	host->set = hosts;
	host->writer.collector = hosts->consumer->collector;
	result = claim(host, id, error) ?: open_claimed(hosts, host, error);
	if (result)
		free(host);
	else
		*added = host;
	return result;
}

static bool has_finished(const struct open_host *host)
{
	const struct host_progress *progress = &host->writer.intake.progress;
	uint64_t current = host->writer.heartbeat.run;

	/* What has ended may be an earlier run from the spool of a sender that goes on. */
	return progress->run_count && progress->runs[0].flags & RUN_ENDED &&
	       (!current || current == progress->runs[0].id);
}

static bool is_wanted(struct open_host *host)
{
	bool wanted;

	pthread_mutex_lock(&host->writer.collector->lock);
	wanted = host->is_wanted;
	pthread_mutex_unlock(&host->writer.collector->lock);
	return wanted;
}

static void commit_host(void *self, size_t index)
{
	const struct open_hosts *hosts = self;
	struct open_host *host = ((struct open_host **)hosts->list.items)[index];
	struct host_writer *writer = &host->writer;
	const char *id = writer->intake.id;
	uint64_t now = clock_now();
	bool is_quiet = now > host->read_ns + KAFKA_SILENCE_NS;
	bool is_over = !host->failure.code && has_finished(host);

	writer->is_connected = host->alive_ns && now <= host->alive_ns + KAFKA_SILENCE_NS;
	if (!host->failure.code)
		fastpkt_host_writer_commit(writer, &host->failure);
	if (!host->failure.code && !is_over && !is_quiet && !hosts->is_ending &&
	    !hosts->is_crowded && !is_wanted(host))
		return;
	release(host);
	if (is_over && !host->failure.code)
		fastpkt_notify(&writer->collector->notifier, "%s has finished", id);
	else if (is_quiet && host->alive_ns)
		fastpkt_notify(&writer->collector->notifier,
			       "%s is disconnected: nothing of it has been read for %u s", id,
			       (unsigned int)(KAFKA_SILENCE_NS / NS_PER_S));
}

int fastpkt_open_hosts_commit(struct open_hosts *hosts, struct fastpkt_error *error)
{
	struct open_host **list = hosts->list.items;
	size_t kept = 0;
	int result = 0;

	__atomic_store_n(&hosts->is_wanted, false, __ATOMIC_RELAXED);
	hosts->is_crowded = is_crowded(hosts->consumer);
	fastpkt_sync_pool_run(&hosts->consumer->syncs, commit_host, hosts, hosts->list.count);
	memset(hosts->buckets, 0, sizeof(hosts->buckets));
	for (size_t i = 0; i < hosts->list.count; i++) {
		struct open_host *host = list[i];

		if (host->failure.code && (!result || result == -ESTALE)) {
			*error = host->failure;
			result = error->code;
		}
		if (host->is_closed) {
			free(host);
		} else {
			link_host(hosts, host);
			list[kept++] = host;
		}
	}
	__atomic_fetch_sub(&hosts->consumer->open_host_count, hosts->list.count - kept,
			   __ATOMIC_RELAXED);
	hosts->list.count = kept;
	return result;
}
