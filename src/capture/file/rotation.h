/* SPDX-License-Identifier: MIT */
/* Which file a recorder has open: the first, the next, or one in place of a file that was lost. */
#pragma once

#include "recorder_state.h"

int fastpkt_rotation_open(struct fastpkt_recorder *recorder, struct fastpkt_error *error);

/* Completes the open file, if there is one, and hands it to the hook. */
int fastpkt_rotation_close(struct fastpkt_recorder *recorder, struct fastpkt_error *error);

/* Goes on in the next file of the same period. */
int fastpkt_rotation_next_file(struct fastpkt_recorder *recorder, struct fastpkt_error *error);

/* The open file is past its size. Begins another, unless the next record belongs in this one. */
int fastpkt_rotation_pass_size(struct fastpkt_recorder *recorder, const struct fastpkt_packet *next,
			       struct fastpkt_error *error);

/* The mark is from packet_mark(). It lets a later run recognise the file after a kill. */
void fastpkt_rotation_note_first_packet(struct fastpkt_recorder *recorder, uint64_t mark);

/* Returns 1 if that was the last period. */
int fastpkt_rotation_end_period(struct fastpkt_recorder *recorder, uint64_t now,
				struct fastpkt_error *error);

/* The output's `switch_file`, whose owner is the recorder. */
int fastpkt_rotation_switch(void *owner, const struct file_break *next,
			    struct fastpkt_error *error);

/* The output's `replace`, whose owner is the recorder. Unwritten packets go to the new file. */
int fastpkt_rotation_replace(void *owner, enum file_state state, struct fastpkt_error *error);
