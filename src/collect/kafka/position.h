/* SPDX-License-Identifier: MIT */
/*
 * What a directory remembers of one partition: how far it has read, and where it last jumped over
 * messages. docs/stream-format.md specifies the file, and the note on the group's offset.
 */
#pragma once

#include "base/base.h"

#include <fastpkt/store.h>

#define POSITIONS_FOLDER ".kafka"
#define JUMP_LOG_NAME "jumps.log"

/* One sector, which a disk writes whole. It is rewritten in place, so it needs no free space. */
#define POSITION_BYTES 512

/* Where no message was passed over, a hole in a run's numbers is the sender's own doing. */
#define NO_JUMP FASTPKT_GAP_DROPPED

/* A message that was read. If its offset has another message later, the log is not the same. */
struct anchor {
	uint64_t next; /* the message's offset + 1, or 0 for no message */
	uint64_t fingerprint;
};

struct position {
	uint64_t folder; /* random; it tells this directory's commits from those of others */
	uint64_t log;	 /* random; it changes when the partition's offsets lose their meaning */
	uint64_t next;	 /* the first offset that is neither stored nor jumped over */
	struct anchor anchor;
	/* The offset at which the latest jump of each cause ended, or 0. */
	uint64_t expired_end, elsewhere_end, lost_end;
	uint64_t jumped_ms; /* when the latest jump was noticed, since 1970 */
	uint64_t swept_end; /* silent hosts have their gaps for the jumps up to here */
};

struct position_name {
	const char *directory, *topic;
	int32_t partition;
};

/* Fails with -EBADMSG or -EPROTONOSUPPORT, and then leaves the position as it was. */
int fastpkt_position_decode(const uint8_t bytes[POSITION_BYTES], struct position *position);

/* Fails with -ENOENT, -EBADMSG, -EPROTONOSUPPORT or the errors of read(2). */
int fastpkt_position_load(const struct position_name *name, struct position *position);

/*
 * Makes the position durable, after merging into it what another collector has added to the file.
 * Fails with -ESTALE if the file is about another log, unless that is the one to be replaced.
 */
int fastpkt_position_save(const struct position_name *name, struct position *position,
			  uint64_t replaced_log);

/* Moves the position on to this offset, and adds a line to the log of jumps. It does not save. */
int fastpkt_position_jump(const struct position_name *name, struct position *position,
			  enum fastpkt_gap_cause cause, uint64_t end);

/*
 * Why the directory may lack a host's messages from this offset on: expired, elsewhere, lost or
 * NO_JUMP. The offset is 0 for a host that has not been read here.
 */
enum fastpkt_gap_cause fastpkt_position_cause(const struct position *position, uint64_t since);

/* The end of the latest jump that can have taken the end of a run. */
static inline uint64_t position_jump_end(const struct position *position)
{
	return MAX(position->expired_end, position->elsewhere_end);
}

/* A group's offset for a partition, with the note that a collector commits along with it. */
struct group_offset {
	bool is_known;
	uint64_t next;
	uint64_t folder; /* 0 if there is no note, as after a reset by an administrator */
	struct anchor anchor;
	uint64_t hold_rank; /* 0 unless the partition is held back, see hold.h */
};

#define GROUP_NOTE_SIZE 96

void fastpkt_group_note_write(const struct group_offset *offset, char text[GROUP_NOTE_SIZE]);
void fastpkt_group_note_read(const void *note, size_t size, struct group_offset *offset);
