/* SPDX-License-Identifier: MIT */
/* The filter of a live capture, which may differ between the two directions. */
#pragma once

#include <fastpkt/capture_source.h>
#include <fastpkt/filter.h>
#include <stdbool.h>

/* The two are the same unless the expression asks for the direction. NULL passes every packet. */
struct live_filter {
	struct fastpkt_filter *inbound;
	struct fastpkt_filter *outbound;
};

/* Compiles the options' filter and exclusion. Close it also after a failure. */
int fastpkt_live_filter_open(const struct fastpkt_capture_options *options, uint32_t link_type,
			     struct live_filter *filter, struct fastpkt_error *error);
void fastpkt_live_filter_close(struct live_filter *filter);

/* Whether the direction alone, as in `inbound`, gives this verdict for every packet. */
bool fastpkt_filter_always_gives(const struct fastpkt_filter *filter, bool verdict);
