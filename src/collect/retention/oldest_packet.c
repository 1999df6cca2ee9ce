/* SPDX-License-Identifier: MIT */
#include "collect/retention/oldest_packet.h"
#include "base/clock.h"

#include <fastpkt/reader.h>

/* A reader locks its file, which would turn away a collector that has only just made that file. */
static uint64_t read_first_packet(const char *path)
{
	struct fastpkt_reader *reader;
	struct fastpkt_packet packet;
	struct stat status;
	int result;

	if (lstat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    fastpkt_reader_open(path, &reader, NULL))
		return 0;
	do
		result = fastpkt_reader_next(reader, &packet, NULL);
	while (result > 0 && !packet.data);
	fastpkt_reader_close(reader);
	return result > 0 ? packet.time_ns : 0;
}

/* Returns whether it has read from the disk. */
static bool update_host(struct disk_usage *usage, struct host_account *account)
{
	struct kept_capture capture = { 0 };
	const struct kept_capture *oldest;
	char path[PATH_MAX];
	uint64_t time_ns = 0;
	bool is_unread;

	pthread_mutex_lock(&usage->lock);
	oldest = fastpkt_account_oldest(account);
	if (!oldest)
		account->oldest_us = account->oldest_packet_ns = 0;
	is_unread = oldest && oldest->bytes && oldest->us != account->oldest_us;
	if (is_unread) {
		capture = *oldest;
		capture.other_names = oldest->other_names ? strdup(oldest->other_names) : NULL;
	}
	pthread_mutex_unlock(&usage->lock);
	if (!is_unread)
		return false;
	for (size_t cursor = 0;
	     !time_ns && fastpkt_capture_next_path(&capture, account->folder, &cursor, path);)
		time_ns = read_first_packet(path);
	/* If the file has just been compressed or deleted, the next call tries again. */
	if (time_ns || fastpkt_capture_measure(&capture, account->folder).files) {
		pthread_mutex_lock(&usage->lock);
		account->oldest_us = capture.us;
		account->oldest_packet_ns = time_ns;
		pthread_mutex_unlock(&usage->lock);
	}
	free(capture.other_names);
	return true;
}

void fastpkt_oldest_packets_read(struct disk_usage *usage, size_t *next_host, uint64_t deadline)
{
	struct host_account *account;

	while ((account = fastpkt_usage_account_at(usage, (*next_host)++)))
		if (update_host(usage, account) && clock_now() >= deadline)
			return;
	*next_host = 0;
}

uint64_t fastpkt_oldest_packet(const struct host_account *account)
{
	if (account->closed_count)
		return account->oldest_packet_ns;
	return account->open_us ? account->open_packet_ns : 0;
}
