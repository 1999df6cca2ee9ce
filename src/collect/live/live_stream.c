/* SPDX-License-Identifier: MIT */
#include "collect/collector.h"
#include "collect/live/admission.h"
#include "collect/live/writer.h"

#define DEFAULT_DELAY_NS (2 * NS_PER_S)
#define MAX_DELAY_NS (3600 * NS_PER_S)
#define DEFAULT_MEMORY_BYTES 256000000
#define MIN_MEMORY_BYTES 2000000

struct fastpkt_live_stream {
	struct live_state state;
	struct live_writer writer;
};

static int read_options(struct fastpkt_live_stream_options *options,
			const struct fastpkt_live_stream_options *given,
			struct fastpkt_error *error)
{
	int result = READ_OPTIONS(options, given, "fastpkt_live_stream_options", options->reserved,
				  error);

	if (result)
		return result;
	options->delay_ns = options->delay_ns ?: DEFAULT_DELAY_NS;
	options->memory_bytes = options->memory_bytes ?: DEFAULT_MEMORY_BYTES;
	options->link_type = options->link_type ?: FASTPKT_LINK_ETHERNET;
	if (!options->path)
		return FAIL(error, -EINVAL, "the live stream has nowhere to go: give a path");
	if (options->delay_ns > MAX_DELAY_NS)
		return FAIL(error, -EINVAL,
			    "the live stream's delay is too long: give at most 1 hour");
	if (options->memory_bytes < MIN_MEMORY_BYTES)
		return FAIL(error, -EINVAL,
			    "the live stream has too little memory: give at least 2 MB");
	if (options->link_type > UINT16_MAX)
		return FAIL(error, -EINVAL, "the live stream's link type is no LINKTYPE_ value");
	return 0;
}

static int set_up(struct fastpkt_live_stream *stream,
		  const struct fastpkt_live_stream_options *options, struct fastpkt_error *error)
{
	struct live_state *state = &stream->state;
	struct live_writer *writer = &stream->writer;
	const struct worker_task task = { "fastpkt-live", fastpkt_live_writer_run, writer,
					  ANY_CPU };
	int result = fastpkt_pool_open(&writer->pool, error);

	pthread_mutex_init(&state->lock, NULL);
	writer->state = writer->buffer.state = state;
	writer->buffer.section.options = &state->options;
	writer->destination.fd = -1;
	state->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (!result && state->wake_fd < 0)
		result = FAIL_NO_DESCRIPTORS(error);
	if (!result)
		result = read_options(&state->options, options, error);
	if (!result)
		result = fastpkt_destination_open(&writer->destination, state->options.path, error);
	if (result)
		return result;
	state->options.path = NULL; /* It is the caller's. */
	state->queue.limit_bytes = state->options.memory_bytes;
	if (writer->destination.fd >= 0)
		fastpkt_live_buffer_begin(&writer->buffer);
	else
		fastpkt_notify(&state->notifier,
			       "the live stream begins when a reader opens %.160s",
			       writer->destination.name);
	return fastpkt_pool_spawn(&writer->pool, task, error);
}

int fastpkt_live_stream_open(struct fastpkt_collector *collector,
			     const struct fastpkt_live_stream_options *options,
			     struct fastpkt_live_stream **stream, struct fastpkt_error *error)
{
	struct fastpkt_live_stream *opened;
	int result;

	*stream = NULL;
	if (collector->run.has_started || collector->tap.take)
		return FAIL(error, -EALREADY,
			    "a collector takes one live stream, and only before it is started");
	opened = calloc(1, sizeof(*opened));
	if (!opened)
		return FAIL_NO_MEMORY(error);
	opened->state.notifier = collector->notifier;
	result = set_up(opened, options, error);
	if (result) {
		fastpkt_live_stream_close(opened);
		return result;
	}
	collector->tap = (struct packet_tap){ fastpkt_live_admit, &opened->state };
	*stream = opened;
	return 0;
}

int fastpkt_live_stream_stats(struct fastpkt_live_stream *stream, const char *id,
			      struct fastpkt_live_stream_stats *stats)
{
	struct live_state *state = &stream->state;
	struct fastpkt_live_stream_stats read;
	struct live_counts counts = { 0 };
	const struct live_host *host;
	bool has_reader;

	pthread_mutex_lock(&state->lock);
	host = id ? fastpkt_live_hosts_find(&state->hosts, id) : NULL;
	if (host || !id)
		counts = host ? host->counts : state->hosts.counts;
	has_reader = state->has_reader;
	pthread_mutex_unlock(&state->lock);
	read = (struct fastpkt_live_stream_stats){
		.written = counts.written,
		.out_of_order = counts.out_of_order,
		.waiting = counts.waiting,
		.missed = live_counts_missed(&counts),
		.missed_overflow = counts.missed[MISS_OVERFLOW],
		.missed_no_reader = counts.missed[MISS_NO_READER],
		.missed_link_type = counts.missed[MISS_LINK_TYPE],
		.missed_order = counts.missed[MISS_ORDER],
		.missed_upstream = counts.missed[MISS_UPSTREAM],
		.has_reader = has_reader,
	};
	return fastpkt_sized_write(stats, &read, sizeof(read));
}

int fastpkt_live_stream_finish(struct fastpkt_live_stream *stream, struct fastpkt_error *error)
{
	const struct fastpkt_error *failure = &stream->writer.failure;

	fastpkt_pool_join(&stream->writer.pool);
	return failure->code ? FAIL_LIKE(error, failure->code, failure) : 0;
}

void fastpkt_live_stream_close(struct fastpkt_live_stream *stream)
{
	if (!stream || pool_is_inherited(&stream->writer.pool))
		return;
	fastpkt_pool_close(&stream->writer.pool);
	fastpkt_destination_release(&stream->writer.destination);
	fastpkt_live_queue_release(&stream->state.queue);
	fastpkt_live_hosts_release(&stream->state.hosts);
	if (stream->state.wake_fd >= 0)
		close(stream->state.wake_fd);
	pthread_mutex_destroy(&stream->state.lock);
	free(stream);
}
