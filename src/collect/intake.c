/* SPDX-License-Identifier: MIT */
#include "collect/intake.h"
#include "capture/file/origin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define CHUNK_PACKETS 256

static int of_storage(struct intake *intake, int result)
{
	intake->was_disturbed |= result == -ESTALE;
	intake->storage_failed |= result < 0 && result != -ESTALE;
	return result;
}

int fastpkt_intake_commit(struct intake *intake, struct fastpkt_error *error)
{
	return of_storage(intake, intake->calls->commit(intake->store, &intake->progress, error));
}

static int note_gap(struct intake *intake, const struct gap *gap, struct fastpkt_error *error)
{
	char least[sizeof("18446744073709551615 or more")];

	snprintf(least, sizeof(least), "%" PRIu64 " or more", gap->count);
	if (gap->was_stored)
		fastpkt_notify(
			intake->notifier,
			"%s has a gap: %" PRIu64
			" packets were acknowledged, but are not in its folder, as after damage or a restore from a backup",
			intake->id, gap->count);
	else if (gap->open_ended)
		fastpkt_notify(
			intake->notifier,
			"%s has a gap: it died or could not send its end, and %s packets are missing%s",
			intake->id, gap->count ? least : "an unknown number of",
			gap->is_reported
				? ""
				: ". Or its folder was restored from a backup, and then whole runs may be missing too");
	else if (gap->run != intake->run)
		fastpkt_notify(
			intake->notifier,
			"%s has a gap: %" PRIu64
			" packets of an earlier run were dropped, or its folder was restored from a backup",
			intake->id, gap->count);
	else
		fastpkt_notify(intake->notifier, "%s has a gap: it dropped %" PRIu64 " packets",
			       intake->id, gap->count);
	return of_storage(intake, intake->calls->note_gap(intake->store, gap, error));
}

/*
 * A gap or a change of the run has a commit on each side. So the packets that a crash leaves beyond
 * the last commit are always the next ones of the latest run.
 */
static int take_admission(struct intake *intake, const struct host_progress *admitted,
			  const struct admission *admission, struct fastpkt_error *error)
{
	const struct host_progress *before = &intake->progress;
	bool is_turn = admission->gap_count || admitted->run_count != before->run_count ||
		       admitted->runs[0].id != before->runs[0].id;
	int result = is_turn ? fastpkt_intake_commit(intake, error) : 0;

	intake->progress = *admitted;
	for (uint32_t i = 0; !result && i < admission->gap_count; i++)
		result = note_gap(intake, &admission->gaps[i], error);
	return !result && is_turn ? fastpkt_intake_commit(intake, error) : result;
}

/* A sender that was only paused looks dead when another run takes its id meanwhile. */
static int revoke_death(struct intake *intake, uint64_t run, struct fastpkt_error *error)
{
	int result;

	if (!fastpkt_progress_revoke_death(&intake->progress, run))
		return 0;
	fastpkt_notify(intake->notifier,
		       "%s is back with the run that was taken for dead: that gap is withdrawn",
		       intake->id);
	result = of_storage(intake, intake->calls->revoke_death(intake->store, run, error));
	return result ? result : fastpkt_intake_commit(intake, error);
}

static int settle_damage(struct intake *intake, const struct fastpkt_batch_info *batch,
			 struct fastpkt_error *error)
{
	struct settlement settlement = fastpkt_progress_settle_damage(&intake->progress, batch);
	const struct gap *loss = &settlement.loss;
	int result = 0;

	if (settlement.withdraws)
		result = of_storage(intake, intake->calls->revoke_loss(intake->store, loss->run,
								       loss->first, error));
	if (!result && loss->count)
		result = note_gap(intake, loss, error);
	else if (!result && settlement.withdraws)
		fastpkt_notify(intake->notifier,
			       "%s repeats the packets that were damaged: that gap is withdrawn",
			       intake->id);
	return result ? result : fastpkt_intake_commit(intake, error);
}

/* Corrects the gaps that were logged for the batch's run while less was known. */
static int revise_gaps(struct intake *intake, const struct fastpkt_batch_info *batch,
		       struct fastpkt_error *error)
{
	const struct run_progress *run = fastpkt_progress_find(&intake->progress, batch->run);

	if (run && run->flags == RUN_DAMAGED)
		return settle_damage(intake, batch, error);
	return fastpkt_progress_disproves_death(&intake->progress, batch)
		       ? revoke_death(intake, batch->run, error)
		       : 0;
}

int fastpkt_intake_hello(struct intake *intake, const struct control *hello,
			 struct fastpkt_error *error)
{
	const struct fastpkt_batch_info resumption = { .run = hello->run, .first = hello->number };
	struct host_progress admitted;
	struct admission admission;
	int result;

	intake->run = hello->run;
	if (!hello->number || hello->number >= MAX_FIRST)
		return 0;
	result = revise_gaps(intake, &resumption, error);
	if (result)
		return result;
	admitted = intake->progress;
	admission = fastpkt_progress_admit(&admitted, &resumption);
	for (uint32_t i = 0; i < admission.gap_count; i++)
		admission.gaps[i].was_stored = !admission.gaps[i].open_ended;
	return take_admission(intake, &admitted, &admission, error);
}

int fastpkt_intake_heartbeat(struct intake *intake, const struct control *heartbeat,
			     struct fastpkt_error *error)
{
	int result = revoke_death(intake, heartbeat->run, error);
	struct host_progress resumed = intake->progress;
	struct admission admission = fastpkt_progress_resume(&resumed, heartbeat->run);

	fastpkt_progress_learn(&resumed, heartbeat->run, heartbeat->number);
	return result ? result : take_admission(intake, &resumed, &admission, error);
}

static int store(struct intake *intake, const struct fastpkt_batch_info *batch,
		 const struct fastpkt_packet *packets, unsigned int count,
		 struct fastpkt_error *error)
{
	int result = 0;

	while (!result && count) {
		int taken = intake->calls->append(intake->store, batch, packets, count, error);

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

	if (!intake->workspace && load_le16(bytes + AT_FLAGS) & FASTPKT_BATCH_COMPRESSED)
		intake->workspace = malloc(FASTPKT_BATCH_WORKSPACE_SIZE);
	result = fastpkt_batch_open(cursor, bytes, load_le32(bytes + AT_SIZE), intake->workspace,
				    batch, error);
	if (!result && strcmp(batch->id, intake->id) != 0)
		return FAIL(error, -EBADMSG, "a batch has the id '%s'", batch->id);
	if (!result && batch->flags & FASTPKT_BATCH_ABANDONED && batch->count)
		return FAIL(error, -EBADMSG, "the note of a run that died has packets");
	return result;
}

/* What the packets of a batch from several interfaces point to. */
struct named_interfaces {
	struct named_interface {
		char name[FASTPKT_NAME_SIZE];
		struct place_names names;
		struct fastpkt_origin origin;
	} list[MAX_BATCH_NAMES];
	uint64_t known; /* a bit for each one that has been filled in */
};

static void name_interfaces(struct named_interfaces *interfaces,
			    const struct fastpkt_batch_cursor *cursor,
			    struct fastpkt_packet *packets, int count)
{
	for (struct fastpkt_packet *packet = packets; packet < packets + count; packet++) {
		const char *name = fastpkt_batch_interface(cursor, packet->interface);
		struct named_interface *named;

		if (!name)
			continue;
		named = &interfaces->list[packet->interface];
		packet->origin = &named->origin;
		if (interfaces->known >> packet->interface & 1)
			continue;
		interfaces->known |= UINT64_C(1) << packet->interface;
		*named = (struct named_interface){ .names.interface = named->name };
		for (size_t i = 0; name[i]; i++)
			named->name[i] = (char)(name[i] < ' ' || name[i] > '~' ? '?' : name[i]);
		named->origin = origin_of_live_interface(&named->names);
	}
}

int fastpkt_intake_batch(struct intake *intake, const uint8_t *bytes, struct fastpkt_error *error)
{
	struct fastpkt_batch_info batch = { .struct_size = sizeof(batch) };
	struct fastpkt_packet packets[CHUNK_PACKETS];
	struct fastpkt_batch_cursor cursor;
	struct named_interfaces interfaces;
	struct admission admission;
	struct host_progress admitted;
	int count = 0, result = open_batch(intake, bytes, &cursor, &batch, error);

	if (!result)
		result = revise_gaps(intake, &batch, error);
	if (result)
		return result;
	interfaces.known = 0;
	admitted = intake->progress;
	admission = fastpkt_progress_admit(&admitted, &batch);
	intake->duplicates += admission.duplicates;
	result = take_admission(intake, &admitted, &admission, error);
	while (!result && (count = fastpkt_batch_next(&cursor, packets, CHUNK_PACKETS)) > 0) {
		uint32_t old = MIN(admission.duplicates, (uint32_t)count);

		admission.duplicates -= old;
		if (bytes[AT_FLAGS] & BATCH_HAS_NAMES)
			name_interfaces(&interfaces, &cursor, packets, count);
		result = store(intake, &batch, packets + old, (uint32_t)count - old, error);
	}
	if (count < 0)
		return FAIL(error, count, "a batch's records are not what its header says");
	fastpkt_progress_close_batch(&intake->progress, &batch);
	return result;
}
