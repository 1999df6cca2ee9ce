/* SPDX-License-Identifier: MIT */
/* The records on their way to one file or pipe, and the count of what has become of them. */
#pragma once

#include "archive.h"
#include "file_writer.h"
#include "format.h"

struct write_queue;

#define MAX_FILE_BREAKS 256U

/* A rotation that has happened in the queue, and has yet to happen on the disk. */
struct file_break {
	uint64_t position; /* the output's count of sealed bytes, at the end of the old file */
	/* These are the owner's facts about the new file. */
	bool begins_period;
	uint64_t period_start_ns, first_packet;
};

/* While a break is queued, new records are for a later file than the open one. */
struct output {
	struct records buffered; /* They lie in the chunk's memory. */
	size_t capacity;
	struct chunk *chunk;
	/* Threads that still fill the part of the buffer that they have claimed. */
	unsigned int claims;
	/* The owner wakes the writer thread, once it holds up no other thread by losing its CPU. */
	bool defers_waking, owes_waking;
	bool ends_in_own_section; /* of pcapng, whose packet blocks can be padded */

	uint64_t flushed;	/* bytes of the newest file, before compression */
	uint64_t queued;	/* bytes of any file that have yet to be written */
	uint64_t stored;	/* bytes of the open file, after compression */
	uint64_t sealed;	/* bytes that have left the buffer, over all files */
	uint64_t written, lost; /* packets, over all files */
	uint64_t earlier_bytes; /* flushed to the files before this one */
	uint64_t packets_in_file;
	uint64_t sent_ns; /* when the queue last got a chunk, on the coarse wall clock */
	/* If set, the file is checked before each write. This fails, or resumes in another file. */
	int (*replace)(void *owner, enum file_state state, struct fastpkt_error *error);
	/* The open file has all its records. This closes it, and opens the next one. */
	int (*switch_file)(void *owner, const struct file_break *next, struct fastpkt_error *error);
	void *owner;
	/* With replace: the header and descriptions that the unwritten records depend on. */
	uint8_t *preamble;
	size_t preamble_size, preamble_capacity;
	struct archive *archive;
	const char *name;
	int fd;
	bool broken;

	struct file_writer writer;
	struct write_queue *queue; /* NULL without a writer thread */
	bool uses_queue;	   /* for the open file */
	bool avoids_cache;
	uint32_t alignment;	 /* of direct writes, if the records are written as they are */
	struct chunk only_chunk; /* if there is no queue */
	unsigned int first_break, break_count;
	struct file_break *breaks; /* a ring of MAX_FILE_BREAKS, if there is a queue */
};

/* The writes happen on the caller's thread. Free the output even if this fails. */
int fastpkt_output_init(struct output *output, enum codec codec, struct archive *archive,
			struct fastpkt_error *error);

/* From now on a thread writes, with this much memory for records that wait for it. */
int fastpkt_output_add_queue(struct output *output, uint64_t bytes, struct fastpkt_error *error);
void fastpkt_output_free(struct output *output);

/* The path must last until the file is closed. NULL is standard output. */
int fastpkt_output_open(struct output *output, const char *path, struct fastpkt_error *error);
int fastpkt_output_close(struct output *output, struct fastpkt_error *error);

/* Closes the open file as it is, and keeps the unwritten records. */
int fastpkt_output_end_file(struct output *output, struct fastpkt_error *error);

/* Writes all records, and waits for that. */
int fastpkt_output_drain(struct output *output, struct fastpkt_error *error);

/* The same, but records for a file that is not open yet are only queued. */
int fastpkt_output_flush(struct output *output, struct fastpkt_error *error);

/* Whether closing the file now could mean a long wait, which a break would avoid. */
bool fastpkt_output_prefers_break(struct output *output);

/* Later records go to another file, which switch_file opens once the earlier ones are written. */
int fastpkt_output_break(struct output *output, struct file_break next,
			 struct fastpkt_error *error);

/*
 * Queues the buffered records, or without a queue flushes them. For the sake of a direct write, it
 * may keep some of those that came since the last call.
 */
int fastpkt_output_send(struct output *output, struct fastpkt_error *error);

/* Counts what the thread has written, and deals with its failure. */
int fastpkt_output_collect(struct output *output, struct fastpkt_error *error);
bool fastpkt_output_has_news(const struct output *output);

int fastpkt_output_make_room(struct output *output, size_t size, struct fastpkt_error *error);

/* Nothing may be queued for the open file. With by_name, a file that has been renamed is
 * FILE_MOVED. */
enum file_state fastpkt_output_state(const struct output *output, bool by_name);

/* Closes the descriptor, and keeps the unwritten records. */
void fastpkt_output_abandon(struct output *output);

/* Begins the open file, which is empty, with all that the unwritten records depend on. */
int fastpkt_output_resume(struct output *output, struct fastpkt_error *error);

static inline bool output_has_backlog(const struct output *output)
{
	return output->queued || output->break_count;
}

/* There must be a break. */
static inline struct file_break *output_last_break(const struct output *output)
{
	return &output->breaks[(output->first_break + output->break_count - 1) % MAX_FILE_BREAKS];
}

/* Makes room for one record at output_next(). */
static inline int output_reserve(struct output *output, size_t size, struct fastpkt_error *error)
{
	if (likely(output->buffered.size + size <= output->capacity))
		return 0;
	return fastpkt_output_make_room(output, size, error);
}

static inline uint8_t *output_next(const struct output *output)
{
	return records_end(&output->buffered);
}

static inline void output_commit(struct output *output, const uint8_t *end, enum record_kind kind)
{
	records_add(&output->buffered, end, kind);
}

static inline uint64_t output_size(const struct output *output)
{
	return output->flushed + output->buffered.size;
}

/*
 * Takes room for packets that fit the capacity. The caller adds them to the result, while other
 * threads use the output, and then calls output_end_claim().
 */
static inline struct records output_claim(struct output *output, size_t size, size_t packets)
{
	struct records before = output->buffered;

	output->buffered.size += size;
	output->buffered.count += packets;
	output->buffered.packets += packets;
	__atomic_fetch_add(&output->claims, 1, __ATOMIC_RELAXED);
	return before;
}

static inline void output_end_claim(struct output *output)
{
	__atomic_fetch_sub(&output->claims, 1, __ATOMIC_RELEASE);
}
