/* SPDX-License-Identifier: MIT */
#include "ledger.h"
#include "base/clock.h"
#include "names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEDGER_MODE 0644
#define OPEN_FLAGS (O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | O_NOCTTY)
/* The last write of a killed recorder holds its locks for a moment. */
#define LOCK_WAIT_NS (2 * NS_PER_S)
#define LOCK_RETRY_NS (10 * NS_PER_MS)
/* A rewrite waits for the disk, so it has to be rare. */
#define LEAST_RECORDS_TO_REWRITE 4096U
#define CLOCK_JUMP_NS ((int64_t)NS_PER_S)
#define CLOCK_RECORD_NS (3600 * (int64_t)NS_PER_S)
#define LONGEST_DOWNTIME_NS (365 * 24 * CLOCK_RECORD_NS)
#define UNKNOWN_BOOT "unknown"

struct ledger {
	const struct fastpkt_recorder_options *options;
	struct ledger_content content;
	FILE *file;
	bool is_behind;	   /* Nothing may be appended, because the file lacks earlier changes. */
	bool is_unchecked; /* It was another user's and empty, so what it has gained is not read. */
	bool reported_failure;
	uint64_t records, rewritten_records;
	size_t root_length;
	char path[PATH_MAX], new_path[PATH_MAX];
};

static const char *interface_of(const struct ledger *ledger)
{
	return ledger->options->interface ?: "";
}

static const char *pattern_of(const struct ledger *ledger)
{
	return ledger->options->path + ledger->root_length;
}

static void read_clocks(struct clock_reading *clock)
{
	clock->boot_ns = (int64_t)clock_read(CLOCK_BOOTTIME);
	clock->wall_ns = (int64_t)clock_read(CLOCK_REALTIME);
}

static void read_boot_id(char id[static BOOT_ID_SIZE])
{
	FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");

	if (!file || !fgets(id, BOOT_ID_SIZE, file))
		snprintf(id, BOOT_ID_SIZE, UNKNOWN_BOOT);
	if (file)
		fclose(file);
}

/* Returns 1 if the locked file is still the ledger, 0 to try again, or a negative errno. */
static int lock(struct ledger *ledger, int fd)
{
	struct stat opened, named;

	if (fstat(fd, &opened))
		return last_error();
	/* Whoever can write the ledger can have files deleted. */
	if (!S_ISREG(opened.st_mode) || opened.st_nlink > 1)
		return -EPERM;
	ledger->is_unchecked = opened.st_uid != geteuid() && !opened.st_size;
	if (opened.st_uid != geteuid() && opened.st_size) {
		char directory[PATH_MAX];

		/* Some file systems give every file the same owner. */
		fastpkt_names_directory(ledger->path, directory);
		if (stat(directory, &named) || named.st_uid != opened.st_uid)
			return -EPERM;
	}
	if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return 0;
	return !lstat(ledger->path, &named) && named.st_ino == opened.st_ino;
}

static int open_locked(struct ledger *ledger)
{
	uint64_t deadline = clock_now() + LOCK_WAIT_NS;

	do {
		int fd = open(ledger->path, OPEN_FLAGS, LEDGER_MODE), code;

		if (fd < 0)
			return last_error();
		code = lock(ledger, fd);
		ledger->file = code > 0 ? fdopen(fd, "a+") : NULL;
		if (ledger->file)
			return 0;
		close(fd);
		if (code)
			return code < 0 ? code : -ENOMEM;
	} while (clock_pause(LOCK_RETRY_NS, deadline) != -ETIMEDOUT);
	return -EBUSY;
}

static int explain(const struct ledger *ledger, int code, struct fastpkt_error *error)
{
	if (code == -EBUSY)
		return FAIL(error, code,
			    "another capture of the same interface is writing %.200s: stop it, or "
			    "choose another name",
			    ledger->options->path);
	if (code == -EPERM || code == -ELOOP)
		return FAIL(error, -EPERM,
			    "%.200s lists the files that this capture may delete, and is a link or "
			    "another user's: give it to user %u, or delete it",
			    ledger->path, geteuid());
	if (code == -EPROTO)
		return FAIL(error, code,
			    "%.200s is damaged, or is from a newer version: use that version, or "
			    "delete it together with this capture's earlier files",
			    ledger->path);
	return FAIL(
		error, code,
		"rotation cannot keep its list of files in %.200s as user %u: %s; this user must "
		"be able to write to that file and its directory",
		ledger->path, geteuid(), fastpkt_strerror(code));
}

/* Returns 1 if the ledger is empty. */
static int check_header(struct ledger *ledger)
{
	char *wanted = NULL, *found = NULL;
	size_t size, capacity = 0;
	FILE *text = open_memstream(&wanted, &size);
	int code = -ENOMEM;

	if (!text)
		return code;
	fastpkt_ledger_print_header(text, interface_of(ledger), pattern_of(ledger));
	if (!fclose(text)) {
		rewind(ledger->file);
		if (getline(&found, &capacity, ledger->file) < 0)
			code = feof(ledger->file) ? 1 : -EIO;
		else
			code = strcmp(wanted, found) ? -EPROTO : 0;
	}
	free(wanted);
	free(found);
	return code;
}

/* Only the wall clock knows how long the machine was off. Within a boot it is not asked. */
static int64_t time_since(const struct ledger *ledger, const struct clock_reading *then,
			  const struct clock_reading *now)
{
	bool knows_boots =
		strcmp(now->boot_id, UNKNOWN_BOOT) != 0 && strcmp(then->boot_id, UNKNOWN_BOOT) != 0;
	bool is_new_boot = knows_boots && strcmp(then->boot_id, now->boot_id) != 0;
	int64_t by_wall = now->wall_ns - then->wall_ns, least = is_new_boot ? now->boot_ns : 0;

	if (knows_boots && !is_new_boot)
		return MAX(now->boot_ns - then->boot_ns, 0);
	if (by_wall >= 0 && by_wall <= LONGEST_DOWNTIME_NS)
		return MAX(by_wall, least);
	if (ledger->options->max_age_ns && !TAILQ_EMPTY(ledger->content.files))
		fastpkt_notify(
			&ledger->options->notifier,
			"since the last run, the clock has gone back or has advanced by over "
			"a year: the time for which the machine was off does not count "
			"towards the age of files");
	return least;
}

/* A file that was open at a kill ended with its last write, if that time is believable. */
static int64_t time_of_last_write(const struct ledger *ledger, const struct kept_file *file)
{
	const struct clock_reading *then = &ledger->content.clock;
	struct file_identity found;
	int64_t ns;

	if (!fastpkt_identity_read(file->name, ledger->root_length, &found) ||
	    __builtin_sub_overflow(found.modified_ns, then->wall_ns - then->boot_ns, &ns))
		return INT64_MAX;
	return ns >= file->time_ns - CLOCK_JUMP_NS ? ns : INT64_MAX;
}

static void move_to_this_boot(struct ledger *ledger)
{
	const struct clock_reading *then = &ledger->content.clock;
	struct clock_reading now;
	struct kept_file *file;
	int64_t old_now;

	read_boot_id(now.boot_id);
	read_clocks(&now);
	/* Without a record of the clock, the files' ages start afresh. */
	old_now = *then->boot_id ? then->boot_ns + time_since(ledger, then, &now) : 0;
	TAILQ_FOREACH(file, ledger->content.files, queue)
	{
		int64_t ns = file->stage == STAGE_OPEN ? time_of_last_write(ledger, file)
						       : file->time_ns;

		file->time_ns = now.boot_ns - (*then->boot_id && ns < old_now ? old_now - ns : 0);
	}
	ledger->content.clock = now;
}

static int load(struct ledger *ledger)
{
	const struct fastpkt_recorder_options *options = ledger->options;
	int code = ledger->is_unchecked ? 1 : check_header(ledger);
	char root[PATH_MAX];

	snprintf(root, sizeof(root), "%.*s", (int)ledger->root_length, options->path);
	if (code > 0)
		fastpkt_names_report_matches(options);
	else if (!code)
		code = fastpkt_ledger_parse(ledger->file, root, &ledger->content);
	if (code < 0)
		return code;
	if (ledger->content.damaged_lines)
		fastpkt_notify(&options->notifier,
			       "%.200s has %" PRIu64
			       " damaged lines: the files that they named may "
			       "no longer be deleted, so look for old files by hand",
			       ledger->path, ledger->content.damaged_lines);
	move_to_this_boot(ledger);
	return 0;
}

int fastpkt_ledger_open(const struct fastpkt_recorder_options *options, struct kept_files *files,
			struct ledger **opened, struct fastpkt_error *error)
{
	struct ledger *ledger = calloc(1, sizeof(*ledger));
	uint64_t hash;
	int code;

	*opened = ledger;
	if (!ledger)
		return FAIL_NO_MEMORY(error);
	ledger->options = options;
	ledger->content.files = files;
	ledger->root_length = fastpkt_names_root_length(options);
	ledger->is_behind = true;
	hash = fastpkt_names_hash(fastpkt_names_hash(0, interface_of(ledger)), pattern_of(ledger));
	if (snprintf(ledger->new_path, PATH_MAX, "%.*s" LEDGER_PREFIX "%016" PRIx64 ".new",
		     (int)ledger->root_length, options->path, hash) >= PATH_MAX)
		return FAIL(error, -ENAMETOOLONG,
			    "the directory's name is too long: choose another");
	snprintf(ledger->path, PATH_MAX, "%.*s", (int)(strlen(ledger->new_path) - strlen(".new")),
		 ledger->new_path);
	code = open_locked(ledger) ?: load(ledger);
	return code ? explain(ledger, code, error) : 0;
}

static void fall_behind(struct ledger *ledger, int code)
{
	if (!ledger->reported_failure)
		fastpkt_notify(&ledger->options->notifier,
			       "cannot write %.200s: %s; until that works again, a later run will "
			       "not know the newest files, and will not delete them",
			       ledger->path, fastpkt_strerror(code));
	ledger->is_behind = ledger->reported_failure = true;
}

static uint64_t print_all(struct ledger *ledger, FILE *out)
{
	const struct kept_file *file;
	uint64_t count = 0;

	read_clocks(&ledger->content.clock);
	fastpkt_ledger_print_header(out, interface_of(ledger), pattern_of(ledger));
	fastpkt_ledger_print_clock(out, &ledger->content.clock);
	fastpkt_ledger_print_position(out, &ledger->content.position);
	TAILQ_FOREACH(file, ledger->content.files, queue)
	{
		fastpkt_ledger_print_file(out, file, ledger->root_length);
		count++;
	}
	return count;
}

/* The new file is locked and on the disk before it gets the name, so no crash loses the list. */
static int rewrite(struct ledger *ledger)
{
	uint64_t count;
	FILE *out;
	int fd;

	unlink(ledger->new_path);
	fd = open(ledger->new_path, OPEN_FLAGS | O_EXCL, LEDGER_MODE);
	if (fd < 0)
		return last_error();
	out = fdopen(fd, "a");
	if (!out) {
		close(fd);
		return -ENOMEM;
	}
	flock(fd, LOCK_EX | LOCK_NB);
	count = print_all(ledger, out);
	if (fflush(out) || ferror(out) || fdatasync(fd) || rename(ledger->new_path, ledger->path)) {
		int code = last_error();

		fclose(out);
		unlink(ledger->new_path);
		return code;
	}
	fclose(ledger->file);
	ledger->file = out;
	ledger->records = ledger->rewritten_records = count;
	ledger->is_behind = ledger->reported_failure = false;
	return 0;
}

static bool can_append(const struct ledger *ledger)
{
	return ledger && !ledger->is_behind;
}

static void end_record(struct ledger *ledger)
{
	ledger->records++;
	if (fflush(ledger->file) || ferror(ledger->file))
		fall_behind(ledger, last_error());
}

void fastpkt_ledger_note(struct ledger *ledger, struct kept_file *file)
{
	if (ledger && !file->serial)
		file->serial = ++ledger->content.last_serial;
	if (!can_append(ledger))
		return;
	fastpkt_ledger_print_file(ledger->file, file, ledger->root_length);
	end_record(ledger);
}

void fastpkt_ledger_note_gone(struct ledger *ledger, const struct kept_file *file)
{
	if (!can_append(ledger))
		return;
	fastpkt_ledger_print_gone(ledger->file, file);
	end_record(ledger);
}

struct position fastpkt_ledger_position(const struct ledger *ledger)
{
	return ledger->content.position;
}

void fastpkt_ledger_note_position(struct ledger *ledger, struct position position)
{
	if (ledger)
		ledger->content.position = position;
	if (!can_append(ledger))
		return;
	fastpkt_ledger_print_position(ledger->file, &position);
	end_record(ledger);
}

static void note_clock(struct ledger *ledger)
{
	struct clock_reading *noted = &ledger->content.clock, now = *noted;
	int64_t passed_ns;

	read_clocks(&now);
	passed_ns = now.boot_ns - noted->boot_ns;
	if (passed_ns < CLOCK_RECORD_NS &&
	    imaxabs(now.wall_ns - noted->wall_ns - passed_ns) < CLOCK_JUMP_NS)
		return;
	*noted = now;
	fastpkt_ledger_print_clock(ledger->file, noted);
	end_record(ledger);
}

static bool was_deleted(const struct ledger *ledger)
{
	struct stat status;

	return lstat(ledger->path, &status) && errno == ENOENT;
}

void fastpkt_ledger_maintain(struct ledger *ledger)
{
	int code = 0;

	if (!ledger)
		return;
	if (ledger->is_behind || was_deleted(ledger) ||
	    ledger->records > 2 * ledger->rewritten_records + LEAST_RECORDS_TO_REWRITE)
		code = rewrite(ledger);
	else
		note_clock(ledger);
	if (code)
		fall_behind(ledger, code);
}

void fastpkt_ledger_close(struct ledger *ledger)
{
	if (ledger && ledger->file)
		fclose(ledger->file);
	free(ledger);
}
