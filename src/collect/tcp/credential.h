/* SPDX-License-Identifier: MIT */
/* The key that one connection's sender has shown, and whether it is good for the sender's id. */
#pragma once

#include "channel/channel.h"
#include "collect/tcp/keyring.h"

/* A session asks at least this often whether its key is still good. */
#define KEY_CHECK_NS (200 * NS_PER_MS)

struct credential {
	struct keyring *keyring; /* NULL: plain TCP, which needs no key */
	const struct flag *stop;
	uint32_t peer;
	struct binder binder;
	bool has_searched;
	int search_result;
	uint8_t key[KEY_SIZE];
	uint64_t checked_generation;
};

/* Before the TLS handshake. peer is ADDRESS:PORT. The credential must not move afterwards. */
void fastpkt_credential_attach(struct credential *credential, struct keyring *keyring,
			       struct channel *channel, const char *peer, const struct flag *stop);

/* After the handshake. The second costs nothing while the keys stay as they are. */
bool fastpkt_credential_is_good(struct credential *credential, const char *id);
bool fastpkt_credential_is_still_good(struct credential *credential, const char *id);

void fastpkt_credential_free(struct credential *credential);
