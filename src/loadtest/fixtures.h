/* SPDX-License-Identifier: MIT */
/* The programs of bpf/lab.bpf.c. */
#pragma once

#include "base/base.h"
#include "lab_shared.h"
#include "loadtest/subject.h"

struct fixtures {
	struct lab_bpf *skeleton;
	int empty_fd;
	int trim_fd;
};

/* The mishaps of watched are counted, unless it is NULL. Close whatever the result. */
int fastpkt_fixtures_open(struct fixtures *fixtures, bool fragments, const struct subject *watched,
			  struct fastpkt_error *error);
/* Loads the empty program once more. Returns a descriptor, or a negative errno. */
int fastpkt_fixtures_copy_empty(const struct fixtures *fixtures);

struct lab_mishaps fastpkt_fixtures_mishaps(const struct fixtures *fixtures);
void fastpkt_fixtures_close(struct fixtures *fixtures);
