/* SPDX-License-Identifier: MIT */
/* What the sources of packets have in common. */
#include "capture/source/source.h"

#include <inttypes.h>
#include <linux/if_packet.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>

void fastpkt_capture_poll(struct fastpkt_capture *capture, struct pollfd *fds, nfds_t count,
			  int timeout_ms)
{
	fds[count] = (struct pollfd){ capture->pool.stop.fd, POLLIN, 0 };
	poll(fds, count + !flag_is_raised(&capture->pool.stop), timeout_ms);
}

int fastpkt_capture_explain(const struct fastpkt_capture *capture, int result, const char *doing,
			    struct fastpkt_error *error)
{
	if (result == -EPERM)
		return FAIL(error, result,
			    "capturing on %s needs CAP_NET_RAW: run as root, with sudo",
			    capture->nic.name);
	return FAIL(error, result, "cannot %s on %s: %s. Try a smaller buffer, or another backend",
		    doing, capture->nic.name, fastpkt_strerror(result));
}

int fastpkt_capture_query_nic(const char *name, struct fastpkt_nic_info *nic,
			      struct fastpkt_error *error)
{
	*nic = (struct fastpkt_nic_info){ sizeof(*nic), "any", .up = true, .carrier = true };
	return strcmp(name, "any") ? fastpkt_nic_query(name, nic, error) : 0;
}

int fastpkt_capture_set_promiscuous(const struct fastpkt_capture *capture, int fd,
				    struct fastpkt_error *error)
{
	struct packet_mreq request = { (int)capture->nic.index, PACKET_MR_PROMISC, 0, { 0 } };

	if (capture->options.not_promiscuous || !capture->nic.index ||
	    !setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof(request)))
		return 0;
	return fastpkt_capture_explain(capture, last_error(), "turn on promiscuous mode", error);
}
