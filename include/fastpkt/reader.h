/* SPDX-License-Identifier: MIT */
/* Reading pcap and pcapng files. */
#ifndef FASTPKT_READER_H
#define FASTPKT_READER_H

#include <fastpkt/error.h>
#include <fastpkt/packet.h>

#ifdef __cplusplus
extern "C" {
#endif

struct fastpkt_reader;

/* "-" is standard input. The caller closes *reader. */
int fastpkt_reader_open(const char *path, struct fastpkt_reader **reader,
			struct fastpkt_error *error);

/* Returns 1 with the next record, valid until the next call; 0 at the end; -EINTR at a signal. */
int fastpkt_reader_next(struct fastpkt_reader *reader, struct fastpkt_packet *packet,
			struct fastpkt_error *error);

/* Of the file's first interface; known once it is open. */
uint32_t fastpkt_reader_link_type(const struct fastpkt_reader *reader);
uint32_t fastpkt_reader_snaplen(const struct fastpkt_reader *reader);

void fastpkt_reader_close(struct fastpkt_reader *reader);

#ifdef __cplusplus
}
#endif

#endif
