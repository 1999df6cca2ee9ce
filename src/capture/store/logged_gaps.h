/* SPDX-License-Identifier: MIT */
/*
 * Reading a host's logs in one folder, and placing each line among that folder's files. A file that
 * does not number its packets is counted through with the help of the lines before.
 */
#pragma once

#include "claim.h"

/*
 * Call it as the search begins. A later line may be about packets that have reached another folder
 * since, and which the search therefore does not see.
 */
void fastpkt_logs_note_lengths(struct catalog *catalog);

/* Appends to an array of struct claim. Returns 0 or -ENOMEM. */
int fastpkt_claims_from_logs(struct catalog *catalog, struct folder *folder, struct array *claims);
