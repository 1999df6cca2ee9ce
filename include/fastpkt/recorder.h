/* SPDX-License-Identifier: MIT */
/*
 * Writing pcap and pcapng files, with rotation.
 *
 * Call fastpkt_recorder_open(), and pass packets to fastpkt_recorder_write(). At the end, call
 * fastpkt_recorder_finish() to learn whether everything was written, and then
 * fastpkt_recorder_close().
 *
 * To copy a file, take the packets from <fastpkt/reader.h>. Tell a reader's errors apart by their
 * errno. Unlike some errors of a recorder, they have no reason.
 */
#ifndef FASTPKT_RECORDER_H
#define FASTPKT_RECORDER_H

#include <fastpkt/error.h>
#include <fastpkt/packet.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The largest value of write_buffer_bytes, which is 16 GiB. */
#define FASTPKT_MAX_WRITE_BUFFER (UINT64_C(16) << 30)

/* The format of the files that a recorder writes. */
enum fastpkt_format {
	/* pcapng if the name ends in .pcapng, before any .gz, .zst or .lz4. Otherwise pcap. */
	FASTPKT_FORMAT_BY_NAME,
	/* pcap, whatever the name is. */
	FASTPKT_FORMAT_PCAP,
	/* pcapng, whatever the name is. */
	FASTPKT_FORMAT_PCAPNG,
};

/* One of several interfaces of a live capture. */
struct fastpkt_recorder_interface {
	/* The name, of which 15 bytes are recorded. NULL ends a list. */
	const char *name;
	/* The LINKTYPE_ value of its packets. */
	uint32_t link_type;
	/* Reserved. It must be zero. */
	uint32_t reserved;
};

/* The options of fastpkt_recorder_open(). */
struct fastpkt_recorder_options {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/*
	 * The file to write, or "-" for standard output. A name that ends in .gz, .zst or .lz4 is
	 * compressed with gzip, zstd or lz4. Required.
	 */
	const char *path;
	/*
	 * A program to run on each file once the file is closed, like tcpdump's -z. Default: none.
	 */
	const char *hook;
	/* The interface of a live capture. A pcapng file records it. */
	const char *interface;
	/*
	 * The filter of a live capture. A pcapng file records it. The recorder does not apply it.
	 */
	const char *filter;
	/*
	 * A new file is started beyond this size in bytes, like tcpdump's -C. Default: half of
	 * max_disk_bytes if that is set, or else no limit. A file's number goes before the ending
	 * .zst or .lz4, and otherwise at the end of its name, unless numbered_names is set.
	 */
	uint64_t file_bytes;
	/*
	 * A new file is started after this many nanoseconds, like tcpdump's -G. The path is then
	 * expanded by strftime(3). Default: no limit.
	 */
	uint64_t period_ns;
	/*
	 * The recorder deletes its own oldest files to stay within this many bytes. This needs
	 * file_bytes or period_ns. Files of earlier runs count only if resume is set. Default: no
	 * limit.
	 */
	uint64_t max_disk_bytes;
	/*
	 * A number of files, like tcpdump's -W. With file_bytes, this many files are reused in a
	 * ring. With period_ns alone, the recorder takes no more packets after this many files.
	 * A ring with a hook also replaces an earlier run's compressed files, such as NAME0.gz.
	 */
	uint32_t file_count;
	/* A value of enum fastpkt_format. Default: chosen by the name. */
	uint32_t format;
	/*
	 * The LINKTYPE_ value for a file header that is written before the first packet. With
	 * interface set, the default is Ethernet.
	 */
	uint32_t link_type;
	/*
	 * The snapshot length for such a header, in bytes. Packets that are not from a file are
	 * also truncated to this length.
	 */
	uint32_t snaplen;
	/* 1 writes packets out as they come, like tcpdump's -U. */
	uint32_t unbuffered;
	/* 1 writes pcap timestamps in microseconds, for old readers. Default: nanoseconds. */
	uint32_t microseconds;
	/*
	 * Receives notices about hooks, about lost files, and about what a file had to leave out.
	 */
	struct fastpkt_notifier notifier;
	/* 1 starts each period at a multiple of period_ns since 1970. */
	uint32_t align_periods;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/*
	 * Is passed to open_file and keep_waiting. Both run on the thread that calls the recorder.
	 */
	void *context;
	/*
	 * Opens each named file in place of open(2). May be NULL. It lets a program hold a
	 * privilege only while a file is opened. Create files with mode 0666.
	 *
	 * Returns a file descriptor, which the recorder then owns, or a negative errno.
	 */
	int (*open_file)(void *context, const char *path, int flags);
	/*
	 * Decides whether to keep waiting for a full pipe or socket. May be NULL. It is called
	 * about every 50 ms during the wait. stalled_ns is the time since the reader last took any
	 * data. If this callback is set, signals do not end the wait.
	 *
	 * It is also called during a long wait for a hook. Giving that wait up fails no write. The
	 * recorder then exceeds max_disk_bytes if it must, and adds a number to a name that a hook
	 * still needs.
	 *
	 * Returns nonzero to keep waiting, or 0 to fail the write with -ETIMEDOUT.
	 */
	int (*keep_waiting)(void *context, uint64_t stalled_ns);
	/*
	 * 1 compresses and writes on a thread of the recorder's own, and lets several threads call
	 * the recorder at once. The thread is started by a write, not by fastpkt_recorder_open(),
	 * so drop privileges between the two. Pipes, sockets and unbuffered files are still
	 * written by the calling thread. Callbacks and notices run on a calling thread, one at a
	 * time, and must not call the recorder. A child of fork() must not use or close it.
	 */
	uint32_t writer_thread;
	/*
	 * 1 writes named files with O_DIRECT where the file system and the sizes of the records
	 * allow it. That takes much less CPU time, and a kill cannot cut such a write short. The
	 * page cache then no longer absorbs bursts that are faster than the disk. Files may get
	 * padding that readers pass over. Other writes of 4 KiB or more are made by a short-lived
	 * child process, which finishes its write if the program is killed. The child's end sends
	 * no SIGCHLD, and wait() does not report it. This needs writer_thread.
	 */
	uint32_t direct_io;
	/*
	 * The memory for packets that wait for the writer thread, in bytes. A write blocks while it
	 * is full. At least 512 KiB are used. This needs writer_thread. Default: 64 MiB, or
	 * max_disk_bytes / 16 if that is smaller.
	 */
	uint64_t write_buffer_bytes;
	/*
	 * The recorder deletes each of its files this many nanoseconds after closing it. Setting
	 * the clock changes no file's age. The open file is closed once it has held a packet for
	 * this long. This needs file_bytes or period_ns. Files of earlier runs are deleted only if
	 * resume is set. Default: no limit.
	 */
	uint64_t max_age_ns;
	/*
	 * 1 continues the rotation of earlier runs that had the same path and interface. Names
	 * that are taken are passed over, and a ring goes on after its newest file.
	 *
	 * With max_disk_bytes or max_age_ns, the recorder also lists its files in a hidden file,
	 * .fastpkt-ring-HASH, in the last directory of the path that strftime(3) does not vary.
	 * That file is not opened through open_file. The limits then cover the listed files of
	 * earlier runs, and no other file is ever deleted or overwritten.
	 *
	 * Default: each run starts at the first name, and its limits cover only its own files.
	 */
	uint32_t resume;
	/*
	 * 1 puts a number before the ending of each rotated file's name, so that the names keep
	 * their ending and sort in order. f.pcapng.gz becomes f-0000000000.pcapng.gz. With
	 * period_ns, the number has 6 digits and starts at 0 in each period. Default: tcpdump's
	 * names.
	 */
	uint32_t numbered_names;
	/*
	 * Up to 64 interfaces, in the order of the packets' `interface` numbers. Each pcapng file
	 * describes all of them, even those without packets, and ends with the counts of each. Set
	 * interface as well, to any text that identifies the capture, and link_type to that of the
	 * first. Default: a file describes an interface when it gets its first packet.
	 */
	const struct fastpkt_recorder_interface *interfaces;
};

/* The totals of a capture since it began, for the statistics block of a pcapng file. */
struct fastpkt_recorder_drops {
	uint64_t received;	       /* Packets that the capture received. */
	uint64_t dropped_by_kernel;    /* Packets that the kernel dropped. */
	uint64_t dropped_by_interface; /* Packets that the interface dropped. */
	/* The part of dropped_by_interface that may have arrived. The block's comment says so. */
	uint64_t uncertain_by_interface;
	uint64_t reserved[2]; /* Reserved. It must be zero. */
};

/* What a pcapng file can say about a packet, beside the fields of struct fastpkt_packet. */
struct fastpkt_annotation {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* A comment in UTF-8, or NULL. Only its first 65,000 bytes are written. */
	const char *comment;
	/* 1 if xdp_verdict is set. */
	uint32_t has_xdp_verdict;
	/* A value of the kernel's enum xdp_action. Wireshark calls it frame.verdict.ebpf_xdp. */
	uint32_t xdp_verdict;
};

/* The counters of a recorder. */
struct fastpkt_recorder_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* Packets that were written to a file in full. */
	uint64_t written;
	/* Packets that were passed to the recorder and could not be written. */
	uint64_t lost;
	/* Files that the recorder has opened. */
	uint64_t files;
	/*
	 * Packets that were in the open file when another program deleted, replaced or truncated
	 * it. They are subtracted from written. They still exist only if the file was copied first.
	 */
	uint64_t orphaned;
	/*
	 * The path of the file that is being written, or NULL. The string is valid until the next
	 * write, flush or finish.
	 */
	const char *open_path;
};

/* A writer of capture files. It starts no thread, unless writer_thread is set. */
struct fastpkt_recorder;

/*
 * Creates a recorder and its first file.
 *
 * If the interface option is set, the file header is written at once. Otherwise the first record
 * decides what the header says. The exception is a recorder with a link_type: it writes the header
 * from its options if a flush or an idle second comes before the first record.
 *
 * Ignore SIGPIPE and SIGXFSZ in your program, so that you get errors instead of those signals. The
 * call can also fail with the errors of open(2) and write(2).
 *
 * @param options The file to write, and how to rotate it.
 * @param recorder Receives the recorder. Free it with fastpkt_recorder_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL The options conflict, rotated files would get the same name, or the output is a
 *     terminal. The reason is FASTPKT_REASON_FILE_COMPRESSION or FASTPKT_REASON_FILE_FORMAT if the
 *     name has a suffix that cannot be written, such as .xz. It is FASTPKT_REASON_NEEDS_ROTATION
 *     if max_disk_bytes or max_age_ns is set without rotation, and FASTPKT_REASON_DISK_LIMIT if
 *     max_disk_bytes is less than one file.
 * @error -ENOENT The hook is not a program that can be run.
 * @error -EBUSY A reader or another recorder has the file open. With resume and a limit, another
 *     recorder with the same path and interface was still running after a wait of 2 seconds.
 * @error -EPERM The list of files that resume keeps is a link, or belongs to another user.
 * @error -EPROTO That list is damaged in its first line, or has a newer format.
 * @error -EACCES Rotation would not be able to create files in the directory.
 * @error -ENOMEM There is not enough memory.
 * @threads Thread-safe.
 */
int fastpkt_recorder_open(const struct fastpkt_recorder_options *options,
			  struct fastpkt_recorder **recorder, struct fastpkt_error *error);

/*
 * Writes packets, and rotates the file when that is due.
 *
 * Call this function at least every 250 ms so that the recorder's timers run. Pass a count of 0 if
 * there are no packets. The call blocks while a pipe is full. It also waits for a hook whose file
 * is due to be replaced or deleted.
 *
 * A packet that was read from pcapng is written to pcapng as its original block. If you have
 * changed one of its fields, the block is rebuilt, and loses its other options.
 *
 * fastpkt_reader_next() also returns records that are not packets. Their data is NULL. Pass them to
 * the recorder to keep a pcapng file's comments, name resolution and decryption secrets. You may
 * leave them out, and the packets are still written correctly.
 *
 * The open file is locked with flock(LOCK_EX). Before each write, and every second, the recorder
 * checks whether another program has deleted, replaced, truncated or written to the file. If so, a
 * recorder that has an interface or that rotates sends a notice and continues in a new file. Any
 * other recorder fails.
 *
 * The call can also fail with the errors of write(2). The file then ends with a whole record. At a
 * rotation, the call can fail with the errors of fastpkt_recorder_open(). Every error is final:
 * later calls return it again, and count their packets as lost.
 *
 * With writer_thread, the call returns once it has copied the packets, and a later call reports a
 * failed write. The call blocks while the write buffer is full. A rotation does not wait for the
 * disk: a later call closes the file and opens the next one, once the file's packets are written.
 * The packets of one call stay together and in order. Packets that are passed after the recorder
 * has stopped taking them count as lost.
 *
 * @param recorder The recorder.
 * @param packets The packets or other records. The recorder copies them.
 * @param count The number of packets, which may be 0.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure. 1 if the recorder takes no more packets.
 *     That happens when this call has filled the last file that period_ns and file_count allow, or
 *     when the recorder has already finished.
 * @error -EMEDIUMTYPE The file is pcap, and a packet has a different link type than the file.
 * @error -ERANGE The file is pcap, and cannot hold a packet's timestamp.
 * @error -EINTR Two signals arrived while a pipe stayed full.
 * @error -ETIMEDOUT The keep_waiting callback returned 0.
 * @error -ESTALE The open file was lost, and the recorder cannot continue in a new file.
 * @error -EFBIG The interface descriptions of a pcapng section take more than half of
 *     max_disk_bytes. The reason is FASTPKT_REASON_DISK_LIMIT.
 * @threads Thread-safe with writer_thread. Otherwise only one thread at a time may use the
 * recorder.
 */
int fastpkt_recorder_write(struct fastpkt_recorder *recorder, const struct fastpkt_packet *packets,
			   unsigned int count, struct fastpkt_error *error);

/*
 * Writes one packet to a pcapng file, with an XDP verdict or a comment.
 *
 * In all else, the call is like fastpkt_recorder_write(), and it can fail with the same errors. A
 * packet that was read from pcapng loses the other options of its original block.
 *
 * @param recorder The recorder.
 * @param packet The packet. The recorder copies it.
 * @param annotation What to record about the packet.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure. 1 if the recorder takes no more packets.
 * @error -EINVAL The file is pcap, or struct_size is not set. Nothing is written or counted, and
 *     the recorder can still be used.
 * @threads Thread-safe with writer_thread. Otherwise only one thread at a time may use the
 * recorder.
 */
int fastpkt_recorder_write_annotated(struct fastpkt_recorder *recorder,
				     const struct fastpkt_packet *packet,
				     const struct fastpkt_annotation *annotation,
				     struct fastpkt_error *error);

/*
 * Tells a recorder the current drop counts of the capture.
 *
 * Each pcapng file ends with the latest counts.
 *
 * @param recorder The recorder.
 * @param drops The totals since the capture began. The recorder copies them.
 * @threads Thread-safe with writer_thread. Otherwise only one thread at a time may use the
 * recorder.
 */
void fastpkt_recorder_note_drops(struct fastpkt_recorder *recorder,
				 const struct fastpkt_recorder_drops *drops);

/*
 * Tells a recorder the current drop counts of one of the interfaces in its options.
 *
 * With that list, use this function in place of fastpkt_recorder_note_drops().
 *
 * @param recorder The recorder.
 * @param number The place of the interface in the list, from 0.
 * @param drops The interface's totals since the capture began. The recorder copies them.
 * @return 0 on success, or a negative errno on failure.
 * @error -ENOENT The list has no interface with this number.
 * @threads Thread-safe with writer_thread. Otherwise only one thread at a time may use the
 * recorder.
 */
int fastpkt_recorder_note_interface_drops(struct fastpkt_recorder *recorder, uint32_t number,
					  const struct fastpkt_recorder_drops *drops);

/*
 * Passes all buffered packets to the kernel.
 *
 * The call does not use fsync(2).
 *
 * @param recorder The recorder.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or one of the negative errnos of fastpkt_recorder_write().
 * @threads Thread-safe with writer_thread. Otherwise only one thread at a time may use the
 * recorder.
 */
int fastpkt_recorder_flush(struct fastpkt_recorder *recorder, struct fastpkt_error *error);

/*
 * Completes the last file, and waits for the hooks to end.
 *
 * Call this function after an error too. If pcapng input was written as pcap, the recorder sends a
 * notice that lists what was left out, such as comments and decryption secrets.
 *
 * @param recorder The recorder.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno. If the recorder has failed before, the result is its
 *     first error.
 * @error -EINTR A signal arrived during the wait for a hook. You can repeat the call.
 * @threads Only one thread at a time may use the recorder.
 */
int fastpkt_recorder_finish(struct fastpkt_recorder *recorder, struct fastpkt_error *error);

/*
 * Reads the counters of a recorder.
 *
 * Packets that are still buffered count as neither written nor lost until they are flushed. If
 * other threads may be writing, do not read the string that open_path points to.
 *
 * @param recorder The recorder.
 * @param stats Receives the counters. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe with writer_thread. Otherwise only one thread at a time may use the
 * recorder.
 */
int fastpkt_recorder_stats(const struct fastpkt_recorder *recorder,
			   struct fastpkt_recorder_stats *stats);

/*
 * Frees a recorder.
 *
 * A recorder that still takes packets is finished first, but errors are not reported. To see them,
 * call fastpkt_recorder_finish() yourself.
 *
 * @param recorder The recorder, or NULL to do nothing.
 * @threads No other thread may use the recorder during or after the call.
 */
void fastpkt_recorder_close(struct fastpkt_recorder *recorder);

#ifdef __cplusplus
}
#endif

#endif
