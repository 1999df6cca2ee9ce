/* SPDX-License-Identifier: MIT */
/*
 * The keys that a collector accepts. keyring.c says which ids they are good for, key_search.c finds
 * a sender's, and key_watch.c keeps them as their files are. An id with a file of its own takes
 * only that file's keys, and any other id takes the shared ones.
 */
#pragma once

#include "base/array.h"
#include "base/flag.h"
#include "collect/tcp/binder.h"

#include <fastpkt/collector.h>
#include <pthread.h>

#define REFUSED_PEER_SLOTS 16384

/* Peers whose last key was unknown wait in a lane of their own, so that they hold up no others. */
enum search_lane {
	LANE_NEW,
	LANE_REFUSED,
	SEARCH_LANES
};

struct known_key {
	uint8_t key[KEY_SIZE];
	uint8_t derived[BINDER_SIZE];
	uint32_t last_peer; /* a hash of the address that it was last used from */
};

struct file_version {
	uint64_t device, inode, size, changed_ns;
};

/* One key file. */
struct key_source {
	/* These are under the keyring's lock. */
	uint32_t count;
	struct known_key *keys;
	bool is_in_force; /* false only while a new file may still be being written */

	/* These are under the scan's lock. */
	bool is_pipe;		     /* it cannot be read again */
	bool is_listed;		     /* in the latest listing of the directory */
	bool is_gone;		     /* and about to be removed */
	struct file_version version; /* zeros if it has to be read again */
	uint64_t faulty_since_ns;
	int reported_code;

	char name[]; /* the path of a shared file, or else the id */
};

struct keyring {
	const struct fastpkt_notifier *notifier;
	char *directory;     /* or NULL */
	int inotify_fd;	     /* or -1 */
	uint64_t generation; /* rises with each change; a counter */

	/* Each lane has one search of all keys at a time. These locks are taken first. */
	pthread_mutex_t search_locks[SEARCH_LANES];
	uint32_t refused_peers[REFUSED_PEER_SLOTS]; /* hashes of addresses; atomic */

	pthread_mutex_t scan_lock; /* for these, and to change the arrays; taken second */
	bool has_started, is_unsettled, has_reported_mode;
	int watch;	   /* inotify's number for the directory, or -1 */
	int reported_code; /* of the directory */

	pthread_mutex_t lock; /* for the arrays of struct key_source *, and their keys */
	struct array shared;
	struct array own; /* sorted by id */
};

/* Reads all keys. Close *keyring whatever the result, unless it is NULL. */
int fastpkt_keyring_open(const struct fastpkt_collector_options *options,
			 const struct fastpkt_notifier *notifier, struct keyring **keyring,
			 struct fastpkt_error *error);
void fastpkt_keyring_close(struct keyring *keyring);

/* Follows the files until the stop. */
void fastpkt_keyring_watch(struct keyring *keyring, const struct flag *stop);

/* Takes in a change that the watch has not got to yet. Returns whether there was one. */
bool fastpkt_keyring_catch_up(struct keyring *keyring, uint64_t known_generation);

/*
 * Finds the key that made the binder. Fails with -ENOKEY, or with -EBUSY if other searches left no
 * time for this one.
 */
int fastpkt_keyring_find(struct keyring *keyring, struct binder *binder, uint32_t peer,
			 const struct flag *stop, uint8_t key[KEY_SIZE]);

bool fastpkt_keyring_allows(struct keyring *keyring, const uint8_t key[KEY_SIZE], const char *id);

/* Under either the lock or the scan's lock. Returns NULL if the id has no file. */
struct key_source *fastpkt_keyring_own_source(const struct keyring *keyring, const char *id);
