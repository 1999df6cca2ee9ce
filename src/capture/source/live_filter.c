/* SPDX-License-Identifier: MIT */
#include "capture/source/live_filter.h"
#include "base/base.h"

#include <linux/filter.h>

bool fastpkt_filter_always_gives(const struct fastpkt_filter *filter, bool verdict)
{
	size_t count;
	const struct sock_filter *program = fastpkt_filter_program(filter, &count);

	return count == 1 && (program->k != 0) == verdict;
}

static int open_one_way(const struct fastpkt_capture_options *options, uint32_t link_type,
			enum fastpkt_direction direction, struct fastpkt_filter **filter,
			struct fastpkt_error *error)
{
	bool is_wanted = !options->direction || options->direction == direction;
	/* Of the two words, the other direction's matches nothing. */
	const char *nothing = direction == FASTPKT_DIRECTION_IN ? "outbound" : "inbound";
	int result = fastpkt_filter_open_one_way(is_wanted ? options->filter : nothing, link_type,
						 direction, filter, error);

	if (result || !options->exclude || fastpkt_filter_always_gives(*filter, false))
		return result;
	return fastpkt_filter_exclude(options->exclude, link_type, filter, error);
}

static int open_each_way(const struct fastpkt_capture_options *options, uint32_t link_type,
			 struct live_filter *filter, struct fastpkt_error *error)
{
	int result =
		open_one_way(options, link_type, FASTPKT_DIRECTION_IN, &filter->inbound, error);

	if (!result)
		result = open_one_way(options, link_type, FASTPKT_DIRECTION_OUT, &filter->outbound,
				      error);
	if (!result && fastpkt_filter_always_gives(filter->inbound, false) &&
	    fastpkt_filter_always_gives(filter->outbound, false))
		return FAIL(error, -EINVAL,
			    "the filter rejects all packets%s: check its `inbound` and `outbound`",
			    options->direction ? " of the chosen direction" : "");
	return result;
}

int fastpkt_live_filter_open(const struct fastpkt_capture_options *options, uint32_t link_type,
			     struct live_filter *filter, struct fastpkt_error *error)
{
	struct fastpkt_error failure;
	int result = 0;

	*filter = (struct live_filter){ 0 };
	if (options->filter)
		result =
			fastpkt_filter_open(options->filter, link_type, &filter->inbound, &failure);
	if (result && fastpkt_error_reason(&failure) == FASTPKT_REASON_DIRECTION_IN_FILTER)
		return open_each_way(options, link_type, filter, error);
	if (result && error)
		*error = failure;
	if (!result && options->exclude)
		result = fastpkt_filter_exclude(options->exclude, link_type, &filter->inbound,
						error);
	filter->outbound = filter->inbound;
	return result;
}

void fastpkt_live_filter_close(struct live_filter *filter)
{
	if (filter->outbound != filter->inbound)
		fastpkt_filter_close(filter->outbound);
	fastpkt_filter_close(filter->inbound);
}
