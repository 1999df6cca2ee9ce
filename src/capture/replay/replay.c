/* SPDX-License-Identifier: MIT */
/* Reads a file pass after pass, and gives its packets as frames with deadlines. */
#include "capture/file/origin.h"
#include "frame/address.h"
#include "reframe.h"
#include "tally.h"
#include "timeline.h"

#include <fastpkt/reader.h>
#include <fastpkt/sender.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_VLAN_ID 4094

/* A long stretch with nothing to send must not keep the caller from stopping. */
#define MAX_RECORDS_PER_FILL (4 * FASTPKT_MAX_BURST)

/* Far beyond any run, and within a uint64_t. */
#define LATEST_NS 4e18

struct fastpkt_replay {
	struct fastpkt_frame_source source;
	struct fastpkt_replay_options options; /* path is ours */
	struct fastpkt_reader *reader;	       /* NULL after the last pass */
	struct reframer reframer;
	struct timeline timeline;
	struct tally tally;
	struct fastpkt_error failure; /* held back until the frames before it have been given */
	uint64_t packet_number;	      /* in this pass */
	bool pass_gave_frame;
	uint32_t filled;
	uint64_t numbers[FASTPKT_MAX_BURST]; /* of the packets in the last fill */
};

static bool is_standard_input(const char *path)
{
	return !strcmp(path, "-");
}

static int start_pass(struct fastpkt_replay *replay, struct fastpkt_error *error)
{
	int result = fastpkt_reader_open(replay->options.path, &replay->reader, error);

	if (!result)
		fastpkt_reader_set_timeout(replay->reader, 0);
	replay->packet_number = 0;
	replay->pass_gave_frame = false;
	return result;
}

static int end_pass(struct fastpkt_replay *replay, struct fastpkt_error *error)
{
	const char *path = replay->options.path;

	fastpkt_reader_close(replay->reader);
	replay->reader = NULL;
	counter_add(&replay->tally.loops, 1);
	if (!replay->pass_gave_frame)
		return fastpkt_tally_explain(
			&replay->tally, is_standard_input(path) ? "standard input" : path, error);
	timeline_next_pass(&replay->timeline);
	return replay->tally.loops < replay->options.loops ? start_pass(replay, error) : 0;
}

static uint64_t due_time(struct fastpkt_replay *replay, const struct fastpkt_packet *packet)
{
	const struct fastpkt_origin *origin = packet->origin;

	if (replay->options.top_speed)
		return 0;
	/* A simple packet block has no timestamp. */
	if (!origin->block || load32(origin->block, origin->swapped) != BLOCK_SIMPLE_PACKET)
		timeline_follow(&replay->timeline, packet->time_ns);
	return (uint64_t)MIN((double)replay->timeline.now_ns / replay->options.speed, LATEST_NS);
}

static struct fastpkt_packet without_fcs(const struct fastpkt_packet *captured)
{
	struct fastpkt_packet packet = *captured;
	uint32_t fcs = (uint32_t)MAX(packet.origin->fcs_bytes, 0);

	packet.len = (uint32_t)subtract_or_zero(MAX(packet.len, packet.caplen), fcs);
	packet.caplen = MIN(packet.caplen, packet.len);
	return packet;
}

static void take(struct fastpkt_replay *replay, const struct fastpkt_packet *packet,
		 struct fastpkt_frame *frame, uint64_t *due_ns)
{
	struct fastpkt_packet bare = without_fcs(packet);
	bool padded = false;
	int reason = fastpkt_reframe(&replay->reframer, &bare, frame, &padded);

	replay->packet_number++;
	if (reason == FASTPKT_SKIP_LINK_TYPE)
		replay->tally.unknown_link_type = packet->link_type;
	if (reason != NOT_SKIPPED) {
		counter_add(&replay->tally.skipped[reason], 1);
		return;
	}
	*due_ns = due_time(replay, packet);
	replay->numbers[replay->filled++] = replay->packet_number;
	replay->pass_gave_frame = true;
	counter_add(&replay->tally.frames, 1);
	counter_add(&replay->tally.padded, padded);
}

static int fill(void *context, struct fastpkt_frame *frames, uint64_t *due_ns, unsigned int count,
		struct fastpkt_error *error)
{
	struct fastpkt_replay *replay = context;
	struct fastpkt_error *failure = &replay->failure;

	if (!replay->reframer.max_len)
		return FAIL(error, -EINVAL, "the replay is not prepared: call prepare before fill");
	replay->filled = 0;
	count = MIN(count, FASTPKT_MAX_BURST);
	for (unsigned int records = 0; replay->reader && !failure->code && replay->filled < count &&
				       records < MAX_RECORDS_PER_FILL;
	     records++) {
		struct fastpkt_packet packet;
		int result = fastpkt_reader_next(replay->reader, &packet, failure);

		if (result == -EAGAIN || result == -EINTR) {
			failure->code = 0;
			break;
		}
		if (!result)
			failure->code = end_pass(replay, failure);
		else if (result > 0 && packet.data)
			take(replay, &packet, &frames[replay->filled], &due_ns[replay->filled]);
	}
	if (replay->filled)
		return (int)replay->filled;
	if (failure->code)
		return FAIL(error, failure->code, "%s", failure->message);
	return replay->reader ? -EAGAIN : 0;
}

static int prepare(void *context, const struct fastpkt_route *route,
		   const struct fastpkt_nic_info *nic, uint32_t max_len,
		   struct fastpkt_error *error)
{
	static const struct fastpkt_route no_route;
	struct fastpkt_replay *replay = context;
	const struct fastpkt_replay_options *options = &replay->options;
	struct reframer *reframer = &replay->reframer;

	route = route ? route : &no_route;
	reframer->destination_mac = mac_is_zero(&options->destination_mac)
					    ? route->destination_mac
					    : options->destination_mac;
	reframer->has_destination_mac = !mac_is_zero(&reframer->destination_mac);
	if (reframer->aliases && !reframer->has_destination_mac)
		return FAIL(error, -EINVAL,
			    "the replay's destination has no MAC address: give one, or give the "
			    "sender a flow with that destination");
	if (max_len < MIN_FRAME_LEN)
		return FAIL(error, -EINVAL, "no frame fits in %u bytes: allow at least %d", max_len,
			    MIN_FRAME_LEN);
	if (!reframer->has_destination_mac)
		memset(&reframer->destination_mac, UINT8_MAX, sizeof(reframer->destination_mac));
	reframer->source_mac = route->source_mac;
	reframer->vlan = options->vlan ? options->vlan : route->vlan;
	reframer->mtu = nic && nic->mtu ? nic->mtu : max_len;
	reframer->max_len = max_len;
	return 0;
}

static int check_options(const struct fastpkt_replay_options *options, struct fastpkt_error *error)
{
	struct stat status;

	if (!options->path)
		return FAIL(error, -EINVAL,
			    "no file to replay: give a path, or - for standard input");
	if (!isfinite(options->speed) || options->speed < 0)
		return FAIL(error, -EINVAL, "speed %g is not valid: give a factor above 0",
			    options->speed);
	if (options->vlan > MAX_VLAN_ID)
		return FAIL(error, -EINVAL, "VLAN id %u is out of range: use 1 to %u",
			    options->vlan, MAX_VLAN_ID);
	if (options->sources.address.version && !options->destination.version)
		return FAIL(
			error, -EINVAL,
			"sources are rewritten only with the destination: give both or neither");
	if (options->loops > 1 && (is_standard_input(options->path) ||
				   (!stat(options->path, &status) && !S_ISREG(status.st_mode))))
		return FAIL(error, -EINVAL,
			    "only a regular file can be looped, as it is read again for each pass: "
			    "save the capture to one, and name that");
	return 0;
}

static int open_aliases(struct fastpkt_replay *replay, struct fastpkt_error *error)
{
	const struct fastpkt_flow flow = { .struct_size = sizeof(flow),
					   .destination = replay->options.destination,
					   .sources = replay->options.sources };
	struct fastpkt_builder *builder;
	/* A builder judges the addresses. */
	int result = fastpkt_builder_open(&flow, &builder, error);

	if (result)
		return result;
	fastpkt_builder_close(builder);
	replay->reframer.version = flow.destination.version;
	replay->reframer.aliases = fastpkt_aliases_open(&flow.sources, &flow.destination);
	return replay->reframer.aliases ? 0 : FAIL_NO_MEMORY(error);
}

int fastpkt_replay_open(const struct fastpkt_replay_options *given, struct fastpkt_replay **opened,
			struct fastpkt_error *error)
{
	struct fastpkt_replay_options options;
	struct fastpkt_replay *replay;
	int result;

	*opened = NULL;
	result = READ_OPTIONS(&options, given, "fastpkt_replay_options",
			      options.reserved | options.reserved2, error);
	if (!result)
		result = check_options(&options, error);
	if (result)
		return result;
	replay = calloc(1, sizeof(*replay));
	if (!replay)
		return FAIL_NO_MEMORY(error);
	replay->source =
		(struct fastpkt_frame_source){ sizeof(replay->source), replay, prepare, fill };
	replay->options = options;
	replay->options.speed = options.speed > 0 ? options.speed : 1;
	replay->options.path = strdup(options.path);
	if (!replay->options.path)
		result = FAIL_NO_MEMORY(error);
	if (!result && options.destination.version)
		result = open_aliases(replay, error);
	if (!result)
		result = start_pass(replay, error);
	if (result) {
		fastpkt_replay_close(replay);
		return result;
	}
	*opened = replay;
	return 0;
}

const struct fastpkt_frame_source *fastpkt_replay_source(struct fastpkt_replay *replay)
{
	return &replay->source;
}

uint64_t fastpkt_replay_packet_number(const struct fastpkt_replay *replay, unsigned int index)
{
	return index < replay->filled ? replay->numbers[index] : 0;
}

int fastpkt_replay_stats(const struct fastpkt_replay *replay, struct fastpkt_replay_stats *stats)
{
	return fastpkt_tally_read(&replay->tally, stats);
}

void fastpkt_replay_close(struct fastpkt_replay *replay)
{
	if (!replay)
		return;
	fastpkt_reader_close(replay->reader);
	free(replay->reframer.aliases);
	free((void *)replay->options.path);
	free(replay);
}
