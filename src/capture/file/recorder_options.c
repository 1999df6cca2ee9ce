/* SPDX-License-Identifier: MIT */
#include "recorder_options.h"
#include "format.h"
#include "hook.h"

#include <fastpkt/reader.h>
#include <stdlib.h>

#define MAX_PERIOD_NS (UINT32_MAX / 4 * NS_PER_S)
#define DEFAULT_WRITE_BUFFER (UINT64_C(64) << 20)
/* Room on the disk is made when records are queued, and for their size before compression. */
#define WRITE_BUFFERS_IN_DISK_LIMIT 16

static int check_options(const struct fastpkt_recorder_options *options,
			 struct fastpkt_error *error)
{
	if (!options->path || !*options->path)
		return FAIL(error, -EINVAL,
			    "no file to write: give a path, or - for standard output");
	if (options->format > FASTPKT_FORMAT_PCAPNG)
		return FAIL(error, -EINVAL, "unknown file format: choose pcap or pcapng");
	if (options->link_type > PCAP_LINK_MASK)
		return FAIL(error, -EINVAL, "no such link type: give a LINKTYPE_ value");
	if (options->period_ns > MAX_PERIOD_NS)
		return FAIL(error, -EINVAL, "the period is decades long: choose a shorter one");
	if (is_standard_output(options) && (rotates(options) || options->hook))
		return FAIL(error, -EINVAL,
			    "standard output cannot be rotated or given to a hook: name a file");
	if (options->max_disk_bytes && !options->file_bytes && !options->period_ns)
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_NEEDS_ROTATION,
			"a limit on disk use deletes rotated files: rotate by size or by "
			"time");
	if (options->max_age_ns && !options->file_bytes && !options->period_ns)
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_NEEDS_ROTATION,
			"a limit on age deletes rotated files: rotate by size or by time");
	if (options->max_disk_bytes && options->max_disk_bytes < options->file_bytes)
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_DISK_LIMIT,
			"the limit on disk use is below the size of one file: raise it, or "
			"lower the file size");
	if (options->write_buffer_bytes > FASTPKT_MAX_WRITE_BUFFER)
		return FAIL(error, -EINVAL,
			    "the write buffer is over 16 GiB: choose a smaller one");
	if ((options->direct_io || options->write_buffer_bytes) && !options->writer_thread)
		return FAIL(
			error, -EINVAL,
			"direct_io and write_buffer_bytes are about the writer thread: set writer_thread");
	return options->hook ? fastpkt_hook_check(options->hook, error) : 0;
}

static bool is_compressor(const char *hook)
{
	static const char *const programs[] = { "gzip", "pigz", "bzip2", "xz", "zstd", "lz4" };
	const char *slash = strrchr(hook, '/');

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		if (!strcmp(slash ? slash + 1 : hook, programs[i]))
			return true;
	return false;
}

void fastpkt_recorder_options_warn(const struct fastpkt_recorder_options *options,
				   const struct file_kind *kind)
{
	if (kind->codec && options->hook && is_compressor(options->hook))
		fastpkt_notify(&options->notifier,
			       "a file that ends in %s is compressed already, and %.200s would "
			       "compress it twice: leave out the ending or that command",
			       fastpkt_codec_ending(kind->codec), options->hook);
	if (options->microseconds && kind->pcapng)
		fastpkt_notify_because(&options->notifier, FASTPKT_REASON_TIME_PRECISION,
				       "microseconds are for pcap: pcapng keeps its finer times");
	if (options->file_count && !options->file_bytes && !options->period_ns)
		fastpkt_notify_because(
			&options->notifier, FASTPKT_REASON_NEEDS_ROTATION,
			"a file count does nothing alone: add a file size or a period");
	if (names_form_ring(options) && options->period_ns && !options->max_disk_bytes &&
	    !options->max_age_ns)
		fastpkt_notify_because(
			&options->notifier, FASTPKT_REASON_DISK_LIMIT,
			"the file count holds within each period only, so disk use has "
			"no bound: set one");
}

static bool keep_string(const char **string)
{
	if (!*string)
		return true;
	*string = strdup(*string);
	return *string != NULL;
}

static void fill_in_defaults(struct fastpkt_recorder_options *options)
{
	if (options->interface && !options->link_type)
		options->link_type = FASTPKT_LINK_ETHERNET;
	options->snaplen = MIN(options->snaplen ?: FASTPKT_MAX_SNAPLEN, FASTPKT_MAX_RECORD);
	if (!rotates(options))
		options->numbered_names = 0;
	if (options->write_buffer_bytes)
		return;
	options->write_buffer_bytes = DEFAULT_WRITE_BUFFER;
	if (options->max_disk_bytes)
		options->write_buffer_bytes =
			MIN(DEFAULT_WRITE_BUFFER,
			    options->max_disk_bytes / WRITE_BUFFERS_IN_DISK_LIMIT);
}

int fastpkt_recorder_options_read(struct fastpkt_recorder_options *ours,
				  const struct fastpkt_recorder_options *theirs,
				  struct fastpkt_error *error)
{
	int code = READ_OPTIONS(ours, theirs, "fastpkt_recorder_options", ours->reserved, error);
	bool kept;

	if (!code)
		code = check_options(ours, error);
	if (code)
		return code;
	fill_in_defaults(ours);
	kept = keep_string(&ours->path);
	kept &= keep_string(&ours->hook);
	kept &= keep_string(&ours->interface);
	kept &= keep_string(&ours->filter);
	if (kept)
		return 0;
	fastpkt_recorder_options_free(ours);
	return FAIL_NO_MEMORY(error);
}

void fastpkt_recorder_options_free(struct fastpkt_recorder_options *options)
{
	free((void *)options->path);
	free((void *)options->hook);
	free((void *)options->interface);
	free((void *)options->filter);
}
