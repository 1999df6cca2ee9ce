/* SPDX-License-Identifier: MIT */
/* Makes and frees the state of one capture, which may be a member of a group. */
#include "capture/source/source.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_BUFFER_BYTES (32U << 20)

static const struct source *const backends[] = {
	[FASTPKT_BACKEND_PACKET] = &fastpkt_source_af_packet,
	[FASTPKT_BACKEND_PCAP] = &fastpkt_source_libpcap,
	[FASTPKT_BACKEND_XDP] = &fastpkt_source_xdp,
};

static int find_interface(struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	struct fastpkt_nic_info *nic = &capture->nic;
	int result = fastpkt_capture_query_nic(capture->options.interface, nic, error), clock;

	if (result)
		return result;
	if (!nic->up)
		return FAIL(error, -ENETDOWN, "%s is down: bring it up with `ip link set %s up`",
			    nic->name, nic->name);
	capture->nic_at_open = *nic;
	memcpy(capture->info.interface, nic->name, sizeof(nic->name));
	capture->info.interface_count = 1;
	/* The other backends have only the host's clock, so for them this is just a check. */
	return capture->options.backend == FASTPKT_BACKEND_PCAP
		       ? 0
		       : fastpkt_capture_choose_clock(capture, &clock, error);
}

static void name_link_type(struct fastpkt_capture_info *info)
{
	struct fastpkt_capture_choice type = fastpkt_describe_link_type(info->link_type);

	memcpy(info->link_name, type.name, sizeof(info->link_name));
	memcpy(info->link_description, type.description, sizeof(info->link_description));
}

/* Only once the source listens: until then, frames of unknown protocols count as drops. */
static void start_counting_drops(struct fastpkt_capture *capture)
{
	struct fastpkt_nic_info now = { .struct_size = sizeof(now) };

	if (!capture->nic.index)
		fastpkt_nic_drops_read_all(&capture->nic_drops);
	else if (fastpkt_nic_query(capture->nic.name, &now, NULL))
		capture->highest_rx_drops = nic_reading_of(&capture->nic);
	else
		capture->highest_rx_drops = nic_reading_of(&now);
}

static int open_source(struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	struct fastpkt_capture_options *options = &capture->options;
	int result = options->interface ? find_interface(capture, error) : 0;

	if (result)
		return result;
	if (!options->buffer_bytes)
		options->buffer_bytes = DEFAULT_BUFFER_BYTES;
	capture->info.snaplen = options->snaplen ? options->snaplen : FASTPKT_MAX_SNAPLEN;
	capture->info.threads = MAX(options->threads, 1);
	if (!capture->source)
		capture->source =
			reads_files(options) ? &fastpkt_source_file : backends[options->backend];
	result = capture->source->open(capture, error);
	if (!result && options->interface)
		start_counting_drops(capture);
	name_link_type(&capture->info);
	return result;
}

int fastpkt_capture_make(const struct fastpkt_capture_options *options, const struct source *source,
			 bool is_member, struct fastpkt_capture **made, struct fastpkt_error *error)
{
	bool has_filter = options->filter && options->filter[strspn(options->filter, " \t\r\n")];
	struct fastpkt_capture *capture = calloc(1, sizeof(*capture));
	int result;

	if (!capture)
		return FAIL_NO_MEMORY(error);
	capture->options = *options;
	capture->options.filter = has_filter ? strdup(options->filter) : NULL;
	capture->source = source;
	capture->is_member = is_member;
	pthread_mutex_init(&capture->lock, NULL);

	result = fastpkt_pool_open(&capture->pool, error);
	if (!result && has_filter && !capture->options.filter)
		result = FAIL_NO_MEMORY(error);
	if (!result)
		result = open_source(capture, error);
	if (result)
		fastpkt_capture_free(capture);
	else
		*made = capture;
	return result;
}

void fastpkt_capture_free(struct fastpkt_capture *capture)
{
	if (capture->state)
		capture->source->close(capture);
	free(capture->state);
	fastpkt_nic_drops_close(&capture->nic_drops);
	free((char *)capture->options.filter);
	fastpkt_pool_close(&capture->pool);
	pthread_mutex_destroy(&capture->lock);
	free(capture);
}
