/* SPDX-License-Identifier: MIT */
/* A capture file, or a store of them, as a source. The filter is compiled for each link type that
 * comes up. */
#include "capture/file/notices.h"
#include "capture/source/source.h"

#include <fastpkt/reader.h>
#include <fastpkt/store.h>
#include <stdlib.h>

#define MAX_LINK_TYPES 64

struct file {
	struct fastpkt_reader *reader; /* NULL with a store */
	uint32_t link_types;
	struct {
		uint32_t link_type;
		struct fastpkt_filter *filter;
	} filters[MAX_LINK_TYPES];
};

static int find_filter(struct fastpkt_capture *capture, uint32_t link_type,
		       const struct fastpkt_filter **filter, struct fastpkt_error *error)
{
	struct file *state = capture->state;
	uint32_t i = 0;

	while (i < state->link_types && state->filters[i].link_type != link_type)
		i++;
	if (i == MAX_LINK_TYPES)
		return FAIL(error, -E2BIG,
			    "the file has over %d link types: read it without a filter",
			    MAX_LINK_TYPES);
	if (i == state->link_types) {
		int result = fastpkt_filter_open(capture->options.filter, link_type,
						 &state->filters[i].filter, error);

		if (result)
			return result;
		state->filters[state->link_types++].link_type = link_type;
	}
	*filter = state->filters[i].filter;
	return 0;
}

static int take_store(struct fastpkt_capture *capture)
{
	struct fastpkt_store_info info = { .struct_size = sizeof(info) };
	int result = fastpkt_store_info(capture->options.store, &info);

	fastpkt_store_set_timeout(capture->options.store, TICK_MS);
	capture->info.link_type = info.link_type;
	capture->info.snaplen = FASTPKT_MAX_SNAPLEN;
	return result;
}

static int open_reader(struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	struct file *state = capture->state;
	int result = fastpkt_reader_open(capture->options.path, &state->reader, error);

	if (result)
		return result;
	fastpkt_reader_set_timeout(state->reader, TICK_MS);
	fastpkt_reader_set_notifier(state->reader, &capture->options.notifier);
	capture->info.link_type = fastpkt_reader_link_type(state->reader);
	capture->info.snaplen = fastpkt_reader_snaplen(state->reader);
	return 0;
}

static int open_file(struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	struct file *state = capture->state = calloc(1, sizeof(*state));
	const struct fastpkt_filter *filter;
	int result;

	if (!state)
		return FAIL_NO_MEMORY(error);
	result = capture->options.store ? take_store(capture) : open_reader(capture, error);
	if (result)
		return result;
	return capture->options.filter
		       ? find_filter(capture, capture->info.link_type, &filter, error)
		       : 0;
}

static int read_record(struct fastpkt_capture *capture, unsigned int worker,
		       struct fastpkt_packet packets[CAPTURE_BATCH], struct fastpkt_error *error)
{
	struct fastpkt_reader *reader = ((struct file *)capture->state)->reader;
	int result = reader ? fastpkt_reader_next(reader, packets, error)
			    : fastpkt_store_next(capture->options.store, packets, error);
	const struct fastpkt_filter *filter;

	if (result == -EINTR || result == -EAGAIN)
		return 0;
	if (result <= 0)
		return result ? result : -ENODATA;
	if (!capture->options.filter || !packets->data)
		return 1;
	result = find_filter(capture, packets->link_type, &filter, error);
	return result ? result
		      : fastpkt_filter_matches(filter, packets->data, packets->caplen,
					       packets->len);
}

static struct source_counts count_records(struct fastpkt_capture *capture)
{
	return (struct source_counts){ .arrived = capture->captured };
}

static void close_file(struct fastpkt_capture *capture)
{
	struct file *state = capture->state;

	for (uint32_t i = 0; i < state->link_types; i++)
		fastpkt_filter_close(state->filters[i].filter);
	fastpkt_reader_close(state->reader);
}

const struct source fastpkt_source_file = {
	.open = open_file,
	.read = read_record,
	.count = count_records,
	.close = close_file,
};
