/* SPDX-License-Identifier: MIT */
/*
 * Searching stored captures: a ring's folder, a collector's folder, or any set of files.
 *
 * Open the files with fastpkt_store_open(), and call fastpkt_store_next() until it returns 0. It
 * gives the packets of a time window, merged in time order. Then ask fastpkt_store_next_gap() what
 * is missing from that window. To apply a filter, pass the store to fastpkt_capture_open() in place
 * of calling fastpkt_store_next(). docs/searching.md is the guide.
 */
#ifndef FASTPKT_STORE_H
#define FASTPKT_STORE_H

#include <fastpkt/error.h>
#include <fastpkt/packet.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The options of fastpkt_store_open(). */
struct fastpkt_store_options {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/*
	 * The capture files and folders to read. A folder is read with all the folders in it,
	 * except for names that begin with a dot. "-" is standard input.
	 */
	const char *const *paths;
	/* The number of paths, which is at least 1. */
	size_t path_count;
	/* The start of the window, in nanoseconds since 1970. Default: no limit. */
	uint64_t from_ns;
	/* The end of the window. A packet with exactly this time is left out. Default: no limit. */
	uint64_t to_ns;
	/*
	 * The start of the window as a person types it, in place of from_ns. It is an RFC 3339
	 * time, a local time such as "2027-01-01 10:02" or "10:02", a time before now such as
	 * "-10m", "now", or "@" and the seconds since 1970. docs/searching.md says which day a
	 * time without a date means.
	 */
	const char *from;
	/* The end of the window in one of the same forms, in place of to_ns. */
	const char *to;
	/*
	 * A folder for the indexes of folders that cannot be written to. It is created when
	 * it is needed. Default: such indexes are not kept.
	 */
	const char *cache_directory;
	/*
	 * 1 reads every file whole unless an index describes it. By default, a large store's
	 * files are passed over if their first and last packets lie outside the window. See
	 * files_presumed in struct fastpkt_store_info.
	 */
	uint32_t exhaustive;
	/* 1 keeps the search from reading and from writing any index. */
	uint32_t no_index;
	/* 1 reads the paths one after the other. By default they are merged in time order. */
	uint32_t in_given_order;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/* Receives notices, such as the name and the fault of each file that cannot be read. */
	struct fastpkt_notifier notifier;
};

/* A description of a search, and its counters so far. */
struct fastpkt_store_info {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* The start of the window, in nanoseconds since 1970. It is 0 if there is no limit. */
	uint64_t from_ns;
	/* The end of the window. It is UINT64_MAX if there is no limit. */
	uint64_t to_ns;
	/* The number of capture files that were found. */
	uint64_t files;
	/* Files that have been read, in whole or in part. */
	uint64_t files_read;
	/*
	 * Files that are passed over on the evidence of their ends alone. A clock that was stepped
	 * could have left packets of the window in the middle of such a file.
	 */
	uint64_t files_presumed;
	/* Files and folders that might hold packets of the window, but could not be read in full.
	 */
	uint64_t files_failed;
	/* Files that are passed over because they are empty or are not captures. */
	uint64_t files_ignored;
	/* The bytes that have been read from capture files. */
	uint64_t bytes_read;
	/* Packets that fastpkt_store_next() has returned. */
	uint64_t packets;
	/* Those of the packets that are older than the packet that was returned before them. */
	uint64_t out_of_order;
	/* The LINKTYPE_ value of the first file in the window. Other files may have other types. */
	uint32_t link_type;
	/* The number of senders' folders that were found. It is 0 unless a collector wrote them. */
	uint32_t hosts;
	/* Packets of the window that were passed over, because another file had given them. */
	uint64_t repeats;
	/*
	 * Files whose packets may have been returned twice. They overlap another file of the same
	 * sender in time, and do not number all their packets. It is set at the end of the search.
	 */
	uint64_t files_unnumbered;
};

/* Why packets are missing. */
enum fastpkt_gap_cause {
	/* The capture or its sender dropped the packets. */
	FASTPKT_GAP_DROPPED,
	/* A sender or a ring died, or a sender never told the collector that it had ended. */
	FASTPKT_GAP_DIED,
	/* The collector had stored the packets, but they have gone from its files. */
	FASTPKT_GAP_LOST,
	/* This search could not read a file or a folder in full. */
	FASTPKT_GAP_UNREADABLE,
	/* The packets went to another collector, and no folder of this search has them. */
	FASTPKT_GAP_ELSEWHERE,
	/* Kafka removed the packets before a collector had read them. */
	FASTPKT_GAP_EXPIRED,
	/*
	 * The packets' numbers show that they are missing from the middle of a run or from its end,
	 * and no log says why. Usually their file was deleted, or another collector has them.
	 */
	FASTPKT_GAP_UNEXPLAINED,
};

/* Packets that are missing, and that may belong to the window. */
struct fastpkt_gap {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* The id of the sender, or NULL. It is valid until the store is closed. */
	const char *host;
	/* The file that records the gap, or that cannot be read. It is valid as long as host. */
	const char *path;
	/* The gap begins no earlier than this, in nanoseconds since 1970. It is 0 if unknown. */
	uint64_t from_ns;
	/* The gap ends no later than this. It is UINT64_MAX if unknown. */
	uint64_t to_ns;
	/* How many packets are missing between these times, whether or not in the window. */
	uint64_t packets;
	/* A value of enum fastpkt_gap_cause. */
	uint32_t cause;
	/* 1 if packets is only a lower bound, which may be 0. */
	uint32_t packets_incomplete;
};

/* One search of a set of capture files. */
struct fastpkt_store;

/*
 * Lists a set of capture files, and chooses those that may hold packets of a time window.
 *
 * The search covers the packets that the files hold at this call. It takes no locks, so it never
 * holds up a recorder or a collector that writes to the same folder.
 *
 * Unless no_index is set, the search keeps what it learns in the file .fastpkt-index of each
 * folder. That file may be deleted at any time.
 *
 * The call can also fail with the errors of stat(2) for one of the paths, and with those of
 * fastpkt_reader_open() for a pipe.
 *
 * @param options The files and the window.
 * @param store Receives the store. Free it with fastpkt_store_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL An option is invalid, or the window does not end after its start.
 * @error -ENOENT A path does not exist, or there is no capture file in any of the folders.
 * @threads Thread-safe.
 */
int fastpkt_store_open(const struct fastpkt_store_options *options, struct fastpkt_store **store,
		       struct fastpkt_error *error);

/*
 * Reads the next record of the window.
 *
 * The packets of each file keep their order, and the next packet is the oldest that any file has
 * next. fastpkt_packet_host() and fastpkt_packet_interface() say where it was captured. Its
 * `interface` counts the distinct interfaces of the whole search.
 *
 * A packet that several collectors' files hold is returned once. It is recognised by its sender,
 * its run and its number in that run, and never by its bytes. With in_given_order, every copy is
 * returned.
 *
 * As with fastpkt_reader_next(), a record whose data is NULL is not a packet. Pass those on to a
 * recorder too, and it writes a pcapng file with all interfaces, names and decryption secrets.
 *
 * A file that cannot be read does not stop the search. The notifier hears of it at once, and the
 * call fails only after the last packet of the other files.
 *
 * @param store The store.
 * @param packet Receives the record. What it points to is valid until the next call.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 1 if a record was read. 0 at the end of the search. A negative errno on failure.
 * @error -EIO The search has ended, but packets of the window may be in files that it could not
 *     read.
 * @error -E2BIG The window has more than 65,536 interfaces.
 * @error -ENOMEM There is not enough memory.
 * @error -EINTR A signal arrived while waiting for a pipe. You can repeat the call.
 * @error -EAGAIN The timeout of fastpkt_store_set_timeout() has passed. You can repeat the call.
 * @threads Only one thread at a time may use the store.
 */
int fastpkt_store_next(struct fastpkt_store *store, struct fastpkt_packet *packet,
		       struct fastpkt_error *error);

/*
 * Limits how long fastpkt_store_next() looks for the next packet.
 *
 * @param store The store.
 * @param timeout_ms After about this many milliseconds without a packet, fastpkt_store_next()
 *     fails with -EAGAIN. A negative value means no limit, which is the default.
 * @threads Only one thread at a time may use the store.
 */
void fastpkt_store_set_timeout(struct fastpkt_store *store, int timeout_ms);

/*
 * Reads the next of the gaps that touch the window, in the order of their start.
 *
 * The gaps are those in a collector's logs, the drops that pcapng files record, the ends of a
 * ring's runs that were killed, and the files that could not be read. Call this after the last
 * packet, because the first call makes the list from what the search has seen by then.
 *
 * Where several folders have packets of one sender, a gap is only what none of them holds.
 *
 * @param store The store.
 * @param gap Receives the gap. Set its struct_size first.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 1 if a gap was read. 0 after the last gap. A negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @error -ENOMEM There is not enough memory.
 * @threads Only one thread at a time may use the store.
 */
int fastpkt_store_next_gap(struct fastpkt_store *store, struct fastpkt_gap *gap,
			   struct fastpkt_error *error);

/*
 * Returns the word for a gap's cause, such as "dropped".
 *
 * @param cause A value of enum fastpkt_gap_cause.
 * @return The word, or NULL for an unknown value.
 * @threads Thread-safe.
 */
const char *fastpkt_gap_cause_name(uint32_t cause);

/*
 * Reads the window that was chosen, and the counters of a search.
 *
 * @param store The store.
 * @param info Receives the description. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads Only one thread at a time may use the store.
 */
int fastpkt_store_info(const struct fastpkt_store *store, struct fastpkt_store_info *info);

/*
 * Tells whether a path leads to one of the store's capture files, or to one of its folders.
 *
 * A store locks no file, so ask this before you overwrite a file with the result of the search.
 *
 * @param store The store.
 * @param path Any path.
 * @return 1 if it does, and otherwise 0.
 * @threads Only one thread at a time may use the store.
 */
int fastpkt_store_contains(const struct fastpkt_store *store, const char *path);

/*
 * Closes the files, and frees the store.
 *
 * @param store The store, or NULL to do nothing.
 * @threads No other thread may use the store during or after the call.
 */
void fastpkt_store_close(struct fastpkt_store *store);

#ifdef __cplusplus
}
#endif

#endif
