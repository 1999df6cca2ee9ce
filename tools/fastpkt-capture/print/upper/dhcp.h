/* SPDX-License-Identifier: MIT */
#pragma once

#include "upper.h"

/* Prints the options that follow the magic cookie. With `show_padding`, also PAD and END. */
bool print_dhcp_options(struct line *line, struct span options, bool show_padding);
