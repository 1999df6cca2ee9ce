/* SPDX-License-Identifier: MIT */
/* A write that goes on to its end even if the caller's process is killed. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

/* Whether children can write, which the first write finds out. It starts as zeros. */
struct write_process {
	bool is_probed, is_usable;
};

/*
 * Writes at the descriptor's offset with the flags of pwritev2(), and waits for that. Returns the
 * number of bytes, or -1 with errno. If no process can be started, the caller's thread writes.
 */
ssize_t fastpkt_write_despite_kill(struct write_process *process, int fd, const void *bytes,
				   size_t size, int flags);
