/* SPDX-License-Identifier: MIT */
#include "damage.h"

#include <inttypes.h>
#include <stdio.h>

#define KEEP_THE_REST "what comes before is whole, so rewrite the file to keep that"

static const char *const joined_files[] = {
	[CODEC_NONE] = "another",
	[CODEC_GZIP] = "a gzipped",
	[CODEC_ZSTD] = "a zstd-compressed",
	[CODEC_LZ4] = "an lz4-compressed",
};

static const char *offset_kind(const struct input *input)
{
	return input->packed ? "uncompressed offset" : "offset";
}

int fastpkt_damage_ran_out(const struct input *input, int code, struct fastpkt_error *error)
{
	char cause[96] = "its writer was cut off";

	if (code < 0 || (!input_held(input) && !fastpkt_input_is_cut(input)))
		return code;
	if (fastpkt_input_ends_in_zeros(input))
		snprintf(cause, sizeof(cause),
			 "its %s data ends in zero bytes, as after a crash or a power cut",
			 fastpkt_codec_name(fastpkt_input_codec(input)));
	return FAIL(error, -ENOMSG, "%s is truncated in the record at %s %" PRIu64 ": %s; %s",
		    input->name, offset_kind(input), input->offset, cause, KEEP_THE_REST);
}

static enum codec codec_at(const struct input *input, size_t at)
{
	return fastpkt_codec_by_contents(input_bytes(input) + at, input_held(input) - at);
}

int fastpkt_damage_report(const struct input *input, const char *fault, struct fastpkt_error *error)
{
	char appended[96];

	if (codec_at(input, 0)) {
		snprintf(appended, sizeof(appended), "%s file seems to have been appended there",
			 joined_files[codec_at(input, 0)]);
		fault = appended;
	}
	return FAIL(error, -EBADMSG,
		    "%s is damaged at %s %" PRIu64
		    ": %s; get a fresh copy, or rewrite the file to keep what comes before",
		    input->name, offset_kind(input), input->offset, fault);
}

int fastpkt_damage_over_limit(const struct input *input, const char *what,
			      struct fastpkt_error *error)
{
	return FAIL(error, -EMSGSIZE,
		    "%s has %s at %s %" PRIu64
		    ", which is over the limit: it is probably damaged, so get a fresh copy",
		    input->name, what, offset_kind(input), input->offset);
}

/* The other file begins so many bytes into what is held. */
static int report_join(const struct input *input, const char *fault, uint64_t record, size_t at,
		       struct fastpkt_error *error)
{
	enum codec own = fastpkt_input_codec(input);
	uint64_t join = input->offset + at;

	return FAIL(error, -EBADMSG,
		    "%s %s at %s %" PRIu64 ", and %s capture file begins at %" PRIu64
		    ": what comes before is whole; to read the rest, pipe the file through "
		    "`%s%stail -c +%" PRIu64 "`",
		    input->name, fault, offset_kind(input), record,
		    joined_files[codec_at(input, at)], join, own ? fastpkt_codec_name(own) : "",
		    own ? " -dc | " : "", join + 1);
}

static bool has_compressed_file_at(struct input *input, size_t at)
{
	if (input_held(input) < at + CODEC_MAGIC_BYTES)
		fastpkt_input_look_ahead(input, at + CODEC_MAGIC_BYTES);
	if (!codec_at(input, at))
		return false;
	fastpkt_input_look_ahead(input, at + COMPRESSED_START_BYTES);
	return fastpkt_is_compressed_file_start(input_bytes(input) + at, input_held(input) - at);
}

int fastpkt_damage_find_join(struct input *input, size_t size, struct fastpkt_error *error)
{
	for (size_t at = 0; at < size && at < input_held(input); at++) {
		bool is_plain = at && at + FILE_START_BYTES <= input_held(input) &&
				fastpkt_is_file_start(input_bytes(input) + at);

		if (is_plain || has_compressed_file_at(input, at))
			return report_join(input, at ? "has a torn record" : "ends", input->offset,
					   at, error);
	}
	return 0;
}

void fastpkt_damage_begin_zeros(struct input *input, struct zero_run *run, size_t at)
{
	*run = (struct zero_run){ .record = input->offset, .found = true };
	input_take(input, at);
}

/* Returns 1 at a byte that is not zero, or 0 at the end of the input. */
static int skip_zeros(struct input *input, struct zero_run *run, struct fastpkt_error *error)
{
	int code;

	while ((code = input_need(input, 1, error)) > 0) {
		size_t zeros = count_zeros(input_bytes(input), input_held(input));

		run->bytes += zeros;
		input_take(input, zeros);
		if (input_held(input))
			return 1;
		code = fastpkt_input_yield(input, error);
		if (code)
			break;
	}
	return code;
}

int fastpkt_damage_measure_zeros(struct input *input, struct zero_run *run,
				 struct fastpkt_error *error)
{
	int code = skip_zeros(input, run, error);
	bool is_plain;

	if (!code)
		return FAIL(
			error, -ENOMSG,
			"%s ends in %" PRIu64 " zero bytes in place of the record at %s %" PRIu64
			", as after a crash or a power cut: rewrite the file to keep the packets "
			"before that, of which the last may also end in such zeros",
			input->name, run->bytes, offset_kind(input), run->record);
	if (code > 0)
		code = input_need(input, FILE_START_BYTES, error);
	if (code < 0)
		return code;
	is_plain = code && fastpkt_is_file_start(input_bytes(input));
	if (is_plain || has_compressed_file_at(input, 0))
		return report_join(input, "has zero bytes in place of the record", run->record, 0,
				   error);
	return FAIL(error, -EBADMSG,
		    "%s has %" PRIu64 " zero bytes in place of the record at %s %" PRIu64
		    ", and more data after them, as after a crash: rewrite the file to keep what "
		    "comes before, or salvage the rest with `pcapfix`",
		    input->name, run->bytes, offset_kind(input), run->record);
}
