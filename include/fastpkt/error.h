/* SPDX-License-Identifier: MIT */
/* What went wrong, and what is going on, in words. */
#ifndef FASTPKT_ERROR_H
#define FASTPKT_ERROR_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FASTPKT_MESSAGE_SIZE 512

/* Written only by a call that fails. */
struct fastpkt_error {
	int32_t code;			    /* the negative errno that the call returned */
	char message[FASTPKT_MESSAGE_SIZE]; /* cause and remedy; no control characters */
};

/*
 * Hears of waits and of changes to a NIC. Unless its field says otherwise, it does so on the
 * calling thread, during the call it was given to. The message lasts until notify returns. The
 * library may hold its locks meanwhile, so notify must make no call on that handle but stop.
 */
struct fastpkt_notifier {
	void (*notify)(void *context, const char *message); /* may be NULL */
	void *context;
};

#ifdef __cplusplus
}
#endif

#endif
