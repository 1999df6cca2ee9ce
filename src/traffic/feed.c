/* SPDX-License-Identifier: MIT */
#include "traffic/feed.h"
#include "frame/headers.h"

#include <string.h>

#define MIN_LEN (FASTPKT_MIN_FRAME_SIZE - FASTPKT_FCS_SIZE)
#define MIN_FETCH 4

/* Far beyond any run, and safe to add to the clock. */
#define LATEST_NS (UINT64_MAX / 4)

int fastpkt_source_prepare(const struct plan *plan, struct fastpkt_error *error)
{
	struct fastpkt_error failure = { .message = "the frame source refused to start" };
	int result;

	if (!plan->source.prepare)
		return 0;
	result = plan->source.prepare(plan->source.context, &plan->route, &plan->nic,
				      plan->frame_size - FASTPKT_FCS_SIZE, &failure);
	return result ? FAIL(error, result, "%s", failure.message) : 0;
}

struct feed *fastpkt_feed_open(const struct fastpkt_frame_source *source, uint32_t max_len,
			       double bps)
{
	struct feed *feed = fastpkt_alloc_lines(sizeof(*feed));

	if (!feed)
		return NULL;
	feed->source = *source;
	feed->max_len = max_len;
	feed->ns_per_byte = bps > 0 ? 8 * NS_PER_S / bps : 0;
	return feed;
}

static int admit(struct feed *feed, uint32_t index)
{
	struct fastpkt_frame *frame = &feed->frames[index];

	if (frame->len < ETHERNET_LEN || frame->len > feed->max_len)
		return FAIL(&feed->failure, -EMSGSIZE,
			    "the source gave a frame of %u bytes: give %d to %u", frame->len,
			    ETHERNET_LEN, feed->max_len);
	if (frame->len < MIN_LEN) {
		memset(frame->data + frame->len, 0, MIN_LEN - frame->len);
		frame->len = MIN_LEN;
	}
	if (feed->ns_per_byte > 0) {
		feed->due_ns[index] = (uint64_t)feed->wire_ns;
		feed->wire_ns +=
			feed->ns_per_byte * (frame->len + FASTPKT_FCS_SIZE + FASTPKT_WIRE_OVERHEAD);
	}
	feed->due_ns[index] = MIN(feed->due_ns[index], LATEST_NS);
	return 0;
}

int fastpkt_feed_fetch(struct feed *feed, struct outlet *outlet, unsigned int count)
{
	struct fastpkt_error failure;
	int made, result = 0;

	if (feed_has_frames(feed) || feed->ended)
		return 0;
	/* A long fetch would make its first frame late, so fetches grow only with the bursts. */
	count = MIN(count, MAX(2 * feed->burst, MIN_FETCH));
	if (feed->given == feed->allocated) {
		feed->given = feed->filled = 0;
		feed->allocated = outlet->method->alloc(outlet, feed->frames, count);
	}
	count = MIN(count, feed->allocated - feed->filled);
	if (!count)
		return 0;
	for (uint32_t i = feed->filled; i < feed->filled + count; i++) {
		feed->frames[i].len = feed->max_len;
		feed->due_ns[i] = 0;
	}
	strcpy(failure.message, "the frame source failed");
	made = feed->source.fill(feed->source.context, feed->frames + feed->filled,
				 feed->due_ns + feed->filled, count, &failure);
	if (made < 0)
		return made == -EAGAIN ? 0 : FAIL(&feed->failure, made, "%s", failure.message);
	feed->ended = !made;
	for (uint32_t end = feed->filled + MIN((uint32_t)made, count);
	     !result && feed->filled < end;)
		result = admit(feed, feed->filled++);
	return result;
}

unsigned int fastpkt_feed_take(struct feed *feed, uint64_t now_ns, unsigned int count,
			       struct fastpkt_frame **frames)
{
	uint32_t first = feed->given, end = MIN(feed->filled, first + count);

	while (feed->given < end && feed->due_ns[feed->given] <= now_ns)
		feed->given++;
	if (feed->given > first)
		feed->burst = feed->given - first;
	if (feed->given < end)
		__atomic_store_n(&feed->has_waited, true, __ATOMIC_RELAXED);
	*frames = feed->frames + first;
	return feed->given - first;
}
