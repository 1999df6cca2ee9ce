/* SPDX-License-Identifier: MIT */
#include "frame/address.h"

#include <arpa/inet.h>
#include <fastpkt/nic.h>
#include <netdb.h>

static void read_socket_address(const struct addrinfo *found, struct fastpkt_address *address)
{
	const struct sockaddr_in6 *ipv6 = (const void *)found->ai_addr;
	const struct sockaddr_in *ipv4 = (const void *)found->ai_addr;

	if (found->ai_family == AF_INET) {
		*address = (struct fastpkt_address){ .version = 4 };
		memcpy(address->bytes, &ipv4->sin_addr, sizeof(ipv4->sin_addr));
	} else {
		*address = (struct fastpkt_address){ .version = 6, .scope = ipv6->sin6_scope_id };
		memcpy(address->bytes, &ipv6->sin6_addr, sizeof(ipv6->sin6_addr));
	}
}

int fastpkt_address_resolve(const char *host, unsigned int version, struct fastpkt_address *address,
			    struct fastpkt_error *error)
{
	struct addrinfo hints = { .ai_socktype = SOCK_DGRAM }, *found;
	bool numeric = !host[strspn(host, "0123456789.")] || strpbrk(host, ":/") ||
		       inet_aton(host, &(struct in_addr){ 0 });
	int result;

	/* The resolver would read a mistyped 198.19.2 or 198.19.0.010 as another host. */
	if (numeric && !strchr(host, '%'))
		return fastpkt_address_parse(host, address, error);
	if (numeric)
		hints.ai_flags = AI_NUMERICHOST;
	else if (version)
		hints.ai_family = version == 4 ? AF_INET : AF_INET6;

	result = getaddrinfo(host, NULL, &hints, &found);
	if (result)
		return FAIL(error, -ENOENT,
			    "cannot resolve '%.80s': %s. Check the name, or give the IP address",
			    host, gai_strerror(result));
	read_socket_address(found, address);
	freeaddrinfo(found);
	return 0;
}
