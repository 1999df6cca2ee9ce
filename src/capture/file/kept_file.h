/* SPDX-License-Identifier: MIT */
/* One file of a capture, and the forms that its hook has given it. */
#pragma once

#include "file_identity.h"

#include <sys/queue.h>
#include <sys/types.h>

#define MAX_FORMS 3 /* such as the original and a compressed copy */

/* One of the names under which a file now lies. */
struct form {
	char *path;
	struct file_identity identity;
};

/* The ledger stores these letters. */
enum file_stage {
	STAGE_OPEN = 'o',
	STAGE_HOOK = 'h', /* Its hook has been started, and has not been seen to end. */
	STAGE_DONE = 'd',
};

struct kept_file {
	TAILQ_ENTRY(kept_file) queue;
	TAILQ_ENTRY(kept_file) deferral;
	bool is_deferred;
	bool was_open_at_kill; /* so a search reports a gap after it */
	enum file_stage stage;
	struct form forms[MAX_FORMS];
	unsigned int form_count;
	struct file_identity original; /* as the recorder left it */
	uint64_t first_packet;	       /* from packet_mark() */
	uint64_t serial;	       /* names it in the ledger */
	uint64_t slot;		       /* the hash of the name that the rotation wanted for it */
	/* When it was closed, or else opened, on CLOCK_BOOTTIME. It is negative for earlier boots.
	 */
	int64_t time_ns;
	unsigned int foreign_endings;  /* a bit for each that was there before the hook */
	pid_t hook;		       /* if it is a child of this process */
	uint64_t hook_pid, hook_start; /* tell a later run whether the hook still runs */
	int pin; /* while the hook runs: keeps the inode's number from going to another file */
	char name[];
};

TAILQ_HEAD(kept_files, kept_file);

/* It has no forms yet. Returns NULL if there is no memory. */
struct kept_file *fastpkt_kept_new(const char *name);
void fastpkt_kept_free(struct kept_file *file);

uint64_t fastpkt_kept_bytes(const struct kept_file *file);
bool fastpkt_kept_add_form(struct kept_file *file, const char *path,
			   const struct file_identity *identity);

/* `trusted` is as in file_identity.h. */

/* Takes the file as it now lies under its name. */
void fastpkt_kept_note_closed(struct kept_file *file, size_t trusted);

/* Call these just before the hook starts, and just after it has ended or failed to start. */
void fastpkt_kept_before_hook(struct kept_file *file);
void fastpkt_kept_after_hook(struct kept_file *file, size_t trusted);

/*
 * For a file of an earlier run: keeps the forms that are provably that file. Returns whether some
 * other file now has one of its names.
 */
bool fastpkt_kept_verify(struct kept_file *file, size_t trusted);
