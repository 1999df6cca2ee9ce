/* SPDX-License-Identifier: MIT */
/*
 * The text of a ledger, version 1. Each line is one record, and a later record replaces an earlier
 * one about the same thing. A line that is incomplete or damaged is passed over.
 *
 *   fastpkt-ring 1 =INTERFACE =PATTERN
 *   clock BOOT_ID BOOT_NS WALL_NS
 *   position SERIES INDEX
 *   file SERIAL STAGE SLOT TIME_NS FIRST_PACKET ENDINGS HOOK_PID HOOK_START FORM [FORM...]
 *   gone SERIAL
 *
 * STAGE is a letter of enum file_stage, or k for a file that a later run has found left open.
 * A FORM is INODE BORN_NS SIZE MODIFIED_NS =PATH. The first one is the file as the recorder left
 * it, and the others are what exists now. Paths are relative to the ledger's directory. Text
 * follows a =, and has %XX for each %, space and control character.
 */
#pragma once

#include "kept_file.h"

#include <stdio.h>

#define LEDGER_PREFIX ".fastpkt-ring-" /* of its name */
#define LEDGER_MAGIC "fastpkt-ring "
#define LEDGER_VERSION 1
#define BOOT_ID_SIZE 37

/* One moment, on both clocks. */
struct clock_reading {
	char boot_id[BOOT_ID_SIZE];
	int64_t boot_ns, wall_ns;
};

/* The file that was opened last. */
struct position {
	uint64_t series; /* the hash of the first name of its period, or 0 */
	uint64_t index;
};

struct ledger_content {
	struct kept_files *files;
	struct clock_reading clock;
	struct position position;
	uint64_t last_serial;
	uint64_t damaged_lines;
};

void fastpkt_ledger_print_header(FILE *out, const char *interface, const char *pattern);
void fastpkt_ledger_print_clock(FILE *out, const struct clock_reading *clock);
void fastpkt_ledger_print_position(FILE *out, const struct position *position);
void fastpkt_ledger_print_gone(FILE *out, const struct kept_file *file);

/* Leaves out the first `root_length` bytes of each path. */
void fastpkt_ledger_print_file(FILE *out, const struct kept_file *file, size_t root_length);

/* Reads the header of any capture's ledger. Returns false unless it is of this version. */
bool fastpkt_ledger_skip_header(FILE *in);

/* Reads the records behind the header, and puts the root before each path. Returns 0 or -errno. */
int fastpkt_ledger_parse(FILE *in, const char *root, struct ledger_content *content);
