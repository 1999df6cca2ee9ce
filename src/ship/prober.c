/* SPDX-License-Identifier: MIT */
#include "ship/prober.h"
#include "base/random.h"
#include "ship/shipper.h"

#define TICK_NS (100 * NS_PER_MS)

/* The mean time between probes. A long probation is not worth a probe each second. */
#define PROBE_NS NS_PER_S
#define PROBES_IN_PROBATION 4

struct probe_history {
	bool was_probed;
	uint64_t due_ns;
	uint64_t answering_since_ns; /* 0 if the latest probe has failed */
};

struct probe_call {
	struct dialer *dialer;
	uint64_t flags;
};

static int send_probe(void *self, struct fastpkt_error *error)
{
	const struct probe_call *call = self;
	struct control control = { KIND_PROBE, .backlog = call->flags };

	return fastpkt_dialer_greet(call->dialer, &control, error);
}

static bool probe(struct collector_list *collectors, struct known_collector *collector,
		  struct dialer *dialer)
{
	struct probe_call call = { dialer, fastpkt_collectors_hello_flags(collectors) };
	struct fastpkt_error failure;
	int result = fastpkt_dialer_connect(dialer, &collector->endpoint, FAILOVER_NS,
					    (struct greeter){ send_probe, &call }, &failure);

	fastpkt_dialer_hang_up(dialer);
	/* A released collector knows no probe, but has shown that it runs and has the key. */
	if (dialer->refusal == REFUSAL_BAD_MESSAGE) {
		fastpkt_collectors_report_age(collectors, collector);
		return true;
	}
	if (result && !flag_is_raised(&collectors->shipper->pool.stop))
		fastpkt_collectors_report_failure(collectors, collector, &failure,
						  "another collector is in use");
	return !result;
}

/* Returns whether the collector has passed its probation. */
static bool probe_if_due(struct collector_list *collectors, struct known_collector *collector,
			 struct dialer *dialer, struct probe_history *history)
{
	uint64_t probation_ns = counter_read(&collector->probation_ns), pause_ns = PROBE_NS, now;
	bool answers;

	if (clock_now() < history->due_ns)
		return false;
	answers = probe(collectors, collector, dialer);
	now = clock_now();
	history->was_probed = true;
	history->answering_since_ns = answers ? history->answering_since_ns ?: now : 0;
	if (answers)
		pause_ns = MAX(pause_ns, probation_ns / PROBES_IN_PROBATION);
	/* With jitter, so that a collector's senders do not all go back at once. */
	history->due_ns = now + pause_ns - PROBE_NS / 4 + fastpkt_random_below(PROBE_NS / 2);
	return answers && now >= history->answering_since_ns + probation_ns;
}

/* Each later collector is probed once, so that a fault in its setup shows before it is needed. */
static void probe_all(struct collector_list *collectors, struct dialer *dialer,
		      struct probe_history *histories)
{
	for (uint32_t i = 0; i < collectors->count; i++) {
		uint32_t in_use = __atomic_load_n(&collectors->in_use, __ATOMIC_ACQUIRE);
		bool is_earlier = i < in_use && in_use < collectors->count;
		struct probe_history *history = &histories[i];

		if (flag_is_raised(&collectors->shipper->pool.stop))
			return;
		if (!is_earlier) {
			history->was_probed |= i == in_use;
			if (i > in_use && !history->was_probed)
				probe_if_due(collectors, &collectors->list[i], dialer, history);
			history->answering_since_ns = history->due_ns = 0;
		} else if (probe_if_due(collectors, &collectors->list[i], dialer, history)) {
			history->answering_since_ns = 0;
			__atomic_store_n(&collectors->recovered, i, __ATOMIC_RELEASE);
			eventfd_write(collectors->shipper->wake_fd, 1);
			return;
		}
	}
}

void fastpkt_prober_run(struct collector_list *collectors, struct dialer *dialer)
{
	struct probe_history histories[FASTPKT_MAX_COLLECTORS] = { 0 };

	while (!flag_wait(&collectors->shipper->pool.stop, clock_now() + TICK_NS))
		if (__atomic_load_n(&collectors->recovered, __ATOMIC_ACQUIRE) >=
		    __atomic_load_n(&collectors->in_use, __ATOMIC_ACQUIRE))
			probe_all(collectors, dialer, histories);
}
