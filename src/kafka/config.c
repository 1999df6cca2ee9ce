/* SPDX-License-Identifier: MIT */
#include "kafka/config.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <uchar.h>
#include <unistd.h>

/* A bundle of all public authorities has about 200 kB. */
#define MAX_FILE_SIZE (4U << 20)
#define UTF8_MARK "\xef\xbb\xbf"
#define BLANKS " \t\f"

struct file_content {
	char *bytes; /* with a NUL behind them */
	size_t size;
	bool is_public;
};

static void erase(char *bytes, size_t size)
{
	if (bytes)
		explicit_bzero(bytes, size);
	free(bytes);
}

/* The file may be a pipe, which tells no size. */
static int read_file(const char *path, struct file_content *content)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), result = 0;
	struct stat status = { 0 };
	ssize_t got = 1;

	*content = (struct file_content){ 0 };
	if (fd < 0)
		return last_error();
	content->bytes = calloc(1, MAX_FILE_SIZE + 1);
	content->is_public = !fstat(fd, &status) && status.st_mode & S_IROTH;
	while (content->bytes && got > 0 && content->size < MAX_FILE_SIZE) {
		got = read(fd, content->bytes + content->size, MAX_FILE_SIZE - content->size);
		content->size += (size_t)MAX(got, 0);
	}
	if (got)
		result = !content->bytes ? -ENOMEM : got < 0 ? last_error() : -EFBIG;
	close(fd);
	return result;
}

static size_t put_utf8(char *text, char32_t code)
{
	static const uint8_t first_bits[] = { 0, 0xc0, 0xe0, 0xf0 };
	size_t more = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	text[0] = (char)(first_bits[more] | code >> (6 * more));
	for (size_t i = 1; i <= more; i++)
		text[i] = (char)(0x80 | (code >> (6 * (more - i)) & 0x3f));
	return more + 1;
}

/* The locale's converters need files that a small system lacks. text has room for 3 bytes a unit.
 */
static size_t convert_utf16(const uint8_t *bytes, size_t size, bool is_big_endian, char *text)
{
	char32_t high_surrogate = 0;
	size_t len = 0;

	for (size_t i = 0; i + 1 < size; i += 2) {
		char32_t unit =
			(char32_t)(bytes[i + !is_big_endian] << 8 | bytes[i + is_big_endian]);

		if ((unit & 0xfc00) == 0xd800)
			high_surrogate = unit;
		else if ((unit & 0xfc00) == 0xdc00 && high_surrogate)
			len += put_utf8(text + len, 0x10000 + ((high_surrogate & 0x3ff) << 10 |
							       (unit & 0x3ff)));
		else
			len += put_utf8(text + len, unit);
	}
	return len;
}

/* Windows saves text as UTF-16, with or without a byte order mark. */
static int decode(struct kafka_config *config, const struct file_content *content,
		  struct fastpkt_error *error)
{
	const uint8_t *bytes = (const uint8_t *)content->bytes;
	size_t len = content->size;

	config->text = calloc(2, len + 1);
	if (!config->text)
		return FAIL_NO_MEMORY(error);
	if (len >= 2 && (!bytes[0] || (bytes[0] == 0xfe && bytes[1] == 0xff)))
		len = convert_utf16(bytes, len, true, config->text);
	else if (len >= 2 && (!bytes[1] || (bytes[0] == 0xff && bytes[1] == 0xfe)))
		len = convert_utf16(bytes, len, false, config->text);
	else
		memcpy(config->text, bytes, len);
	if (strlen(config->text) < len)
		return FAIL(
			error, -EINVAL,
			"'%.200s' is not text: give a file with a librdkafka property on each line, such as security.protocol=SSL",
			config->path);
	return 0;
}

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && strchr(BLANKS, end[-1]))
		*--end = '\0';
	return text + strspn(text, BLANKS);
}

static bool is_secret(const char *name)
{
	return strstr(name, "password") || strstr(name, "secret") || strstr(name, "passphrase") ||
	       strstr(name, "key.pem") || !strcmp(name, "sasl.oauthbearer.config") ||
	       !strcmp(name, "sasl.jaas.config");
}

static int add_line(struct kafka_config *config, char *text, unsigned int number,
		    struct fastpkt_error *error)
{
	struct kafka_config_line line = { .number = number, .copy_fd = -1 };
	char *equals = strchr(text, '=');

	if (!*text || strchr("#!;", *text))
		return 0;
	if (!equals || equals == text)
		return FAIL_AT_LINE(
			error, config, number,
			"is not NAME=VALUE: write one librdkafka property on each line, such as security.protocol=SSL");
	if (config->count == KAFKA_MAX_PROPERTIES)
		return FAIL_AT_LINE(error, config, number,
				    "is beyond the limit of %d properties: remove some",
				    KAFKA_MAX_PROPERTIES);
	*equals = '\0';
	line.name = trim(text);
	line.value = trim(equals + 1);
	/* librdkafka quotes the values of other properties in its messages. */
	if (!is_secret(line.name) &&
	    (strcasestr(line.value, "password=") || strcasestr(line.value, "secret=")))
		return FAIL_AT_LINE(error, config, number,
				    "has two properties: put each on its own line");
	config->lines[config->count++] = line;
	return 0;
}

static int split_lines(struct kafka_config *config, struct fastpkt_error *error)
{
	char *text = config->text;
	int result = 0;

	for (unsigned int number = 1; !result && *text; number++) {
		char *end = text + strcspn(text, "\r\n");
		char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');

		*end = '\0';
		/* Files that were joined have a mark in the middle. */
		if (!strncmp(text, UTF8_MARK, strlen(UTF8_MARK)))
			text += strlen(UTF8_MARK);
		/* Java's login goes on over several lines. It is refused later, with its remedy. */
		if (!fastpkt_kafka_config_get(config, "sasl.jaas.config"))
			result = add_line(config, trim(text), number, error);
		text = next;
	}
	return result;
}

int fastpkt_kafka_config_read(struct kafka_config *config, const char *path,
			      struct fastpkt_error *error)
{
	struct file_content content;
	int result;

	config->path = strdup(path);
	if (!config->path)
		return FAIL_NO_MEMORY(error);
	result = read_file(path, &content);
	if (result)
		fastpkt_error_set(
			error, result,
			"cannot read the Kafka configuration '%.200s': %s. Give a file of librdkafka's properties that this user may read",
			path, fastpkt_strerror(result));
	else
		result = decode(config, &content, error);
	config->is_public = content.is_public;
	config->text_size = 2 * content.size;
	erase(content.bytes, content.size);
	return result ? result : split_lines(config, error);
}

/* A relative name is looked for beside the configuration first, as among a service's credentials.
 */
static const char *locate(const struct kafka_config *config, const char *name, char path[PATH_MAX])
{
	const char *slash = strrchr(config->path, '/');

	if (*name == '/' || !slash ||
	    snprintf(path, PATH_MAX, "%.*s/%s", (int)(slash - config->path), config->path, name) >=
		    PATH_MAX)
		return name;
	return access(path, F_OK) ? name : path;
}

/* Without /proc the line goes on naming the file itself. */
static void name_copy(struct kafka_config_line *line, const struct file_content *content)
{
	line->copy_fd = memfd_create("fastpkt-kafka", MFD_CLOEXEC);
	snprintf(line->copy_path, sizeof(line->copy_path), "/proc/self/fd/%d", line->copy_fd);
	if (line->copy_fd >= 0 &&
	    write(line->copy_fd, content->bytes, content->size) == (ssize_t)content->size &&
	    !access(line->copy_path, R_OK))
		line->value = line->copy_path;
}

static int keep_file(const struct kafka_config *config, struct kafka_config_line *line,
		     const struct fastpkt_notifier *notifier, struct fastpkt_error *error)
{
	bool is_authority = !strcmp(line->name, "ssl.ca.location");
	struct file_content content;
	char beside[PATH_MAX];
	int result = read_file(locate(config, line->value, beside), &content);

	if (!result)
		name_copy(line, &content);
	if (!result && content.is_public && !strcmp(line->name, "ssl.key.location"))
		fastpkt_notify(
			notifier,
			"any user can read the key that ssl.key.location names in '%.200s': `chmod 600` the key",
			config->path);
	erase(content.bytes, content.size);
	/* librdkafka also takes a directory of authorities, and a word that makes it search. */
	if (!result || (is_authority && (result == -EISDIR || !strcmp(line->value, "probe"))))
		return 0;
	return FAIL_AT_LINE(
		error, config, line->number,
		"sets %s to a file that cannot be read: %s. Give its path without quotes, and let this user read it",
		line->name, fastpkt_strerror(result));
}

int fastpkt_kafka_config_keep_files(struct kafka_config *config,
				    const struct fastpkt_notifier *notifier,
				    struct fastpkt_error *error)
{
	static const char *const names[] = { "ssl.ca.location", "ssl.certificate.location",
					     "ssl.crl.location", "ssl.key.location",
					     "ssl.keystore.location" };
	int result = 0;

	for (uint32_t i = 0; i < config->count; i++)
		for (size_t j = 0; !result && j < ARRAY_SIZE(names); j++)
			if (!strcmp(config->lines[i].name, names[j]))
				result = keep_file(config, &config->lines[i], notifier, error);
	return result;
}

const char *fastpkt_kafka_config_get(const struct kafka_config *config, const char *name)
{
	for (uint32_t i = config->count; i--;)
		if (!strcmp(config->lines[i].name, name))
			return config->lines[i].value;
	return NULL;
}

bool fastpkt_kafka_config_has_secret(const struct kafka_config *config)
{
	for (uint32_t i = 0; i < config->count; i++)
		if (is_secret(config->lines[i].name))
			return true;
	return false;
}

static bool is_revealed(const struct kafka_config *config, const char *text)
{
	for (uint32_t i = 0; i < config->count; i++) {
		const struct kafka_config_line *line = &config->lines[i];

		if (is_secret(line->name) && *line->value && strstr(text, line->value))
			return true;
		/* This value has several parts, and librdkafka quotes the rest from a wrong one. */
		if (!strcmp(line->name, "sasl.oauthbearer.config") &&
		    strstr(text, "sasl.oauthbearer.config"))
			return true;
	}
	return false;
}

const char *fastpkt_kafka_config_censor(const struct kafka_config *config, const char *text)
{
	return is_revealed(config, text) ? "the details are withheld" : text;
}

void fastpkt_kafka_config_free(struct kafka_config *config)
{
	for (uint32_t i = 0; i < config->count; i++)
		if (config->lines[i].copy_fd >= 0)
			close(config->lines[i].copy_fd);
	erase(config->text, config->text_size);
	free(config->path);
}
