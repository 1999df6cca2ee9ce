/* SPDX-License-Identifier: MIT */
/* What the ending of a file's name promises about its content. */
#pragma once

#include "capture/compression/codec.h"

#include <fastpkt/recorder.h>

struct file_kind {
	bool pcapng;
	enum codec codec;
};

/* Refuses a name that promises a compression or a format that is not written. */
int fastpkt_endings_choose(const struct fastpkt_recorder_options *options, struct file_kind *kind,
			   struct fastpkt_error *error);
