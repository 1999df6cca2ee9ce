/* SPDX-License-Identifier: MIT */
#include "killed_runs.h"
#include "capture/file/ledger_format.h"
#include "snapshot.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

static const struct stored_file *find_file(const struct catalog *catalog,
					   const struct kept_file *kept)
{
	const char *slash = strrchr(kept->name, '/');
	const struct stored_file *file;
	struct folder **folder;

	CATALOG_FOR_EACH_FILE(file, folder, catalog)
		if (file->identity.inode == kept->original.inode &&
		    !strcmp(file->name, slash ? slash + 1 : kept->name))
			return file;
	return NULL;
}

static bool is_being_written(const struct stored_file *file)
{
	struct snapshot snapshot;
	bool is_in_use = fastpkt_snapshot_open(&snapshot, file, NULL, NULL) ||
			 fastpkt_snapshot_is_being_written(&snapshot, file);

	fastpkt_snapshot_close(&snapshot);
	return is_in_use;
}

/* As in a collector's log, the gap reaches to the first packet of a later run. */
static uint64_t next_packet_ns(const struct kept_file *kept)
{
	while ((kept = TAILQ_NEXT(kept, queue)))
		if (kept->first_packet != NO_PACKET && kept->first_packet != UNKNOWN_PACKET)
			return (kept->first_packet - 1) * NS_PER_US;
	return END_OF_TIME;
}

static int add_gap(struct catalog *catalog, const struct kept_file *kept)
{
	const struct stored_file *file = find_file(catalog, kept);
	struct fastpkt_gap gap = { .path = kept->name,
				   .cause = FASTPKT_GAP_DIED,
				   .packets_incomplete = true };

	if (!file || (!kept->was_open_at_kill && is_being_written(file)))
		return 0;
	gap.from_ns = file->summary.packets ? file->summary.last_ns : file->identity.modified_ns;
	gap.to_ns = MAX(gap.from_ns, next_packet_ns(kept));
	return fastpkt_catalog_add_gap(catalog, &gap);
}

static int read_ledger(struct catalog *catalog, const struct folder *folder, FILE *ledger)
{
	struct kept_files files = TAILQ_HEAD_INITIALIZER(files);
	struct ledger_content content = { .files = &files };
	struct kept_file *kept, *next;
	struct stat status;
	bool is_running;
	int result;

	if (fstat(fileno(ledger), &status) || !S_ISREG(status.st_mode) ||
	    !fastpkt_ledger_skip_header(ledger))
		return 0;
	is_running = fastpkt_is_locked_for_writing(status.st_dev, status.st_ino);
	result = fastpkt_ledger_parse(ledger, folder->path, &content) == -ENOMEM ? -ENOMEM : 0;
	for (kept = TAILQ_FIRST(&files); kept; kept = next) {
		next = TAILQ_NEXT(kept, queue);
		if (kept->was_open_at_kill || (kept->stage == STAGE_OPEN && !is_running))
			result = result ?: add_gap(catalog, kept);
		fastpkt_kept_free(kept);
	}
	return result;
}

int fastpkt_gaps_from_ledgers(struct catalog *catalog, const struct folder *folder)
{
	DIR *listing = opendir(*folder->path ? folder->path : ".");
	const struct dirent *entry;
	int result = 0;

	if (!listing)
		return 0;
	while (!result && (entry = readdir(listing))) {
		const char *name = entry->d_name;
		FILE *ledger;
		int fd;

		/* A name with a further ending is a ledger's unfinished successor. */
		if (strncmp(name, LEDGER_PREFIX, strlen(LEDGER_PREFIX)) != 0 ||
		    strchr(name + 1, '.'))
			continue;
		fd = openat(dirfd(listing), name,
			    O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
		ledger = fd < 0 ? NULL : fdopen(fd, "r");
		if (ledger) {
			result = read_ledger(catalog, folder, ledger);
			fclose(ledger);
		} else if (fd >= 0) {
			close(fd);
			result = -ENOMEM;
		}
	}
	closedir(listing);
	return result;
}
