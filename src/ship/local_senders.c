/* SPDX-License-Identifier: MIT */
/*
 * An announcement is the name of an abstract Unix socket. Such a name needs no privilege and no
 * folder, belongs to one network namespace as the streams do, and goes when its process is killed.
 */
#include "ship/local_senders.h"
#include "frame/address.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

/* The run, the port and the address follow, with slashes between them. */
#define NAME_PREFIX "fastpkt-stream-1/"
#define LISTED_PREFIX " @" NAME_PREFIX

int fastpkt_local_senders_announce(uint64_t run, const struct destination *destination)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	char address[FASTPKT_ADDRESS_TEXT_SIZE];
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), len, result;

	if (fd < 0)
		return last_error();
	fastpkt_address_format(&destination->address, address);
	len = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
		       NAME_PREFIX "%016" PRIx64 "/%u/%s", run, destination->port, address);
	if (!bind(fd, (struct sockaddr *)&name,
		  (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)len)))
		return fd;
	result = last_error();
	close(fd);
	return result;
}

static bool parse_line(char *line, uint64_t *run, struct destination *destination)
{
	char *at = strstr(line, LISTED_PREFIX);
	bool is_ipv6;

	if (!at)
		return false;
	*run = strtoull(at + strlen(LISTED_PREFIX), &at, 16);
	if (*at != '/')
		return false;
	*destination = (struct destination){ .port = (uint16_t)strtoul(at + 1, &at, 10) };
	if (*at++ != '/')
		return false;
	at[strcspn(at, "\n")] = '\0';
	is_ipv6 = strchr(at, ':');
	destination->address.version = is_ipv6 ? 6 : 4;
	return inet_pton(is_ipv6 ? AF_INET6 : AF_INET, at, destination->address.bytes) == 1;
}

bool fastpkt_local_senders_have(const struct local_senders *local_senders,
				const struct destination *destination)
{
	for (uint32_t i = 0; i < local_senders->count; i++)
		if (destinations_are_equal(&local_senders->destinations[i], destination))
			return true;
	return false;
}

int fastpkt_local_senders_find(uint64_t run, struct local_senders *found)
{
	FILE *sockets = fopen("/proc/thread-self/net/unix", "re");
	struct destination destination;
	uint64_t other_run;
	char line[256];
	int result = 0;

	found->count = 0;
	if (!sockets)
		return last_error();
	while (!result && fgets(line, sizeof(line), sockets)) {
		if (!parse_line(line, &other_run, &destination) || other_run == run ||
		    fastpkt_local_senders_have(found, &destination))
			continue;
		if (found->count == MAX_LOCAL_SENDERS)
			result = -E2BIG;
		else
			found->destinations[found->count++] = destination;
	}
	fclose(sockets);
	return result;
}
