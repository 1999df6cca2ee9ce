/* SPDX-License-Identifier: MIT */
/* Kafka has other options than a collector, and so other rules and hints. */
#pragma once

#include "settings.h"

#include <string.h>
#include <strings.h>

static inline bool sends_to_kafka(const struct settings *settings)
{
	const char *address = settings->shipper.collector;

	return address && !strncasecmp(address, "kafka://", strlen("kafka://"));
}
