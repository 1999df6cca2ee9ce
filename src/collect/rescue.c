/* SPDX-License-Identifier: MIT */
/*
 * gzip reads a file, and deletes it a moment later. Packets that were acknowledged in between are
 * in no copy, so the copy is read to learn where it ends.
 */
#include "collect/rescue.h"
#include "capture/file/format.h"
#include "capture/store/file_time.h"
#include "collect/gap_log.h"
#include "ship/folder.h"

#include <inttypes.h>
#include <unistd.h>

#define DRAFT_NAME ".rescued.new"

struct rescue {
	FILE *draft;
	struct file_origin origin;
	uint64_t skipping; /* packets that a copy has */
	bool is_damaged;
};

static int copy_block(void *self, uint8_t *block, uint32_t size)
{
	struct rescue *rescue = self;

	if (load_ordered32(block, false) == BLOCK_PACKET && rescue->skipping) {
		rescue->skipping--;
		return 0;
	}
	if (fastpkt_scan_has_origin(block, size))
		origin_store(&rescue->origin, block + ORIGIN_AT);
	if (rescue->is_damaged && load_ordered32(block, false) == BLOCK_SECTION)
		block_withdraw_numbering(block, false);
	return fwrite(block, size, 1, rescue->draft) == 1 ? 0 : last_error();
}

static int write_rest(int folder, int fd, struct rescue *rescue, const char *name)
{
	struct scan scan = { .visit = copy_block, .context = rescue };
	int result;

	rescue->draft = fastpkt_stream_at(folder, DRAFT_NAME, true);
	if (!rescue->draft)
		return last_error();
	result = fastpkt_scan(fd, &scan);
	if (!result && (fflush(rescue->draft) || fdatasync(fileno(rescue->draft)) ||
			renameat(folder, DRAFT_NAME, folder, name) || fsync(folder)))
		result = last_error();
	fclose(rescue->draft);
	if (result)
		unlinkat(folder, DRAFT_NAME, 0);
	return result;
}

struct first_rescued {
	struct scan scan;
	uint64_t copied; /* packets */
	struct numbering numbering;
};

static int note_first_rescued(void *self, uint8_t *block, uint32_t size)
{
	struct first_rescued *first = self;

	if (load_ordered32(block, false) == BLOCK_PACKET &&
	    first->scan.packets == first->copied + 1)
		first->numbering = first->scan.numbering;
	return 0;
}

/* The file's own drop counts are better than the gap log, which may have been rotated. */
static int number_first_packet(int folder, int fd, struct rescue *rescue)
{
	struct first_rescued first = { { .visit = note_first_rescued, .context = &first },
				       .copied = rescue->skipping };
	int result = fastpkt_scan(fd, &first.scan);

	if (result)
		return result;
	rescue->is_damaged = first.scan.holes;
	if (first.numbering.state != NUMBERING_COUNTING)
		return fastpkt_gap_log_advance(folder, rescue->origin.run, rescue->skipping,
					       &rescue->origin.first);
	rescue->origin.first = first.numbering.next - 1;
	return 0;
}

/* Leaves *copy empty unless the folder has a readable copy of the file's beginning. */
static int find_copy(const struct host_folder *folder, struct scan *copy)
{
	const struct checkpoint *state = &folder->journal.durable;
	struct capture_list list;
	struct surviving_copy found = { 0 };
	int result = fastpkt_capture_list(folder->fd, &list);

	if (!result)
		result = fastpkt_find_surviving_copy(folder->fd, &list, state->file_us, copy,
						     &found);
	if (found.scan.has_header && !found.scan.holes &&
	    !memcmp(&found.scan.origin, &state->origin, sizeof(state->origin)))
		*copy = found.scan;
	else if (found.unreadable)
		fastpkt_host_folder_notify(
			folder, found.unreadable,
			"cannot be read by the collector, so its packets will be in a new file as well");
	fastpkt_capture_list_free(&list);
	return result;
}

int fastpkt_rescue(const struct host_folder *folder, int fd, struct rescued_file *saved)
{
	const struct checkpoint *state = &folder->journal.durable;
	struct rescue rescue = { .origin = state->origin };
	char name[CAPTURE_NAME_SIZE];
	struct scan copy = { 0 };
	int result = find_copy(folder, &copy);

	rescue.skipping = copy.packets;
	rescue.origin.packets_before += copy.packets;
	rescue.origin.bytes_before += copy.bytes;
	if (result || rescue.origin.packets_before >= state->progress.packets)
		return result;
	capture_name(MAX(file_time_now(), state->file_us + 1), name);
	result = number_first_packet(folder->fd, fd, &rescue);
	if (!result)
		result = write_rest(folder->fd, fd, &rescue, name);
	if (result)
		return result;
	fastpkt_host_folder_path(folder, name, saved->path);
	saved->origin = rescue.origin;
	fastpkt_host_folder_notify(folder, name,
				   "has the %" PRIu64
				   " packets of the deleted file that no copy in the folder has",
				   state->progress.packets - rescue.origin.packets_before);
	return 0;
}
