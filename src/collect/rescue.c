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
	result = fastpkt_gap_log_advance(folder->fd, rescue.origin.run, copy.packets,
					 &rescue.origin.first);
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
