/* SPDX-License-Identifier: MIT */
#include "rotation.h"
#include "base/clock.h"
#include "next_name.h"
#include "recorder_options.h"

#include <inttypes.h>
#include <sys/stat.h>

#define MAX_BUSY_NAMES 8U /* that a rotation passes over in a row */

/* A live capture must not end because someone reads a file whose name has come up. */
static int open_path(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	const struct fastpkt_recorder_options *options = &recorder->options;
	const char *path = is_standard_output(options) ? NULL : recorder->path;

	for (unsigned int busy = 0;; busy++) {
		bool overwrites = false;
		int code = fastpkt_next_name_choose(recorder, &overwrites, error);

		if (!code)
			code = fastpkt_output_open(&recorder->output, path, error);
		if (!code && overwrites)
			fastpkt_notify(&options->notifier,
				       "overwriting %s: to keep old files, use a new name", path);
		if (!code && names_form_ring(options) && !keeps_ledger(options) &&
		    is_in_first_lap(recorder))
			fastpkt_archive_claim_slot(&recorder->archive, recorder->path);
		if (!code)
			return fastpkt_next_name_record(recorder, error);
		/* Another capture with the same pattern has just taken the name. */
		if (code == -EEXIST && busy < MAX_BUSY_NAMES)
			continue;
		if (code != -EBUSY || busy >= MAX_BUSY_NAMES ||
		    !(never_overwrites(options) || (options->interface && recorder->files)))
			return code;
		fastpkt_notify(&options->notifier,
			       "%s is in use by another program, so it is kept and passed over",
			       path);
		recorder->index++;
	}
}

static int open_file(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	int code = open_path(recorder, error);

	if (code)
		return code;
	if (recorder->output.writer.regular && !recorder->output.writer.has_name)
		fastpkt_notify(&recorder->options.notifier,
			       "%s is a file without a name: it is gone once its last descriptor "
			       "is closed",
			       recorder->output.name);
	recorder->files++;
	return 0;
}

static int begin_records(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	recorder->has_packets = false;
	recorder->repeated_before = recorder->encoder.repeated_bytes;
	fastpkt_encoder_reset(&recorder->encoder);
	/* Unless the capture is live, the first record decides what the header says. */
	return recorder->options.interface ? fastpkt_encoder_header(&recorder->encoder, error) : 0;
}

int fastpkt_rotation_open(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	return open_file(recorder, error) ?: begin_records(recorder, error);
}

/* A rewrite with its beginning missing would be a wrong result, and can be run again. */
static bool survives_loss(const struct fastpkt_recorder_options *options)
{
	return !is_standard_output(options) && (options->interface || rotates(options));
}

/* Whether someone made a copy of the file's packets first is unknown, so they count apart. */
static int note_loss(struct fastpkt_recorder *recorder, enum file_state state,
		     struct fastpkt_error *error)
{
	struct output *output = &recorder->output;
	uint64_t packets = output->packets_in_file;

	recorder->orphaned += packets;
	output->written -= packets;
	output->packets_in_file = 0;
	if (!survives_loss(&recorder->options))
		return FAIL(error, -ESTALE,
			    "%s %s while it was open, with %" PRIu64
			    " packets in it: start again, and let nothing else touch the file",
			    output->name, fastpkt_file_state_text(state), packets);
	fastpkt_notify(
		&recorder->options.notifier,
		"%.200s %s while it was open, with %" PRIu64
		" packets in it, which do not count as written: use `flock -ns FILE COMMAND` "
		"to touch closed files only",
		output->name, fastpkt_file_state_text(state), packets);
	return 0;
}

/* The same name if that is free. A file that has taken it is someone else's. */
static int open_unrotated_again(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	struct stat status;
	bool overwrites = false; /* only a rotated file can, and this one is not */
	int code = fastpkt_next_name_choose(recorder, &overwrites, error);

	if (!code && !lstat(recorder->path, &status))
		code = S_ISLNK(status.st_mode)
			       ? FAIL(error, -ESTALE,
				      "cannot start a new file, because %s is a symbolic link: start "
				      "again",
				      recorder->path)
			       : fastpkt_names_choose_unused(&recorder->options, recorder->path,
							     error);
	return code ? code : fastpkt_output_open(&recorder->output, recorder->path, error);
}

static bool is_empty(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && !status.st_size;
}

int fastpkt_rotation_replace(void *owner, enum file_state state, struct fastpkt_error *error)
{
	struct fastpkt_recorder *recorder = owner;
	struct output *output = &recorder->output;
	int code = note_loss(recorder, state, error);

	if (code || state != FILE_TRUNCATED || !is_empty(output->fd)) {
		fastpkt_output_abandon(output);
		fastpkt_archive_disown_open(&recorder->archive);
		recorder->index += rotates(&recorder->options);
		if (!code)
			code = rotates(&recorder->options) ? open_path(recorder, error)
							   : open_unrotated_again(recorder, error);
	} else {
		code = fastpkt_next_name_record(recorder, error);
	}
	if (code)
		return code;
	fastpkt_archive_note_first_packet(&recorder->archive, UNKNOWN_PACKET);
	recorder->files++;
	fastpkt_notify(&recorder->options.notifier, "the capture goes on in a new %s",
		       output->name);
	return fastpkt_output_resume(output, error);
}

static int end_records(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	int code = fastpkt_encoder_header(&recorder->encoder, error);

	if (code || !recorder->drops_known)
		return code;
	return fastpkt_encoder_statistics(&recorder->encoder, &recorder->drops, recorder->start_ns,
					  clock_read(CLOCK_REALTIME), error);
}

/* The name of a file that was moved may be another file's, which no hook or limit may touch. */
static int hand_over(struct fastpkt_recorder *recorder, bool moved, struct fastpkt_error *error)
{
	if (is_standard_output(&recorder->options))
		return 0;
	if (!moved)
		return fastpkt_archive_add(&recorder->archive, recorder->path, error);
	fastpkt_archive_disown_open(&recorder->archive);
	fastpkt_notify(&recorder->options.notifier,
		       "%s was moved while it was open: it is whole under its new name, where no "
		       "hook and no limit on disk use applies to it",
		       recorder->path);
	return 0;
}

int fastpkt_rotation_close(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	struct output *output = &recorder->output;
	/* Only packets are worth a new file, should this one be lost. */
	int code = output->buffered.packets || output_has_backlog(output)
			   ? fastpkt_output_drain(output, error)
			   : 0;
	enum file_state state =
		fastpkt_output_state(output, !is_standard_output(&recorder->options));
	int next;

	if (output->fd < 0)
		return code;
	if (state != FILE_INTACT && state != FILE_MOVED) {
		next = note_loss(recorder, state, code ? NULL : error);
		fastpkt_archive_disown_open(&recorder->archive);
		fastpkt_output_abandon(output);
		fastpkt_output_close(output, NULL);
		return code ? code : next;
	}
	if (!code && !output->broken)
		code = end_records(recorder, error);
	next = fastpkt_output_close(output, code ? NULL : error);
	code = code ? code : next;
	if (code == -ESTALE)
		return code;
	next = hand_over(recorder, state == FILE_MOVED, code ? NULL : error);
	return code ? code : next;
}

static int open_next(struct fastpkt_recorder *recorder, const struct file_break *next,
		     struct fastpkt_error *error)
{
	if (next->begins_period) {
		recorder->named_period_ns = next->period_start_ns;
		recorder->index = recorder->first_index = 0;
		fastpkt_archive_end_ring(&recorder->archive);
	} else {
		recorder->index++;
	}
	return open_file(recorder, error);
}

/* The encoder is busy with a later file, so this must not touch it. */
int fastpkt_rotation_switch(void *owner, const struct file_break *next, struct fastpkt_error *error)
{
	struct fastpkt_recorder *recorder = owner;
	struct output *output = &recorder->output;
	enum file_state state = fastpkt_output_state(output, true);
	int code, handing;

	if (state != FILE_INTACT && state != FILE_MOVED) {
		code = note_loss(recorder, state, error);
		fastpkt_archive_disown_open(&recorder->archive);
		fastpkt_output_abandon(output);
		fastpkt_output_end_file(output, NULL);
	} else {
		code = fastpkt_output_end_file(output, error);
		handing = hand_over(recorder, state == FILE_MOVED, code ? NULL : error);
		code = code ?: handing;
	}
	code = code ?: open_next(recorder, next, error);
	if (!code)
		fastpkt_archive_note_first_packet(&recorder->archive, next->first_packet);
	return code;
}

/* If the disk is busy, only the records move on to the next file now, and the disk follows. */
static int rotate(struct fastpkt_recorder *recorder, struct file_break next,
		  struct fastpkt_error *error)
{
	struct output *output = &recorder->output;
	int code = fastpkt_output_collect(output, error);

	if (code)
		return code;
	if (fastpkt_output_prefers_break(output))
		code = end_records(recorder, error) ?: fastpkt_output_break(output, next, error);
	else
		code = fastpkt_rotation_close(recorder, error) ?: open_next(recorder, &next, error);
	return code ?: begin_records(recorder, error);
}

/* Periods follow each other without drift, unless the clock has been set back. */
int fastpkt_rotation_end_period(struct fastpkt_recorder *recorder, uint64_t now,
				struct fastpkt_error *error)
{
	const struct fastpkt_recorder_options *options = &recorder->options;
	struct file_break next = { .begins_period = true };

	if (++recorder->periods == options->file_count && !options->file_bytes) {
		int code = fastpkt_rotation_close(recorder, error);

		recorder->done = !code;
		return code ?: 1;
	}
	if (now < recorder->period_start_ns)
		recorder->period_start_ns = options->align_periods ? 0 : now;
	recorder->period_start_ns = now - (now - recorder->period_start_ns) % options->period_ns;
	next.period_start_ns = recorder->period_start_ns;
	return rotate(recorder, next, error);
}

/*
 * For a file that is past its size. It goes on until it holds as much that is new as it repeats of
 * the file before it, so the files together are never much more than twice their input.
 */
static bool is_full(struct fastpkt_recorder *recorder, const struct fastpkt_packet *next)
{
	uint64_t repeated = recorder->encoder.repeated_bytes - recorder->repeated_before;
	uint64_t size = output_size(&recorder->output), disk = recorder->options.max_disk_bytes;

	/* Other blocks stay with the packets before them, as far as the disk allows. */
	if (next->data ? !recorder->has_packets : !disk || size < disk)
		return false;
	if (size >= 2 * repeated)
		return true;
	if (!recorder->reported_size)
		fastpkt_notify(&recorder->options.notifier,
			       "each file repeats %" PRIu64
			       " bytes of interfaces, names and secrets, "
			       "so files grow to twice that, beyond the size that was asked for",
			       repeated);
	recorder->reported_size = true;
	return false;
}

int fastpkt_rotation_next_file(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	return rotate(recorder, (struct file_break){ 0 }, error);
}

int fastpkt_rotation_pass_size(struct fastpkt_recorder *recorder, const struct fastpkt_packet *next,
			       struct fastpkt_error *error)
{
	return is_full(recorder, next) ? fastpkt_rotation_next_file(recorder, error) : 0;
}

void fastpkt_rotation_note_first_packet(struct fastpkt_recorder *recorder, uint64_t mark)
{
	if (recorder->output.break_count)
		output_last_break(&recorder->output)->first_packet = mark;
	else
		fastpkt_archive_note_first_packet(&recorder->archive, mark);
}
