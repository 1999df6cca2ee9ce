/* SPDX-License-Identifier: MIT */
/*
 * The TCP transport, which decides what collector to connect to. In a round it tries each collector
 * once, in order. It pauses only after a round in which all have failed.
 */
#include "ship/connection.h"
#include "ship/prober.h"
#include "ship/shipper.h"

#include <stdlib.h>

/* A collector's probation doubles if it fails again soon after the sender has gone back to it. */
#define FIRST_PROBATION_NS (3 * NS_PER_S)
#define LONGEST_PROBATION_NS (300 * NS_PER_S)
#define STABLE_NS (60 * NS_PER_S)

struct tcp_transport {
	struct ship_transport transport;
	struct collector_list collectors;
	struct sender_keys keys;
	struct dialer probe_dialer;
	struct ship_retry retry;
	/* These have a bit for each collector. */
	uint32_t failed;	/* in this round */
	uint32_t setup_refused; /* in this round */
	uint32_t returned_to;	/* after its probation, and it has not failed since */
	struct collector_connection connection;
};

static uint32_t all_bits(const struct tcp_transport *tcp)
{
	return (1U << tcp->collectors.count) - 1;
}

/* The last collector that is left gets as long as a single one does. */
static uint64_t patience_with(const struct tcp_transport *tcp, uint32_t index)
{
	bool is_last = (tcp->failed | 1U << index) == all_bits(tcp);

	return is_last || tcp->retry.pause_ns ? SILENCE_S * NS_PER_S : FAILOVER_NS;
}

static void adjust_probation(struct tcp_transport *tcp, uint32_t index)
{
	uint64_t *probation_ns = &tcp->collectors.list[index].probation_ns;
	uint64_t since_ns = tcp->connection.taking_since_ns;

	if (since_ns && clock_now() >= since_ns + STABLE_NS)
		counter_set(probation_ns, FIRST_PROBATION_NS);
	else if (tcp->returned_to & 1U << index)
		counter_set(probation_ns, MIN(2 * *probation_ns, LONGEST_PROBATION_NS));
	tcp->returned_to &= ~(1U << index);
}

/* A collector may end a good connection and take the next, as when a key has been replaced. */
static bool deserves_second_try(const struct tcp_transport *tcp, int result)
{
	uint64_t since_ns = tcp->connection.taking_since_ns;

	return tcp->collectors.count > 1 && since_ns &&
	       (result == -EKEYREJECTED || ((result == -ECONNRESET || result == -EPIPE) &&
					    clock_now() >= since_ns + NS_PER_S));
}

static void pause_after_round(struct tcp_transport *tcp)
{
	struct fastpkt_shipper *shipper = tcp->collectors.shipper;

	if (tcp->collectors.count > 1 && !tcp->retry.pause_ns)
		fastpkt_notify(
			&shipper->options.notifier,
			"no collector takes packets; they wait while the sender tries to reconnect");
	pthread_mutex_lock(&shipper->lock);
	shipper->have_all_collectors_failed = true;
	pthread_mutex_unlock(&shipper->lock);
	tcp->failed = tcp->setup_refused = 0;
	flag_wait(&shipper->pool.stop, fastpkt_ship_next_attempt(&tcp->retry));
}

/* For a sender that has been let in before, it is the collectors that have changed. */
static bool is_hopeless(const struct tcp_transport *tcp)
{
	return tcp->setup_refused == all_bits(tcp) && !tcp->connection.was_welcomed;
}

/* Returns the collector to try next. */
static uint32_t move_on(struct tcp_transport *tcp, uint32_t index,
			const struct fastpkt_error *failure)
{
	struct collector_list *collectors = &tcp->collectors;

	fastpkt_collectors_report_failure(
		collectors, &collectors->list[index], failure,
		collectors->count > 1 ? "the other collectors are tried"
				      : "packets wait while the sender tries to reconnect");
	if (deserves_second_try(tcp, failure->code))
		return index;
	adjust_probation(tcp, index);
	tcp->failed |= 1U << index;
	if (tcp->failed == all_bits(tcp)) {
		pause_after_round(tcp);
		return 0;
	}
	while (tcp->failed & 1U << index)
		index = (index + 1) % collectors->count;
	return index;
}

static void run(struct ship_transport *transport)
{
	struct tcp_transport *tcp = (struct tcp_transport *)transport;
	struct collector_connection *connection = &tcp->connection;
	struct collector_list *collectors = &tcp->collectors;
	struct fastpkt_shipper *shipper = collectors->shipper;
	struct fastpkt_error failure;

	/* A file loses nothing if its run ends at once, and whoever ships it is waiting. */
	connection->was_welcomed =
		!shipper->options.back_pressure && fastpkt_backlog_was_welcomed(&shipper->backlog);
	for (uint32_t index = 0; !flag_is_raised(&shipper->pool.stop);) {
		int result = fastpkt_connection_run(connection, index, patience_with(tcp, index),
						    &failure);
		uint32_t recovered = __atomic_exchange_n(&collectors->recovered, collectors->count,
							 __ATOMIC_ACQ_REL);

		if (flag_is_raised(&shipper->pool.stop))
			return;
		if (connection->taking_since_ns || !result) {
			tcp->failed = tcp->setup_refused = 0;
			fastpkt_ship_note_success(&tcp->retry);
		}
		tcp->setup_refused |= (uint32_t)connection->dialer.is_setup_refused << index;
		if (is_hopeless(tcp)) {
			fastpkt_ship_give_up_on(shipper, collectors->list[index].address, &failure);
			return;
		}
		if (!result)
			tcp->returned_to |= 1U << recovered;
		index = result ? move_on(tcp, index, &failure) : recovered;
	}
}

static void probe(struct ship_transport *transport)
{
	struct tcp_transport *tcp = (struct tcp_transport *)transport;

	fastpkt_prober_run(&tcp->collectors, &tcp->probe_dialer);
}

static void close_transport(struct ship_transport *transport)
{
	struct tcp_transport *tcp = (struct tcp_transport *)transport;

	fastpkt_batch_compressor_free(&tcp->connection.compressor);
	fastpkt_dialer_close(&tcp->connection.dialer);
	fastpkt_dialer_close(&tcp->probe_dialer);
	fastpkt_sender_keys_close(&tcp->keys);
	fastpkt_collectors_close(&tcp->collectors);
	free(tcp);
}

static int set_up(struct tcp_transport *tcp, struct fastpkt_shipper *shipper,
		  struct fastpkt_error *error)
{
	const struct fastpkt_shipper_options *options = &shipper->options;
	struct sender_keys *keys = options->key_file ? &tcp->keys : NULL;
	int result = fastpkt_security_check_choice(keys, options->insecure, error);

	if (!result && keys)
		result = fastpkt_sender_keys_open(keys, options->key_file, &options->notifier,
						  error);
	if (!result)
		result = fastpkt_collectors_open(&tcp->collectors, shipper, error);
	if (!result)
		result = fastpkt_dialer_open(&tcp->connection.dialer, shipper, keys, error);
	if (result || tcp->collectors.count == 1)
		return result;
	for (uint32_t i = 0; i < tcp->collectors.count; i++)
		tcp->collectors.list[i].probation_ns = FIRST_PROBATION_NS;
	shipper->fallback_count = tcp->collectors.count - 1;
	tcp->transport.probe = probe;
	return fastpkt_dialer_open(&tcp->probe_dialer, shipper, keys, error);
}

int fastpkt_ship_tcp_open(struct fastpkt_shipper *shipper, struct ship_transport **transport,
			  struct fastpkt_error *error)
{
	static const struct ship_transport_calls calls = { run, close_transport };
	struct tcp_transport *tcp = calloc(1, sizeof(*tcp));

	if (!tcp)
		return FAIL_NO_MEMORY(error);
	tcp->transport.calls = &calls;
	tcp->connection.collectors = &tcp->collectors;
	*transport = &tcp->transport;
	return set_up(tcp, shipper, error);
}
