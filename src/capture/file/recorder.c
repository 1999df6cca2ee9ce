/* SPDX-License-Identifier: MIT */
/* The recorder's calls, and its timers. */
#include "base/clock.h"
#include "burst.h"
#include "next_name.h"
#include "recorder_options.h"
#include "rotation.h"
#include "write_queue.h"

#include <inttypes.h>
#include <stdlib.h>

#define FILE_FLUSH_NS NS_PER_S
#define PIPE_FLUSH_NS (100 * NS_PER_MS)
/* A record may be kept back once, so it waits for twice as long at most. */
#define QUEUE_SEND_NS (250 * NS_PER_MS)

static void lock(const struct fastpkt_recorder *recorder)
{
	if (recorder->options.writer_thread)
		pthread_mutex_lock((pthread_mutex_t *)&recorder->lock);
}

static void unlock(const struct fastpkt_recorder *recorder)
{
	if (recorder->options.writer_thread)
		pthread_mutex_unlock((pthread_mutex_t *)&recorder->lock);
}

/* Keeps the first failure. Its words are already in recorder->cause. */
static int result(struct fastpkt_recorder *recorder, int code, struct fastpkt_error *error)
{
	if (code < 0 && !recorder->failure)
		recorder->failure = code;
	if (!recorder->failure)
		return code;
	if (error)
		*error = recorder->cause;
	return recorder->failure;
}

/* Without a link type, the header has to wait for a record. */
static int write_header(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	return recorder->options.link_type ? fastpkt_encoder_header(&recorder->encoder, error) : 0;
}

/* The differences of times also come out large when the clock has been set back. */
static bool period_is_over(const struct fastpkt_recorder *recorder, uint64_t now)
{
	return recorder->options.period_ns &&
	       now - recorder->period_start_ns >= recorder->options.period_ns;
}

static bool flush_is_due(const struct fastpkt_recorder *recorder, uint64_t now)
{
	return now - recorder->flushed_ns >=
	       (recorder->output.writer.regular ? FILE_FLUSH_NS : PIPE_FLUSH_NS);
}

/* Chunks that fill up put this off, so that under load every write is a direct one. */
static bool send_is_due(const struct output *output, uint64_t now)
{
	return output->uses_queue && now - output->sent_ns >= QUEUE_SEND_NS;
}

static int tend_queue(struct output *output, uint64_t now, struct fastpkt_error *error)
{
	if (!send_is_due(output, now))
		return fastpkt_output_has_news(output) ? fastpkt_output_collect(output, error) : 0;
	output->sent_ns = now;
	return fastpkt_output_send(output, error);
}

/* Only closed files are deleted, so on a quiet link the open file must not keep packets for ever.
 */
static bool holds_old_packets(const struct fastpkt_recorder *recorder)
{
	const struct fastpkt_recorder_options *options = &recorder->options;

	return options->max_age_ns && recorder->has_packets &&
	       (!options->period_ns || options->period_ns > options->max_age_ns) &&
	       clock_read(CLOCK_BOOTTIME) - recorder->first_packet_ns >= options->max_age_ns;
}

static int run_timers(struct fastpkt_recorder *recorder, bool idle, struct fastpkt_error *error)
{
	struct output *output = &recorder->output;
	/* The coarse clock is cheap enough for a caller that brings one packet at a time. */
	uint64_t now = clock_read(CLOCK_REALTIME_COARSE);
	bool is_due = flush_is_due(recorder, now);
	int code = 0;

	if (is_due) {
		recorder->flushed_ns = now;
		fastpkt_archive_maintain(&recorder->archive);
	}
	if (period_is_over(recorder, now))
		return fastpkt_rotation_end_period(recorder, now, error);
	if (is_due && holds_old_packets(recorder))
		return fastpkt_rotation_next_file(recorder, error);
	if (is_due && idle)
		code = write_header(recorder, error);
	if (code)
		return code;
	if (output->uses_queue && !recorder->options.unbuffered)
		return tend_queue(output, now, error);
	if (is_due || recorder->options.unbuffered || (idle && !output->writer.regular))
		return fastpkt_output_drain(output, error);
	return 0;
}

/* A file can do without names and secrets, but not without its interfaces. */
static int check_context(const struct fastpkt_recorder *recorder, const struct context *context,
			 struct fastpkt_error *error)
{
	uint64_t needed = 2 * (uint64_t)(context->size - context->extras_size);
	uint64_t disk = recorder->options.max_disk_bytes;

	if (!disk || needed <= disk)
		return 0;
	return FAIL_BECAUSE(
		error, -EFBIG, FASTPKT_REASON_DISK_LIMIT,
		"the input's interfaces, which each file repeats, take over half of the limit "
		"on disk use: raise it well above %" PRIu64 " bytes, or write pcap",
		needed);
}

static int write_record(struct fastpkt_recorder *recorder, const struct fastpkt_packet *packet,
			struct fastpkt_error *error)
{
	const struct fastpkt_origin *origin = packet->origin;

	if (origin && origin->block && !recorder->encoder.pcapng)
		fastpkt_omissions_note(&recorder->omissions, packet);
	else if (origin && origin->in_context && check_context(recorder, origin->context, error))
		return -EFBIG;
	/* As in tcpdump, a file overshoots by one record. */
	if (unlikely(output_size(&recorder->output) > recorder->size_limit)) {
		int code = fastpkt_rotation_pass_size(recorder, packet, error);

		if (code)
			return code;
	}
	if (unlikely(!recorder->has_packets) && packet->data) {
		recorder->has_packets = true;
		recorder->first_packet_ns = clock_read(CLOCK_BOOTTIME);
		fastpkt_rotation_note_first_packet(recorder, packet_mark(packet->time_ns));
	}
	return fastpkt_encoder_record(&recorder->encoder, packet, error);
}

static void count_as_lost(struct fastpkt_recorder *recorder, const struct fastpkt_packet *packets,
			  unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		recorder->output.lost += packets[i].data != NULL;
}

ALWAYS_INLINE int write_records(struct fastpkt_recorder *recorder,
				const struct fastpkt_packet *packets, unsigned int count,
				struct fastpkt_error *error)
{
	int code = recorder->failure;
	unsigned int i = 0;

	if (unlikely(recorder->done)) {
		/* A thread cannot know that another one has just filled the last file. */
		if (recorder->options.writer_thread)
			count_as_lost(recorder, packets, count);
		return result(recorder, 1, error);
	}
	while (likely(!code) && i < count) {
		code = write_record(recorder, &packets[i], &recorder->cause);
		i += !code;
		if (likely(!code) && i < count && recorder->has_packets)
			i += fastpkt_encoder_follow(&recorder->encoder, packets + i, count - i,
						    recorder->size_limit);
	}
	if (likely(!code))
		code = run_timers(recorder, !count, &recorder->cause);
	else
		count_as_lost(recorder, packets + i, count - i);
	return result(recorder, code, error);
}

/* Whether the burst needs nothing but room in the buffer. If it fails, that is the recorder's. */
static bool prepare_burst(struct fastpkt_recorder *recorder, struct burst *burst)
{
	struct output *output = &recorder->output;
	uint64_t now = clock_read(CLOCK_REALTIME_COARSE);
	int code;

	if (recorder->failure || recorder->done || !recorder->has_packets || !output->uses_queue ||
	    recorder->options.unbuffered || period_is_over(recorder, now) ||
	    flush_is_due(recorder, now) || burst->size > output->chunk->capacity / 2 ||
	    !fastpkt_encoder_place(&recorder->encoder, burst))
		return false;
	code = tend_queue(output, now, &recorder->cause)
		       ?: output_reserve(output, burst->size, &recorder->cause);
	return !result(recorder, code, NULL) &&
	       output_size(output) + burst->size <= recorder->size_limit;
}

/* Only the claim of room is made under the lock, so several threads copy packets at once. */
static NEVER_INLINE int write_shared(struct fastpkt_recorder *recorder,
				     const struct fastpkt_packet *packets, unsigned int count,
				     struct fastpkt_error *error)
{
	struct burst burst = fastpkt_encoder_measure(&recorder->encoder, packets, count);
	struct output *output = &recorder->output;
	bool is_claimed, wakes;
	struct records claimed;
	int code = 0;

	lock(recorder);
	output->defers_waking = true;
	is_claimed = prepare_burst(recorder, &burst);
	wakes = output->owes_waking;
	output->defers_waking = output->owes_waking = false;
	if (is_claimed)
		claimed = output_claim(output, burst.size, count);
	else
		code = write_records(recorder, packets, count, error);
	unlock(recorder);
	if (is_claimed) {
		fastpkt_encoder_fill(&recorder->encoder, &burst, &claimed);
		output_end_claim(output);
	}
	if (wakes)
		fastpkt_write_queue_wake(output->queue);
	return code;
}

int fastpkt_recorder_write(struct fastpkt_recorder *recorder, const struct fastpkt_packet *packets,
			   unsigned int count, struct fastpkt_error *error)
{
	return recorder->options.writer_thread ? write_shared(recorder, packets, count, error)
					       : write_records(recorder, packets, count, error);
}

int fastpkt_recorder_write_annotated(struct fastpkt_recorder *recorder,
				     const struct fastpkt_packet *packet,
				     const struct fastpkt_annotation *annotation,
				     struct fastpkt_error *error)
{
	struct fastpkt_annotation ours;
	int code = fastpkt_sized_read(&ours, sizeof(ours), annotation, "fastpkt_annotation", error);

	if (code)
		return code;
	if (!recorder->encoder.pcapng)
		return FAIL(error, -EINVAL, "pcap holds no verdicts or comments: write pcapng");
	lock(recorder);
	recorder->encoder.annotation = &ours;
	code = write_records(recorder, packet, 1, error);
	recorder->encoder.annotation = NULL;
	unlock(recorder);
	return code;
}

void fastpkt_recorder_note_drops(struct fastpkt_recorder *recorder,
				 const struct fastpkt_recorder_drops *drops)
{
	lock(recorder);
	recorder->drops = *drops;
	recorder->drops_known = true;
	unlock(recorder);
}

int fastpkt_recorder_note_interface_drops(struct fastpkt_recorder *recorder, uint32_t number,
					  const struct fastpkt_recorder_drops *drops)
{
	if (number >= recorder->encoder.noted_count)
		return -ENOENT;
	lock(recorder);
	recorder->encoder.noted[number].drops = *drops;
	recorder->drops_known = true;
	unlock(recorder);
	return 0;
}

int fastpkt_recorder_flush(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	int code = 0;

	lock(recorder);
	if (!recorder->failure && !recorder->done)
		code = write_header(recorder, &recorder->cause)
			       ?: fastpkt_output_drain(&recorder->output, &recorder->cause);
	code = result(recorder, code, error);
	unlock(recorder);
	return code;
}

int fastpkt_recorder_finish(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	int code = fastpkt_rotation_close(recorder, recorder->failure ? NULL : &recorder->cause);

	fastpkt_omissions_report(&recorder->omissions, &recorder->options.notifier,
				 recorder->output.name,
				 "pcap holds only packets, so write pcapng to keep the rest");
	recorder->omissions = (struct omissions){ 0 };
	recorder->done = true;
	code = result(recorder, code, error);
	if (fastpkt_archive_reap(&recorder->archive, true) && !code)
		return FAIL(
			error, -EINTR,
			"a signal came while waiting for %s, which still runs: let it end before "
			"using the last files",
			recorder->options.hook);
	fastpkt_archive_maintain(&recorder->archive);
	fastpkt_archive_make_room(&recorder->archive, 0);
	return code;
}

int fastpkt_recorder_stats(const struct fastpkt_recorder *recorder,
			   struct fastpkt_recorder_stats *stats)
{
	struct fastpkt_recorder_stats ours;

	lock(recorder);
	ours = (struct fastpkt_recorder_stats){
		.struct_size = sizeof(ours),
		.written = recorder->output.written,
		.lost = recorder->output.lost,
		.files = recorder->files,
		.orphaned = recorder->orphaned,
		.open_path = recorder->output.fd < 0 || is_standard_output(&recorder->options)
				     ? NULL
				     : recorder->path,
	};
	unlock(recorder);
	return fastpkt_sized_write(stats, &ours, sizeof(ours));
}

static int set_up(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	const struct fastpkt_recorder_options *options = &recorder->options;
	struct output *output = &recorder->output;
	uint64_t now = clock_read(CLOCK_REALTIME_COARSE);
	struct file_kind kind;
	int code = fastpkt_endings_choose(options, &kind, error);

	if (code)
		return code;
	recorder->encoder.output = output;
	recorder->encoder.options = options;
	recorder->encoder.pcapng = kind.pcapng;
	/* One busy period must not break the limit on disk use. */
	recorder->size_limit = options->max_disk_bytes ? options->max_disk_bytes / 2 : UINT64_MAX;
	if (options->file_bytes)
		recorder->size_limit = options->file_bytes;
	recorder->start_ns = recorder->flushed_ns = recorder->period_start_ns = now;
	if (options->period_ns && options->align_periods)
		recorder->period_start_ns -= now % options->period_ns;
	recorder->named_period_ns = recorder->period_start_ns;

	code = fastpkt_encoder_note_interfaces(&recorder->encoder, options->interfaces, error)
		       ?: fastpkt_names_check(options, recorder->period_start_ns, error);
	if (!code)
		code = fastpkt_output_init(output, kind.codec, &recorder->archive, error);
	if (!code && options->writer_thread)
		code = fastpkt_output_add_queue(output, options->write_buffer_bytes, error);
	if (!code && keeps_ledger(options))
		code = fastpkt_archive_resume(&recorder->archive, error);
	if (code)
		return code;
	if (options->resume)
		fastpkt_next_name_resume(recorder);
	output->avoids_cache = options->direct_io && !options->unbuffered;
	output->sent_ns = now;
	output->replace = fastpkt_rotation_replace;
	output->switch_file = fastpkt_rotation_switch;
	output->owner = recorder;
	fastpkt_recorder_options_warn(options, &kind);
	return fastpkt_rotation_open(recorder, error);
}

static void release(struct fastpkt_recorder *recorder)
{
	if (recorder->output.fd >= 0)
		fastpkt_output_close(&recorder->output, NULL);
	fastpkt_output_free(&recorder->output);
	fastpkt_archive_free(&recorder->archive);
	fastpkt_recorder_options_free(&recorder->options);
	free(recorder);
}

int fastpkt_recorder_open(const struct fastpkt_recorder_options *options,
			  struct fastpkt_recorder **recorder, struct fastpkt_error *error)
{
	struct fastpkt_recorder_options ours;
	struct fastpkt_recorder *opened;
	int code = fastpkt_recorder_options_read(&ours, options, error);

	*recorder = NULL;
	if (code)
		return code;
	opened = fastpkt_alloc_lines(sizeof(*opened));
	if (!opened) {
		fastpkt_recorder_options_free(&ours);
		return FAIL_NO_MEMORY(error);
	}
	opened->options = ours;
	/* It is mostly held for less time than a sleep would take. */
	opened->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	opened->output.fd = -1;
	fastpkt_archive_init(&opened->archive, &opened->options);
	code = set_up(opened, error);
	if (code) {
		release(opened);
		return code;
	}
	*recorder = opened;
	return 0;
}

void fastpkt_recorder_close(struct fastpkt_recorder *recorder)
{
	if (!recorder)
		return;
	if (!recorder->done)
		fastpkt_recorder_finish(recorder, NULL);
	fastpkt_archive_reap(&recorder->archive, false);
	release(recorder);
}
