/* SPDX-License-Identifier: MIT */
#include "descriptor.h"
#include "base/clock.h"
#include "chunk.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* One signal may ask for a clean stop or for statistics; another means that the reader is stuck. */
#define SIGNALS_TO_GIVE_UP 2
#define ASK_TO_WAIT_MS 50
/* A smaller write takes a few microseconds, which is much less than starting a process. */
#define LEAST_PROTECTED_BYTES 4096U

#ifndef RWF_DONTCACHE
#define RWF_DONTCACHE 0x80 /* since Linux 6.14 */
#endif

/*
 * tmpfs and FUSE may accept O_DIRECT, and still let a kill cut a write short. They state no
 * alignment. NFS may state one, but refuses O_DIRECT together with O_APPEND.
 */
void fastpkt_descriptor_avoid_cache(struct descriptor *descriptor)
{
	int fd = descriptor->fd, flags = fcntl(fd, F_GETFL);
	struct statx status;
	uint32_t alignment;

	descriptor->spares_cache = true;
	descriptor->survives_kill = true;
	if (statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) ||
	    !(status.stx_mask & STATX_DIOALIGN) || !status.stx_dio_offset_align)
		return;
	alignment = MAX(status.stx_dio_offset_align, status.stx_dio_mem_align);
	if (alignment > MAX_ALIGNMENT || !powerof2(alignment) ||
	    fcntl(fd, F_SETFL, flags | O_DIRECT))
		return;
	fcntl(fd, F_SETFL, flags);
	descriptor->alignment = alignment;
}

/* Other processes may share the descriptor's flags, so they are changed for one write only. */
static ssize_t write_with_flag(int fd, int flag, const uint8_t *bytes, size_t size)
{
	int flags = fcntl(fd, F_GETFL);
	ssize_t done;

	fcntl(fd, F_SETFL, flags | flag);
	done = write(fd, bytes, size);
	done = done < 0 ? last_error() : done;
	fcntl(fd, F_SETFL, flags);
	return done;
}

static int write_while_wanted(struct descriptor *descriptor, const uint8_t *bytes, size_t size)
{
	const struct fastpkt_recorder_options *options = descriptor->patience;
	struct pollfd writable = { .fd = descriptor->fd, .events = POLLOUT };
	uint64_t progress_ns = clock_now();

	while (size) {
		ssize_t done = write_with_flag(descriptor->fd, O_NONBLOCK, bytes, size);

		if (done > 0) {
			bytes += done;
			size -= (size_t)done;
			descriptor->passed += (size_t)done;
			progress_ns = clock_now();
		} else if (done != -EAGAIN && done != -EINTR) {
			return done ? (int)done : -EIO;
		} else if (!options->keep_waiting(options->context, clock_now() - progress_ns)) {
			return -ETIMEDOUT;
		}
		if (size)
			poll(&writable, 1, ASK_TO_WAIT_MS);
	}
	return 0;
}

static ssize_t write_some(struct descriptor *descriptor, const uint8_t *bytes, size_t size)
{
	if (descriptor->spares_cache && size >= LEAST_DIRECT_BYTES) {
		ssize_t done = fastpkt_write_despite_kill(&descriptor->process, descriptor->fd,
							  bytes, size, RWF_DONTCACHE);

		if (done >= 0 || errno == ECANCELED)
			return done;
		/* Any failure but a refusal of the flag will come again. */
		descriptor->spares_cache = false;
	}
	if (descriptor->survives_kill && size >= LEAST_PROTECTED_BYTES)
		return fastpkt_write_despite_kill(&descriptor->process, descriptor->fd, bytes, size,
						  0);
	return write(descriptor->fd, bytes, size);
}

int fastpkt_descriptor_write(struct descriptor *descriptor, const uint8_t *bytes, size_t size)
{
	struct pollfd writable = { .fd = descriptor->fd, .events = POLLOUT };
	int signals = 0;

	if (descriptor->patience)
		return write_while_wanted(descriptor, bytes, size);
	while (size) {
		ssize_t done = write_some(descriptor, bytes, size);

		if (done > 0) {
			bytes += done;
			size -= (size_t)done;
			descriptor->passed += (size_t)done;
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

int fastpkt_descriptor_write_direct(struct descriptor *descriptor, const uint8_t *bytes,
				    size_t size)
{
	ssize_t done = size ? write_with_flag(descriptor->fd, O_DIRECT, bytes, size) : 0;

	/* The page cache would hide a failing disk. For a full one, it writes as much as fits. */
	if (done == -EIO)
		return -EIO;
	done = MAX(done, 0);
	descriptor->passed += (size_t)done;
	return fastpkt_descriptor_write(descriptor, bytes + done, size - (size_t)done);
}
