/* SPDX-License-Identifier: MIT */
/* A shipper's key file, which may be replaced while the shipper runs. */
#pragma once

#include "channel/key_file.h"

#include <pthread.h>

struct sender_keys {
	const struct fastpkt_notifier *notifier;
	char *path;	      /* NULL: there is no key */
	int fd;		      /* of the file as it was last opened, or -1 if it was a pipe */
	pthread_mutex_t lock; /* for fd and all below */
	struct key_list list;
	int reported_code;
};

/* Close it whatever the result. */
int fastpkt_sender_keys_open(struct sender_keys *keys, const char *path,
			     const struct fastpkt_notifier *notifier, struct fastpkt_error *error);

/* Reads the file again, and gives the last keys that it had. Thread-safe. */
void fastpkt_sender_keys_get(struct sender_keys *keys, struct key_list *list);
void fastpkt_sender_keys_close(struct sender_keys *keys);
