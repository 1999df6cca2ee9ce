/* SPDX-License-Identifier: MIT */
/* What went wrong, in words. */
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

#ifdef __cplusplus
}
#endif

#endif
