/* SPDX-License-Identifier: MIT */
/* libbpf has one printer for the whole process. These keep it quiet, and keep its complaint. */
#pragma once

#include "base/base.h"

#include <bpf/libbpf.h>

struct bpf_log {
	libbpf_print_fn_t displaced;
	char warning[FASTPKT_MESSAGE_SIZE / 2]; /* this thread's first, or "" */
};

void fastpkt_bpf_log_begin(struct bpf_log *log);
void fastpkt_bpf_log_end(const struct bpf_log *log);
