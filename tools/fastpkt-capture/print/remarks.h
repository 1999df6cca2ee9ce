/* SPDX-License-Identifier: MIT */
/* What --check-sums and --reassemble add to the end of a packet's text. */
#pragma once

#include "line.h"
#include "view.h"

void print_remarks(struct line *line, const struct view *view);
