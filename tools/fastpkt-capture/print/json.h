/* SPDX-License-Identifier: MIT */
#pragma once

#include "line.h"
#include "view.h"

/* Appends a packet's JSON object. The name of the packet's interface may be NULL. */
void print_json(struct line *line, const struct view *view, const char *interface);
