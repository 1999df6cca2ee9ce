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

static void report_death(const struct intake *intake, const struct gap *gap)
{
	char least[sizeof("18446744073709551615 or more")];
	const char *doubt =
		intake->is_shared
			? ". Or it went on at another collector: search their folders together"
			: ". Or its folder was restored from a backup, and then whole runs may be missing too";

	snprintf(least, sizeof(least), "%" PRIu64 " or more", gap->count);
	fastpkt_notify(
		intake->notifier,
		"%s has a gap: it died or could not send its end, and %s packets are missing%s",
		intake->id, gap->count ? least : "an unknown number of",
		gap->is_reported ? "" : doubt);
}

static void report_gap(const struct intake *intake, const struct gap *gap)
{
	const char *id = intake->id;
	char packets[sizeof("18446744073709551615 packets")] = "the last packets of a run";

	if (!gap->open_ended)
		snprintf(packets, sizeof(packets), "%" PRIu64 " packets", gap->count);
	if (gap->cause == FASTPKT_GAP_DIED)
		report_death(intake, gap);
	else if (gap->cause == FASTPKT_GAP_ELSEWHERE)
		fastpkt_notify(intake->notifier, "%s: %s went to another collector", id, packets);
	else if (gap->cause == FASTPKT_GAP_EXPIRED)
		fastpkt_notify(
			intake->notifier,
			"%s has a gap: Kafka removed %s before they were stored. Give the topic a longer retention",
			id, packets);
	else if (gap->cause == FASTPKT_GAP_LOST)
		fastpkt_notify(
			intake->notifier,
			"%s has a gap: %s were acknowledged, but are not in its folder, as after damage or a restore from a backup",
			id, packets);
	else if (gap->run != intake->run)
		fastpkt_notify(
			intake->notifier,
			"%s has a gap: %s of an earlier run were dropped, or its folder was restored from a backup",
			id, packets);
	else
		fastpkt_notify(intake->notifier, "%s has a gap: it dropped %s", id, packets);
}

static int note_gap(struct intake *intake, const struct gap *gap, struct fastpkt_error *error)
{
	report_gap(intake, gap);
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
	if (!run || !fastpkt_progress_goes_on(run, batch))
		return 0;
	/* The rest of such a run may have been logged as being elsewhere, which is in no count. */
	if (run->flags == RUN_END_UNKNOWN && intake->is_shared)
		return of_storage(intake,
				  intake->calls->revoke_death(intake->store, run->id, error))
			       ?: fastpkt_intake_commit(intake, error);
	return revoke_death(intake, batch->run, error);
}

int fastpkt_intake_leave_run(struct intake *intake, enum fastpkt_gap_cause cause,
			     struct fastpkt_error *error)
{
	struct host_progress left = intake->progress;
	struct admission admission = fastpkt_progress_leave_run(&left, cause);

	return take_admission(intake, &left, &admission, error);
}

int fastpkt_intake_resume(struct intake *intake, const struct resumption *resumption,
			  struct fastpkt_error *error)
{
	const struct fastpkt_batch_info next = { .run = resumption->run,
						 .first = resumption->number };
	struct host_progress admitted;
	struct admission admission;
	int result;

	if (resumption->number >= MAX_FIRST)
		return 0;
	result = revise_gaps(intake, &next, error);
	if (result)
		return result;
	admitted = intake->progress;
	admission = fastpkt_progress_admit_resumption(&admitted, resumption);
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
		if (intake->tap && taken)
			intake->tap->take(intake->tap->context, batch,
					  intake->progress.runs[0].next, packets,
					  (unsigned int)taken);
		fastpkt_progress_store(&intake->progress, packets, (unsigned int)taken);
		packets += taken;
		count -= (unsigned int)taken;
		if (count)
			result = fastpkt_intake_commit(intake, error);
	}
	return result;
}

/* The end is noted only once the packets before it are durable. */
static int close_batch(struct intake *intake, const struct fastpkt_batch_info *batch,
		       struct fastpkt_error *error)
{
	const struct run_progress *run = fastpkt_progress_find(&intake->progress, batch->run);
	int result = 0;

	if (intake->is_shared && batch->flags & FASTPKT_BATCH_LAST && run &&
	    !(run->flags & RUN_ENDED)) {
		result = fastpkt_intake_commit(intake, error);
		if (!result)
			result = of_storage(intake, intake->calls->note_end(intake->store, run->id,
									    run->next, error));
	}
	fastpkt_progress_close_batch(&intake->progress, batch);
	return result;
}

static int check_note(const struct fastpkt_batch_info *batch, struct fastpkt_error *error)
{
	if (batch->flags & FASTPKT_BATCH_ABANDONED && batch->count)
		return FAIL(error, -EBADMSG, "the note of a run that died has packets");
	return 0;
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
	return result ?: check_note(batch, error);
}

static int fail_as_malformed(struct fastpkt_error *error)
{
	return FAIL(error, -EBADMSG, "a batch's records are not what its header says");
}

int fastpkt_intake_check(const uint8_t *bytes, void *workspace, struct opened_batch *batch,
			 struct fastpkt_error *error)
{
	struct fastpkt_packet packets[CHUNK_PACKETS];
	struct fastpkt_batch_cursor cursor;
	int result;

	batch->info.struct_size = sizeof(batch->info);
	result = fastpkt_batch_open(&batch->cursor, bytes, load_le32(bytes + AT_SIZE), workspace,
				    &batch->info, error);
	if (result)
		return result;
	cursor = batch->cursor;
	while ((result = fastpkt_batch_next(&cursor, packets, CHUNK_PACKETS)) > 0)
		continue;
	return result ? fail_as_malformed(error) : check_note(&batch->info, error);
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

int fastpkt_intake_opened_batch(struct intake *intake, const struct opened_batch *opened,
				struct fastpkt_error *error)
{
	const struct fastpkt_batch_info *batch = &opened->info;
	struct fastpkt_packet packets[CHUNK_PACKETS];
	struct fastpkt_batch_cursor cursor = opened->cursor;
	struct named_interfaces interfaces;
	struct admission admission;
	struct host_progress admitted;
	int count = 0, result = revise_gaps(intake, batch, error);

	if (result)
		return result;
	interfaces.known = 0;
	admitted = intake->progress;
	admission = fastpkt_progress_admit(&admitted, batch);
	intake->duplicates += admission.duplicates;
	result = take_admission(intake, &admitted, &admission, error);
	while (!result && (count = fastpkt_batch_next(&cursor, packets, CHUNK_PACKETS)) > 0) {
		uint32_t old = MIN(admission.duplicates, (uint32_t)count);

		admission.duplicates -= old;
		if (cursor.start[AT_FLAGS] & BATCH_HAS_NAMES)
			name_interfaces(&interfaces, &cursor, packets, count);
		result = store(intake, batch, packets + old, (uint32_t)count - old, error);
	}
	if (count < 0)
		return fail_as_malformed(error);
	return result ? result : close_batch(intake, batch, error);
}

int fastpkt_intake_batch(struct intake *intake, const uint8_t *bytes, struct fastpkt_error *error)
{
	struct opened_batch batch = { .info.struct_size = sizeof(batch.info) };

	return open_batch(intake, bytes, &batch.cursor, &batch.info, error)
		       ?: fastpkt_intake_opened_batch(intake, &batch, error);
}
