/* SPDX-License-Identifier: MIT */
/*
 * Filling gigabytes of UMEM takes seconds, and taking more than there is wakes the kernel's
 * out-of-memory killer. So what would refuse a large port is asked before any of it is allocated.
 */
#pragma once

#include "xsk/socket.h"

bool fastpkt_rings_are_large(const struct socket_request *request);

/* Fails with -ENOBUFS for the limit on locked memory, and with -ENOMEM for any other shortage. */
int fastpkt_large_rings_check(const struct socket_request *request, struct fastpkt_error *error);
