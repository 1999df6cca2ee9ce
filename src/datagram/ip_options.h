/* SPDX-License-Identifier: MIT */
/* Passing what may stand between an IP header and the UDP header. */
#pragma once

#include "datagram/endpoint.h"

/* Judges the IPv4 options from option to end. */
enum drop_reason fastpkt_judge_ipv4_options(const uint8_t *option, const uint8_t *end);

/* Passes the extension headers of a packet that lies before end, and gives the UDP header's offset.
 */
enum drop_reason fastpkt_pass_ipv6_extensions(const uint8_t *ip, const uint8_t *end,
					      uint32_t *offset);
