/* SPDX-License-Identifier: MIT */
/* receive INTERFACE: reads UDP port 40000 on queue 0, until 3 s pass without a frame. */
#include <fastpkt/fastpkt.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	struct fastpkt_port_options options = { sizeof(options), argv[1], .queues = 1 };
	unsigned long long received = 0, bytes = 0;
	struct fastpkt_frame frames[64];
	struct fastpkt_error error;
	struct fastpkt_port *port;

	if (fastpkt_port_open(&options, &port, &error)) {
		fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	struct fastpkt_queue *queue = fastpkt_port_queue(port, 0);
	while (fastpkt_queue_wait(queue, 3000) > 0) {
		unsigned int count = fastpkt_queue_receive(queue, frames, 64);

		for (unsigned int i = 0; i < count; i++, received++)
			bytes += frames[i].len; /* frames[i].data is the frame, in place */
		fastpkt_queue_release(queue, frames, count);
	}
	printf("received %llu frames, %llu bytes\n", received, bytes);
	fastpkt_port_close(port);
	return 0;
}
