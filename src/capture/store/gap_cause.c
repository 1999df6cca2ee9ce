/* SPDX-License-Identifier: MIT */
/* The word for each cause of a gap, as the gap log and the tools' output have it. */
#include "base/base.h"

#include <fastpkt/store.h>

const char *fastpkt_gap_cause_name(uint32_t cause)
{
	static const char *const names[] = {
		[FASTPKT_GAP_DROPPED] = "dropped",
		[FASTPKT_GAP_DIED] = "died",
		[FASTPKT_GAP_LOST] = "lost",
		[FASTPKT_GAP_UNREADABLE] = "unreadable",
		[FASTPKT_GAP_ELSEWHERE] = "elsewhere",
		[FASTPKT_GAP_EXPIRED] = "expired",
		[FASTPKT_GAP_UNEXPLAINED] = "unexplained",
	};

	return cause < ARRAY_SIZE(names) ? names[cause] : NULL;
}
