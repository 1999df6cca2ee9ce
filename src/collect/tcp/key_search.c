/* SPDX-License-Identifier: MIT */
/* Finding the key that a sender has, at a bounded cost for senders that have none. */
#include "collect/tcp/keyring.h"

/* It is shorter than a sender's patience, so that the sender is closed on and simply retries. */
#define SEARCH_WAIT_NS (3 * NS_PER_S)

/* After a search in vain, its lane rests this many times as long, and so takes 1/4 of a core. */
#define PENALTY_FACTOR 3

static struct known_key *search_sources(const struct array *sources, struct binder *binder,
					const uint32_t *only_peer)
{
	struct key_source **source;

	ARRAY_FOR_EACH(source, sources)
		for (uint32_t i = 0; i < (*source)->count; i++) {
			struct known_key *known = &(*source)->keys[i];

			if ((!only_peer || known->last_peer == *only_peer) &&
			    fastpkt_binder_matches(binder, known->derived))
				return known;
		}
	return NULL;
}

/* The likely keys are the shared ones, and those that were last used from the peer's address. */
static bool search(struct keyring *keyring, struct binder *binder, uint32_t peer, bool only_likely,
		   uint8_t key[KEY_SIZE])
{
	struct known_key *found;

	pthread_mutex_lock(&keyring->lock);
	found = search_sources(&keyring->shared, binder, NULL)
			?: search_sources(&keyring->own, binder, only_likely ? &peer : NULL);
	if (found) {
		found->last_peer = peer;
		memcpy(key, found->key, KEY_SIZE);
	}
	pthread_mutex_unlock(&keyring->lock);
	return found;
}

/* Under a lane's lock. A wrong key ends a new sender, so the answer must not be out of date. */
static int search_all(struct keyring *keyring, struct binder *binder, uint32_t peer,
		      const struct flag *stop, uint8_t key[KEY_SIZE])
{
	uint64_t generation = counter_read(&keyring->generation);
	uint64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);

	if (search(keyring, binder, peer, false, key) ||
	    (fastpkt_keyring_catch_up(keyring, generation) &&
	     search(keyring, binder, peer, false, key)))
		return 0;
	cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	flag_wait(stop, clock_now() + PENALTY_FACTOR * cpu_ns);
	return -ENOKEY;
}

int fastpkt_keyring_find(struct keyring *keyring, struct binder *binder, uint32_t peer,
			 const struct flag *stop, uint8_t key[KEY_SIZE])
{
	struct timespec deadline = clock_timespec(clock_now() + SEARCH_WAIT_NS);
	uint32_t *refused = &keyring->refused_peers[peer % REFUSED_PEER_SLOTS];
	bool was_refused = __atomic_load_n(refused, __ATOMIC_RELAXED) == peer;
	pthread_mutex_t *lane = &keyring->search_locks[was_refused ? LANE_REFUSED : LANE_NEW];
	int result;

	if (!binder->hmac)
		return -EBUSY;
	if (search(keyring, binder, peer, true, key))
		return 0;
	if (pthread_mutex_clocklock(lane, CLOCK_MONOTONIC, &deadline))
		return -EBUSY;
	result = flag_is_raised(stop) ? -EBUSY : search_all(keyring, binder, peer, stop, key);
	if (result == -ENOKEY)
		__atomic_store_n(refused, peer, __ATOMIC_RELAXED);
	else if (!result && was_refused)
		__atomic_store_n(refused, 0, __ATOMIC_RELAXED);
	pthread_mutex_unlock(lane);
	return result;
}
