/* SPDX-License-Identifier: MIT */
/* Deleting one closed file, unless it turns out that some process still needs it. */
#pragma once

#include "collect/retention/disk_usage.h"

/*
 * Needs the usage's lock, and gives it up while it waits for the disk. The capture is deletable
 * before the call, and is not afterwards. Returns the bytes that the account has lost.
 */
uint64_t fastpkt_delete_capture(struct disk_usage *usage, struct host_account *account,
				struct kept_capture *capture, enum disk_limit limit);
