/* SPDX-License-Identifier: MIT */
/*
 * What the methods other than AF_XDP share: a socket that never blocks, the frames that wait for
 * room in it, and the count of what became of them.
 */
#pragma once

#include "frame/headers.h"
#include "nic/sockets.h"
#include "send/method/tx_backend.h"

#include <fastpkt/sender.h>

/* At the start, and after a drop whose cause is unknown, this many frames go one to a call. */
#define PROBING_FRAMES 16

struct socket_backend;

/* Offers the kernel count frames. Returns how many it took, or the first one's negative errno. */
typedef int (*transmit_fn)(struct socket_backend *self, const struct fastpkt_frame *frames,
			   unsigned int count);

/* A method's own state starts with this. */
struct socket_backend {
	struct tx_backend backend;
	transmit_fn transmit;
	int fd;
	int failure; /* that ends the run */

	uint8_t *buffers; /* slots of them, stride apart, used in turn */
	uint32_t stride;
	uint32_t slots;
	uint32_t next_slot;
	uint32_t max_len;

	uint32_t ip_offset; /* in a frame; both 0 if whole frames are sent */
	uint32_t payload_offset;
	uint32_t unit;	      /* frames that transmit's last error was for */
	uint64_t gso_payload; /* bytes taken, if the device may count several frames as one */
	uint64_t gso_headers; /* bytes, of one set for each call that was taken */
	uint64_t gso_calls;   /* read by any thread */
	uint64_t gso_refused; /* frames dropped in groups, of which some may have left */
	uint64_t denied;      /* of the dropped frames, those known to be the firewall's doing */
	uint64_t unbatched;   /* this many more frames go one to a call, which shows each error */
	bool sends_groups;    /* transmit makes one message of several frames */
	bool hides_error;     /* transmit stopped at a frame whose error the kernel did not give */

	struct drop_observer drop_observer;
	struct tx_counts counts;
	uint64_t taken;	       /* by the kernel: sent, or still in its queues */
	uint64_t taken_before; /* these two as of the last look at those queues */
	int queued_before;
	double frame_charge; /* what a queued frame takes of the send buffer */

	uint32_t first; /* of the frames that wait */
	uint32_t end;
	struct fastpkt_frame waiting[FASTPKT_MAX_BURST];
	struct iovec pieces[FASTPKT_MAX_BURST];
	struct mmsghdr messages[FASTPKT_MAX_BURST]; /* each has the piece of its index */
};

/* Sets *backend too. size is that of the method's state. Returns NULL if memory is short. */
struct socket_backend *fastpkt_socket_backend_create(const struct tx_request *request, size_t size,
						     transmit_fn transmit,
						     struct tx_backend **backend);
void fastpkt_socket_backend_close(struct tx_backend *backend);
void fastpkt_socket_backend_prepare(struct tx_backend *backend,
				    const struct fastpkt_builder *builder);
unsigned int fastpkt_socket_backend_alloc(struct tx_backend *backend, struct fastpkt_frame *frames,
					  unsigned int count);
int fastpkt_socket_backend_send(struct tx_backend *backend, const struct fastpkt_frame *frames,
				unsigned int count);
int fastpkt_socket_backend_push(struct tx_backend *backend);
struct tx_counts fastpkt_socket_backend_count(const struct tx_backend *backend);

#define SOCKET_METHOD(open, close, alloc)                                                          \
	{                                                                                          \
		open, close, fastpkt_socket_backend_prepare, alloc, fastpkt_socket_backend_send,   \
			fastpkt_socket_backend_push, fastpkt_socket_backend_count                  \
	}

/* Explains why a socket could not be made or set up, and returns the code. */
int fastpkt_socket_backend_explain(const struct tx_request *request, int code,
				   struct fastpkt_error *error);

/* Each opens self->fd. type is SOCK_RAW or SOCK_DGRAM. */
int fastpkt_packet_socket_open(struct socket_backend *self, const struct tx_request *request,
			       struct fastpkt_error *error);
int fastpkt_ip_socket_open(struct socket_backend *self, const struct tx_request *request, int type,
			   struct fastpkt_error *error);

/* A UDP socket that is connected to the flow's destination. */
int fastpkt_udp_socket_connect(struct socket_backend *self, const struct tx_request *request,
			       struct fastpkt_error *error);

/* By the UDP header, as a short frame is padded. */
static inline struct iovec udp_payload(const struct socket_backend *self,
				       const struct fastpkt_frame *frame)
{
	uint8_t *payload = frame->data + self->payload_offset;

	return (struct iovec){ payload,
			       load_be16(payload - UDP_LEN + UDP_TOTAL_LEN) - (size_t)UDP_LEN };
}

static inline void note_gso_call(struct socket_backend *self, size_t headers_len,
				 size_t payload_len)
{
	self->gso_headers += headers_len;
	self->gso_payload += payload_len;
	counter_add(&self->gso_calls, 1);
}

static inline int send_messages(struct socket_backend *self, unsigned int count)
{
	int sent = sendmmsg(self->fd, self->messages, count, 0);

	self->hides_error = sent > 0 && (unsigned int)sent < count;
	return sent < 0 ? last_error() : sent;
}

/*
 * The kernel routes a raw packet by the address that it is sent to, and reads neither the source
 * nor the ports in it. So it is sent to the next hop that those lead to.
 */
static inline const struct fastpkt_address *raw_socket_target(const struct tx_request *request)
{
	const struct fastpkt_address *destination = &request->flow->destination;

	return request->next_hop.version == destination->version ? &request->next_hop : destination;
}
