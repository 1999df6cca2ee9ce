/* SPDX-License-Identifier: MIT */
/* A model of receive-side scaling: which queue a NIC gives a frame to. */
#ifndef FASTPKT_RSS_H
#define FASTPKT_RSS_H

#include <fastpkt/address.h>
#include <fastpkt/error.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FASTPKT_MAX_RSS_TEXT (1 << 20)

/* A receiver's RSS settings. Read-only once parsed, so any thread may use it. */
struct fastpkt_rss;

/*
 * Reads the output of `ethtool -x`, and of `ethtool -n IFACE rx-flow-hash udp4` or udp6 if that
 * follows. Other lines are passed over. Fails with -EINVAL or -ENOMEM. The caller closes *rss.
 */
int fastpkt_rss_parse(const char *text, size_t len, struct fastpkt_rss **rss,
		      struct fastpkt_error *error);
void fastpkt_rss_close(struct fastpkt_rss *rss);

/*
 * The queue for a frame, whose addresses are of one IP version. ports is its source and destination
 * port in host order, or NULL to hash none. Thread-safe.
 */
uint32_t fastpkt_rss_queue(const struct fastpkt_rss *rss, const struct fastpkt_address *source,
			   const struct fastpkt_address *destination, const uint16_t ports[2]);

/* The Toeplitz hash. The key must be four bytes longer than the data. */
uint32_t fastpkt_toeplitz(const uint8_t *key, const uint8_t *data, size_t len);

#ifdef __cplusplus
}
#endif

#endif
