/* SPDX-License-Identifier: MIT */
#include "collect/transport.h"

#include <stdlib.h>

#define MAINTENANCE_NS (250 * NS_PER_MS)

/* Deleting files can be slow, so it has a thread that no sender waits for. */
static void maintain(void *self)
{
	struct fastpkt_collector *collector = self;

	while (!flag_wait(&collector->run.supervisor.stop, clock_now() + MAINTENANCE_NS))
		collector->storage->calls->maintain(collector->storage);
}

static void supervise(void *self)
{
	struct fastpkt_collector *collector = self;
	const struct worker_task task = { "fastpkt-retain", maintain, collector, ANY_CPU };
	struct fastpkt_error failure;

	if (fastpkt_pool_spawn(&collector->run.workers, task, &failure))
		run_fail(&collector->run, &failure);
	else
		collector->transport->calls->run(collector->transport);
}

static const struct run_tasks tasks = { .supervise = supervise };

static int recall_host(void *collector, const char *id, const struct host_progress *progress,
		       struct fastpkt_error *error)
{
	struct host *host = fastpkt_collector_find(collector, id);

	if (!host)
		return FAIL(error, -E2BIG, "the directory has over %d hosts: move some away",
			    FASTPKT_MAX_HOSTS);
	fastpkt_host_show_progress(host, progress);
	return 0;
}

static int open_transport(struct fastpkt_collector *collector,
			  const struct fastpkt_collector_options *options,
			  struct fastpkt_error *error)
{
	if (options->source)
		return fastpkt_kafka_transport_open(collector, options, &collector->transport,
						    error);
	if (options->group || options->kafka_config)
		return FAIL(
			error, -EINVAL,
			"a group and a Kafka configuration are for reading from Kafka: give a source too, or leave them out");
	return fastpkt_tcp_transport_open(collector, options, &collector->transport, error);
}

static int set_up(struct fastpkt_collector *collector,
		  const struct fastpkt_collector_options *given, struct fastpkt_error *error)
{
	struct fastpkt_collector_options options;
	int result =
		READ_OPTIONS(&options, given, "fastpkt_collector_options", options.reserved, error);

	if (result)
		return result;
	if (!options.directory)
		return FAIL(error, -EINVAL, "there is nowhere to store packets: give a directory");
	collector->notifier = options.notifier;
	result = open_transport(collector, &options, error);
	if (!result)
		result = fastpkt_file_store_open(&options, recall_host, collector,
						 &collector->storage, error);
	return result ? result : collector->transport->calls->begin(collector->transport, error);
}

int fastpkt_collector_open(const struct fastpkt_collector_options *options,
			   struct fastpkt_collector **opened, struct fastpkt_error *error)
{
	struct fastpkt_collector *collector = calloc(1, sizeof(*collector));
	int result;

	*opened = NULL;
	if (!collector)
		return FAIL_NO_MEMORY(error);
	pthread_mutex_init(&collector->lock, NULL);
	result = fastpkt_run_open(&collector->run, &tasks, collector, error);
	if (!result)
		result = set_up(collector, options, error);
	if (result)
		fastpkt_collector_close(collector);
	else
		*opened = collector;
	return result;
}

const char *fastpkt_collector_address(const struct fastpkt_collector *collector)
{
	return collector->transport->address;
}

int fastpkt_collector_start(struct fastpkt_collector *collector, struct fastpkt_error *error)
{
	return fastpkt_run_start(&collector->run, NULL, 0, error);
}

int fastpkt_collector_wait(struct fastpkt_collector *collector, int timeout_ms,
			   struct fastpkt_error *error)
{
	return fastpkt_run_wait(&collector->run, timeout_ms, error);
}

void fastpkt_collector_stop(struct fastpkt_collector *collector)
{
	run_stop(&collector->run);
}

int fastpkt_collector_finish(struct fastpkt_collector *collector, struct fastpkt_error *error)
{
	int result = fastpkt_run_wait(&collector->run, 0, error);

	if (result > 0)
		return FAIL(error, -EBUSY,
			    "the collector still runs: stop it and wait for it first");
	return result ? result : collector->storage->calls->finish(collector->storage, error);
}

int fastpkt_collector_host(struct fastpkt_collector *collector, unsigned int index,
			   struct fastpkt_collector_host *host)
{
	struct fastpkt_collector_host shown;
	bool exists;

	pthread_mutex_lock(&collector->lock);
	exists = index < collector->host_count;
	if (exists) {
		shown = collector->hosts[index]->shown;
		shown.unassigned = collector->hosts[index]->is_unassigned;
	}
	pthread_mutex_unlock(&collector->lock);
	if (!exists)
		return -ENOENT;
	collector->storage->calls->describe_host(collector->storage, &shown);
	return fastpkt_sized_write(host, &shown, sizeof(shown));
}

int fastpkt_collector_stats(struct fastpkt_collector *collector,
			    struct fastpkt_collector_stats *given)
{
	struct fastpkt_collector_stats stats = { 0 };

	collector->storage->calls->describe(collector->storage, &stats);
	if (collector->transport->calls->describe)
		collector->transport->calls->describe(collector->transport, &stats);
	return fastpkt_sized_write(given, &stats, sizeof(stats));
}

void fastpkt_collector_close(struct fastpkt_collector *collector)
{
	if (!collector)
		return;
	fastpkt_run_close(&collector->run);
	if (collector->transport)
		collector->transport->calls->close(collector->transport);
	if (collector->storage)
		collector->storage->calls->close(collector->storage);
	for (uint32_t i = 0; i < collector->host_count; i++)
		free(collector->hosts[i]);
	pthread_mutex_destroy(&collector->lock);
	free(collector);
}

int fastpkt_key_create(const char *path, struct fastpkt_error *error)
{
	return fastpkt_security_create_key(path, error);
}
