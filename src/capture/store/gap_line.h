/* SPDX-License-Identifier: MIT */
/* A line of a collector's gaps.log, as the collector and a search both read it. */
#pragma once

#include "base/base.h"

#include <fastpkt/store.h>
#include <stdlib.h>
#include <string.h>

#define LOG_NAME "gaps.log"
/* Its lines have the time, the id of a run that ended, and how many packets that run had. */
#define ENDED_LOG_NAME "ended.log"
#define JOURNAL_NAME ".state"
#define GAP_LINE_SIZE 160

struct gap_line {
	uint64_t run, first, count;
	enum fastpkt_gap_cause cause;
};

static inline bool gap_line_parse(const char *line, struct gap_line *gap)
{
	static const enum fastpkt_gap_cause causes[] = { FASTPKT_GAP_DROPPED, FASTPKT_GAP_DIED,
							 FASTPKT_GAP_LOST, FASTPKT_GAP_ELSEWHERE,
							 FASTPKT_GAP_EXPIRED };
	uint64_t *const fields[] = { &gap->run, &gap->first, &gap->count };
	char *at = strchr(line, '\t');

	for (size_t i = 0; at && i < ARRAY_SIZE(fields); i++) {
		*fields[i] = strtoull(at + 1, &at, i ? 10 : 16);
		if (*at != '\t')
			return false;
	}
	for (size_t i = 0; at && i < ARRAY_SIZE(causes); i++) {
		const char *word = fastpkt_gap_cause_name(causes[i]);

		gap->cause = causes[i];
		if (!strncmp(at + 1, word, strlen(word)) && !strcmp(at + 1 + strlen(word), "\n"))
			return true;
	}
	return false;
}

/* Whether the gap runs to the end of its run, wherever that is. */
static inline bool gap_line_is_open_ended(const struct gap_line *gap)
{
	return gap->cause == FASTPKT_GAP_DIED || (!gap->count && gap->cause != FASTPKT_GAP_LOST);
}
