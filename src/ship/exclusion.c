/* SPDX-License-Identifier: MIT */
#include "ship/exclusion.h"
#include "capture/file/origin.h"
#include "frame/address.h"

#include <fastpkt/decode.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Shorter packets hold no TCP header, and reading beyond one would refuse it. */
#define LEAST_TCP_PACKET 40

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

static void report_failure(struct exclusion *exclusion, int cause)
{
	if (!__atomic_exchange_n(&exclusion->has_reported_failure, true, __ATOMIC_RELAXED))
		fastpkt_notify(
			exclusion->notifier,
			"cannot tell which other senders run on this host: %s. If there are any, leave each one's stream out in the others' filters",
			cause == -E2BIG ? "they are too many" : fastpkt_strerror(cause));
}

void fastpkt_exclusion_add(struct exclusion *exclusion, const struct sockaddr *address)
{
	struct destination destination = { fastpkt_address_of_socket(address), exclusion->port };
	bool known = false;
	int result = 0;

	pthread_mutex_lock(exclusion->lock);
	for (size_t i = 0; i < MAX_COLLECTOR_ADDRESSES; i++)
		known |= !memcmp(&exclusion->addresses[i], &destination.address,
				 sizeof(destination.address));
	if (!known) {
		uint32_t slot = exclusion->addresses_seen % MAX_COLLECTOR_ADDRESSES;

		if (exclusion->addresses_seen++ != slot && exclusion->announcements[slot] >= 0)
			close(exclusion->announcements[slot]);
		exclusion->addresses[slot] = destination.address;
		result = fastpkt_local_senders_announce(exclusion->run, &destination);
		exclusion->announcements[slot] = result;
	}
	pthread_mutex_unlock(exclusion->lock);
	if (result < 0)
		report_failure(exclusion, result);
}

int fastpkt_exclusion_write(struct exclusion *exclusion, struct fastpkt_error *error)
{
	char text[FASTPKT_ADDRESS_TEXT_SIZE];
	size_t size;
	FILE *expression = open_memstream(&exclusion->expression, &size);

	if (!expression)
		return FAIL_NO_MEMORY(error);
	fprintf(expression, "greater %d and tcp and (", LEAST_TCP_PACKET);
	for (uint32_t i = 0; i < MIN(exclusion->addresses_seen, MAX_COLLECTOR_ADDRESSES); i++) {
		fastpkt_address_format(&exclusion->addresses[i], text);
		fprintf(expression,
			"%s(src host %s and src port %u) or (dst host %s and dst port %u)",
			i ? " or " : "", text, exclusion->port, text, exclusion->port);
	}
	fputc(')', expression);
	exclusion->addresses_in_expression = exclusion->addresses_seen;
	return fclose(expression) ? FAIL_NO_MEMORY(error) : 0;
}

static bool is_own(const struct exclusion *exclusion, const struct destination *destination)
{
	for (size_t i = 0; destination->port == exclusion->port && i < MAX_COLLECTOR_ADDRESSES; i++)
		if (!memcmp(&exclusion->addresses[i], &destination->address,
			    sizeof(destination->address)))
			return true;
	return false;
}

void fastpkt_exclusion_refresh(struct exclusion *exclusion)
{
	struct local_senders found, known = exclusion->local_senders;
	int result = fastpkt_local_senders_find(exclusion->run, &found);
	char text[FASTPKT_ADDRESS_TEXT_SIZE];
	uint32_t count = 0;

	if (result)
		report_failure(exclusion, result);
	pthread_mutex_lock(exclusion->lock);
	for (uint32_t i = 0; i < found.count; i++)
		if (!is_own(exclusion, &found.destinations[i]))
			found.destinations[count++] = found.destinations[i];
	found.count = count;
	exclusion->local_senders = found;
	exclusion->has_seen_tcp = false;
	pthread_mutex_unlock(exclusion->lock);
	for (uint32_t i = 0; i < found.count; i++) {
		if (fastpkt_local_senders_have(&known, &found.destinations[i]))
			continue;
		fastpkt_address_format(&found.destinations[i].address, text);
		fastpkt_notify(
			exclusion->notifier,
			"another sender on this host sends to %s, port %u: that TCP is not shipped, because the two would feed each other",
			text, found.destinations[i].port);
	}
}

/* One end of a TCP packet. Without ports, which a snaplen may have cut off, the address decides. */
static bool is_end(const struct fastpkt_decoded *packet, const uint8_t *address, uint16_t port,
		   const struct fastpkt_address *wanted, uint16_t wanted_port)
{
	return address && (!packet->has_ports || port == wanted_port) &&
	       wanted->version == (packet->network_layer == FASTPKT_LAYER_IPV4 ? 4 : 6) &&
	       !memcmp(wanted->bytes, address, address_len(wanted));
}

static bool has_end(const struct fastpkt_decoded *packet, const struct fastpkt_address *address,
		    uint16_t port)
{
	return is_end(packet, packet->source, packet->source_port, address, port) ||
	       is_end(packet, packet->destination, packet->destination_port, address, port);
}

/* A capture's filter knows only the first addresses, and no tags behind a cooked header. */
bool fastpkt_exclusion_matches(struct exclusion *exclusion, const struct fastpkt_packet *packet)
{
	const struct local_senders *local_senders = &exclusion->local_senders;
	struct fastpkt_decoded decoded;
	uint32_t first;

	if (packet_is_from_file(packet))
		return false;
	fastpkt_decode(packet, &decoded);
	if (decoded.protocol != IPPROTO_TCP)
		return false;
	exclusion->has_seen_tcp = true;
	/* A snaplen may have cut the ports off, after the filter had looked at them. */
	first = decoded.has_ports || exclusion->addresses_seen > MAX_COLLECTOR_ADDRESSES
			? 0
			: exclusion->addresses_in_expression;
	for (uint32_t i = first; i < MIN(exclusion->addresses_seen, MAX_COLLECTOR_ADDRESSES); i++)
		if (has_end(&decoded, &exclusion->addresses[i], exclusion->port))
			return true;
	for (uint32_t i = 0; i < local_senders->count; i++)
		if (has_end(&decoded, &local_senders->destinations[i].address,
			    local_senders->destinations[i].port))
			return true;
	return false;
}

void fastpkt_exclusion_free(struct exclusion *exclusion)
{
	for (uint32_t i = 0; i < MIN(exclusion->addresses_seen, MAX_COLLECTOR_ADDRESSES); i++)
		if (exclusion->announcements[i] >= 0)
			close(exclusion->announcements[i]);
	free(exclusion->expression);
}
