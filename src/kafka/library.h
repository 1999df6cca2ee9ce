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
	X(assign)                                                                                  \
	X(brokers_add)                                                                             \
	X(commit_queue)                                                                            \
	X(committed)                                                                               \
	X(conf_destroy)                                                                            \
	X(conf_new)                                                                                \
	X(conf_set)                                                                                \
	X(conf_set_closesocket_cb)                                                                 \
	X(conf_set_connect_cb)                                                                     \
	X(conf_set_dr_msg_cb)                                                                      \
	X(conf_set_error_cb)                                                                       \
	X(conf_set_log_cb)                                                                         \
	X(conf_set_opaque)                                                                         \
	X(conf_set_rebalance_cb)                                                                   \
	X(consume_queue)                                                                           \
	X(consumer_close_queue)                                                                    \
	X(consumer_closed)                                                                         \
	X(consumer_poll)                                                                           \
	X(destroy)                                                                                 \
	X(destroy_flags)                                                                           \
	X(err2str)                                                                                 \
	X(error_destroy)                                                                           \
	X(event_DescribeConfigs_result)                                                            \
	X(event_destroy)                                                                           \
	X(event_error)                                                                             \
	X(event_topic_partition_list)                                                              \
	X(fatal_error)                                                                             \
	X(get_watermark_offsets)                                                                   \
	X(header_get_last)                                                                         \
	X(incremental_assign)                                                                      \
	X(incremental_unassign)                                                                    \
	X(last_error)                                                                              \
	X(message_destroy)                                                                         \
	X(message_errstr)                                                                          \
	X(message_headers)                                                                         \
	X(message_timestamp)                                                                       \
	X(metadata)                                                                                \
	X(metadata_destroy)                                                                        \
	X(msg_partitioner_murmur2)                                                                 \
	X(new)                                                                                     \
	X(offsets_for_times)                                                                       \
	X(poll)                                                                                    \
	X(poll_set_consumer)                                                                       \
	X(producev)                                                                                \
	X(purge)                                                                                   \
	X(queue_destroy)                                                                           \
	X(queue_forward)                                                                           \
	X(queue_get_main)                                                                          \
	X(queue_get_partition)                                                                     \
	X(queue_io_event_enable)                                                                   \
	X(queue_new)                                                                               \
	X(queue_poll)                                                                              \
	X(rebalance_protocol)                                                                      \
	X(seek_partitions)                                                                         \
	X(subscribe)                                                                               \
	X(topic_destroy)                                                                           \
	X(topic_new)                                                                               \
	X(topic_partition_list_add)                                                                \
	X(topic_partition_list_destroy)                                                            \
	X(topic_partition_list_find)                                                               \
	X(topic_partition_list_new)                                                                \
	X(version)                                                                                 \
	X(version_str)

/* So rd_kafka_poll() is called as library->poll(). */
struct kafka_library {
#define DECLARE_FUNCTION(name) __typeof__(rd_kafka_##name) *(name);
	KAFKA_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
};

/* Fails with -ELIBACC. The library stays loaded, because it leaves exit handlers behind. */
int fastpkt_kafka_library_load(struct kafka_library *library, struct fastpkt_error *error);
