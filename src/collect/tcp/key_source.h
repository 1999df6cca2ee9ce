/* SPDX-License-Identifier: MIT */
/* Keeping one key file's keys as the file is. All of this runs under the keyring's scan lock. */
#pragma once

#include "collect/tcp/keyring.h"

#define KEY_SUFFIX ".key"

/* Returns NULL without memory. */
struct key_source *fastpkt_key_source_new(const char *name);
void fastpkt_key_source_free(struct key_source *source);

/* Makes these the source's keys. Returns 1 if that is a change, or -ENOMEM. */
int fastpkt_key_source_adopt(struct keyring *keyring, struct key_source *source,
			     const struct key_list *list);

/* folder is the key directory's descriptor, or AT_FDCWD for a shared file. */
void fastpkt_key_source_refresh(struct keyring *keyring, struct key_source *source, int folder);
