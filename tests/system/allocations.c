/* SPDX-License-Identifier: MIT */
/*
 * allocations SEND_INTERFACE SINK_INTERFACE ADDRESS: runs a sender and a sink in one process, and
 * prints the allocations while opening, those after the start, and the frames received.
 */
#include "helper.h"

#include <inttypes.h>

static uint64_t allocations;

static void note_allocation(void)
{
	__atomic_add_fetch(&allocations, 1, __ATOMIC_RELAXED);
}

#ifdef __SANITIZE_ADDRESS__
void on_allocation(const void *memory, size_t size) __asm__("__sanitizer_malloc_hook");
void on_allocation(const void *memory, size_t size)
{
	note_allocation();
}
#else
#define INTERPOSE(name, real, parameters, arguments)                                               \
	void *real_##name parameters __asm__(real);                                                \
	void *name parameters                                                                      \
	{                                                                                          \
		note_allocation();                                                                 \
		return real_##name arguments;                                                      \
	}

INTERPOSE(malloc, "__libc_malloc", (size_t size), (size))
INTERPOSE(calloc, "__libc_calloc", (size_t count, size_t size), (count, size))
INTERPOSE(realloc, "__libc_realloc", (void *old, size_t size), (old, size))
INTERPOSE(aligned_alloc, "__libc_memalign", (size_t alignment, size_t size), (alignment, size))
#endif

int main(int argc, char **argv)
{
	struct fastpkt_port_options out = { sizeof(out), .interface = argv[1] };
	struct fastpkt_port_options in = { sizeof(in), .interface = argv[2] };
	struct fastpkt_flow flow = { sizeof(flow), .destination_mac = { { 2, 0, 0, 0, 0, 9 } } };
	struct fastpkt_sender_options sending = { sizeof(sending), &flow,	  &out,
						  .count = 20000,  .rate = 20000, .verify = 1 };
	struct fastpkt_sink_options sinking = { sizeof(sinking), &in,
						.action = FASTPKT_ACTION_VERIFY };
	struct fastpkt_sender_stats sent = { .struct_size = sizeof(sent) };
	struct fastpkt_sink_stats received = { .struct_size = sizeof(received) };
	struct fastpkt_sender *sender;
	struct fastpkt_error error;
	struct fastpkt_sink *sink;
	uint64_t at_start, at_end;

	REQUIRE(!fastpkt_address_parse(argv[3], &flow.destination, &error) &&
			!fastpkt_sink_open(&sinking, &sink, &error) &&
			!fastpkt_sender_open(&sending, &sender, &error) &&
			!fastpkt_sink_start(sink, &error) && !fastpkt_sender_start(sender, &error),
		error.message);
	/* A sanitizer allocates in each new thread. */
	fastpkt_sender_wait(sender, 300, NULL);
	at_start = __atomic_load_n(&allocations, __ATOMIC_RELAXED);
	while (fastpkt_sender_wait(sender, 10, NULL) > 0) {
		fastpkt_sender_stats(sender, FASTPKT_ALL_QUEUES, &sent);
		fastpkt_sink_stats(sink, FASTPKT_ALL_QUEUES, &received);
	}
	fastpkt_sink_stop(sink);
	REQUIRE(!fastpkt_sink_wait(sink, -1, &error), error.message);
	fastpkt_sink_stats(sink, FASTPKT_ALL_QUEUES, &received);
	at_end = __atomic_load_n(&allocations, __ATOMIC_RELAXED);
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", at_start, at_end - at_start,
	       received.received);
	fastpkt_sender_close(sender);
	fastpkt_sink_close(sink);
	return 0;
}
