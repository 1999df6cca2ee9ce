/* SPDX-License-Identifier: MIT */
#include "ship/exclusion.h"
#include "capture/file/origin.h"
#include "frame/address.h"

#include <fastpkt/decode.h>
#include <fastpkt/filter.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Shorter packets hold no TCP header, and reading beyond one would refuse it. */
#define LEAST_TCP_PACKET 40

/* So many IPv6 addresses, each behind two VLAN tags too, still fit into a kernel's filter. */
#define MAX_ADDRESSES_IN_EXPRESSION 32

/* No address is added to a longer expression. This leaves a capture room for terms of its own. */
#define FULL_EXPRESSION_LEN (FASTPKT_FILTER_MAX_EXCLUDED_LEN - 400)

static void report_failure(struct exclusion *exclusion, int cause)
{
	if (!__atomic_exchange_n(&exclusion->has_reported_failure, true, __ATOMIC_RELAXED))
		fastpkt_notify(
			exclusion->notifier,
			"cannot tell which other senders run on this host: %s. If there are any, leave each one's stream out in the others' filters",
			cause == -E2BIG ? "they are too many" : fastpkt_strerror(cause));
}

static uint8_t port_bit(uint16_t port)
{
	return (uint8_t)(1U << port % CHAR_BIT);
}

static bool knows_port(const struct exclusion *exclusion, uint16_t port)
{
	return exclusion->ports[port / CHAR_BIT] & port_bit(port);
}

static struct excluded_destination *find(struct exclusion *exclusion,
					 const struct destination *destination)
{
	for (uint32_t i = 0; i < exclusion->count; i++)
		if (destinations_are_equal(&exclusion->destinations[i].destination, destination))
			return &exclusion->destinations[i];
	return NULL;
}

static struct excluded_destination *make_room(struct exclusion *exclusion)
{
	struct excluded_destination *oldest = exclusion->destinations;

	if (exclusion->count < MAX_EXCLUDED_DESTINATIONS)
		return &exclusion->destinations[exclusion->count++];
	for (uint32_t i = 1; i < exclusion->count; i++)
		if (exclusion->destinations[i].last_added < oldest->last_added)
			oldest = &exclusion->destinations[i];
	if (oldest->announcement >= 0)
		close(oldest->announcement);
	return oldest;
}

static void add(struct exclusion *exclusion, const struct sockaddr *address, bool announces)
{
	const struct destination destination = fastpkt_destination_of_socket(address);
	struct excluded_destination *entry;
	int result = 0;

	pthread_mutex_lock(exclusion->lock);
	entry = find(exclusion, &destination);
	if (!entry) {
		entry = make_room(exclusion);
		*entry = (struct excluded_destination){ destination, .announcement = -1 };
		exclusion->ports[destination.port / CHAR_BIT] |= port_bit(destination.port);
	}
	entry->last_added = ++exclusion->addresses_seen;
	if (announces && entry->announcement < 0) {
		result = fastpkt_local_senders_announce(exclusion->run, &destination);
		entry->announcement = result;
	}
	pthread_mutex_unlock(exclusion->lock);
	if (result < 0)
		report_failure(exclusion, result);
}

void fastpkt_exclusion_add(struct exclusion *exclusion, const struct sockaddr *address)
{
	add(exclusion, address, true);
}

void fastpkt_exclusion_add_unused(struct exclusion *exclusion, const struct sockaddr *address)
{
	add(exclusion, address, false);
}

static void write_end(FILE *expression, bool is_first, const struct fastpkt_address *address,
		      const char *ports)
{
	char text[FASTPKT_ADDRESS_TEXT_SIZE];

	fastpkt_address_format(address, text);
	fprintf(expression, "%s(src host %s and src %s) or (dst host %s and dst %s)",
		is_first ? "" : " or ", text, ports, text, ports);
}

int fastpkt_exclusion_write(struct exclusion *exclusion, struct fastpkt_error *error)
{
	const struct source_ports *source = exclusion->source_ports;
	char ports[sizeof("portrange 65535-65535")];
	uint32_t written = 0;
	size_t size;
	FILE *expression;

	if (!exclusion->count && !(source && source->address_count))
		return 0;
	expression = open_memstream(&exclusion->expression, &size);
	if (!expression)
		return FAIL_NO_MEMORY(error);
	fprintf(expression, "greater %d and tcp and (", LEAST_TCP_PACKET);
	for (; source && written < source->address_count; written++) {
		snprintf(ports, sizeof(ports), "portrange %u-%u", source->first,
			 (uint16_t)(source->first + SOURCE_PORT_COUNT - 1));
		write_end(expression, !written, &source->addresses[written], ports);
	}
	for (uint32_t i = 0; i < exclusion->count && written < MAX_ADDRESSES_IN_EXPRESSION &&
			     ftell(expression) < FULL_EXPRESSION_LEN;
	     i++) {
		struct excluded_destination *entry = &exclusion->destinations[i];

		snprintf(ports, sizeof(ports), "port %u", entry->destination.port);
		write_end(expression, !written++, &entry->destination.address, ports);
		entry->is_in_expression = true;
	}
	fputc(')', expression);
	if (!source && written < exclusion->count)
		fastpkt_notify(
			exclusion->notifier,
			"the collectors have %u addresses, and a capture's filter leaves out only the first %u: the xdp backend would take the answers of the others",
			exclusion->count, written);
	return fclose(expression) ? FAIL_NO_MEMORY(error) : 0;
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
		if (!find(exclusion, &found.destinations[i]))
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

static bool has_known_end(const struct exclusion *exclusion, const struct fastpkt_decoded *packet)
{
	if (packet->has_ports && !knows_port(exclusion, packet->source_port) &&
	    !knows_port(exclusion, packet->destination_port))
		return false;
	for (uint32_t i = 0; i < exclusion->count; i++) {
		const struct excluded_destination *entry = &exclusion->destinations[i];

		/* A snaplen may have cut the ports off, after the filter had looked at them. */
		if ((packet->has_ports || !entry->is_in_expression) &&
		    has_end(packet, &entry->destination.address, entry->destination.port))
			return true;
	}
	return false;
}

/* A capture's filter knows only the first addresses, and no tags behind a cooked header. */
bool fastpkt_exclusion_matches(struct exclusion *exclusion, const struct fastpkt_packet *packet)
{
	const struct local_senders *local_senders = &exclusion->local_senders;
	struct fastpkt_decoded decoded;

	if (packet_is_from_file(packet))
		return false;
	fastpkt_decode(packet, &decoded);
	if (decoded.protocol != IPPROTO_TCP)
		return false;
	exclusion->has_seen_tcp = true;
	if (has_known_end(exclusion, &decoded))
		return true;
	for (uint32_t i = 0; i < local_senders->count; i++)
		if (has_end(&decoded, &local_senders->destinations[i].address,
			    local_senders->destinations[i].port))
			return true;
	return false;
}

void fastpkt_exclusion_free(struct exclusion *exclusion)
{
	for (uint32_t i = 0; i < exclusion->count; i++)
		if (exclusion->destinations[i].announcement >= 0)
			close(exclusion->destinations[i].announcement);
	free(exclusion->expression);
}
