/* SPDX-License-Identifier: MIT */
#include "names.h"
#include "capture/compression/codec.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DIRECTORY_MODE 0777
#define PERIODS_CHECKED 3U
#define CLOCK_CHANGE_S 7200 /* within this, a name can repeat because summer time ended */

static int too_long(struct fastpkt_error *error)
{
	return FAIL(error, -ENAMETOOLONG, "the file's name is empty or too long: choose another");
}

static int digits(uint32_t number)
{
	int count = 0;

	for (; number; number /= 10)
		count++;
	return count;
}

static size_t format_time(char path[static PATH_MAX], const char *pattern, uint64_t ns)
{
	time_t seconds = (time_t)(ns / NS_PER_S);
	struct tm local;

	tzset();
	if (!localtime_r(&seconds, &local))
		return 0;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	return strftime(path, PATH_MAX, pattern, &local);
#pragma GCC diagnostic pop
}

/*
 * A number goes before .zst or .lz4, because their programs go by the ending. It goes behind .gz,
 * as in tcpdump and in the first release.
 */
static int add_number(char path[static PATH_MAX], const char *separator, int width, uint64_t number,
		      struct fastpkt_error *error)
{
	char whole[PATH_MAX];
	size_t at = (size_t)snprintf(whole, sizeof(whole), "%s", path), stem = at;

	if (fastpkt_codec_by_ending(whole, &stem) != CODEC_GZIP)
		at = stem;
	at += (size_t)snprintf(path + at, PATH_MAX - at, "%s%0*" PRIu64 "%s", separator, width,
			       number, whole + at);
	return at < PATH_MAX ? 0 : too_long(error);
}

int fastpkt_names_make(const struct fastpkt_recorder_options *options, uint64_t period_start_ns,
		       uint64_t index, char path[static PATH_MAX], struct fastpkt_error *error)
{
	int width = names_form_ring(options) ? digits(options->file_count - 1) : 0;
	size_t length = options->period_ns ? format_time(path, options->path, period_start_ns)
					   : (size_t)snprintf(path, PATH_MAX, "%s", options->path);

	if (!length || length >= PATH_MAX)
		return too_long(error);
	return index || width ? add_number(path, "", width, index, error) : 0;
}

int fastpkt_names_check(const struct fastpkt_recorder_options *options, uint64_t start_ns,
			struct fastpkt_error *error)
{
	char names[2][PATH_MAX];

	for (unsigned int i = 0; names_follow_time(options) && i < PERIODS_CHECKED; i++) {
		int code = fastpkt_names_make(options, start_ns + i * options->period_ns, 0,
					      names[i % 2], error);

		if (code)
			return code;
		if (i && !strcmp(names[0], names[1]))
			return FAIL(
				error, -EINVAL,
				"each period would overwrite the last one's %s: put the time in "
				"the name, such as %%Y%%m%%d-%%H%%M%%S",
				names[0]);
	}
	return 0;
}

void fastpkt_names_directory(const char *path, char directory[static PATH_MAX])
{
	const char *slash = strrchr(path, '/');

	if (slash)
		snprintf(directory, PATH_MAX, "%.*s", (int)MAX(slash - path, 1), path);
	else
		snprintf(directory, PATH_MAX, ".");
}

/* Only those that the pattern varies. A failure shows when the directory is tested. */
static void make_directories(const char *pattern, char *path)
{
	size_t fixed = strcspn(pattern, "%");

	if (fixed >= strlen(path))
		return;
	for (char *slash = strchr(path + fixed, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, DIRECTORY_MODE);
		*slash = '/';
	}
}

/* A pattern such as %H comes round by design. One that repeats at once is an accident. */
static bool is_recent(const struct stat *status, uint64_t period_start_ns, uint64_t period_ns)
{
	time_t start = (time_t)(period_start_ns / NS_PER_S);
	time_t since = (time_t)(subtract_or_zero(period_start_ns, period_ns / 2) / NS_PER_S);
	time_t earlier = start - CLOCK_CHANGE_S;
	struct tm then, now;

	if (status->st_mtime >= since)
		return true;
	return status->st_mtime >= earlier && localtime_r(&earlier, &then) &&
	       localtime_r(&start, &now) && then.tm_gmtoff > now.tm_gmtoff;
}

int fastpkt_names_choose_unused(char path[static PATH_MAX], struct fastpkt_error *error)
{
	char taken[PATH_MAX];
	unsigned int number = 0;
	struct stat status;
	int code;

	snprintf(taken, sizeof(taken), "%s", path);
	do {
		snprintf(path, PATH_MAX, "%s", taken);
		code = add_number(path, ".", 0, ++number, error);
	} while (!code && !lstat(path, &status));
	return code;
}

static int keep_recent_file(const struct fastpkt_notifier *notifier, char path[static PATH_MAX],
			    struct fastpkt_error *error)
{
	char recent[PATH_MAX];
	int code;

	snprintf(recent, sizeof(recent), "%s", path);
	code = fastpkt_names_choose_unused(path, error);
	if (!code)
		fastpkt_notify(notifier, "%s holds a recent capture, so this one goes to %s",
			       recent, path);
	return code;
}

int fastpkt_names_prepare(const struct fastpkt_recorder_options *options, uint64_t period_start_ns,
			  char path[static PATH_MAX], bool *overwrites, struct fastpkt_error *error)
{
	char directory[PATH_MAX];
	struct stat status;
	bool exists = !stat(path, &status);

	if (exists && !S_ISREG(status.st_mode))
		return FAIL(error, -EINVAL, "cannot rotate %s: name a regular file", path);
	if (options->period_ns)
		make_directories(options->path, path);
	fastpkt_names_directory(path, directory);
	if (faccessat(AT_FDCWD, directory, W_OK | X_OK, AT_EACCESS)) {
		int code = last_error();

		return FAIL(error, code,
			    "rotation cannot create files in %s as user %u: %s; choose a directory "
			    "that this user may write to",
			    directory, geteuid(), fastpkt_strerror(code));
	}
	if (!exists || !status.st_size)
		return 0;
	/* A ring has a fixed set of names. */
	if (names_follow_time(options) && !names_form_ring(options) &&
	    is_recent(&status, period_start_ns, options->period_ns))
		return keep_recent_file(&options->notifier, path, error);
	*overwrites = true;
	return 0;
}
