/* SPDX-License-Identifier: MIT */
/*
 * The shipper: a client that sends captured packets to a collector.
 *
 * The collector stores each packet exactly once. Packets wait in memory until the collector
 * acknowledges them. After 2 s, or once half of the memory is used, they move to the spool, which
 * is an optional directory on disk.
 *
 * Call fastpkt_shipper_open() and fastpkt_shipper_start(), and pass packets to
 * fastpkt_shipper_write(). At the end, call fastpkt_shipper_finish() and fastpkt_shipper_close().
 * docs/collecting.md is the guide.
 */
#ifndef FASTPKT_SHIPPER_H
#define FASTPKT_SHIPPER_H

#include <fastpkt/batch.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most collectors that one shipper can have, including the first. */
#define FASTPKT_MAX_COLLECTORS 16

/* The options of fastpkt_shipper_open(). Set either key_file or insecure. */
struct fastpkt_shipper_options {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/*
	 * The collector, as HOST:PORT. Write an IPv6 address as [ADDRESS]:PORT. Required.
	 * kafka://BROKER[,BROKER]/TOPIC sends to a Kafka topic instead, which needs librdkafka at
	 * run time. A packet is then acknowledged once all in-sync replicas have it.
	 */
	const char *collector;
	/* The id under which the collector stores this host's packets. Default: the host name. */
	const char *id;
	/*
	 * The path of a file with a key that the collector accepts, from fastpkt_key_create(). The
	 * file is read again for each connection. If it has several keys, they are tried from the
	 * last to the first.
	 */
	const char *key_file;
	/* The spool directory. It is created if its parent exists. Default: no spool. */
	const char *spool;
	/*
	 * The name to record for the interface that the packets call number 0. The packets of a
	 * capture on several interfaces bring their own names.
	 */
	const char *interface;
	/* The most memory for waiting packets, in bytes. The minimum is 1 MB. Default: 64 MiB. */
	uint64_t memory_bytes;
	/* The most disk space for the spool, in bytes. The minimum is 1 MB. Default: 1 GiB. */
	uint64_t spool_bytes;
	/* 1 uses plain TCP, without encryption or authentication. */
	uint32_t insecure;
	/* 1 compresses each batch of packets: with zstd, unless the field codec names another. */
	uint32_t compress;
	/*
	 * 1 makes writes wait for the collector instead of dropping packets. Use it to send a file.
	 */
	uint32_t back_pressure;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/* Receives notices about the connection. It may be called on any thread. */
	struct fastpkt_notifier notifier;
	/*
	 * This many nanoseconds after its start, the shipper acts as after a first
	 * fastpkt_shipper_stop(). Default: never.
	 */
	uint64_t duration_ns;
	/*
	 * An enum fastpkt_batch_codec to compress with, whether or not compress is set. A collector
	 * that cannot read the codec gets zlib instead, and the notifier is told. Default: zstd if
	 * compress is set, and otherwise no compression.
	 */
	uint32_t codec;
	/* Reserved. It must be zero. */
	uint32_t reserved2;
	/*
	 * More collectors, as HOST:PORT and ended by NULL. The shipper uses the first of collector
	 * and these that takes its packets, and goes back to an earlier one once that works again.
	 * Default: none.
	 */
	const char *const *fallback_collectors;
	/*
	 * Kafka only: the path of a file of librdkafka's properties, for TLS and SASL. Unless the
	 * file turns TLS on, set insecure. Kafka takes no key_file. fastpkt_shipper_open() reads
	 * the file, and the certificates and keys that it names.
	 */
	const char *kafka_config;
};

/*
 * The counters of a shipper. Every packet is accounted for: taken + recovered = acknowledged +
 * waiting + spooled + excluded + all the drop_ fields.
 */
struct fastpkt_shipper_stats {
	/* Set this to the sizeof the struct. */
	size_t struct_size;
	/* Packets that were passed to fastpkt_shipper_write(). */
	uint64_t taken;
	/* Packets that an earlier run had left in the spool. */
	uint64_t recovered;
	/* Packets that the collector has safely stored. */
	uint64_t acknowledged;
	/* Packets that are waiting in memory. It is 0 after fastpkt_shipper_finish(). */
	uint64_t waiting;
	/* Packets that are waiting in the spool. */
	uint64_t spooled;
	/*
	 * Packets that were left out because they belong to the connection of this shipper, or of
	 * another shipper on this host.
	 */
	uint64_t excluded;
	/*
	 * Packets that were dropped because memory was full, or that were still in memory at the
	 * finish.
	 */
	uint64_t drop_memory;
	/* Packets that were damaged in the spool, or deleted from it. */
	uint64_t drop_spool;
	/* Packets that were dropped because they fit in no batch. See fastpkt_batch_add(). */
	uint64_t drop_oversize;
	/*
	 * Bytes that were passed to TCP, including framing, TLS and batches that were sent again.
	 * For Kafka, it counts the values of the messages that were given to librdkafka.
	 */
	uint64_t stream_bytes;
	/* How often the shipper has connected to the collector. */
	uint64_t connections;
	/* 1 if the shipper is connected now. */
	uint32_t connected;
	/* Reserved. It must be zero. */
	uint32_t reserved;
	/* The enum fastpkt_batch_codec of the latest connection, or 0 before the first one. */
	uint32_t codec;
	/* Reserved. It must be zero. */
	uint32_t reserved2;
	/* How often another collector has taken over. A start at a fallback collector counts too.
	 */
	uint64_t collector_changes;
	/*
	 * The collector of the latest connection: 0 for the option collector, and N for
	 * fallback_collectors[N - 1]. It is 0 before the first connection.
	 */
	uint32_t collector_index;
	/* Reserved. It must be zero. */
	uint32_t reserved3;
};

/* A shipper, which is good for one run. */
struct fastpkt_shipper;

/*
 * Creates a shipper, reads its key and looks up the collector's name.
 *
 * A name that cannot be resolved is not an error: the shipper tries it again later. The call can
 * also fail with the errors of open(2).
 *
 * @param options The collector, and where packets may wait.
 * @param shipper Receives the shipper. Free it with fastpkt_shipper_close().
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL An option is invalid. Unless exactly one of key_file and insecure is set, the
 *     reason is FASTPKT_REASON_NO_KEY.
 * @error -ELIBACC The address is Kafka's, and librdkafka is not installed.
 * @error -ENOTSUP The address is Kafka's, and the library was built without Kafka.
 * @error -ENOKEY The key file holds no key. The reason is FASTPKT_REASON_NO_KEY.
 * @error -ENOMEM There is not enough memory.
 * @threads Thread-safe.
 */
int fastpkt_shipper_open(const struct fastpkt_shipper_options *options,
			 struct fastpkt_shipper **shipper, struct fastpkt_error *error);

/*
 * Returns a tcpdump expression that matches the shipper's own connection.
 *
 * Use the expression as the exclude option of a capture, so that the capture does not see the
 * shipper's traffic. The shipper also leaves such packets out itself. In addition, it leaves out
 * the connections of other shippers in its network namespace, which the expression does not match.
 *
 * For Kafka, the shipper reserves 16 TCP ports and connects only from those. So the expression also
 * matches the connections to brokers that are found later. With the XDP backend, also set the
 * capture's option keep_host_reachable.
 *
 * @param shipper The shipper.
 * @return The expression, which belongs to the shipper. It is NULL if the collector's address is
 *     not known yet.
 * @threads Only one thread at a time may use the shipper.
 */
const char *fastpkt_shipper_exclusion(const struct fastpkt_shipper *shipper);

/*
 * Opens the spool, and starts the threads that connect, send and spool.
 *
 * If the call fails, close the shipper. The call can also fail with the errors of mkdir(2) and
 * open(2).
 *
 * @param shipper The shipper.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EALREADY The shipper was started before. A shipper runs only once.
 * @error -EBUSY Another shipper is using the spool.
 * @error -EEXIST The spool holds packets that have another id.
 * @error -EPROTONOSUPPORT A later version of the library wrote the spool.
 * @threads Only one thread at a time may use the shipper.
 */
int fastpkt_shipper_start(struct fastpkt_shipper *shipper, struct fastpkt_error *error);

/*
 * Queues packets to be sent to the collector.
 *
 * If memory is full and the spool has room, the call waits for the disk. It waits at most 250 ms at
 * a time, and at most half of the time overall. With back_pressure, it waits for the collector.
 *
 * If the collector refuses a shipper that it has never accepted, this call fails, and so do all
 * later calls. A shipper that was accepted before sends a notice instead, and reconnects. Without
 * back_pressure, having been accepted in an earlier run with the same spool counts too. With
 * fallback_collectors, the call fails only if every collector refuses.
 *
 * @param shipper The shipper.
 * @param packets The packets, which the shipper copies. Records without data are skipped.
 * @param count The number of packets, which may be 0.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -EKEYREJECTED The collector does not accept the key, or not for this id.
 *     Or a Kafka broker refuses the login, or a certificate is not trusted.
 * @error -EPROTO The other end is not a compatible collector, or only one side uses TLS.
 * @error -ENOENT Kafka has no such topic.
 * @error -EACCES Kafka does not allow this user to write to the topic.
 * @error -EMSGSIZE The topic's limit on messages is too small for a batch.
 * @error -EMEDIUMTYPE The topic is compacted, and so would not keep the batches.
 * @error -EADDRINUSE Another running shipper has the same id.
 * @error -EINVAL The shipper has not been started, or has already finished.
 * @threads Only one thread at a time may use the shipper.
 */
int fastpkt_shipper_write(struct fastpkt_shipper *shipper, const struct fastpkt_packet *packets,
			  unsigned int count, struct fastpkt_error *error);

/*
 * Reports packets that were lost before they reached the shipper.
 *
 * The collector records them as a gap.
 *
 * @param shipper The shipper.
 * @param count The number of packets that were lost since the previous call.
 * @threads Only one thread at a time may use the shipper.
 */
void fastpkt_shipper_note_loss(struct fastpkt_shipper *shipper, uint64_t count);

/*
 * Ends a shipper's run, and waits for the collector to acknowledge the packets.
 *
 * With back_pressure, the call waits without a limit. Otherwise it waits as long as
 * acknowledgements keep arriving. It then writes the remaining packets to the spool.
 *
 * The call can also fail with the errors of fastpkt_shipper_write().
 *
 * @param shipper The shipper.
 * @param error Receives the cause of a failure. May be NULL.
 * @return 0 on success, or a negative errno on failure.
 * @error -ENOTCONN Some packets are neither at the collector nor in the spool.
 * @threads Only one thread at a time may use the shipper.
 */
int fastpkt_shipper_finish(struct fastpkt_shipper *shipper, struct fastpkt_error *error);

/*
 * Makes a shipper stop waiting for the collector.
 *
 * The first call ends back-pressure, and limits the wait in fastpkt_shipper_finish() to 5 s for
 * each collector. A second call ends that wait at once.
 *
 * @param shipper The shipper.
 * @threads Thread-safe, and safe in a signal handler.
 */
void fastpkt_shipper_stop(struct fastpkt_shipper *shipper);

/*
 * Reads the counters of a shipper.
 *
 * @param shipper The shipper.
 * @param stats Receives the counters. Set its struct_size first.
 * @return 0 on success, or a negative errno on failure.
 * @error -EINVAL struct_size is not set.
 * @threads Thread-safe.
 */
int fastpkt_shipper_stats(struct fastpkt_shipper *shipper, struct fastpkt_shipper_stats *stats);

/*
 * Frees a shipper.
 *
 * A shipper that is still running is finished first, without waiting for the collector. Errors are
 * not reported. To see them, call fastpkt_shipper_finish() yourself.
 *
 * @param shipper The shipper, or NULL to do nothing.
 * @threads No other thread may use the shipper during or after the call.
 */
void fastpkt_shipper_close(struct fastpkt_shipper *shipper);

#ifdef __cplusplus
}
#endif

#endif
