/* SPDX-License-Identifier: MIT */
/* send ADDRESS: sends 100,000 UDP frames at 50 kpps. */
#include <fastpkt/fastpkt.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	struct fastpkt_flow flow = { .struct_size = sizeof(flow), .frame_size = 128 };
	struct fastpkt_sender_options options = { .struct_size = sizeof(options), .flow = &flow };
	struct fastpkt_sender_stats stats = { .struct_size = sizeof(stats) };
	struct fastpkt_sender *sender = NULL;
	struct fastpkt_error error = { 0 };

	options.count = 100000;
	options.rate = 50e3;
	if (fastpkt_address_resolve(argc > 1 ? argv[1] : "", 0, &flow.destination, &error) ||
	    fastpkt_sender_open(&options, &sender, &error) ||
	    fastpkt_sender_start(sender, &error) || fastpkt_sender_wait(sender, -1, &error))
		fprintf(stderr, "%s\n", error.message);
	else if (!fastpkt_sender_stats(sender, FASTPKT_ALL_QUEUES, &stats))
		printf("sent %llu frames\n", (unsigned long long)stats.sent);
	fastpkt_sender_close(sender);
	return error.code != 0;
}
