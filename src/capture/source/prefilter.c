/* SPDX-License-Identifier: MIT */
/*
 * The filter on a packet socket. The kernel takes a VLAN tag out of a frame before it runs this,
 * so an expression would mean something else there: tagged frames pass, to be judged once whole.
 */
#include "capture/source/source.h"

#include <linux/filter.h>
#include <linux/if_arp.h>
#include <linux/if_packet.h>
#include <stdlib.h>
#include <string.h>

#define LOAD(ancillary) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + (ancillary)))
#define IF_EQUAL(value, skip_if, skip_else)                                                        \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, skip_if, skip_else)
#define KEEP(bytes) BPF_STMT(BPF_RET | BPF_K, bytes)

static int attach(int fd, struct sock_filter *instructions, size_t count)
{
	struct sock_fprog program = { (unsigned short)count, instructions };

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program))
		       ? last_error()
		       : 0;
}

int fastpkt_prefilter_refuse_all(int fd)
{
	return attach(fd, &(struct sock_filter)KEEP(0), 1);
}

/* Falls through for a packet in a direction that is wanted. */
static size_t write_direction(struct sock_filter *at, enum fastpkt_direction direction)
{
	/* A loopback device shows each packet twice: going out, and coming in. */
	const struct sock_filter both[] = { LOAD(SKF_AD_PKTTYPE), IF_EQUAL(PACKET_OUTGOING, 0, 3),
					    LOAD(SKF_AD_HATYPE), IF_EQUAL(ARPHRD_LOOPBACK, 0, 1),
					    KEEP(0) };
	bool out = direction == FASTPKT_DIRECTION_OUT;
	const struct sock_filter one[] = { LOAD(SKF_AD_PKTTYPE),
					   IF_EQUAL(PACKET_OUTGOING, out, !out), KEEP(0) };

	memcpy(at, direction ? one : both, direction ? sizeof(one) : sizeof(both));
	return direction ? ARRAY_SIZE(one) : ARRAY_SIZE(both);
}

static int attach_with_filter(int fd, struct sock_filter *program, size_t used,
			      const struct fastpkt_filter *filter, uint32_t snaplen)
{
	const struct sock_filter pass_tagged[] = { LOAD(SKF_AD_VLAN_TAG_PRESENT), IF_EQUAL(0, 1, 0),
						   KEEP(FASTPKT_MAX_SNAPLEN) };
	size_t count;
	const struct sock_filter *own = fastpkt_filter_program(filter, &count);

	if (used + ARRAY_SIZE(pass_tagged) + count > BPF_MAXINSNS)
		return -E2BIG;
	memcpy(program + used, pass_tagged, sizeof(pass_tagged));
	used += ARRAY_SIZE(pass_tagged);
	for (size_t i = 0; i < count; i++) {
		program[used] = own[i];
		if (own[i].code == (BPF_RET | BPF_K) && own[i].k)
			program[used].k = snaplen;
		used++;
	}
	return attach(fd, program, used);
}

int fastpkt_prefilter_attach(const struct fastpkt_capture *capture, int fd,
			     const struct fastpkt_filter *filter, uint32_t snaplen,
			     bool *judges_untagged)
{
	struct sock_filter program[BPF_MAXINSNS];
	size_t used = write_direction(program, capture->options.direction);

	/* The kernel has no cooked header, and takes no loop and no very long program. */
	*judges_untagged = filter && capture->info.link_type == FASTPKT_LINK_ETHERNET &&
			   !attach_with_filter(fd, program, used, filter, snaplen);
	if (*judges_untagged)
		return 0;
	program[used] = (struct sock_filter)KEEP(filter ? FASTPKT_MAX_SNAPLEN : snaplen);
	return attach(fd, program, used + 1);
}
