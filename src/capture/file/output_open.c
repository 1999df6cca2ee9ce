/* SPDX-License-Identifier: MIT */
#include "output_open.h"
#include "recorder_options.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_MODE 0666

static const char *remedy(int code)
{
	switch (code) {
	case -ENOSPC:
	case -EDQUOT:
		return "free some space, or rotate within a limit on disk use";
	case -EFBIG:
		return "raise the limit on file size (ulimit -f), or rotate below it";
	case -EPIPE:
		return "the program that read it has ended, so start both again";
	case -EINTR:
		return "the program that reads it has stalled, so start both again";
	case -EACCES:
	case -EPERM:
	case -EROFS:
		return "choose a place that the capturing user may write to";
	case -ELOOP:
		return "name the file itself, not a symbolic link to it";
	case -EBADF:
		return "it is closed, so redirect it to a file or a pipe";
	case -ENOENT:
		return "create its directory first";
	default:
		return "check the path and the disk, or write elsewhere";
	}
}

int fastpkt_output_fail(const struct output *output, const char *action, int code,
			struct fastpkt_error *error)
{
	if (code == -ETIMEDOUT && !output->writer.regular)
		return FAIL(
			error, code,
			"the program that reads %s has stalled, so the end of the capture is lost: "
			"keep it reading, or write to a file",
			output->name);
	if (code == -ENXIO)
		return FAIL(error, code,
			    "no program reads %s: start the reader of a FIFO, or name a file",
			    output->name);
	return FAIL(error, code, "cannot %s %s: %s; %s", action, output->name,
		    fastpkt_strerror(code), remedy(code));
}

/* A wait for a reader needs the caller's signals and callback, so no other thread may do it. */
static void choose_way_of_writing(struct output *output, const struct stat *status, bool standard)
{
	const struct fastpkt_recorder_options *options = output->archive->options;
	struct file_writer *writer = &output->writer;

	writer->regular = S_ISREG(status->st_mode);
	writer->has_name = status->st_nlink;
	writer->base = 0;
	writer->descriptor = (struct descriptor){ .fd = output->fd };
	output->uses_queue =
		output->queue && !S_ISFIFO(status->st_mode) && !S_ISSOCK(status->st_mode);
	if (!writer->regular && !output->uses_queue && options->keep_waiting)
		writer->descriptor.patience = options;
	/* Other processes share the flags of standard output, and could be handed O_DIRECT. */
	if (writer->regular && output->avoids_cache && !standard)
		fastpkt_descriptor_avoid_cache(&writer->descriptor);
	output->alignment = writer->codec ? 0 : writer->descriptor.alignment;
}

/* Empties the file only once it is sure that no reader or recorder has it. */
static int claim(struct output *output, bool standard, struct fastpkt_error *error)
{
	struct file_writer *writer = &output->writer;
	struct stat status;

	if (fstat(output->fd, &status))
		return fastpkt_output_fail(output, "examine", last_error(), error);
	if (isatty(output->fd))
		return FAIL(error, -EINVAL,
			    "%s is a terminal: send the capture to a file or a pipe", output->name);
	choose_way_of_writing(output, &status, standard);
	if (!writer->regular)
		return 0;
	if (flock(output->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return FAIL(error, -EBUSY,
			    "%s is being read, or written by another capture: choose another name",
			    output->name);
	if (standard)
		writer->base = lseek(output->fd, 0,
				     fcntl(output->fd, F_GETFL) & O_APPEND ? SEEK_END : SEEK_CUR);
	else if (status.st_size && ftruncate(output->fd, 0))
		return fastpkt_output_fail(output, "empty", last_error(), error);
	writer->has_known_size = !standard || writer->base == status.st_size;
	return 0;
}

static int open_path(const struct fastpkt_recorder_options *options, const char *path)
{
	/* Without O_APPEND, a write after a truncation would hide it behind a hole. */
	int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, fd;

	if (options->resume && never_overwrites(options))
		flags |= O_EXCL;
	if (path && options->open_file)
		return options->open_file(options->context, path, flags);
	fd = path ? open(path, flags, FILE_MODE) : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? last_error() : fd;
}

int fastpkt_output_open_descriptor(struct output *output, const char *path,
				   struct fastpkt_error *error)
{
	bool standard = !path;
	int code = open_path(output->archive->options, path);

	output->name = standard ? "standard output" : path;
	output->fd = MAX(code, -1);
	if (code < 0)
		return fastpkt_output_fail(output, "create", code, error);
	code = claim(output, standard, error);
	if (code) {
		close(output->fd);
		output->fd = -1;
	}
	return code;
}
