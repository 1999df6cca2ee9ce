/* SPDX-License-Identifier: MIT */
/* The options that choose stored packets. */
#pragma once

#include "options.h"

struct search_settings {
	struct text_list inputs; /* of -r */
	const char *list_path;	 /* of -V */
	const char *from, *to;
	uint32_t exhaustive, no_index;
};

/* clang-format off */
#define SEARCH_OPTIONS(search) \
	{ "from", 0, OPTION_TEXT, &(search)->from, "TIME", \
	  .heading = "Searching files and folders:", \
	  .help = "leave out packets before TIME, such as 10:02, -10m,\n" \
		  "'2027-01-01 10:02' or 2027-01-01T09:02:00Z" }, \
	{ "to", 0, OPTION_TEXT, &(search)->to, "TIME", \
	  .help = "leave out packets from TIME on" }, \
	{ "exhaustive", 0, OPTION_FLAG, &(search)->exhaustive, \
	  .help = "read every file that no index describes yet" }, \
	{ "no-index", 0, OPTION_FLAG, &(search)->no_index, \
	  .help = "neither use nor write the folders' indexes" }
/* clang-format on */

/* A name for what is read, or NULL for a live capture. */
const char *search_input_name(const struct search_settings *settings);

/* Whether there is more to do than to read one file. */
bool search_is_needed(const struct search_settings *settings);

/* Returns KEEP_GOING, or the status to exit with. */
int search_check(const struct search_settings *settings, uint32_t interfaces,
		 const struct output *output);
