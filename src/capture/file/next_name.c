/* SPDX-License-Identifier: MIT */
#include "next_name.h"
#include "recorder_options.h"

static int make_name(const struct fastpkt_recorder *recorder, uint64_t index,
		     char path[static PATH_MAX], struct fastpkt_error *error)
{
	const struct fastpkt_recorder_options *options = &recorder->options;

	return fastpkt_names_make(options, recorder->named_period_ns,
				  names_form_ring(options) ? index % options->file_count : index,
				  path, error);
}

/* The same directory may be spelled in another way in the next run. */
static uint64_t hash_of(const struct fastpkt_recorder *recorder, const char *path)
{
	return fastpkt_names_hash(0, path + fastpkt_names_root_length(&recorder->options));
}

static uint64_t series_of(const struct fastpkt_recorder *recorder)
{
	char path[PATH_MAX];

	return make_name(recorder, 0, path, NULL) ? 0 : hash_of(recorder, path);
}

/* When the file of this name, or a compressed form of it, was last written. 0 if there is none. */
static uint64_t last_written(const char *name)
{
	struct file_identity found;
	char path[PATH_MAX];
	uint64_t ns = fastpkt_identity_read(name, TRUST_ALL_LINKS, &found) ? found.modified_ns : 0;

	for (unsigned int i = 0; i < HOOK_ENDINGS; i++)
		if (fastpkt_names_with_ending(name, i, path) &&
		    fastpkt_identity_read(path, TRUST_ALL_LINKS, &found))
			ns = MAX(ns, found.modified_ns);
	return ns;
}

/* Without a ledger, a ring goes on at its first free name, or else after its newest file. */
static uint64_t index_after_newest(const struct fastpkt_recorder *recorder)
{
	uint64_t newest = 0, newest_ns = 0, count = recorder->options.file_count;
	char path[PATH_MAX];

	for (uint64_t index = 0; index < count; index++) {
		uint64_t ns = make_name(recorder, index, path, NULL) ? 0 : last_written(path);

		if (!ns)
			return index;
		if (ns >= newest_ns) {
			newest = index;
			newest_ns = ns;
		}
	}
	return newest + 1 < count ? newest + 1 : 0;
}

void fastpkt_next_name_resume(struct fastpkt_recorder *recorder)
{
	if (recorder->archive.ledger) {
		struct position last = fastpkt_ledger_position(recorder->archive.ledger);

		recorder->index = last.series == series_of(recorder) ? last.index + 1 : 0;
	} else if (names_form_ring(&recorder->options)) {
		recorder->index = recorder->first_index = index_after_newest(recorder);
	}
}

/* A ring's names come round, and so do those of a pattern such as %H. */
static void clear_own_file(struct fastpkt_recorder *recorder)
{
	const struct fastpkt_recorder_options *options = &recorder->options;
	uint64_t written_ns = last_written(recorder->path);

	if (names_form_ring(options))
		fastpkt_archive_clear_slot(&recorder->archive, recorder->slot, 0);
	else if (options->period_ns && written_ns &&
		 !fastpkt_names_is_recent(written_ns, recorder->named_period_ns,
					  options->period_ns))
		fastpkt_archive_clear_slot(&recorder->archive, recorder->slot,
					   options->period_ns / 2);
}

/* Nothing is overwritten. Only a file that the ledger lists can make way for the new one. */
static int choose_free_name(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	const struct fastpkt_recorder_options *options = &recorder->options;

	for (;; recorder->index++) {
		int code = make_name(recorder, recorder->index, recorder->path, error);
		bool is_released;

		if (code)
			return code;
		recorder->slot = hash_of(recorder, recorder->path);
		is_released = fastpkt_archive_release(&recorder->archive, recorder->path, false);
		if (recorder->archive.ledger)
			clear_own_file(recorder);
		if (is_released && !fastpkt_names_is_taken(recorder->path))
			return 0;
		if (names_form_ring(options))
			return fastpkt_names_choose_unused(options, recorder->path, error);
	}
}

int fastpkt_next_name_choose(struct fastpkt_recorder *recorder, bool *overwrites,
			     struct fastpkt_error *error)
{
	const struct fastpkt_recorder_options *options = &recorder->options;
	bool has_wrapped = names_form_ring(options) && !is_in_first_lap(recorder);
	int code = never_overwrites(options)
			   ? choose_free_name(recorder, error)
			   : make_name(recorder, recorder->index, recorder->path, error);

	if (code || !rotates(options))
		return code;
	if (!never_overwrites(options) &&
	    !fastpkt_archive_release(&recorder->archive, recorder->path, has_wrapped))
		return fastpkt_names_choose_unused(options, recorder->path, error);
	return fastpkt_names_prepare(options, recorder->named_period_ns, recorder->path, overwrites,
				     error);
}

int fastpkt_next_name_record(struct fastpkt_recorder *recorder, struct fastpkt_error *error)
{
	struct archive *archive = &recorder->archive;

	if (archive->ledger)
		fastpkt_ledger_note_position(
			archive->ledger, (struct position){ series_of(recorder), recorder->index });
	return fastpkt_archive_note_open(archive, recorder->path, recorder->slot, error);
}
