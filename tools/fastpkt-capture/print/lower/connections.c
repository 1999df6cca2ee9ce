/* SPDX-License-Identifier: MIT */
/*
 * A set-associative cache. Each set is kept in order of use, so that a full set forgets the
 * connection that has been idle longest. A connection is known by a 64-bit hash with a random key,
 * which keeps an entry small, and keeps a sender from aiming at another connection's set.
 */
#include "connections.h"

#include <stdlib.h>
#include <sys/random.h>

#define SETS 16384
#define WAYS 16

struct entry {
	uint64_t hash;	   /* 0 while unused */
	uint32_t bases[2]; /* one for each end */
};

struct connections {
	uint64_t key[4];
	struct entry sets[SETS][WAYS];
};

struct connections *connections_open(void)
{
	static const uint64_t fallback[] = { 0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9,
					     0x94d049bb133111eb, 0xd6e8feb86659fd93 };
	struct connections *connections = calloc(1, sizeof(*connections));

	/* The kernel may have no random numbers yet, early after booting. */
	if (connections && getrandom(connections->key, sizeof(fallback), GRND_NONBLOCK) < 0)
		memcpy(connections->key, fallback, sizeof(fallback));
	return connections;
}

void connections_close(struct connections *connections)
{
	free(connections);
}

static uint64_t mix(uint64_t first, uint64_t second)
{
	__extension__ unsigned __int128 product = (unsigned __int128)first * second;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

LINE_INLINE uint64_t hash_end(const uint64_t *key, uint8_t version, const uint8_t *address,
			      uint16_t port)
{
	uint64_t words[2] = { 0 };

	if (version == 4)
		words[0] = load_be32(address);
	else
		memcpy(words, address, sizeof(words));
	return mix(mix(words[0] ^ key[0], words[1] ^ key[1]) ^ key[2], port ^ key[3]);
}

bool connections_find(const struct printing *printing, bool restarts, struct sequence_bases *bases)
{
	struct connections *connections = printing->connections;
	const struct ip_context *ip = &printing->ip;
	uint64_t source =
		hash_end(connections->key, ip->version, ip->source, printing->source_port);
	uint64_t destination = hash_end(connections->key, ip->version, ip->destination,
					printing->destination_port);
	/* Both directions must give the same hash. */
	uint64_t hash = mix(MIN(source, destination), MAX(source, destination)) | 1;
	struct entry *set = connections->sets[(hash >> 32) % SETS], found = set[0];
	bool end = source > destination, is_known;

	for (unsigned int way = 1; found.hash && found.hash != hash && way < WAYS; way++) {
		struct entry newer = found;

		found = set[way];
		set[way] = newer;
	}
	is_known = found.hash == hash && !restarts;
	if (is_known) {
		*bases = (struct sequence_bases){ found.bases[end], found.bases[!end] };
	} else {
		found.hash = hash;
		found.bases[end] = bases->sequence;
		found.bases[!end] = bases->acknowledgement;
	}
	set[0] = found;
	return is_known;
}
