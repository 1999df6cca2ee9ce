/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the steering program and its loader share. */
#pragma once

#include <linux/types.h>

struct steer_settings {
	__u32 max_len;
	__u32 mtu; /* only when reflecting */
	__u16 first_port;
	__u16 last_port;
	__u8 count_only;
	__u8 reflects;	 /* the program answers the frames itself */
	__u8 is_generic; /* the hook, whose frames keep the kernel's note of an unfinished checksum
			  */
	__u8 pass_all;
	__u8 fragments; /* a frame may lie in several buffers */
	__u8 filtered;	/* the filter's program has chosen the frame, and the ports do not matter */
	__u8 timestamps;
	__u8 restores_tag;  /* a VLAN tag that the device has stripped is put back into the frame */
	__u8 hides_tag;	    /* the filter sees no tag that the device strips, or used to strip */
	__u8 tag_in_frame;  /* the port has turned the device's stripping off */
	__u8 stamped;	    /* a frame with a sound stream stamp is taken, whatever its ports */
	__u8 ignores_ports; /* and no other frame is */
	__u8 one_test;	    /* and only a stamp with an id of struct steer_test counts */
};

/* A tester's port takes the frames of one test, and times only some of them. */
#define STEER_TEST_STREAMS 1024
#define STEER_TEST_IDS (256 * STEER_TEST_STREAMS)

struct steer_test {
	__u32 first_id;
	__u8 timed_bits[STEER_TEST_STREAMS]; /* see frame/timed_frames.h */
};

/* fastpkt_tagged calls these harmless helpers where its loader then puts other functions. */
#define STEER_TAG_READER_PLACEHOLDER BPF_FUNC_get_numa_node_id
#define STEER_FILTER_PLACEHOLDER BPF_FUNC_get_prandom_u32

/*
 * Put in front of a frame, as part of it: not every driver has XDP metadata, and some kernels
 * refuse its helper. The check tells it from the frame, should there be no room in front.
 */
struct steer_timestamp {
	__u64 ns;
	__u64 check;
};

#define STEER_TIMESTAMP_MAGIC 0x9d5c3f1b7a64e8c2ULL

static inline __u64 steer_timestamp_check(__u64 ns)
{
	return ns ^ STEER_TIMESTAMP_MAGIC;
}

/*
 * When a queue's first and latest frames were handed to its socket. A thread that was held up reads
 * its frames later than they came. The latest time is noted once in a jiffy, so it may be that old.
 */
struct steer_arrivals {
	__u64 first_ns; /* 0 until a frame has come */
	__u64 last_ns;
	__u64 last_jiffy;
} __attribute__((aligned(64)));

/* A queue's entry is its id modulo this, which no port's number of queues exceeds. */
#define STEER_ARRIVAL_ENTRIES 256

/* What a reflecting program did with a frame. */
enum steer_answer {
	STEER_ANSWERED, /* it returned XDP_TX, which may still fail */
	STEER_NOT_UDP,
	STEER_NOT_UNICAST,
	STEER_EXPIRED,
	STEER_TOO_LONG,
	STEER_ANSWERS,
};

/* One for each queue and CPU. The last entry serves all queues beyond the port's. */
struct steer_counters {
	__u64 frames; /* these five only when counting or reflecting */
	__u64 bytes;
	__u64 first_ns;
	__u64 last_ns;
	__u64 last_jiffy;
	__u64 no_socket;
	__u64 oversize;
	__u64 answers[STEER_ANSWERS];
};
