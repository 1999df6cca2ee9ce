/* SPDX-License-Identifier: MIT */
/* Opening an output's file, and the words for its failures. */
#pragma once

#include "output.h"

/* Sets the output's name and descriptor, and tells its writer what kind of file that is. */
int fastpkt_output_open_descriptor(struct output *output, const char *path,
				   struct fastpkt_error *error);

/* Says that the action failed with this code, and returns the code. */
int fastpkt_output_fail(const struct output *output, const char *action, int code,
			struct fastpkt_error *error);
