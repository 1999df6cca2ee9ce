/* SPDX-License-Identifier: MIT */
#include "nic/interrupts.h"
#include "base/sysfs.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What stands just before the queue's number. The first that fits decides. */
static const struct {
	const char *ending;
	bool sends, receives;
} namings[] = {
	{ "fdir-TxRx-", false, false }, /* i40e's flow director */
	{ "-TxRx-", true, true },	/* Intel, bnxt */
	{ "-Tx-Rx-", true, true },	/* ENA */
	{ "_comp", true, true },	/* mlx5 */
	{ "-rx-", false, true },	{ "-tx-", true, false },
	{ "-input.", false, true },	{ "-output.", true, false }, /* virtio-net */
};

int fastpkt_interrupt_queue(const char *name, bool sending)
{
	size_t end = strcspn(name, "@"), start = end;

	while (start && isdigit((unsigned char)name[start - 1]))
		start--;
	for (size_t i = 0; start < end && i < ARRAY_SIZE(namings); i++) {
		size_t len = strlen(namings[i].ending);

		if (start < len || strncmp(name + start - len, namings[i].ending, len) != 0)
			continue;
		if (sending ? !namings[i].sends : !namings[i].receives)
			return -1;
		return (int)strtol(name + start, NULL, 10);
	}
	return -1;
}

/* An interrupt's folder in /proc holds one folder, which has its name. */
static int queue_of_number(int number, bool sending)
{
	char pattern[64];
	glob_t folders;
	int queue = -1;

	snprintf(pattern, sizeof(pattern), "/proc/irq/%d/*/", number);
	if (glob(pattern, 0, NULL, &folders))
		return -1;
	*strrchr(folders.gl_pathv[0], '/') = '\0';
	queue = fastpkt_interrupt_queue(basename(folders.gl_pathv[0]), sending);
	globfree(&folders);
	return queue;
}

void fastpkt_interrupts_find(const struct nic *nic, bool sending, uint32_t first_queue,
			     uint32_t queues, struct queue_interrupt *interrupts)
{
	char pattern[128];
	glob_t numbers;

	for (uint32_t i = 0; i < queues; i++)
		interrupts[i] = (struct queue_interrupt){ -1, -1 };
	snprintf(pattern, sizeof(pattern), PCI_DEVICES "%s/msi_irqs/*", nic->driver.bus);
	if (glob(pattern, 0, NULL, &numbers))
		return;
	for (size_t i = 0; i < numbers.gl_pathc; i++) {
		int number = (int)strtol(basename(numbers.gl_pathv[i]), NULL, 10);
		uint32_t index = (uint32_t)queue_of_number(number, sending) - first_queue;

		if (index < queues)
			interrupts[index] = (struct queue_interrupt){
				number,
				fastpkt_sysfs_number("/proc/irq/%d/effective_affinity_list", number)
			};
	}
	globfree(&numbers);
}
