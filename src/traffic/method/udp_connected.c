/* SPDX-License-Identifier: MIT */
/* A connected UDP socket, which keeps its route. */
#include "traffic/method/socket_outlet.h"

static int transmit(struct socket_outlet *self, const struct fastpkt_frame *frames,
		    unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		self->pieces[i] = udp_payload(self, &frames[i]);
	return send_messages(self, count);
}

static int connected_open(const struct outlet_request *request, struct outlet **outlet,
			  struct fastpkt_error *error)
{
	struct socket_outlet *self =
		fastpkt_outlet_create(request, sizeof(*self), transmit, outlet);

	return self ? fastpkt_udp_socket_connect(self, request, error) : FAIL_NO_MEMORY(error);
}

const struct send_method fastpkt_method_udp_connected =
	SOCKET_METHOD(connected_open, fastpkt_outlet_close, fastpkt_outlet_alloc);
