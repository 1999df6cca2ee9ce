/* SPDX-License-Identifier: MIT */
/* Which times a file holds, where that is presumed from its ends. */
#pragma once

#include "folder.h"

/* The times in which the file is known, or else presumed, to have its packets. */
struct period fastpkt_file_period(const struct stored_file *file);
