/* SPDX-License-Identifier: MIT */
#include "collect/tcp/binder.h"

#include <openssl/core_names.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>

/* The list of binders ends the message: the list's length, the binder's length, and the binder. */
#define BINDER_LIST_SIZE (2 + 1 + BINDER_SIZE)

/* TLS 1.3's HKDF-Expand-Label takes one HMAC, of the size, the label, the context and a 1. */
#define BINDER_LABEL "\000\040\020tls13 ext binder\040"
#define FINISHED_LABEL "\000\040\016tls13 finished\000\001"

static bool hmac(const uint8_t key[BINDER_SIZE], const void *data, size_t size,
		 uint8_t result[BINDER_SIZE])
{
	return HMAC(EVP_sha256(), key, BINDER_SIZE, data, size, result, NULL);
}

bool fastpkt_binder_derive(const uint8_t key[KEY_SIZE], uint8_t derived[BINDER_SIZE])
{
	static const uint8_t no_salt[BINDER_SIZE];
	uint8_t label[sizeof(BINDER_LABEL) + BINDER_SIZE] = BINDER_LABEL;
	uint8_t early_secret[BINDER_SIZE], binder_key[BINDER_SIZE];
	bool is_done;

	label[sizeof(label) - 1] = 1;
	is_done = SHA256((const uint8_t *)"", 0, label + sizeof(BINDER_LABEL) - 1) &&
		  hmac(no_salt, key, KEY_SIZE, early_secret) &&
		  hmac(early_secret, label, sizeof(label), binder_key) &&
		  hmac(binder_key, FINISHED_LABEL, sizeof(FINISHED_LABEL) - 1, derived);
	explicit_bzero(early_secret, sizeof(early_secret));
	explicit_bzero(binder_key, sizeof(binder_key));
	return is_done;
}

void fastpkt_binder_take(struct binder *binder, const uint8_t *hello, size_t size)
{
	char digest[] = "SHA256";
	const OSSL_PARAM parameters[] = {
		OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0), OSSL_PARAM_END
	};
	EVP_MAC *algorithm;

	if (size < BINDER_LIST_SIZE ||
	    !SHA256(hello, size - BINDER_LIST_SIZE, binder->transcript_hash))
		return;
	memcpy(binder->value, hello + size - BINDER_SIZE, BINDER_SIZE);
	algorithm = EVP_MAC_fetch(NULL, "HMAC", NULL);
	binder->hmac = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
	EVP_MAC_free(algorithm);
	if (binder->hmac && !EVP_MAC_CTX_set_params(binder->hmac, parameters))
		fastpkt_binder_free(binder);
}

bool fastpkt_binder_matches(struct binder *binder, const uint8_t derived[BINDER_SIZE])
{
	uint8_t expected[BINDER_SIZE];
	size_t size;

	return EVP_MAC_init(binder->hmac, derived, BINDER_SIZE, NULL) &&
	       EVP_MAC_update(binder->hmac, binder->transcript_hash, BINDER_SIZE) &&
	       EVP_MAC_final(binder->hmac, expected, &size, sizeof(expected)) &&
	       !CRYPTO_memcmp(expected, binder->value, BINDER_SIZE);
}

void fastpkt_binder_free(struct binder *binder)
{
	EVP_MAC_CTX_free(binder->hmac);
	binder->hmac = NULL;
}
