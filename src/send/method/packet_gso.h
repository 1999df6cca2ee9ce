/* SPDX-License-Identifier: MIT */
/* Whether the kernel has what packet-gso needs. */
#pragma once

#include "nic/nic.h"

/*
 * Tries a call that puts no frame on any link. Returns 0 if the kernel takes it, -EINVAL if the
 * kernel is too old, and another negative errno if that cannot be told. The call is made on the
 * loopback interface. If that is down and spare is not NULL, it is made on spare, which then counts
 * one dropped packet.
 */
int fastpkt_packet_gso_probe(const struct nic *spare);

/* Says that the kernel is too old. Returns -EOPNOTSUPP. */
int fastpkt_packet_gso_explain_refusal(struct fastpkt_error *error);
