/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Takes the chosen frames, to a socket, to a counter or to answer them, and leaves all else to the
 * kernel. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "frame/timed_frames.h"
#include "reflect.h"
#include "steer.h"

#define FRAMES_PER_CLOCK_READ 64
#define ADDRESSES_LEN 12 /* both MAC addresses, after which a tag comes */

const volatile struct steer_settings settings;
const volatile __u32 last_counter;
const volatile __s64 clock_offset_ns;
volatile __u32 stopped;
volatile __u64 test_start_ns; /* A first frame before this time was an earlier test's. */
volatile __u32 unknown_zero;  /* the verifier cannot know that nothing writes it */
volatile struct steer_test test;
struct steer_arrivals arrivals[STEER_ARRIVAL_ENTRIES];

/* The loader sizes both maps. */
struct {
	__uint(type, BPF_MAP_TYPE_XSKMAP);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} sockets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct steer_counters);
} counters SEC(".maps");

static __always_inline struct steer_counters *counters_of(__u32 queue)
{
	__u32 key = queue < last_counter ? queue : last_counter;

	return bpf_map_lookup_elem(&counters, &key);
}

/* CLOCK_MONOTONIC as the loader's process sees it, which differs in a time namespace. */
static __always_inline __u64 process_clock(void)
{
	return bpf_ktime_get_ns() + clock_offset_ns;
}

/* The verifier turns the jiffies helper into one load, so most frames cost only a comparison. */
static __always_inline void note_arrival(__u32 queue)
{
	struct steer_arrivals *noted = &arrivals[queue % STEER_ARRIVAL_ENTRIES];
	__u64 jiffy = bpf_jiffies64();

	if (jiffy == noted->last_jiffy)
		return;
	noted->last_jiffy = jiffy;
	noted->last_ns = process_clock();
	if (noted->first_ns <= test_start_ns)
		noted->first_ns = noted->last_ns;
}

static __always_inline void count(struct steer_counters *counted, __u32 len)
{
	__u64 jiffy = bpf_jiffies64();

	/* The fine clock costs more than the rest of the program, so it is read now and then. */
	if (counted->frames % FRAMES_PER_CLOCK_READ == 0 || jiffy != counted->last_jiffy) {
		counted->last_jiffy = jiffy;
		counted->last_ns = process_clock();
		if (counted->first_ns <= test_start_ns)
			counted->first_ns = counted->last_ns;
	}
	counted->frames++;
	counted->bytes += len;
}

static __always_inline bool is_chosen_port(__u16 port)
{
	return port >= settings.first_port && port <= settings.last_port;
}

static __always_inline bool has_chosen_port(const __u8 *frame, const __u8 *end)
{
	const __u8 *udp = find_udp(frame, end);

	return udp && is_chosen_port(load_be16(udp + UDP_DESTINATION));
}

enum choice {
	LEFT,
	TAKEN,
	TAKEN_UNTIMED,
};

/*
 * A frame with the test's id is taken even if another part of its stamp is damaged, so that it
 * counts as corrupt. One packet in 2^30 looks like that by chance. A TCP segment would do so each
 * time that it is sent again, so it needs the whole stamp.
 */
static __always_inline enum choice judge_for_test(const __u8 *stamp, struct header_walk walk)
{
	__u32 place = stream_stamp_id(stamp) - test.first_id;
	const __u8 *ip;

	if (!test.first_id || place >= STEER_TEST_IDS)
		return LEFT;
	if (stream_stamp_is_sound(stamp))
		return frame_is_timed(stream_stamp_sequence(stamp),
				      test.timed_bits[place % STEER_TEST_STREAMS] & TIMED_MAX_BITS)
			       ? TAKEN
			       : TAKEN_UNTIMED;
	ip = walk_peek(&walk, IPV4_LEN);
	return ip && stream_stamp_has_magic(stamp) &&
			       (walk.type == TYPE_IPV4 ? ip[IPV4_PROTOCOL]
						       : ip[IPV6_NEXT_HEADER]) == NEXT_UDP
		       ? TAKEN_UNTIMED
		       : LEFT;
}

/* As stream_stamp_find() judges, but the stamp of a jumbo frame lies in another buffer. */
static __always_inline enum choice judge_stamp(struct xdp_md *context, const __u8 *frame,
					       const __u8 *end, unsigned long *stamp_at)
{
	unsigned long limit = settings.fragments ? bpf_xdp_get_buff_len(context) : end - frame;
	struct header_walk walk = walk_begin(frame, end), tail = walk;
	__u8 copy[STREAM_STAMP_LEN];
	unsigned long ip_end;
	const __u8 *stamp;
	enum choice choice;

	walk_link(&walk);
	walk.at = walk_blur(walk.at);
	ip_end = walk_blur(walk_ip_end(&walk, limit));
	limit = walk_blur(ip_end ? ip_end : limit);
	if (limit < ETHERNET_LEN + STREAM_STAMP_LEN)
		return LEFT;
	*stamp_at = tail.at = limit - STREAM_STAMP_LEN;
	stamp = walk_peek(&tail, STREAM_STAMP_LEN);
	if (!stamp) {
		if (!settings.fragments || bpf_xdp_load_bytes(context, tail.at, copy, sizeof(copy)))
			return LEFT;
		stamp = copy;
	}
	if (settings.one_test)
		choice = judge_for_test(stamp, walk);
	else
		choice = stream_stamp_has_magic(stamp) && stream_stamp_is_sound(stamp) ? TAKEN
										       : LEFT;
	/* The verifier would follow the walk once for each choice. */
	choice ^= unknown_zero;
	return choice != LEFT && (!ip_end || stream_stamp_is_own(walk, limit)) ? choice : LEFT;
}

static __always_inline enum choice judge_port_and_stamp(struct xdp_md *context)
{
	/* NOLINTBEGIN(performance-no-int-to-ptr): the verifier makes these fields pointers */
	const __u8 *frame = (const __u8 *)(long)context->data;
	const __u8 *end = (const __u8 *)(long)context->data_end;
	/* NOLINTEND(performance-no-int-to-ptr) */
	unsigned long stamp_at;

	if (!settings.ignores_ports && has_chosen_port(frame, end))
		return TAKEN;
	return judge_stamp(context, frame, end, &stamp_at);
}

/* Only for a frame that goes to a socket, so the host never sees it changed. */
static __always_inline void push_timestamp(struct xdp_md *context)
{
	__u64 now = process_clock();
	struct steer_timestamp *front;

	if (bpf_xdp_adjust_head(context, -(int)sizeof(*front)))
		return;
	/* NOLINTBEGIN(performance-no-int-to-ptr): the verifier makes these fields pointers */
	front = (struct steer_timestamp *)(long)context->data;
	if ((void *)(front + 1) > (void *)(long)context->data_end)
		return;
	/* NOLINTEND(performance-no-int-to-ptr) */
	front->ns = now;
	front->check = steer_timestamp_check(now);
}

static __always_inline int steer(struct xdp_md *context, bool filtered, bool timestamps)
{
	/* NOLINTBEGIN(performance-no-int-to-ptr): the verifier makes these fields pointers */
	const __u8 *frame = (const __u8 *)(long)context->data;
	const __u8 *end = (const __u8 *)(long)context->data_end;
	/* NOLINTEND(performance-no-int-to-ptr) */
	__u32 queue = context->rx_queue_index;
	struct steer_counters *counted;
	__u32 len;

	if ((!filtered && !has_chosen_port(frame, end)) || stopped)
		return XDP_PASS;
	len = (__u32)(settings.fragments ? bpf_xdp_get_buff_len(context) : end - frame);
	if (!settings.count_only && len <= settings.max_len &&
	    bpf_redirect_map(&sockets, queue, XDP_PASS) == XDP_REDIRECT) {
		note_arrival(queue);
		if (timestamps)
			push_timestamp(context);
		return XDP_REDIRECT;
	}

	counted = counters_of(queue);
	if (!counted)
		return XDP_PASS;
	if (settings.count_only && queue < last_counter) {
		count(counted, len);
		return XDP_DROP;
	}
	if (!settings.count_only && len > settings.max_len && queue < last_counter) {
		counted->oversize++;
		return XDP_DROP;
	}
	counted->no_socket++;
	return XDP_PASS;
}

/* Returns whether the frame is one to take. Its transport or its stamp is set if it has an answer.
 */
static __always_inline bool choose_for_reflection(struct xdp_md *context, struct reflection *frame)
{
	const __u8 *udp = find_udp(frame->bytes.frame, frame->bytes.end);
	unsigned long chosen = settings.filtered, stamp = 0;

	if (udp) {
		frame->transport = udp - frame->bytes.frame;
		chosen |=
			!settings.ignores_ports && is_chosen_port(load_be16(udp + UDP_DESTINATION));
	}
	frame->transport = opaque(frame->transport);
	chosen = opaque(chosen);
	if (chosen ? frame->transport != 0 : !settings.stamped)
		return chosen;
	frame->bytes = bytes_of(context);
	if (judge_stamp(context, frame->bytes.frame, frame->bytes.end, &stamp) == LEFT)
		return chosen;
	frame->stamp = frame->transport ? 0 : stamp;
	return true;
}

static __always_inline enum steer_answer answer(struct xdp_md *context, struct reflection *frame)
{
	if (frame->len > settings.mtu + ETHERNET_LEN &&
	    frame->len > settings.mtu + link_header_len(frame->bytes))
		return STEER_TOO_LONG;
	frame->bytes = bytes_of(context);
	frame->stamp = opaque(frame->stamp);
	frame->transport = opaque(frame->transport);
	return frame->transport || frame->stamp ? turn_frame(context, frame) : STEER_NOT_UDP;
}

static __always_inline int reflect(struct xdp_md *context)
{
	struct reflection frame = { .bytes = bytes_of(context) };
	struct steer_counters *counted;
	unsigned long outcome;
	__u32 queue;

	if (stopped || !choose_for_reflection(context, &frame))
		return XDP_PASS;
	queue = context->rx_queue_index;
	counted = counters_of(queue);
	if (!counted)
		return XDP_PASS;
	if (queue >= last_counter) {
		counted->no_socket++;
		return XDP_PASS;
	}
	frame.len = settings.fragments ? bpf_xdp_get_buff_len(context)
				       : frame.bytes.end - frame.bytes.frame;
	if (frame.len > settings.max_len) {
		counted->oversize++;
		return XDP_DROP;
	}
	count(counted, frame.len);
	outcome = opaque(answer(context, &frame));
	if (outcome < STEER_ANSWERS)
		counted->answers[outcome]++;
	if (outcome != STEER_ANSWERED)
		return XDP_DROP;
	/* The kernel or a NIC would finish a generic hook's answer again, and so spoil it. */
	if (!settings.is_generic)
		finish_checksum(context, &frame);
	/* The kernel fills the new bytes with zeros. If it has no room, a NIC still pads the frame.
	 */
	if (frame.len < SHORTEST_FRAME_LEN)
		bpf_xdp_adjust_tail(context, SHORTEST_FRAME_LEN - (int)frame.len);
	return XDP_TX;
}

SEC("xdp")
int fastpkt_reflect(struct xdp_md *context)
{
	return reflect(context);
}

SEC("xdp")
int fastpkt_steer(struct xdp_md *context)
{
	return steer(context, false, false);
}

/* A program of its own, so that a port without these settings does not even read them. */
SEC("xdp")
int fastpkt_capture(struct xdp_md *context)
{
	return steer(context, settings.filtered, settings.timestamps);
}

/* Likewise, only a port that takes stamped frames looks for stamps. */
SEC("xdp")
int fastpkt_stamped(struct xdp_md *context)
{
	enum choice choice = judge_port_and_stamp(context);

	return choice == LEFT ? XDP_PASS
			      : steer(context, true, settings.timestamps && choice == TAKEN);
}

/* NOLINTBEGIN(performance-no-int-to-ptr): helpers are numbers, and the context holds pointers */
static int (*const read_tag)(struct xdp_md *context, __be16 *protocol,
			     __u16 *control) = (void *)STEER_TAG_READER_PLACEHOLDER;
static int (*const run_filter)(struct xdp_md *context) = (void *)STEER_FILTER_PLACEHOLDER;

/* The frame's start, or NULL if it is too short for two addresses and a tag. */
static __always_inline __u8 *tagged_header(const struct xdp_md *context)
{
	/* Volatile, so that the compiler reads the fields anew, as the verifier wants. */
	const volatile struct xdp_md *fields = context;
	__u8 *frame = (__u8 *)(long)fields->data;

	return frame + ADDRESSES_LEN + VLAN_TAG_LEN <= (__u8 *)(long)fields->data_end ? frame
										      : NULL;
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* These three treat a tag as the four bytes that it has on the wire, and 0 as no tag. */
static __always_inline __u32 stripped_tag(struct xdp_md *context)
{
	union {
		__u16 halves[2];
		__u32 whole;
	} tag = { 0 };

	if (!settings.restores_tag || read_tag(context, &tag.halves[0], &tag.halves[1]))
		return 0;
	tag.halves[1] = bpf_htons(tag.halves[1]);
	return tag.whole;
}

static __always_inline bool push_tag(struct xdp_md *context, __u32 tag)
{
	__u8 *frame;

	if (!tag || bpf_xdp_adjust_head(context, -VLAN_TAG_LEN))
		return false;
	frame = tagged_header(context);
	if (frame) {
		__builtin_memmove(frame, frame + VLAN_TAG_LEN, ADDRESSES_LEN);
		__builtin_memcpy(frame + ADDRESSES_LEN, &tag, sizeof(tag));
	}
	return true;
}

static __always_inline __u32 pop_tag(struct xdp_md *context)
{
	__u8 *frame = tagged_header(context), addresses[ADDRESSES_LEN];
	__u16 type = frame ? load_be16(frame + ADDRESSES_LEN) : 0;
	__u32 tag;

	if (type != TYPE_VLAN && type != TYPE_QINQ)
		return 0;
	__builtin_memcpy(addresses, frame, ADDRESSES_LEN);
	__builtin_memcpy(&tag, frame + ADDRESSES_LEN, sizeof(tag));
	/* A driver may leave no room for this. Then the frame must be as it was. */
	__builtin_memcpy(frame + VLAN_TAG_LEN, addresses, ADDRESSES_LEN);
	if (!bpf_xdp_adjust_head(context, VLAN_TAG_LEN))
		return tag;
	frame = tagged_header(context);
	if (frame) {
		__builtin_memcpy(frame, addresses, ADDRESSES_LEN);
		__builtin_memcpy(frame + ADDRESSES_LEN, &tag, sizeof(tag));
	}
	return 0;
}

/* A frame that is taken has its tag. The host gets each frame as it came. */
static __always_inline int take_with_tag(struct xdp_md *context, bool reflects)
{
	__u32 stripped = stripped_tag(context), hidden = 0;
	bool matches, pushed;
	int verdict = XDP_PASS;

	if (!settings.hides_tag)
		stripped = push_tag(context, stripped) ? stripped : 0;
	else if (settings.tag_in_frame)
		hidden = pop_tag(context);
	/* The verifier would walk the whole filter once for each state of these two. */
	stripped ^= unknown_zero;
	hidden ^= unknown_zero;
	matches = !settings.filtered || run_filter(context) == XDP_REDIRECT;

	push_tag(context, hidden);
	pushed = settings.hides_tag ? matches && push_tag(context, stripped) : stripped != 0;
	if (matches && reflects) {
		/* In memory, the verifier does not follow the program once for each value. */
		volatile __u32 was_pushed = pushed ^ unknown_zero;

		verdict = reflect(context);
		pushed = was_pushed;
	} else if (matches) {
		verdict = steer(context, settings.filtered, settings.timestamps);
	}
	if (verdict == XDP_PASS && pushed)
		pop_tag(context);
	return verdict;
}

SEC("xdp")
int fastpkt_tagged(struct xdp_md *context)
{
	return take_with_tag(context, false);
}

SEC("xdp")
int fastpkt_reflect_tagged(struct xdp_md *context)
{
	return take_with_tag(context, true);
}

/* A stamp is found with or without a tag, so only the chosen frames need theirs back. */
SEC("xdp")
int fastpkt_stamped_tagged(struct xdp_md *context)
{
	enum choice choice = judge_port_and_stamp(context);
	bool pushed;
	int verdict;

	if (choice == LEFT)
		return XDP_PASS;
	pushed = push_tag(context, stripped_tag(context));
	verdict = steer(context, true, settings.timestamps && choice == TAKEN);
	if (verdict == XDP_PASS && pushed)
		pop_tag(context);
	return verdict;
}

/* Most drivers set up their zero-copy transmit rings only while some program is attached. */
SEC("xdp")
int fastpkt_pass(struct xdp_md *context)
{
	return XDP_PASS;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
