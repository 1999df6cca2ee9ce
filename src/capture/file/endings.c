/* SPDX-License-Identifier: MIT */
#include "endings.h"

#include <string.h>

/* The program, if any, is one that can be a hook as it is. */
static const struct compression {
	const char *ending;
	const char *program;
} compressions[] = {
	{ ".zst", "zstd" },  { ".zstd", "zstd" }, { ".xz", "xz" },	 { ".lzma", "lzma" },
	{ ".bz2", "bzip2" }, { ".bz", "bzip2" },  { ".bzip2", "bzip2" }, { ".lz", "lzip" },
	{ ".lzo", "lzop" },  { ".br", "brotli" }, { ".gz", "gzip" },	 { ".gzip", "gzip" },
	{ ".lz4", NULL },    { ".z", NULL },	  { ".sz", NULL },	 { ".snappy", NULL },
	{ ".zip", NULL },    { ".7z", NULL },	  { ".rar", NULL },	 { ".tar", NULL },
	{ ".tgz", NULL },    { ".txz", NULL },	  { ".tzst", NULL },	 { ".tbz2", NULL },
};

static const char *const other_formats[] = {
	".ntar",   ".pcap-ng", ".erf", ".snoop", ".etl",  ".blf",  ".5vw", ".json",    ".jsonl",
	".ndjson", ".csv",     ".tsv", ".xml",	 ".pdml", ".psml", ".har", ".parquet",
};

/* Removes the ending from the length, if the name has it. */
static bool strip_ending(const char *name, size_t *length, const char *ending)
{
	size_t size = strlen(ending);

	if (*length < size || strncasecmp(name + *length - size, ending, size) != 0)
		return false;
	*length -= size;
	return true;
}

static int refuse_compression(const char *name, size_t length, struct fastpkt_error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(compressions); i++) {
		const struct compression *promised = &compressions[i];

		if (strip_ending(name, &length, promised->ending))
			return FAIL_BECAUSE(
				error, -EINVAL, FASTPKT_REASON_FILE_COMPRESSION,
				"cannot write %.200s: files are compressed once, as .zst, .lz4 or .gz, "
				"so the ending %s is refused. Use one of those endings alone, or "
				"compress each finished file with a hook that runs %s",
				name, promised->ending,
				promised->program ? promised->program : "a compressor");
	}
	return 0;
}

static int refuse_format(const char *name, size_t length, struct fastpkt_error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(other_formats); i++)
		if (strip_ending(name, &length, other_formats[i]))
			return FAIL_BECAUSE(
				error, -EINVAL, FASTPKT_REASON_FILE_FORMAT,
				"cannot write %.200s: the ending %s names no format that is "
				"written. End the name in .pcap or .pcapng, or choose one of "
				"those formats for this name",
				name, other_formats[i]);
	return 0;
}

/* Names such as f.pcapng.%H and f.pcap.gz.part, whose last ending hides the telling one. */
static void warn_of_hidden_endings(const struct fastpkt_recorder_options *options,
				   const struct file_kind *kind)
{
	const char *slash = strrchr(options->path, '/'), *name = slash ? slash : options->path;

	if (!kind->pcapng && options->format == FASTPKT_FORMAT_BY_NAME &&
	    strcasestr(name, ".pcapng"))
		fastpkt_notify_because(
			&options->notifier, FASTPKT_REASON_FILE_FORMAT,
			"%.200s is written as pcap, because it does not end in .pcapng: move "
			"that to the end, or choose the format",
			options->path);
	/* Earlier in a name, these letters are more likely a bridge's or a domain's. */
	name = strcasestr(name, ".pcap");
	for (size_t i = 0; name && !kind->codec && i < ARRAY_SIZE(compressions); i++) {
		const char *ending = compressions[i].ending, *found = strcasestr(name, ending);

		if (found && strchr(".-_%0123456789", found[strlen(ending)])) {
			fastpkt_notify(
				&options->notifier,
				"%.200s is not compressed, because it does not end in .zst, .lz4 or .gz",
				options->path);
			return;
		}
	}
}

int fastpkt_endings_choose(const struct fastpkt_recorder_options *options, struct file_kind *kind,
			   struct fastpkt_error *error)
{
	bool by_name = options->format == FASTPKT_FORMAT_BY_NAME;
	const char *name = options->path;
	size_t length = strlen(name);
	int code;

	kind->codec = fastpkt_codec_by_ending(name, &length);
	code = refuse_compression(name, length, error);
	if (!code && by_name)
		code = refuse_format(name, length, error);
	if (code)
		return code;
	kind->pcapng = by_name ? strip_ending(name, &length, ".pcapng")
			       : options->format == FASTPKT_FORMAT_PCAPNG;
	warn_of_hidden_endings(options, kind);
	return 0;
}
