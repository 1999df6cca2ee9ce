/* SPDX-License-Identifier: MIT */
/* Why a run was, or would be, slow: rules over facts, and the gathering of those facts. */
#pragma once

#include "advise/placement.h"

#include <fastpkt/finding.h>

#define GSO_REMEDY                                                                                  \
	"Receive on the NIC or veth itself, or run `ethtool -K DEVICE tso off tx-udp-segmentation " \
	"off` for each local sender's device and `ethtool -K NIC gro off` for a NIC below"

/* With GRO alone, an older veth takes the frames and never wakes its peer, so that is not advised.
 */
#define VETH_REFLECTION_RULE                                                                       \
	"a veth delivers reflected frames only while its other end has a native XDP program "      \
	"(on Linux 7.3, GRO there is enough)"

/* Whether the port's XDP program may take a GSO or GRO packet for one frame. */
bool fastpkt_port_gets_gso_whole(const struct fastpkt_port *port);

/* A time during which a thread kept reading, never emptied its ring, and still lost frames. */
struct ring_overload {
	uint64_t ns;
	uint64_t read;
	uint64_t dropped;
};

/* What a receiver's threads saw of their RX rings. It is all zeros until the run has ended. */
struct ring_evidence {
	uint64_t longest_backlog;      /* the entries that one ring would have had to hold */
	struct ring_overload overload; /* only if it took up most of its queue's run */
};

struct run_facts {
	bool sending;
	bool other_method; /* than AF_XDP: a thread then has a socket, and no queue of its own */
	struct fastpkt_nic_info nic;
	struct driver_facts driver;
	bool has_members; /* a bond or a team, whose NICs have the settings and the counters */
	struct fastpkt_port_info port;
	bool copy_was_asked;
	bool busy_poll;
	bool busy_poll_failed;	  /* it was asked for, and has nothing to poll */
	bool interrupts_deferred; /* napi_defer_hard_irqs and gro_flush_timeout are both set */
	const struct placement *placement; /* no queue has a thread if the kernel counts */
	uint32_t rx_ring_size;
	uint32_t online_cpu_count;
	uint32_t allowed_cpu_count;
	struct cpu allowed_cpus[CPU_SETSIZE];
	double frame_size;
	double target_pps;
	double streams_bps;   /* on the wire, when scheduled streams ask for the most; else 0 */
	bool from_source;     /* a source or a file gives the frames, so there is one thread */
	bool paced_by_frames; /* a source's times or sizes held the run back */

	/* The rest is of a run that has taken place. */
	bool ran;
	bool unsplit; /* the device took GSO packets whole */
	uint64_t frames;
	double pps;
	uint64_t busiest_queue_frames;
	/* If some streams have no rate, the frames that the other streams sent and should have
	 * sent. */
	uint64_t paced_frames;
	double paced_frames_due;
	uint64_t ring_drops; /* a sender's: refused by the device */
	struct ring_evidence rings;
	uint64_t nic_drops;
	uint64_t nic_errors;
	uint64_t pause_frames;
	uint64_t link_gaps;
	bool firewall_dropped; /* frames on their way out of this host */
	bool gets_gso_whole;   /* the XDP program may take a GSO packet for one frame */
	uint64_t too_long;     /* frames dropped as too long for the port, or for the output */
	uint64_t corrupt;      /* frames that failed verification */
	uint32_t output_mtu;   /* 0 if there is no output */
	uint64_t failed_reflections; /* XDP_TX failed for them */
	bool reflects_on_veth;	     /* in native mode */
	uint64_t reordered;
	struct queue_merge merge;
};

/* A pure function. Returns how many findings it wrote. */
unsigned int fastpkt_findings_of(const struct run_facts *facts,
				 struct fastpkt_finding findings[FASTPKT_MAX_FINDINGS]);

/* Fills in what every run has in common. The rest is zero. */
void fastpkt_facts_gather(struct run_facts *facts, const struct nic *nic,
			  const struct fastpkt_link_stats *link, const struct placement *placement);

/* Adds what a run through AF_XDP has. stats are the run's own, and receives is its direction. */
void fastpkt_facts_add_port(struct run_facts *facts, const struct fastpkt_port *port,
			    const struct fastpkt_port_stats *stats, bool receives);
