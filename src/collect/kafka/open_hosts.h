/* SPDX-License-Identifier: MIT */
/* The hosts that one partition's reader is storing. Only that reader's thread uses them. */
#pragma once

#include "collect/host_writer.h"
#include "collect/kafka/consumer.h"

#define HOST_BUCKETS 256

struct open_host {
	struct host_writer writer;
	struct open_hosts *set;
	struct open_host *next_in_bucket;
	uint64_t read_ns;	/* when its last message was read */
	uint64_t alive_ns;	/* its sender has written since this moment, or 0 */
	bool has_waited;	/* for the partition that had this host before */
	bool has_doubted_clock; /* a first sample was left out, because it may have been late */
	bool is_wanted;		/* by another reader; under the collector's lock */
	bool is_closed;
	struct fastpkt_error failure; /* after which only the close is left */
};

struct open_hosts {
	struct consumer *consumer;
	struct array list; /* of struct open_host * */
	struct open_host *buckets[HOST_BUCKETS];
	bool is_wanted; /* one of them is, or room for another; it is read and written atomically */
	bool is_ending; /* the next commit closes them all */
	bool is_crowded; /* so does this one, because too many files are open */
};

/* How many hosts a collector can have open within this process's limit on open files. */
uint64_t fastpkt_open_hosts_limit(void);

struct open_host *fastpkt_open_hosts_find(const struct open_hosts *hosts, const char *id);

/* Gives what was last committed for a host that is not open, or zeros. */
void fastpkt_open_hosts_recall(const struct open_hosts *hosts, const char *id,
			       struct host_progress *progress);

/*
 * Fails with -EINPROGRESS until another reader has let the host go or a commit has made room, with
 * -EWOULDBLOCK while another collector has the host, and with the errors of the storage.
 */
int fastpkt_open_hosts_add(struct open_hosts *hosts, const char *id, struct open_host **added,
			   struct fastpkt_error *error);

/*
 * Makes every host durable, and closes those that have failed, finished or gone quiet, or that
 * another reader wants. After a failure, what was read since the last commit has to come again.
 */
int fastpkt_open_hosts_commit(struct open_hosts *hosts, struct fastpkt_error *error);
