/* SPDX-License-Identifier: MIT */
#include "collect/kafka/requests.h"
#include "kafka/explain.h"

rd_kafka_topic_partition_list_t *fastpkt_kafka_list(const struct consumer *consumer, int32_t first,
						    int32_t count)
{
	const struct kafka *kafka = &consumer->kafka;
	rd_kafka_topic_partition_list_t *list = kafka->rd.topic_partition_list_new(count);

	for (int32_t i = 0; i < count; i++)
		kafka->rd.topic_partition_list_add(list, kafka->address.topic, first + i);
	return list;
}

/* rd_kafka_query_watermark_offsets() would do, but before version 2.3 it ignores its timeout. */
int fastpkt_kafka_ask_limits(const struct consumer *consumer, rd_kafka_topic_partition_list_t *list,
			     int64_t which)
{
	for (int i = 0; i < list->cnt; i++)
		list->elems[i].offset = which;
	if (consumer->kafka.rd.offsets_for_times(consumer->client, list, REQUEST_TIMEOUT_MS))
		return -EAGAIN;
	for (int i = 0; i < list->cnt; i++)
		if (list->elems[i].err || list->elems[i].offset < 0)
			return -EAGAIN;
	return 0;
}

int fastpkt_kafka_ask_limit(const struct consumer *consumer, int32_t partition, int64_t which,
			    uint64_t *offset)
{
	rd_kafka_topic_partition_list_t *list = fastpkt_kafka_list(consumer, partition, 1);
	int result = fastpkt_kafka_ask_limits(consumer, list, which);

	if (!result)
		*offset = (uint64_t)list->elems[0].offset;
	consumer->kafka.rd.topic_partition_list_destroy(list);
	return result;
}

void fastpkt_kafka_note_refusal(struct consumer *consumer, rd_kafka_resp_err_t code,
				const char *detail)
{
	struct fastpkt_error refusal;

	if (!fastpkt_kafka_explain(&consumer->kafka, code, detail, &refusal))
		return;
	pthread_mutex_lock(&consumer->lock);
	if (!kafka_is_setup_error(consumer->refusal.code))
		consumer->refusal = refusal;
	pthread_mutex_unlock(&consumer->lock);
}

/* Other errors come with each rebalance or outage, and the request is just made again. */
static int judge(struct consumer *consumer, rd_kafka_resp_err_t code)
{
	if (code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
	    code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
	    code == RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE)
		fastpkt_kafka_note_refusal(consumer, code, NULL);
	return code ? -EAGAIN : 0;
}

int fastpkt_kafka_ask_group(struct consumer *consumer, int32_t first, int32_t count,
			    struct group_offset *offsets)
{
	const struct kafka_library *rd = &consumer->kafka.rd;
	rd_kafka_topic_partition_list_t *list = fastpkt_kafka_list(consumer, first, count);
	rd_kafka_resp_err_t code = rd->committed(consumer->client, list, REQUEST_TIMEOUT_MS);

	for (int i = 0; !code && i < list->cnt; i++) {
		const rd_kafka_topic_partition_t *found = &list->elems[i];
		struct group_offset *offset = &offsets[found->partition - first];

		code = found->err;
		*offset = (struct group_offset){ found->offset >= 0,
						 .next = (uint64_t)MAX(found->offset, 0) };
		fastpkt_group_note_read(found->metadata, found->metadata_size, offset);
	}
	rd->topic_partition_list_destroy(list);
	return judge(consumer, code);
}

/* rd_kafka_commit() would wait without a limit while the group's coordinator is away. */
int fastpkt_kafka_commit(struct consumer *consumer, const rd_kafka_topic_partition_list_t *list)
{
	const struct kafka_library *rd = &consumer->kafka.rd;
	rd_kafka_queue_t *answers = rd->queue_new(consumer->client);
	rd_kafka_resp_err_t code = rd->commit_queue(consumer->client, list, answers, NULL, NULL);
	rd_kafka_event_t *answer = code ? NULL : rd->queue_poll(answers, REQUEST_TIMEOUT_MS);

	if (answer) {
		const rd_kafka_topic_partition_list_t *done =
			rd->event_topic_partition_list(answer);

		code = rd->event_error(answer);
		for (int i = 0; !code && done && i < done->cnt; i++)
			code = done->elems[i].err;
		rd->event_destroy(answer);
	}
	rd->queue_destroy(answers);
	return judge(consumer, answer ? code : RD_KAFKA_RESP_ERR__TIMED_OUT);
}

int fastpkt_kafka_seek(const struct consumer *consumer, int32_t partition, uint64_t offset)
{
	const struct kafka_library *rd = &consumer->kafka.rd;
	rd_kafka_topic_partition_list_t *list = fastpkt_kafka_list(consumer, partition, 1);
	rd_kafka_error_t *failure;
	int result;

	list->elems[0].offset = (int64_t)offset;
	failure = rd->seek_partitions(consumer->client, list, REQUEST_TIMEOUT_MS);
	result = failure || list->elems[0].err ? -EAGAIN : 0;
	if (failure)
		rd->error_destroy(failure);
	rd->topic_partition_list_destroy(list);
	return result;
}
