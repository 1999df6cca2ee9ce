/* SPDX-License-Identifier: MIT */
#include "collect/kafka/message.h"
#include "collect/kafka/hold.h"

#include <inttypes.h>

#define SKIP_NOTICE_PERIOD_NS (60 * NS_PER_S)

/* The partition's end is asked for each second, so a message that is just written can seem so old.
 */
#define FRESH_NS (5 * NS_PER_S / 2)

/* A heartbeat tells the clock's offset only if the reader was waiting for it. */
#define PROMPT_NS (250 * NS_PER_MS)
#define DOUBTFUL_DELAY_NS (500 * NS_PER_MS)

struct arrival {
	struct kafka_message message;
	struct opened_batch batch;
	struct place place;
	bool is_uncounted; /* this reader has not had it before */
	bool was_held;	   /* for all other partitions */
	bool is_late;	   /* a later run of its host has overtaken it */
};

static int parse(const struct reader *reader, const rd_kafka_message_t *raw,
		 struct kafka_message *message, struct fastpkt_error *error)
{
	const struct kafka_library *rd = &reader->consumer->kafka.rd;
	struct kafka_parts parts = { raw->key, raw->payload, .key_size = raw->key_len,
				     .value_size = raw->len };
	rd_kafka_headers_t *headers;

	if (!rd->message_headers(raw, &headers))
		rd->header_get_last(headers, KAFKA_HEADER_NAME, &parts.header, &parts.header_size);
	return fastpkt_kafka_message_read(&parts, message, error);
}

static void report_skip(struct reader *reader, const rd_kafka_message_t *raw,
			const struct fastpkt_error *cause)
{
	struct consumer *consumer = reader->consumer;
	bool is_later = cause->code == -EPROTONOSUPPORT, reports;
	uint64_t *due_ns =
		is_later ? &consumer->version_notice_due_ns : &consumer->skip_notice_due_ns;
	uint64_t count;

	pthread_mutex_lock(&consumer->lock);
	count = ++consumer->stats.kafka_skipped;
	reports = clock_now() >= *due_ns;
	if (reports)
		*due_ns = clock_now() + SKIP_NOTICE_PERIOD_NS;
	pthread_mutex_unlock(&consumer->lock);
	if (reports && is_later)
		fastpkt_notify(
			consumer_notifier(consumer),
			"PACKETS ARE BEING LOST: a sender of a later version wrote offset %" PRId64
			" of partition %d, and this collector skips such messages (%.150s). Upgrade the collector. To get them back, read the topic into a new directory with a new group",
			raw->offset, reader->name.partition, cause->message);
	else if (reports)
		fastpkt_notify(consumer_notifier(consumer),
			       "skipped the message at offset %" PRId64
			       " of partition %d: %.200s. That makes %" PRIu64
			       ", and this is said at most once a minute",
			       raw->offset, reader->name.partition, cause->message, count);
}

static int skip(struct reader *reader, const rd_kafka_message_t *raw,
		const struct fastpkt_error *cause)
{
	uint64_t offset = (uint64_t)raw->offset;

	if (cause->code == -ENOMEM)
		return cause->code;
	if (raw->key && fastpkt_id_is_valid(raw->key, raw->key_len))
		reader->position.lost_end = MAX(reader->position.lost_end, offset + 1);
	if (offset >= reader->counted_end)
		report_skip(reader, raw, cause);
	return 0;
}

static bool pass_if_repeat(const struct reader *reader, const struct host_progress *progress,
			   const struct arrival *arrival)
{
	struct fastpkt_collector *collector = reader->consumer->collector;
	struct host *host;

	if (!fastpkt_bookmark_is_repeat(progress, &arrival->message, &arrival->place,
					reader->position.next))
		return false;
	if (arrival->message.kind != KIND_BATCH || !arrival->is_uncounted)
		return true;
	pthread_mutex_lock(&collector->lock);
	host = fastpkt_collector_find(collector, arrival->message.id);
	if (host)
		host->shown.duplicated += arrival->message.batch.count;
	pthread_mutex_unlock(&collector->lock);
	return true;
}

static int await_other_partitions(struct reader *reader, struct open_host *host,
				  struct arrival *arrival)
{
	const struct host_progress *progress = &host->writer.intake.progress;
	struct place bookmark = bookmark_of(progress);
	int result = 0;

	arrival->was_held =
		fastpkt_bookmark_may_overtake(progress, &arrival->message, &arrival->place);
	if (arrival->was_held)
		result = fastpkt_hold_check(reader, &arrival->place, ALL_PARTITIONS);
	else if (!host->has_waited && bookmark_is_in_sibling(&bookmark, &arrival->place))
		result = fastpkt_hold_check(reader, &arrival->place, place_partition(&bookmark));
	host->has_waited |= !result;
	return result;
}

static bool is_jump(enum fastpkt_gap_cause cause)
{
	return cause == FASTPKT_GAP_ELSEWHERE || cause == FASTPKT_GAP_EXPIRED;
}

/*
 * The kernel still delivers what a killed sender had written to its socket, and after an outage
 * that can be long after the next run's first messages.
 */
static bool was_overtaken(const struct reader *reader, const struct host_progress *progress,
			  const struct arrival *arrival)
{
	const struct kafka_message *message = &arrival->message;
	struct place bookmark = bookmark_of(progress);
	/* After one late batch, the dead run is in front of an overtaking run that has ended. */
	bool follows_ended_run = progress->run_count > 1 &&
				 progress->runs[0].flags == RUN_GAP_LOGGED &&
				 progress->runs[1].flags & RUN_ENDED;

	return bookmark.log == arrival->place.log && arrival->place.time_ms < bookmark.time_ms &&
	       bookmark.next >= position_jump_end(&reader->position) &&
	       (message->run != progress->runs[0].id || follows_ended_run) &&
	       message->previous_end != PREVIOUS_END_UNKNOWN &&
	       (message->previous_end || fastpkt_progress_find(progress, message->run));
}

/* Why the directory may lack what the host sent between its last stored message and this one. */
static enum fastpkt_gap_cause find_cause(const struct reader *reader,
					 const struct host_progress *progress,
					 const struct arrival *arrival)
{
	const struct position *position = &reader->position;
	struct place bookmark = bookmark_of(progress);
	/* The bookmark is that of the later run, and so says nothing of a late message's run. */
	enum fastpkt_gap_cause cause = fastpkt_position_cause(
		position, arrival->is_late ? 0 : bookmark_next_in(progress, position->log));

	if (bookmark_is_in_sibling(&bookmark, &arrival->place)) {
		enum fastpkt_gap_cause there =
			fastpkt_hold_cause(reader, place_partition(&bookmark), progress);

		if (there != NO_JUMP || position->jumped_ms < bookmark.time_ms)
			return there;
	}
	for (int32_t other = 0; arrival->was_held && other < reader->hold.count; other++) {
		enum fastpkt_gap_cause there;

		if (is_jump(cause) || other == reader->name.partition)
			continue;
		there = fastpkt_hold_cause(reader, other, progress);
		cause = is_jump(there) ? there : cause;
	}
	return cause;
}

/* The note of a run that died counts packets that were never handed on, so it proves no more. */
static uint64_t handed_on(const struct kafka_message *message, enum fastpkt_gap_cause cause)
{
	if (message->previous_end != PREVIOUS_END_UNKNOWN)
		return message->previous_end;
	return cause == NO_JUMP || message->batch.flags & FASTPKT_BATCH_ABANDONED
		       ? 0
		       : message->batch.first;
}

static int resume(const struct reader *reader, struct intake *intake, const struct arrival *arrival,
		  struct fastpkt_error *error)
{
	const struct kafka_message *message = &arrival->message;
	enum fastpkt_gap_cause cause = find_cause(reader, &intake->progress, arrival);
	bool has_jumped = is_jump(cause);
	const struct resumption resumption = { message->run, handed_on(message, cause),
					       has_jumped ? cause : FASTPKT_GAP_LOST,
					       has_jumped ? cause : FASTPKT_GAP_DIED };
	struct place bookmark = bookmark_of(&intake->progress);
	int result = 0;

	if (message->run != intake->progress.runs[0].id) {
		if (bookmark_is_in_sibling(&bookmark, &arrival->place) &&
		    arrival->place.time_ms < bookmark.time_ms)
			fastpkt_progress_suspend_run(&intake->progress);
		else if (has_jumped)
			result = fastpkt_intake_leave_run(intake, cause, error);
	}
	return result || !resumption.number ? result
					    : fastpkt_intake_resume(intake, &resumption, error);
}

/* A host that only sends heartbeats leaves its state as it is, except once after each jump. */
static bool moves_bookmark(const struct reader *reader, const struct host_progress *progress,
			   const struct arrival *arrival, bool is_at_front)
{
	uint64_t next = bookmark_next_in(progress, reader->position.log);
	bool is_unsettled = !next || next < position_jump_end(&reader->position);
	const struct run_progress *run = fastpkt_progress_find(progress, arrival->message.run);

	if (arrival->message.kind == KIND_HEARTBEAT)
		return is_at_front && (is_unsettled || !run || run != progress->runs ||
				       run->next != arrival->message.previous_end);
	return is_at_front || (!is_unsettled && arrival->place.next > next);
}

/* The late batch's run is over all the same, and the run that overtook it goes on undisturbed. */
static int store_late_batch(const struct reader *reader, struct intake *intake,
			    const struct arrival *arrival, struct fastpkt_error *error)
{
	struct host_progress *progress = &intake->progress;
	const struct run_progress *run = fastpkt_progress_find(progress, arrival->message.run);
	const struct control overtaker = { .run = progress->runs[0].id };
	enum fastpkt_gap_cause cause = find_cause(reader, progress, arrival);
	bool was_under_way = progress_is_unfinished(progress);
	int result;

	if (!is_jump(cause) || (run && run->flags == RUN_GAP_LOGGED))
		cause = FASTPKT_GAP_DIED;
	fastpkt_progress_suspend_run(progress);
	result = resume(reader, intake, arrival, error);
	result = result ?: fastpkt_intake_opened_batch(intake, &arrival->batch, error);
	result = result ?: fastpkt_intake_leave_run(intake, cause, error);
	if (!result && was_under_way)
		result = fastpkt_intake_heartbeat(intake, &overtaker, error);
	if (!result)
		bookmark_set(progress, &arrival->place);
	return result;
}

static int store(const struct reader *reader, struct host_writer *writer,
		 const struct arrival *arrival, struct fastpkt_error *error)
{
	const struct kafka_message *message = &arrival->message;
	struct intake *intake = &writer->intake;
	struct host_progress *progress = &intake->progress;
	bool is_at_front, is_bookmarked;
	int result = fastpkt_host_writer_begin(writer, error);

	if (result)
		return result;
	is_at_front = fastpkt_bookmark_is_at_front(progress, message);
	is_bookmarked = moves_bookmark(reader, progress, arrival, is_at_front);
	/* A commit within the first message must not make the host look as if it had been read. */
	if (!progress->run_count && is_at_front)
		bookmark_set(progress,
			     &(struct place){ arrival->place.log, .source = reader->source });
	if (message->previous_end != PREVIOUS_END_UNKNOWN)
		intake->run = message->run;
	if (arrival->is_late && is_at_front)
		return store_late_batch(reader, intake, arrival, error);
	result = is_at_front ? resume(reader, intake, arrival, error) : 0;
	if (!result && message->kind == KIND_BATCH)
		result = fastpkt_intake_opened_batch(intake, &arrival->batch, error);
	else if (!result)
		result = fastpkt_intake_heartbeat(intake, &message->heartbeat, error);
	if (!result && is_bookmarked)
		bookmark_set(progress, &arrival->place);
	return result;
}

/* After an outage, a sender's first heartbeat can be late by any time. The second is not. */
static void sample_clock(struct open_host *host, const struct control *heartbeat)
{
	if (!host->writer.clock.sample_count && !host->has_doubted_clock &&
	    subtract_or_zero(clock_read(CLOCK_REALTIME), heartbeat->time_ns) > DOUBTFUL_DELAY_NS)
		host->has_doubted_clock = true;
	else
		fastpkt_clock_estimate_add_heartbeat(&host->writer.clock, heartbeat->time_ns,
						     heartbeat->lag_ns);
}

static void note_signs_of_life(struct reader *reader, struct open_host *host,
			       const struct arrival *arrival)
{
	const struct control *heartbeat = &arrival->message.heartbeat;
	bool is_heartbeat = arrival->message.kind == KIND_HEARTBEAT;
	struct host_writer *writer = &host->writer;
	uint64_t now = clock_now(), written_ns;

	pthread_mutex_lock(&reader->consumer->lock);
	written_ns = end_history_written_after(&reader->shared.ends, arrival->place.next - 1);
	pthread_mutex_unlock(&reader->consumer->lock);
	if (is_heartbeat)
		writer->heartbeat.run = heartbeat->run;
	if (!written_ns || now > written_ns + KAFKA_SILENCE_NS)
		return;
	if (!host->alive_ns && !writer->host->shown.storage_failed)
		fastpkt_notify(&writer->collector->notifier,
			       "%s has connected through partition %d", writer->intake.id,
			       reader->name.partition);
	host->alive_ns = now <= written_ns + FRESH_NS ? now : written_ns;
	writer->heard_at_ns = clock_boot_time() + host->alive_ns;
	writer->is_connected = true;
	if (!is_heartbeat)
		return;
	writer->heartbeat = *heartbeat;
	if (host->alive_ns == now && now <= reader->caught_up_ns + PROMPT_NS)
		sample_clock(host, heartbeat);
	fastpkt_host_writer_show(writer);
}

/* A topic that is made again between two checks of the brokers shows in no other way. */
static bool shows_unexplained_loss(const struct reader *reader,
				   const struct host_progress *progress,
				   const struct arrival *arrival)
{
	const struct kafka_message *message = &arrival->message;
	const struct run_progress *run = fastpkt_progress_find(progress, message->run);

	return arrival->place.next > reader->located_end &&
	       message->previous_end != PREVIOUS_END_UNKNOWN &&
	       message->previous_end > (run ? run->next : 0) &&
	       find_cause(reader, progress, arrival) == NO_JUMP;
}

static int take_for_host(struct reader *reader, struct open_host *host, struct arrival *arrival,
			 struct fastpkt_error *error)
{
	int result = await_other_partitions(reader, host, arrival);

	host->read_ns = clock_now();
	if (result)
		return result;
	arrival->is_late = was_overtaken(reader, &host->writer.intake.progress, arrival);
	/* A late heartbeat would withdraw its run's death, and give a false clock offset. */
	if (arrival->is_late && arrival->message.kind == KIND_HEARTBEAT)
		return 0;
	/* The bookmark keeps its time, so that the run's next late batch is recognised too. */
	if (arrival->is_late)
		arrival->place.time_ms = bookmark_of(&host->writer.intake.progress).time_ms;
	reader->doubts_log = shows_unexplained_loss(reader, &host->writer.intake.progress, arrival);
	if (reader->doubts_log)
		return -EINPROGRESS;
	result = store(reader, &host->writer, arrival, error);
	if (result)
		host->failure = *error;
	else
		note_signs_of_life(reader, host, arrival);
	return result;
}

int fastpkt_partition_take(struct reader *reader, const rd_kafka_message_t *raw,
			   struct fastpkt_error *error)
{
	struct arrival arrival = {
		.place = { reader->position.log, (uint64_t)raw->offset + 1,
			   message_time_ms(reader, raw), reader->source },
		.is_uncounted = (uint64_t)raw->offset >= reader->counted_end,
	};
	struct host_progress recalled;
	struct open_host *host;
	int result;

	if (parse(reader, raw, &arrival.message, error) ||
	    (arrival.message.kind == KIND_BATCH &&
	     fastpkt_intake_check(raw->payload, reader->workspace, &arrival.batch, error)))
		return skip(reader, raw, error);
	host = fastpkt_open_hosts_find(&reader->hosts, arrival.message.id);
	if (!host) {
		/* A replay then opens no host, and takes none from its current partition. */
		fastpkt_open_hosts_recall(&reader->hosts, arrival.message.id, &recalled);
		if (recalled.bookmark.words[0] && pass_if_repeat(reader, &recalled, &arrival))
			return 0;
		result = fastpkt_open_hosts_add(&reader->hosts, arrival.message.id, &host, error);
		if (result)
			return result;
		host->read_ns = clock_now();
	}
	if (pass_if_repeat(reader, &host->writer.intake.progress, &arrival))
		return 0;
	return take_for_host(reader, host, &arrival, error);
}

static bool was_cut_off(const struct reader *reader, const struct host_progress *progress)
{
	return progress_is_unfinished(progress) &&
	       bookmark_of(progress).log == reader->position.log &&
	       bookmark_of(progress).next < position_jump_end(&reader->position);
}

static int sweep_host(struct reader *reader, const char *id, struct fastpkt_error *error)
{
	struct open_host *host = fastpkt_open_hosts_find(&reader->hosts, id);
	int result = host ? 0 : fastpkt_open_hosts_add(&reader->hosts, id, &host, error);
	struct intake *intake;

	if (result)
		return result;
	intake = &host->writer.intake;
	result = fastpkt_host_writer_begin(&host->writer, error);
	if (!result && was_cut_off(reader, &intake->progress))
		result = fastpkt_intake_leave_run(
			intake,
			fastpkt_position_cause(&reader->position,
					       bookmark_of(&intake->progress).next),
			error);
	if (result)
		host->failure = *error;
	return result;
}

int fastpkt_partition_sweep(struct reader *reader, struct fastpkt_error *error)
{
	struct fastpkt_collector *collector = reader->consumer->collector;
	int result = 0;

	for (uint32_t index = 0; !result; index++) {
		const char *id = NULL;

		pthread_mutex_lock(&collector->lock);
		while (index < collector->host_count &&
		       !was_cut_off(reader, &collector->hosts[index]->progress))
			index++;
		if (index < collector->host_count)
			id = collector->hosts[index]->shown.id;
		pthread_mutex_unlock(&collector->lock);
		if (!id)
			return 0;
		result = sweep_host(reader, id, error);
	}
	return result;
}
