/* SPDX-License-Identifier: MIT */
/*
 * A packet socket that takes several UDP datagrams under one set of our own headers. The kernel or
 * the NIC makes the frames.
 */
#include "send/method/packet_gso.h"
#include "send/method/gso_call.h"
#include "send/method/socket_backend.h"

#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#define LOOPBACK_INDEX 1

struct packet_gso {
	struct socket_backend socket;
	uint32_t device;
	bool was_down; /* at the last call */
	struct gso_call call;
};

/*
 * Returns a socket or a negative errno. It must not bypass the qdisc, because on that path the
 * kernel drops every packet that it would have to split.
 */
static int open_socket(uint32_t device)
{
	/* With protocol 0 it receives nothing. */
	struct sockaddr_ll link = { .sll_family = AF_PACKET, .sll_ifindex = (int)device };
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int result = fd < 0 ? last_error() : socket_set(fd, SOL_PACKET, PACKET_VNET_HDR, 1);

	if (!result && bind(fd, (struct sockaddr *)&link, sizeof(link)))
		result = last_error();
	if (result && fd >= 0)
		close(fd);
	return result ?: fd;
}

/*
 * The kernel judges the offload header first. It then finds that it cannot split a packet of this
 * Ethernet type, and drops the packet before a capture or the driver sees it.
 */
static int probe_on(uint32_t device)
{
	struct {
		struct virtio_net_hdr offload;
		uint8_t packet[MIN_FRAME_LEN];
	} call = { .offload = { .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
				.gso_type = VIRTIO_NET_HDR_GSO_UDP_L4,
				.gso_size = 1,
				.csum_start = ETHERNET_LEN + IPV4_LEN,
				.csum_offset = UDP_CHECKSUM } };
	int fd = open_socket(device), result;

	if (fd < 0)
		return fd == -EINVAL ? -EIO : fd;
	store_be16(call.packet + ETHERNET_TYPE, ETH_P_802_EX1);
	result = socket_set(fd, SOL_PACKET, PACKET_QDISC_BYPASS, 1);
	if (!result && send(fd, &call, sizeof(call), 0) < 0)
		result = last_error();
	close(fd);
	return result == -ENOBUFS ? 0 : result;
}

int fastpkt_packet_gso_probe(const struct nic *spare)
{
	int result = probe_on(LOOPBACK_INDEX);

	/* A device with this feature is given the packet unchecked. */
	if (result == -ENETDOWN && spare &&
	    !nic_feature_in(fastpkt_nic_features(spare).active, NIC_FEATURE_GSO_ROBUST))
		return probe_on(spare->info.index);
	return result;
}

int fastpkt_packet_gso_explain_refusal(struct fastpkt_error *error)
{
	struct utsname system = { 0 };

	uname(&system);
	return FAIL(error, -EOPNOTSUPP,
		    "packet-gso needs Linux 6.2 or later: this kernel, %s, refuses UDP "
		    "segmentation on a packet socket. Use af-xdp, or udp-gso if one flow for each "
		    "thread is enough",
		    system.release);
}

static bool is_up(const struct packet_gso *self)
{
	struct ifreq interface = { .ifr_ifindex = (int)self->device };

	return !ioctl(self->socket.fd, SIOCGIFNAME, &interface) &&
	       !ioctl(self->socket.fd, SIOCGIFFLAGS, &interface) && interface.ifr_flags & IFF_UP;
}

/*
 * A device without a qdisc also gives -ENETDOWN when its ring fills, possibly in the middle of a
 * call. Such a call must not be made again. An interface that has come back gives it once more.
 */
static int judge_failure(struct packet_gso *self, int code)
{
	bool was_down = self->was_down;

	if (code != -ENETDOWN)
		return code;
	self->was_down = !is_up(self);
	return self->was_down || was_down ? code : -ENOBUFS;
}

/* One message at a time: sendmmsg() hides an error, and one that failed may have left in part. */
static int transmit(struct socket_backend *socket, const struct fastpkt_frame *frames,
		    unsigned int count)
{
	struct packet_gso *self = (struct packet_gso *)socket;
	struct gso_call *call = &self->call;
	struct msghdr message = { .msg_iov = call->pieces };

	fastpkt_gso_call_gather(call, frames, count);
	message.msg_iovlen = call->piece_count;
	socket->unit = call->frames;
	if (sendmsg(socket->fd, &message, 0) < 0)
		return judge_failure(self, last_error());
	self->was_down = false;
	note_gso_call(socket, call->headers_len, call->payload_len);
	return (int)call->frames;
}

static int gso_open(const struct tx_request *request, struct tx_backend **backend,
		    struct fastpkt_error *error)
{
	struct packet_gso *self = (struct packet_gso *)fastpkt_socket_backend_create(
		request, sizeof(*self), transmit, backend);
	int fd;

	if (!self)
		return FAIL_NO_MEMORY(error);
	self->device = request->nic->index;
	fd = open_socket(self->device);
	if (fd < 0)
		return fastpkt_socket_backend_explain(request, fd, error);
	self->socket.fd = fd;
	self->socket.sends_groups = true;
	return 0;
}

const struct send_method fastpkt_method_packet_gso =
	SOCKET_METHOD(gso_open, fastpkt_socket_backend_close, fastpkt_socket_backend_alloc);
