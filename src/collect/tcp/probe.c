/* SPDX-License-Identifier: MIT */
/* Telling a sender what its hello would meet, without making a host or a gap for it. */
#include "collect/tcp/session.h"

#include <fcntl.h>

#define TRIAL_BYTES (1 << 20)

/* One trial of the disk serves all probes for this long. One that takes longer has failed. */
#define TRIAL_LIFE_NS NS_PER_S
#define TRIAL_TIMEOUT_NS (2 * NS_PER_S)

/* A file without a name leaves nothing behind. Where there can be none, the disk is trusted. */
static bool try_disk(const char *directory)
{
	int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	bool works;

	if (fd < 0)
		return errno == EOPNOTSUPP || errno == EISDIR || errno == ENOENT;
	works = !posix_fallocate(fd, 0, TRIAL_BYTES) && !fdatasync(fd);
	close(fd);
	return works;
}

/* Under the lock, which it lets go of meanwhile. */
static bool can_store(struct listener *listener)
{
	struct disk_trial *trial = &listener->disk_trial;
	uint64_t now = clock_now();
	bool works;

	if (trial->is_running)
		return !trial->has_failed && now < trial->began_ns + TRIAL_TIMEOUT_NS;
	if (now < trial->began_ns + TRIAL_LIFE_NS)
		return !trial->has_failed;
	trial->is_running = true;
	trial->began_ns = now;
	pthread_mutex_unlock(&listener->collector->lock);
	works = try_disk(listener->directory);
	pthread_mutex_lock(&listener->collector->lock);
	trial->is_running = false;
	trial->has_failed = !works;
	return works;
}

/* Under the lock. */
static enum refusal check_host(const struct fastpkt_collector *collector,
			       const struct control *probe)
{
	for (uint32_t i = 0; i < collector->host_count; i++) {
		const struct connection *owner = collector->hosts[i]->owner;

		if (strcmp(collector->hosts[i]->shown.id, probe->id) != 0)
			continue;
		if (!owner)
			return 0;
		/* The sender has left its own connection, so whatever keeps that open is stuck. */
		return owner->run == probe->run ? REFUSAL_BUSY : REFUSAL_ID_IN_USE;
	}
	return collector->host_count < FASTPKT_MAX_HOSTS ? 0 : REFUSAL_BUSY;
}

enum refusal fastpkt_probe_check(struct listener *listener, const struct control *probe)
{
	struct fastpkt_collector *collector = listener->collector;
	enum refusal refusal;

	pthread_mutex_lock(&collector->lock);
	refusal = check_host(collector, probe);
	if (!refusal && !can_store(listener))
		refusal = REFUSAL_STORAGE;
	pthread_mutex_unlock(&collector->lock);
	return refusal;
}
