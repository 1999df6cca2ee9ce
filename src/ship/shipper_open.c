/* SPDX-License-Identifier: MIT */
/* A shipper's options, and the choice of its transport. */
#include "base/random.h"
#include "kafka/address.h"
#include "ship/shipper.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_MEMORY_BYTES (UINT64_C(64) << 20)
#define DEFAULT_SPOOL_BYTES (UINT64_C(1) << 30)
#define LEAST_BYTES 1000000

static int open_transport(struct fastpkt_shipper *shipper, struct fastpkt_error *error)
{
	const struct fastpkt_shipper_options *options = &shipper->options;
	const char *const *fallbacks = options->fallback_collectors;
	bool has_kafka = is_kafka_address(options->collector);
	int result;

	for (size_t i = 0; fallbacks && fallbacks[i]; i++)
		has_kafka |= is_kafka_address(fallbacks[i]);
	if (has_kafka && fallbacks && *fallbacks)
		return FAIL(
			error, -EINVAL,
			"Kafka cannot be one of several destinations, because its brokers already stand in for each other: list them as kafka://BROKER,BROKER/TOPIC, and give nothing else");
	/* The message for a collector's address would quote any password in it. */
	if (!has_kafka && strstr(options->collector, "://"))
		return FAIL(
			error, -EINVAL,
			"the destination has an unknown scheme: write HOST:PORT for a collector, or kafka://BROKER/TOPIC");
	if (!has_kafka && options->kafka_config)
		return FAIL(
			error, -EINVAL,
			"Kafka's properties are of no use with a collector: leave them out, or send to kafka://BROKER/TOPIC");
	shipper->exclusion.notifier = &options->notifier;
	shipper->exclusion.lock = &shipper->lock;
	shipper->exclusion.run = shipper->info.run;
	result = has_kafka ? fastpkt_ship_kafka_open(shipper, &shipper->transport, error)
			   : fastpkt_ship_tcp_open(shipper, &shipper->transport, error);
	if (!result)
		result = fastpkt_exclusion_write(&shipper->exclusion, error);
	return result;
}

static int name_run(struct fastpkt_shipper *shipper, struct fastpkt_error *error)
{
	const struct fastpkt_shipper_options *options = &shipper->options;
	struct fastpkt_batch_info *info = &shipper->info;
	char host_name[HOST_NAME_MAX + 1] = "";
	const char *id = options->id ? options->id : host_name;

	gethostname(host_name, sizeof(host_name));
	info->struct_size = sizeof(*info);
	if (fastpkt_random_fill(&info->run, sizeof(info->run)))
		return FAIL(error, -EIO, "the kernel gives no random numbers: allow getrandom()");
	/* One that is too long fills the field, and is refused. */
	memcpy(info->id, id, strnlen(id, sizeof(info->id)));
	snprintf(info->interface, sizeof(info->interface), "%s",
		 options->interface ? options->interface : "");
	return fastpkt_batch_begin(&shipper->cursor, info, shipper->filling,
				   sizeof(shipper->filling), error);
}

static int take_options(struct fastpkt_shipper *shipper,
			const struct fastpkt_shipper_options *given, struct fastpkt_error *error)
{
	struct fastpkt_shipper_options options;
	int result = READ_OPTIONS(&options, given, "fastpkt_shipper_options",
				  options.reserved | options.reserved2, error);

	if (result)
		return result;
	if (!options.collector)
		return FAIL(error, -EINVAL, "there is no collector to send to: give its HOST:PORT");
	if (options.codec > FASTPKT_BATCH_LZ4)
		return FAIL(error, -EINVAL,
			    "there is no codec %u: choose one from enum fastpkt_batch_codec",
			    options.codec);
	if (options.compress && !options.codec)
		options.codec = FASTPKT_BATCH_ZSTD;
	options.memory_bytes = options.memory_bytes ? options.memory_bytes : DEFAULT_MEMORY_BYTES;
	options.spool_bytes = options.spool_bytes ? options.spool_bytes : DEFAULT_SPOOL_BYTES;
	if (MIN(options.memory_bytes, options.spool_bytes) < LEAST_BYTES)
		return FAIL(error, -EINVAL,
			    "%" PRIu64 " bytes are too little room for batches: give 1 MB or more",
			    MIN(options.memory_bytes, options.spool_bytes));
	shipper->options = options;
	shipper->options.collector = strdup(options.collector);
	shipper->options.spool = options.spool ? strdup(options.spool) : NULL;
	if (!shipper->options.collector || !options.spool != !shipper->options.spool)
		return FAIL_NO_MEMORY(error);
	return 0;
}

int fastpkt_shipper_open(const struct fastpkt_shipper_options *options,
			 struct fastpkt_shipper **opened, struct fastpkt_error *error)
{
	struct fastpkt_shipper *shipper = calloc(1, sizeof(*shipper));
	int result;

	*opened = NULL;
	if (!shipper)
		return FAIL_NO_MEMORY(error);
	pthread_mutex_init(&shipper->lock, NULL);
	pthread_cond_init(&shipper->changed, NULL);
	fastpkt_backlog_init(&shipper->backlog);
	shipper->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	shipper->spill_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	result = fastpkt_pool_open(&shipper->pool, error);
	if (shipper->wake_fd < 0 || shipper->spill_fd < 0)
		result = FAIL_NO_DESCRIPTORS(error);
	if (!result)
		result = take_options(shipper, options, error);
	if (!result)
		result = name_run(shipper, error);
	if (!result)
		result = open_transport(shipper, error);
	if (result)
		fastpkt_shipper_close(shipper);
	else
		*opened = shipper;
	return result;
}

const char *fastpkt_shipper_exclusion(const struct fastpkt_shipper *shipper)
{
	return shipper->exclusion.expression;
}

void fastpkt_shipper_close(struct fastpkt_shipper *shipper)
{
	if (!shipper)
		return;
	if (shipper->is_running) {
		fastpkt_shipper_stop(shipper);
		fastpkt_shipper_stop(shipper);
		fastpkt_shipper_finish(shipper, NULL);
	}
	if (shipper->transport)
		shipper->transport->calls->close(shipper->transport);
	fastpkt_backlog_free(&shipper->backlog);
	fastpkt_pool_close(&shipper->pool);
	if (shipper->wake_fd >= 0)
		close(shipper->wake_fd);
	if (shipper->spill_fd >= 0)
		close(shipper->spill_fd);
	pthread_cond_destroy(&shipper->changed);
	pthread_mutex_destroy(&shipper->lock);
	fastpkt_exclusion_free(&shipper->exclusion);
	free((char *)shipper->options.collector);
	free((char *)shipper->options.spool);
	free(shipper);
}
