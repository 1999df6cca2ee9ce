/* SPDX-License-Identifier: MIT */
/*
 * Public calls that no tool makes in this way.
 * calls route ADDRESS: prints the interface, its MAC and the next hop's.
 * calls loss HOST:PORT: ships more than a batch of packets, after claiming an absurd loss.
 */
#include "helper.h"

#include <fastpkt/capture.h>
#include <string.h>

static void print_route(const char *text)
{
	char source[FASTPKT_MAC_TEXT_SIZE], next_hop[FASTPKT_MAC_TEXT_SIZE];
	struct fastpkt_route route = { .struct_size = sizeof(route) };
	struct fastpkt_address address;
	struct fastpkt_error error;

	REQUIRE(!fastpkt_address_parse(text, &address, &error), error.message);
	REQUIRE(!fastpkt_route_find(&address, &route, &error), error.message);
	printf("%s %s %s\n", route.interface, fastpkt_mac_format(&route.source_mac, source),
	       fastpkt_mac_format(&route.destination_mac, next_hop));
}

static void ship_after_loss(const char *collector)
{
	static const uint8_t bytes[1000];
	struct fastpkt_shipper_options options = { sizeof(options), collector, "host",
						   .insecure = 1 };
	struct fastpkt_packet packet = { bytes, .caplen = sizeof(bytes), .len = sizeof(bytes),
					 .link_type = FASTPKT_LINK_ETHERNET };
	struct fastpkt_shipper *shipper;
	struct fastpkt_error error;

	REQUIRE(!fastpkt_shipper_open(&options, &shipper, &error), error.message);
	REQUIRE(!fastpkt_shipper_start(shipper, &error), error.message);
	fastpkt_shipper_note_loss(shipper, UINT64_MAX - 1);
	for (int i = 0; i < 1000; i++)
		REQUIRE(!fastpkt_shipper_write(shipper, &packet, 1, &error), error.message);
	REQUIRE(!fastpkt_shipper_finish(shipper, &error), error.message);
	fastpkt_shipper_close(shipper);
}

int main(int argc, char **argv)
{
	REQUIRE(argc == 3, "give route ADDRESS, or loss HOST:PORT");
	(strcmp(argv[1], "route") ? ship_after_loss : print_route)(argv[2]);
	return 0;
}
