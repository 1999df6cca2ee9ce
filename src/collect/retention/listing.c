/* SPDX-License-Identifier: MIT */
#include "collect/retention/listing.h"
#include "capture/store/file_time.h"
#include "capture/store/gap_line.h"

#include <dirent.h>

static int by_time(const void *left, const void *right)
{
	uint64_t a = ((const struct kept_capture *)left)->us;
	uint64_t b = ((const struct kept_capture *)right)->us;

	return (a > b) - (a < b);
}

static void sort(struct array *captures)
{
	if (captures->count)
		qsort(captures->items, captures->count, sizeof(struct kept_capture), by_time);
}

static struct kept_capture *search(const struct array *captures, size_t count, uint64_t us)
{
	const struct kept_capture key = { .us = us };

	return count ? bsearch(&key, captures->items, count, sizeof(key), by_time) : NULL;
}

/* A hook may add any ending. Without a hook, an ending that no compressor gives is a user's. */
static int note_name(struct listing *listing, const char *name)
{
	struct kept_capture capture = { .us = capture_file_time(name) };

	if (!capture.us || capture.us == listing->open_us ||
	    !(listing->usage->has_hook || fastpkt_capture_form(name, capture.us)))
		return 0;
	if (fastpkt_capture_add_name(&capture, name) && ARRAY_APPEND(&listing->found, capture))
		return 0;
	free(capture.other_names);
	return -ENOMEM;
}

static int read_names(struct listing *listing)
{
	DIR *folder = opendir(listing->account->folder);
	const struct dirent *entry;
	int result = 0;

	if (!folder)
		return errno == ENOENT || errno == ENOTDIR ? 0 : last_error();
	for (errno = 0; !result && (entry = readdir(folder)); errno = 0)
		result = note_name(listing, entry->d_name);
	if (!result && errno)
		result = last_error();
	closedir(folder);
	return result;
}

/* Each name has come as a capture of its own. */
static int join_names(struct array *found)
{
	struct kept_capture *captures = found->items;
	size_t count = 0;
	int result = 0;

	sort(found);
	for (size_t i = 0; i < found->count; i++) {
		char *name = captures[i].other_names;

		if (!count || captures[count - 1].us != captures[i].us) {
			captures[count++] = captures[i];
			continue;
		}
		captures[count - 1].forms |= captures[i].forms;
		if (name) {
			name[strlen(name) - 1] = '\0';
			if (!fastpkt_capture_add_name(&captures[count - 1], name))
				result = -ENOMEM;
		}
		free(name);
	}
	found->count = count;
	return result;
}

/* Only the run that saw a hook give a file a wholly new name knows that the file is its own. */
static int keep_renamed(struct listing *listing)
{
	size_t listed = listing->found.count;
	struct kept_capture *known;

	ARRAY_FOR_EACH(known, &listing->known) {
		struct kept_capture kept = *known;

		if (known->forms || !known->other_names ||
		    search(&listing->found, listed, known->us) ||
		    fastpkt_capture_measure(known, listing->account->folder).bytes != known->bytes)
			continue;
		kept.state = CAPTURE_DELETABLE;
		if (!ARRAY_APPEND(&listing->found, kept))
			return -ENOMEM;
		known->other_names = NULL;
	}
	if (listing->found.count > listed)
		sort(&listing->found);
	return 0;
}

/* A file is closed before the next one is begun, and the state is written when it is closed. */
static uint64_t closed_by(const struct listing *listing, size_t index)
{
	const struct kept_capture *captures = listing->found.items;
	char path[PATH_MAX];
	struct statx state;

	if (index + 1 < listing->found.count)
		return saturating_product(captures[index + 1].us, NS_PER_US);
	snprintf(path, sizeof(path), "%s/" JOURNAL_NAME, listing->account->folder);
	return fastpkt_status_now(path, 0, &state) ? modification_ns(&state) : 0;
}

/* The newest file may have been open, and one with several names may be half compressed. */
static bool is_unchanged(const struct listing *listing, const struct kept_capture *known,
			 const struct kept_capture *capture)
{
	const struct kept_capture *all = listing->known.items;

	return known && !listing->is_thorough && known != &all[listing->known.count - 1] &&
	       known->forms == capture->forms && __builtin_popcount(capture->forms) == 1 &&
	       !capture->other_names && !known->other_names;
}

static void measure(const struct listing *listing, size_t index)
{
	struct kept_capture *capture = (struct kept_capture *)listing->found.items + index;
	const struct kept_capture *known =
		search(&listing->known, listing->known.count, capture->us);
	struct capture_size size;

	if (known)
		capture->written_ns = known->written_ns;
	if (is_unchanged(listing, known, capture)) {
		capture->bytes = known->bytes;
		return;
	}
	size = fastpkt_capture_measure(capture, listing->account->folder);
	capture->bytes = size.bytes;
	if (!size.files)
		capture->state = CAPTURE_GONE;
	/* Until another collector's hook has ended, the file counts as it was closed. */
	if (size.files > 1 && size.plain_bytes &&
	    fastpkt_file_is_locked(listing->usage->locks, listing->account->id, capture->us))
		capture->bytes = size.plain_bytes;
	/* A compressed file keeps its age, unless another collector may have written on since. */
	if (!known || size.plain_bytes > known->bytes)
		capture->written_ns = fastpkt_usage_last_write(listing->usage, capture, &size,
							       closed_by(listing, index));
	else if (known->forms & FORM_PLAIN && !size.plain_bytes &&
		 listing->usage->locks->is_shared && known->state != CAPTURE_HOOKED)
		capture->written_ns =
			MAX(known->written_ns,
			    fastpkt_capture_last_write(capture, &size, closed_by(listing, index)));
}

int fastpkt_host_listing_read(struct listing *listing)
{
	int result = read_names(listing);

	if (!result)
		result = join_names(&listing->found);
	if (!result)
		result = keep_renamed(listing);
	for (size_t i = 0; !result && i < listing->found.count; i++)
		measure(listing, i);
	return result;
}

void fastpkt_host_listing_free(struct listing *listing)
{
	fastpkt_captures_free(&listing->known);
	fastpkt_captures_free(&listing->found);
}
