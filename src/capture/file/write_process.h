/* SPDX-License-Identifier: MIT */
/* A write that goes on to its end even if the caller's process is killed. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

/*
 * Writes at the descriptor's offset with the flags of pwritev2(), and waits for that. Returns the
 * number of bytes, or -1 with errno. If no process can be started, the caller's thread writes.
 */
ssize_t fastpkt_write_despite_kill(int fd, const void *bytes, size_t size, int flags);
