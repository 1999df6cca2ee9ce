/* SPDX-License-Identifier: MIT */
/* Capturing through libpcap. The filter is ours, because libpcap's means something else live. */
#include "capture/source/source.h"

#include <pcap/pcap.h>
#include <stdlib.h>

struct libpcap {
	pcap_t *handle;
	struct live_filter filters;
	const struct fastpkt_filter *filter; /* the one of them that packets can reach, or NULL */
	enum fastpkt_direction direction;    /* of all those packets, if it is known */
	uint64_t opened_ns; /* packets from before our filter was set are not wanted */
	uint64_t refused;
	uint64_t seen;
	uint64_t seen_ns;      /* the time of the last packet */
	struct pcap_stat last; /* its counters have 32 bits */
	struct source_counts totals;
};

static int activate(struct fastpkt_capture *capture, int clock, struct fastpkt_error *error)
{
	const struct fastpkt_capture_options *options = &capture->options;
	struct libpcap *state = capture->state;
	char reason[PCAP_ERRBUF_SIZE] = "";
	int result;

	state->handle = pcap_create(capture->nic.name, reason);
	if (!state->handle)
		return FAIL(error, -EIO, "libpcap refuses %s: %s. Try another backend",
			    capture->nic.name, reason);
	pcap_set_snaplen(state->handle, FASTPKT_MAX_SNAPLEN);
	pcap_set_promisc(state->handle, capture->nic.index && !options->not_promiscuous);
	pcap_set_timeout(state->handle, capture_delay_ms(capture));
	pcap_set_buffer_size(state->handle, (int)MIN(options->buffer_bytes, INT32_MAX));
	pcap_set_tstamp_precision(state->handle, PCAP_TSTAMP_PRECISION_NANO);
	if (clock != PCAP_TSTAMP_HOST)
		pcap_set_tstamp_type(state->handle, clock);
	result = pcap_activate(state->handle);
	if (result == PCAP_ERROR_PERM_DENIED)
		return fastpkt_capture_explain(capture, -EPERM, "", error);
	if (result < 0 || pcap_setnonblock(state->handle, true, reason))
		return FAIL(error, -EIO, "libpcap cannot capture on %s: %s. Try another backend",
			    capture->nic.name, pcap_geterr(state->handle));
	if (result == PCAP_WARNING_TSTAMP_TYPE_NOTSUP)
		fastpkt_notify(&options->notifier, "%s refuses to stamp packets, so the host does",
			       capture->nic.name);
	return 0;
}

static int choose_link_type(struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	pcap_t *handle = ((struct libpcap *)capture->state)->handle;
	const char *name = capture->options.link_name;

	if (name && pcap_set_datalink(handle, pcap_datalink_name_to_val(name)))
		return FAIL(
			error, -EINVAL,
			"%s does not offer the link type '%.40s' through libpcap: its default is %s",
			capture->nic.name, name, pcap_datalink_val_to_name(pcap_datalink(handle)));
	capture->info.link_type = pcap_datalink(handle) == DLT_RAW
					  ? FASTPKT_LINK_RAW
					  : (uint32_t)pcap_datalink(handle);
	return 0;
}

/* libpcap does not tell a packet's direction. It is known if the kernel lets only one through. */
static int choose_filter(struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	struct libpcap *state = capture->state;
	const struct live_filter *filters = &state->filters;

	state->direction = fastpkt_prefilter_direction(capture, filters);
	state->filter =
		state->direction == FASTPKT_DIRECTION_OUT ? filters->outbound : filters->inbound;
	/* It would pass over outgoing packets on a loopback device, which has no others left. */
	if (state->direction == FASTPKT_DIRECTION_OUT && capture->nic.loopback)
		return FAIL(error, -EINVAL,
			    "libpcap sees nothing going out of %s: use the packet backend",
			    capture->nic.name);
	if (!state->direction && filters->inbound != filters->outbound)
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_DIRECTION_IN_FILTER,
			"libpcap does not tell a packet's direction, so a filter with `inbound` "
			"or `outbound` must keep to one: use the packet backend");
	return 0;
}

static int open_handle(struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	struct libpcap *state;
	int result, clock;
	bool judges;

	if (capture->info.threads > 1)
		return FAIL(error, -EINVAL,
			    "libpcap captures on one thread: use the packet backend for more");
	state = capture->state = calloc(1, sizeof(*state));
	if (!state)
		return FAIL_NO_MEMORY(error);
	result = fastpkt_capture_choose_clock(capture, &clock, error)
 ?: activate(capture, clock, error)
 ?: choose_link_type(capture, error)
 ?: fastpkt_live_filter_open(&capture->options, capture->info.link_type, &state->filters, error)
 ?: choose_filter(capture, error);
	if (result)
		return result;
	result = fastpkt_prefilter_attach(capture, pcap_fileno(state->handle), &state->filters,
					  FASTPKT_MAX_SNAPLEN, &judges);
	state->opened_ns = clock == PCAP_TSTAMP_HOST ? clock_read(CLOCK_REALTIME) : 0;
	return result ? fastpkt_capture_explain(capture, result, "set the filter", error) : 0;
}

/* libpcap does not say which frames had a tag, so all are judged here too. */
static bool is_wanted(struct libpcap *state, const struct fastpkt_packet *packet)
{
	if (packet->time_ns < state->opened_ns)
		return false;
	/* From here on the clock may be set back without harm. */
	state->opened_ns = 0;
	return !state->filter ||
	       fastpkt_filter_matches(state->filter, packet->data, packet->caplen, packet->len);
}

static int read_packet(struct fastpkt_capture *capture, unsigned int worker,
		       struct fastpkt_packet packets[CAPTURE_BATCH], struct fastpkt_error *error)
{
	struct libpcap *state = capture->state;
	struct pcap_pkthdr *header;
	const u_char *data;
	int result = pcap_next_ex(state->handle, &header, &data);

	if (result < 0)
		return FAIL(error, -ENXIO, "libpcap stopped on %s: %s. Start again once it is back",
			    capture->nic.name, pcap_geterr(state->handle));
	if (!result)
		return 0;
	*packets = (struct fastpkt_packet){
		.data = data,
		.time_ns = (uint64_t)header->ts.tv_sec * NS_PER_S + (uint64_t)header->ts.tv_usec,
		.caplen = header->caplen,
		.len = header->len,
		.link_type = capture->info.link_type,
		.direction = (uint8_t)state->direction,
	};
	state->seen++;
	state->seen_ns = packets->time_ns;
	result = is_wanted(state, packets);
	state->refused += !result;
	packets->caplen = MIN(packets->caplen, capture->info.snaplen);
	return result;
}

static void wait_for_packet(struct fastpkt_capture *capture, unsigned int worker, int timeout_ms)
{
	const struct libpcap *state = capture->state;
	struct pollfd fds[2] = { { pcap_get_selectable_fd(state->handle), POLLIN, 0 } };

	fastpkt_capture_poll(capture, fds, 1, timeout_ms);
}

static void shut_handle(struct fastpkt_capture *capture)
{
	fastpkt_prefilter_refuse_all(pcap_fileno(((struct libpcap *)capture->state)->handle));
}

static struct source_counts count_packets(struct fastpkt_capture *capture)
{
	struct libpcap *state = capture->state;
	struct source_counts counts;
	struct pcap_stat now;

	if (!pcap_stats(state->handle, &now)) {
		state->totals.arrived +=
			now.ps_recv - state->last.ps_recv - (now.ps_drop - state->last.ps_drop);
		state->totals.drop_ring += now.ps_drop - state->last.ps_drop;
		state->last = now;
	}
	counts = state->totals;
	counts.arrived = subtract_or_zero(counts.arrived, state->refused);
	return counts;
}

static uint64_t complete_until(struct fastpkt_capture *capture, uint64_t read_ns)
{
	const struct libpcap *state = capture->state;

	count_packets(capture);
	return state->totals.arrived <= state->seen ? read_ns - IN_FLIGHT_NS : state->seen_ns;
}

static void close_handle(struct fastpkt_capture *capture)
{
	struct libpcap *state = capture->state;

	if (state->handle)
		pcap_close(state->handle);
	fastpkt_live_filter_close(&state->filters);
}

const struct source fastpkt_source_libpcap = {
	.open = open_handle,
	.read = read_packet,
	.wait = wait_for_packet,
	.shut = shut_handle,
	.count = count_packets,
	.complete_until = complete_until,
	.close = close_handle,
};
