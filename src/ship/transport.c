/* SPDX-License-Identifier: MIT */
#include "ship/transport.h"
#include "base/random.h"
#include "ship/shipper.h"

#define FIRST_PAUSE_NS (100 * NS_PER_MS)
#define LONGEST_PAUSE_NS (4 * NS_PER_S)

struct control fastpkt_ship_heartbeat(struct fastpkt_shipper *shipper)
{
	struct backlog_state state = fastpkt_backlog_state(&shipper->backlog);
	struct control control = {
		.kind = KIND_HEARTBEAT,
		.run = shipper->info.run,
		.time_ns = clock_read(CLOCK_REALTIME),
		.backlog = state.counts.in_memory + state.counts.spooled,
		.lag_ns = state.oldest_ns ? subtract_or_zero(clock_now(), state.oldest_ns) : 0,
	};

	pthread_mutex_lock(&shipper->lock);
	control.number = shipper->numbered;
	pthread_mutex_unlock(&shipper->lock);
	return control;
}

void fastpkt_ship_publish(struct fastpkt_shipper *shipper, struct ship_status status)
{
	pthread_mutex_lock(&shipper->lock);
	shipper->stats.stream_bytes = status.stream_bytes;
	shipper->stats.connections += status.is_connected && !shipper->stats.connected;
	shipper->stats.connected = status.is_connected;
	shipper->stats.codec = status.codec;
	pthread_cond_broadcast(&shipper->changed);
	pthread_mutex_unlock(&shipper->lock);
}

void fastpkt_ship_give_up_on(struct fastpkt_shipper *shipper, const char *address,
			     const struct fastpkt_error *cause)
{
	pthread_mutex_lock(&shipper->lock);
	fastpkt_error_set(&shipper->failure, cause->code, "cannot send to %s: %s", address,
			  cause->message);
	pthread_cond_broadcast(&shipper->changed);
	pthread_mutex_unlock(&shipper->lock);
}

void fastpkt_ship_give_up(struct fastpkt_shipper *shipper, const struct fastpkt_error *cause)
{
	fastpkt_ship_give_up_on(shipper, shipper->options.collector, cause);
}

uint64_t fastpkt_ship_next_attempt(struct ship_retry *retry)
{
	retry->pause_ns = MIN(MAX(2 * retry->pause_ns, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
	/* With jitter, so that a collector's senders do not all come back at once. */
	return clock_now() + retry->pause_ns / 2 +
	       fastpkt_random_below((uint32_t)(retry->pause_ns / 2));
}

uint64_t fastpkt_ship_note_failure(struct fastpkt_shipper *shipper, struct ship_retry *retry,
				   const char *address, const struct fastpkt_error *cause)
{
	if (cause->code != retry->reported_code)
		fastpkt_notify(
			&shipper->options.notifier,
			"cannot send to %s: %s; packets wait while the sender tries to reconnect",
			address, cause->message);
	retry->reported_code = cause->code;
	return fastpkt_ship_next_attempt(retry);
}

bool fastpkt_ship_note_success(struct ship_retry *retry)
{
	bool was_reported = retry->reported_code;

	*retry = (struct ship_retry){ 0 };
	return was_reported;
}
