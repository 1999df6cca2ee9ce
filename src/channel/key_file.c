/* SPDX-License-Identifier: MIT */
#include "channel/key_file.h"
#include "base/random.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* With the format's version. Hexadecimal digits follow. */
#define KEY_PREFIX "fastpkt-key-1:"
#define KEY_DIGITS (2 * KEY_SIZE)
#define KEY_TEXT_LEN (sizeof(KEY_PREFIX) - 1 + (size_t)KEY_DIGITS)
#define MAX_KEY_FILE 4096

static const char *remedy_for_creating(int result)
{
	if (result == -EEXIST)
		return "A key is never replaced: choose another name";
	return result == -ENOENT ? "Create its directory, or choose a place that can be written"
				 : "Choose a place that can be written";
}

int fastpkt_security_create_key(const char *path, struct fastpkt_error *error)
{
	char digits[KEY_DIGITS + 1];
	uint8_t key[KEY_SIZE];
	int fd, result = fastpkt_random_fill(key, sizeof(key));

	if (result)
		return FAIL(error, result, "the kernel gives no random numbers: allow getrandom()");
	OPENSSL_buf2hexstr_ex(digits, sizeof(digits), NULL, key, sizeof(key), '\0');
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || dprintf(fd, KEY_PREFIX "%s\n", digits) < 0 || fsync(fd))
		result = last_error();
	explicit_bzero(key, sizeof(key));
	explicit_bzero(digits, sizeof(digits));
	if (fd >= 0)
		close(fd);
	if (fd >= 0 && result)
		unlink(path);
	if (result)
		return FAIL(error, result, "cannot make the key file '%.200s': %s. %s", path,
			    fastpkt_strerror(result), remedy_for_creating(result));
	return 0;
}

/* Copying and saving add white space, a byte order mark, or UTF-16's zeros. Comments go too. */
static size_t keep_key_text(char *text, size_t size)
{
	bool is_comment = false;
	size_t len = 0;

	for (size_t i = 0; i < size; i++) {
		is_comment = text[i] == '#' || (is_comment && text[i] != '\n');
		if (!is_comment && text[i] > ' ' && text[i] <= '~')
			text[len++] = text[i];
	}
	return len;
}

static bool parse_key(char *text, uint8_t key[KEY_SIZE])
{
	char following = text[KEY_TEXT_LEN];
	bool is_key;

	text[KEY_TEXT_LEN] = '\0';
	is_key = !strncmp(text, KEY_PREFIX, strlen(KEY_PREFIX)) &&
		 OPENSSL_hexstr2buf_ex(key, KEY_SIZE, NULL, text + strlen(KEY_PREFIX), '\0');
	text[KEY_TEXT_LEN] = following;
	return is_key;
}

static int parse_keys(char *text, size_t size, struct key_list *list)
{
	size_t len = keep_key_text(text, size);

	if (len % KEY_TEXT_LEN)
		return -ENOKEY;
	if (len / KEY_TEXT_LEN > MAX_FILE_KEYS)
		return -E2BIG;
	for (size_t at = 0; at < len; at += KEY_TEXT_LEN)
		if (!parse_key(text + at, list->keys[list->count++]))
			return -ENOKEY;
	return 0;
}

int fastpkt_key_file_read(int fd, struct key_list *list)
{
	char text[MAX_KEY_FILE + 1] = "";
	ssize_t size = read(fd, text, sizeof(text));
	int result = size < 0 ? last_error() : 0;

	*list = (struct key_list){ 0 };
	if (!result)
		result = size > MAX_KEY_FILE ? -ENOKEY : parse_keys(text, (size_t)size, list);
	explicit_bzero(text, sizeof(text));
	if (result)
		explicit_bzero(list, sizeof(*list));
	return result;
}

const char *fastpkt_key_file_fault(int result)
{
	if (result == -E2BIG)
		return "it holds more than 8 keys";
	return result == -ENOKEY ? "it holds none, or other text too" : fastpkt_strerror(result);
}

int fastpkt_key_file_open(const char *path, struct key_list *list,
			  const struct fastpkt_notifier *notifier, struct fastpkt_error *error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status = { 0 };
	int result = fd < 0 || fstat(fd, &status) ? last_error() : fastpkt_key_file_read(fd, list);

	if (!result && !list->count)
		result = -ENOKEY;
	if (result && fd >= 0)
		close(fd);
	if (result == -EACCES)
		return FAIL(error, result,
			    "this user may not read the key in '%.200s': give it its own copy",
			    path);
	if (result)
		return FAIL_BECAUSE(
			error, result, FASTPKT_REASON_NO_KEY,
			"cannot read a key from '%.200s': %s. Copy the whole key file from the other end",
			path, fastpkt_key_file_fault(result));
	if (status.st_mode & S_IROTH)
		fastpkt_notify(notifier, "any user can read the key in '%.200s': `chmod 600` it",
			       path);
	return fd;
}
