/* SPDX-License-Identifier: MIT */
/* The filter expression, from the command line or from a file. */
#include "command_line.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_FILTER_BYTES (1 << 20)

/* As tcpdump reads it: # starts a comment. An editor's byte order mark is no part of it. */
static void clean_filter_file(char *text, size_t len)
{
	bool in_comment = false;

	if (!strncmp(text, "\xef\xbb\xbf", 3))
		memset(text, ' ', 3);
	for (size_t i = 0; i < len; i++) {
		in_comment = text[i] == '#' || (in_comment && text[i] != '\n' && text[i] != '\r');
		if (in_comment || text[i] == '\r')
			text[i] = ' ';
	}
}

/* No filter starts with a file's name or a time of day, so such a word was meant for an option. */
static int refuse_stray_word(const struct settings *settings, const char *word,
			     const struct output *output)
{
	if (settings->capture.path && strpbrk(word, "./") && !access(word, F_OK))
		return output_error(
			output, STATUS_USAGE,
			"'%.200s' is a file, not a filter: give -r before each file, or give their folder",
			word);
	if ((settings->search.from || settings->search.to) && strchr(word, ':') &&
	    !word[strspn(word, "0123456789:.")])
		return output_error(
			output, STATUS_USAGE,
			"'%.40s' is a time, not a filter: put quotes around a date and its time, as in --from '2027-01-01 10:02'",
			word);
	return KEEP_GOING;
}

int command_line_read_filter(struct settings *settings, const struct typed *typed,
			     const struct output *output)
{
	size_t len = 0;
	FILE *joined;

	if (typed->filter_path && *typed->words)
		return output_error(output, STATUS_USAGE,
				    "there is a filter both in -F and as '%.80s': give one",
				    *typed->words);
	if (typed->filter_path) {
		settings->filter = read_small_file(typed->filter_path, MAX_FILTER_BYTES, &len);
		if (!settings->filter)
			return output_error(
				output, STATUS_FAILED,
				"-F '%.200s': %s. Give a text file that holds the filter",
				typed->filter_path, strerror(errno));
		if (len > MAX_FILTER_BYTES || strlen(settings->filter) != len)
			return output_error(
				output, STATUS_USAGE,
				"-F '%.200s' is over 1 MiB, or is UTF-16 or binary: save the filter as UTF-8",
				typed->filter_path);
		clean_filter_file(settings->filter, len);
		return KEEP_GOING;
	}
	if (*typed->words && refuse_stray_word(settings, *typed->words, output) != KEEP_GOING)
		return STATUS_USAGE;
	joined = open_memstream(&settings->filter, &len);
	for (char **word = typed->words; joined && *word; word++)
		fprintf(joined, "%s%s", word == typed->words ? "" : " ", *word);
	return joined && !fclose(joined)
		       ? KEEP_GOING
		       : output_error(output, STATUS_FAILED, "out of memory: free some");
}
