/* SPDX-License-Identifier: MIT */
#include "ship/source_ports.h"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <unistd.h>

#include <linux/in6.h>

#define ATTEMPTS 200

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

static int bind_to(int fd, sa_family_t family, uint16_t port)
{
	const struct sockaddr_in6 any = { .sin6_family = family, .sin6_port = htons(port) };

	return bind(fd, (const struct sockaddr *)&any, sizeof(any));
}

static struct destination own_end(int fd)
{
	struct sockaddr_in6 own = { 0 };

	getsockname(fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) });
	return fastpkt_destination_of_socket((struct sockaddr *)&own);
}

/* The kernel gives a port that a socket is bound to, to no other program's connection. */
static int hold(uint16_t port)
{
	sa_family_t family = AF_INET6;
	int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), result;

	if (fd < 0)
		fd = socket(family = AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return last_error();
	if (family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	if (bind_to(fd, family, port)) {
		result = last_error();
		close(fd);
		return result;
	}
	/* It comes after the binding, which must fail if another sender holds the port. */
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	return fd;
}

/* The kernel chooses the first port. */
static int hold_range(struct source_ports *ports)
{
	uint32_t first = 0;

	for (uint32_t i = 0; i < SOURCE_PORT_COUNT; i++) {
		int fd = first + i > UINT16_MAX ? -EADDRINUSE : hold((uint16_t)(first + i));

		if (fd < 0) {
			while (i--)
				close(ports->holders[i]);
			return fd;
		}
		ports->holders[i] = fd;
		first = i ? first : own_end(fd).port;
	}
	ports->first = (uint16_t)first;
	return 0;
}

int fastpkt_source_ports_open(struct source_ports *ports, struct fastpkt_error *error)
{
	int result = -EADDRINUSE;

	for (int i = 0; i < ATTEMPTS && result == -EADDRINUSE; i++)
		result = hold_range(ports);
	if (result)
		return FAIL(
			error, result, "cannot reserve %d TCP ports in a row: %s. %s",
			SOURCE_PORT_COUNT, fastpkt_strerror(result),
			result == -EAFNOSUPPORT
				? "Add AF_INET and AF_INET6 to the service's RestrictAddressFamilies"
				: "Widen net.ipv4.ip_local_port_range, or raise `ulimit -n`");
	pthread_mutex_init(&ports->lock, NULL);
	return 0;
}

void fastpkt_source_ports_close(struct source_ports *ports)
{
	if (!ports->first)
		return;
	for (uint32_t i = 0; i < SOURCE_PORT_COUNT; i++)
		close(ports->holders[i]);
	pthread_mutex_destroy(&ports->lock);
}

static bool has_address(const struct source_ports *ports, const struct fastpkt_address *address)
{
	for (uint32_t i = 0; i < ports->address_count; i++)
		if (!memcmp(&ports->addresses[i], address, sizeof(*address)))
			return true;
	return false;
}

static void add_address(struct source_ports *ports, struct fastpkt_address address)
{
	if (ports->address_count < MAX_SOURCE_ADDRESSES && !has_address(ports, &address))
		ports->addresses[ports->address_count++] = address;
}

/* A temporary IPv6 address would be replaced within a day. */
static void prefer_lasting_address(int fd, sa_family_t family)
{
	if (family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_ADDR_PREFERENCES, IPV6_PREFER_SRC_PUBLIC);
}

void fastpkt_source_ports_add_route(struct source_ports *ports, const struct sockaddr *peer,
				    socklen_t size)
{
	int fd = socket(peer->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return;
	prefer_lasting_address(fd, peer->sa_family);
	if (!connect(fd, peer, size))
		add_address(ports, own_end(fd).address);
	close(fd);
}

static bool can_reach_brokers(const struct sockaddr *address)
{
	return address &&
	       (address->sa_family == AF_INET ||
		(address->sa_family == AF_INET6 &&
		 !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr)));
}

void fastpkt_source_ports_add_interfaces(struct source_ports *ports)
{
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return;
	for (const struct ifaddrs *one = all; one; one = one->ifa_next)
		if (can_reach_brokers(one->ifa_addr))
			add_address(ports, fastpkt_address_of_socket(one->ifa_addr));
	freeifaddrs(all);
}

/* Ports take turns, since a peer may still remember the connection that a port had last. */
static uint32_t least_used(const struct source_ports *ports)
{
	uint32_t best = ports->next;

	for (uint32_t i = 1; i < SOURCE_PORT_COUNT; i++) {
		uint32_t index = (ports->next + i) % SOURCE_PORT_COUNT;

		if (ports->connections[index] < ports->connections[best])
			best = index;
	}
	return best;
}

void fastpkt_source_ports_bind(struct source_ports *ports, int fd, sa_family_t family)
{
	bool is_bound = false;

	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	prefer_lasting_address(fd, family);
	pthread_mutex_lock(&ports->lock);
	for (uint32_t i = 0; i < SOURCE_PORT_COUNT && !is_bound; i++) {
		uint32_t index = least_used(ports);

		is_bound = !bind_to(fd, family, (uint16_t)(ports->first + index));
		ports->connections[index] += is_bound;
		ports->next = (index + 1) % SOURCE_PORT_COUNT;
	}
	pthread_mutex_unlock(&ports->lock);
}

void fastpkt_source_ports_release(struct source_ports *ports, int fd)
{
	uint32_t index = (uint32_t)own_end(fd).port - ports->first;

	pthread_mutex_lock(&ports->lock);
	if (index < SOURCE_PORT_COUNT && ports->connections[index])
		ports->connections[index]--;
	pthread_mutex_unlock(&ports->lock);
}

bool fastpkt_source_ports_cover(const struct source_ports *ports, int fd)
{
	static const uint8_t unspecified[sizeof(struct in6_addr)];
	struct destination own = own_end(fd);

	/* A connection that was refused at once has lost its address again. */
	if (!memcmp(own.address.bytes, unspecified, sizeof(unspecified)))
		return true;
	return (uint32_t)own.port - ports->first < SOURCE_PORT_COUNT &&
	       has_address(ports, &own.address);
}
