/* SPDX-License-Identifier: MIT */
/*
 * Every sender offers the same TLS identity, so that neither its id nor its key shows in clear
 * text. What tells the keys apart is the ClientHello's binder, an HMAC of that message (RFC
 * 8446, 4.2.11.2). This only chooses a key. OpenSSL then checks the binder again, and does all the
 * authentication.
 */
#pragma once

#include "channel/key_file.h"

#include <openssl/evp.h>

#define BINDER_SIZE 32

struct binder {
	EVP_MAC_CTX *hmac; /* NULL until a ClientHello has been taken */
	uint8_t transcript_hash[BINDER_SIZE];
	uint8_t value[BINDER_SIZE];
};

/* Derives what the HMAC is keyed with. */
bool fastpkt_binder_derive(const uint8_t key[KEY_SIZE], uint8_t derived[BINDER_SIZE]);

/* Takes a whole ClientHello that offers one key. */
void fastpkt_binder_take(struct binder *binder, const uint8_t *hello, size_t size);
bool fastpkt_binder_matches(struct binder *binder, const uint8_t derived[BINDER_SIZE]);
void fastpkt_binder_free(struct binder *binder);
