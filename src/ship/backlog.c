/* SPDX-License-Identifier: MIT */
#include "ship/backlog.h"
#include "base/clock.h"
#include "ship/spool_inspect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* The collector can pass over a repeated batch only while it remembers the run. */
#define RUNS_IN_FLIGHT (REMEMBERED_RUNS / 2)

struct waiting_batch {
	struct waiting_batch *next;
	uint8_t *bytes; /* NULL once it is in the spool */
	struct spool_place place;
	uint64_t added_ns;
	uint64_t run;
	uint64_t first;
	uint32_t flags;
	uint32_t run_index; /* rises with each change of the run */
	uint32_t size;
	uint32_t packets;
	bool damaged;	   /* it is never sent, and goes when its turn comes */
	bool lost;	   /* it has gone from the spool, and its packets are counted as damaged */
	bool has_stand_in; /* an empty batch was sent in its place */
};

void fastpkt_backlog_init(struct backlog *backlog)
{
	*backlog = (struct backlog){ .spool = SPOOL_NONE };
	pthread_mutex_init(&backlog->disk_lock, NULL);
	pthread_mutex_init(&backlog->lock, NULL);
}

static void append(struct backlog *backlog, struct waiting_batch *batch)
{
	struct backlog_state *state = &backlog->state;

	batch->added_ns = clock_now();
	pthread_mutex_lock(&backlog->lock);
	if (backlog->first)
		batch->run_index = backlog->last->run_index + (batch->run != backlog->last->run);
	*(backlog->first ? &backlog->last->next : &backlog->first) = batch;
	backlog->last = batch;
	if (!backlog->first_unsent)
		backlog->first_unsent = batch;
	if (!backlog->first_in_memory && batch->bytes)
		backlog->first_in_memory = batch;
	state->batches++;
	state->memory_bytes += batch->bytes ? batch->size : 0;
	*(batch->bytes ? &state->counts.in_memory : &state->counts.spooled) += batch->packets;
	state->counts.recovered += batch->bytes ? 0 : batch->packets;
	pthread_mutex_unlock(&backlog->lock);
}

static int recover(void *backlog, const struct fastpkt_batch_info *info, uint32_t size,
		   struct spool_place place)
{
	struct waiting_batch *batch = malloc(sizeof(*batch));

	if (!batch)
		return -ENOMEM;
	*batch = (struct waiting_batch){ .place = place,
					 .run = info->run,
					 .first = info->first,
					 .flags = info->flags,
					 .size = size,
					 .packets = info->count };
	append(backlog, batch);
	return 0;
}

/* The note comes after its run's batches, and tells the collector how many packets the run had. */
static void recover_note(struct backlog *backlog)
{
	const struct spool *spool = &backlog->spool;
	const struct waiting_batch *last = backlog->last;
	size_t size = fastpkt_notes_run_size(&spool->notes);
	struct fastpkt_batch_info note;

	if (!size || fastpkt_batch_header(spool->notes.run, size, &note, NULL) < 0 ||
	    strcmp(note.id, backlog->id) != 0)
		return;
	if (note.flags & FASTPKT_BATCH_LAST && !(last && last->flags & FASTPKT_BATCH_LAST))
		fastpkt_notify(
			spool->notifier,
			"the spool '%.200s' lacks the end of the last run, which found no room there or was removed: that will show as a gap",
			spool->path);
	fastpkt_backlog_add(backlog, spool->notes.run, size);
}

int fastpkt_backlog_open_spool(struct backlog *backlog, const char *path, uint64_t limit,
			       const char *id, const struct fastpkt_notifier *notifier,
			       struct fastpkt_error *error)
{
	int result;

	backlog->id = id;
	backlog->spool.path = path;
	backlog->spool.limit = limit;
	result = fastpkt_spool_open(&backlog->spool, id, recover, backlog, notifier, error);
	if (!result)
		recover_note(backlog);
	return result;
}

bool fastpkt_backlog_add(struct backlog *backlog, const uint8_t *bytes, size_t size)
{
	struct waiting_batch *batch = malloc(sizeof(*batch));
	uint8_t *copy = batch ? malloc(size) : NULL;

	if (!copy) {
		free(batch);
		return false;
	}
	*batch = (struct waiting_batch){ .bytes = memcpy(copy, bytes, size),
					 .run = load_le64(bytes + AT_RUN),
					 .first = load_le64(bytes + AT_FIRST),
					 .flags = load_le16(bytes + AT_FLAGS) & ~BATCH_HAS_NAMES,
					 .size = (uint32_t)size,
					 .packets = load_le32(bytes + AT_COUNT) };
	append(backlog, batch);
	return true;
}

struct backlog_state fastpkt_backlog_state(struct backlog *backlog)
{
	struct backlog_state state;

	pthread_mutex_lock(&backlog->lock);
	state = backlog->state;
	state.oldest_ns = backlog->first ? backlog->first->added_ns : 0;
	pthread_mutex_unlock(&backlog->lock);
	return state;
}

/* Under both locks, for the first that is in memory. */
static void leave_memory(struct backlog *backlog, struct waiting_batch *batch)
{
	backlog->first_in_memory = batch->next;
	backlog->state.memory_bytes -= batch->size;
	backlog->state.counts.in_memory -= batch->packets;
	free(batch->bytes);
	batch->bytes = NULL;
}

static struct waiting_batch *peek(struct backlog *backlog, struct waiting_batch *const *pointer)
{
	struct waiting_batch *batch;

	pthread_mutex_lock(&backlog->lock);
	batch = *pointer;
	pthread_mutex_unlock(&backlog->lock);
	return batch;
}

/* Under the disk's lock, after an inspection. */
static void count_losses(struct backlog *backlog)
{
	struct spool *spool = &backlog->spool;
	uint64_t packets = 0;

	if (!spool->has_losses)
		return;
	spool->has_losses = false;
	for (struct waiting_batch *batch = peek(backlog, &backlog->first); batch && !batch->bytes;
	     batch = peek(backlog, &batch->next)) {
		if (batch->lost || fastpkt_spool_holds(batch->place, batch->size))
			continue;
		fastpkt_spool_release(spool, batch->place, false);
		batch->place.segment = NULL;
		batch->lost = true;
		packets += batch->packets;
	}
	pthread_mutex_lock(&backlog->lock);
	backlog->state.counts.spooled -= packets;
	backlog->state.counts.damaged += packets;
	pthread_mutex_unlock(&backlog->lock);
	if (packets)
		fastpkt_notify(spool->notifier,
			       "files in the spool '%.200s' were deleted or truncated: %" PRIu64
			       " packets are lost, and will show as a gap",
			       spool->path, packets);
}

/* Returns 1 if it moved one. */
static int spill_one(struct backlog *backlog, uint64_t before_ns, uint64_t memory_bytes)
{
	struct waiting_batch *batch;
	int result;

	pthread_mutex_lock(&backlog->lock);
	batch = backlog->first_in_memory;
	if (batch && batch->added_ns >= before_ns && backlog->state.memory_bytes <= memory_bytes)
		batch = NULL;
	pthread_mutex_unlock(&backlog->lock);
	if (!batch)
		return 0;
	result = fastpkt_spool_append(&backlog->spool, batch->bytes, batch->size, &batch->place);
	if (result)
		return result;
	pthread_mutex_lock(&backlog->lock);
	leave_memory(backlog, batch);
	backlog->state.counts.spooled += batch->packets;
	pthread_mutex_unlock(&backlog->lock);
	return 1;
}

int fastpkt_backlog_spill(struct backlog *backlog, uint64_t before_ns, uint64_t memory_bytes)
{
	/* No more than are there now: the caller has other duties. */
	uint64_t left = !backlog->spool.path ? 0 : fastpkt_backlog_state(backlog).batches;
	int result = 1;

	for (; left && result > 0; left--) {
		pthread_mutex_lock(&backlog->disk_lock);
		result = spill_one(backlog, before_ns, memory_bytes);
		count_losses(backlog);
		pthread_mutex_unlock(&backlog->disk_lock);
	}
	return MIN(result, 0);
}

void fastpkt_backlog_sync(struct backlog *backlog)
{
	struct spool_sync pass = { 0 };

	for (int fd = 0; backlog->spool.path && fd >= 0;) {
		pthread_mutex_lock(&backlog->disk_lock);
		fd = fastpkt_spool_take_unsynced(&backlog->spool, &pass);
		pthread_mutex_unlock(&backlog->disk_lock);
		if (fd >= 0) {
			fdatasync(fd);
			close(fd);
		}
	}
}

void fastpkt_backlog_inspect(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->disk_lock);
	if (backlog->spool.path)
		fastpkt_spool_inspect(&backlog->spool);
	count_losses(backlog);
	pthread_mutex_unlock(&backlog->disk_lock);
}

void fastpkt_backlog_note_run(struct backlog *backlog, const uint8_t *batch, size_t size)
{
	pthread_mutex_lock(&backlog->disk_lock);
	fastpkt_notes_set_run(&backlog->spool.notes, batch, size);
	pthread_mutex_unlock(&backlog->disk_lock);
}

void fastpkt_backlog_set_welcomed(struct backlog *backlog, bool was_welcomed)
{
	pthread_mutex_lock(&backlog->disk_lock);
	if (backlog->spool.path)
		fastpkt_notes_set_welcomed(&backlog->spool.notes, backlog->spool.folder,
					   was_welcomed);
	pthread_mutex_unlock(&backlog->disk_lock);
}

bool fastpkt_backlog_was_welcomed(struct backlog *backlog)
{
	bool was_welcomed;

	pthread_mutex_lock(&backlog->disk_lock);
	was_welcomed = backlog->spool.notes.was_welcomed;
	pthread_mutex_unlock(&backlog->disk_lock);
	return was_welcomed;
}

void fastpkt_backlog_rewind(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	backlog->first_unsent = backlog->first;
	backlog->acknowledged_here = 0;
	pthread_mutex_unlock(&backlog->lock);
}

/* Under the disk's lock. Its packets are added to *count; with NULL they stay spooled. */
static void release_first(struct backlog *backlog, uint64_t *count)
{
	struct waiting_batch *batch;

	pthread_mutex_lock(&backlog->lock);
	batch = backlog->first;
	backlog->first = batch->next;
	/* A batch that was lost only after it had been sent may still be acknowledged. */
	if (count && batch->has_stand_in)
		count = &backlog->state.counts.damaged;
	if (backlog->first_unsent == batch)
		backlog->first_unsent = batch->next;
	if (batch->bytes)
		leave_memory(backlog, batch);
	else if (count && batch->lost)
		backlog->state.counts.damaged -= batch->packets;
	else if (count)
		backlog->state.counts.spooled -= batch->packets;
	if (count)
		*count += batch->packets;
	backlog->state.batches--;
	backlog->state.released++;
	pthread_mutex_unlock(&backlog->lock);
	if (batch->place.segment)
		fastpkt_spool_release(&backlog->spool, batch->place, !count);
	free(batch);
}

static void release_damaged(struct backlog *backlog)
{
	for (const struct waiting_batch *first;
	     (first = peek(backlog, &backlog->first)) && first->damaged;)
		release_first(backlog, &backlog->state.counts.damaged);
}

static bool is_damage(int result)
{
	return result == -EBADMSG || result == -EIO || result == -ENOENT;
}

/* An empty batch with the number after the lost one, so that the gap has the right size. */
static int write_placeholder(const struct backlog *backlog, struct waiting_batch *batch,
			     uint8_t *bytes)
{
	struct fastpkt_batch_info info = { sizeof(info), batch->run, batch->first + batch->packets,
					   .flags = batch->flags };
	struct fastpkt_batch_cursor cursor;

	memcpy(info.id, backlog->id, strlen(backlog->id));
	if (fastpkt_batch_begin(&cursor, &info, bytes, MAX_BATCH_HEADER, NULL))
		return 0;
	batch->has_stand_in = true;
	return (int)fastpkt_batch_end(&cursor);
}

/* Under the disk's lock. Returns the size, 0 if there is nothing to send for it, or an errno. */
static int load(struct backlog *backlog, struct waiting_batch *batch, uint8_t *bytes)
{
	struct spool *spool = &backlog->spool;
	const struct waiting_batch *next = peek(backlog, &batch->next);
	int result =
		batch->lost ? -ENOENT : fastpkt_spool_load(spool, batch->place, bytes, batch->size);

	if (!is_damage(result))
		return result ? result : (int)batch->size;
	if (!batch->lost && !backlog->has_reported_damage) {
		fastpkt_spool_inspect(spool);
		count_losses(backlog);
		backlog->has_reported_damage = !batch->lost;
		if (!batch->lost)
			fastpkt_notify(
				spool->notifier,
				"the spool '%.200s' has a damaged batch, which will show as a gap",
				spool->path);
	}
	/* A damaged header cannot be trusted, and the run's next batch shows the gap too. */
	if (!batch->lost || (!batch->flags && next && next->run == batch->run))
		return 0;
	return write_placeholder(backlog, batch, bytes);
}

int fastpkt_backlog_next(struct backlog *backlog, uint8_t bytes[FASTPKT_MAX_BATCH_SIZE])
{
	struct waiting_batch *batch;
	int result = 0;

	pthread_mutex_lock(&backlog->disk_lock);
	while (!result && (batch = peek(backlog, &backlog->first_unsent)) &&
	       batch->run_index - peek(backlog, &backlog->first)->run_index < RUNS_IN_FLIGHT) {
		if (batch->bytes) {
			memcpy(bytes, batch->bytes, batch->size);
			result = (int)batch->size;
		} else if (!batch->damaged) {
			result = load(backlog, batch, bytes);
		}
		if (result < 0)
			break;
		batch->damaged = !result;
		pthread_mutex_lock(&backlog->lock);
		backlog->first_unsent = batch->next;
		pthread_mutex_unlock(&backlog->lock);
	}
	release_damaged(backlog);
	pthread_mutex_unlock(&backlog->disk_lock);
	return result;
}

bool fastpkt_backlog_acknowledge(struct backlog *backlog, uint64_t batches)
{
	bool were_sent = true;

	pthread_mutex_lock(&backlog->disk_lock);
	for (; were_sent && backlog->acknowledged_here < batches; backlog->acknowledged_here++) {
		pthread_mutex_lock(&backlog->lock);
		were_sent = backlog->first != backlog->first_unsent;
		if (were_sent) {
			backlog->state.acknowledged_run = backlog->first->run;
			backlog->state.acknowledged_end =
				backlog->first->first + backlog->first->packets;
		}
		pthread_mutex_unlock(&backlog->lock);
		if (were_sent)
			release_first(backlog, &backlog->state.counts.acknowledged);
		release_damaged(backlog);
	}
	pthread_mutex_unlock(&backlog->disk_lock);
	return were_sent;
}

void fastpkt_backlog_abandon(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->disk_lock);
	for (const struct waiting_batch *first; (first = peek(backlog, &backlog->first));)
		release_first(backlog, first->bytes ? &backlog->state.counts.abandoned : NULL);
	pthread_mutex_unlock(&backlog->disk_lock);
}

void fastpkt_backlog_free(struct backlog *backlog)
{
	fastpkt_backlog_abandon(backlog);
	fastpkt_spool_close(&backlog->spool);
	pthread_mutex_destroy(&backlog->lock);
	pthread_mutex_destroy(&backlog->disk_lock);
}
