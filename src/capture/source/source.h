/* SPDX-License-Identifier: MIT */
/* A capture's state, and what each source of packets provides. */
#pragma once

#include "base/worker_pool.h"
#include "capture/source/live_filter.h"
#include "capture/source/loss_marks.h"
#include "capture/source/nic_drops.h"

#include <fastpkt/capture_source.h>
#include <fastpkt/filter.h>
#include <pthread.h>

#define CAPTURE_BATCH 256

/* DOCSIS frames, which some cable equipment sends over Ethernet without a header. */
#define LINK_TYPE_DOCSIS 143

/* How often the handler is called without packets. */
#define TICK_MS 100

/* A packet gets its timestamp before it reaches the ring. So long it is waited for. */
#define IN_FLIGHT_NS (10 * NS_PER_MS)

/* What a source knows of its packets so far. */
struct source_counts {
	uint64_t arrived; /* in its ring, read or not; without those that the filter refused */
	uint64_t drop_ring;
	uint64_t drop_oversize;
	uint64_t drop_nic; /* only from a source that counts_nic_drops */
};

/* Each worker is a thread, and is identified by its number. */
struct source {
	int (*open)(struct fastpkt_capture *capture, struct fastpkt_error *error);
	/* How many packets, which last until the worker's next read; -ENODATA at a file's end. */
	int (*read)(struct fastpkt_capture *capture, unsigned int worker,
		    struct fastpkt_packet packets[CAPTURE_BATCH], struct fastpkt_error *error);
	/* Until there may be more to read, or the time is up. Not for a file. */
	void (*wait)(struct fastpkt_capture *capture, unsigned int worker, int timeout_ms);
	/* No more packets enter the ring. Not for a file. */
	void (*shut)(struct fastpkt_capture *capture);
	/* Called under the capture's lock. */
	struct source_counts (*count)(struct fastpkt_capture *capture);
	/* Optional: how many drops precede all that is still to be read. It is cheap, and exact. */
	uint64_t (*passed_drops)(const struct fastpkt_capture *capture);
	/*
	 * For one of several interfaces, after a read that began at read_ns and gave nothing: no
	 * packet that is still to be read is older than the result. Both are times since 1970.
	 */
	uint64_t (*complete_until)(struct fastpkt_capture *capture, uint64_t read_ns);
	void (*close)(struct fastpkt_capture *capture);
	/* All workers read one ordered stream, so reading is done under the capture's lock too. */
	bool workers_take_turns;
	/* A driver may count the source's own drops as the interface's. It tells them apart. */
	bool counts_nic_drops;
};

extern const struct source fastpkt_source_af_packet, fastpkt_source_libpcap, fastpkt_source_xdp,
	fastpkt_source_file, fastpkt_source_group;

struct fastpkt_capture {
	struct fastpkt_capture_options options; /* with its own copy of filter */
	struct fastpkt_capture_info info;
	struct fastpkt_nic_info nic_at_open; /* its index is 0 for "any" and for a file */
	struct fastpkt_nic_info nic;
	const struct source *source;
	void *state;		 /* the source's */
	struct worker_pool pool; /* The thread that calls fastpkt_capture_run() is worker 0. */

	/* With several interfaces, each is a capture of its own, which this one reads. */
	struct fastpkt_capture *members[FASTPKT_MAX_CAPTURE_INTERFACES];
	uint32_t member_count;
	bool is_member;

	/* Parallel calls of the handler share this, and a tick takes it whole, before the lock. */
	pthread_rwlock_t calls;
	bool is_parallel;

	pthread_mutex_t lock; /* for all below, and for the handler unless is_parallel */
	fastpkt_capture_parallel_handler *handler;
	void *context;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t captured;
	uint64_t bytes;
	struct loss_marks losses; /* for a source without passed_drops */
	struct nic_drops nic_drops;
	struct nic_reading highest_rx_drops; /* of the one interface */
	bool link_is_unread;		     /* the last look at the interface failed */
	bool is_removed;
	bool shut;
	bool over; /* nothing more is wanted, not even what is in the ring */
};

static inline bool reads_files(const struct fastpkt_capture_options *options)
{
	return options->path || options->store;
}

/* How long the kernel may hold packets back. A member holds up all other interfaces meanwhile. */
static inline int capture_delay_ms(const struct fastpkt_capture *capture)
{
	if (capture->options.immediate)
		return 10;
	return capture->is_member ? 25 : 100;
}

/* Makes a capture of checked options. The source is NULL for the one that the options name. */
int fastpkt_capture_make(const struct fastpkt_capture_options *options, const struct source *source,
			 bool is_member, struct fastpkt_capture **made,
			 struct fastpkt_error *error);
void fastpkt_capture_free(struct fastpkt_capture *capture);

/* Like fastpkt_nic_query(), but it also knows "any", whose index is 0. */
int fastpkt_capture_query_nic(const char *name, struct fastpkt_nic_info *nic,
			      struct fastpkt_error *error);

/* Sets info.link_type to the one that the options name, or to the default. Not for libpcap. */
int fastpkt_capture_choose_link_type(struct fastpkt_capture *capture, struct fastpkt_error *error);

/* Sets *type to the PCAP_TSTAMP_ value to use. */
int fastpkt_capture_choose_clock(const struct fastpkt_capture *capture, int *type,
				 struct fastpkt_error *error);

struct fastpkt_capture_choice fastpkt_describe_link_type(uint32_t link_type);

/* Reads the state and the drops of the interfaces. Fails with -ENXIO once all have been removed. */
int fastpkt_capture_watch_links(struct fastpkt_capture *capture, bool is_last_look,
				struct fastpkt_error *error);

/* Sleeps on the descriptors, and on the stop flag until that is raised. fds has room for it. */
void fastpkt_capture_poll(struct fastpkt_capture *capture, struct pollfd *fds, nfds_t count,
			  int timeout_ms);

int fastpkt_capture_explain(const struct fastpkt_capture *capture, int result, const char *doing,
			    struct fastpkt_error *error);

/* Lasts as long as the packet socket. */
int fastpkt_capture_set_promiscuous(const struct fastpkt_capture *capture, int fd,
				    struct fastpkt_error *error);

/*
 * Has the kernel refuse what it can: the wrong direction, and untagged Ethernet frames that the
 * filter refuses. What passes is cut to snaplen if it has been judged. *judges_untagged tells
 * whether the filter, if any, is part of it.
 */
int fastpkt_prefilter_attach(const struct fastpkt_capture *capture, int fd,
			     const struct live_filter *filter, uint32_t snaplen,
			     bool *judges_untagged);
int fastpkt_prefilter_refuse_all(int fd);

/* The one direction that the options or the filter keep to, or 0 if both are wanted. */
enum fastpkt_direction fastpkt_prefilter_direction(const struct fastpkt_capture *capture,
						   const struct live_filter *filter);

/* Gives the socket's PACKET_FANOUT_CBPF group its program. Fails as setsockopt() does. */
int fastpkt_fanout_by_addresses(int fd);
