/* SPDX-License-Identifier: MIT */
/*
 * The library's own cost for a stamped frame with packet-gso, without the system call.
 * Usage: bench-gso SIZE FRAMES
 */
#include "frame/flow_groups.h"
#include "send/method/gso_call.h"
#include "send/send_loop.h"

#include <stdio.h>
#include <stdlib.h>

static uint8_t buffers[DEFAULT_BATCH * (MAX_FRAME_LEN + CACHE_LINE)];
static struct fastpkt_frame frames[DEFAULT_BATCH];

/* Returns how many calls the burst takes. */
static NEVER_INLINE uint64_t gather_burst(struct fastpkt_builder *builder)
{
	static struct gso_call call;
	uint64_t calls = 0;

	fastpkt_builder_patch(builder, frames, DEFAULT_BATCH);
	for (uint32_t done = 0; done < DEFAULT_BATCH; done += call.frames, calls++)
		fastpkt_gso_call_gather(&call, frames + done, DEFAULT_BATCH - done);
	return calls;
}

int main(int argc, char **argv)
{
	struct fastpkt_flow flow = { .struct_size = sizeof(flow), .stream_id = 1 };
	uint64_t bursts = argc == 3 ? strtoull(argv[2], NULL, 10) / DEFAULT_BATCH : 0, calls = 0,
		 start;
	struct fastpkt_builder *builder;
	struct fastpkt_error error;

	if (!bursts) {
		fprintf(stderr, "Usage: bench-gso SIZE FRAMES, with at least %d frames\n",
			DEFAULT_BATCH);
		return 2;
	}
	flow.frame_size = (uint32_t)strtoul(argv[1], NULL, 10);
	if (fastpkt_address_parse("198.19.0.2", &flow.destination, &error) ||
	    fastpkt_builder_open(&flow, &builder, &error) ||
	    fastpkt_builder_group_flows(
		    &builder,
		    (struct flow_grouping){ gso_frames_that_fit(builder->len), UINT64_MAX },
		    &error)) {
		fprintf(stderr, "bench-gso: %s\n", error.message);
		return 1;
	}
	for (size_t i = 0; i < DEFAULT_BATCH; i++)
		frames[i] = (struct fastpkt_frame){ buffers + i * roundup(builder->len, CACHE_LINE),
						    builder->len };
	fastpkt_builder_prepare(builder, frames, DEFAULT_BATCH);
	start = clock_now();
	for (uint64_t i = 0; i < bursts; i++)
		calls += gather_burst(builder);
	printf("%.2f ns for a frame, %.1f frames in a call\n",
	       (double)(clock_now() - start) / (double)(bursts * DEFAULT_BATCH),
	       (double)(bursts * DEFAULT_BATCH) / (double)calls);
	fastpkt_builder_close(builder);
	return 0;
}
