/* SPDX-License-Identifier: MIT */
/* A first look at a file that no index describes: what it is, and its first and last packet. */
#pragma once

#include "folder.h"

/* Sets the file's role and its summary. A file that cannot be read is left without evidence. */
void fastpkt_sample_file(struct stored_file *file, bool wants_end, uint64_t *bytes_read);
