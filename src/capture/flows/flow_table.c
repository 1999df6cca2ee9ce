/* SPDX-License-Identifier: MIT */
/* The flow table: a classifier, and a tally each for conversations and for talkers. */
#include "base/random.h"
#include "classifier.h"
#include "tally.h"

#include <fastpkt/flow_table.h>
#include <stdlib.h>

#define DEFAULT_MAX_BYTES (UINT64_C(64) << 20)
#define BATCH 32

/* Talkers get one part of the memory in this many, because there are fewer of them. */
#define TALKER_SHARE 4

struct list {
	pthread_mutex_t lock;
	struct tally tally;
	struct amount total;
	/* A file gives one packet at a time, and the tally can overlap cache misses only in a
	 * batch. */
	struct sighting waiting[BATCH];
	unsigned int waiting_count;
};

struct fastpkt_flow_table {
	struct list lists[FASTPKT_FLOW_LIST_TALKERS + 1];
	struct classifier classifier;
};

static int read_options(struct fastpkt_flow_table_options *ours,
			const struct fastpkt_flow_table_options *theirs,
			struct fastpkt_error *error)
{
	int result = theirs ? fastpkt_sized_read(ours, sizeof(*ours), theirs,
						 "fastpkt_flow_table_options", error)
			    : 0;

	if (result)
		return result;
	if (!ours->max_bytes)
		ours->max_bytes = DEFAULT_MAX_BYTES;
	if (ours->max_bytes < FASTPKT_FLOW_TABLE_MIN_BYTES ||
	    ours->max_bytes > FASTPKT_FLOW_TABLE_MAX_BYTES)
		return FAIL(
			error, -EINVAL,
			"a flow table cannot have %llu bytes of memory: give from 1MiB to 64GiB",
			(unsigned long long)ours->max_bytes);
	if (ours->order > FASTPKT_FLOW_ORDER_PACKETS)
		return FAIL(error, -EINVAL,
			    "%u is no order: give a value of enum fastpkt_flow_order", ours->order);
	return 0;
}

int fastpkt_flow_table_open(const struct fastpkt_flow_table_options *options,
			    struct fastpkt_flow_table **table, struct fastpkt_error *error)
{
	struct fastpkt_flow_table_options ours = { 0 };
	int result = read_options(&ours, options, error);
	uint64_t talker_bytes = ours.max_bytes / TALKER_SHARE;
	struct fastpkt_flow_table *self;
	bool has_memory = true;

	*table = NULL;
	if (result)
		return result;
	self = calloc(1, sizeof(*self));
	if (!self)
		return FAIL_NO_MEMORY(error);
	self->classifier.enter_tunnels = ours.enter_tunnels;
	pthread_mutex_init(&self->classifier.fragment_lock, NULL);
	pthread_mutex_init(&self->classifier.hosts.lock, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(self->lists); i++) {
		pthread_mutex_init(&self->lists[i].lock, NULL);
		has_memory &= fastpkt_tally_open(&self->lists[i].tally,
						 i == FASTPKT_FLOW_LIST_TALKERS
							 ? talker_bytes
							 : ours.max_bytes - talker_bytes,
						 ours.order == FASTPKT_FLOW_ORDER_PACKETS);
	}
	result = fastpkt_random_fill(&self->classifier.secret, sizeof(self->classifier.secret));
	if (has_memory && !result) {
		*table = self;
		return 0;
	}
	fastpkt_flow_table_close(self);
	if (result)
		return FAIL(error, result, "cannot get random numbers: %s. Allow getrandom()",
			    fastpkt_strerror(result));
	return FAIL(error, -ENOMEM, "out of memory for the flow table: give it less");
}

void fastpkt_flow_table_close(struct fastpkt_flow_table *table)
{
	if (!table)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(table->lists); i++) {
		fastpkt_tally_close(&table->lists[i].tally);
		pthread_mutex_destroy(&table->lists[i].lock);
	}
	pthread_mutex_destroy(&table->classifier.fragment_lock);
	pthread_mutex_destroy(&table->classifier.hosts.lock);
	free(table);
}

/* side is 0 for the packet's sender, and 1 for its receiver. */
ALWAYS_INLINE void sight_talker(const struct hash_secret *secret, const struct sighting *packet,
				uint8_t side, struct sighting *talker)
{
	struct flow_key key = { .tunnel_id = packet->key.tunnel_id,
				.host = packet->key.host,
				.flags = packet->key.flags & (uint16_t)~KEY_HAS_PORTS };

	memcpy(key.addresses[0], packet->key.addresses[side], sizeof(key.addresses[0]));
	talker->key = key;
	talker->time_ns = packet->time_ns;
	talker->hash = hash_key(secret, &key);
	talker->len = packet->len;
	talker->tcp_flags = 0;
	talker->side = side;
}

/* Both directions get the same key. Any fixed order of the two ends serves. */
ALWAYS_INLINE void order_ends(struct sighting *sighting)
{
	struct flow_key *key = &sighting->key;
	uint64_t first[2], second[2];
	uint16_t port = key->ports[0];

	memcpy(first, key->addresses[0], sizeof(first));
	memcpy(second, key->addresses[1], sizeof(second));
	sighting->side = first[0] != second[0]	 ? first[0] > second[0]
			 : first[1] != second[1] ? first[1] > second[1]
						 : port > key->ports[1];
	if (!sighting->side)
		return;
	memcpy(key->addresses[0], second, sizeof(second));
	memcpy(key->addresses[1], first, sizeof(first));
	key->ports[0] = key->ports[1];
	key->ports[1] = port;
}

static void count_waiting(struct list *list)
{
	fastpkt_tally_add(&list->tally, list->waiting, list->waiting_count);
	list->waiting_count = 0;
}

static void add_to_list(struct list *list, const struct sighting *sightings, unsigned int count,
			struct amount total)
{
	pthread_mutex_lock(&list->lock);
	if (list->waiting_count + count > BATCH)
		count_waiting(list);
	if (count > BATCH) {
		fastpkt_tally_add(&list->tally, sightings, count);
	} else {
		for (unsigned int i = 0; i < count; i++)
			list->waiting[list->waiting_count++] = sightings[i];
	}
	list->total.packets += total.packets;
	list->total.bytes += total.bytes;
	pthread_mutex_unlock(&list->lock);
}

static void add_batch(struct fastpkt_flow_table *table, const struct fastpkt_packet *packets,
		      unsigned int count)
{
	const struct hash_secret *secret = &table->classifier.secret;
	struct sighting conversations[BATCH], talkers[2 * BATCH];
	unsigned int talker_count = 0;
	struct amount total = { 0 };

	for (unsigned int i = 0; i < count; i++) {
		struct sighting *sighting = &conversations[total.packets];

		if (!packets[i].data)
			continue;
		fastpkt_classify(&table->classifier, &packets[i], sighting);
		total.packets++;
		total.bytes += sighting->len;
		if (sighting->key.flags & (KEY_IPV4 | KEY_IPV6)) {
			sight_talker(secret, sighting, 0, &talkers[talker_count++]);
			sight_talker(secret, sighting, 1, &talkers[talker_count++]);
		}
		order_ends(sighting);
		sighting->hash = hash_key(secret, &sighting->key);
	}
	add_to_list(&table->lists[FASTPKT_FLOW_LIST_CONVERSATIONS], conversations,
		    (unsigned int)total.packets, total);
	add_to_list(&table->lists[FASTPKT_FLOW_LIST_TALKERS], talkers, talker_count, total);
}

void fastpkt_flow_table_add(struct fastpkt_flow_table *table, const struct fastpkt_packet *packets,
			    unsigned int count)
{
	for (unsigned int done = 0, step; done < count; done += step) {
		step = MIN(count - done, BATCH);
		add_batch(table, packets + done, step);
	}
}

static struct fastpkt_flow_end describe_end(const struct tally_entry *entry, unsigned int side)
{
	const struct flow_key *key = &entry->key;
	struct fastpkt_flow_end end = { .port = key->ports[side],
					.packets = entry->sent[side].packets,
					.bytes = entry->sent[side].bytes };

	if (key->flags & (KEY_IPV4 | KEY_IPV6)) {
		memcpy(end.address.bytes, key->addresses[side], sizeof(end.address.bytes));
		end.address.version = key->flags & KEY_IPV4 ? 4 : 6;
	} else {
		memcpy(end.mac.bytes, key->addresses[side], sizeof(end.mac.bytes));
		end.has_mac = key->addresses[side][KEY_HAS_MAC_AT];
	}
	return end;
}

static struct fastpkt_flow_entry describe(const struct fastpkt_flow_table *table,
					  const struct tally_entry *entry, bool is_talker)
{
	const struct flow_key *key = &entry->key;
	unsigned int source = is_talker ? 0 : entry->first_side;
	bool is_ip = key->flags & (KEY_IPV4 | KEY_IPV6);
	struct fastpkt_flow_entry described = {
		.struct_size = sizeof(described),
		.source = describe_end(entry, source),
		.destination = describe_end(entry, !source),
		.host = fastpkt_host_name(&table->classifier.hosts, key->host),
		.first_ns = entry->first_ns,
		.last_ns = entry->last_ns,
		.max_missed_packets = entry->missed.packets,
		.max_missed_bytes = entry->missed.bytes,
		.tunnel_id = key->tunnel_id,
		.ether_type = is_ip ? 0 : key->protocol,
		.tcp_flags = entry->tcp_flags,
		.protocol = is_ip ? (uint8_t)key->protocol : 0,
		.has_ports = (key->flags & KEY_HAS_PORTS) != 0,
		.has_tunnel_id = (key->flags & KEY_HAS_TUNNEL_ID) != 0,
	};

	if (is_talker)
		described.destination.address.version = 0;
	return described;
}

int fastpkt_flow_table_list(struct fastpkt_flow_table *table, unsigned int list, uint64_t limit,
			    fastpkt_flow_visitor *visit, void *context)
{
	struct tally *tally;
	uint32_t count;
	int result = 0;

	if (list >= ARRAY_SIZE(table->lists))
		return -EINVAL;
	tally = &table->lists[list].tally;
	pthread_mutex_lock(&table->lists[list].lock);
	count_waiting(&table->lists[list]);
	count = fastpkt_tally_rank(tally, limit);
	for (uint32_t i = 0; i < count && !result; i++) {
		struct fastpkt_flow_entry entry =
			describe(table, &tally->entries[tally->ranks[i].index],
				 list == FASTPKT_FLOW_LIST_TALKERS);

		result = visit(context, &entry);
	}
	pthread_mutex_unlock(&table->lists[list].lock);
	return result;
}

int fastpkt_flow_table_stats(struct fastpkt_flow_table *table, unsigned int list,
			     struct fastpkt_flow_table_stats *stats)
{
	struct fastpkt_flow_table_stats ours;
	struct list *chosen;

	if (list >= ARRAY_SIZE(table->lists))
		return -EINVAL;
	chosen = &table->lists[list];
	pthread_mutex_lock(&chosen->lock);
	count_waiting(chosen);
	ours = (struct fastpkt_flow_table_stats){
		.struct_size = sizeof(ours),
		.packets = chosen->total.packets,
		.bytes = chosen->total.bytes,
		.entries = chosen->tally.count,
		.max_entries = chosen->tally.capacity,
		.forgotten = chosen->tally.forgotten,
		.forgotten_packets = chosen->tally.forgotten_amount.packets,
		.forgotten_bytes = chosen->tally.forgotten_amount.bytes,
		.max_missed_packets = chosen->tally.floor.packets,
		.max_missed_bytes = chosen->tally.floor.bytes,
	};
	pthread_mutex_unlock(&chosen->lock);
	return fastpkt_sized_write(stats, &ours, sizeof(ours));
}
