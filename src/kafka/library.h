/* SPDX-License-Identifier: MIT */
/* librdkafka, loaded at run time, so that programs that do not use Kafka do not need it. */
#pragma once

#include "base/base.h"

#include <librdkafka/rdkafka.h>

/* The functions that are used, without their prefix rd_kafka_. */
#define KAFKA_FUNCTIONS(X)                                                                         \
	X(AdminOptions_destroy)                                                                    \
	X(AdminOptions_new)                                                                        \
	X(AdminOptions_set_request_timeout)                                                        \
	X(ConfigEntry_name)                                                                        \
	X(ConfigEntry_value)                                                                       \
	X(ConfigResource_configs)                                                                  \
	X(ConfigResource_destroy)                                                                  \
	X(ConfigResource_new)                                                                      \
	X(DescribeConfigs)                                                                         \
	X(DescribeConfigs_result_resources)                                                        \
	X(brokers_add)                                                                             \
	X(conf_destroy)                                                                            \
	X(conf_new)                                                                                \
	X(conf_set)                                                                                \
	X(conf_set_closesocket_cb)                                                                 \
	X(conf_set_connect_cb)                                                                     \
	X(conf_set_dr_msg_cb)                                                                      \
	X(conf_set_error_cb)                                                                       \
	X(conf_set_log_cb)                                                                         \
	X(conf_set_opaque)                                                                         \
	X(destroy)                                                                                 \
	X(err2str)                                                                                 \
	X(event_DescribeConfigs_result)                                                            \
	X(event_destroy)                                                                           \
	X(event_error)                                                                             \
	X(fatal_error)                                                                             \
	X(header_get_last)                                                                         \
	X(last_error)                                                                              \
	X(message_headers)                                                                         \
	X(metadata)                                                                                \
	X(metadata_destroy)                                                                        \
	X(msg_partitioner_murmur2)                                                                 \
	X(new)                                                                                     \
	X(poll)                                                                                    \
	X(producev)                                                                                \
	X(purge)                                                                                   \
	X(queue_destroy)                                                                           \
	X(queue_get_main)                                                                          \
	X(queue_io_event_enable)                                                                   \
	X(queue_new)                                                                               \
	X(queue_poll)                                                                              \
	X(topic_destroy)                                                                           \
	X(topic_new)                                                                               \
	X(version_str)

/* So rd_kafka_poll() is called as library->poll(). */
struct kafka_library {
#define DECLARE_FUNCTION(name) __typeof__(rd_kafka_##name) *(name);
	KAFKA_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
};

/* Fails with -ELIBACC. The library stays loaded, because it leaves exit handlers behind. */
int fastpkt_kafka_library_load(struct kafka_library *library, struct fastpkt_error *error);
