/* SPDX-License-Identifier: MIT */
/* udp_server INTERFACE: answers each datagram to UDP port 40000 with its text in upper case. */
#include <ctype.h>
#include <fastpkt/fastpkt.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	struct fastpkt_port_options options = { sizeof(options), argv[1], .udp_ports.first = 40000,
						.keep_vlan_tags = 1 };
	const struct fastpkt_datagram *requests[64];
	struct fastpkt_error error;
	struct fastpkt_port *port;
	struct fastpkt_udp *udp;
	int count;

	if (fastpkt_port_open(&options, &port, &error) ||
	    fastpkt_udp_open(port, NULL, &udp, &error)) {
		fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	fprintf(stderr, "listening\n");
	while ((count = fastpkt_udp_receive(udp, requests, 64, -1)) > 0)
		for (int i = 0; i < count; i++) {
			uint8_t *text = requests[i]->payload;

			for (uint32_t at = 0; at < requests[i]->len; at++)
				text[at] = (uint8_t)toupper(text[at]);
			fastpkt_udp_reply(udp, requests[i], requests[i]->len);
		}
	fprintf(stderr, "cannot receive: error %d\n", -count);
	fastpkt_udp_close(udp);
	fastpkt_port_close(port);
	return 1;
}
