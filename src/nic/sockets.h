/* SPDX-License-Identifier: MIT */
/* The kernel's own IP sockets, held to one interface. */
#pragma once

#include "frame/address.h"

#include <netinet/in.h>
#include <unistd.h>

union socket_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

static inline union socket_address socket_address(const struct fastpkt_address *address,
						  uint16_t port)
{
	union socket_address result = { .ipv6 = { .sin6_family = address_family(address),
						  .sin6_port = htons(port) } };

	if (address->version == 4)
		memcpy(&result.ipv4.sin_addr, address->bytes, sizeof(result.ipv4.sin_addr));
	else
		memcpy(&result.ipv6.sin6_addr, address->bytes, sizeof(result.ipv6.sin6_addr));
	return result;
}

static inline int socket_set(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) ? last_error() : 0;
}

/*
 * Returns a socket that never blocks, or a negative errno. One that was free to leave its
 * interface would follow the default route as soon as that went down.
 */
static inline int socket_open_on(uint32_t device, const struct fastpkt_address *to, int type)
{
	int fd = socket(address_family(to), type | SOCK_NONBLOCK | SOCK_CLOEXEC,
			type == SOCK_RAW ? IPPROTO_RAW : 0);
	int result =
		fd < 0 ? last_error() : socket_set(fd, SOL_SOCKET, SO_BINDTOIFINDEX, (int)device);

	if (result && fd >= 0)
		close(fd);
	return result ? result : fd;
}
