/* SPDX-License-Identifier: MIT */
/* What is printed in place of a capture: tcpdump's -D, -L, -J and -d. */
#pragma once

#include "settings.h"

/* Returns KEEP_GOING if none of them was asked for, or else the status to exit with. */
int listings_print(const struct settings *settings, const struct output *output);
