/* SPDX-License-Identifier: MIT */
/*
 * inject INTERFACE SECONDS: sends the frames on standard input, one at a time, and keeps the
 * port that much longer, because closing it may reset the NIC. Each comes after its queue
 * and its length, as two native 16-bit numbers.
 */
#include "helper.h"

#include <unistd.h>

int main(int argc, char **argv)
{
	struct fastpkt_port *port = open_port(argv[1], FASTPKT_ROLE_SEND);
	struct {
		uint16_t queue, len;
	} record;

	while (fread(&record, sizeof(record), 1, stdin)) {
		struct fastpkt_queue *queue = fastpkt_port_queue(port, record.queue);
		struct fastpkt_frame frame;

		REQUIRE(queue && fastpkt_queue_alloc(queue, &frame, 1), "no buffer");
		REQUIRE(record.len <= frame.len, "too long");
		frame.len = (uint32_t)fread(frame.data, 1, record.len, stdin);
		REQUIRE(!fastpkt_queue_send(queue, &frame, 1), "not sent");
		REQUIRE(!fastpkt_queue_drain(queue, 5000), "not drained");
	}
	sleep((unsigned int)strtoul(argv[2], NULL, 10));
	fastpkt_port_close(port);
	return 0;
}
