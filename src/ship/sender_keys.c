/* SPDX-License-Identifier: MIT */
#include "ship/sender_keys.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int fastpkt_sender_keys_open(struct sender_keys *keys, const char *path,
			     const struct fastpkt_notifier *notifier, struct fastpkt_error *error)
{
	struct stat status;
	int fd;

	keys->path = strdup(path);
	if (!keys->path)
		return FAIL_NO_MEMORY(error);
	keys->notifier = notifier;
	keys->fd = -1;
	pthread_mutex_init(&keys->lock, NULL);
	fd = fastpkt_key_file_open(path, &keys->list, notifier, error);
	if (fd < 0)
		return fd;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		keys->fd = fd;
	else
		close(fd);
	return 0;
}

/* A process that has given up its privileges can still read what is written into the open file. */
static int read_again(struct sender_keys *keys, struct key_list *list)
{
	int fd = open(keys->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	int result = fd < 0 ? last_error() : 0;
	struct stat status;

	if (fd >= 0) {
		close(keys->fd);
		keys->fd = fd;
	} else if (result != -EACCES || fstat(keys->fd, &status) || !status.st_nlink) {
		return result;
	}
	lseek(keys->fd, 0, SEEK_SET);
	result = fastpkt_key_file_read(keys->fd, list);
	return !result && !list->count ? -ENOKEY : result;
}

static void refresh(struct sender_keys *keys, struct key_list *list)
{
	int result = read_again(keys, list);

	if (result && result != keys->reported_code)
		fastpkt_notify(
			keys->notifier,
			"cannot read the key file '%.200s' again: %s. The last key stays in use%s",
			keys->path, fastpkt_key_file_fault(result),
			result == -EACCES
				? ": let this sender's user read the file, or start the sender again"
				: "");
	keys->reported_code = result;
	if (result || !memcmp(list, &keys->list, sizeof(*list)))
		return;
	keys->list = *list;
	fastpkt_notify(keys->notifier, "the key file '%.200s' has changed, and is used from now on",
		       keys->path);
}

void fastpkt_sender_keys_get(struct sender_keys *keys, struct key_list *list)
{
	pthread_mutex_lock(&keys->lock);
	if (keys->fd >= 0)
		refresh(keys, list);
	*list = keys->list;
	pthread_mutex_unlock(&keys->lock);
}

void fastpkt_sender_keys_close(struct sender_keys *keys)
{
	if (!keys->path)
		return;
	if (keys->fd >= 0)
		close(keys->fd);
	pthread_mutex_destroy(&keys->lock);
	free(keys->path);
	explicit_bzero(keys, sizeof(*keys));
}
