/* SPDX-License-Identifier: MIT */
#include "output.h"
#include "base/clock.h"
#include "output_open.h"
#include "padding.h"
#include "write_queue.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

/* Large enough to hide the system call, and small enough to stay in the cache until then. */
#define BUFFER_BYTES ((size_t)256 << 10)
/* A claim is filled in microseconds, unless its thread has lost its CPU. */
#define SPINS_FOR_CLAIMS 2000U
#define SLEEP_FOR_CLAIMS_NS 20000

static uint64_t next_offset(const struct output *output)
{
	return (uint64_t)output->writer.base + output->flushed;
}

/*
 * Makes the chunk the empty buffer, with room for at least `needed` bytes if the chunk has that.
 * A direct write needs each byte's address to be aligned as its offset in the file is.
 */
static void use_chunk(struct output *output, struct chunk *chunk, size_t needed)
{
	size_t shift = output->alignment ? next_offset(output) % output->alignment : 0;
	size_t wanted = output->uses_queue ? chunk->capacity : BUFFER_BYTES;

	/* Up to the first padding nothing can be written directly, so that should come soon. */
	if (shift && output->ends_in_own_section)
		wanted = 2 * LEAST_DIRECT_BYTES;
	output->chunk = chunk;
	output->capacity = MIN(MAX(wanted, needed), chunk->capacity);
	output->buffered =
		(struct records){ .bytes = chunk->memory + shift, .marks = chunk->records.marks };
}

int fastpkt_output_init(struct output *output, enum codec codec, struct archive *archive,
			struct fastpkt_error *error)
{
	output->archive = archive;
	if (!fastpkt_writer_init(&output->writer, codec) ||
	    !fastpkt_chunk_resize(&output->only_chunk, BUFFER_BYTES))
		return FAIL_NO_MEMORY(error);
	use_chunk(output, &output->only_chunk, 0);
	return 0;
}

static void dispose(void *queue, int fd)
{
	fastpkt_write_queue_dispose(queue, fd);
}

int fastpkt_output_add_queue(struct output *output, uint64_t bytes, struct fastpkt_error *error)
{
	int code = fastpkt_write_queue_open(&output->writer, bytes, &output->queue, error);

	if (code)
		return code;
	output->breaks = calloc(MAX_FILE_BREAKS, sizeof(*output->breaks));
	if (!output->breaks)
		return FAIL_NO_MEMORY(error);
	output->archive->dispose = dispose;
	output->archive->owner = output->queue;
	use_chunk(output, fastpkt_write_queue_borrow(output->queue), 0);
	return 0;
}

void fastpkt_output_free(struct output *output)
{
	fastpkt_write_queue_close(output->queue);
	fastpkt_writer_free(&output->writer);
	fastpkt_chunk_free(&output->only_chunk);
	free(output->preamble);
	free(output->breaks);
}

/* What is queued goes to the new file, up to the next break. */
static void begin_file(struct output *output)
{
	if (!output->break_count) {
		output->earlier_bytes += output->flushed - output->queued;
		output->flushed = output->queued;
	}
	output->stored = 0;
	output->packets_in_file = 0;
	if (output->fd >= 0)
		fastpkt_writer_begin(&output->writer);
}

int fastpkt_output_open(struct output *output, const char *path, struct fastpkt_error *error)
{
	int code = fastpkt_output_open_descriptor(output, path, error);

	begin_file(output);
	if (!output_has_backlog(output) && !output->buffered.size)
		use_chunk(output, output->chunk, 0);
	return code;
}

static bool add_to_preamble(struct output *output, const uint8_t *bytes, size_t size)
{
	size_t needed = output->preamble_size + size;

	if (needed > output->preamble_capacity) {
		uint8_t *larger = realloc(output->preamble, 2 * needed);

		if (!larger)
			return false;
		output->preamble = larger;
		output->preamble_capacity = 2 * needed;
	}
	memcpy(output->preamble + output->preamble_size, bytes, size);
	output->preamble_size = needed;
	return true;
}

static int update_preamble(struct output *output, const struct records *records,
			   struct fastpkt_error *error)
{
	size_t others = output->replace ? records->count - records->packets : 0;

	for (size_t i = 0; others; i++) {
		enum record_kind kind = records_kind(records, i);
		size_t start = records_size(records, i);

		others -= kind != RECORD_PACKET;
		if (kind == RECORD_HEADER)
			output->preamble_size = 0;
		if ((kind == RECORD_HEADER || kind == RECORD_DESCRIPTION) &&
		    !add_to_preamble(output, records->bytes + start,
				     records_size(records, i + 1) - start))
			return FAIL_NO_MEMORY(error);
	}
	return 0;
}

static int count_outcome(struct output *output, const struct chunk *chunk,
			 struct fastpkt_error *error)
{
	const struct outcome *outcome = &chunk->outcome;

	output->stored = outcome->stored;
	output->written += outcome->packets;
	output->packets_in_file += outcome->packets;
	output->lost += chunk->records.packets - outcome->packets;
	if (!outcome->code)
		return 0;
	return fastpkt_output_fail(
		output, outcome->is_torn ? "write, or cut the torn last record from," : "write",
		outcome->code, error);
}

/* Writes a chunk on this thread. The state is that of the file, if it is known to be lost. */
static int write_here(struct output *output, struct chunk *chunk, enum file_state state,
		      struct fastpkt_error *error)
{
	const struct records *records = &chunk->records;
	bool checks = output->replace && !output->broken;
	int code;

	if (state == FILE_INTACT && records->size)
		state = fastpkt_writer_put(&output->writer, chunk, checks);
	else if (state == FILE_INTACT && checks)
		state = fastpkt_output_state(output, false);
	if (likely(state == FILE_INTACT) || !output->replace)
		return 0;
	/* Records that begin with a header need nothing before them. */
	if (records->count && records_kind(records, 0) == RECORD_HEADER)
		output->preamble_size = 0;
	code = output->replace(output->owner, state, error);
	if (!code && records->size)
		fastpkt_writer_put(&output->writer, chunk, false);
	return code;
}

/* Sees a chunk written, unless `code` is an earlier failure, and counts its packets. */
static int settle(struct output *output, struct chunk *chunk, enum file_state state, int code,
		  struct fastpkt_error *error)
{
	if (!code && !chunk->outcome.is_known && output->fd >= 0)
		code = write_here(output, chunk, state, error);
	if (chunk->outcome.is_known) {
		int result = count_outcome(output, chunk, code ? NULL : error);

		code = code ?: result ?: update_preamble(output, &chunk->records, error);
	} else {
		output->lost += chunk->records.packets;
	}
	output->queued -= chunk->records.size;
	output->broken |= code != 0;
	return code;
}

static void await_claims(const struct output *output)
{
	for (unsigned int spins = 0; __atomic_load_n(&output->claims, __ATOMIC_ACQUIRE); spins++) {
		if (spins < SPINS_FOR_CLAIMS)
			cpu_relax();
		else
			nanosleep(&(struct timespec){ .tv_nsec = SLEEP_FOR_CLAIMS_NS }, NULL);
	}
}

/* Gives the buffered records to their chunk. The first `size` bytes will be written. */
static struct chunk *seal(struct output *output, size_t size)
{
	output->chunk->records = output->buffered;
	output->chunk->outcome = (struct outcome){ 0 };
	output->chunk->ends_file = false;
	output->sealed += size;
	output->flushed += size;
	output->queued += size;
	return output->chunk;
}

/* Room for what is queued behind a break is made when its file is opened. */
static void stay_within_disk_limit(struct output *output)
{
	uint64_t later = output->break_count
				 ? output->sealed - output->breaks[output->first_break].position
				 : 0;

	fastpkt_archive_make_room(output->archive, output->stored + output->queued - later);
}

/* The chunk that ends the open file has been settled, and the thread waits. */
static int pass_break(struct output *output, int code, struct fastpkt_error *error)
{
	if (!code)
		code = output->switch_file(output->owner, &output->breaks[output->first_break],
					   error);
	output->first_break = (output->first_break + 1) % MAX_FILE_BREAKS;
	output->break_count--;
	output->broken |= code != 0;
	if (!code && output->queued)
		stay_within_disk_limit(output);
	fastpkt_write_queue_resume(output->queue, code != 0);
	return code;
}

/* Writes the buffered records on this thread, or counts them as lost after a failure. */
static int empty_buffer(struct output *output, int code, struct fastpkt_error *error)
{
	struct chunk *chunk;

	await_claims(output);
	chunk = seal(output, output->buffered.size);
	if (!code && chunk->records.size) {
		stay_within_disk_limit(output);
		if (output->queue)
			fastpkt_write_queue_is_disposing(output->queue, true);
	}
	code = settle(output, chunk, FILE_INTACT, code, error);
	use_chunk(output, chunk, 0);
	return code;
}

enum patience {
	TAKE_WHAT_IS_DONE,
	UNTIL_A_CHUNK_IS_FREE,
	UNTIL_ALL_IS_DONE,
};

/* After a failure, nothing is queued or buffered. */
static int collect(struct output *output, enum patience patience, struct fastpkt_error *error)
{
	int code = 0;

	while (output_has_backlog(output)) {
		bool waits = code || patience == UNTIL_ALL_IS_DONE ||
			     (patience == UNTIL_A_CHUNK_IS_FREE &&
			      !fastpkt_write_queue_has_free(output->queue));
		enum file_state state;
		struct chunk *chunk = fastpkt_write_queue_take(output->queue, waits, &state);

		if (!chunk)
			break;
		code = settle(output, chunk, state, code, error);
		if (chunk->ends_file)
			code = pass_break(output, code, error);
		fastpkt_write_queue_give_back(output->queue, chunk);
	}
	return code ? empty_buffer(output, code, error) : 0;
}

int fastpkt_output_collect(struct output *output, struct fastpkt_error *error)
{
	return collect(output, TAKE_WHAT_IS_DONE, error);
}

bool fastpkt_output_has_news(const struct output *output)
{
	return output_has_backlog(output) && fastpkt_write_queue_has_news(output->queue);
}

int fastpkt_output_drain(struct output *output, struct fastpkt_error *error)
{
	return collect(output, UNTIL_ALL_IS_DONE, error) ?: empty_buffer(output, 0, error);
}

/* Returns how many records to queue, so that they end where a direct write can end. */
static size_t align_end(struct output *output, size_t room_for_rest)
{
	struct records *records = &output->buffered;
	size_t count;

	if (!output->alignment || records->size < LEAST_DIRECT_BYTES)
		return records->count;
	if (output->ends_in_own_section &&
	    records_kind(records, records->count - 1) == RECORD_PACKET)
		fastpkt_pad_pcapng(records, next_offset(output), output->alignment);
	count = fastpkt_records_last_aligned(records, next_offset(output), output->alignment);
	return count && records->size - records_size(records, count) <= room_for_rest
		       ? count
		       : records->count;
}

static void submit(struct output *output, struct chunk *chunk)
{
	stay_within_disk_limit(output);
	fastpkt_write_queue_submit(output->queue, chunk);
	if (output->defers_waking)
		output->owes_waking = true;
	else
		fastpkt_write_queue_wake(output->queue);
	output->sent_ns = clock_read(CLOCK_REALTIME_COARSE);
}

/* The new buffer has room for `needed` bytes, if an empty chunk has. */
static void queue_buffer(struct output *output, size_t needed)
{
	struct chunk *next = fastpkt_write_queue_borrow(output->queue), *full;
	size_t count;

	await_claims(output);
	count = align_end(output, subtract_or_zero(next->capacity, needed));
	full = seal(output, records_size(&output->buffered, count));
	use_chunk(output, next, needed);
	fastpkt_records_split(&full->records, count, &output->buffered);
	submit(output, full);
}

/* A capture is worth more than its speed. */
static bool has_thread(struct output *output)
{
	struct fastpkt_error failure;

	if (output->uses_queue && fastpkt_write_queue_start(output->queue, &failure)) {
		fastpkt_notify(&output->archive->options->notifier,
			       "%.200s is written without a thread of its own: %.200s",
			       output->name, failure.message);
		output->uses_queue = false;
	}
	return output->uses_queue;
}

static int send_buffer(struct output *output, size_t needed, struct fastpkt_error *error)
{
	int code = collect(
		output, output->buffered.size ? UNTIL_A_CHUNK_IS_FREE : TAKE_WHAT_IS_DONE, error);

	if (code || (output_has_backlog(output) && !output->buffered.size))
		return code;
	if (!output->buffered.size || output->fd < 0 || !has_thread(output))
		return fastpkt_output_drain(output, error);
	queue_buffer(output, needed);
	return 0;
}

int fastpkt_output_send(struct output *output, struct fastpkt_error *error)
{
	return send_buffer(output, 0, error);
}

int fastpkt_output_flush(struct output *output, struct fastpkt_error *error)
{
	return output->break_count ? send_buffer(output, 0, error)
				   : fastpkt_output_drain(output, error);
}

/* A quiet capture rotates at once. Its last records and the new header are small writes. */
bool fastpkt_output_prefers_break(struct output *output)
{
	const struct archive *archive = output->archive;
	uint64_t limit = archive->options->max_disk_bytes ?: UINT64_MAX;

	if (!output->uses_queue || archive->options->unbuffered || output->fd < 0 ||
	    output->break_count == MAX_FILE_BREAKS)
		return false;
	return (output_has_backlog(output) || output->buffered.size >= LEAST_DIRECT_BYTES ||
		archive->bytes + output->stored + 2 * LEAST_DIRECT_BYTES > limit ||
		fastpkt_write_queue_is_disposing(output->queue, false)) &&
	       has_thread(output);
}

int fastpkt_output_break(struct output *output, struct file_break next, struct fastpkt_error *error)
{
	int code = collect(output, UNTIL_A_CHUNK_IS_FREE, error);
	struct chunk *last;

	if (code)
		return code;
	await_claims(output);
	last = seal(output, output->buffered.size);
	last->ends_file = true;
	next.position = output->sealed;
	output->break_count++;
	*output_last_break(output) = next;
	output->earlier_bytes += output->flushed;
	output->flushed = 0;
	use_chunk(output, fastpkt_write_queue_borrow(output->queue), 0);
	submit(output, last);
	return 0;
}

int fastpkt_output_make_room(struct output *output, size_t size, struct fastpkt_error *error)
{
	int code = send_buffer(output, size, error);

	if (code || output->buffered.size)
		return code;
	if (size > output->chunk->capacity &&
	    !fastpkt_chunk_resize(output->chunk, roundup(size, BUFFER_BYTES)))
		return FAIL_NO_MEMORY(error);
	use_chunk(output, output->chunk, size);
	return 0;
}

enum file_state fastpkt_output_state(const struct output *output, bool by_name)
{
	return output->fd < 0
		       ? FILE_INTACT
		       : fastpkt_writer_state(&output->writer, by_name ? output->name : NULL);
}

void fastpkt_output_abandon(struct output *output)
{
	flock(output->fd, LOCK_UN);
	close(output->fd);
	output->fd = -1;
}

int fastpkt_output_resume(struct output *output, struct fastpkt_error *error)
{
	uint32_t mark;
	struct chunk preamble = { .records = { .bytes = output->preamble, .marks = &mark } };

	begin_file(output);
	if (!output->preamble_size)
		return 0;
	records_add(&preamble.records, output->preamble + output->preamble_size, RECORD_HEADER);
	if (!output->break_count)
		output->flushed += output->preamble_size;
	fastpkt_writer_put(&output->writer, &preamble, false);
	return count_outcome(output, &preamble, error);
}

int fastpkt_output_end_file(struct output *output, struct fastpkt_error *error)
{
	int code = 0, ending;

	output->preamble_size = 0;
	if (output->fd < 0)
		return code;
	ending = output->broken ? 0 : fastpkt_writer_end(&output->writer);
	if (ending)
		code = fastpkt_output_fail(output, "finish", ending, error);
	/* A copy of the descriptor may live on, in a child or as standard output. */
	if (output->writer.regular)
		flock(output->fd, LOCK_UN);
	/* Network file systems report a full disk as late as this. */
	if (close(output->fd) && errno != EINTR && !code)
		code = fastpkt_output_fail(output, "finish", last_error(), error);
	output->fd = -1;
	return code;
}

int fastpkt_output_close(struct output *output, struct fastpkt_error *error)
{
	int code = fastpkt_output_drain(output, error);
	int ending = fastpkt_output_end_file(output, code ? NULL : error);

	return code ?: ending;
}
