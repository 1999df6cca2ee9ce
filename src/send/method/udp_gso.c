/* SPDX-License-Identifier: MIT */
/* UDP segmentation offload: several datagrams cross the stack as one, and are split at its end. */
#include "send/method/socket_backend.h"

#include <netinet/udp.h>

/* What every kernel takes in one call. */
#define MAX_SEGMENTS 64
#define MAX_PAYLOAD (UINT16_MAX - ETHERNET_LEN - VLAN_TAG_LEN - IPV6_LEN - UDP_LEN)

/* Takes datagrams of one length, and one shorter to end them. Returns their bytes. */
static size_t gather(struct socket_backend *self, const struct fastpkt_frame *frames,
		     unsigned int count)
{
	size_t segment, total;

	self->pieces[0] = udp_payload(self, frames);
	total = segment = self->pieces[0].iov_len;
	for (self->unit = 1;
	     segment && self->unit < MIN(count, MAX_SEGMENTS) && total % segment == 0;) {
		struct iovec piece = udp_payload(self, &frames[self->unit]);

		if (!piece.iov_len || piece.iov_len > segment ||
		    total + piece.iov_len > MAX_PAYLOAD)
			break;
		self->pieces[self->unit++] = piece;
		total += piece.iov_len;
	}
	return total;
}

/* One message at a time: sendmmsg() hides an error, and one that failed may have left in part. */
static int transmit(struct socket_backend *self, const struct fastpkt_frame *frames,
		    unsigned int count)
{
	size_t total = gather(self, frames, count);
	uint16_t segment = (uint16_t)self->pieces[0].iov_len;
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(segment))];
	} control = { .bytes = { 0 } };
	struct msghdr message = { .msg_iov = self->pieces,
				  .msg_iovlen = self->unit,
				  .msg_control = &control,
				  .msg_controllen = self->unit > 1 ? sizeof(control) : 0 };

	control.header.cmsg_len = CMSG_LEN(sizeof(segment));
	control.header.cmsg_level = SOL_UDP;
	control.header.cmsg_type = UDP_SEGMENT;
	memcpy(CMSG_DATA(&control.header), &segment, sizeof(segment));
	if (sendmsg(self->fd, &message, 0) < 0)
		return last_error();
	note_gso_call(self, ETHERNET_LEN + self->payload_offset - self->ip_offset, total);
	return (int)self->unit;
}

static int gso_open(const struct tx_request *request, struct tx_backend **backend,
		    struct fastpkt_error *error)
{
	struct socket_backend *self =
		fastpkt_socket_backend_create(request, sizeof(*self), transmit, backend);

	if (!self)
		return FAIL_NO_MEMORY(error);
	self->sends_groups = true;
	return fastpkt_udp_socket_connect(self, request, error);
}

const struct send_method fastpkt_method_udp_gso =
	SOCKET_METHOD(gso_open, fastpkt_socket_backend_close, fastpkt_socket_backend_alloc);
