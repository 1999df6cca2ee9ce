/* SPDX-License-Identifier: MIT */
#include "host_names.h"

#include <stdio.h>
#include <string.h>

#define OTHER_HOSTS (MAX_HOST_NAMES + 1)

static uint32_t find_or_add(struct host_names *hosts, const char *name)
{
	uint32_t low = 0, high = hosts->count;

	while (low < high) {
		uint32_t middle = (low + high) / 2;
		int order = strncmp(name, hosts->names[hosts->sorted[middle]], HOST_NAME_SIZE - 1);

		if (!order)
			return hosts->sorted[middle] + 1U;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	if (hosts->count == MAX_HOST_NAMES)
		return OTHER_HOSTS;
	memmove(&hosts->sorted[low + 1], &hosts->sorted[low],
		(hosts->count - low) * sizeof(*hosts->sorted));
	hosts->sorted[low] = (uint16_t)hosts->count;
	snprintf(hosts->names[hosts->count], HOST_NAME_SIZE, "%s", name);
	return ++hosts->count;
}

uint32_t fastpkt_host_number(struct host_names *hosts, const char *name)
{
	uint32_t number;

	pthread_mutex_lock(&hosts->lock);
	number = find_or_add(hosts, name);
	pthread_mutex_unlock(&hosts->lock);
	return number;
}

const char *fastpkt_host_name(const struct host_names *hosts, uint32_t number)
{
	if (number == OTHER_HOSTS)
		return "(others)";
	return number ? hosts->names[number - 1] : NULL;
}
