/* SPDX-License-Identifier: MIT */
/* One host's folder at the collector, with its state and the names of its capture files. */
#pragma once

#include "collect/journal.h"
#include "collect/scan.h"

#include <dirent.h>
#include <limits.h>

struct host_folder {
	const char *directory; /* the collector's */
	const struct fastpkt_notifier *notifier;
	bool has_hook;
	bool is_starting; /* the collector is, so there is time to read the latest file */
	char id[FASTPKT_ID_SIZE];
	int fd;
	struct journal journal;
};

/*
 * Capture files and their copies, by name and so by age. Another program may compress a file after
 * it was listed. The calls that read a listed file then put its new name in place of the old one.
 */
struct capture_list {
	struct dirent **entries;
	size_t count;
};

/* These return 0 or a negative errno. This one makes the folder if need be, but not its state. */
int fastpkt_host_folder_open(struct host_folder *folder, int parent);
void fastpkt_host_folder_close(struct host_folder *folder);

/* Reads the state of a host that another collector may be writing. */
int fastpkt_host_state_peek(const char *directory, const char *id, struct checkpoint *state);

/* Whom a folder's state names. That of a user's copy or link names the original. */
enum folder_owner {
	OWNER_UNKNOWN, /* There is no state or no file yet, or the first release wrote the state. */
	OWNER_NAMED_HOST,
	OWNER_OTHER_HOST,
};

enum folder_owner fastpkt_host_folder_owner(const char *directory, const char *id);

const char *fastpkt_host_folder_path(const struct host_folder *folder, const char *name,
				     char path[PATH_MAX]);

/* Tells the notifier of a file in the folder. The text follows the file's path. */
void fastpkt_host_folder_notify(const struct host_folder *folder, const char *name,
				const char *format, ...) __attribute__((format(printf, 3, 4)));

int fastpkt_capture_list(int folder, struct capture_list *list);
void fastpkt_capture_list_free(struct capture_list *list);

/* It is empty for a file that does not say, or that is another host's. */
struct file_origin fastpkt_host_folder_origin(const struct host_folder *folder,
					      struct capture_list *list, size_t index);

/* What has become of one capture file, under its own name or with a further ending. */
struct surviving_copy {
	struct scan scan;	/* of the form that has the most packets */
	const char *name;	/* of that form, or NULL if there is none */
	const char *unreadable; /* a copy in a format that the reader lacks, or NULL */
	bool is_original;	/* that form has the file's own name */
};

/* The model gives the scans' settings. Only the file under its own name is ever repaired. */
int fastpkt_find_surviving_copy(int folder, struct capture_list *list, uint64_t us,
				const struct scan *model, struct surviving_copy *copy);
