/* SPDX-License-Identifier: MIT */
/* Error messages, reasons for errors, and notices. */
#ifndef FASTPKT_ERROR_H
#define FASTPKT_ERROR_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The size of a buffer for a message, in bytes. Longer messages are truncated. */
#define FASTPKT_MESSAGE_SIZE 512

/* The description of a failure. Only a call that fails writes to this struct. */
struct fastpkt_error {
	/* The negative errno that the call returned. */
	int32_t code;
	/* The cause and the remedy, as text without control characters. */
	char message[FASTPKT_MESSAGE_SIZE];
};

/*
 * A more precise cause than the errno gives. Use it to act on a failure, or to add advice of your
 * own. Later releases may add reasons, and may give a reason to a failure that has none today.
 */
enum fastpkt_reason {
	/* The errno says all that is known. */
	FASTPKT_REASON_NONE,
	/* A borrowed port does not suit the sender or the sink. */
	FASTPKT_REASON_WRONG_PORT,
	/* Another sender or sink has borrowed the port. */
	FASTPKT_REASON_PORT_IN_USE,
	/* Frames are still waiting in a TX ring. */
	FASTPKT_REASON_FRAMES_STUCK,
	/* No frame came back from the echo server. */
	FASTPKT_REASON_NO_ECHO,
	/* A BPF object has several XDP programs and none was named, or it lacks the named one. */
	FASTPKT_REASON_PROGRAM_NOT_CHOSEN,
	/* A filter uses `inbound` or `outbound`. */
	FASTPKT_REASON_DIRECTION_IN_FILTER,
	/* A replay cannot send packets that have damaged headers. */
	FASTPKT_REASON_MALFORMED_PACKETS,
	/* A file's name does not match the format that is written. */
	FASTPKT_REASON_FILE_FORMAT,
	/* A file's name ends in the suffix of a compression that the library does not write. */
	FASTPKT_REASON_FILE_COMPRESSION,
	/* The file's format ignores the microseconds option. */
	FASTPKT_REASON_TIME_PRECISION,
	/* An option works only together with file_bytes or period_ns. */
	FASTPKT_REASON_NEEDS_ROTATION,
	/* period_ns is too short to repeat the decryption secrets in each file. */
	FASTPKT_REASON_ROTATION_TOO_FREQUENT,
	/* max_disk_bytes is too low, or it is needed and was not set. */
	FASTPKT_REASON_DISK_LIMIT,
	/* No key file was given, or the file holds no key. */
	FASTPKT_REASON_NO_KEY,
	/* A routing rule rejects the flow's source address, protocol or ports. */
	FASTPKT_REASON_ROUTING_RULE,
	/* A replay waits long for its next packet, because of a gap in the file. */
	FASTPKT_REASON_LONG_GAP,
	/* A replay that was asked for new flows has to repeat some. */
	FASTPKT_REASON_FLOWS_REPEAT,
	/* Another client is using the server. */
	FASTPKT_REASON_SERVER_BUSY,
	/* The test is faster or longer than the server allows. */
	FASTPKT_REASON_SERVER_LIMIT,
	/* The server would have to send to an address that it does not allow. */
	FASTPKT_REASON_NOT_ALLOWED,
	/* No server accepts the control connection. */
	FASTPKT_REASON_NO_SERVER,
	/* A BPF map is declared without a size, and was given none. */
	FASTPKT_REASON_MAP_WITHOUT_SIZE,
	/* A BPF map has no room for the entries that it was given. */
	FASTPKT_REASON_MAP_TOO_SMALL,
	/* A load test's program, or one of its maps, is in use outside the lab. */
	FASTPKT_REASON_PROGRAM_IN_USE,
	/* A load test's loader is not known to be ready. */
	FASTPKT_REASON_LOADER_NOT_READY,
	/* A connection to Kafka would have no verified TLS, and the insecure option is not set. */
	FASTPKT_REASON_KAFKA_WITHOUT_TLS,
};

/*
 * Returns the reason for an error.
 *
 * @param error An error that a failed call has written.
 * @return A value of enum fastpkt_reason. FASTPKT_REASON_NONE means that the errno says all that is
 *     known.
 * @threads Thread-safe.
 */
uint32_t fastpkt_error_reason(const struct fastpkt_error *error);

/*
 * Returns the reason for a notice.
 *
 * Call this function from within the notify callback of a struct fastpkt_notifier.
 *
 * @param message The same pointer that the callback was given. A copy of the text does not carry
 *     the reason.
 * @return A value of enum fastpkt_reason, or FASTPKT_REASON_NONE if the notice has no reason.
 * @threads Thread-safe.
 */
uint32_t fastpkt_notice_reason(const char *message);

/*
 * Returns the name of a reason, for logs and scripts.
 *
 * @param reason A value of enum fastpkt_reason.
 * @return A static string: the value's name in lower case and without its prefix, such as
 *     "port_in_use". It is NULL for FASTPKT_REASON_NONE and for an unknown value.
 * @threads Thread-safe.
 */
const char *fastpkt_reason_name(uint32_t reason);

/*
 * A callback for notices. A notice is a message that is not an error, for example that the library
 * is waiting for a link or has changed a setting of a NIC.
 *
 * The callback runs on the calling thread, during the call that the notifier was passed to, unless
 * the notifier's field says otherwise. The library may hold its locks while the callback runs. So
 * the callback must call no function on that handle, except the handle's stop function.
 */
struct fastpkt_notifier {
	/* Is called with each notice. The message is valid until notify returns. May be NULL. */
	void (*notify)(void *context, const char *message);
	/* Is passed to notify unchanged. */
	void *context;
};

#ifdef __cplusplus
}
#endif

#endif
