/* SPDX-License-Identifier: MIT */
/* Saying what is wrong with a capture file, and where. Each call returns the error. */
#pragma once

#include "file_start.h"
#include "input.h"

/* A run of zeros where a record should be, which is being measured or has been. */
struct zero_run {
	uint64_t record; /* the offset of the record that it spoils */
	uint64_t bytes;
	bool found;
};

/* For an input_need() that gave no 1: its error, 0 at a clean end, or that the file is torn. */
int fastpkt_damage_ran_out(const struct input *input, int code, struct fastpkt_error *error);
int fastpkt_damage_report(const struct input *input, const char *fault,
			  struct fastpkt_error *error);
int fastpkt_damage_over_limit(const struct input *input, const char *what,
			      struct fastpkt_error *error);

/*
 * Looks for the start of another file within the next record's first size bytes, which is what
 * joining a torn file to another one leaves. That file may be compressed, and may then also
 * begin in place of the record. Returns 0 if there is none. The held bytes may move.
 */
int fastpkt_damage_find_join(struct input *input, size_t size, struct fastpkt_error *error);

/* The next record has zeros from `at` on, where it cannot. Measure them before reading on. */
void fastpkt_damage_begin_zeros(struct input *input, struct zero_run *run, size_t at);

/* It can be repeated, and must be after -EAGAIN or -EINTR. */
int fastpkt_damage_measure_zeros(struct input *input, struct zero_run *run,
				 struct fastpkt_error *error);
