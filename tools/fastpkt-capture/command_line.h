/* SPDX-License-Identifier: MIT */
/* The steps from the command line to the settings. Each returns KEEP_GOING or an exit status. */
#pragma once

#include "settings.h"

enum precision {
	PRECISION_MICRO,
	PRECISION_NANO,
	PRECISION_DEFAULT, /* microseconds in text, and nanoseconds in files */
};

/* Options that the library takes in another form, or not at all. */
struct typed {
	char **words;
	const char *filter_path;
	struct text_list interfaces;
	uint32_t format, codec, precision;
	bool has_format, has_codec, accepted, page_cache, print, version;
};

int command_line_parse(struct settings *settings, struct typed *typed, int argc, char **argv,
		       struct output *output);

/* Refuses options that do not go together. */
int command_line_check(const struct settings *settings, const struct typed *typed,
		       const struct output *output);

/* Sets settings->filter from the words or from -F. */
int command_line_read_filter(struct settings *settings, const struct typed *typed,
			     const struct output *output);
