/* SPDX-License-Identifier: MIT */
/* The flow table, against plain arrays that count every conversation. */
#include "base/byte_order.h"
#include "capture/flows/classifier.h"
#include "capture/flows/ranking.h"
#include "unit.h"

#include <fastpkt/flow_table.h>
#include <pthread.h>
#include <stdio.h>

#define FLOWS 100000
#define PACKETS 300000
#define THREADS 4
#define FIRST_ADDRESS 0xc6120000U
#define SERVER (FIRST_ADDRESS + FLOWS)

struct truth {
	uint64_t packets[FLOWS + 1];
	uint64_t bytes[FLOWS + 1];
	bool is_listed[FLOWS + 1];
	uint64_t listed_packets, listed_bytes, last_weight;
	bool by_packets;
};

static void add(struct fastpkt_flow_table *table, uint32_t flow, uint32_t len, bool is_reply)
{
	uint8_t ip[20] = { 0x45, [3] = 20, [9] = 253 };
	const struct fastpkt_packet packet = {
		.data = ip, .caplen = sizeof(ip), .len = len, .link_type = FASTPKT_LINK_RAW
	};

	store_be32(ip + (is_reply ? 16 : 12), FIRST_ADDRESS + flow);
	store_be32(ip + (is_reply ? 12 : 16), SERVER);
	fastpkt_flow_table_add(table, &packet, 1);
}

static struct fastpkt_flow_table *open_smallest(uint32_t order)
{
	const struct fastpkt_flow_table_options options = { sizeof(options),
							    FASTPKT_FLOW_TABLE_MIN_BYTES, order,
							    0 };
	struct fastpkt_flow_table *table;

	assert_int_equal(fastpkt_flow_table_open(&options, &table, NULL), 0);
	return table;
}

static int check_entry(void *context, const struct fastpkt_flow_entry *entry)
{
	struct truth *truth = context;
	uint64_t packets = entry->source.packets + entry->destination.packets;
	uint64_t bytes = entry->source.bytes + entry->destination.bytes;
	uint32_t flow = load_be32(entry->source.address.bytes) - FIRST_ADDRESS;

	if (flow == FLOWS && entry->destination.address.version)
		flow = load_be32(entry->destination.address.bytes) - FIRST_ADDRESS;
	assert_false(truth->is_listed[flow]);
	assert_in_range(truth->packets[flow], packets, packets + entry->max_missed_packets);
	assert_in_range(truth->bytes[flow], bytes, bytes + entry->max_missed_bytes);
	assert_true((truth->by_packets ? packets : bytes) <= truth->last_weight);
	truth->last_weight = truth->by_packets ? packets : bytes;
	truth->is_listed[flow] = true;
	truth->listed_packets += packets;
	truth->listed_bytes += bytes;
	return 0;
}

static void check_list(struct fastpkt_flow_table *table, unsigned int list, struct truth *truth)
{
	struct fastpkt_flow_table_stats stats = { .struct_size = sizeof(stats) };
	uint64_t copies = list == FASTPKT_FLOW_LIST_TALKERS ? 2 : 1;

	memset(truth->is_listed, 0, sizeof(truth->is_listed));
	truth->listed_packets = truth->listed_bytes = 0;
	truth->last_weight = UINT64_MAX;
	assert_int_equal(fastpkt_flow_table_list(table, list, 0, check_entry, truth), 0);
	assert_int_equal(fastpkt_flow_table_stats(table, list, &stats), 0);
	assert_true(stats.forgotten > stats.max_entries);
	assert_int_equal(stats.packets, truth->packets[FLOWS]);
	assert_int_equal(stats.bytes, truth->bytes[FLOWS]);
	assert_int_equal(truth->listed_packets + stats.forgotten_packets, copies * stats.packets);
	assert_int_equal(truth->listed_bytes + stats.forgotten_bytes, copies * stats.bytes);
	for (uint32_t flow = 0; flow < FLOWS; flow++)
		assert_true(truth->is_listed[flow] ||
			    (truth->packets[flow] <= stats.max_missed_packets &&
			     truth->bytes[flow] <= stats.max_missed_bytes));
	assert_true((truth->by_packets ? stats.max_missed_packets : stats.max_missed_bytes) <=
		    2 * copies * (truth->by_packets ? stats.packets : stats.bytes) /
			    stats.max_entries);
}

TEST(the_bounds_of_a_full_table_hold)
{
	for (uint32_t order = 0; order <= FASTPKT_FLOW_ORDER_PACKETS; order++) {
		struct fastpkt_flow_table *table = open_smallest(order);
		struct truth *truth = calloc(1, sizeof(*truth));
		uint64_t seed = 1;

		truth->by_packets = order == FASTPKT_FLOW_ORDER_PACKETS;
		for (uint32_t i = 0; i < PACKETS; i++) {
			/* A few flows are heavy, and which they are changes with time. */
			uint32_t flow = (i / 50000 * 7777 +
					 random_below(&seed, FLOWS >> random_below(&seed, 14))) %
					FLOWS;
			uint32_t len = 20 + random_below(&seed, 1500);

			add(table, flow, len, i % 3 == 0);
			truth->packets[flow]++;
			truth->bytes[flow] += len;
			truth->packets[FLOWS]++;
			truth->bytes[FLOWS] += len;
		}
		check_list(table, FASTPKT_FLOW_LIST_CONVERSATIONS, truth);
		check_list(table, FASTPKT_FLOW_LIST_TALKERS, truth);
		fastpkt_flow_table_close(table);
		free(truth);
	}
}

static void *add_many(void *table)
{
	for (uint32_t i = 0; i < 20000; i++)
		add(table, i % 1000, 1U << 31, i & 1);
	return NULL;
}

static int expect_share(void *count, const struct fastpkt_flow_entry *entry)
{
	assert_int_equal(entry->source.bytes + entry->destination.bytes, 20ULL * THREADS << 31);
	return ++*(int *)count == 1000 ? 7 : 0;
}

TEST(threads_share_a_table)
{
	struct fastpkt_flow_table *table = open_smallest(FASTPKT_FLOW_ORDER_BYTES);
	pthread_t threads[THREADS];
	int count = 0;

	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, add_many, table), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(fastpkt_flow_table_list(table, 0, 0, expect_share, &count), 7);
	assert_int_equal(fastpkt_flow_table_list(table, 2, 0, expect_share, &count), -EINVAL);
	fastpkt_flow_table_close(table);
}

static int heavier_first(const void *a, const void *b)
{
	const struct rank *left = a, *right = b;

	if (left->weight != right->weight)
		return left->weight > right->weight ? -1 : 1;
	return left->index < right->index ? -1 : 1;
}

TEST(ranking_agrees_with_qsort)
{
	struct rank given[300], sorted[300], ours[300];
	uint64_t seed = 2;

	for (uint32_t count = 1; count <= 300; count++) {
		uint32_t place = random_below(&seed, count);

		for (uint32_t i = 0; i < count; i++)
			given[i] = (struct rank){ (uint64_t)random_below(&seed, 1U << count % 20)
							  << count % 45,
						  i };
		qsort(memcpy(sorted, given, count * sizeof(*given)), count, sizeof(*given),
		      heavier_first);
		fastpkt_ranks_sort_top(memcpy(ours, given, count * sizeof(*given)), count,
				       place + 1);
		for (uint32_t i = 0; i <= place; i++)
			assert_int_equal(ours[i].index, sorted[i].index);
		assert_int_equal(fastpkt_ranks_select(given, count, place),
				 sorted[count - 1 - place].weight);
	}
}

TEST(a_scan_of_any_field_spreads_over_the_index)
{
	struct hash_secret secret;
	uint64_t seed = 3;

	for (size_t i = 0; i < ARRAY_SIZE(secret.words); i++)
		secret.words[i] = (uint64_t)random_below(&seed, UINT32_MAX) << 32 |
				  random_below(&seed, UINT32_MAX);
	for (size_t at = 0; at + 2 <= sizeof(struct flow_key); at++) {
		uint32_t loads[256] = { 0 };

		for (uint32_t value = 0; value <= UINT16_MAX; value++) {
			struct flow_key key = { 0 };

			store_be16((uint8_t *)&key + at, (uint16_t)value);
			assert_true(++loads[hash_key(&secret, &key) >> 24] < 2 * 256);
		}
	}
}

TEST(hosts_beyond_the_limit_share_a_name)
{
	struct host_names *hosts = calloc(1, sizeof(*hosts));
	char name[16];

	pthread_mutex_init(&hosts->lock, NULL);
	for (uint32_t i = 0; i < 2 * (MAX_HOST_NAMES + 9); i++) {
		uint32_t host = i % (MAX_HOST_NAMES + 9);

		snprintf(name, sizeof(name), "%u", host * 2654435761U);
		assert_string_equal(fastpkt_host_name(hosts, fastpkt_host_number(hosts, name)),
				    host < MAX_HOST_NAMES ? name : "(others)");
	}
	free(hosts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_bounds_of_a_full_table_hold),
		cmocka_unit_test(threads_share_a_table),
		cmocka_unit_test(ranking_agrees_with_qsort),
		cmocka_unit_test(a_scan_of_any_field_spreads_over_the_index),
		cmocka_unit_test(hosts_beyond_the_limit_share_a_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
