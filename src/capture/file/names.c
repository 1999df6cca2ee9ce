/* SPDX-License-Identifier: MIT */
#include "names.h"
#include "capture/compression/codec.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DIRECTORY_MODE 0777
#define PERIODS_CHECKED 3U
#define CLOCK_CHANGE_S 7200 /* within this, a name can repeat because summer time ended */

/* Numbers of one width sort in order. With a period, they start again in each. */
#define DIGITS_IN_PERIOD 6
#define DIGITS_WITHOUT_PERIOD 10
#define FNV_OFFSET UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

/* Ledgers store positions in this list. */
static const char *const endings[HOOK_ENDINGS] = { ".gz",  ".bz2", ".xz",  ".zst",
						   ".lz4", ".lz",  ".lzo", ".br" };

const char *fastpkt_compression_ending(size_t index)
{
	return index < HOOK_ENDINGS ? endings[index] : NULL;
}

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

/* The length of a name without an ending such as .pcapng or .pcap.zst. The .100 of a VLAN is none.
 */
static size_t length_of_stem(const char *path)
{
	size_t length = strlen(path), at;

	fastpkt_codec_by_ending(path, &length);
	for (at = length; at && isalnum((unsigned char)path[at - 1]);)
		at--;
	return at > 1 && path[at - 1] == '.' && path[at - 2] != '/' &&
			       isalpha((unsigned char)path[at])
		       ? at - 1
		       : length;
}

/*
 * In tcpdump's names, a number goes before .zst or .lz4, because their programs go by the ending.
 * It goes behind .gz, as in tcpdump and in the first release.
 */
static size_t place_of_number(const struct fastpkt_recorder_options *options, const char *path)
{
	size_t stem = strlen(path);

	if (options->numbered_names)
		return length_of_stem(path);
	return fastpkt_codec_by_ending(path, &stem) == CODEC_GZIP ? strlen(path) : stem;
}

static int add_number(const struct fastpkt_recorder_options *options, char path[static PATH_MAX],
		      const char *separator, int width, uint64_t number,
		      struct fastpkt_error *error)
{
	size_t at = place_of_number(options, path);
	char whole[PATH_MAX];

	snprintf(whole, sizeof(whole), "%s", path);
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
	if (options->numbered_names)
		return add_number(
			options, path, "-",
			MAX(width, options->period_ns ? DIGITS_IN_PERIOD : DIGITS_WITHOUT_PERIOD),
			index, error);
	return index || width ? add_number(options, path, "", width, index, error) : 0;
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
bool fastpkt_names_is_recent(uint64_t modified_ns, uint64_t period_start_ns, uint64_t period_ns)
{
	time_t modified = (time_t)(modified_ns / NS_PER_S);
	time_t start = (time_t)(period_start_ns / NS_PER_S);
	time_t since = (time_t)(subtract_or_zero(period_start_ns, period_ns / 2) / NS_PER_S);
	time_t earlier = start - CLOCK_CHANGE_S;
	struct tm then, now;

	if (modified >= since)
		return true;
	return modified >= earlier && localtime_r(&earlier, &then) && localtime_r(&start, &now) &&
	       then.tm_gmtoff > now.tm_gmtoff;
}

int fastpkt_names_choose_unused(const struct fastpkt_recorder_options *options,
				char path[static PATH_MAX], struct fastpkt_error *error)
{
	char taken[PATH_MAX];
	unsigned int number = 0;
	int code;

	snprintf(taken, sizeof(taken), "%s", path);
	do {
		snprintf(path, PATH_MAX, "%s", taken);
		code = add_number(options, path, options->numbered_names ? "_" : ".", 0, ++number,
				  error);
	} while (!code && fastpkt_names_is_taken(path));
	return code;
}

static int keep_recent_file(const struct fastpkt_recorder_options *options,
			    char path[static PATH_MAX], struct fastpkt_error *error)
{
	char recent[PATH_MAX];
	int code;

	snprintf(recent, sizeof(recent), "%s", path);
	code = fastpkt_names_choose_unused(options, path, error);
	if (!code)
		fastpkt_notify(&options->notifier,
			       "%s holds a recent capture, so this one goes to %s", recent, path);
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
	    fastpkt_names_is_recent((uint64_t)MAX(status.st_mtime, 0) * NS_PER_S, period_start_ns,
				    options->period_ns))
		return keep_recent_file(options, path, error);
	*overwrites = true;
	return 0;
}

bool fastpkt_names_with_ending(const char *name, unsigned int ending, char path[static PATH_MAX])
{
	return snprintf(path, PATH_MAX, "%s%s", name, endings[ending]) < PATH_MAX;
}

unsigned int fastpkt_names_endings_in_use(const char *name)
{
	unsigned int found = 0;
	char path[PATH_MAX];
	struct stat status;

	for (unsigned int i = 0; i < HOOK_ENDINGS; i++)
		if (fastpkt_names_with_ending(name, i, path) && !lstat(path, &status))
			found |= 1U << i;
	return found;
}

bool fastpkt_names_is_taken(const char *name)
{
	struct stat status;

	return !lstat(name, &status) || fastpkt_names_endings_in_use(name);
}

size_t fastpkt_names_root_length(const struct fastpkt_recorder_options *options)
{
	size_t length = strcspn(options->path, options->period_ns ? "%" : "");

	while (length && options->path[length - 1] != '/')
		length--;
	return length;
}

/* FNV-1a, over the text and the zero that ends it. */
uint64_t fastpkt_names_hash(uint64_t hash, const char *text)
{
	hash ^= FNV_OFFSET;
	do
		hash = (hash ^ (unsigned char)*text) * FNV_PRIME;
	while (*text++);
	return hash;
}

/* The pattern for glob(3) has a * for each time code, for the number and for a further ending. */
static void make_wildcard(const struct fastpkt_recorder_options *options, char *out)
{
	const char *path = options->path, *number = path + length_of_stem(path);

	for (const char *at = path; *at; at++) {
		if (at == number)
			*out++ = '*';
		if (options->period_ns && *at == '%' && at[1]) {
			*out++ = '*';
			at++;
			continue;
		}
		if (strchr("*?[\\", *at))
			*out++ = '\\';
		*out++ = *at;
	}
	memcpy(out, "*", sizeof("*"));
}

void fastpkt_names_report_matches(const struct fastpkt_recorder_options *options)
{
	char wildcard[2 * PATH_MAX + 2];
	glob_t found = { 0 };

	if (strlen(options->path) >= PATH_MAX)
		return;
	make_wildcard(options, wildcard);
	if (!glob(wildcard, 0, NULL, &found))
		fastpkt_notify(
			&options->notifier,
			"files such as %.200s were here before this capture (%zu in all): its "
			"limits never count or delete them, so remove them by hand if they "
			"are no longer needed",
			found.gl_pathv[0], found.gl_pathc);
	globfree(&found);
}
