/* SPDX-License-Identifier: MIT */
#include "receive/reflector.h"
#include "advise/findings.h"
#include "base/clock.h"
#include "xsk/bpf_log.h"
#include "xsk/lending.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __clang_analyzer__
/* The analyzer cannot see that libbpf frees it, and would report a leak in the generated code. */
#define bpf_object__destroy_skeleton free
#endif
#include "tx_failures.skel.h"

/* A driver sends its answers, and counts them, at the end of the batch that it is working on. */
#define BATCH_END_NS (20 * NS_PER_MS)

struct reflections {
	uint64_t answers[STEER_ANSWERS];
	uint64_t veth_sent;
	uint64_t veth_failed;
	uint64_t traced_failures;
	uint64_t device_drops; /* of any traffic */
};

struct reflector {
	struct fastpkt_port *port;
	struct tx_failures_bpf *tracer; /* NULL on a veth, or if the kernel refuses it */
	bool driver_traces_failures;
	struct reflections at_open;
};

/*
 * A module that was built outside the kernel's tree has an O among its taint flags. A built-in
 * driver has no such file, but its absence is evidence only where the modules can be listed.
 */
static bool may_be_out_of_tree(const char *modules, const char *driver)
{
	char path[PATH_MAX], flags[32];
	bool is_marked;
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s/taint", modules, driver);
	file = fopen(path, "re");
	if (!file)
		return errno != ENOENT || access(modules, R_OK | X_OK);
	is_marked = fgets(flags, sizeof(flags), file) && strchr(flags, 'O');
	fclose(file);
	return is_marked;
}

/* A vendor's own build has the same name but other code: Intel's ixgbe can fail in silence. */
bool fastpkt_driver_traces_tx_failures(const char *modules, const char *driver)
{
	static const char *const drivers[] = { "bnxt_en", "i40e",  "ice",      "igb",
					       "igc",	  "ixgbe", "mlx5_core" };

	for (size_t i = 0; i < ARRAY_SIZE(drivers); i++)
		if (!strcmp(driver, drivers[i]))
			return !may_be_out_of_tree(modules, driver);
	return false;
}

/* It needs the kernel's BTF and its tracing. Without them, the failures are only unknown. */
static struct tx_failures_bpf *open_tracer(int program_fd)
{
	struct bpf_prog_info program = { 0 };
	uint32_t len = sizeof(program);
	struct tx_failures_bpf *tracer;
	struct bpf_log log;

	if (bpf_obj_get_info_by_fd(program_fd, &program, &len))
		return NULL;
	fastpkt_bpf_log_begin(&log);
	tracer = tx_failures_bpf__open();
	if (tracer)
		tracer->rodata->program_id = program.id;
	if (tracer && (tx_failures_bpf__load(tracer) || tx_failures_bpf__attach(tracer))) {
		tx_failures_bpf__destroy(tracer);
		tracer = NULL;
	}
	fastpkt_bpf_log_end(&log);
	return tracer;
}

/* The program's counters are read last, so that they cover all that the kernel has counted. */
static struct reflections read_totals(const struct reflector *reflector)
{
	struct link_monitor *link = reflector->port->link;
	struct reflections totals = { 0 };
	struct steer_counters program;

	if (reflector->tracer)
		totals.traced_failures =
			__atomic_load_n(&reflector->tracer->bss->failures, __ATOMIC_RELAXED);
	fastpkt_link_monitor_read(link);
	pthread_mutex_lock(&link->lock);
	totals.veth_sent = fastpkt_counters_of_queues(&link->counters, "xdp_tx");
	totals.veth_failed = fastpkt_counters_of_queues(&link->counters, "xdp_tx_errors");
	totals.device_drops = subtract_or_zero(link->nic.state.counters.tx_dropped,
					       link->at_start.counters.tx_dropped);
	pthread_mutex_unlock(&link->lock);
	program = fastpkt_port_program_counters(reflector->port, FASTPKT_ALL_QUEUES);
	memcpy(totals.answers, program.answers, sizeof(totals.answers));
	return totals;
}

int fastpkt_reflector_open(struct fastpkt_port *port, bool port_is_new, struct reflector **opened,
			   struct fastpkt_error *error)
{
	struct reflector *reflector = *opened = calloc(1, sizeof(*reflector));

	if (!reflector)
		return FAIL_NO_MEMORY(error);
	reflector->port = port;
	reflector->driver_traces_failures =
		fastpkt_driver_traces_tx_failures("/sys/module", port->link->nic.info.driver);
	if (!port_reflects_natively_on_veth(port))
		reflector->tracer = open_tracer(fastpkt_steering_program_fd(&port->steering));
	else if (port_is_new)
		fastpkt_notify(&port->options.notifier, VETH_REFLECTION_RULE);
	reflector->at_open = read_totals(reflector);
	return port_is_new ? fastpkt_port_resume_receiving(port, error) : 0;
}

void fastpkt_reflector_close(struct reflector *reflector)
{
	if (reflector)
		tx_failures_bpf__destroy(reflector->tracer);
	free(reflector);
}

#define RISE(counter) subtract_or_zero(now.counter, reflector->at_open.counter)

void fastpkt_reflector_add_stats(struct reflector *reflector, bool has_ended,
				 struct fastpkt_sink_stats *stats)
{
	const struct fastpkt_port *port = reflector->port;
	struct reflections now = read_totals(reflector);
	uint64_t answered = RISE(answers[STEER_ANSWERED]);

	stats->drop_not_udp = RISE(answers[STEER_NOT_UDP]);
	stats->drop_not_unicast = RISE(answers[STEER_NOT_UNICAST]);
	stats->drop_expired = RISE(answers[STEER_EXPIRED]);
	stats->drop_mtu = RISE(answers[STEER_TOO_LONG]);
	if (port_reflects_natively_on_veth(port)) {
		stats->sent = MIN(RISE(veth_sent), answered);
		stats->pending =
			has_ended ? 0 : subtract_or_zero(answered - stats->sent, RISE(veth_failed));
		stats->drop_kernel = answered - stats->sent - stats->pending;
		stats->sent_confirmed = true;
		return;
	}
	stats->drop_kernel = MIN(RISE(traced_failures), answered);
	stats->sent = answered - stats->drop_kernel;
	/* In generic mode a driver may take a frame and drop it, which only its own counter shows.
	 */
	stats->sent_confirmed = !answered || (reflector->tracer &&
					      (port->info.xdp_hook == FASTPKT_XDP_GENERIC
						       ? RISE(device_drops) <= stats->drop_kernel
						       : reflector->driver_traces_failures));
}

int fastpkt_reflector_conclude(struct reflector *reflector, struct fastpkt_error *error)
{
	struct fastpkt_sink_stats stats = { 0 };

	clock_pause(BATCH_END_NS, NO_DEADLINE);
	fastpkt_reflector_add_stats(reflector, true, &stats);
	if (stats.sent || !stats.drop_kernel)
		return 0;
	return FAIL(error, -EIO, "%s sent none of the %" PRIu64 " answers: %s",
		    reflector->port->link->nic.info.name, stats.drop_kernel,
		    port_reflects_natively_on_veth(reflector->port)
			    ? VETH_REFLECTION_RULE ". Attach one there, or echo instead"
			    : "check that it and the other end are up");
}
