/* SPDX-License-Identifier: MIT */
#include "collect/tcp/key_source.h"
#include "ship/protocol.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* An editor or a copy leaves a file missing, empty or incomplete for less than this. */
#define GRACE_NS (250 * NS_PER_MS)

/* A file's timestamp is coarse, so a recent one does not show a second change. */
#define RECENT_NS (2 * NS_PER_S)

#define SHOWN_PATH_SIZE 300

struct key_source *fastpkt_key_source_new(const char *name)
{
	struct key_source *source = calloc(1, sizeof(*source) + strlen(name) + 1);

	if (source)
		memcpy(source->name, name, strlen(name) + 1);
	return source;
}

static void free_keys(struct known_key *keys, uint32_t count)
{
	if (keys)
		explicit_bzero(keys, count * sizeof(*keys));
	free(keys);
}

void fastpkt_key_source_free(struct key_source *source)
{
	if (source)
		free_keys(source->keys, source->count);
	free(source);
}

static bool has_same_keys(const struct key_source *source, const struct key_list *list)
{
	bool is_same = source->is_in_force && source->count == list->count;

	for (uint32_t i = 0; is_same && i < list->count; i++)
		is_same = !memcmp(source->keys[i].key, list->keys[i], KEY_SIZE);
	return is_same;
}

int fastpkt_key_source_adopt(struct keyring *keyring, struct key_source *source,
			     const struct key_list *list)
{
	struct known_key *keys;
	bool is_derived;

	if (has_same_keys(source, list))
		return 0;
	keys = calloc(MAX(list->count, 1), sizeof(*keys));
	is_derived = keys;
	for (uint32_t i = 0; is_derived && i < list->count; i++) {
		memcpy(keys[i].key, list->keys[i], KEY_SIZE);
		is_derived = fastpkt_binder_derive(keys[i].key, keys[i].derived);
	}
	if (!is_derived) {
		free_keys(keys, list->count);
		return -ENOMEM;
	}
	pthread_mutex_lock(&keyring->lock);
	free_keys(source->keys, source->count);
	source->keys = keys;
	source->count = list->count;
	source->is_in_force = true;
	counter_add(&keyring->generation, 1);
	pthread_mutex_unlock(&keyring->lock);
	return 1;
}

static const char *show_path(const struct keyring *keyring, const struct key_source *source,
			     int folder, char path[SHOWN_PATH_SIZE])
{
	if (folder == AT_FDCWD)
		snprintf(path, SHOWN_PATH_SIZE, "%.200s", source->name);
	else
		snprintf(path, SHOWN_PATH_SIZE, "%.200s/%.80s" KEY_SUFFIX, keyring->directory,
			 source->name);
	return path;
}

/* Returns 1 if the file is as it was when it was last read. */
static int read_if_changed(struct key_source *source, int folder, struct key_list *list,
			   struct stat *status)
{
	struct file_version version, known = source->version;
	char name[PATH_MAX];
	int fd, result;

	source->version = (struct file_version){ 0 };
	snprintf(name, sizeof(name), "%s%s", source->name, folder == AT_FDCWD ? "" : KEY_SUFFIX);
	if (fstatat(folder, name, status, 0))
		return last_error();
	if (folder != AT_FDCWD && !fastpkt_id_is_valid(source->name, strlen(source->name)))
		return -EILSEQ;
	if (!S_ISREG(status->st_mode))
		return -ENOKEY;
	version = (struct file_version){ status->st_dev, status->st_ino, (uint64_t)status->st_size,
					 (uint64_t)status->st_ctim.tv_sec * NS_PER_S +
						 (uint64_t)status->st_ctim.tv_nsec };
	if (!memcmp(&version, &known, sizeof(version))) {
		source->version = version;
		return 1;
	}
	/* An empty file revokes its keys even if this user may not open it. */
	if (!status->st_size)
		return 0;
	fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return last_error();
	result = fastpkt_key_file_read(fd, list);
	close(fd);
	if (!result && list->count && clock_read(CLOCK_REALTIME) > version.changed_ns + RECENT_NS)
		source->version = version;
	return result;
}

static bool is_within_grace(struct keyring *keyring, struct key_source *source)
{
	uint64_t now = clock_now();

	if (!source->faulty_since_ns)
		source->faulty_since_ns = keyring->has_started ? now : now - GRACE_NS;
	if (now >= source->faulty_since_ns + GRACE_NS)
		return false;
	keyring->is_unsettled = true;
	return true;
}

static void report_fault(struct keyring *keyring, struct key_source *source, int folder, int fault)
{
	char path[SHOWN_PATH_SIZE];

	if (fault == source->reported_code)
		return;
	source->reported_code = fault;
	fastpkt_notify(
		keyring->notifier, "cannot read the key file '%s': %s. %s%s",
		show_path(keyring, source, folder, path),
		fault == -EILSEQ ? "its name is no sender's id" : fastpkt_key_file_fault(fault),
		source->count
			? "Its earlier keys stay valid: mend it, or revoke them with an empty file"
			: "It lets no sender in until it is mended",
		fault == -EACCES ? ". Give the file to the collector's user with chown" : "");
}

static int take_keys(struct keyring *keyring, struct key_source *source, int folder,
		     const struct key_list *list)
{
	int result = fastpkt_key_source_adopt(keyring, source, list);
	char path[SHOWN_PATH_SIZE];

	if (result < 0) {
		source->version = (struct file_version){ 0 };
		return result;
	}
	if ((result && keyring->has_started) || source->reported_code)
		fastpkt_notify(keyring->notifier, "the key file '%s' now has %u key%s",
			       show_path(keyring, source, folder, path), list->count,
			       list->count == 1 ? "" : "s");
	source->reported_code = 0;
	return 0;
}

/*
 * Whoever overwrites a sender's file, replaces it with another user's, or deletes it behind a link,
 * may mean to revoke its keys. Any other error says nothing of what the file holds, and a shared
 * file serves all senders.
 */
static bool revokes_keys(int folder, int fault, const struct stat *status)
{
	return folder != AT_FDCWD && (fault == -ENOKEY || fault == -E2BIG || fault == -ENOENT ||
				      (fault == -EACCES && S_ISREG(status->st_mode)));
}

static void take_fault(struct keyring *keyring, struct key_source *source, int folder, int fault,
		       const struct stat *status)
{
	char path[SHOWN_PATH_SIZE];

	/* A shared key's file may be removed after the start, as the first release allowed. */
	if (fault == -ENOENT && folder != AT_FDCWD && !source->is_listed) {
		source->is_gone = true;
		if (source->count)
			fastpkt_notify(keyring->notifier,
				       "the key file '%s' is gone, so its keys are revoked",
				       show_path(keyring, source, folder, path));
		return;
	}
	if (!source->is_in_force || revokes_keys(folder, fault, status))
		fastpkt_key_source_adopt(keyring, source, &(struct key_list){ 0 });
	report_fault(keyring, source, folder, fault);
}

static void warn_of_mode(struct keyring *keyring, const struct key_source *source, int folder)
{
	char path[SHOWN_PATH_SIZE];
	struct stat status;

	if (folder == AT_FDCWD || keyring->has_reported_mode || fstat(folder, &status) ||
	    !(status.st_mode & S_IXOTH))
		return;
	keyring->has_reported_mode = true;
	fastpkt_notify(keyring->notifier,
		       "any user can read the key in '%s': `chmod 700` its directory",
		       show_path(keyring, source, folder, path));
}

void fastpkt_key_source_refresh(struct keyring *keyring, struct key_source *source, int folder)
{
	struct key_list list = { 0 };
	struct stat status = { 0 };
	int result = source->is_pipe ? 1 : read_if_changed(source, folder, &list, &status);

	if (result > 0)
		return;
	if (list.count)
		source->faulty_since_ns = 0;
	else if (is_within_grace(keyring, source))
		return;
	if (list.count && status.st_mode & S_IROTH)
		warn_of_mode(keyring, source, folder);
	if (!result)
		result = take_keys(keyring, source, folder, &list);
	if (result)
		take_fault(keyring, source, folder, result, &status);
	explicit_bzero(&list, sizeof(list));
}
