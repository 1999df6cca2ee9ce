/* SPDX-License-Identifier: MIT */
/* Choosing the files that a search reads, and when it has to open each. */
#pragma once

#include "catalog.h"

struct planned_file {
	struct stored_file *file;
	size_t turn;	 /* all files of one turn are read before those of the next */
	uint64_t due_ns; /* the merge opens it when it has come to this time */
	struct delivered
		*delivered; /* of its run, or NULL if no other file can repeat its packets */
};

/* Looks at each file that no index describes, and sets aside what is no capture or is a copy. */
int fastpkt_plan_examine(struct catalog *catalog, const struct fastpkt_store_options *options,
			 struct fastpkt_error *error);

/*
 * The times of the store's oldest and newest packet, as far as they are known. With reads_newest,
 * it reads the newest file if that file's end is unknown.
 */
struct period fastpkt_plan_extent(struct catalog *catalog, bool reads_newest);

/* Fills an array of struct planned_file, in the order of opening. Returns 0 or -ENOMEM. */
int fastpkt_plan_make(struct catalog *catalog, const struct fastpkt_store_options *options,
		      struct array *plan);
