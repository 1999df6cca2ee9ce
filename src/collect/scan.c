/* SPDX-License-Identifier: MIT */
#include "collect/scan.h"
#include "capture/file/input.h"
#include "ship/folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEAST_BLOCK (BLOCK_HEAD + BLOCK_TAIL)
#define MOST_PACKET_OPTIONS 32U
#define LARGEST_BLOCK (PACKET_HEAD + FASTPKT_MAX_SNAPLEN + MOST_PACKET_OPTIONS + BLOCK_TAIL)
#define PACKET_INTERFACE_AT 8U
#define PACKET_CAPLEN_AT 20U

/* The search for a hole's end looks at two blocks. */
#define LOOKAHEAD ((size_t)2 * LARGEST_BLOCK)
#define WINDOW_BYTES (2 * LOOKAHEAD)
#define ORIGIN_WINDOW_BYTES ((size_t)64 << 10)

struct walk {
	struct scan *scan;
	int fd;
	struct input input;
	uint64_t offset; /* of window[at] in the file */
	size_t at, filled;
	bool has_ended;
	bool is_unbroken;    /* since the boundary */
	uint32_t interfaces; /* in this section */
	uint8_t window[WINDOW_BYTES];
};

/* Damaged compressed data just ends early, but a failed read says nothing about the file. */
static int fill_window(struct walk *walk, size_t window)
{
	struct input *input = &walk->input;
	int result = 0;

	while (walk->filled < window && (result = input_need(input, 1, NULL)) > 0) {
		size_t size = MIN(input_held(input), window - walk->filled);

		memcpy(walk->window + walk->filled, input_bytes(input), size);
		walk->filled += size;
		input_take(input, size);
	}
	if (result == -EMSGSIZE || result == -EPROTONOSUPPORT)
		walk->scan->is_foreign = true;
	else if (result < 0 && result != -EBADMSG)
		return result;
	return 0;
}

/* Moves on by so many bytes that are in the window, and keeps the lookahead filled. */
static int advance(struct walk *walk, size_t bytes)
{
	size_t window = walk->scan->origin_only ? ORIGIN_WINDOW_BYTES : WINDOW_BYTES;
	int result;

	walk->at += bytes;
	walk->offset += bytes;
	if (walk->has_ended || walk->filled - walk->at >= LOOKAHEAD)
		return 0;
	walk->filled -= walk->at;
	memmove(walk->window, walk->window + walk->at, walk->filled);
	walk->at = 0;
	result = fill_window(walk, window);
	walk->has_ended = walk->filled < window;
	return result;
}

/* The size that the block at this place claims, if its head is sound; else 0. */
static uint32_t claimed_size(const struct walk *walk, size_t at)
{
	const uint8_t *block = walk->window + at;
	uint32_t type, size;
	size_t least;

	if (walk->filled - at < LEAST_BLOCK)
		return 0;
	type = load_ordered32(block, false);
	size = load_ordered32(block + 4, false);
	if (size < LEAST_BLOCK || size > LARGEST_BLOCK || size % 4)
		return 0;
	if (type == BLOCK_SECTION)
		return load_ordered32(block + BLOCK_HEAD, false) == PCAPNG_MAGIC ? size : 0;
	if (type != BLOCK_PACKET)
		return type == BLOCK_INTERFACE || type == BLOCK_FILLER ? size : 0;
	if (walk->filled - at < PACKET_HEAD)
		return 0;
	least = PACKET_HEAD + pad4(load_ordered32(block + PACKET_CAPLEN_AT, false)) + BLOCK_TAIL;
	return size >= least && size <= least + MOST_PACKET_OPTIONS ? size : 0;
}

static uint32_t whole_size(const struct walk *walk, size_t at)
{
	const uint8_t *block = walk->window + at;
	uint32_t size = claimed_size(walk, at);

	if (!size || size > walk->filled - at ||
	    load_ordered32(block + size - BLOCK_TAIL, false) != size)
		return 0;
	if (load_ordered32(block, false) == BLOCK_PACKET && walk->scan->has_header &&
	    load_ordered32(block + PACKET_INTERFACE_AT, false) >= walk->interfaces)
		return 0;
	return size;
}

bool fastpkt_scan_has_origin(const uint8_t *block, uint32_t size)
{
	return load_ordered32(block, false) == BLOCK_SECTION &&
	       size >= ORIGIN_AT + STORED_ORIGIN_SIZE + BLOCK_TAIL &&
	       load_ordered16(block + SECTION_HEAD, false) == ORIGIN_OPTION &&
	       load_ordered16(block + SECTION_HEAD + 2, false) == STORED_ORIGIN_SIZE;
}

static uint64_t drop_count_of(const struct block *packet)
{
	size_t at = PACKET_HEAD + pad4(load_ordered32(packet->bytes + PACKET_CAPLEN_AT, false));
	struct block_option option;

	while (block_next_option(packet, &at, &option))
		if (option.code == EPB_DROP_COUNT && option.size == sizeof(uint64_t))
			return load_ordered64(option.value, false);
	return 0;
}

static void number_block(struct scan *scan, struct block block, uint64_t offset)
{
	uint64_t dropped;

	if (block.type != BLOCK_PACKET) {
		scan->fillers += block.type == BLOCK_FILLER;
		fastpkt_numbering_take_block(&scan->numbering, &block, offset);
		return;
	}
	dropped = drop_count_of(&block);
	numbering_take_packets(&scan->numbering, 1, dropped);
	if (!scan->holes && scan->end <= scan->boundary &&
	    scan->numbering.state == NUMBERING_COUNTING)
		scan->number_before_hole = scan->numbering.next;
	scan->numbers_after_hole += 1 + (scan->numbers_after_hole ? dropped : 0);
}

static void count_packet(struct walk *walk, uint32_t caplen)
{
	struct scan *scan = walk->scan;

	scan->packets++;
	scan->bytes += caplen;
	scan->packets_before_hole += !scan->holes;
	if (scan->end <= scan->boundary) {
		scan->known_packets++;
		scan->known_bytes += caplen;
	} else {
		scan->following_packets += walk->is_unbroken;
	}
}

static int take_block(struct walk *walk, uint32_t size)
{
	uint8_t *block = walk->window + walk->at;
	uint32_t type = load_ordered32(block, false);
	struct scan *scan = walk->scan;
	int result;

	scan->end = walk->offset + size;
	if (!walk->offset && fastpkt_scan_has_origin(block, size))
		scan->origin = origin_load(block + ORIGIN_AT);
	if (type == BLOCK_SECTION)
		walk->interfaces = 0;
	if (type == BLOCK_INTERFACE) {
		walk->interfaces++;
		scan->has_header |= !scan->holes && !scan->is_foreign;
	}
	if (type == BLOCK_FILLER && scan->end > scan->boundary)
		walk->is_unbroken = false;
	if (type == BLOCK_PACKET)
		count_packet(walk, load_ordered32(block + PACKET_CAPLEN_AT, false));
	number_block(scan, block_at(block, false), walk->offset);
	result = scan->visit ? scan->visit(scan->context, block, size) : 0;
	return result ? result : advance(walk, size);
}

static bool may_repair(const struct walk *walk)
{
	return walk->scan->mends && walk->scan->has_header && !walk->scan->is_shifted &&
	       !fastpkt_input_codec(&walk->input);
}

static int write_skip_block(int fd, uint64_t offset, uint64_t end)
{
	int result = 0;

	while (!result && offset < end) {
		uint32_t size = end - offset > LARGEST_BLOCK ? FASTPKT_MAX_SNAPLEN
							     : (uint32_t)(end - offset);
		const uint32_t head[] = { BLOCK_FILLER, size };

		result = fastpkt_write_at(fd, head, sizeof(head), offset);
		offset += size;
		if (!result)
			result = fastpkt_write_at(fd, &size, sizeof(size), offset - BLOCK_TAIL);
	}
	return result;
}

/* One block that looks whole may be chance, so the head of the next must be sound too. */
static bool is_end_of_hole(const struct walk *walk)
{
	uint32_t size = whole_size(walk, walk->at);

	return size && (walk->filled - walk->at - size < PACKET_HEAD ||
			claimed_size(walk, walk->at + size) ||
			!load_ordered32(walk->window + walk->at + size, false));
}

/* A packet's own bytes may look like blocks, so the search starts behind them if it can. */
static int pass_damage(struct walk *walk)
{
	size_t claimed = claimed_size(walk, walk->at);
	bool is_packet = claimed && load_ordered32(walk->window + walk->at, false) == BLOCK_PACKET;
	uint64_t start = walk->offset;
	int result = advance(walk, MIN(is_packet ? claimed : LEAST_BLOCK, walk->filled - walk->at));

	while (!result && walk->at < walk->filled && !is_end_of_hole(walk))
		result = advance(walk, 1);
	if (result || walk->at == walk->filled)
		return result;
	walk->scan->holes++;
	walk->scan->hole_offset = start;
	walk->scan->numbers_after_hole = 0;
	numbering_break(&walk->scan->numbering);
	walk->scan->is_shifted |= walk->offset % 4 != 0;
	walk->is_unbroken &= walk->offset <= walk->scan->boundary;
	return may_repair(walk) ? write_skip_block(walk->fd, start, walk->offset) : 0;
}

static int walk_blocks(struct walk *walk)
{
	struct scan *scan = walk->scan;
	int result = advance(walk, 0);
	uint32_t first = walk->filled < 4 ? 0 : load_ordered32(walk->window, false);

	/* A power cut may leave zeros. */
	scan->is_foreign |= first && first != BLOCK_SECTION;
	while (!result && walk->at < walk->filled) {
		uint32_t size = whole_size(walk, walk->at);

		if (size)
			result = take_block(walk, size);
		if (scan->origin_only)
			return result;
		if (!size)
			result = pass_damage(walk);
	}
	if (!result && may_repair(walk) && walk->offset > scan->end &&
	    ftruncate(walk->fd, (off_t)scan->end))
		result = last_error();
	return result;
}

int fastpkt_scan(int fd, struct scan *scan)
{
	struct walk *walk = calloc(1, sizeof(*walk));
	int copy, result;

	if (!walk)
		return -ENOMEM;
	walk->scan = scan;
	walk->fd = fd;
	walk->is_unbroken = true;
	copy = lseek(fd, 0, SEEK_SET) < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (copy < 0) {
		result = last_error();
	} else {
		result = fastpkt_input_adopt(&walk->input, copy, "", NULL) ?: walk_blocks(walk);
		fastpkt_input_close(&walk->input);
	}
	free(walk);
	return result;
}

int fastpkt_scan_at(int folder, const char *name, struct scan *scan)
{
	int flags = O_CLOEXEC | O_NONBLOCK;
	int fd = scan->mends ? openat(folder, name, O_RDWR | flags) : -1, result;
	struct stat status;

	if (fd < 0) {
		scan->mends = false;
		fd = openat(folder, name, O_RDONLY | flags);
	}
	if (fd < 0)
		return last_error();
	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		result = -ENOENT;
	else
		result = fastpkt_scan(fd, scan);
	/* What a killed collector wrote may be only in the cache, and is about to be relied on. */
	if (!result && !scan->origin_only && fdatasync(fd))
		result = last_error();
	close(fd);
	return result;
}

void fastpkt_scan_number_after_hole(int folder, const char *name, const struct scan *scan,
				    uint64_t end)
{
	uint8_t head[BLOCK_HEAD], body[FILLER_NUMBER_SIZE];
	int fd;

	if (scan->holes != 1 || scan->fillers || scan->numbering.state != NUMBERING_BROKEN ||
	    end < scan->numbering.next + scan->numbers_after_hole)
		return;
	fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return;
	fastpkt_numbering_store_in_filler(body, end - scan->numbers_after_hole);
	if (pread(fd, head, sizeof(head), (off_t)scan->hole_offset) == sizeof(head) &&
	    block_at(head, false).type == BLOCK_FILLER &&
	    block_at(head, false).size >= LEAST_BLOCK + sizeof(body) &&
	    !fastpkt_write_at(fd, body, sizeof(body), scan->hole_offset + BLOCK_HEAD))
		fdatasync(fd);
	close(fd);
}
