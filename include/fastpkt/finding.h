/* SPDX-License-Identifier: MIT */
/* Why a run was, or would be, slower than its link. */
#ifndef FASTPKT_FINDING_H
#define FASTPKT_FINDING_H

#include <fastpkt/error.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FASTPKT_MAX_FINDINGS 16

struct fastpkt_finding {
	char id[32]; /* for programs; docs/real-nics.md lists them */
	char message[FASTPKT_MESSAGE_SIZE];
	char command[224]; /* what mends it: a shell command or a tool's option, or "" */
};

#ifdef __cplusplus
}
#endif

#endif
