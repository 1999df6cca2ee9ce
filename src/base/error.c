/* SPDX-License-Identifier: MIT */
/* Errors and notices, and their reasons. */
#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void write_message(char message[FASTPKT_MESSAGE_SIZE],
								enum fastpkt_reason reason,
								const char *format,
								va_list arguments)
{
	vsnprintf(message, REASON_AT, format, arguments);
	message_set_reason(message, reason);
	/* Messages quote the caller's text, which must not steer a terminal. */
	for (char *c = message; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
}

void fastpkt_error_set_because(struct fastpkt_error *error, int code, enum fastpkt_reason reason,
			       const char *format, ...)
{
	va_list arguments;

	if (!error)
		return;
	error->code = code;
	va_start(arguments, format);
	write_message(error->message, reason, format, arguments);
	va_end(arguments);
}

void fastpkt_notify_because(const struct fastpkt_notifier *notifier, enum fastpkt_reason reason,
			    const char *format, ...)
{
	char message[FASTPKT_MESSAGE_SIZE];
	va_list arguments;

	if (!notifier->notify)
		return;
	va_start(arguments, format);
	write_message(message, reason, format, arguments);
	va_end(arguments);
	notifier->notify(notifier->context, message);
}

uint32_t fastpkt_error_reason(const struct fastpkt_error *error)
{
	return message_reason(error->message);
}

uint32_t fastpkt_notice_reason(const char *message)
{
	return message_reason(message);
}

const char *fastpkt_strerror(int code)
{
	const char *text = strerrordesc_np(-code);

	return text ? text : "Unknown error";
}

const char *fastpkt_reason_name(uint32_t reason)
{
	static const char *const names[] = {
		[FASTPKT_REASON_WRONG_PORT] = "wrong_port",
		[FASTPKT_REASON_PORT_IN_USE] = "port_in_use",
		[FASTPKT_REASON_FRAMES_STUCK] = "frames_stuck",
		[FASTPKT_REASON_NO_ECHO] = "no_echo",
		[FASTPKT_REASON_PROGRAM_NOT_CHOSEN] = "program_not_chosen",
		[FASTPKT_REASON_DIRECTION_IN_FILTER] = "direction_in_filter",
		[FASTPKT_REASON_MALFORMED_PACKETS] = "malformed_packets",
		[FASTPKT_REASON_FILE_FORMAT] = "file_format",
		[FASTPKT_REASON_FILE_COMPRESSION] = "file_compression",
		[FASTPKT_REASON_TIME_PRECISION] = "time_precision",
		[FASTPKT_REASON_NEEDS_ROTATION] = "needs_rotation",
		[FASTPKT_REASON_ROTATION_TOO_FREQUENT] = "rotation_too_frequent",
		[FASTPKT_REASON_DISK_LIMIT] = "disk_limit",
		[FASTPKT_REASON_NO_KEY] = "no_key",
		[FASTPKT_REASON_ROUTING_RULE] = "routing_rule",
		[FASTPKT_REASON_LONG_GAP] = "long_gap",
		[FASTPKT_REASON_FLOWS_REPEAT] = "flows_repeat",
		[FASTPKT_REASON_SERVER_BUSY] = "server_busy",
		[FASTPKT_REASON_SERVER_LIMIT] = "server_limit",
		[FASTPKT_REASON_NOT_ALLOWED] = "not_allowed",
		[FASTPKT_REASON_NO_SERVER] = "no_server",
		[FASTPKT_REASON_MAP_WITHOUT_SIZE] = "map_without_size",
		[FASTPKT_REASON_MAP_TOO_SMALL] = "map_too_small",
		[FASTPKT_REASON_PROGRAM_IN_USE] = "program_in_use",
		[FASTPKT_REASON_LOADER_NOT_READY] = "loader_not_ready",
		[FASTPKT_REASON_KAFKA_WITHOUT_TLS] = "kafka_without_tls",
	};

	return reason < ARRAY_SIZE(names) ? names[reason] : NULL;
}
