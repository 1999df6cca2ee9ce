/* SPDX-License-Identifier: MIT */
/* Checks a capture's options, and opens its source. */
#include "capture/source/source.h"

#include <inttypes.h>

static int check_input(const struct fastpkt_capture_options *options, struct fastpkt_error *error)
{
	size_t count = 0;

	if (!!options->interface + !!options->interfaces + !!options->path + !!options->store != 1)
		return FAIL(error, -EINVAL, "give either an interface or a file to read");
	while (options->interfaces && options->interfaces[count])
		count++;
	if (options->interfaces && (!count || count > FASTPKT_MAX_CAPTURE_INTERFACES))
		return FAIL(error, -EINVAL, "%zu interfaces are listed: give 1 to %d, or \"any\"",
			    count, FASTPKT_MAX_CAPTURE_INTERFACES);
	if (count > 1 && options->threads > 1)
		return FAIL(
			error, -EINVAL,
			"one thread merges the packets of several interfaces: give no number of threads, "
			"or capture each interface by itself");
	if (reads_files(options) && (options->link_name || options->timestamp_type))
		return FAIL(error, -EINVAL,
			    "a file has its own link type and timestamps: choose neither");
	return 0;
}

static int check_options(const struct fastpkt_capture_options *options, struct fastpkt_error *error)
{
	if (options->backend > FASTPKT_BACKEND_XDP || options->direction > FASTPKT_DIRECTION_OUT)
		return FAIL(error, -EINVAL,
			    "backend %u or direction %u is unknown: use enum fastpkt_backend and "
			    "fastpkt_direction",
			    options->backend, options->direction);
	if (reads_files(options) &&
	    (options->backend || options->threads > 1 || options->direction))
		return FAIL(
			error, -EINVAL,
			"a file is read as it is, by one thread: give no backend, threads or direction");
	if (options->threads > FASTPKT_MAX_CAPTURE_THREADS)
		return FAIL(error, -EINVAL, "%u threads are too many: use 1 to %d",
			    options->threads, FASTPKT_MAX_CAPTURE_THREADS);
	if (options->snaplen > FASTPKT_MAX_SNAPLEN)
		return FAIL(error, -EINVAL, "a snapshot length of %u is too long: use at most %d",
			    options->snaplen, FASTPKT_MAX_SNAPLEN);
	if (options->buffer_bytes > FASTPKT_MAX_CAPTURE_BUFFER)
		return FAIL(error, -EINVAL,
			    "a buffer of %" PRIu64 " KiB is too large: use at most %" PRIu64,
			    options->buffer_bytes / 1024, FASTPKT_MAX_CAPTURE_BUFFER / 1024);
	return 0;
}

int fastpkt_capture_open(const struct fastpkt_capture_options *given,
			 struct fastpkt_capture **opened, struct fastpkt_error *error)
{
	struct fastpkt_capture_options options;
	int result;

	*opened = NULL;
	result = READ_OPTIONS(&options, given, "fastpkt_capture_options", options.reserved | options.reserved2, error)
			 ?: check_input(&options, error) ?: check_options(&options, error);
	if (result)
		return result;
	if (options.interfaces && !options.interfaces[1]) {
		options.interface = *options.interfaces;
		options.interfaces = NULL;
	}
	return fastpkt_capture_make(&options, options.interfaces ? &fastpkt_source_group : NULL,
				    false, opened, error);
}

void fastpkt_capture_close(struct fastpkt_capture *capture)
{
	if (capture && !pool_is_inherited(&capture->pool))
		fastpkt_capture_free(capture);
}

int fastpkt_capture_info(const struct fastpkt_capture *capture, struct fastpkt_capture_info *info)
{
	return fastpkt_sized_write(info, &capture->info, sizeof(capture->info));
}
