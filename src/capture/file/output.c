/* SPDX-License-Identifier: MIT */
#include "output.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Large enough to hide the system call, and small enough to stay in the cache until then. */
#define BUFFER_BYTES ((size_t)256 << 10)
#define LEAST_RECORD (BLOCK_HEAD + BLOCK_TAIL)
#define GZIP_MEMORY_LEVEL 8
#define FILE_MODE 0666
/* One signal may ask for a clean stop or for statistics; another means that the reader is stuck. */
#define SIGNALS_TO_GIVE_UP 2

struct deflater {
	z_stream stream;
	uint8_t packed[BUFFER_BYTES];
};

/* The buffer is empty. */
static int resize(struct output *output, size_t size, struct fastpkt_error *error)
{
	size_t capacity = roundup(size, BUFFER_BYTES);
	uint8_t *buffer = malloc(capacity);
	uint32_t *marks = malloc(capacity / LEAST_RECORD * sizeof(*marks));

	if (!buffer || !marks) {
		free(buffer);
		free(marks);
		return FAIL_NO_MEMORY(error);
	}
	free(output->buffer);
	free(output->marks);
	output->buffer = buffer;
	output->marks = marks;
	output->capacity = capacity;
	return 0;
}

int fastpkt_output_init(struct output *output, bool gzip, struct archive *archive,
			struct fastpkt_error *error)
{
	output->archive = archive;
	if (gzip) {
		output->deflater = calloc(1, sizeof(*output->deflater));
		if (!output->deflater ||
		    deflateInit2(&output->deflater->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW,
				 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
			return FAIL_NO_MEMORY(error);
	}
	return resize(output, BUFFER_BYTES, error);
}

void fastpkt_output_free(struct output *output)
{
	if (output->deflater)
		deflateEnd(&output->deflater->stream);
	free(output->deflater);
	free(output->buffer);
	free(output->marks);
}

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
	case -ENOENT:
		return "create its directory first";
	default:
		return "check the path and the disk, or write elsewhere";
	}
}

static int fail(const struct output *output, const char *action, int code,
		struct fastpkt_error *error)
{
	return FAIL(error, code, "cannot %s %s: %s; %s", action, output->name,
		    fastpkt_strerror(code), remedy(code));
}

/* Empties the file only once it is sure that no reader or recorder has it. */
static int claim(struct output *output, bool standard, struct fastpkt_error *error)
{
	struct stat status;

	if (fstat(output->fd, &status))
		return fail(output, "examine", last_error(), error);
	if (isatty(output->fd))
		return FAIL(error, -EINVAL,
			    "%s is a terminal: send the capture to a file or a pipe", output->name);
	output->regular = S_ISREG(status.st_mode);
	output->base = 0;
	if (!output->regular)
		return 0;
	if (flock(output->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return FAIL(error, -EBUSY,
			    "%s is being read, or written by another capture: choose another name",
			    output->name);
	if (standard)
		output->base = lseek(output->fd, 0,
				     fcntl(output->fd, F_GETFL) & O_APPEND ? SEEK_END : SEEK_CUR);
	else if (status.st_size && ftruncate(output->fd, 0))
		return fail(output, "empty", last_error(), error);
	return 0;
}

int fastpkt_output_open(struct output *output, const char *path, struct fastpkt_error *error)
{
	bool standard = !path;
	int code;

	output->name = standard ? "standard output" : path;
	output->flushed = 0;
	output->stored = 0;
	output->fd = standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
			      : open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, FILE_MODE);
	if (output->fd < 0)
		return fail(output, "create", last_error(), error);
	code = claim(output, standard, error);
	if (code) {
		close(output->fd);
		output->fd = -1;
	}
	return code;
}

/* Adds to output->stored whatever got through, also when it fails. */
static int write_all(struct output *output, const uint8_t *bytes, size_t size)
{
	struct pollfd writable = { .fd = output->fd, .events = POLLOUT };
	int signals = 0;

	while (size) {
		ssize_t done = write(output->fd, bytes, size);

		if (done > 0) {
			bytes += done;
			size -= (size_t)done;
			output->stored += (size_t)done;
			signals = 0;
		} else if (!done) {
			return -EIO;
		} else if (errno == EAGAIN && poll(&writable, 1, -1) > 0) {
			continue;
		} else if (errno != EINTR || ++signals == SIGNALS_TO_GIVE_UP) {
			return last_error();
		}
	}
	return 0;
}

/* A member for each flush: the file is valid gzip after every one. */
static int write_member(struct output *output)
{
	struct deflater *deflater = output->deflater;
	z_stream *stream = &deflater->stream;
	int status, code;

	deflateReset(stream);
	stream->next_in = output->buffer;
	stream->avail_in = (uInt)output->used;
	do {
		stream->next_out = deflater->packed;
		stream->avail_out = sizeof(deflater->packed);
		status = deflate(stream, Z_FINISH);
		code = write_all(output, deflater->packed,
				 sizeof(deflater->packed) - stream->avail_out);
	} while (!code && status == Z_OK);
	return code || status == Z_STREAM_END ? code : -EIO;
}

/* After a failed write that began at `before`: keeps the records that are whole. */
static int cut_back(struct output *output, uint64_t before, int code, struct fastpkt_error *error)
{
	uint64_t through = output->deflater ? 0 : output->stored - before, packets = 0;
	off_t end;

	output->stored = before;
	for (size_t i = 0; i < output->records && output->marks[i] >> 1 <= through; i++) {
		output->stored = before + (output->marks[i] >> 1);
		packets += output->marks[i] & 1;
	}
	output->written += packets;
	output->lost += output->packets - packets;
	output->broken = true;
	end = output->base + (off_t)output->stored;
	if (output->regular && (ftruncate(output->fd, end) || lseek(output->fd, end, SEEK_SET) < 0))
		return fail(output, "write, or cut the torn last record from,", code, error);
	return fail(output, "write", code, error);
}

int fastpkt_output_flush(struct output *output, struct fastpkt_error *error)
{
	uint64_t before = output->stored;
	int code;

	if (!output->used)
		return 0;
	fastpkt_archive_make_room(output->archive, before + output->used);
	code = output->deflater ? write_member(output)
				: write_all(output, output->buffer, output->used);
	if (code)
		code = cut_back(output, before, code, error);
	else
		output->written += output->packets;
	output->flushed += output->used;
	output->used = 0;
	output->records = 0;
	output->packets = 0;
	return code;
}

int fastpkt_output_make_room(struct output *output, size_t size, struct fastpkt_error *error)
{
	int code = fastpkt_output_flush(output, error);

	return code || size <= output->capacity ? code : resize(output, size, error);
}

int fastpkt_output_close(struct output *output, struct fastpkt_error *error)
{
	int code = fastpkt_output_flush(output, error);

	/* A copy of the descriptor may live on, in a child or as standard output. */
	if (output->regular)
		flock(output->fd, LOCK_UN);
	/* Network file systems report a full disk as late as this. */
	if (close(output->fd) && errno != EINTR && !code)
		code = fail(output, "finish", last_error(), error);
	output->fd = -1;
	return code;
}
