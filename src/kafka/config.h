/* SPDX-License-Identifier: MIT */
/*
 * A user's file of librdkafka properties. Any part of it may be a secret in the wrong place, so
 * messages give a line's number, and never its value or a name that is not a known one.
 */
#pragma once

#include "base/base.h"

#define KAFKA_MAX_PROPERTIES 128

struct kafka_config_line {
	const char *name, *value;
	unsigned int number;
	int copy_fd; /* holds the file that the line named, or is -1 */
	char copy_path[32];
};

/* As zeros, it stands for no file. */
struct kafka_config {
	char *path;
	char *text; /* the names and values point into it */
	size_t text_size;
	bool is_public;
	uint32_t count;
	struct kafka_config_line lines[KAFKA_MAX_PROPERTIES];
};

/* Free the configuration whatever the result. */
int fastpkt_kafka_config_read(struct kafka_config *config, const char *path,
			      struct fastpkt_error *error);

/*
 * Copies the certificates and keys that the lines name into memory, and makes the lines name the
 * copies. So a client can still be made after the process has given up its privileges.
 */
int fastpkt_kafka_config_keep_files(struct kafka_config *config,
				    const struct fastpkt_notifier *notifier,
				    struct fastpkt_error *error);

/* The value of the last line with this name, or NULL. */
const char *fastpkt_kafka_config_get(const struct kafka_config *config, const char *name);

bool fastpkt_kafka_config_has_secret(const struct kafka_config *config);

/* Returns the text, or a stand-in if a secret is part of it. Blanking it out would show its place.
 */
const char *fastpkt_kafka_config_censor(const struct kafka_config *config, const char *text);

void fastpkt_kafka_config_free(struct kafka_config *config);

#define FAIL_AT_LINE(error, config, number, format, ...)                                           \
	FAIL(error, -EINVAL, "line %u of '%.150s' " format, number, (config)->path, ##__VA_ARGS__)
