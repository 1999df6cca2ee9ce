/* SPDX-License-Identifier: MIT */
#include "channel/security.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int read_only_key(uint8_t key[KEY_SIZE], const char *path,
			 const struct fastpkt_notifier *notifier, struct fastpkt_error *error)
{
	struct key_list list;
	int fd = fastpkt_key_file_open(path, &list, notifier, error), result = MIN(fd, 0);

	if (!result && list.count > 1)
		result = FAIL_BECAUSE(error, -ENOKEY, FASTPKT_REASON_NO_KEY,
				      "'%.200s' holds several keys: give a file with one", path);
	if (!result)
		memcpy(key, list.keys[0], KEY_SIZE);
	if (fd >= 0)
		close(fd);
	explicit_bzero(&list, sizeof(list));
	return result;
}

static unsigned int give_key(SSL *ssl, const char *identity, unsigned char *key, unsigned int room)
{
	const struct security *security = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));

	if (room < KEY_SIZE || !identity || strcmp(identity, KEY_IDENTITY) != 0)
		return 0;
	memcpy(key, security->key, KEY_SIZE);
	return KEY_SIZE;
}

static unsigned int offer_key(SSL *ssl, const char *hint, char *identity,
			      unsigned int identity_room, unsigned char *key, unsigned int room)
{
	snprintf(identity, identity_room, KEY_IDENTITY);
	return give_key(ssl, identity, key, room);
}

static bool set_up_tls(struct security *security)
{
	SSL_CTX *tls = security->tls = SSL_CTX_new(TLS_method());

	if (!tls)
		return false;
	SSL_CTX_set_psk_client_callback(tls, offer_key);
	SSL_CTX_set_psk_server_callback(tls, give_key);

	/* A message says where it ends, so a cut stream is seen without TLS's help. */
	SSL_CTX_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_read_ahead(tls, true);
	return SSL_CTX_set_app_data(tls, security) && SSL_CTX_set_num_tickets(tls, 0) &&
	       SSL_CTX_set_min_proto_version(tls, TLS1_3_VERSION) &&
	       SSL_CTX_set_ciphersuites(tls, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256");
}

int fastpkt_security_open_tls(struct security *security, struct fastpkt_error *error)
{
	if (!set_up_tls(security))
		return FAIL(error, -ENOMEM,
			    "OpenSSL will not set up TLS 1.3: check its configuration");
	return 0;
}

int fastpkt_security_check_choice(bool has_key, bool insecure, struct fastpkt_error *error)
{
	if (has_key == insecure)
		return FAIL_BECAUSE(
			error, -EINVAL, FASTPKT_REASON_NO_KEY,
			"give either a key file, or on both "
			"sides the insecure option, for plain TCP that anyone can read and join");
	return 0;
}

int fastpkt_security_open(struct security *security, const char *key_file, bool insecure,
			  const struct fastpkt_notifier *notifier, struct fastpkt_error *error)
{
	int result = fastpkt_security_check_choice(key_file, insecure, error);

	if (result || !key_file)
		return result;
	result = read_only_key(security->key, key_file, notifier, error);
	return result ? result : fastpkt_security_open_tls(security, error);
}

void fastpkt_security_close(struct security *security)
{
	SSL_CTX_free(security->tls);
	explicit_bzero(security, sizeof(*security));
}
