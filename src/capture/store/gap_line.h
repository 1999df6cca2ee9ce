/* SPDX-License-Identifier: MIT */
/* A line of a collector's gaps.log, as the collector and a search both read it. */
#pragma once

#include "base/base.h"

#include <fastpkt/store.h>
#include <stdlib.h>
#include <string.h>

#define LOG_NAME "gaps.log"
#define JOURNAL_NAME ".state"
#define GAP_LINE_SIZE 160

struct gap_line {
	uint64_t run, first, count;
	enum fastpkt_gap_cause cause;
};

static inline bool gap_line_parse(const char *line, struct gap_line *gap)
{
	uint64_t *const fields[] = { &gap->run, &gap->first, &gap->count };
	char *at = strchr(line, '\t');

	for (size_t i = 0; at && i < ARRAY_SIZE(fields); i++) {
		*fields[i] = strtoull(at + 1, &at, i ? 10 : 16);
		if (*at != '\t')
			return false;
	}
	if (!at)
		return false;
	if (!strcmp(at, "\tdied\n"))
		gap->cause = FASTPKT_GAP_DIED;
	else
		gap->cause = strcmp(at, "\tlost\n") != 0 ? FASTPKT_GAP_DROPPED : FASTPKT_GAP_LOST;
	return gap->cause != FASTPKT_GAP_DROPPED || !strcmp(at, "\tdropped\n");
}
