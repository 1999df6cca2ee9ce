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

/* Returns false if the program would be too long. */
static bool add_filter(struct sock_filter *program, size_t *used,
		       const struct fastpkt_filter *filter, uint32_t snaplen)
{
	const struct sock_filter pass_tagged[] = { LOAD(SKF_AD_VLAN_TAG_PRESENT), IF_EQUAL(0, 1, 0),
						   KEEP(FASTPKT_MAX_SNAPLEN) };
	size_t count;
	const struct sock_filter *own = fastpkt_filter_program(filter, &count);

	if (*used + ARRAY_SIZE(pass_tagged) + count > BPF_MAXINSNS)
		return false;
	memcpy(program + *used, pass_tagged, sizeof(pass_tagged));
	*used += ARRAY_SIZE(pass_tagged);
	for (size_t i = 0; i < count; i++, ++*used) {
		program[*used] = own[i];
		if (own[i].code == (BPF_RET | BPF_K) && own[i].k)
			program[*used].k = snaplen;
	}
	return true;
}

static bool add_both_filters(struct sock_filter *program, size_t *used,
			     const struct live_filter *filter, uint32_t snaplen)
{
	const struct sock_filter choice[] = { LOAD(SKF_AD_PKTTYPE), IF_EQUAL(PACKET_OUTGOING, 0, 1),
					      BPF_STMT(BPF_JMP | BPF_JA, 0) };
	size_t inbound_at = *used + ARRAY_SIZE(choice);

	memcpy(program + *used, choice, sizeof(choice));
	*used = inbound_at;
	if (!add_filter(program, used, filter->inbound, snaplen))
		return false;
	program[inbound_at - 1].k = (uint32_t)(*used - inbound_at);
	return add_filter(program, used, filter->outbound, snaplen);
}

static int attach_with_filter(int fd, struct sock_filter *program, size_t used,
			      const struct live_filter *filter, uint32_t snaplen)
{
	bool fits = filter->inbound == filter->outbound
			    ? add_filter(program, &used, filter->inbound, snaplen)
			    : add_both_filters(program, &used, filter, snaplen);

	return fits ? attach(fd, program, used) : -E2BIG;
}

enum fastpkt_direction fastpkt_prefilter_direction(const struct fastpkt_capture *capture,
						   const struct live_filter *filter)
{
	if (capture->options.direction || !filter->inbound)
		return capture->options.direction;
	if (fastpkt_filter_always_gives(filter->inbound, false))
		return FASTPKT_DIRECTION_OUT;
	return fastpkt_filter_always_gives(filter->outbound, false) ? FASTPKT_DIRECTION_IN
								    : capture->options.direction;
}

int fastpkt_prefilter_attach(const struct fastpkt_capture *capture, int fd,
			     const struct live_filter *filter, uint32_t snaplen,
			     bool *judges_untagged)
{
	struct sock_filter program[BPF_MAXINSNS];
	size_t used = write_direction(program, fastpkt_prefilter_direction(capture, filter));

	/* The kernel has no cooked header, and takes no loop and no very long program. */
	*judges_untagged = filter->inbound && capture->info.link_type == FASTPKT_LINK_ETHERNET &&
			   !attach_with_filter(fd, program, used, filter, snaplen);
	if (*judges_untagged)
		return 0;
	program[used] = (struct sock_filter)KEEP(filter->inbound ? FASTPKT_MAX_SNAPLEN : snaplen);
	return attach(fd, program, used + 1);
}
