/* SPDX-License-Identifier: MIT */
/* A line for each packet, as text or as JSON, on standard output. */
#pragma once

#include "print_options.h"

#include <fastpkt/capture.h>

struct printer;

/* NULL if memory is short. */
struct printer *printer_open(const struct print_options *options);
void printer_close(struct printer *printer);

/* Passes over records that are no packet. Lines may wait until the next flush. */
void printer_print(struct printer *printer, const struct fastpkt_packet *packets,
		   unsigned int count);

/* Passes the waiting lines to stdout in one piece, so that other printers' lines cannot cut in. */
void printer_hand_over(struct printer *printer);

/* Through stdout, so that ferror() tells of a failure. Returns false if memory lost some text. */
bool printer_flush(struct printer *printer);
