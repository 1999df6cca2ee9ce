/* SPDX-License-Identifier: MIT */
#include "collect/live/writer.h"
#include "collect/live/notices.h"

#define REPORT_PERIOD_NS NS_PER_S
#define LONGEST_SLEEP_NS (100 * NS_PER_MS)
/* Packets that come due within this time share one write. */
#define SHORTEST_SLEEP_NS (5 * NS_PER_MS)
#define LAST_WAIT_NS (2 * NS_PER_S)
#define CLOCK_STEP_NS NS_PER_S

static bool has_reader(const struct live_writer *writer)
{
	return writer->destination.fd >= 0;
}

static void lose_reader(struct live_writer *writer, int code)
{
	const struct fastpkt_notifier *notifier = &writer->state->notifier;
	struct destination *destination = &writer->destination;

	fastpkt_destination_take_back(destination,
				      fastpkt_live_buffer_settle(&writer->buffer, MISS_NO_READER));
	fastpkt_destination_close(destination);
	fastpkt_live_buffer_discard_queue(&writer->buffer, MISS_NO_READER);
	if (code != -EPIPE && code != -ECONNRESET) {
		fastpkt_error_set(
			&writer->failure, code,
			"the live stream is incomplete, because a write to %.120s failed: %s",
			destination->name, fastpkt_strerror(code));
		fastpkt_notify(notifier, "%s. Storing goes on", writer->failure.message);
	} else if (!flag_is_raised(&writer->pool.stop)) {
		fastpkt_notify(notifier, "the live stream's reader has gone. Storing goes on%s",
			       destination->kind == DESTINATION_FIFO
				       ? ", and another reader may open the FIFO"
				       : "");
	}
}

/* Writes one buffer, or as much of it as is taken. Returns whether there may be more to do now. */
static bool write_some(struct live_writer *writer)
{
	struct live_buffer *buffer = &writer->buffer;

	if (!buffer->size)
		fastpkt_live_buffer_fill(buffer);
	if (!buffer->size)
		return false;
	while (buffer->sent < buffer->size) {
		ssize_t written = fastpkt_destination_write(&writer->destination,
							    buffer->bytes + buffer->sent,
							    buffer->size - buffer->sent);

		if (written < 0)
			lose_reader(writer, (int)written);
		if (written <= 0)
			return false;
		buffer->sent += (size_t)written;
	}
	fastpkt_live_buffer_settle(buffer, MISS_NO_READER);
	return true;
}

/* Returns how long to sleep. A packet that is due sooner wakes the writer. */
static uint64_t plan_sleep(struct live_writer *writer)
{
	uint64_t now_ns = clock_read(CLOCK_REALTIME), due_ns;
	struct live_state *state = writer->state;

	if (writer->buffer.size)
		return LONGEST_SLEEP_NS;
	pthread_mutex_lock(&state->lock);
	due_ns = state->asleep_until_ns = MIN(live_due_ns(state), now_ns + LONGEST_SLEEP_NS);
	pthread_mutex_unlock(&state->lock);
	return due_ns ? MAX(subtract_or_zero(due_ns, now_ns), SHORTEST_SLEEP_NS) : 0;
}

/* The sleep also ends when the reader makes room for the buffer, or goes. */
static void sleep_for(struct live_writer *writer, uint64_t duration_ns, int stop_fd)
{
	const struct timespec span = clock_timespec(duration_ns);
	struct pollfd events[] = {
		{ writer->destination.fd, writer->buffer.size ? POLLOUT : 0, 0 },
		{ writer->state->wake_fd, POLLIN, 0 },
		{ stop_fd, POLLIN, 0 },
	};
	eventfd_t wakes;

	ppoll(events, ARRAY_SIZE(events), &span, NULL);
	if (events[1].revents)
		eventfd_read(events[1].fd, &wakes);
	if (events[0].revents & (POLLERR | POLLHUP))
		lose_reader(writer, -EPIPE);
}

/* Packets must not wait for an hour because the clock was set back by an hour. */
static void follow_clock(struct live_writer *writer)
{
	uint64_t boot_time_ns = clock_boot_time();

	if ((int64_t)(writer->boot_time_ns - boot_time_ns) > (int64_t)CLOCK_STEP_NS)
		writer->buffer.ignores_delay = true;
	writer->boot_time_ns = boot_time_ns;
}

static void write_until_stopped(struct live_writer *writer)
{
	uint64_t report_at = clock_now() + REPORT_PERIOD_NS;

	writer->boot_time_ns = clock_boot_time();
	while (!flag_is_raised(&writer->pool.stop)) {
		if (!has_reader(writer) && fastpkt_destination_reopen(&writer->destination)) {
			fastpkt_live_buffer_begin(&writer->buffer);
			fastpkt_notify(&writer->state->notifier, "the live stream has a reader");
		}
		if (clock_now() >= report_at) {
			follow_clock(writer);
			fastpkt_live_buffer_want_statistics(&writer->buffer, false);
			fastpkt_live_notify(writer->state);
			report_at = clock_now() + REPORT_PERIOD_NS;
		}
		if (!has_reader(writer) || !write_some(writer))
			sleep_for(writer, plan_sleep(writer), writer->pool.stop.fd);
	}
}

/* Returns when nothing is left to write, or at the deadline. */
static void drain(struct live_writer *writer, uint64_t deadline)
{
	while (has_reader(writer) && clock_now() < deadline) {
		if (write_some(writer))
			continue;
		if (!writer->buffer.size)
			return;
		sleep_for(writer, subtract_or_zero(deadline, clock_now()), -1);
	}
}

static void write_without_waiting(struct live_writer *writer)
{
	while (has_reader(writer) && write_some(writer))
		continue;
}

/* Even a reader that has stopped finds whole blocks and the final counts, if it ever reads on. */
static void end_stream(struct live_writer *writer)
{
	struct live_buffer *buffer = &writer->buffer;
	bool is_file = writer->destination.kind == DESTINATION_FILE;

	buffer->ignores_delay = true;
	drain(writer, is_file ? NO_DEADLINE : clock_now() + LAST_WAIT_NS);
	fastpkt_live_buffer_discard_queue(buffer, MISS_OVERFLOW);
	if (!has_reader(writer))
		return;
	fastpkt_destination_make_room(&writer->destination);
	write_without_waiting(writer);
	fastpkt_live_buffer_want_statistics(buffer, true);
	write_without_waiting(writer);
	if (buffer->size)
		fastpkt_notify(
			&writer->state->notifier,
			"the live stream's reader is not reading, so the stream lacks its final statistics and may end within a block");
	fastpkt_live_buffer_settle(buffer, MISS_OVERFLOW);
	fastpkt_destination_close(&writer->destination);
}

void fastpkt_live_writer_run(void *self)
{
	write_until_stopped(self);
	end_stream(self);
}
