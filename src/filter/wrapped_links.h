/* SPDX-License-Identifier: MIT */
/*
 * Link types that libpcap cannot filter, because their header only wraps a packet of another link
 * type. Their filter is compiled for that packet, and runs on it.
 */
#pragma once

#include <stdint.h>

/* The link type that is within, or else link_type itself. */
uint32_t fastpkt_unwrapped_link_type(uint32_t link_type);

/* The length of the wrapping header. It is caplen if no packet follows within the captured bytes.
 */
uint32_t fastpkt_wrapper_len(uint32_t link_type, const uint8_t *data, uint32_t caplen);
