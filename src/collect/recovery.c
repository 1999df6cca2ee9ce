/* SPDX-License-Identifier: MIT */
/*
 * Packets beyond the state may be a crash's leftovers, or acknowledged ones that an older state has
 * forgotten. Nothing tells the two apart, so they are kept and counted as stored. A sender that
 * still has them sends them again, and they are passed over like any other repeat.
 */
#include "collect/recovery.h"
#include "capture/compression/codec.h"
#include "capture/file/format.h"
#include "capture/store/file_time.h"
#include "collect/gap_log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEAST_PACKET_OVERHEAD (PACKET_HEAD + BLOCK_TAIL)

/* Without a state every file is unknown. Beyond this much, only each run's last file is read. */
#define MOST_CHECKED_BYTES (UINT64_C(1) << 30)

struct recovery {
	struct host_folder *folder;
	const struct checkpoint *found; /* the state as it was */
	const struct file_origin *rescued;
	struct checkpoint next;
	struct capture_list list;
	size_t first_newer;	/* in the list: the state knows no file from here on */
	struct gap logged_loss; /* by a recovery that was cut short */
	uint64_t lost_packets, lost_bytes;
	uint64_t unnumbered; /* packets in newer files that have no origin */
	bool remembers;	     /* the state was made from memory, which has counted such files */
	bool has_looked;     /* into the newest file */
	/* What the newest file holds, which is what the next recovery expects of it. */
	uint64_t newest_packets, newest_bytes;
	char *was_open;
	/* Of the files that the state does not know. */
	uint64_t checked_bytes, unread_files;
	uint64_t accounted;	   /* the host's total of packets, as far as the files explain it */
	uint64_t absent;	   /* packets that the origins tell of, and that no file has */
	const char *after_absence; /* the first file that follows such packets */
};

static uint64_t file_time_at(const struct recovery *recovery, size_t index)
{
	return index < recovery->list.count
		       ? capture_file_time(recovery->list.entries[index]->d_name)
		       : 0;
}

static struct file_origin origin_at(struct recovery *recovery, size_t index)
{
	if (index == recovery->list.count)
		return (struct file_origin){ 0 };
	return fastpkt_host_folder_origin(recovery->folder, &recovery->list, index);
}

/* A rescued file is closed, so another program may have taken it away already. */
static struct file_origin origin_after_latest(struct recovery *recovery)
{
	return recovery->rescued ? *recovery->rescued : origin_at(recovery, recovery->first_newer);
}

static void replay_gap(void *self, const struct gap *gap)
{
	struct recovery *recovery = self;

	if (gap_is_loss(gap))
		recovery->logged_loss = *gap;
	fastpkt_progress_replay_gap(&recovery->next.progress, gap);
}

static int recover_log(struct recovery *recovery)
{
	const struct host_folder *folder = recovery->folder;
	uint64_t size = fastpkt_gap_log_size(folder->fd), known = recovery->found->log_bytes;

	if (size < known)
		fastpkt_host_folder_notify(
			folder, LOG_NAME,
			"is shorter than it was: the counts of gaps stay as they are");
	return size > known ? fastpkt_gap_log_read(folder->fd, known, replay_gap, recovery) : 0;
}

/* The first release noted no origin. It follows from the totals if the file is the only one. */
static struct file_origin origin_of_latest(const struct recovery *recovery)
{
	const struct checkpoint *found = recovery->found;
	const struct host_progress *progress = &found->progress;
	struct file_origin origin = { .run = progress->runs[0].id };

	if (found->origin.host)
		return found->origin;
	if (progress->run_count == 1 &&
	    found->file_bytes >= progress->bytes + LEAST_PACKET_OVERHEAD * progress->packets &&
	    (!recovery->first_newer || file_time_at(recovery, 0) == found->file_us))
		origin.host = origin_host(recovery->folder->id);
	return origin;
}

static int log_loss(struct recovery *recovery, const struct gap *gap)
{
	if (gap_is_loss(&recovery->logged_loss) && recovery->logged_loss.run == gap->run &&
	    recovery->logged_loss.first == gap->first)
		return 0;
	fastpkt_progress_replay_gap(&recovery->next.progress, gap);
	return fastpkt_gap_log_add(recovery->folder->fd, gap);
}

static const char *describe_loss(const struct surviving_copy *copy)
{
	if (!copy->name)
		return "is missing";
	if (!copy->scan.has_header && copy->scan.packets)
		return "has a damaged header, and is left as it is";
	return copy->scan.holes ? "is damaged" : "is shorter than the state says";
}

/*
 * The file's last known packet is its run's last, unless a gap has been logged since. So the
 * packets after a hole can be counted backwards from the state. Counting forwards has to agree.
 */
static int number_after_hole(const struct recovery *recovery, const struct surviving_copy *copy,
			     const struct file_origin *origin, uint64_t lost)
{
	const struct scan *scan = &copy->scan;
	const struct run_progress *run =
		fastpkt_progress_find(&recovery->found->progress, origin->run);
	uint64_t last = origin->first;
	int result;

	if (!run || !copy->is_original || !scan->holes || scan->end != recovery->found->file_bytes)
		return 0;
	result = fastpkt_gap_log_advance(recovery->folder->fd, origin->run,
					 scan->packets + lost - 1, &last);
	if (!result && last + 1 == run->next)
		fastpkt_scan_number_after_hole(recovery->folder->fd, copy->name, scan, run->next);
	return result;
}

/* Compares the latest file's remains with what the state says that it held. */
static int account_for_loss(struct recovery *recovery, const struct surviving_copy *copy,
			    const char *name)
{
	const struct checkpoint *found = recovery->found;
	struct file_origin origin = origin_of_latest(recovery);
	struct file_origin newer = origin_after_latest(recovery);
	struct scan kept = copy->scan.has_header ? copy->scan : (struct scan){ 0 };
	struct gap gap = { origin.run, origin.first, .cause = FASTPKT_GAP_LOST };
	uint64_t packets = found->progress.packets, bytes = found->progress.bytes;
	int result;

	/* A rescue has put the end of the file into the next one. */
	if (newer.host && newer.packets_before < packets) {
		packets = newer.packets_before;
		bytes = newer.bytes_before;
	}
	if (origin.host)
		gap.count = subtract_or_zero(packets, origin.packets_before + kept.known_packets);
	if (origin.host ? !gap.count : !kept.holes && kept.end >= found->file_bytes)
		return 0;
	if (copy->unreadable) {
		fastpkt_host_folder_notify(recovery->folder, name,
					   "%s: %s is taken to have its packets",
					   describe_loss(copy), copy->unreadable);
		return 0;
	}
	if (gap.count) {
		recovery->lost_packets += gap.count;
		recovery->lost_bytes +=
			subtract_or_zero(bytes, origin.bytes_before + kept.known_bytes);
		fastpkt_host_folder_notify(recovery->folder, name,
					   "%s: %" PRIu64
					   " stored packets are lost, which is logged as a gap",
					   describe_loss(copy), gap.count);
	} else {
		fastpkt_host_folder_notify(
			recovery->folder, name,
			"%s: an unknown number of stored packets is lost, which is logged as a gap",
			describe_loss(copy));
	}
	result = fastpkt_gap_log_advance(recovery->folder->fd, gap.run,
					 MIN(kept.packets_before_hole, kept.known_packets),
					 &gap.first);
	/* The gap log may have been rotated, but the file has its own drop counts. */
	gap.first = MAX(gap.first, kept.number_before_hole);
	if (!result && gap.count)
		result = number_after_hole(recovery, copy, &origin, gap.count);
	return result ? result : log_loss(recovery, &gap);
}

/* The part of a file that the state does not know. */
struct unknown_part {
	const struct surviving_copy *copy;
	struct file_origin start;
	struct file_origin following; /* of the next file */
	uint64_t packets, bytes;
};

/* The next file's origin gives the size of the loss. Without one, the sender's return does. */
static int log_damage(struct recovery *recovery, const struct unknown_part *part,
		      const struct gap_range *range, const struct gap_totals *logged,
		      uint64_t first)
{
	uint64_t known = range->first + logged->dropped + part->packets;
	struct gap gap = { range->run, first, .cause = FASTPKT_GAP_LOST };

	if (range->end == UINT64_MAX) {
		fastpkt_progress_replay_damage(&recovery->next.progress, range->run, first, known);
		fastpkt_host_folder_notify(
			recovery->folder, part->copy->name,
			"is damaged in a part that the state does not know: that is logged as a gap of unknown size until the sender is back. The packets behind the damage are kept, and may be stored again");
		return logged->losses ? 0 : log_loss(recovery, &gap);
	}
	gap.count = subtract_or_zero(range->end, known);
	if (!gap.count)
		return 0;
	recovery->accounted += gap.count;
	recovery->lost_packets += gap.count;
	recovery->lost_bytes += subtract_or_zero(part->following.bytes_before,
						 part->start.bytes_before + part->bytes);
	fastpkt_host_folder_notify(recovery->folder, part->copy->name,
				   "is damaged: %" PRIu64
				   " stored packets are lost, which is logged as a gap",
				   gap.count);
	return log_loss(recovery, &gap);
}

/* Notes how far the part takes its run. */
static int number_packets(struct recovery *recovery, const struct unknown_part *part,
			  enum run_flag flags)
{
	bool goes_on = part->following.host && part->following.run == part->start.run;
	const struct gap_range range = { part->start.run, part->start.first,
					 goes_on ? part->following.first : UINT64_MAX };
	uint64_t packets = part->copy->scan.following_packets, number = range.first;
	bool is_broken = packets < part->packets;
	struct gap_totals logged;
	int result = fastpkt_gap_log_sum(recovery->folder->fd, &range, &logged);

	/* An earlier recovery has measured the damage. */
	if (is_broken && logged.lost)
		packets = part->packets + logged.lost;
	if (!result)
		result = fastpkt_gap_log_advance(recovery->folder->fd, range.run, packets, &number);
	if (result)
		return result;
	fastpkt_progress_replay_packets(&recovery->next.progress, range.run,
					MAX(number, logged.end_of_losses), flags);
	return is_broken && !logged.lost ? log_damage(recovery, part, &range, &logged, number) : 0;
}

static void keep_surplus(struct recovery *recovery, const struct unknown_part *part)
{
	recovery->next.progress.packets += part->packets;
	recovery->next.progress.bytes += part->bytes;
	recovery->accounted += part->packets;
	fastpkt_host_folder_notify(recovery->folder, part->copy->name,
				   "has %" PRIu64
				   " whole packets more than the state says: they are kept",
				   part->packets);
}

static int keep_tail(struct recovery *recovery, const struct surviving_copy *copy)
{
	const struct host_progress *found = &recovery->found->progress;
	const struct scan *scan = &copy->scan;
	const struct run_progress *run =
		fastpkt_progress_find(found, origin_of_latest(recovery).run);
	struct unknown_part tail = { copy, .following = origin_at(recovery, recovery->first_newer),
				     .packets = scan->packets - scan->known_packets,
				     .bytes = scan->bytes - scan->known_bytes };

	if (!scan->has_header || !tail.packets)
		return 0;
	keep_surplus(recovery, &tail);
	/* The first release could begin a file before its state knew of the file's run. */
	if (!run || run->flags & RUN_ENDED)
		return 0;
	tail.start = (struct file_origin){ .run = run->id,
					   .first = run->next,
					   .bytes_before = found->bytes };
	return number_packets(recovery, &tail, 0);
}

/* A closed file grows when it is restored from a backup. Its packets had their numbers before. */
static void keep_growth(struct recovery *recovery, const struct surviving_copy *copy)
{
	const struct checkpoint *found = recovery->found;
	const struct unknown_part growth = {
		copy,
		.packets = subtract_or_zero(found->origin.packets_before + copy->scan.packets,
					    found->progress.packets),
		.bytes = subtract_or_zero(found->origin.bytes_before + copy->scan.bytes,
					  found->progress.bytes),
	};

	if (found->origin.host && copy->scan.has_header && growth.packets)
		keep_surplus(recovery, &growth);
}

static void note_newest(struct recovery *recovery, const struct surviving_copy *copy)
{
	bool is_there = copy->scan.has_header && copy->scan.packets;

	recovery->next.file_bytes = is_there ? copy->scan.end : 0;
	recovery->newest_packets = is_there ? copy->scan.packets : 0;
	recovery->newest_bytes = is_there ? copy->scan.bytes : 0;
}

/* Readers refuse a file without a header, and so would a merge of the whole folder. */
static void remove_if_empty(const struct recovery *recovery, const char *name)
{
	struct scan scan = { 0 };
	struct stat status;

	if (!fstatat(recovery->folder->fd, name, &status, 0) &&
	    status.st_size <= FASTPKT_MAX_BATCH_SIZE &&
	    !fastpkt_scan_at(recovery->folder->fd, name, &scan) && !scan.packets &&
	    !scan.is_foreign)
		unlinkat(recovery->folder->fd, name, 0);
}

static bool looks_changed(const struct recovery *recovery, const char *name)
{
	struct stat file, state;

	if (fstatat(recovery->folder->fd, name, &file, 0) ||
	    fstat(recovery->folder->journal.fd, &state))
		return false;
	return (uint64_t)file.st_size != recovery->found->file_bytes ||
	       (file.st_mtim.tv_sec != state.st_mtim.tv_sec
			? file.st_mtim.tv_sec > state.st_mtim.tv_sec
			: file.st_mtim.tv_nsec > state.st_mtim.tv_nsec);
}

/*
 * A closed file is its user's to move, compress or delete, and a hook's to rewrite. A sender that
 * connects is kept waiting only for a file that looks changed.
 */
static bool should_read_closed_file(const struct recovery *recovery, const char *name)
{
	const struct host_folder *folder = recovery->folder;
	struct scan head = { .origin_only = true };
	char copy[NAME_MAX + 1];
	const char *form = name;

	if (folder->has_hook || !recovery->found->file_bytes ||
	    !(folder->is_starting || looks_changed(recovery, name)))
		return false;
	for (enum codec codec = CODEC_GZIP;
	     codec <= LAST_CODEC && faccessat(folder->fd, form, F_OK, 0); codec++) {
		snprintf(copy, sizeof(copy), "%s%s", name, fastpkt_codec_ending(codec));
		form = copy;
	}
	/* An editor such as editcap writes a header of its own. */
	return !fastpkt_scan_at(folder->fd, form, &head) && !head.is_foreign &&
	       (!head.end || head.origin.host || !recovery->found->origin.host);
}

static int recover_latest(struct recovery *recovery)
{
	const struct checkpoint *found = recovery->found;
	const struct scan model = { .boundary = found->file_open ? found->file_bytes : UINT64_MAX,
				    .mends = true };
	bool has_successor = recovery->rescued || recovery->first_newer < recovery->list.count;
	char name[CAPTURE_NAME_SIZE];
	struct surviving_copy copy;
	int result;

	capture_name(found->file_us, name);
	if (!found->file_open && !should_read_closed_file(recovery, name))
		return 0;
	result = fastpkt_find_surviving_copy(recovery->folder->fd, &recovery->list, found->file_us,
					     &model, &copy);
	/* If newer files follow, this one was closed in its time, and may have been moved. */
	if (!result && (copy.name || !has_successor))
		result = account_for_loss(recovery, &copy, copy.name ? copy.name : name);
	if (!result && found->file_open)
		result = keep_tail(recovery, &copy);
	if (result)
		return result;
	if (!found->file_open)
		keep_growth(recovery, &copy);
	note_newest(recovery, &copy);
	recovery->has_looked = true;
	if (!recovery->next.file_bytes || !copy.is_original)
		remove_if_empty(recovery, name);
	else if (found->file_open)
		fastpkt_host_folder_path(recovery->folder, name, recovery->was_open);
	return 0;
}

static int recover_newer_file(struct recovery *recovery, uint64_t us,
			      const struct file_origin *origin, const struct file_origin *following)
{
	struct host_progress *progress = &recovery->next.progress;
	const struct scan model = { .mends = origin->host };
	struct surviving_copy copy;
	int result = fastpkt_find_surviving_copy(recovery->folder->fd, &recovery->list, us, &model,
						 &copy);
	const struct scan *scan = &copy.scan;
	const struct unknown_part part = { &copy, *origin, *following, scan->packets, scan->bytes };
	bool is_news = origin->packets_before + scan->packets > progress->packets;

	recovery->next.origin = *origin;
	recovery->checked_bytes += scan->end;
	note_newest(recovery, &copy);
	if (result || !scan->has_header)
		return result;
	if (!origin->host) {
		recovery->next.file_bytes = 0;
		recovery->unnumbered += scan->packets;
		recovery->accounted += scan->packets;
		progress->packets += recovery->remembers ? 0 : scan->packets;
		progress->bytes += recovery->remembers ? 0 : scan->bytes;
		return 0;
	}
	if (!is_news)
		return 0;
	if (origin->packets_before > recovery->accounted) {
		recovery->absent += origin->packets_before - recovery->accounted;
		recovery->after_absence = recovery->after_absence ?: copy.name;
	}
	progress->packets = recovery->accounted = origin->packets_before + scan->packets;
	progress->bytes = origin->bytes_before + scan->bytes;
	/* The state has missed a stretch of time, in which the run may have ended. */
	return number_packets(recovery, &part, RUN_END_UNKNOWN);
}

static void report_newer_files(const struct recovery *recovery, uint64_t packets)
{
	if (packets)
		fastpkt_host_folder_notify(
			recovery->folder, JOURNAL_NAME,
			"does not know the newest files: they are kept, and %s %" PRIu64 " packets",
			recovery->unread_files ? "their headers tell of" : "hold", packets);
	if (recovery->absent)
		fastpkt_host_folder_notify(
			recovery->folder, recovery->after_absence,
			"follows a hole: %" PRIu64
			" stored packets are in no file here. A closed file was moved, deleted or cut, which is not logged as a gap",
			recovery->absent);
	if (recovery->unread_files)
		fastpkt_host_folder_notify(
			recovery->folder, "",
			"has %" PRIu64
			" files that were not checked for holes, to keep the start short",
			recovery->unread_files);
	if (recovery->unnumbered)
		fastpkt_host_folder_notify(
			recovery->folder, JOURNAL_NAME,
			"cannot tell which run %" PRIu64
			" packets belong to: if that run goes on, they may be stored again or be logged as a gap",
			recovery->unnumbered);
}

/* An origin has the totals before its file, so the counts need only the last file of each run. */
static int recover_newer_files(struct recovery *recovery)
{
	uint64_t before = recovery->accounted - recovery->lost_packets;
	size_t index = recovery->first_newer;
	struct file_origin origin = origin_at(recovery, index);
	int result = 0;

	while (!result && index < recovery->list.count) {
		uint64_t us = file_time_at(recovery, index);
		struct file_origin following;

		while (file_time_at(recovery, index) == us)
			index++;
		following = origin_at(recovery, index);
		if (!origin.host || !following.host || following.run != origin.run ||
		    recovery->checked_bytes < MOST_CHECKED_BYTES) {
			result = recover_newer_file(recovery, us, &origin, &following);
		} else {
			recovery->unread_files++;
			recovery->accounted = following.packets_before;
		}
		recovery->next.file_us = us;
		recovery->has_looked = true;
		origin = following;
	}
	report_newer_files(recovery,
			   subtract_or_zero(recovery->next.progress.packets,
					    before + recovery->lost_packets + recovery->absent));
	return result;
}

static int write_state(struct recovery *recovery)
{
	struct host_folder *folder = recovery->folder;
	struct checkpoint *next = &recovery->next;
	struct host_progress *progress = &next->progress;

	progress->packets -= recovery->lost_packets;
	progress->bytes -= recovery->lost_bytes;
	next->file_open = false;
	next->log_bytes = fastpkt_gap_log_size(folder->fd);
	if (recovery->has_looked) {
		next->origin.packets_before = progress->packets - recovery->newest_packets;
		next->origin.bytes_before = progress->bytes - recovery->newest_bytes;
	}
	if (!folder->journal.has_damaged_slot && !memcmp(next, recovery->found, sizeof(*next)))
		return 0;
	if (recovery->has_looked && fsync(folder->fd))
		return last_error();
	return fastpkt_journal_write(&folder->journal, next);
}

static void report_state(const struct recovery *recovery)
{
	const struct host_folder *folder = recovery->folder;

	if (folder->journal.has_damaged_slot)
		fastpkt_host_folder_notify(
			folder, JOURNAL_NAME,
			"has a damaged slot: the other slot is used, and checked against the files");
	if (folder->journal.was_missing && (recovery->list.count || recovery->remembers))
		fastpkt_host_folder_notify(folder, JOURNAL_NAME,
					   "is missing: it is made again from %s",
					   recovery->remembers ? "memory" : "the files");
}

int fastpkt_recover(struct host_folder *folder, const struct file_origin *rescued,
		    char was_open[PATH_MAX])
{
	struct recovery recovery = { folder, &folder->journal.durable, rescued,
				     folder->journal.durable, .was_open = was_open };
	int result = fastpkt_capture_list(folder->fd, &recovery.list);

	was_open[0] = '\0';
	recovery.remembers = folder->journal.was_missing && recovery.found->progress.run_count;
	recovery.accounted = recovery.found->progress.packets;
	recovery.first_newer = recovery.list.count;
	while (recovery.first_newer &&
	       file_time_at(&recovery, recovery.first_newer - 1) > recovery.found->file_us)
		recovery.first_newer--;
	report_state(&recovery);
	if (!result)
		result = recover_log(&recovery);
	if (!result)
		result = recover_latest(&recovery);
	if (!result)
		result = recover_newer_files(&recovery);
	if (!result)
		result = write_state(&recovery);
	fastpkt_capture_list_free(&recovery.list);
	return result;
}
