/* SPDX-License-Identifier: MIT */
/*
 * The collector: stores the packets that shippers send to it, or to a Kafka topic.
 *
 * The collector writes the packets of each host to files named DIRECTORY/ID/TIME.pcapng. Call
 * fastpkt_collector_open() and fastpkt_collector_start(). The collector then runs until you stop
 * it. docs/collecting.md is the guide.
 */
#ifndef FASTPKT_COLLECTOR_H
#define FASTPKT_COLLECTOR_H

#include <fastpkt/batch.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most shippers that can be connected at one time. */
#define FASTPKT_MAX_CONNECTIONS 1024

/* The most hosts that one collector's directory can hold. */
#define FASTPKT_MAX_HOSTS 10000

/* The size of a buffer for an ADDRESS:PORT text, in bytes. */
#define FASTPKT_ENDPOINT_SIZE 80

/* The size of a buffer for the name of a stored file, in bytes. */
#define FASTPKT_COLLECTOR_FILE_NAME_SIZE 64

/*
 * Creates a file that holds a new random key.
 *
 * The collector and each shipper that uses the key need a copy of the file. The file gets mode
 * 0600. The call can also fail with the errors of open(2).
 *
 * @param path The path of the file to create.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EEXIST The file already exists. It is not overwritten.
 * @threads Thread-safe.
 */
int fastpkt_key_create(const char *path, struct fastpkt_error *error);

/*
 * The options of fastpkt_collector_open(). For TCP, set either insecure, or one or more of
 * key_file, key_files and key_directory. For Kafka, set source and group, and kafka_config or
 * insecure.
 */
struct fastpkt_collector_options {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/*
	 * Where to listen, as HOST:PORT. An empty HOST means every address. Port 0 means any free
	 * port. Write an IPv6 address as [ADDRESS]:PORT. Default: 127.0.0.1:7461.
	 */
	const char *listen;
	/* The directory to store the packets in. It is created if its parent exists. Required. */
	const char *directory;
	/*
	 * The path of a file of shared keys from fastpkt_key_create(), for TLS. A shared key is
	 * good for any id that has no file in key_directory. The file is read again when it
	 * changes.
	 */
	const char *key_file;
	/* A program to run on each file once the file is closed. Default: none. */
	const char *hook;
	/*
	 * A new file is started beyond this size in bytes. Default: the smallest of 100 MB, an
	 * eighth of either limit on size, and a quarter of a host's equal share of max_disk_bytes.
	 */
	uint64_t file_bytes;
	/*
	 * The limit on the size of all files, in bytes. Beyond it, the hosts that use most lose
	 * their oldest closed files, also those of earlier runs. A file counts with the size that
	 * the hook left it with, and is not deleted before its hook has ended. If that keeps the
	 * files above the limit and 32 hooks are running, no new file is begun. Default: no limit.
	 */
	uint64_t max_disk_bytes;
	/*
	 * A file is closed this many nanoseconds after its first packet. Default: 1 hour, or
	 * max_age_ns / 8 if that is shorter.
	 */
	uint64_t period_ns;
	/* 1 uses plain TCP, without encryption or authentication, or allows that for Kafka. */
	uint32_t insecure;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/* Receives notices about shippers, gaps and the disk. It may be called on any thread. */
	struct fastpkt_notifier notifier;
	/* The paths of more shared keys, ended by NULL. A shipper may have any one of them. */
	const char *const *key_files;
	/*
	 * A directory with a key file ID.key for each shipper. Such a key is good for that id
	 * alone. Keys may be added, replaced and deleted while the collector runs.
	 */
	const char *key_directory;
	/*
	 * A closed file is deleted this many nanoseconds after it was last written to. Default: no
	 * limit.
	 */
	uint64_t max_age_ns;
	/*
	 * The limit on the size of each host's files, in bytes. Beyond it, that host's oldest
	 * closed files are deleted. Default: no limit.
	 */
	uint64_t max_host_disk_bytes;
	/*
	 * A Kafka topic to read instead of listening, as kafka://BROKER[,BROKER]/TOPIC. This needs
	 * librdkafka at run time.
	 */
	const char *source;
	/* The consumer group, whose collectors share the topic's hosts. Required with source. */
	const char *group;
	/* The path of a file of librdkafka's properties, for TLS and SASL. */
	const char *kafka_config;
};

/*
 * What a collector knows about one sending host.
 *
 * packets, bytes, gaps and missing count what is safely on disk, over all runs of the collector on
 * this directory. They can decrease: when stored packets turn out to be lost, or when a shipper
 * that seemed dead comes back. backlog, lag_ns and clock_offset_ns come from the shipper's last
 * heartbeat.
 */
struct fastpkt_collector_host {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* Packets that were ever stored, including those in files that were deleted since. */
	uint64_t packets;
	/* The captured bytes in the stored packets. */
	uint64_t bytes;
	/* The number of gaps in the host's sequence of packets. */
	uint64_t gaps;
	/* Packets that are missing in those gaps. A shipper that died may have lost more. */
	uint64_t missing;
	/* Packets that arrived a second time. They were not stored again. */
	uint64_t duplicated;
	/* Packets that are waiting at the shipper. */
	uint64_t backlog;
	/* How long the oldest packet of the backlog has waited, in nanoseconds. */
	uint64_t lag_ns;
	/* The shipper's clock minus the collector's clock, in nanoseconds. */
	int64_t clock_offset_ns;
	/*
	 * When the host was last heard from, in nanoseconds since 1970. It is 0 if the host has not
	 * been heard from in this run of the collector.
	 */
	uint64_t heard_at_ns;
	/* The id of the host, which is also the name of its directory. */
	char id[FASTPKT_ID_SIZE];
	/* The network address that the shipper connected from. */
	char address[FASTPKT_ENDPOINT_SIZE];
	/* 1 if the shipper is connected now. */
	uint32_t connected;
	/* 1 if storing has failed. No packet is acknowledged until a write succeeds again. */
	uint32_t storage_failed;
	/* 1 if the collector has not seen the end of the shipper's last run. */
	uint32_t unfinished;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/*
	 * The name of the file in DIRECTORY/ID that is being written, or "". The collector locks
	 * that file with flock(2).
	 */
	char open_file[FASTPKT_COLLECTOR_FILE_NAME_SIZE];
	/* 1 if clock_offset_ns has been measured. */
	uint32_t has_clock_offset;
	/* Reserved. It must be zero. */
	uint32_t reserved2;
	/*
	 * Packets that this directory lacks because they went to another collector. gaps and
	 * missing do not count them.
	 */
	uint64_t elsewhere;
	/* The size of the host's capture files, in bytes. */
	uint64_t disk_bytes;
	/*
	 * The timestamp of the first packet in the host's oldest file, in nanoseconds since 1970.
	 * It is 0 if there is no file, or if that file cannot be read.
	 */
	uint64_t oldest_packet_ns;
	/* The host's files that this run of the collector has deleted to meet a limit. */
	uint64_t deleted_files;
	/* The size of those files, in bytes. */
	uint64_t deleted_bytes;
	/* Kafka only: 1 if this collector does not read the host now, and another one may. */
	uint32_t unassigned;
	/* Reserved. It must be zero. */
	uint32_t reserved3;
};

/* What a collector knows apart from its hosts. Counts cover this run of the collector. */
struct fastpkt_collector_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* The size of all capture files in the directory, in bytes. */
	uint64_t disk_bytes;
	/* The room that is left in the directory's file system, in bytes. */
	uint64_t free_bytes;
	/* Kafka only: messages in this collector's partitions that it has not stored yet. */
	uint64_t kafka_lag;
	/* Kafka only: foreign or damaged messages, which were skipped. */
	uint64_t kafka_skipped;
	/* Kafka only: messages that Kafka had removed before the group could read them. */
	uint64_t kafka_expired;
	/* Kafka only: how many of the topic's partitions this collector reads now. */
	uint32_t kafka_partitions;
	/* Kafka only: 1 if the collector can reach a broker now. */
	uint32_t kafka_connected;
	/* 1 if kafka_lag has been measured, and is up to date. */
	uint32_t has_kafka_lag;
	/* 1 if free_bytes has been measured. */
	uint32_t has_free_bytes;
};

/* A collector. */
struct fastpkt_collector;

/*
 * Opens a collector's directory, and starts listening unless the source is Kafka.
 *
 * The call first recovers from any earlier crash. It compares the recorded state of each host with
 * the host's files, keeps every whole packet, and logs missing packets as a gap.
 *
 * The call can also fail with the errors of open(2), mkdir(2) and bind(2).
 *
 * @param options Where to listen, and where to store the packets.
 * @param collector Receives the collector. Free it with fastpkt_collector_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL An option is invalid. Unless either keys or insecure are set, the reason is
 *     FASTPKT_REASON_NO_KEY, or FASTPKT_REASON_KAFKA_WITHOUT_TLS with source.
 * @error -ELIBACC source is set, and librdkafka is not installed.
 * @error -ENOTSUP source is set, and the library was built without Kafka.
 * @error -ENOKEY The key file holds no key. The reason is FASTPKT_REASON_NO_KEY.
 * @error -EBUSY Another collector is using the directory, and one of the two has no source.
 * @error -EBADMSG A host's state file holds no intact copy of the state.
 * @error -EPROTONOSUPPORT A later version of the library wrote a host's state file.
 * @error -E2BIG The directory holds more than FASTPKT_MAX_HOSTS hosts.
 * @error -ENOENT The hook is not a program that can be run, or the HOST in listen cannot be
 *     resolved.
 * @threads Thread-safe.
 */
int fastpkt_collector_open(const struct fastpkt_collector_options *options,
			   struct fastpkt_collector **collector, struct fastpkt_error *error);

/*
 * Returns the address and the port on which a collector listens.
 *
 * @param collector The collector.
 * @return A string of the form ADDRESS:PORT. With source, it is the topic's address. It is valid
 *     until the collector is closed.
 * @threads Thread-safe.
 */
const char *fastpkt_collector_address(const struct fastpkt_collector *collector);

/*
 * Starts accepting shippers, or reading from Kafka, in background threads.
 *
 * Each connection or partition gets its own thread, and each host uses up to four file descriptors.
 * Ignore SIGXFSZ in your program, so that a limit on file size does not kill it.
 *
 * @param collector The collector.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EALREADY The collector was started before. A collector runs only once.
 * @threads Only one thread at a time may use the collector.
 */
int fastpkt_collector_start(struct fastpkt_collector *collector, struct fastpkt_error *error);

/*
 * Waits for a collector's run to end.
 *
 * The run ends after fastpkt_collector_stop(). The run of a collector that listens never fails.
 * With source, the run fails if Kafka refuses a collector that it has never accepted.
 *
 * @param collector The collector.
 * @param timeout_ms The longest wait, in milliseconds. A negative value waits without a limit.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 if the run has ended. 1 if it is still running, because the timeout passed or a signal
 *     arrived. A negative errno on failure.
 * @error -EINVAL The collector has not been started.
 * @error -EKEYREJECTED A Kafka broker refuses the login, or a certificate is not trusted.
 * @error -ENOENT Kafka has no such topic.
 * @error -EACCES Kafka does not allow this user to read the topic, or to join the group.
 * @threads Only one thread at a time may use the collector.
 */
int fastpkt_collector_wait(struct fastpkt_collector *collector, int timeout_ms,
			   struct fastpkt_error *error);

/*
 * Asks a collector to end its run.
 *
 * The call returns at once. Use fastpkt_collector_wait() to wait for the end.
 *
 * @param collector The collector.
 * @threads Thread-safe, and safe in a signal handler.
 */
void fastpkt_collector_stop(struct fastpkt_collector *collector);

/*
 * Waits until the hook has finished with every closed file.
 *
 * Call this function after fastpkt_collector_wait() has returned 0. If the wait lasts a second, the
 * collector sends a notice that names the hook. After this call, fastpkt_collector_close() does not
 * wait for hooks. It leaves them running, and sends a notice for each file whose hook never began.
 *
 * @param collector The collector.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINTR A signal arrived during the wait. You can repeat the call.
 * @error -EBUSY The collector's run has not ended.
 * @error -EINVAL The collector has not been started.
 * @threads Only one thread at a time may use the collector.
 */
int fastpkt_collector_finish(struct fastpkt_collector *collector, struct fastpkt_error *error);

/*
 * Reads what a collector knows about one host.
 *
 * To list all hosts, count index up from 0 until the call fails with -ENOENT.
 *
 * @param collector The collector.
 * @param index The index of the host. A host keeps its index while the collector is open.
 * @param host Receives the description. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -ENOENT The index is beyond the last host.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_collector_host(struct fastpkt_collector *collector, unsigned int index,
			   struct fastpkt_collector_host *host);

/*
 * Reads what a collector knows of its disk and of Kafka.
 *
 * @param collector The collector.
 * @param stats Receives the figures. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_collector_stats(struct fastpkt_collector *collector,
			    struct fastpkt_collector_stats *stats);

/*
 * Stops a collector if it is running, waits for its threads and hooks, and frees it.
 *
 * A signal ends the wait for hooks. To control that wait, call fastpkt_collector_finish() first.
 *
 * @param collector The collector, or NULL to do nothing.
 * @threads No other thread may use the collector during or after the call.
 */
void fastpkt_collector_close(struct fastpkt_collector *collector);

#ifdef __cplusplus
}
#endif

#endif
