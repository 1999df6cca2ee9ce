/* SPDX-License-Identifier: MIT */
#include "collect/tcp/credential.h"
#include "base/random.h"

#include <sys/socket.h>
#include <zlib.h>

/* A second ClientHello, after a HelloRetryRequest, must have the key of the first. */
static void see_message(int is_sent, int version, int type, const void *bytes, size_t size,
			SSL *ssl, void *unused)
{
	struct credential *credential = SSL_get_app_data(ssl);

	if (!is_sent && type == SSL3_RT_HANDSHAKE && size && !credential->binder.hmac &&
	    *(const uint8_t *)bytes == SSL3_MT_CLIENT_HELLO)
		fastpkt_binder_take(&credential->binder, bytes, size);
}

/* An unknown key is answered with a random one, which gives the alert that senders know. */
static unsigned int choose_key(SSL *ssl, const char *identity, unsigned char *key,
			       unsigned int room)
{
	struct credential *credential = SSL_get_app_data(ssl);

	if (room < KEY_SIZE || !identity || strcmp(identity, KEY_IDENTITY) != 0)
		return 0;
	if (!credential->has_searched)
		credential->search_result =
			fastpkt_keyring_find(credential->keyring, &credential->binder,
					     credential->peer, credential->stop, credential->key);
	credential->has_searched = true;
	if (credential->search_result == -ENOKEY)
		return fastpkt_random_fill(key, KEY_SIZE) ? 0 : KEY_SIZE;
	if (credential->search_result) {
		/* Any alert would tell the sender that its key is wrong, which nobody knows. */
		shutdown(SSL_get_fd(ssl), SHUT_RDWR);
		return 0;
	}
	memcpy(key, credential->key, KEY_SIZE);
	return KEY_SIZE;
}

void fastpkt_credential_attach(struct credential *credential, struct keyring *keyring,
			       struct channel *channel, const char *peer, const struct flag *stop)
{
	const char *port = strrchr(peer, ':');
	SSL *ssl = NULL;

	credential->keyring = keyring;
	credential->stop = stop;
	credential->peer = (uint32_t)crc32(0, (const Bytef *)peer, port ? (uInt)(port - peer) : 0);
	BIO_get_ssl(channel->bio, &ssl);
	SSL_set_app_data(ssl, credential);
	SSL_set_msg_callback(ssl, see_message);
	SSL_set_psk_server_callback(ssl, choose_key);
}

static bool check(struct credential *credential, const char *id)
{
	credential->checked_generation = counter_read(&credential->keyring->generation);
	return credential->has_searched && !credential->search_result &&
	       fastpkt_keyring_allows(credential->keyring, credential->key, id);
}

bool fastpkt_credential_is_good(struct credential *credential, const char *id)
{
	return !credential->keyring || check(credential, id) ||
	       (fastpkt_keyring_catch_up(credential->keyring, credential->checked_generation) &&
		check(credential, id));
}

bool fastpkt_credential_is_still_good(struct credential *credential, const char *id)
{
	return !credential->keyring ||
	       credential->checked_generation == counter_read(&credential->keyring->generation) ||
	       check(credential, id);
}

void fastpkt_credential_free(struct credential *credential)
{
	fastpkt_binder_free(&credential->binder);
	explicit_bzero(credential->key, sizeof(credential->key));
}
