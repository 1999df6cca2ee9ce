/* SPDX-License-Identifier: MIT */
#include "nic/xps.h"
#include "nic/nic.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BITS_PER_DIGIT 4

/* A mask is hexadecimal digits, with commas among them. The last digit has CPU 0. */
static bool mask_has(const char *mask, uint32_t cpu)
{
	uint32_t digits_left = cpu / BITS_PER_DIGIT;

	for (size_t at = strlen(mask); at--;)
		if (isxdigit((unsigned char)mask[at]) && !digits_left--)
			return strtoul((char[]){ mask[at], 0 }, NULL, 16) >> cpu % BITS_PER_DIGIT &
			       1;
	return false;
}

int fastpkt_xps_queues_of(const struct fastpkt_nic_info *nic, uint32_t cpu)
{
	int count = 0;

	if (!fastpkt_nic_is_in_sysfs(nic))
		return -1;
	for (uint32_t queue = 0; queue < nic->tx_queues; queue++) {
		char path[128], mask[4 * CPU_SETSIZE];
		FILE *file;

		snprintf(path, sizeof(path), "/sys/class/net/%s/queues/tx-%u/xps_cpus", nic->name,
			 queue);
		file = fopen(path, "re");
		if (!file)
			return -1;
		count += fgets(mask, sizeof(mask), file) && mask_has(mask, cpu);
		fclose(file);
	}
	return count;
}
