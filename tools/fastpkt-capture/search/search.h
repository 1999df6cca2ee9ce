/* SPDX-License-Identifier: MIT */
/* Reading folders, several files or a window of time. */
#pragma once

#include "settings.h"

struct search {
	struct fastpkt_store *store; /* NULL for a live capture, and for one whole file */
	uint64_t gaps;
};

/* Also fits the outputs' settings to what it finds. Returns KEEP_GOING or an exit status. */
int search_open(struct search *search, struct settings *settings, const struct output *output);

/* Whether writing to the path would destroy one of the inputs. */
bool search_reads(const struct search *search, const char *path);
void search_close(struct search *search);

/* Says what is read, and which window was chosen. */
void search_announce(const struct search *search, const struct fastpkt_capture_info *capture);

/* Tells of the gaps. Returns the status, unless that fails. */
int search_finish(struct search *search, const struct output *output, int status);
json_t *search_summary(const struct search *search);
