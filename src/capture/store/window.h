/* SPDX-License-Identifier: MIT */
/* Turning the times that people type into a window. */
#pragma once

#include "outline.h"

#include <time.h>

enum time_form {
	TIME_ABSENT,
	TIME_EXACT,
	TIME_LOCAL, /* a date and a time in the local zone */
	TIME_BARE,  /* a local time of some day */
};

struct typed_time {
	const char *text;
	enum time_form form;
	struct tm clock;
	uint64_t ns; /* since 1970 if the time is exact, or else the fraction of its second */
};

/* The text may be NULL. */
int fastpkt_window_parse(const char *text, uint64_t now_ns, struct typed_time *time,
			 struct fastpkt_error *error);

/* The store's extent is needed only for a bare time, and may be empty. `to` is left out. */
int fastpkt_window_choose(const struct typed_time *from, const struct typed_time *to,
			  uint64_t now_ns, struct period extent, struct period *window,
			  struct fastpkt_error *error);

/* Gives a notice if the chosen window suggests that its two ends were typed in the wrong order. */
void fastpkt_window_tell_swap(const struct fastpkt_notifier *notifier,
			      const struct typed_time *from, const struct typed_time *to,
			      struct period window);

/* For a window without packets: gives a notice if it lies before or after all the files. */
void fastpkt_window_tell_extent(const struct fastpkt_notifier *notifier, struct period window,
				struct period extent);
