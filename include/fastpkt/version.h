/* SPDX-License-Identifier: MIT */
/* The library's version. */
#ifndef FASTPKT_VERSION_H
#define FASTPKT_VERSION_H

#ifdef __cplusplus
extern "C" {
#endif

/* "MAJOR.MINOR.PATCH" of the library that is running. The string is static. */
const char *fastpkt_version(void);

#ifdef __cplusplus
}
#endif

#endif
