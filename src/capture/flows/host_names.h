/* SPDX-License-Identifier: MIT */
/* Numbers for the ids of capturing hosts, so that a key need not hold the text. 0 means no host. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#define MAX_HOST_NAMES 4096
#define HOST_NAME_SIZE 256

/* Starts as zeros, but for its lock. */
struct host_names {
	pthread_mutex_t lock;
	uint32_t count;
	uint16_t sorted[MAX_HOST_NAMES]; /* indexes into names, in the order of strcmp() */
	char names[MAX_HOST_NAMES][HOST_NAME_SIZE];
};

/* Both are thread-safe, because a name never changes once it has its number. */
uint32_t fastpkt_host_number(struct host_names *hosts, const char *name);
const char *fastpkt_host_name(const struct host_names *hosts, uint32_t number);
