/* SPDX-License-Identifier: MIT */
/*
 * When its hook ends, a file is looked for afresh: under its name, with a compressor's ending, and
 * under a new name in its directory. If no recorder saw the hook end, anyone may have used those
 * names since. A file then has to show that it stems from the original.
 */
#include "kept_file.h"
#include "hook.h"
#include "names.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct kept_file *fastpkt_kept_new(const char *name)
{
	size_t size = strlen(name) + 1;
	struct kept_file *file = calloc(1, sizeof(*file) + size);

	if (!file)
		return NULL;
	memcpy(file->name, name, size);
	file->pin = -1;
	return file;
}

static void forget_forms(struct kept_file *file)
{
	while (file->form_count)
		free(file->forms[--file->form_count].path);
}

static void unpin(struct kept_file *file)
{
	if (file->pin >= 0)
		close(file->pin);
	file->pin = -1;
}

void fastpkt_kept_free(struct kept_file *file)
{
	forget_forms(file);
	unpin(file);
	free(file);
}

uint64_t fastpkt_kept_bytes(const struct kept_file *file)
{
	uint64_t bytes = 0;

	for (unsigned int i = 0; i < file->form_count; i++)
		bytes += file->forms[i].identity.size;
	return bytes;
}

bool fastpkt_kept_add_form(struct kept_file *file, const char *path,
			   const struct file_identity *identity)
{
	char *copy = file->form_count < MAX_FORMS ? strdup(path) : NULL;

	if (copy)
		file->forms[file->form_count++] = (struct form){ copy, *identity };
	return copy;
}

void fastpkt_kept_note_closed(struct kept_file *file, size_t trusted)
{
	file->stage = STAGE_DONE;
	if (fastpkt_identity_read(file->name, trusted, &file->original))
		fastpkt_kept_add_form(file, file->name, &file->original);
}

void fastpkt_kept_before_hook(struct kept_file *file)
{
	file->stage = STAGE_HOOK;
	file->foreign_endings = fastpkt_names_endings_in_use(file->name);
	file->pin = open(file->name, O_PATH | O_CLOEXEC | O_NOFOLLOW);
}

/* A file that has left its directory has been handed over, and is no longer ours. */
static void note_renamed(struct kept_file *file, size_t trusted)
{
	char directory[PATH_MAX], path[PATH_MAX];
	const char *slash = strrchr(file->name, '/');
	int prefix = slash ? (int)(slash - file->name) + 1 : 0;
	struct file_identity found;
	struct dirent *entry;
	struct stat pinned;
	DIR *listing;

	if (file->pin >= 0 && (fstat(file->pin, &pinned) || !pinned.st_nlink))
		return;
	fastpkt_names_directory(file->name, directory);
	listing = opendir(directory);
	if (!listing)
		return;
	while (!file->form_count && (entry = readdir(listing)))
		if (snprintf(path, sizeof(path), "%.*s%s", prefix, file->name, entry->d_name) <
			    PATH_MAX &&
		    fastpkt_identity_read(path, trusted, &found) &&
		    (file->pin >= 0 ? is_same_inode(&found, &file->original)
				    : is_same_file(&found, &file->original)))
			fastpkt_kept_add_form(file, path, &found);
	closedir(listing);
}

/* Compressors give their output the input's time, and some of them drop its fraction. */
static bool stems_from_original(const struct kept_file *file, const char *path, size_t trusted,
				const struct file_identity *found)
{
	uint64_t modified_ns = file->original.modified_ns;

	if (found->modified_ns == modified_ns ||
	    found->modified_ns == modified_ns - modified_ns % NS_PER_S)
		return true;
	return file->first_packet != NO_PACKET && file->first_packet != UNKNOWN_PACKET &&
	       fastpkt_identity_first_packet(path, trusted) == file->first_packet;
}

/* Returns whether it has left out a file that the hook may have made. */
static bool find_hook_results(struct kept_file *file, size_t trusted, bool was_watched)
{
	bool has_stranger = false;
	struct file_identity found;
	char path[PATH_MAX];

	forget_forms(file);
	if (fastpkt_identity_read(file->name, trusted, &found)) {
		has_stranger = !was_watched && !is_same_file(&found, &file->original);
		if (!has_stranger)
			fastpkt_kept_add_form(file, file->name, &found);
	}
	for (unsigned int i = 0; i < HOOK_ENDINGS; i++) {
		if (file->foreign_endings & 1U << i ||
		    !fastpkt_names_with_ending(file->name, i, path) ||
		    !fastpkt_identity_read(path, trusted, &found))
			continue;
		if (was_watched || stems_from_original(file, path, trusted, &found))
			fastpkt_kept_add_form(file, path, &found);
		else
			has_stranger = true;
	}
	if (!file->form_count)
		note_renamed(file, trusted);
	return has_stranger;
}

void fastpkt_kept_after_hook(struct kept_file *file, size_t trusted)
{
	find_hook_results(file, trusted, true);
	unpin(file);
	file->stage = STAGE_DONE;
}

/* The size of a file that was open at a kill is unknown, so its content has to vouch for it. */
static bool verify_open(struct kept_file *file, size_t trusted)
{
	struct file_identity found;
	uint64_t first;

	file->stage = STAGE_DONE;
	if (!fastpkt_identity_read(file->name, trusted, &found))
		return false;
	if (!is_same_inode(&found, &file->original))
		return true;
	first = fastpkt_identity_first_packet(file->name, trusted);
	if (first == UNKNOWN_PACKET || (first != NO_PACKET && first != file->first_packet &&
					file->first_packet != UNKNOWN_PACKET))
		return true;
	file->original = found;
	file->was_open_at_kill = true;
	fastpkt_kept_add_form(file, file->name, &found);
	return false;
}

static bool verify_done(struct kept_file *file, size_t trusted)
{
	bool has_stranger = false;

	for (unsigned int i = file->form_count; i--;) {
		struct form *form = &file->forms[i];
		struct file_identity found;
		bool exists = fastpkt_identity_read(form->path, trusted, &found);

		if (exists && is_same_file(&found, &form->identity))
			continue;
		has_stranger |= exists;
		free(form->path);
		*form = file->forms[--file->form_count];
	}
	return has_stranger;
}

bool fastpkt_kept_verify(struct kept_file *file, size_t trusted)
{
	if (file->stage == STAGE_OPEN)
		return verify_open(file, trusted);
	if (file->stage == STAGE_DONE)
		return verify_done(file, trusted);
	/* This comes first, so that the last look at the files is after the hook's end. */
	if (!file->hook_start || fastpkt_hook_start_time((pid_t)file->hook_pid) != file->hook_start)
		file->stage = STAGE_DONE;
	return find_hook_results(file, trusted, false) && file->stage == STAGE_DONE;
}
