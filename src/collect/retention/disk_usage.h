/* SPDX-License-Identifier: MIT */
/*
 * What each host's files take of the disk, as far as this collector knows. All of it is in memory,
 * and nothing waits for the disk while it holds the lock.
 */
#pragma once

#include "base/array.h"
#include "collect/directory_locks.h"
#include "collect/retention/kept_capture.h"

#include <fastpkt/collector.h>

#define ACCOUNT_BUCKETS 4096

enum disk_limit {
	LIMIT_AGE,
	LIMIT_HOST,
	LIMIT_TOTAL,
	LIMIT_COUNT
};

struct deletions {
	uint64_t files, bytes;
	uint64_t first_us, last_us;
};

/* How a host's folder looked at its last survey. It belongs to the thread that surveys. */
struct folder_sighting {
	uint64_t inode, modified_ns;
	uint64_t confirmation_due_ns, thorough_due_ns;
};

/* An account lasts as long as its collector. */
struct host_account {
	char id[FASTPKT_ID_SIZE];
	char *folder; /* the path */
	struct folder_sighting sighting;

	/* It is held while the host's files are recovered, and while its newest file is deleted. */
	pthread_mutex_t repair_lock;
	bool has_writer;

	/* The usage's lock covers all below. */
	struct host_account *next_in_bucket;
	size_t rank;	       /* its place in the heap */
	struct array captures; /* by name, and so oldest first */
	size_t first;	       /* All captures before this one are gone. */
	uint64_t closed_bytes, open_bytes;
	uint64_t bytes; /* their sum, as the total knows it */
	size_t closed_count, deletable_count, hooked_count;
	int64_t earliest_write_ns; /* No deletable capture has an earlier one. */
	uint64_t open_us;	   /* of the file that this collector is writing, or 0 */
	uint64_t open_packet_ns;   /* the timestamp of that file's first packet */
	uint64_t oldest_us, oldest_packet_ns;
	bool was_surveyed, is_being_surveyed, needs_survey, needs_thorough_survey;
	bool has_busy_captures;
	bool needs_recovery; /* A collector that has died left its newest file open. */
	uint64_t deleted_files, deleted_bytes;
	struct deletions unlogged[LIMIT_COUNT];
};

struct disk_usage {
	const char *directory;
	const struct directory_locks *locks;
	const struct fastpkt_notifier *notifier;
	bool has_hook;
	bool watches_others; /* The directory is shared, and its first survey is over. */

	pthread_mutex_t lock;  /* for all below */
	struct array accounts; /* pointers, in the order of their making */
	struct array heap;     /* the same, led by the result of fastpkt_usage_largest() */
	struct host_account *buckets[ACCOUNT_BUCKETS];
	uint64_t bytes;
	size_t closed_count, hooked_count, hosts_with_files;
	bool needs_recovery;   /* Some account does. */
	size_t unlogged_count; /* of deleted files */
	uint64_t failure_notice_due_ns;
};

void fastpkt_usage_init(struct disk_usage *usage);
void fastpkt_usage_free(struct disk_usage *usage);

/* These three take the lock. Each gives NULL if there is no such account, or no memory for it. */
struct host_account *fastpkt_usage_find(struct disk_usage *usage, const char *id);
struct host_account *fastpkt_usage_account(struct disk_usage *usage, const char *id);
struct host_account *fastpkt_usage_account_at(struct disk_usage *usage, size_t index);

/*
 * The written_ns of a file that has appeared or grown. What another collector writes while this one
 * watches is new, whatever the two clocks say. The rest is as fastpkt_capture_last_write().
 */
int64_t fastpkt_usage_last_write(const struct disk_usage *usage, const struct kept_capture *capture,
				 const struct capture_size *size, uint64_t closed_by_ns);

/* All below need the lock. A pointer to a capture lasts until the account's next change. */

static inline struct host_account *account_at(const struct disk_usage *usage, size_t index)
{
	return ((struct host_account **)usage->accounts.items)[index];
}

static inline struct kept_capture *capture_at(const struct host_account *account, size_t index)
{
	return (struct kept_capture *)account->captures.items + index;
}

static inline bool capture_counts(const struct kept_capture *capture)
{
	return capture->state < CAPTURE_GOING;
}

static inline bool has_several_files(const struct host_account *account)
{
	return account->closed_count + (account->open_bytes > 0) > 1;
}

/* The index of the first capture whose name is not earlier. It may be the count. */
size_t fastpkt_account_search(const struct host_account *account, uint64_t us);
struct kept_capture *fastpkt_account_find(const struct host_account *account, uint64_t us);

/* The oldest and the newest of the closed files, or NULL. */
struct kept_capture *fastpkt_account_oldest(const struct host_account *account);
struct kept_capture *fastpkt_account_newest(const struct host_account *account);

/* The largest host that has a deletable file and some other file, or NULL. */
struct host_account *fastpkt_usage_largest(const struct disk_usage *usage);

void fastpkt_usage_set_open_bytes(struct disk_usage *usage, struct host_account *account,
				  uint64_t bytes);

/* Adds the capture, or replaces the one with its name. The account takes over other_names. */
void fastpkt_usage_put(struct disk_usage *usage, struct host_account *account,
		       struct kept_capture capture);
void fastpkt_usage_set_state(struct disk_usage *usage, struct host_account *account,
			     struct kept_capture *capture, enum capture_state state);

/* Takes over an array of captures, which is sorted by name, and frees the old array's memory. */
void fastpkt_usage_replace(struct disk_usage *usage, struct host_account *account,
			   struct array captures);

/* Frees the captures' names too. */
void fastpkt_captures_free(struct array *captures);
