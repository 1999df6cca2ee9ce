/* SPDX-License-Identifier: MIT */
#include "ship/destination.h"
#include "frame/address.h"

#include <netinet/in.h>

struct fastpkt_address fastpkt_address_of_socket(const struct sockaddr *socket_address)
{
	const struct in6_addr *ipv6 = &((const struct sockaddr_in6 *)socket_address)->sin6_addr;
	struct fastpkt_address address = { .version = 4 };
	const void *bytes = &((const struct sockaddr_in *)socket_address)->sin_addr;

	if (socket_address->sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(ipv6)) {
		bytes = &ipv6->s6_addr32[3];
	} else if (socket_address->sa_family == AF_INET6) {
		bytes = ipv6;
		address.version = 6;
	}
	memcpy(address.bytes, bytes, address_len(&address));
	return address;
}

struct destination fastpkt_destination_of_socket(const struct sockaddr *address)
{
	/* Both families have the port in the same place. */
	return (struct destination){ fastpkt_address_of_socket(address),
				     ntohs(((const struct sockaddr_in *)address)->sin_port) };
}
