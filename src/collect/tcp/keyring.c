/* SPDX-License-Identifier: MIT */
#include "collect/tcp/keyring.h"

static int compare_with_id(const void *id, const void *source)
{
	return strcmp(id, (*(struct key_source *const *)source)->name);
}

struct key_source *fastpkt_keyring_own_source(const struct keyring *keyring, const char *id)
{
	struct key_source **found = NULL;

	if (keyring->own.count)
		found = bsearch(id, keyring->own.items, keyring->own.count,
				sizeof(struct key_source *), compare_with_id);
	return found ? *found : NULL;
}

static bool holds(const struct key_source *source, const uint8_t key[KEY_SIZE])
{
	for (uint32_t i = 0; i < source->count; i++)
		if (!CRYPTO_memcmp(source->keys[i].key, key, KEY_SIZE))
			return true;
	return false;
}

bool fastpkt_keyring_allows(struct keyring *keyring, const uint8_t key[KEY_SIZE], const char *id)
{
	struct key_source *own, **shared;
	bool allows = false;

	pthread_mutex_lock(&keyring->lock);
	own = fastpkt_keyring_own_source(keyring, id);
	if (own && own->is_in_force) {
		allows = holds(own, key);
	} else {
		ARRAY_FOR_EACH(shared, &keyring->shared)
			allows |= holds(*shared, key);
	}
	pthread_mutex_unlock(&keyring->lock);
	return allows;
}
