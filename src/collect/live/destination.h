/* SPDX-License-Identifier: MIT */
/* Where a live stream goes. No call waits for a reader. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

enum destination_kind {
	DESTINATION_FILE,
	DESTINATION_FIFO, /* one that can be opened again for another reader */
	DESTINATION_PIPE, /* or a device */
	DESTINATION_SOCKET,
};

struct destination {
	char *name;
	enum destination_kind kind;
	int fd; /* -1 while there is no reader */
};

/* Release the destination whatever the result. */
int fastpkt_destination_open(struct destination *destination, const char *path,
			     struct fastpkt_error *error);

/* Returns whether a FIFO that had no reader has one now. */
bool fastpkt_destination_reopen(struct destination *destination);

/* Returns how many bytes were taken, which may be 0, or a negative errno. */
ssize_t fastpkt_destination_write(struct destination *destination, const uint8_t *bytes,
				  size_t size);

/* Enlarges the kernel's buffer if it can, so that the last blocks fit although nobody reads. */
void fastpkt_destination_make_room(struct destination *destination);

/* Takes the last bytes off a file again. */
void fastpkt_destination_take_back(struct destination *destination, size_t size);

/* The reader sees the end of the stream, unless the program has the same pipe open elsewhere. */
void fastpkt_destination_close(struct destination *destination);
void fastpkt_destination_release(struct destination *destination);
