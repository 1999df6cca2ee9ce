/* SPDX-License-Identifier: MIT */
#include "search.h"
#include "stdio_queue.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct path_list {
	char **paths;
	size_t count, room;
};

const char *search_input_name(const struct search_settings *settings)
{
	return settings->inputs.count ? settings->inputs.list[0] : settings->list_path;
}

static bool has_search_option(const struct search_settings *settings)
{
	return settings->from || settings->to || settings->exhaustive || settings->no_index;
}

bool search_is_needed(const struct search_settings *settings)
{
	const char *path = search_input_name(settings);
	struct stat status;

	if (settings->list_path || settings->inputs.count > 1 || has_search_option(settings))
		return true;
	return path && strcmp(path, "-") != 0 && !stat(path, &status) && S_ISDIR(status.st_mode);
}

int search_check(const struct search_settings *settings, uint32_t interfaces,
		 const struct output *output)
{
	for (uint32_t i = 0; i < settings->inputs.count; i++)
		if (!*settings->inputs.list[i])
			return output_error(output, STATUS_USAGE,
					    "--read '': it is empty: give a value");
	if (settings->inputs.count && settings->list_path)
		return output_error(output, STATUS_USAGE,
				    "-r and -V both name the files to read: give one of them");
	if (has_search_option(settings) && !search_input_name(settings))
		return output_error(
			output, STATUS_USAGE,
			"--from, --to, --exhaustive and --no-index are about stored packets: add -r DIR or -r FILE");
	if (interfaces && search_input_name(settings))
		return output_error(output, STATUS_USAGE,
				    "give either an interface or a file to read");
	return KEEP_GOING;
}

static bool add_path(struct path_list *list, const char *path)
{
	if (list->count == list->room) {
		char **larger = reallocarray(list->paths, 2 * list->room + 1, sizeof(*larger));

		if (!larger)
			return false;
		list->paths = larger;
		list->room = 2 * list->room + 1;
	}
	list->paths[list->count] = strdup(path);
	return list->paths[list->count++];
}

/* Returns 0 or an errno. A capture file that was named by mistake has zero bytes in it. */
static int read_lines(FILE *file, struct path_list *list)
{
	char line[PATH_MAX];
	size_t length = 0;
	int byte;

	do {
		byte = getc(file);
		if (!byte || length == sizeof(line))
			return EILSEQ;
		if (byte != '\n' && byte != EOF) {
			line[length++] = (char)byte;
			continue;
		}
		line[length - (length && line[length - 1] == '\r')] = '\0';
		if (*line && !add_path(list, line))
			return ENOMEM;
		length = 0;
	} while (byte != EOF);
	return ferror(file) ? errno : 0;
}

static int read_list(const char *path, struct path_list *list, const struct output *output)
{
	FILE *file = strcmp(path, "-") != 0 ? fopen(path, "re") : stdin;
	int cause = file ? read_lines(file, list) : errno;

	if (file && file != stdin)
		fclose(file);
	if (!cause && list->count)
		return KEEP_GOING;
	return output_error(
		output, STATUS_FAILED,
		"-V '%.200s': %s. Give a text file with one capture's path on each line", path,
		cause == EILSEQ ? "it is not a list of paths"
		: cause		? strerror(cause)
				: "it is empty");
}

/* Under sudo, the environment may name another user's home, where root must leave nothing. */
static const char *cache_directory(char path[static PATH_MAX])
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	bool has_cache = cache && *cache == '/';
	const char *base = has_cache ? cache : home;
	struct stat status;

	if (!base || stat(base, &status) || status.st_uid != geteuid())
		return NULL;
	snprintf(path, PATH_MAX, "%s%s/fastpkt", base, has_cache ? "" : "/.cache");
	return path;
}

/* Whether the input lies in the output's directory, and its name begins as the output's does. */
static bool may_be_earlier_result(const char *input, const char *pattern)
{
	const char *slash = memrchr(pattern, '/', strcspn(pattern, "%"));
	const char *name = slash ? slash + 1 : pattern;
	char directory[PATH_MAX], real_directory[PATH_MAX], real_input[PATH_MAX];
	size_t length;

	snprintf(directory, sizeof(directory), "%.*s.", (int)(name - pattern), pattern);
	if (!realpath(directory, real_directory) || !realpath(input, real_input))
		return false;
	length = real_directory[1] ? strlen(real_directory) : 0;
	return !strncmp(real_input, real_directory, length) && real_input[length] == '/' &&
	       !strncmp(real_input + length + 1, name, strcspn(name, ".%"));
}

/* A limit that covers earlier runs would delete their files before the search has read them. */
static int check_limit(const struct fastpkt_store_options *options,
		       const struct fastpkt_recorder_options *recorder, const struct output *output)
{
	if (!recorder->path || !recorder->resume ||
	    !(recorder->max_disk_bytes || recorder->max_age_ns))
		return KEEP_GOING;
	for (size_t i = 0; i < options->path_count; i++)
		if (may_be_earlier_result(options->paths[i], recorder->path))
			return output_error(
				output, STATUS_USAGE,
				"the limit on -w '%.200s' might delete the input '%.200s': write to another folder",
				recorder->path, options->paths[i]);
	return KEEP_GOING;
}

static int open_store(struct search *search, const struct settings *settings,
		      const struct path_list *list, const struct output *output)
{
	const struct search_settings *typed = &settings->search;
	char cache[PATH_MAX];
	const struct fastpkt_store_options options = {
		.struct_size = sizeof(options),
		.paths = typed->list_path ? (const char *const *)list->paths : typed->inputs.list,
		.path_count = typed->list_path ? list->count : typed->inputs.count,
		.from = typed->from,
		.to = typed->to,
		.cache_directory = cache_directory(cache),
		.exhaustive = typed->exhaustive,
		.no_index = typed->no_index,
		.in_given_order = typed->list_path != NULL,
		.notifier = settings->capture.notifier,
	};
	int status = check_limit(&options, &settings->recorder, output);
	struct fastpkt_error error;

	if (status != KEEP_GOING)
		return status;
	for (size_t i = 0; i < options.path_count; i++)
		if (stdio_queue_names_closed(options.paths[i], STDIN_FILENO))
			return output_error(
				output, STATUS_FAILED,
				"standard input is closed: redirect it from a file or a pipe");
	if (fastpkt_store_open(&options, &search->store, &error))
		return output_failure(output, &error, NULL);
	return KEEP_GOING;
}

bool search_reads(const struct search *search, const char *path)
{
	return search->store && fastpkt_store_contains(search->store, path);
}

static int check_destination(const struct search *search,
			     const struct fastpkt_recorder_options *recorder,
			     const struct output *output)
{
	bool is_standard = !strcmp(recorder->path, "-");
	char copy[PATH_MAX];

	if (search_reads(search, is_standard ? "/dev/stdout" : recorder->path))
		return output_error(
			output, STATUS_FAILED,
			"-w '%.200s' is being read by this search: choose another name, outside the searched folders",
			recorder->path);
	snprintf(copy, sizeof(copy), "%s", recorder->path);
	if (is_standard || !search_reads(search, dirname(copy)))
		return KEEP_GOING;
	/* A rotation also deletes files, which might be a ring's that the search has yet to read.
	 */
	if (recorder->file_bytes || recorder->period_ns || recorder->max_disk_bytes)
		return output_error(
			output, STATUS_USAGE,
			"-w '%.200s' would rotate files in a folder that is being searched: write to another folder",
			recorder->path);
	fprintf(stderr,
		"%s: the result is in a searched folder: move it away, or later searches will find its packets twice\n",
		output->tool);
	return KEEP_GOING;
}

/* pcap cannot say which sender saw a packet, so it is written only if the name or --format asks. */
static void keep_hosts_apart(const struct search *search, struct settings *settings)
{
	struct fastpkt_store_info info = { .struct_size = sizeof(info) };
	struct fastpkt_recorder_options *recorder = &settings->recorder;

	fastpkt_store_info(search->store, &info);
	if (!info.hosts || settings->search.list_path)
		return;
	settings->print.show_place = true;
	if (recorder->path && recorder->format == FASTPKT_FORMAT_BY_NAME &&
	    !recorder->microseconds &&
	    !strcasestr(strrchr(recorder->path, '/') ?: recorder->path, ".pcap"))
		recorder->format = FASTPKT_FORMAT_PCAPNG;
}

int search_open(struct search *search, struct settings *settings, const struct output *output)
{
	const char *list_path = settings->search.list_path;
	struct path_list list = { 0 };
	int status;

	if (!search_is_needed(&settings->search))
		return KEEP_GOING;
	status = list_path ? read_list(list_path, &list, output) : KEEP_GOING;
	if (status == KEEP_GOING)
		status = open_store(search, settings, &list, output);
	while (list.count)
		free(list.paths[--list.count]);
	free(list.paths);
	if (status != KEEP_GOING)
		return status;
	keep_hosts_apart(search, settings);
	return settings->recorder.path ? check_destination(search, &settings->recorder, output)
				       : KEEP_GOING;
}

void search_close(struct search *search)
{
	fastpkt_store_close(search->store);
}
