/* SPDX-License-Identifier: MIT */
/*
 * Finds a keyring's files, and looks at them again and again. inotify only hastens the next look,
 * because it misses changes behind symbolic links and on network file systems.
 */
#include "collect/tcp/key_source.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

/* Without news from inotify, a large directory is scanned so as to take 1/PERIOD_FACTOR of a core.
 */
#define PERIOD_NS (200 * NS_PER_MS)
#define PERIOD_FACTOR 50
#define LONGEST_PERIOD_NS (5 * NS_PER_S)
#define LEAST_PAUSE_NS (25 * NS_PER_MS)

#define WATCHED_EVENTS                                                                             \
	(IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF)

static int compare_sources(const void *one, const void *other)
{
	return strcmp((*(struct key_source *const *)one)->name,
		      (*(struct key_source *const *)other)->name);
}

static int add_source(struct array *sources, const char *name, struct key_source **added)
{
	*added = fastpkt_key_source_new(name);
	if (*added && array_append(sources, added, sizeof(struct key_source *)))
		return 0;
	fastpkt_key_source_free(*added);
	return -ENOMEM;
}

static void free_sources(struct array *sources)
{
	struct key_source **source;

	ARRAY_FOR_EACH(source, sources)
		fastpkt_key_source_free(*source);
	free(sources->items);
}

/* Marks the sources whose files are there, and makes one for each new file. */
static int list_files(struct keyring *keyring, DIR *listing, struct array *added)
{
	struct key_source **each, *source;
	struct dirent *entry;

	ARRAY_FOR_EACH(each, &keyring->own)
		(*each)->is_listed = false;
	/* NOLINTNEXTLINE(concurrency-mt-unsafe): the listing is this thread's own */
	while (errno = 0, (entry = readdir(listing))) {
		char *suffix = strrchr(entry->d_name, '.');

		if (*entry->d_name == '.' || !suffix || strcmp(suffix, KEY_SUFFIX) != 0)
			continue;
		*suffix = '\0';
		source = fastpkt_keyring_own_source(keyring, entry->d_name);
		if (!source && add_source(added, entry->d_name, &source))
			return -ENOMEM;
		source->is_listed = true;
	}
	return -errno;
}

/* Takes the added sources over. A listing can name a file twice while the file is replaced. */
static void insert_sources(struct keyring *keyring, const struct array *added)
{
	struct key_source **source, *previous = NULL;

	if (!added->count)
		return;
	qsort(added->items, added->count, sizeof(struct key_source *), compare_sources);
	pthread_mutex_lock(&keyring->lock);
	ARRAY_FOR_EACH(source, added)
		if ((!previous || compare_sources(&previous, source)) &&
		    array_append(&keyring->own, source, sizeof(struct key_source *))) {
			previous = *source;
			*source = NULL;
		}
	if (previous)
		qsort(keyring->own.items, keyring->own.count, sizeof(struct key_source *),
		      compare_sources);
	pthread_mutex_unlock(&keyring->lock);
}

static void remove_gone_sources(struct keyring *keyring)
{
	struct key_source **sources = keyring->own.items;
	size_t kept = 0;

	pthread_mutex_lock(&keyring->lock);
	for (size_t i = 0; i < keyring->own.count; i++)
		if (sources[i]->is_gone)
			fastpkt_key_source_free(sources[i]);
		else
			sources[kept++] = sources[i];
	counter_add(&keyring->generation, kept != keyring->own.count);
	keyring->own.count = kept;
	pthread_mutex_unlock(&keyring->lock);
}

/* Returns whether inotify has been following the directory to which the path leads now. */
static bool renew_watch(struct keyring *keyring)
{
	int earlier = keyring->watch;

	keyring->watch = inotify_add_watch(keyring->inotify_fd, keyring->directory, WATCHED_EVENTS);
	if (earlier >= 0 && earlier != keyring->watch)
		inotify_rm_watch(keyring->inotify_fd, earlier);
	return earlier >= 0 && earlier == keyring->watch;
}

static int scan_directory(struct keyring *keyring)
{
	struct array added = { 0 };
	struct key_source **source;
	DIR *listing = opendir(keyring->directory);
	int result;

	if (!listing)
		return last_error();
	result = list_files(keyring, listing, &added);
	if (!result) {
		insert_sources(keyring, &added);
		ARRAY_FOR_EACH(source, &keyring->own)
			fastpkt_key_source_refresh(keyring, *source, dirfd(listing));
		remove_gone_sources(keyring);
	}
	free_sources(&added);
	closedir(listing);
	return result;
}

static void refresh_directory(struct keyring *keyring)
{
	int result = scan_directory(keyring);

	if (result && result != keyring->reported_code)
		fastpkt_notify(
			keyring->notifier,
			"cannot read the key directory '%.200s': %s. Its earlier keys stay valid, and none can be added or revoked until it is back",
			keyring->directory, fastpkt_strerror(result));
	else if (!result && keyring->reported_code)
		fastpkt_notify(keyring->notifier, "the key directory '%.200s' is back",
			       keyring->directory);
	keyring->reported_code = result;
}

static bool take_events(const struct keyring *keyring)
{
	char events[4096];
	bool has_any = false;

	while (keyring->inotify_fd >= 0 && read(keyring->inotify_fd, events, sizeof(events)) > 0)
		has_any = true;
	return has_any;
}

static void scan(struct keyring *keyring, bool is_thorough)
{
	struct key_source **source;

	pthread_mutex_lock(&keyring->scan_lock);
	if (is_thorough)
		keyring->is_unsettled = false;
	ARRAY_FOR_EACH(source, &keyring->shared)
		fastpkt_key_source_refresh(keyring, *source, AT_FDCWD);
	if (keyring->directory) {
		bool was_watched = renew_watch(keyring);

		if (take_events(keyring) || is_thorough || !was_watched)
			refresh_directory(keyring);
	}
	pthread_mutex_unlock(&keyring->scan_lock);
}

bool fastpkt_keyring_catch_up(struct keyring *keyring, uint64_t known_generation)
{
	scan(keyring, false);
	return counter_read(&keyring->generation) != known_generation;
}

static bool is_unsettled(struct keyring *keyring)
{
	bool is_so;

	pthread_mutex_lock(&keyring->scan_lock);
	is_so = keyring->is_unsettled;
	pthread_mutex_unlock(&keyring->scan_lock);
	return is_so;
}

void fastpkt_keyring_watch(struct keyring *keyring, const struct flag *stop)
{
	uint64_t thorough_ns = 0;

	while (!flag_wait(stop, clock_now() + LEAST_PAUSE_NS)) {
		uint64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
		bool is_thorough = clock_now() >= thorough_ns || is_unsettled(keyring);

		scan(keyring, is_thorough);
		cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
		if (is_thorough)
			thorough_ns = clock_now() + MIN(PERIOD_FACTOR * cpu_ns, LONGEST_PERIOD_NS);
		if (!is_unsettled(keyring))
			flag_wait_or_input(stop, keyring->inotify_fd, clock_now() + PERIOD_NS);
	}
}

static int add_shared(struct keyring *keyring, const char *path, struct fastpkt_error *error)
{
	struct key_source *source;
	struct key_list list;
	struct stat status;
	int fd = fastpkt_key_file_open(path, &list, keyring->notifier, error), result;

	if (fd < 0)
		return fd;
	result = add_source(&keyring->shared, path, &source);
	if (!result) {
		source->is_pipe = fstat(fd, &status) || !S_ISREG(status.st_mode);
		result = fastpkt_key_source_adopt(keyring, source, &list);
	}
	explicit_bzero(&list, sizeof(list));
	close(fd);
	return result < 0 ? FAIL_NO_MEMORY(error) : 0;
}

static int add_directory(struct keyring *keyring, const char *path, struct fastpkt_error *error)
{
	int result;

	keyring->directory = strdup(path);
	if (!keyring->directory)
		return FAIL_NO_MEMORY(error);
	keyring->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	renew_watch(keyring);
	result = scan_directory(keyring);
	if (result)
		return FAIL(
			error, result,
			"cannot read the key directory '%.200s': %s. Give a directory with a file ID.key for each sender",
			path, fastpkt_strerror(result));
	if (!keyring->own.count && !keyring->shared.count)
		fastpkt_notify(
			keyring->notifier,
			"the key directory '%.200s' has no keys yet: add a file ID.key for each sender",
			path);
	return 0;
}

int fastpkt_keyring_open(const struct fastpkt_collector_options *options,
			 const struct fastpkt_notifier *notifier, struct keyring **opened,
			 struct fastpkt_error *error)
{
	struct keyring *keyring = *opened = calloc(1, sizeof(*keyring));
	int result = 0;

	if (!keyring)
		return FAIL_NO_MEMORY(error);
	keyring->notifier = notifier;
	keyring->inotify_fd = keyring->watch = -1;
	for (int lane = 0; lane < SEARCH_LANES; lane++)
		pthread_mutex_init(&keyring->search_locks[lane], NULL);
	pthread_mutex_init(&keyring->scan_lock, NULL);
	pthread_mutex_init(&keyring->lock, NULL);
	if (options->key_file)
		result = add_shared(keyring, options->key_file, error);
	for (size_t i = 0; !result && options->key_files && options->key_files[i]; i++)
		result = add_shared(keyring, options->key_files[i], error);
	if (!result && options->key_directory)
		result = add_directory(keyring, options->key_directory, error);
	keyring->has_started = true;
	return result;
}

void fastpkt_keyring_close(struct keyring *keyring)
{
	if (!keyring)
		return;
	free_sources(&keyring->shared);
	free_sources(&keyring->own);
	if (keyring->inotify_fd >= 0)
		close(keyring->inotify_fd);
	for (int lane = 0; lane < SEARCH_LANES; lane++)
		pthread_mutex_destroy(&keyring->search_locks[lane]);
	pthread_mutex_destroy(&keyring->scan_lock);
	pthread_mutex_destroy(&keyring->lock);
	free(keyring->directory);
	free(keyring);
}
