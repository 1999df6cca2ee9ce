/* SPDX-License-Identifier: MIT */
/* reflect INTERFACE COUNT: sends frames back out of their own buffers, from its own epoll loop. */
#include "helper.h"

#include <inttypes.h>
#include <string.h>
#include <sys/epoll.h>

#define BURST 32

static uint64_t reflect_all(struct fastpkt_queue *queue)
{
	struct fastpkt_frame frames[BURST];
	unsigned int count;
	uint64_t total = 0;

	while ((count = fastpkt_queue_receive(queue, frames, BURST))) {
		for (unsigned int i = 0; i < count; i++) {
			struct fastpkt_mac macs[2];

			memcpy(macs, frames[i].data, sizeof(macs));
			memcpy(frames[i].data, (struct fastpkt_mac[]){ macs[1], macs[0] },
			       sizeof(macs));
		}
		REQUIRE(!fastpkt_queue_send(queue, frames, count), "not sent");
		total += count;
	}
	REQUIRE(!fastpkt_queue_drain(queue, 5000), "not drained");
	return total;
}

int main(int argc, char **argv)
{
	struct fastpkt_port *port = open_port(argv[1], FASTPKT_ROLE_DUPLEX);
	struct fastpkt_port_stats stats = { .struct_size = sizeof(stats) };
	uint64_t wanted = strtoull(argv[2], NULL, 10);
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event event = { .events = EPOLLIN };

	for (unsigned int i = 0; (event.data.ptr = fastpkt_port_queue(port, i)); i++) {
		REQUIRE(!fastpkt_queue_wait(event.data.ptr, 1), "a frame came too soon");
		epoll_ctl(epoll, EPOLL_CTL_ADD, fastpkt_queue_fd(event.data.ptr), &event);
	}
	fputs("ready\n", stderr);
	for (uint64_t total = 0; total < wanted; total += reflect_all(event.data.ptr))
		REQUIRE(epoll_wait(epoll, &event, 1, 20000) == 1, "no frame came");
	fastpkt_port_stats(port, FASTPKT_ALL_QUEUES, &stats);
	printf("%" PRIu64 " %" PRIu64 "\n", stats.rx_received, stats.tx_sent);
	fastpkt_port_close(port);
	return 0;
}
