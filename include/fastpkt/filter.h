/* SPDX-License-Identifier: MIT */
/* tcpdump's filter expressions. */
#ifndef FASTPKT_FILTER_H
#define FASTPKT_FILTER_H

#include <fastpkt/error.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An expression, compiled by libpcap for one link type. Read-only, so any thread may use it. */
struct fastpkt_filter;

/*
 * It means what it means for a file: VLAN tags are bytes of the frame. link_type is a file's
 * LINKTYPE_ value. Fails with -EINVAL or -ENOMEM. The caller closes *filter.
 */
int fastpkt_filter_open(const char *expression, uint32_t link_type, struct fastpkt_filter **filter,
			struct fastpkt_error *error);
void fastpkt_filter_close(struct fastpkt_filter *filter);

/* 1 or 0. len is the packet's length on the wire, of which caplen bytes are at data. */
int fastpkt_filter_matches(const struct fastpkt_filter *filter, const uint8_t *data,
			   uint32_t caplen, uint32_t len);

/* The classic BPF program, as an array of struct sock_filter that belongs to the filter. */
const void *fastpkt_filter_program(const struct fastpkt_filter *filter, size_t *instructions);

#ifdef __cplusplus
}
#endif

#endif
