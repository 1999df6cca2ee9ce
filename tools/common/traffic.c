/* SPDX-License-Identifier: MIT */
#include "traffic.h"

void traffic_init(struct traffic *traffic, struct output *output)
{
	*traffic = (struct traffic){
		.sender = { sizeof(traffic->sender), &traffic->flow, &traffic->port,
			    .cpus = traffic->cpus.list },
		.port = { .struct_size = sizeof(traffic->port),
			  .notifier = output_notifier(output) },
		.flow.struct_size = sizeof(traffic->flow),
		.replay.loops = 1,
	};
}

static const char *find_conflict(const struct traffic *traffic)
{
	if (traffic->has_size && traffic->has_payload)
		return "--size and --payload both set the size: give one of them";
	if (!traffic->replay.path && (traffic->has_loop || traffic->replay.speed > 0))
		return "--speed and --loop need --replay FILE";
	if (traffic->replay.speed > 0 && traffic->has_rate)
		return "--speed and --rate both set the pace: give one of them";
	return NULL;
}

int traffic_settle(struct traffic *traffic, const struct output *output)
{
	static const uint8_t zeros[FASTPKT_MAX_FRAME_SIZE];
	const char *conflict = find_conflict(traffic);

	traffic->flow.payload = traffic->has_payload ? zeros : NULL;
	traffic->sender.cpu_count = traffic->cpus.count;
	traffic->sender.rate = traffic->rate.value;
	traffic->sender.rate_unit = traffic->rate.unit;
	traffic->replay.top_speed = traffic->has_rate;
	return conflict ? output_error(output, STATUS_USAGE, "%s", conflict) : KEEP_GOING;
}
