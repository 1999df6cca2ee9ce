/* SPDX-License-Identifier: MIT */
/*
 * Reading pcap and pcapng files.
 *
 * Open a file with fastpkt_reader_open(), and call fastpkt_reader_next() until it returns 0.
 */
#ifndef FASTPKT_READER_H
#define FASTPKT_READER_H

#include <fastpkt/error.h>
#include <fastpkt/packet.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The largest pcap packet or pcapng block that can be read, in bytes. */
#define FASTPKT_MAX_RECORD (16U << 20)

/* An open capture file. Different readers are independent of each other. */
struct fastpkt_reader;

/*
 * Opens a pcap or pcapng file for reading.
 *
 * The file may be compressed with gzip, zstd or lz4. The format is recognised by the contents, not
 * by the name. On a pipe, the call waits until the description of the first interface has arrived.
 *
 * The reader holds a shared flock(2) on the file until it is closed. The lock keeps recorders from
 * overwriting the file.
 *
 * The call can also fail with the errors of open(2) and of fastpkt_reader_next().
 *
 * @param path The path of the file, or "-" for standard input.
 * @param reader Receives the reader. Free it with fastpkt_reader_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EPROTONOSUPPORT The file is neither pcap nor pcapng.
 * @error -ENOMSG The file is empty.
 * @error -EINVAL The path is NULL.
 * @threads Thread-safe.
 */
int fastpkt_reader_open(const char *path, struct fastpkt_reader **reader,
			struct fastpkt_error *error);

/*
 * Reads the next record of a capture file.
 *
 * A record is usually a packet. Each pcapng block that is not a packet is returned as a record
 * whose data is NULL.
 *
 * The lengths are those in the file. So caplen may exceed len or FASTPKT_MAX_SNAPLEN, and both
 * lengths include an FCS that was captured. Interfaces are numbered consecutively through all
 * sections. Files that were joined with cat(1) are read one after the other, and each pcap file
 * among them counts as one interface, unless it has no packets.
 *
 * A fault in the file is reported only after every good record before it. The message gives the
 * offset of the fault. The call can also fail with the errors of read(2).
 *
 * @param reader The reader.
 * @param packet Receives the record. What it points to belongs to the reader, and is valid until
 *     the next call.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 1 if a record was read. 0 at the end of the file. A negative errno on failure.
 * @error -ENOMSG The last record is truncated, or the file ends in zeros.
 * @error -EBADMSG The file is damaged.
 * @error -EMSGSIZE A record exceeds a limit, such as FASTPKT_MAX_RECORD. Or zstd data has a window
 *     of more than 128 MiB.
 * @error -EPROTONOSUPPORT zstd data needs a dictionary.
 * @error -ENOMEM There is not enough memory.
 * @error -EINTR A signal arrived. Nothing is lost, and you can repeat the call.
 * @error -EAGAIN The timeout of fastpkt_reader_set_timeout() has passed. You can repeat the call.
 * @threads Only one thread at a time may use the reader.
 */
int fastpkt_reader_next(struct fastpkt_reader *reader, struct fastpkt_packet *packet,
			struct fastpkt_error *error);

/*
 * Limits how long fastpkt_reader_next() waits for a pipe.
 *
 * When the timeout passes, fastpkt_reader_next() fails with -EAGAIN, and can be repeated. With a
 * timeout set, it also fails with -EAGAIN while it skips a long run of zeros in any kind of file.
 *
 * @param reader The reader.
 * @param timeout_ms The longest wait, in milliseconds. A negative value means no limit, which is
 *     the default.
 * @threads Only one thread at a time may use the reader.
 */
void fastpkt_reader_set_timeout(struct fastpkt_reader *reader, int timeout_ms);

/*
 * Returns the link type of the first interface in a capture file.
 *
 * @param reader The reader.
 * @return The LINKTYPE_ value. It is FASTPKT_LINK_ETHERNET if the file describes no interface.
 * @threads Only one thread at a time may use the reader.
 */
uint32_t fastpkt_reader_link_type(const struct fastpkt_reader *reader);

/*
 * Returns the snapshot length of the first interface in a capture file.
 *
 * @param reader The reader.
 * @return The length in bytes. It is FASTPKT_MAX_SNAPLEN if the file describes no interface, or
 *     states a length of 0.
 * @threads Only one thread at a time may use the reader.
 */
uint32_t fastpkt_reader_snaplen(const struct fastpkt_reader *reader);

/*
 * Returns the name of the interface on which a packet was captured.
 *
 * A pcapng file can record this name, and a pcap file cannot. A live packet has a name only if its
 * capture has several interfaces. The name is cut to 255 bytes, and each byte that is not
 * printable ASCII is replaced by a question mark.
 *
 * @param packet A packet from a reader, a store or a capture.
 * @return The name, which is valid as long as the packet is. NULL if no name was recorded.
 * @threads Thread-safe.
 */
const char *fastpkt_packet_interface(const struct fastpkt_packet *packet);

/*
 * Returns the id of the sender that captured a packet.
 *
 * The files of a collector record this id, and so do the pcapng files that are made from them. The
 * id is cut and cleaned as in fastpkt_packet_interface().
 *
 * @param packet A packet from a reader, a store or a capture.
 * @return The id, which is valid as long as the packet is. NULL if no id was recorded.
 * @threads Thread-safe.
 */
const char *fastpkt_packet_host(const struct fastpkt_packet *packet);

/*
 * Tells how far the clock of a packet's sender was ahead of the collector's clock.
 *
 * The files of a collector record this offset, and so do the pcapng files that are made from them.
 * It is the collector's estimate at the time when it stored the packet, in whole milliseconds. The
 * packet's timestamp is never corrected. Subtract the offset to get the collector's time.
 *
 * @param packet A packet from a reader, a store or a capture.
 * @param offset_ns Receives the offset in nanoseconds, which is negative if the sender's clock was
 *     behind. It is left as it is if no offset was recorded.
 * @return 1 if an offset was recorded, and otherwise 0.
 * @threads Thread-safe.
 */
int fastpkt_packet_clock_offset(const struct fastpkt_packet *packet, int64_t *offset_ns);

/*
 * Closes a capture file, and frees the reader.
 *
 * Standard input stays open.
 *
 * @param reader The reader, or NULL to do nothing.
 * @threads No other thread may use the reader during or after the call.
 */
void fastpkt_reader_close(struct fastpkt_reader *reader);

#ifdef __cplusplus
}
#endif

#endif
