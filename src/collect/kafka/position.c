/* SPDX-License-Identifier: MIT */
#include "collect/kafka/position.h"
#include "base/byte_order.h"
#include "base/clock.h"
#include "base/crc32c.h"
#include "collect/gap_log.h"
#include "ship/folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define POSITION_MAGIC "FPKP"
#define POSITION_VERSION 1
#define NOTE_PREFIX "fastpkt-1"

#define WORDS (sizeof(struct position) / sizeof(uint64_t))
_Static_assert(WORDS == 10, "a word that moves or changes its meaning needs another version");

/* A read can catch another collector's write half done. */
#define MOST_READS 3

enum {
	AT_POSITION_CHECKSUM = 4,
	AT_POSITION_VERSION = 8,
	AT_POSITION_WORDS = 16,
};

static uint32_t checksum_of(const uint8_t bytes[POSITION_BYTES])
{
	return fastpkt_crc32c(bytes + AT_POSITION_VERSION, POSITION_BYTES - AT_POSITION_VERSION);
}

int fastpkt_position_decode(const uint8_t bytes[POSITION_BYTES], struct position *position)
{
	uint64_t words[WORDS];

	if (memcmp(bytes, POSITION_MAGIC, AT_POSITION_CHECKSUM) != 0 ||
	    load_le32(bytes + AT_POSITION_CHECKSUM) != checksum_of(bytes))
		return -EBADMSG;
	if (load_le64(bytes + AT_POSITION_VERSION) != POSITION_VERSION)
		return -EPROTONOSUPPORT;
	for (size_t i = 0; i < WORDS; i++)
		words[i] = load_le64(bytes + AT_POSITION_WORDS + i * sizeof(uint64_t));
	memcpy(position, words, sizeof(words));
	return 0;
}

static int read_once(int fd, struct position *position)
{
	uint8_t bytes[POSITION_BYTES] = { 0 };
	ssize_t size = pread(fd, bytes, sizeof(bytes), 0);

	if (size <= 0)
		return size ? last_error() : -ENOENT;
	return fastpkt_position_decode(bytes, position);
}

static int read_position(int fd, struct position *position)
{
	int result = -EBADMSG;

	for (int i = 0; result == -EBADMSG && i < MOST_READS; i++)
		result = read_once(fd, position);
	return result;
}

static int write_position(int fd, const struct position *position)
{
	uint8_t bytes[POSITION_BYTES] = POSITION_MAGIC;
	uint64_t words[WORDS];

	memcpy(words, position, sizeof(words));
	store_le64(bytes + AT_POSITION_VERSION, POSITION_VERSION);
	for (size_t i = 0; i < WORDS; i++)
		store_le64(bytes + AT_POSITION_WORDS + i * sizeof(uint64_t), words[i]);
	store_le32(bytes + AT_POSITION_CHECKSUM, checksum_of(bytes));
	return fastpkt_write_at(fd, bytes, sizeof(bytes), 0) ?: fdatasync(fd) ? last_error() : 0;
}

static int open_file(const struct position_name *name, int flags)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/" POSITIONS_FOLDER "/%s-%d", name->directory, name->topic,
		 name->partition);
	fd = open(path, flags | O_CLOEXEC, 0640);
	return fd < 0 ? last_error() : fd;
}

int fastpkt_position_load(const struct position_name *name, struct position *position)
{
	int fd = open_file(name, O_RDONLY), result;

	if (fd < 0)
		return fd;
	result = read_position(fd, position);
	close(fd);
	return result;
}

/* Returns a descriptor. The collector's directory too is made again if it has gone. */
static int make_folder(const struct position_name *name)
{
	int parent, folder;

	mkdir(name->directory, 0750);
	parent = open(name->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (parent < 0)
		return last_error();
	if (mkdirat(parent, POSITIONS_FOLDER, 0750) ? errno != EEXIST : fsync(parent) != 0)
		folder = -1;
	else
		folder = openat(parent, POSITIONS_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	folder = folder < 0 ? last_error() : folder;
	close(parent);
	return folder;
}

static int create_file(const struct position_name *name)
{
	int folder = make_folder(name), fd, result;

	if (folder < 0)
		return folder;
	fd = open_file(name, O_RDWR | O_CREAT);
	result = fd >= 0 && fsync(folder) ? last_error() : fd;
	if (result != fd)
		close(fd);
	close(folder);
	return result;
}

/* A collector that was stopped for a while must not undo what its successor has noted. */
static void merge(struct position *position, const struct position *found)
{
	if (found->next > position->next) {
		position->next = found->next;
		position->anchor = found->anchor;
	}
	position->expired_end = MAX(position->expired_end, found->expired_end);
	position->elsewhere_end = MAX(position->elsewhere_end, found->elsewhere_end);
	position->lost_end = MAX(position->lost_end, found->lost_end);
	position->jumped_ms = MAX(position->jumped_ms, found->jumped_ms);
	position->swept_end = MAX(position->swept_end, found->swept_end);
}

static int update(int fd, struct position *position, uint64_t replaced_log)
{
	struct position found = { 0 };
	int result = read_position(fd, &found);

	if (result && result != -ENOENT && result != -EBADMSG)
		return result;
	if (!result && found.log == position->log)
		merge(position, &found);
	else if (!result && found.log != replaced_log)
		return -ESTALE;
	return memcmp(position, &found, sizeof(found)) != 0 ? write_position(fd, position) : 0;
}

int fastpkt_position_save(const struct position_name *name, struct position *position,
			  uint64_t replaced_log)
{
	int fd = open_file(name, O_RDWR), result;

	if (fd == -ENOENT)
		fd = create_file(name);
	if (fd < 0)
		return fd;
	result = update(fd, position, replaced_log);
	close(fd);
	return result;
}

int fastpkt_position_jump(const struct position_name *name, struct position *position,
			  enum fastpkt_gap_cause cause, uint64_t end)
{
	char fields[MOST_LOG_FIELD_BYTES];
	int folder = make_folder(name), result;

	if (folder < 0)
		return folder;
	snprintf(fields, sizeof(fields), "%s\t%d\t%" PRIu64 "\t%" PRIu64 "\t%s", name->topic,
		 name->partition, position->next, end - position->next,
		 fastpkt_gap_cause_name(cause));
	result = fastpkt_log_add(folder, JUMP_LOG_NAME, fields);
	close(folder);
	if (result)
		return result;
	if (cause == FASTPKT_GAP_EXPIRED)
		position->expired_end = end;
	else if (cause == FASTPKT_GAP_ELSEWHERE)
		position->elsewhere_end = end;
	else
		position->lost_end = end;
	position->next = end;
	position->jumped_ms = clock_read(CLOCK_REALTIME) / NS_PER_MS;
	return 0;
}

/* A host that is new here is most likely to have begun during the latest jump. */
enum fastpkt_gap_cause fastpkt_position_cause(const struct position *position, uint64_t since)
{
	if (position->expired_end > (since ? since : position->elsewhere_end))
		return FASTPKT_GAP_EXPIRED;
	if (position->elsewhere_end > since)
		return FASTPKT_GAP_ELSEWHERE;
	return position->lost_end > since ? FASTPKT_GAP_LOST : NO_JUMP;
}

void fastpkt_group_note_write(const struct group_offset *offset, char text[GROUP_NOTE_SIZE])
{
	snprintf(text, GROUP_NOTE_SIZE, NOTE_PREFIX " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64,
		 offset->folder, offset->anchor.next, offset->anchor.fingerprint,
		 offset->hold_rank);
}

void fastpkt_group_note_read(const void *note, size_t size, struct group_offset *offset)
{
	char text[GROUP_NOTE_SIZE] = "", *at = text + strlen(NOTE_PREFIX);
	uint64_t words[4];

	if (note)
		memcpy(text, note, MIN(size, sizeof(text) - 1));
	if (strncmp(text, NOTE_PREFIX, strlen(NOTE_PREFIX)) != 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (*at != ' ')
			return;
		words[i] = strtoull(at, &at, 16);
	}
	offset->folder = words[0];
	offset->anchor = (struct anchor){ words[1], words[2] };
	offset->hold_rank = words[3];
}
