/* SPDX-License-Identifier: MIT */
/* Which name a recorder's next file gets, given the files that are there already. */
#pragma once

#include "recorder_state.h"

/* Sets the index at which a recorder that resumes goes on. */
void fastpkt_next_name_resume(struct fastpkt_recorder *recorder);

/* Sets the recorder's path and slot, and may raise its index. */
int fastpkt_next_name_choose(struct fastpkt_recorder *recorder, bool *overwrites,
			     struct fastpkt_error *error);

/* Tells the ledger, if there is one, of the file that has just been opened. */
int fastpkt_next_name_record(struct fastpkt_recorder *recorder, struct fastpkt_error *error);
