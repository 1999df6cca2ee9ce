/* SPDX-License-Identifier: MIT */
/* Merging the files of a search. A file is open only while the merge is within its time. */
#include "base/clock.h"
#include "cursor.h"
#include "file_period.h"
#include "gaps.h"
#include "logged_gaps.h"
#include "plan.h"
#include "repeats.h"
#include "section.h"
#include "window.h"

#include <inttypes.h>
#include <sys/resource.h>

/* How many records may be passed over between two looks at the clock. */
#define RECORDS_PER_LOOK 4096U

/* An open file, and its next packet. */
struct lane {
	struct fastpkt_packet packet;
	size_t turn;
	size_t rank;		     /* its place in the plan, which decides between equal times */
	struct delivered *delivered; /* as in struct planned_file */
	struct interface_map interfaces;
	struct cursor cursor;
};

struct fastpkt_store {
	struct catalog catalog;
	struct section section;
	struct array plan;
	struct delivered *delivered; /* a list */
	size_t opened;		     /* of the plan's files */
	struct lane **heap;	     /* of the lanes that have a packet, the oldest first */
	size_t lanes;		     /* in the heap */
	struct lane *advancing;	     /* the lane that has to read on before the heap is right */
	size_t most_descriptors;
	uint64_t previous_ns;
	size_t previous_turn;
	int timeout_ms;
	bool has_ended;
	bool has_gaps;
	bool keeps_repeats;
	size_t next_gap;
};

static int choose_window(struct catalog *catalog, const struct fastpkt_store_options *options,
			 struct fastpkt_error *error)
{
	uint64_t now_ns = clock_read(CLOCK_REALTIME);
	struct period extent = NO_TIME;
	struct typed_time from, to;
	int result = fastpkt_window_parse(options->from, now_ns, &from, error)
			     ?: fastpkt_window_parse(options->to, now_ns, &to, error);

	if (result)
		return result;
	if (options->from_ns)
		from = (struct typed_time){ .form = TIME_EXACT, .ns = options->from_ns };
	if (options->to_ns)
		to = (struct typed_time){ .form = TIME_EXACT, .ns = options->to_ns };
	/* A mistyped time is refused before any file is touched, but a bare one needs the files. */
	if (from.form != TIME_BARE && to.form != TIME_BARE)
		result = fastpkt_window_choose(&from, &to, now_ns, extent, &catalog->window, error);
	result = result ?: fastpkt_catalog_fill(catalog, options, error)
			   ?: fastpkt_plan_examine(catalog, options, error);
	if (result || (from.form != TIME_BARE && to.form != TIME_BARE))
		return result;
	extent = fastpkt_plan_extent(catalog, true);
	result = fastpkt_window_choose(&from, &to, now_ns, extent, &catalog->window, error);
	if (!result)
		fastpkt_window_tell_swap(&catalog->notifier, &from, &to, catalog->window);
	return result;
}

static int check_options(const struct fastpkt_store_options *options, struct fastpkt_error *error)
{
	if (!options->paths || !options->path_count)
		return FAIL(error, -EINVAL, "nothing to search: give a capture file or a folder");
	for (size_t i = 0; i < options->path_count; i++)
		if (!options->paths[i])
			return FAIL(error, -EINVAL, "path %zu is NULL: give a file or a folder", i);
	if ((options->from && options->from_ns) || (options->to && options->to_ns))
		return FAIL(error, -EINVAL,
			    "an end of the window is given both as text and as a number: give one");
	return 0;
}

static bool names_link_type(const struct stored_file *file)
{
	return file->role == ROLE_CAPTURE && (file->summary.packets || file->is_stream);
}

static uint32_t first_link_type(const struct fastpkt_store *store)
{
	const struct planned_file *planned;
	const struct stored_file *file;
	struct folder **folder;

	ARRAY_FOR_EACH(planned, &store->plan)
		if (names_link_type(planned->file) &&
		    periods_overlap(fastpkt_file_period(planned->file), store->catalog.window))
			return planned->file->summary.link_type;
	CATALOG_FOR_EACH_FILE(file, folder, &store->catalog)
		if (names_link_type(file))
			return file->summary.link_type;
	return FASTPKT_LINK_ETHERNET;
}

static int prepare(struct fastpkt_store *store, const struct fastpkt_store_options *options,
		   struct fastpkt_error *error)
{
	struct catalog *catalog = &store->catalog;
	struct rlimit descriptors = { 0 };
	int result = choose_window(catalog, options, error);

	if (result)
		return result;
	fastpkt_logs_note_lengths(catalog);
	store->keeps_repeats = options->in_given_order;
	if (fastpkt_plan_make(catalog, options, &store->plan) ||
	    (!store->keeps_repeats && fastpkt_repeats_prepare(&store->plan, &store->delivered)))
		return FAIL_NO_MEMORY(error);
	store->heap = calloc(store->plan.count + 1, sizeof(struct lane *));
	if (!store->heap)
		return FAIL_NO_MEMORY(error);
	getrlimit(RLIMIT_NOFILE, &descriptors);
	store->most_descriptors = (size_t)(descriptors.rlim_cur / 2);
	catalog->info.from_ns = catalog->window.earliest_ns;
	catalog->info.to_ns = saturating_sum(catalog->window.latest_ns, 1);
	catalog->info.link_type = first_link_type(store);
	return 0;
}

int fastpkt_store_open(const struct fastpkt_store_options *given, struct fastpkt_store **opened,
		       struct fastpkt_error *error)
{
	struct fastpkt_store_options options;
	struct fastpkt_store *store;
	int result;

	*opened = NULL;
	result = READ_OPTIONS(&options, given, "fastpkt_store_options", options.reserved, error);
	result = result ?: check_options(&options, error);
	if (result)
		return result;
	store = calloc(1, sizeof(*store));
	if (!store)
		return FAIL_NO_MEMORY(error);
	store->catalog.window = ANY_TIME;
	store->catalog.notifier = options.notifier;
	store->catalog.info.struct_size = sizeof(store->catalog.info);
	store->section.notifier = &store->catalog.notifier;
	store->timeout_ms = -1;
	result = prepare(store, &options, error);
	if (result)
		fastpkt_store_close(store);
	else
		*opened = store;
	return result;
}

static bool comes_first(const struct lane *a, const struct lane *b)
{
	return a->packet.time_ns != b->packet.time_ns ? a->packet.time_ns < b->packet.time_ns
						      : a->rank < b->rank;
}

ALWAYS_INLINE void heap_push(struct fastpkt_store *store, struct lane *lane)
{
	size_t at = store->lanes++;

	for (; at && comes_first(lane, store->heap[(at - 1) / 2]); at = (at - 1) / 2)
		store->heap[at] = store->heap[(at - 1) / 2];
	store->heap[at] = lane;
}

ALWAYS_INLINE struct lane *heap_pop(struct fastpkt_store *store)
{
	struct lane **heap = store->heap, *first = heap[0], *last = heap[--store->lanes];
	size_t at = 0;

	for (size_t child = 1; child < store->lanes; at = child, child = 2 * at + 1) {
		child += child + 1 < store->lanes && comes_first(heap[child + 1], heap[child]);
		if (!comes_first(heap[child], last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

static void close_lane(struct lane *lane)
{
	if (!lane)
		return;
	fastpkt_cursor_close(&lane->cursor);
	free(lane->interfaces.numbers);
	free(lane);
}

static bool next_file_is_due(const struct fastpkt_store *store)
{
	const struct planned_file *next = (const struct planned_file *)store->plan.items;

	if (store->opened == store->plan.count)
		return false;
	next += store->opened;
	return !store->lanes || (next->turn == store->heap[0]->turn &&
				 next->due_ns <= store->heap[0]->packet.time_ns);
}

static NEVER_INLINE int open_lane(struct fastpkt_store *store, struct fastpkt_error *error)
{
	const struct planned_file *next = (struct planned_file *)store->plan.items + store->opened;
	struct catalog *catalog = &store->catalog;
	struct lane *lane = calloc(1, sizeof(*lane));

	if (!lane)
		return FAIL_NO_MEMORY(error);
	lane->turn = next->turn;
	lane->delivered = next->delivered;
	lane->rank = store->opened++;
	lane->interfaces.host = fastpkt_catalog_host_of(next->file);
	fastpkt_cursor_init(&lane->cursor, next->file, &catalog->info.bytes_read);
	fastpkt_cursor_want(&lane->cursor,
			    fastpkt_outline_select(&lane->cursor.outline, catalog->window));
	lane->cursor.snapshot.keeps_descriptor = store->lanes < store->most_descriptors;
	catalog->info.files_read++;
	store->advancing = lane;
	return 0;
}

static int note_failure(struct catalog *catalog, const struct lane *lane,
			const struct fastpkt_error *cause)
{
	struct stored_file *file = lane->cursor.file;
	size_t gaps = catalog->gaps.count;
	char path[PATH_MAX];
	int result = fastpkt_catalog_note_failure(
		catalog, fastpkt_folder_path(file->folder, file->name, path), lane->interfaces.host,
		lane->cursor.unread, cause);

	file->has_failed = true;
	file->failed_at =
		lane->cursor.packets ? lane->cursor.numbering.next : file->summary.first_number;
	file->failure_gap = catalog->gaps.count > gaps ? gaps : NO_GAP;
	return result;
}

/* The result of an earlier search names its senders only in its interfaces. */
static int note_exported_hosts(struct fastpkt_store *store, const struct lane *lane)
{
	const struct interface_map *map = &lane->interfaces;
	int result = 0;

	if (map->host || lane->cursor.file->summary.host)
		return 0;
	for (uint32_t i = 0; !result && i < map->count; i++) {
		const char *id =
			map->numbers[i] ? fastpkt_section_host(&store->section, map->numbers[i] - 1)
					: NULL;

		result = id ? fastpkt_repeats_note_export(&store->catalog, lane->cursor.file, id)
			    : 0;
	}
	return result;
}

static NEVER_INLINE int end_lane(struct fastpkt_store *store, int code,
				 const struct fastpkt_error *cause, struct fastpkt_error *error)
{
	struct lane *lane = store->advancing;
	const struct numbering *numbering = cursor_numbering(&lane->cursor);
	struct stored_file *file = lane->cursor.file;

	if (code == -EAGAIN || code == -EINTR)
		return FAIL_LIKE(error, code, cause);
	file->is_read = true;
	file->has_holes = numbering->holes;
	file->has_unnumbered_packets = lane->cursor.packets && (!file_is_numbered(file) ||
								numbering->state < NUMBERING_GIVEN);
	if (code)
		code = note_failure(&store->catalog, lane, cause);
	code = code ?: note_exported_hosts(store, lane);
	close_lane(lane);
	store->advancing = NULL;
	return code ? FAIL_NO_MEMORY(error) : 0;
}

/* Reads until the lane has a packet of the window, or for a while. Returns 1 with other records. */
ALWAYS_INLINE int advance(struct fastpkt_store *store, struct fastpkt_packet *record,
			  struct fastpkt_error *error)
{
	struct period window = store->catalog.window;
	struct lane *lane = store->advancing;
	struct fastpkt_packet *packet = &lane->packet;
	struct fastpkt_error cause;

	for (unsigned int i = 0; i < RECORDS_PER_LOOK; i++) {
		int code = fastpkt_cursor_next(&lane->cursor, packet, &cause);

		if (unlikely(code <= 0))
			return end_lane(store, code, &cause, error);
		if (unlikely(!packet->data)) {
			code = fastpkt_section_take_other(&store->section, lane->cursor.reader,
							  record, error);
			if (code)
				return code;
		} else if (packet->time_ns >= window.earliest_ns &&
			   packet->time_ns <= window.latest_ns) {
			heap_push(store, lane);
			store->advancing = NULL;
			break;
		}
	}
	return 0;
}

/* Finding the newest packet may mean reading a whole file, so that waits until it matters. */
static void tell_extent(struct catalog *catalog)
{
	struct period extent = fastpkt_plan_extent(catalog, false);

	if (catalog->window.earliest_ns > extent.latest_ns)
		extent = fastpkt_plan_extent(catalog, true);
	fastpkt_window_tell_extent(&catalog->notifier, catalog->window, extent);
}

static int collect_gaps(struct fastpkt_store *store)
{
	bool is_first_call = !store->has_gaps;

	store->has_gaps = true;
	return is_first_call ? fastpkt_gaps_collect(&store->catalog) : 0;
}

static NEVER_INLINE int finish(struct fastpkt_store *store, struct fastpkt_error *error)
{
	const struct fastpkt_store_info *info = &store->catalog.info;

	if (!store->has_ended && !store->keeps_repeats &&
	    fastpkt_repeats_tell_doubts(&store->catalog))
		return FAIL_NO_MEMORY(error);
	/* A file that failed is forgiven if the gaps show that other files had its packets. */
	if (info->files_failed && collect_gaps(store))
		return FAIL_NO_MEMORY(error);
	if (info->out_of_order && !store->has_ended)
		fastpkt_notify(&store->catalog.notifier,
			       "time goes back at %" PRIu64
			       " of the packets, because each file keeps "
			       "its own order: `reordercap` sorts a capture",
			       info->out_of_order);
	if (!info->packets && !info->files_failed && !store->has_ended)
		tell_extent(&store->catalog);
	store->has_ended = true;
	if (!info->files_failed)
		return 0;
	return FAIL(error, -EIO,
		    "packets may be missing, because %" PRIu64 " of the files could not be read in "
		    "full: mend %s, or move %s away",
		    info->files_failed, info->files_failed == 1 ? "it" : "them",
		    info->files_failed == 1 ? "it" : "them");
}

static bool is_compared(struct lane *lane)
{
	return unlikely(lane->delivered) &&
	       cursor_numbering(&lane->cursor)->state == NUMBERING_COUNTING;
}

/* Takes the oldest packet out of the heap if another file has given it already. */
static bool pass_over_repeat(struct fastpkt_store *store)
{
	struct lane *lane = store->heap[0];

	if (!is_compared(lane) ||
	    !is_repeat(lane->delivered, lane->cursor.numbering.next - 1, lane->packet.time_ns))
		return false;
	store->catalog.info.repeats++;
	store->advancing = heap_pop(store);
	return true;
}

static int deliver(struct fastpkt_store *store, struct fastpkt_packet *record,
		   struct fastpkt_error *error)
{
	struct fastpkt_store_info *info = &store->catalog.info;
	struct lane *lane = store->heap[0];
	int result = fastpkt_section_take_packet(&store->section, &lane->interfaces,
						 lane->cursor.reader, &lane->packet, record, error);

	if (unlikely(result <= 0))
		return result ?: 1;
	if (is_compared(lane) &&
	    note_delivery(lane->delivered, lane->cursor.numbering.next - 1, record->time_ns))
		return FAIL_NO_MEMORY(error);
	info->packets++;
	info->out_of_order +=
		record->time_ns < store->previous_ns && lane->turn == store->previous_turn;
	store->previous_ns = record->time_ns;
	store->previous_turn = lane->turn;
	store->advancing = heap_pop(store);
	return 1;
}

int fastpkt_store_next(struct fastpkt_store *store, struct fastpkt_packet *packet,
		       struct fastpkt_error *error)
{
	uint64_t deadline = 0;

	for (;;) {
		int result = store->advancing ? advance(store, packet, error) : 0;

		if (unlikely(result))
			return result;
		if (likely(!store->advancing && !next_file_is_due(store))) {
			if (unlikely(!store->lanes))
				return finish(store, error);
			if (likely(!pass_over_repeat(store)))
				return deliver(store, packet, error);
		}
		result = store->advancing ? 0 : open_lane(store, error);
		if (result)
			return result;
		if (!deadline)
			deadline = clock_timeout_deadline(store->timeout_ms);
		else if (clock_now() >= deadline)
			return FAIL(error, -EAGAIN, "the search has no new packet yet: try again");
	}
}

void fastpkt_store_set_timeout(struct fastpkt_store *store, int timeout_ms)
{
	struct stored_file *file;
	struct folder **folder;

	store->timeout_ms = timeout_ms;
	CATALOG_FOR_EACH_FILE(file, folder, &store->catalog)
		if (file->stream_reader)
			fastpkt_reader_set_timeout(file->stream_reader, timeout_ms);
}

int fastpkt_store_next_gap(struct fastpkt_store *store, struct fastpkt_gap *gap,
			   struct fastpkt_error *error)
{
	const struct array *gaps = &store->catalog.gaps;

	if (collect_gaps(store))
		return FAIL_NO_MEMORY(error);
	if (store->next_gap == gaps->count)
		return 0;
	if (fastpkt_sized_write(gap, (struct fastpkt_gap *)gaps->items + store->next_gap,
				sizeof(*gap)))
		return FAIL(error, -EINVAL, "set the struct_size of struct fastpkt_gap");
	store->next_gap++;
	return 1;
}

int fastpkt_store_info(const struct fastpkt_store *store, struct fastpkt_store_info *info)
{
	return fastpkt_sized_write(info, &store->catalog.info, sizeof(*info));
}

int fastpkt_store_contains(const struct fastpkt_store *store, const char *path)
{
	struct stat status;

	return !stat(path, &status) && fastpkt_catalog_contains(&store->catalog, &status);
}

void fastpkt_store_close(struct fastpkt_store *store)
{
	if (!store)
		return;
	close_lane(store->advancing);
	while (store->lanes)
		close_lane(store->heap[--store->lanes]);
	fastpkt_section_free(&store->section);
	fastpkt_catalog_free(&store->catalog);
	fastpkt_repeats_free(store->delivered);
	free(store->plan.items);
	free(store->heap);
	free(store);
}
