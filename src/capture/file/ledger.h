/* SPDX-License-Identifier: MIT */
/*
 * A hidden file that lists a capture's files, so that the next run knows which ones it may delete.
 * A capture is a name pattern together with an interface. Its recorder keeps the ledger locked.
 */
#pragma once

#include "ledger_format.h"

#include <fastpkt/recorder.h>

struct ledger;

/*
 * Opens or creates the ledger, and fills the empty list with the files that it names, oldest first.
 * Their times are on this boot's clock. Close the ledger even if this fails.
 */
int fastpkt_ledger_open(const struct fastpkt_recorder_options *options, struct kept_files *files,
			struct ledger **ledger, struct fastpkt_error *error);

/* The file that was opened last, in this run or an earlier one. */
struct position fastpkt_ledger_position(const struct ledger *ledger);

/* The calls below take NULL. A failure to write gives a notice, and is made good later. */
void fastpkt_ledger_close(struct ledger *ledger);
void fastpkt_ledger_note_position(struct ledger *ledger, struct position position);

/* Records a file's present state. A new file must have been put at the end of the list. */
void fastpkt_ledger_note(struct ledger *ledger, struct kept_file *file);
void fastpkt_ledger_note_gone(struct ledger *ledger, const struct kept_file *file);

/* Records a jump of the wall clock, and rewrites the ledger if it is behind or mostly outdated. */
void fastpkt_ledger_maintain(struct ledger *ledger);
