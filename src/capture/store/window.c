/* SPDX-License-Identifier: MIT */
#include "window.h"

#include <ctype.h>
#include <fastpkt/units.h>
#include <stdio.h>

#define S_PER_DAY 86400
#define LAST_YEAR 2500 /* nanoseconds in 64 bits reach a little further */

static bool take_number(const char **text, int digits, int most, int *number)
{
	*number = 0;
	for (; digits; digits--, (*text)++) {
		if (!isdigit((unsigned char)**text))
			return false;
		*number = *number * 10 + (**text - '0');
	}
	return *number <= most;
}

static bool take(const char **text, const char *choices)
{
	bool is_there = **text && strchr(choices, **text);

	*text += is_there;
	return is_there;
}

static bool take_fraction(const char **text, uint64_t *ns)
{
	if (!take(text, "."))
		return true;
	if (!isdigit((unsigned char)**text))
		return false;
	for (uint64_t unit = NS_PER_S / 10; isdigit((unsigned char)**text); unit /= 10)
		*ns += (uint64_t)(*(*text)++ - '0') * unit;
	return true;
}

static bool take_date(const char **text, struct tm *clock)
{
	struct tm normal;

	if (!take_number(text, 4, LAST_YEAR, &clock->tm_year) || !take(text, "-") ||
	    !take_number(text, 2, 12, &clock->tm_mon) || !take(text, "-") ||
	    !take_number(text, 2, 31, &clock->tm_mday))
		return false;
	clock->tm_year -= 1900;
	clock->tm_mon--;
	normal = *clock;
	timegm(&normal);
	return normal.tm_mon == clock->tm_mon && normal.tm_mday == clock->tm_mday;
}

static bool take_clock(const char **text, struct typed_time *time)
{
	struct tm *clock = &time->clock;

	if (!**text || !take_number(text, (*text)[1] == ':' ? 1 : 2, 23, &clock->tm_hour) ||
	    !take(text, ":") || !take_number(text, 2, 59, &clock->tm_min))
		return false;
	if (!take(text, ":"))
		return true;
	if (!take_number(text, 2, 60, &clock->tm_sec) || !take_fraction(text, &time->ns))
		return false;
	/* Packets' timestamps have no leap seconds. */
	if (clock->tm_sec == 60) {
		clock->tm_sec--;
		time->ns = NS_PER_S;
	}
	return true;
}

static uint64_t to_ns(time_t seconds, uint64_t fraction_ns)
{
	return seconds < 0 ? 0 : (uint64_t)seconds * NS_PER_S + fraction_ns;
}

static bool take_zone(const char **text, struct typed_time *time)
{
	int hours = 0, minutes = 0, sign;

	take(text, " ");
	sign = **text == '-' ? -1 : 1;
	if (!take(text, "Zz")) {
		if (!take(text, "+-") || !take_number(text, 2, 23, &hours))
			return false;
		if ((take(text, ":") || **text) && !take_number(text, 2, 59, &minutes))
			return false;
	}
	time->ns =
		to_ns(timegm(&time->clock) - (time_t)sign * (hours * 60 + minutes) * 60, time->ns);
	time->form = TIME_EXACT;
	return true;
}

static bool take_epoch(const char **text, struct typed_time *time)
{
	const char *start = *text;
	uint64_t seconds = 0;

	while (isdigit((unsigned char)**text) && seconds < UINT64_MAX / NS_PER_S)
		seconds = seconds * 10 + (uint64_t)(*(*text)++ - '0');
	time->ns = seconds * NS_PER_S;
	return *text > start && seconds < UINT64_MAX / NS_PER_S && take_fraction(text, &time->ns);
}

static bool parse(const char *text, uint64_t now_ns, struct typed_time *time)
{
	time->form = TIME_EXACT;
	if (!strcmp(text, "now")) {
		time->ns = now_ns;
		return true;
	}
	if (take(&text, "-")) {
		bool is_valid = !fastpkt_duration_parse(text, &time->ns, NULL);

		time->ns = subtract_or_zero(now_ns, time->ns);
		return is_valid;
	}
	if (take(&text, "@"))
		return take_epoch(&text, time) && !*text;
	time->form = strspn(text, "0123456789") == 4 ? TIME_LOCAL : TIME_BARE;
	if (time->form == TIME_BARE)
		return take_clock(&text, time) && !*text;
	if (!take_date(&text, &time->clock))
		return false;
	return !*text || (take(&text, "Tt ") && take_clock(&text, time) &&
			  (!*text || (take_zone(&text, time) && !*text)));
}

/* Names the mistakes that a list of the forms would not show. */
static const char *likely_mistake(const char *text)
{
	int year, month, day;
	const char *at = text;
	struct tm date = { 0 };
	uint64_t ns;

	if (*text && !text[strspn(text, "0123456789.")])
		return "put @ before seconds since 1970";
	if (*text == '@' && strspn(text + 1, "0123456789") > 10)
		return "after @, give seconds, not a smaller unit";
	if (!fastpkt_duration_parse(text, &ns, NULL))
		return "put - before a time that is counted back from now";
	if (take_number(&at, 4, LAST_YEAR, &year) && take(&at, "-") &&
	    take_number(&at, 2, 99, &month) && take(&at, "-") && take_number(&at, 2, 99, &day) &&
	    !take_date(&text, &date))
		return "the calendar has no such day";
	return NULL;
}

int fastpkt_window_parse(const char *text, uint64_t now_ns, struct typed_time *time,
			 struct fastpkt_error *error)
{
	*time = (struct typed_time){ .text = text };
	if (!text || parse(text, now_ns, time))
		return 0;
	if (likely_mistake(text))
		return FAIL(error, -EINVAL, "'%.80s' is not a time: %s", text,
			    likely_mistake(text));
	return FAIL(error, -EINVAL,
		    "'%.80s' is not a time: write it as 10:02, 10:02:30.5, '2027-01-01 10:02', "
		    "2027-01-01T10:02:00Z, -10m, now, or @ and the seconds since 1970",
		    text);
}

static struct tm local_clock(time_t seconds)
{
	struct tm clock = { 0 };

	localtime_r(&seconds, &clock);
	return clock;
}

/* Days since 1970 in the local calendar. */
static int64_t local_day(uint64_t ns)
{
	time_t seconds = (time_t)(ns / NS_PER_S);

	return (seconds + local_clock(seconds).tm_gmtoff) / S_PER_DAY;
}

/*
 * When the local clock shows the time on that day: the first and the last time that it does. If
 * the clock skips the time, this gives what the offsets before and after the change would mean.
 */
static struct period occurrence(const struct typed_time *time, int64_t day, bool *exists)
{
	const struct tm *clock = &time->clock;
	time_t shown = day * S_PER_DAY + ((time_t)clock->tm_hour * 60 + clock->tm_min) * 60 +
		       clock->tm_sec;
	struct period found = NO_TIME, guessed = NO_TIME;

	for (time_t near = shown - S_PER_DAY; near <= shown + S_PER_DAY; near += S_PER_DAY) {
		long offset = local_clock(near).tm_gmtoff;
		uint64_t ns = to_ns(shown - offset, time->ns);

		guessed = periods_join(guessed, (struct period){ ns, ns });
		if (local_clock(shown - offset).tm_gmtoff == offset)
			found = periods_join(found, (struct period){ ns, ns });
	}
	if (exists)
		*exists = found.earliest_ns <= found.latest_ns;
	return found.earliest_ns <= found.latest_ns ? found : guessed;
}

static int64_t last_day_until(const struct typed_time *time, uint64_t ns)
{
	int64_t day = local_day(ns);

	return occurrence(time, day, NULL).earliest_ns <= ns ? day : day - 1;
}

static int64_t first_day_from(const struct typed_time *time, uint64_t ns)
{
	int64_t day = local_day(ns);

	return occurrence(time, day, NULL).latest_ns >= ns ? day : day + 1;
}

/* docs/searching.md gives this rule. */
static int64_t day_in_store(const struct typed_time *time, uint64_t now_ns, struct period extent)
{
	int64_t today = local_day(now_ns), day;
	uint64_t newest_ns, before_ns, after_ns;

	if (extent.earliest_ns > extent.latest_ns)
		return last_day_until(time, now_ns);
	/* One host whose clock is far ahead must not take the search with it. */
	newest_ns = extent.earliest_ns <= now_ns ? MIN(extent.latest_ns, now_ns) : extent.latest_ns;
	if (local_day(newest_ns) == today && last_day_until(time, now_ns) == today)
		return today;
	day = last_day_until(time, newest_ns);
	before_ns = subtract_or_zero(extent.earliest_ns, occurrence(time, day, NULL).latest_ns);
	after_ns = subtract_or_zero(occurrence(time, day + 1, NULL).earliest_ns, newest_ns);
	return day >= 0 && before_ns <= after_ns ? day : day + 1;
}

static int resolve(const struct typed_time *time, int64_t bare_day, struct period *when,
		   struct fastpkt_error *error)
{
	struct tm date = time->clock;
	bool exists = true;

	if (time->form == TIME_ABSENT)
		*when = ANY_TIME;
	else if (time->form == TIME_EXACT)
		*when = (struct period){ time->ns, time->ns };
	else
		*when = occurrence(time,
				   time->form == TIME_BARE ? bare_day : timegm(&date) / S_PER_DAY,
				   &exists);
	if (exists)
		return 0;
	return FAIL(
		error, -EINVAL,
		"the local clock skipped '%.80s' when it was put forward that day: give another "
		"time, or a date with an offset, such as 2027-03-28T02:30+01:00",
		time->text);
}

static const char *local_text(uint64_t ns, char text[static 40])
{
	struct tm clock = local_clock((time_t)(ns / NS_PER_S));

	return strftime(text, 40, "%F %T %z", &clock) ? text : "";
}

void fastpkt_window_tell_extent(const struct fastpkt_notifier *notifier, struct period window,
				struct period extent)
{
	char text[40];

	if (extent.earliest_ns > extent.latest_ns)
		return;
	if (window.latest_ns < extent.earliest_ns)
		fastpkt_notify(notifier, "the window ends before the files begin, at %s",
			       local_text(extent.earliest_ns, text));
	else if (window.earliest_ns > extent.latest_ns)
		fastpkt_notify(notifier, "the window starts after the files end, at %s",
			       local_text(extent.latest_ns, text));
}

void fastpkt_window_tell_swap(const struct fastpkt_notifier *notifier,
			      const struct typed_time *from, const struct typed_time *to,
			      struct period window)
{
	if (from->form == TIME_BARE && to->form == TIME_BARE &&
	    local_day(window.earliest_ns) != local_day(window.latest_ns) &&
	    window.latest_ns - window.earliest_ns > S_PER_DAY / 2 * NS_PER_S)
		fastpkt_notify(
			notifier,
			"the window runs from %.40s to %.40s of the next day: if you meant the "
			"time between them, swap the two",
			from->text, to->text);
}

/* A time that the clock shows twice starts a window at the first, and ends one at the second. */
int fastpkt_window_choose(const struct typed_time *from, const struct typed_time *to,
			  uint64_t now_ns, struct period extent, struct period *window,
			  struct fastpkt_error *error)
{
	bool end_is_dated = to->form == TIME_EXACT || to->form == TIME_LOCAL;
	struct period start, end = ANY_TIME;
	char texts[2][40];
	int result;

	tzset();
	result = end_is_dated ? resolve(to, 0, &end, error) : 0;
	result = result
			 ?: resolve(from,
				    end_is_dated ? last_day_until(from, end.latest_ns)
						 : day_in_store(from, now_ns, extent),
				    &start, error);
	if (!result && to->form == TIME_BARE)
		result = resolve(to,
				 from->form ? first_day_from(to, start.earliest_ns)
					    : day_in_store(to, now_ns, extent),
				 &end, error);
	if (result)
		return result;
	if (end.latest_ns <= start.earliest_ns)
		return FAIL(
			error, -EINVAL,
			"the window from %s to %s is empty: give an end that is after the start",
			local_text(start.earliest_ns, texts[0]),
			local_text(end.latest_ns, texts[1]));
	*window = (struct period){ start.earliest_ns, end.latest_ns - (to->form != TIME_ABSENT) };
	return 0;
}
