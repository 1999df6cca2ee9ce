/* SPDX-License-Identifier: MIT */
/* How long the tool waits for other programs once it should have ended. */
#include "daemon.h"
#include "run.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/time.h>

#define NS_PER_MS 1000000
#define MS_PER_S 1000
#define US_PER_MS 1000
#define FIFO_RETRY_MS 20

static void on_stop(void *self)
{
	struct daemon *daemon = self;

	daemon->stops++;
	if (!daemon->ended)
		fastpkt_capture_stop(daemon->capture);
	if (daemon->shipper)
		fastpkt_shipper_stop(daemon->shipper);
}

static int64_t end_of_duration_ms(const struct daemon *daemon)
{
	uint64_t duration_ns = daemon->settings.capture.duration_ns;

	return duration_ns ? run_clock_ms() + (int64_t)(duration_ns / NS_PER_MS) : INT64_MAX;
}

void waiting_begin_run(struct daemon *daemon)
{
	daemon->ends_ms = end_of_duration_ms(daemon);
	signals_expect_end(daemon->settings.capture.duration_ns);
	signals_call(on_stop, daemon);
}

int waiting_for_reader(void *context, uint64_t stalled_ns)
{
	struct daemon *daemon = context;
	int64_t now = run_clock_ms();

	if (signals_interrupted())
		daemon->ends_ms = MIN(daemon->ends_ms, now);
	return MIN(now - daemon->ends_ms, (int64_t)(stalled_ns / NS_PER_MS)) <
	       (daemon->stops > 1 ? LAST_READER_TIMEOUT_MS : READER_TIMEOUT_MS);
}

int waiting_open_file(void *context, const char *path, int flags)
{
	struct daemon *daemon = context;
	int fd = search_reads(&daemon->search, path)
			 ? -EBUSY
			 : privileges_open(&daemon->privileges, path, flags | O_NONBLOCK);

	if (fd == -EAGAIN)
		fprintf(stderr, "%s: waiting for a program to read %s\n", daemon->output.tool,
			text_safe(path).chars);
	while (fd == -EAGAIN) {
		if (signals_interrupted() || run_clock_ms() >= daemon->ends_ms)
			return -ENXIO;
		poll(NULL, 0, FIFO_RETRY_MS);
		fd = privileges_open(&daemon->privileges, path, flags | O_NONBLOCK);
	}
	if (fd >= 0)
		fcntl(fd, F_SETFL, flags);
	return fd;
}

/* An input that is a pipe is waited for in calls that only a signal can end. */
int waiting_open_capture(struct daemon *daemon, struct fastpkt_error *error)
{
	struct fastpkt_capture_options chosen = daemon->settings.capture, *options = &chosen;
	uint64_t wait_ms = MAX(options->duration_ns / NS_PER_MS, READER_TIMEOUT_MS);
	const struct itimerval limit = { .it_value = { (time_t)(wait_ms / MS_PER_S),
						       (long)(wait_ms % MS_PER_S * US_PER_MS) } };
	bool is_limited = options->path && options->duration_ns && !signals_interrupted();
	int result;

	chosen.store = daemon->search.store;
	if (chosen.store)
		chosen.path = NULL;
	if (is_limited)
		setitimer(ITIMER_REAL, &limit, NULL);
	result = fastpkt_capture_open(options, &daemon->capture, error);
	if (is_limited && !signals_interrupted()) {
		setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
		if (result == -EINTR)
			snprintf(
				error->message, sizeof(error->message),
				"no capture came from %s within --duration: start the program that "
				"writes it",
				text_safe(options->path).chars);
	}
	daemon->ends_ms = end_of_duration_ms(daemon);
	return result;
}
