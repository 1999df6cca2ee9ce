/* SPDX-License-Identifier: MIT */
/* The key that both ends of a channel share, and TLS 1.3 set up to use it and nothing else. */
#pragma once

#include "channel/key_file.h"

#include <openssl/ssl.h>

/* TLS sends this in clear text, so it is the same for every key. */
#define KEY_IDENTITY "fastpkt"

struct security {
	SSL_CTX *tls; /* NULL: plain TCP */
	uint8_t key[KEY_SIZE];
};

/* It must not move afterwards. Close it whatever the result. */
int fastpkt_security_open(struct security *security, const char *key_file, bool insecure,
			  const struct fastpkt_notifier *notifier, struct fastpkt_error *error);
void fastpkt_security_close(struct security *security);

/* The two steps of opening, for a caller that sets the key itself before each handshake. */
int fastpkt_security_check_choice(bool has_key, bool insecure, struct fastpkt_error *error);
int fastpkt_security_open_tls(struct security *security, struct fastpkt_error *error);
