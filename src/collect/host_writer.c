/* SPDX-License-Identifier: MIT */
#include "collect/host_writer.h"

#include <stdio.h>
#include <stdlib.h>

/* The progress is shown only once it is durable. */
static void show(struct host_writer *writer, bool is_committed)
{
	struct fastpkt_collector *collector = writer->collector;
	struct fastpkt_collector_host *shown = &writer->host->shown;
	struct intake *intake = &writer->intake;
	const char *file = intake->calls->open_file(intake->store);
	const struct clock_offset offset = {
		fastpkt_clock_estimate_offset(&writer->clock, writer->one_way_ns),
		writer->clock.sample_count > 0,
	};
	bool recovered = false;

	intake->calls->note_clock(intake->store, offset);
	pthread_mutex_lock(&collector->lock);
	if (is_committed) {
		recovered = shown->storage_failed && shown->packets != intake->progress.packets;
		shown->storage_failed &= !recovered;
		fastpkt_host_show_progress(writer->host, &intake->progress);
	}
	shown->duplicated += intake->duplicates;
	intake->duplicates = 0;
	shown->backlog = writer->heartbeat.backlog;
	shown->lag_ns = writer->heartbeat.lag_ns;
	shown->clock_offset_ns = offset.ns;
	shown->has_clock_offset = offset.is_known;
	snprintf(shown->open_file, sizeof(shown->open_file), "%s", file ? file : "");
	shown->heard_at_ns = writer->heard_at_ns;
	shown->connected = writer->is_connected;
	pthread_mutex_unlock(&collector->lock);
	if (recovered)
		fastpkt_notify(&collector->notifier, "packets of %s are being stored again",
			       shown->id);
	if (!shown->storage_failed)
		fastpkt_clock_estimate_warn(&writer->clock, offset.ns, shown->id,
					    &collector->notifier);
}

void fastpkt_host_writer_show(struct host_writer *writer)
{
	show(writer, false);
}

static int open_store(struct host_writer *writer, struct fastpkt_error *error)
{
	struct intake *intake = &writer->intake;
	int result = intake->calls->open_host_store(writer->collector->storage, intake->id,
						    &intake->store, &intake->progress, error);

	intake->storage_failed = result && result != -EWOULDBLOCK;
	return result;
}

static void close_store(struct host_writer *writer)
{
	struct intake *intake = &writer->intake;

	intake->calls->close_host_store(intake->store, &intake->progress);
	intake->store = NULL;
	pthread_mutex_lock(&writer->collector->lock);
	fastpkt_host_show_progress(writer->host, &intake->progress);
	writer->host->shown.open_file[0] = '\0';
	pthread_mutex_unlock(&writer->collector->lock);
}

int fastpkt_host_writer_open(struct host_writer *writer, struct fastpkt_error *error)
{
	struct fastpkt_collector *collector = writer->collector;

	writer->intake =
		(struct intake){ collector->storage->calls, .notifier = &collector->notifier,
				 .id = writer->host->shown.id,
				 .tap = collector->tap.take ? &collector->tap : NULL,
				 .progress = writer->host->progress };
	writer->has_uncommitted_batches = false;
	return open_store(writer, error);
}

/* While all that has come is durable, disturbed files are repaired without troubling the sender. */
static int repair_if_disturbed(struct host_writer *writer, struct fastpkt_error *error)
{
	int result;

	if (writer->has_uncommitted_batches ||
	    !writer->intake.calls->is_disturbed(writer->intake.store))
		return 0;
	close_store(writer);
	result = open_store(writer, error);
	if (!result)
		show(writer, false);
	return result;
}

int fastpkt_host_writer_begin(struct host_writer *writer, struct fastpkt_error *error)
{
	int result = repair_if_disturbed(writer, error);

	writer->has_uncommitted_batches = true;
	return result;
}

int fastpkt_host_writer_batch(struct host_writer *writer, const uint8_t *batch,
			      struct fastpkt_error *error)
{
	return fastpkt_host_writer_begin(writer, error)
		       ?: fastpkt_intake_batch(&writer->intake, batch, error);
}

int fastpkt_host_writer_commit(struct host_writer *writer, struct fastpkt_error *error)
{
	int result = repair_if_disturbed(writer, error);

	if (!result)
		result = fastpkt_intake_commit(&writer->intake, error);
	if (result)
		return result;
	writer->has_uncommitted_batches = false;
	show(writer, true);
	return 0;
}

void fastpkt_host_writer_close(struct host_writer *writer)
{
	if (writer->intake.store)
		close_store(writer);
	free(writer->intake.workspace);
	writer->intake.workspace = NULL;
}
