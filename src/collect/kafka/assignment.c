/* SPDX-License-Identifier: MIT */
#include "collect/kafka/assignment.h"
#include "collect/host_folder.h"
#include "collect/kafka/bookmark.h"
#include "collect/kafka/reader.h"
#include "collect/kafka/requests.h"

static bool is_listed(const rd_kafka_topic_partition_list_t *partitions, int32_t partition)
{
	for (int i = 0; partitions && i < partitions->cnt; i++)
		if (partitions->elems[i].partition == partition)
			return true;
	return !partitions;
}

static bool is_in(const struct consumer *consumer, const struct host_progress *progress,
		  const rd_kafka_topic_partition_list_t *partitions)
{
	struct place bookmark = bookmark_of(progress);

	return bookmark.source && bookmark.source >> 32 == consumer->topic_checksum &&
	       is_listed(partitions, place_partition(&bookmark));
}

/* In a shared directory, other collectors may have added hosts, or have moved them on. */
static void adopt_hosts(struct consumer *consumer,
			const rd_kafka_topic_partition_list_t *partitions)
{
	struct fastpkt_collector *collector = consumer->collector;
	DIR *listing = opendir(consumer->directory);

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		const char *id = entry->d_name;
		struct checkpoint state;
		struct host *host;

		if (!fastpkt_id_is_valid(id, strlen(id)) ||
		    fastpkt_host_state_peek(consumer->directory, id, &state) ||
		    !is_in(consumer, &state.progress, partitions))
			continue;
		pthread_mutex_lock(&collector->lock);
		host = fastpkt_collector_find(collector, id);
		if (host && !host->owner) {
			fastpkt_host_show_progress(host, &state.progress);
			host->is_unassigned = false;
		}
		pthread_mutex_unlock(&collector->lock);
	}
	if (listing)
		closedir(listing);
}

static void disown_hosts(struct consumer *consumer,
			 const rd_kafka_topic_partition_list_t *partitions)
{
	struct fastpkt_collector *collector = consumer->collector;

	pthread_mutex_lock(&collector->lock);
	for (uint32_t i = 0; i < collector->host_count; i++) {
		struct host *host = collector->hosts[i];

		if (!host->owner && (!partitions || is_in(consumer, &host->progress, partitions)))
			host->is_unassigned = true;
	}
	pthread_mutex_unlock(&collector->lock);
}

static void show_partitions(struct consumer *consumer)
{
	pthread_mutex_lock(&consumer->lock);
	consumer->stats.kafka_partitions = (uint32_t)consumer->readers.count;
	consumer->stats.has_kafka_lag = false;
	pthread_mutex_unlock(&consumer->lock);
}

static bool is_same(const struct group_offset *left, const struct group_offset *right)
{
	return left->is_known == right->is_known && left->next == right->next &&
	       left->hold_rank == right->hold_rank &&
	       left->anchor.fingerprint == right->anchor.fingerprint;
}

static void add_offset(const struct reader *reader, rd_kafka_topic_partition_list_t *list)
{
	rd_kafka_topic_partition_t *entry = reader->consumer->kafka.rd.topic_partition_list_add(
		list, reader->name.topic, reader->name.partition);
	char note[GROUP_NOTE_SIZE];

	fastpkt_group_note_write(&reader->committed, note);
	entry->offset = (int64_t)reader->committed.next;
	/* The list frees it. */
	entry->metadata = strdup(note);
	entry->metadata_size = entry->metadata ? strlen(note) : 0;
}

void fastpkt_assignment_commit(struct consumer *consumer)
{
	const struct kafka_library *rd = &consumer->kafka.rd;
	rd_kafka_topic_partition_list_t *list = rd->topic_partition_list_new(0);
	struct reader **each;

	pthread_mutex_lock(&consumer->lock);
	ARRAY_FOR_EACH(each, &consumer->readers) {
		struct reader *reader = *each;

		if (!reader->shared.offset.is_known ||
		    is_same(&reader->shared.offset, &reader->committed))
			continue;
		reader->committed = reader->shared.offset;
		add_offset(reader, list);
	}
	pthread_mutex_unlock(&consumer->lock);
	if (list->cnt && fastpkt_kafka_commit(consumer, list))
		ARRAY_FOR_EACH(each, &consumer->readers)
			(*each)->committed.is_known = false;
	rd->topic_partition_list_destroy(list);
}

void fastpkt_assignment_give_up(struct consumer *consumer,
				const rd_kafka_topic_partition_list_t *partitions)
{
	struct reader **readers = consumer->readers.items;
	size_t count = consumer->readers.count;

	for (size_t i = 0; i < count; i++)
		if (is_listed(partitions, readers[i]->name.partition))
			fastpkt_partition_stop(readers[i]);
	for (size_t i = 0; i < count; i++)
		if (reader_is_stopping(readers[i]))
			fastpkt_partition_join(readers[i]);
	fastpkt_assignment_commit(consumer);
	consumer->readers.count = 0;
	for (size_t i = 0; i < count; i++) {
		if (reader_is_stopping(readers[i]))
			fastpkt_partition_close(readers[i]);
		else
			readers[consumer->readers.count++] = readers[i];
	}
	/* The last figures of a run are to show how its hosts stood. */
	if (flag_is_raised(&consumer->collector->run.supervisor.stop))
		return;
	disown_hosts(consumer, consumer->readers.count ? partitions : NULL);
	show_partitions(consumer);
}

static int add_reader(struct consumer *consumer, int32_t partition, struct fastpkt_error *error)
{
	struct reader *reader;
	int result = fastpkt_partition_open(consumer, partition, &reader, error);

	if (!result && !array_append(&consumer->readers, &reader, sizeof(struct reader *)))
		result = FAIL_NO_MEMORY(error);
	if (result && reader)
		fastpkt_partition_close(reader);
	return result;
}

/* It fails only while the client ends, or after a fatal error, which has its own report. */
static void tell_client(const struct consumer *consumer, bool assigns,
			const rd_kafka_topic_partition_list_t *partitions)
{
	const struct kafka_library *rd = &consumer->kafka.rd;
	const char *protocol = rd->rebalance_protocol(consumer->client);
	rd_kafka_error_t *failure = NULL;

	if (!protocol || strcmp(protocol, "COOPERATIVE") != 0)
		rd->assign(consumer->client, assigns ? partitions : NULL);
	else if (assigns)
		failure = rd->incremental_assign(consumer->client, partitions);
	else
		failure = rd->incremental_unassign(consumer->client, partitions);
	if (failure)
		rd->error_destroy(failure);
}

/*
 * librdkafka can go back to the assigned offset long after a reader's seek, if the partition's
 * leader was slow to answer. So each partition is assigned at its start, where that skips nothing.
 */
static int take_over(struct consumer *consumer, rd_kafka_topic_partition_list_t *partitions,
		     struct fastpkt_error *error)
{
	size_t first = consumer->readers.count;
	int result = 0;

	for (int i = 0; !result && i < partitions->cnt; i++) {
		partitions->elems[i].offset = RD_KAFKA_OFFSET_BEGINNING;
		result = add_reader(consumer, partitions->elems[i].partition, error);
	}
	tell_client(consumer, true, partitions);
	if (partitions->cnt)
		adopt_hosts(consumer, partitions);
	else
		consumer_note_established(consumer);
	for (size_t i = first; !result && i < consumer->readers.count; i++)
		result = fastpkt_partition_start(((struct reader **)consumer->readers.items)[i],
						 error);
	show_partitions(consumer);
	fastpkt_notify(consumer_notifier(consumer),
		       "the group gives this collector %zu of the topic's partitions",
		       consumer->readers.count);
	return result;
}

void fastpkt_assignment_change(struct consumer *consumer, rd_kafka_resp_err_t event,
			       rd_kafka_topic_partition_list_t *partitions)
{
	struct run *run = &consumer->collector->run;
	bool assigns = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
	struct fastpkt_error failure;

	consumer->is_member = assigns;
	if (!assigns)
		fastpkt_assignment_give_up(consumer, partitions);
	if (!assigns || flag_is_raised(&run->supervisor.stop))
		tell_client(consumer, assigns, partitions);
	else if (take_over(consumer, partitions, &failure))
		run_fail(run, &failure);
}

int fastpkt_assignment_measure(struct consumer *consumer)
{
	const struct kafka_library *rd = &consumer->kafka.rd;
	rd_kafka_topic_partition_list_t *list = rd->topic_partition_list_new(0);
	struct reader **readers = consumer->readers.items;
	uint64_t asked_ns = clock_now(), lag = 0;
	bool is_known = consumer->is_member;
	int result;

	for (size_t i = 0; i < consumer->readers.count; i++)
		rd->topic_partition_list_add(list, readers[i]->name.topic,
					     readers[i]->name.partition);
	result = list->cnt ? fastpkt_kafka_ask_limits(consumer, list, RD_KAFKA_OFFSET_END) : 0;
	pthread_mutex_lock(&consumer->lock);
	for (size_t i = 0; !result && i < consumer->readers.count; i++) {
		const char *topic = readers[i]->name.topic;
		uint64_t end =
			(uint64_t)rd
				->topic_partition_list_find(list, topic, readers[i]->name.partition)
				->offset;

		end_history_add(&readers[i]->shared.ends, asked_ns, end);
		is_known &= readers[i]->shared.offset.is_known;
		lag += subtract_or_zero(end, readers[i]->shared.offset.next);
	}
	consumer->measured_ns = asked_ns;
	consumer->stats.has_kafka_lag = !result && is_known;
	consumer->stats.kafka_lag = consumer->stats.has_kafka_lag ? lag : 0;
	pthread_mutex_unlock(&consumer->lock);
	rd->topic_partition_list_destroy(list);
	return result;
}
