/* SPDX-License-Identifier: MIT */
/* Frames for a sender that come from elsewhere than a flow. */
#ifndef FASTPKT_FRAME_SOURCE_H
#define FASTPKT_FRAME_SOURCE_H

#include <fastpkt/error.h>
#include <fastpkt/frame.h>
#include <fastpkt/nic.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The context must outlive the sender. A call that fails writes *error, which is never NULL. */
struct fastpkt_frame_source {
	size_t struct_size;
	void *context;
	/*
	 * May be NULL. Called once, by fastpkt_sender_open(). The route's destination MAC is zero
	 * if the sender has no flow. No frame may be longer than max_len. Returns 0 or a negative
	 * errno.
	 */
	int (*prepare)(void *context, const struct fastpkt_route *route,
		       const struct fastpkt_nic_info *nic, uint32_t max_len,
		       struct fastpkt_error *error);
	/*
	 * Called on the sender's thread, ahead of time. Writes up to count frames: each len is the
	 * buffer's room on entry and the frame's length on return. Each due_ns is 0 on entry, and
	 * may be set to the frame's time from the start; a sender with a rate ignores it. Returns
	 * how many frames, 0 at the end, -EAGAIN to be called again, or another negative errno.
	 */
	int (*fill)(void *context, struct fastpkt_frame *frames, uint64_t *due_ns,
		    unsigned int count, struct fastpkt_error *error);
};

#ifdef __cplusplus
}
#endif

#endif
