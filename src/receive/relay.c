/* SPDX-License-Identifier: MIT */
#include "receive/relay.h"
#include "base/clock.h"
#include "frame/addressing.h"

#define DRAIN_STEP_MS 1

/* Frames bunch up on the path, and while either host is held up. */
#define ECHO_BURST_NS (250 * NS_PER_MS)

/* The device has just written the headers, so they are in no near cache. */
#define PREFETCH_AHEAD 8

uint32_t fastpkt_relay_max_pending(const struct fastpkt_queue *input)
{
	const struct queue_layout *layout = &input->layout;
	uint32_t half_of_its_own = (layout->rx_ring_size + SPARE_BUFFERS) / 2;

	/* Jumbo frames are joined in transmit buffers, and receiving stops when none is free. */
	return layout->segmented ? MIN(half_of_its_own, input->free_count / 8 * 7)
				 : half_of_its_own;
}

ALWAYS_INLINE bool exceeds_mtu(const struct fastpkt_frame *frame, uint32_t mtu)
{
	return unlikely(frame->len > mtu + ETHERNET_LEN) &&
	       frame->len > mtu + link_header_len(frame->data, frame->len);
}

static NEVER_INLINE uint64_t *consult_guard(struct relay *relay, const struct fastpkt_frame *frame)
{
	struct addressing addressing;

	if (__atomic_load_n(&relay->guard->is_muted, __ATOMIC_RELAXED))
		return &relay->counters.muted;
	if (fastpkt_addressing_read(frame, &addressing) && !addressing.has_label &&
	    fastpkt_addresses_cover(&relay->guard->allowed, &addressing.source, &addressing.source))
		return NULL;
	if (!relay->counters.forbidden)
		relay->first_forbidden = addressing.source;
	return &relay->counters.forbidden;
}

/* Returns NULL if the frame is ready to go, or else the counter of the reason. */
ALWAYS_INLINE uint64_t *rewrite(struct relay *relay, const struct fastpkt_frame *frame)
{
	enum echo_verdict verdict;
	uint64_t *refusals;

	if (exceeds_mtu(frame, relay->mtu))
		return &relay->counters.too_long;
	if (!relay->echoes) {
		fastpkt_frame_finish_checksum(frame);
		memcpy(frame->data, relay->macs, sizeof(relay->macs));
		return NULL;
	}
	if (unlikely(relay->guard) && (refusals = consult_guard(relay, frame)))
		return refusals;
	verdict = fastpkt_echo(frame->data, frame->len);
	return likely(verdict == ECHO_ANSWERED) ? NULL : &relay->counters.unanswered[verdict];
}

/* Moves the frames that are to go to the front, releases the others, and returns how many stay. */
static unsigned int rewrite_all(struct relay *relay, struct fastpkt_frame *frames,
				unsigned int count)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		uint64_t *refusals;

		if (i + PREFETCH_AHEAD < count)
			__builtin_prefetch(frames[i + PREFETCH_AHEAD].data, 1);
		refusals = rewrite(relay, &frames[i]);
		if (likely(!refusals)) {
			frames[kept++] = frames[i];
			continue;
		}
		counter_add(refusals, 1);
		fastpkt_queue_release(relay->output, &frames[i], 1);
	}
	return kept;
}

/* The frames that this answers need no padding, and fit the output's buffers. */
static unsigned int echo_usual(const struct relay *relay, const struct fastpkt_frame *frames,
			       unsigned int count)
{
	if (!relay->echoes || relay->guard)
		return 0;
	return fastpkt_echo_usual(frames, count,
				  MIN(relay->mtu + ETHERNET_LEN, relay->output->layout.max_tx_len));
}

/* It is a token bucket. A burst that finds any tokens passes whole, and leaves a debt. */
static NEVER_INLINE bool is_within_rate(struct echo_guard *guard,
					const struct fastpkt_frame *frames, unsigned int count)
{
	uint64_t now = clock_now(), before = counter_read(&guard->paid_until_ns), bytes = 0,
		 cost_ns;

	for (unsigned int i = 0; i < count; i++)
		bytes += frames[i].len;
	cost_ns = (uint64_t)(count * guard->ns_per_frame + (double)bytes * guard->ns_per_byte);
	do {
		if (before > now + ECHO_BURST_NS)
			return false;
	} while (cost_ns && !__atomic_compare_exchange_n(&guard->paid_until_ns, &before,
							 MAX(before, now) + cost_ns, false,
							 __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return true;
}

void fastpkt_relay_pass(struct relay *relay, struct fastpkt_frame *frames, unsigned int count)
{
	struct fastpkt_queue *output = relay->output;
	unsigned int usual, taken;

	if (unlikely(relay->guard) && !is_within_rate(relay->guard, frames, count)) {
		fastpkt_queue_release(output, frames, count);
		counter_add(&relay->counters.too_fast, count);
		return;
	}
	usual = echo_usual(relay, frames, count);
	count = usual + rewrite_all(relay, frames + usual, count - usual);
	if (queue_pending(output) + count > relay->max_pending)
		fastpkt_queue_push(output);
	taken = (unsigned int)MIN(count,
				  subtract_or_zero(relay->max_pending, queue_pending(output)));
	if (unlikely(taken < count)) {
		fastpkt_queue_release(output, frames + taken, count - taken);
		counter_add(&relay->counters.backlog, count - taken);
	}
	/* Whatever goes wrong shows in the output's counters, and the supervisor watches its link.
	 */
	if (taken > usual)
		fastpkt_queue_send(output, frames, taken);
	else if (taken)
		fastpkt_queue_send_unchecked(output, frames, taken);
}

/* Gives up for good once the output has made no progress for its timeout. */
static void await_output(struct relay *relay, uint64_t max_pending)
{
	struct fastpkt_queue *output = relay->output;
	uint64_t timeout_ns = queue_drain_timeout_ms(output) * NS_PER_MS;
	uint64_t progress_ns = clock_now();

	while (!relay->stalled && queue_pending(output) > max_pending) {
		uint64_t before = queue_pending(output);
		int result = fastpkt_queue_drain(output, DRAIN_STEP_MS);

		if (queue_pending(output) < before)
			progress_ns = clock_now();
		relay->stalled = result == -ENXIO || clock_now() - progress_ns > timeout_ns;
	}
}

void fastpkt_relay_make_room(struct relay *relay, unsigned int count)
{
	await_output(relay, subtract_or_zero(relay->max_pending, count));
}

void fastpkt_relay_drain(struct relay *relay)
{
	await_output(relay, 0);
}
