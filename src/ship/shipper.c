/* SPDX-License-Identifier: MIT */
#include "ship/shipper.h"
#include "capture/file/origin.h"

#include <fastpkt/reader.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define TICK_NS (50 * NS_PER_MS)
#define FLUSH_NS (300 * NS_PER_MS)

/* A batch that has waited this long goes to the spool, where a kill cannot reach it. */
#define SPILL_AGE_NS (2 * NS_PER_S)

/*
 * With memory full, a writer waits for the thread that spools, which may only have lacked a CPU.
 * It waits this long at a stretch and half of its time at most, so that a slow or hung disk does
 * not stop the writer's other work.
 */
#define LONGEST_STALL_NS (250 * NS_PER_MS)
#define STALL_STEP_NS (200 * NS_PER_US)

/* How often the spool's files are inspected, and the host's other senders are looked for. */
#define INSPECT_NS (500 * NS_PER_MS)
#define LOCAL_SENDERS_NS (200 * NS_PER_MS)

/* At the finish: the wait for the next acknowledgement, and the whole wait after a stop. */
#define TIMEOUT_NS (SILENCE_S * NS_PER_S)
#define STOPPED_TIMEOUT_NS (5 * NS_PER_S)
#define SPOOLING_TIMEOUT_NS (2 * NS_PER_S)

/* Half of what a batch can number, whatever loss the caller claims. */
#define MOST_SKIPPED (UINT64_C(1) << 61)

static const char *destination_of(const struct fastpkt_shipper *shipper)
{
	return shipper->fallback_count ? "any collector" : shipper->options.collector;
}

/* The functions from here to write_note() are called under the lock. */
static void begin_batch(struct fastpkt_shipper *shipper, uint32_t flags)
{
	shipper->info.first = shipper->numbered;
	shipper->info.flags = flags;
	fastpkt_batch_begin(&shipper->cursor, &shipper->info, shipper->filling,
			    sizeof(shipper->filling), NULL);
	fastpkt_batch_put_names(&shipper->cursor, &shipper->names);
}

static bool has_room(struct fastpkt_shipper *shipper)
{
	return fastpkt_backlog_state(&shipper->backlog).memory_bytes + FASTPKT_MAX_BATCH_SIZE <=
	       shipper->options.memory_bytes;
}

static bool spills(const struct fastpkt_shipper *shipper)
{
	return shipper->options.spool && !shipper->options.back_pressure;
}

/* The packets of one that finds no room keep their numbers, and so show as a gap. */
static void end_batch(struct fastpkt_shipper *shipper, bool regardless_of_room)
{
	size_t size = fastpkt_batch_end(&shipper->cursor);

	if ((regardless_of_room || has_room(shipper)) &&
	    fastpkt_backlog_add(&shipper->backlog, shipper->filling, size)) {
		shipper->announced = shipper->info.first + shipper->cursor.count;
		eventfd_write(shipper->wake_fd, 1);
		if (spills(shipper) && fastpkt_backlog_state(&shipper->backlog).memory_bytes >
					       shipper->options.memory_bytes / 2)
			eventfd_write(shipper->spill_fd, 1);
	} else {
		if (!shipper->stats.drop_memory)
			fastpkt_notify(
				&shipper->options.notifier,
				"packets are being dropped: there is no more room for those that wait for %s",
				destination_of(shipper));
		shipper->stats.drop_memory += shipper->cursor.count;
	}
	begin_batch(shipper, 0);
}

static void pause_until_changed(struct fastpkt_shipper *shipper, uint64_t longest_ns)
{
	struct timespec deadline = clock_timespec(clock_now() + longest_ns);

	pthread_cond_clockwait(&shipper->changed, &shipper->lock, CLOCK_MONOTONIC, &deadline);
}

static void await_spill(struct fastpkt_shipper *shipper)
{
	while (spills(shipper) && !shipper->spool_refuses && !has_room(shipper)) {
		uint64_t began_ns = clock_now();

		if (shipper->stall_budget_ns > began_ns + LONGEST_STALL_NS)
			return;
		pause_until_changed(shipper, STALL_STEP_NS);
		shipper->stall_budget_ns = MAX(shipper->stall_budget_ns, began_ns) +
					   2 * MIN(clock_now() - began_ns, LONGEST_STALL_NS);
	}
}

/* Another thread may flush the batch during the wait. */
static void end_written_batch(struct fastpkt_shipper *shipper)
{
	if (shipper->cursor.count)
		await_spill(shipper);
	if (shipper->cursor.count)
		end_batch(shipper, shipper->options.back_pressure);
}

static void skip_numbers(struct fastpkt_shipper *shipper, uint64_t count)
{
	end_written_batch(shipper);
	shipper->numbered += count;
	begin_batch(shipper, 0);
}

/* The end of the duration counts as the first stop. */
static uint32_t stops_of(const struct fastpkt_shipper *shipper)
{
	return __atomic_load_n(&shipper->stops, __ATOMIC_ACQUIRE)
		       ?: clock_now() >= shipper->ends_ns;
}

/* The names stand in front of a batch's packets, so a new name begins a new batch. */
static void learn_names(struct fastpkt_shipper *shipper, const struct fastpkt_packet *packets,
			unsigned int count)
{
	struct batch_names *names = &shipper->names;

	for (const struct fastpkt_packet *packet = packets; packet < packets + count; packet++) {
		uint32_t number = packet->interface;

		if (number >= MAX_BATCH_NAMES || *names->list[number] ||
		    !fastpkt_packet_interface(packet))
			continue;
		snprintf(names->list[number], FASTPKT_NAME_SIZE, "%s",
			 fastpkt_packet_interface(packet));
		names->count = (uint8_t)MAX(names->count, number + 1);
		skip_numbers(shipper, 0);
	}
}

static void add_packets(struct fastpkt_shipper *shipper, const struct fastpkt_packet *packets,
			unsigned int count)
{
	if (count && packets->origin && !packet_is_from_file(packets))
		learn_names(shipper, packets, count);
	while (count) {
		bool was_empty = !shipper->cursor.count;
		unsigned int added = fastpkt_batch_add(&shipper->cursor, packets, count);

		if (was_empty)
			shipper->first_packet_ns = clock_now();
		shipper->numbered += added;
		shipper->stats.taken += added;
		if (was_empty && !added) {
			shipper->stats.taken++;
			shipper->stats.drop_oversize++;
			skip_numbers(shipper, added = 1);
		} else if (added < count) {
			end_written_batch(shipper);
		}
		packets += added;
		count -= added;
		while (count && !shipper->cursor.count && shipper->options.back_pressure &&
		       !has_room(shipper) && !stops_of(shipper) && !shipper->failure.code)
			pause_until_changed(shipper, TICK_NS);
	}
}

static void flush_if_due(struct fastpkt_shipper *shipper)
{
	if (shipper->cursor.count ? clock_now() - shipper->first_packet_ns >= FLUSH_NS
				  : shipper->announced < shipper->numbered)
		if (has_room(shipper))
			end_batch(shipper, true);
}

/* An empty batch that says how far the run had got. */
static size_t write_note(const struct fastpkt_shipper *shipper, uint64_t packets, uint32_t flags,
			 uint8_t note[MAX_BATCH_HEADER])
{
	struct fastpkt_batch_info info = shipper->info;
	struct fastpkt_batch_cursor cursor;

	info.first = packets;
	info.flags = flags;
	fastpkt_batch_begin(&cursor, &info, note, MAX_BATCH_HEADER, NULL);
	return fastpkt_batch_end(&cursor);
}

/* Returns the spool's errno, if it took less than it was given. */
static int spill(struct fastpkt_shipper *shipper, uint64_t before_ns, int last_result)
{
	int result = fastpkt_backlog_spill(&shipper->backlog, before_ns,
					   shipper->options.memory_bytes / 2);

	if (result && !last_result)
		fastpkt_notify(&shipper->options.notifier, "the spool '%.200s' takes no more: %s",
			       shipper->options.spool,
			       result == -EDQUOT ? "it has reached its limit"
						 : fastpkt_strerror(result));
	return result;
}

/* The thread that moves batches to the spool. It never waits for a sync, which maintain() does. */
static void spill_all(void *self)
{
	struct fastpkt_shipper *shipper = self;
	int reported_code = 0;

	while (!flag_wait_or_input(&shipper->pool.stop, shipper->spill_fd, clock_now() + TICK_NS)) {
		eventfd_t wakes;
		int result;

		eventfd_read(shipper->spill_fd, &wakes);
		if (reported_code == -EDQUOT &&
		    !fastpkt_backlog_state(&shipper->backlog).counts.spooled)
			reported_code = 0;
		result = spill(shipper, subtract_or_zero(clock_now(), SPILL_AGE_NS), reported_code);
		reported_code = result ? result : reported_code;
		pthread_mutex_lock(&shipper->lock);
		shipper->spool_refuses = result;
		pthread_cond_broadcast(&shipper->changed);
		pthread_mutex_unlock(&shipper->lock);
	}
}

static bool is_due(uint64_t *due_ns, uint64_t period_ns)
{
	uint64_t now = clock_now();

	if (now < *due_ns)
		return false;
	*due_ns = now + period_ns;
	return true;
}

/*
 * Keeps the spool's note of how far the run has got. While the collector keeps up, heartbeats tell
 * it the same, and the disk rests.
 *
 * After a kill, the note may reach a collector that does not know what the others have stored. So
 * with several, the note counts only while a spooled batch shows where the acknowledgements ended.
 */
static void keep_note(struct fastpkt_shipper *shipper, uint64_t *noted, uint64_t *due_ns)
{
	bool has_spooled = fastpkt_backlog_state(&shipper->backlog).counts.spooled;
	bool has_several = shipper->fallback_count && spills(shipper);
	uint8_t note[MAX_BATCH_HEADER];
	uint64_t packets = *noted;
	size_t size = 0;

	pthread_mutex_lock(&shipper->lock);
	if (!has_spooled && shipper->stats.connected)
		packets = has_several ? 0 : packets;
	else if (shipper->numbered != *noted && is_due(due_ns, HEARTBEAT_NS))
		packets = shipper->numbered;
	if (packets != *noted)
		size = write_note(shipper, packets, FASTPKT_BATCH_ABANDONED, note);
	pthread_mutex_unlock(&shipper->lock);
	if (!size)
		return;
	if (has_several && packets && !has_spooled) {
		fastpkt_backlog_spill(&shipper->backlog, NO_DEADLINE, 0);
		if (!fastpkt_backlog_state(&shipper->backlog).counts.spooled)
			return;
	}
	fastpkt_backlog_note_run(&shipper->backlog, note, size);
	*noted = packets;
}

/* The thread that flushes a quiet link's batch, looks after the spool, and finds other senders. */
static void maintain(void *self)
{
	struct fastpkt_shipper *shipper = self;
	struct backlog *backlog = &shipper->backlog;
	uint64_t noted = 0, note_ns = 0, inspect_ns = 0, local_senders_ns = 0;

	while (!flag_wait(&shipper->pool.stop, clock_now() + TICK_NS)) {
		bool has_seen_tcp;

		pthread_mutex_lock(&shipper->lock);
		flush_if_due(shipper);
		has_seen_tcp = shipper->exclusion.has_seen_tcp;
		pthread_mutex_unlock(&shipper->lock);
		if (has_seen_tcp && is_due(&local_senders_ns, LOCAL_SENDERS_NS))
			fastpkt_exclusion_refresh(&shipper->exclusion);
		keep_note(shipper, &noted, &note_ns);
		if (is_due(&inspect_ns, INSPECT_NS))
			fastpkt_backlog_inspect(backlog);
		fastpkt_backlog_sync(backlog);
	}
}

int fastpkt_shipper_write(struct fastpkt_shipper *shipper, const struct fastpkt_packet *packets,
			  unsigned int count, struct fastpkt_error *error)
{
	unsigned int first_wanted = 0;
	int result;

	if (!shipper->is_running)
		return FAIL(error, -EINVAL,
			    "the shipper is not running: write between start and finish");
	pthread_mutex_lock(&shipper->lock);
	for (unsigned int i = 0; i < count; i++) {
		if (packets[i].data && !fastpkt_exclusion_matches(&shipper->exclusion, &packets[i]))
			continue;
		add_packets(shipper, packets + first_wanted, i - first_wanted);
		shipper->stats.taken += packets[i].data != NULL;
		shipper->stats.excluded += packets[i].data != NULL;
		first_wanted = i + 1;
	}
	if (first_wanted < count)
		add_packets(shipper, packets + first_wanted, count - first_wanted);
	result = shipper->failure.code;
	if (result && error)
		*error = shipper->failure;
	pthread_mutex_unlock(&shipper->lock);
	return result;
}

void fastpkt_shipper_note_loss(struct fastpkt_shipper *shipper, uint64_t count)
{
	pthread_mutex_lock(&shipper->lock);
	if (count)
		skip_numbers(shipper,
			     MIN(count, subtract_or_zero(MOST_SKIPPED, shipper->numbered)));
	pthread_mutex_unlock(&shipper->lock);
}

static int open_spool(struct fastpkt_shipper *shipper, struct fastpkt_error *error)
{
	const struct fastpkt_shipper_options *options = &shipper->options;
	struct backlog *backlog = &shipper->backlog;
	uint8_t note[MAX_BATCH_HEADER];
	int result = fastpkt_backlog_open_spool(backlog, options->spool, options->spool_bytes,
						shipper->info.id, &options->notifier, error);

	if (result)
		return result;
	/* The last run's note must be among the batches before this run's takes its place. */
	spill(shipper, NO_DEADLINE, 0);
	fastpkt_backlog_sync(backlog);
	fastpkt_backlog_note_run(
		backlog, note,
		write_note(shipper, shipper->numbered, FASTPKT_BATCH_ABANDONED, note));
	fastpkt_backlog_sync(backlog);
	return 0;
}

/*
 * The note tells the collector how many packets the run had, even if its last batch is lost in the
 * spool or has found no room there.
 */
static void leave_spool(struct fastpkt_shipper *shipper)
{
	struct backlog *backlog = &shipper->backlog;
	uint8_t note[MAX_BATCH_HEADER];
	size_t size;

	fastpkt_backlog_inspect(backlog);
	spill(shipper, NO_DEADLINE, 0);
	size = write_note(shipper, shipper->numbered, FASTPKT_BATCH_LAST, note);
	fastpkt_backlog_note_run(backlog, note, fastpkt_backlog_state(backlog).batches ? size : 0);
	fastpkt_backlog_sync(backlog);
	fastpkt_backlog_inspect(backlog);
	fastpkt_backlog_sync(backlog);
}

static void run_transport(void *self)
{
	struct fastpkt_shipper *shipper = self;

	shipper->transport->calls->run(shipper->transport);
}

static void run_probes(void *self)
{
	struct ship_transport *transport = self;

	transport->probe(transport);
}

static void stop_threads(struct fastpkt_shipper *shipper)
{
	fastpkt_pool_join(&shipper->pool);
	shipper->is_running = false;
}

int fastpkt_shipper_start(struct fastpkt_shipper *shipper, struct fastpkt_error *error)
{
	const struct worker_task tasks[] = {
		{ "fastpkt-flush", maintain, shipper, ANY_CPU },
		{ "fastpkt-ship", run_transport, shipper, ANY_CPU },
		{ "fastpkt-spool", spill_all, shipper, ANY_CPU },
	};
	const struct worker_task probes = { "fastpkt-probe", run_probes, shipper->transport,
					    ANY_CPU };
	size_t task_count = ARRAY_SIZE(tasks) - !spills(shipper);
	int result;

	if (shipper->is_running || flag_is_raised(&shipper->pool.stop))
		return FAIL(error, -EALREADY, "this shipper was started before: open a new one");
	result = shipper->options.spool ? open_spool(shipper, error) : 0;
	if (!shipper->options.back_pressure)
		fastpkt_exclusion_refresh(&shipper->exclusion);
	shipper->ends_ns = clock_deadline(clock_now(), shipper->options.duration_ns);
	/* An empty first batch makes the run known, even if it dies before its first packet. */
	if (!result)
		end_batch(shipper, true);
	for (size_t i = 0; !result && i < task_count; i++)
		result = fastpkt_pool_spawn(&shipper->pool, tasks[i], error);
	if (!result && shipper->transport->probe)
		result = fastpkt_pool_spawn(&shipper->pool, probes, error);
	shipper->is_running = true;
	if (result)
		stop_threads(shipper);
	return result;
}

/* Under the lock. Each further collector adds the time that it takes to give up on one. */
static uint64_t finish_timeout(const struct fastpkt_shipper *shipper)
{
	bool may_fail_over = shipper->fallback_count && !shipper->have_all_collectors_failed;

	if (shipper->options.spool && !shipper->stats.connected && !may_fail_over)
		return SPOOLING_TIMEOUT_NS;
	return TIMEOUT_NS * (1 + shipper->fallback_count);
}

/* Under the lock. */
static void await_acknowledgements(struct fastpkt_shipper *shipper)
{
	uint64_t released = 0, progress_ns = clock_now(), deadline = NO_DEADLINE;

	for (;; pause_until_changed(shipper, TICK_NS)) {
		struct backlog_state state = fastpkt_backlog_state(&shipper->backlog);
		uint64_t now = clock_now();

		if (state.released != released)
			progress_ns = now;
		released = state.released;
		if (stops_of(shipper))
			deadline = MIN(deadline,
				       now + STOPPED_TIMEOUT_NS * (1 + shipper->fallback_count));
		if (shipper->options.back_pressure && !stops_of(shipper))
			progress_ns = now;
		if (!state.batches || shipper->failure.code || stops_of(shipper) > 1 ||
		    now >= deadline || now - progress_ns >= finish_timeout(shipper))
			return;
	}
}

int fastpkt_shipper_finish(struct fastpkt_shipper *shipper, struct fastpkt_error *error)
{
	struct backlog *backlog = &shipper->backlog;
	uint64_t abandoned;

	if (!shipper->is_running)
		return FAIL(error, -EINVAL,
			    "the shipper is not running: finish once, after the start");
	pthread_mutex_lock(&shipper->lock);
	if (shipper->cursor.count)
		end_batch(shipper, true);
	begin_batch(shipper, FASTPKT_BATCH_LAST);
	end_batch(shipper, true);
	await_acknowledgements(shipper);
	pthread_mutex_unlock(&shipper->lock);
	stop_threads(shipper);
	leave_spool(shipper);
	fastpkt_backlog_abandon(backlog);
	abandoned = fastpkt_backlog_state(backlog).counts.abandoned;
	if (shipper->failure.code)
		return FAIL_LIKE(error, shipper->failure.code, &shipper->failure);
	if (abandoned)
		return FAIL(error, -ENOTCONN,
			    "%" PRIu64 " packets were given up, not acknowledged by %s: %s",
			    abandoned, destination_of(shipper),
			    shipper->options.spool ? "give the spool more room"
						   : "a spool would keep them for the next run");
	return 0;
}

void fastpkt_shipper_stop(struct fastpkt_shipper *shipper)
{
	__atomic_fetch_add(&shipper->stops, 1, __ATOMIC_ACQ_REL);
}

int fastpkt_shipper_stats(struct fastpkt_shipper *shipper, struct fastpkt_shipper_stats *given)
{
	struct fastpkt_shipper_stats stats;
	struct backlog_counts counts;

	pthread_mutex_lock(&shipper->lock);
	stats = shipper->stats;
	counts = fastpkt_backlog_state(&shipper->backlog).counts;
	stats.waiting = counts.in_memory + shipper->cursor.count;
	pthread_mutex_unlock(&shipper->lock);
	stats.recovered = counts.recovered;
	stats.acknowledged = counts.acknowledged;
	stats.spooled = counts.spooled;
	stats.drop_spool = counts.damaged;
	stats.drop_memory += counts.abandoned;
	return fastpkt_sized_write(given, &stats, sizeof(stats));
}
