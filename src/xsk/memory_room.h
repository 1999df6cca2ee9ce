/* SPDX-License-Identifier: MIT */
/* How much memory this process can still take, asked without touching any of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct memory_room {
	uint64_t bytes;	     /* UINT64_MAX if nothing says */
	uint64_t huge_bytes; /* besides: the reserved 2 MiB pages that are free */
	bool is_of_cgroup;   /* a control group's limit leaves less than the machine does */
};

/* root is "" except in tests, which put their own proc and sys below it. */
struct memory_room fastpkt_memory_room(const char *root);

/* False if RLIMIT_MEMLOCK binds this process and is lower. */
bool fastpkt_memory_may_lock(uint64_t bytes);
