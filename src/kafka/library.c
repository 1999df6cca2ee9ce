/* SPDX-License-Identifier: MIT */
#include "kafka/library.h"

#include <dlfcn.h>
#include <string.h>

#define LIBRARY_NAME "librdkafka.so.1"

static const struct {
	const char *name;
	size_t offset;
} functions[] = {
#define DESCRIBE_FUNCTION(name) { "rd_kafka_" #name, offsetof(struct kafka_library, name) },
	KAFKA_FUNCTIONS(DESCRIBE_FUNCTION)
};

int fastpkt_kafka_library_load(struct kafka_library *library, struct fastpkt_error *error)
{
	void *handle = dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_LOCAL);

	if (!handle)
		return FAIL(
			error, -ELIBACC,
			"Kafka needs librdkafka, which cannot be loaded (%.200s): install it, as with `apt install librdkafka1` or `dnf install librdkafka`",
			dlerror());
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		void *function = dlsym(handle, functions[i].name);

		if (!function)
			return FAIL(
				error, -ELIBACC,
				"this host's librdkafka lacks %s(): install version 2.0 or later",
				functions[i].name);
		memcpy((char *)library + functions[i].offset, &function, sizeof(function));
	}
	return 0;
}
