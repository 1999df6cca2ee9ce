/* SPDX-License-Identifier: MIT */
#include "stream/intake.h"

#include <inttypes.h>
#include <stdlib.h>

#define CHUNK_PACKETS 256

static int of_storage(struct intake *intake, int result)
{
	intake->storage_failed |= result < 0;
	return result;
}

int fastpkt_intake_commit(struct intake *intake, struct fastpkt_error *error)
{
	return of_storage(intake, intake->calls->commit(intake->shelf, &intake->progress, error));
}

static int note_gap(struct intake *intake, const struct gap *gap, struct fastpkt_error *error)
{
	if (gap->open_ended)
		fastpkt_notify(intake->notifier,
			       "%s has a gap: it died, and %" PRIu64 " or more packets are missing",
			       intake->id, gap->count);
	else
		fastpkt_notify(intake->notifier, "%s has a gap: it dropped %" PRIu64 " packets",
			       intake->id, gap->count);
	return of_storage(intake, intake->calls->note_gap(intake->shelf, gap, error));
}

static int store(struct intake *intake, const struct fastpkt_batch_info *batch,
		 const struct fastpkt_packet *packets, unsigned int count,
		 struct fastpkt_error *error)
{
	int result = 0;

	while (!result && count) {
		int taken = intake->calls->append(intake->shelf, batch, packets, count, error);

		if (taken < 0)
			return of_storage(intake, taken);
		fastpkt_progress_store(&intake->progress, packets, (unsigned int)taken);
		packets += taken;
		count -= (unsigned int)taken;
		if (count)
			result = fastpkt_intake_commit(intake, error);
	}
	return result;
}

static int open_batch(struct intake *intake, const uint8_t *bytes,
		      struct fastpkt_batch_cursor *cursor, struct fastpkt_batch_info *batch,
		      struct fastpkt_error *error)
{
	int result;

	if (!intake->workspace && get16(bytes + AT_FLAGS) & FASTPKT_BATCH_COMPRESSED)
		intake->workspace = malloc(FASTPKT_BATCH_WORKSPACE_SIZE);
	result = fastpkt_batch_open(cursor, bytes, get32(bytes + AT_SIZE), intake->workspace, batch,
				    error);
	if (!result && strcmp(batch->id, intake->id) != 0)
		return FAIL(error, -EBADMSG, "a batch has the id '%s'", batch->id);
	if (!result && batch->flags & FASTPKT_BATCH_ABANDONED && batch->count)
		return FAIL(error, -EBADMSG, "the note of a run that died has packets");
	return result;
}

int fastpkt_intake_batch(struct intake *intake, const uint8_t *bytes, struct fastpkt_error *error)
{
	struct fastpkt_batch_info batch = { .struct_size = sizeof(batch) };
	struct fastpkt_packet packets[CHUNK_PACKETS];
	struct fastpkt_batch_cursor cursor;
	struct admission admission;
	int count = 0, result = open_batch(intake, bytes, &cursor, &batch, error);

	if (result)
		return result;
	admission = fastpkt_progress_admit(&intake->progress, &batch);
	intake->duplicates += admission.duplicates;
	for (uint32_t i = 0; !result && i < admission.gap_count; i++)
		result = note_gap(intake, &admission.gaps[i], error);
	while (!result && (count = fastpkt_batch_next(&cursor, packets, CHUNK_PACKETS)) > 0) {
		uint32_t old = MIN(admission.duplicates, (uint32_t)count);

		admission.duplicates -= old;
		result = store(intake, &batch, packets + old, (uint32_t)count - old, error);
	}
	if (count < 0)
		return FAIL(error, count, "a batch's records are not what its header says");
	fastpkt_progress_close_batch(&intake->progress, &batch);
	return result;
}
