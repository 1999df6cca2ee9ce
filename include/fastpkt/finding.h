/* SPDX-License-Identifier: MIT */
/*
 * Findings: why a run was, or would be, slower than its link.
 *
 * fastpkt_sender_findings() and fastpkt_sink_findings() produce the findings.
 */
#ifndef FASTPKT_FINDING_H
#define FASTPKT_FINDING_H

#include <fastpkt/error.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most findings that one call returns. */
#define FASTPKT_MAX_FINDINGS 16

/* One cause of low speed or of loss, with its remedy. */
struct fastpkt_finding {
	/* A short name for programs to compare. docs/real-nics.md lists the names. */
	char id[32];
	/* The explanation, for people to read. */
	char message[FASTPKT_MESSAGE_SIZE];
	/* A shell command that removes the cause, or "" if there is none. */
	char command[224];
};

/*
 * An option of the run that a finding advises you to change. Some settings come with an advised
 * value.
 */
enum fastpkt_setting {
	/* The finding advises no change of an option. */
	FASTPKT_SETTING_NONE,
	/* The port's mode. The value is "auto". */
	FASTPKT_SETTING_MODE,
	/* The sender's method. The value is a method's name, or "" to compare the methods. */
	FASTPKT_SETTING_METHOD,
	/* The CPUs of the threads. The value is a list such as "2,4,6". */
	FASTPKT_SETTING_CPUS,
	/* The port's number of queues. */
	FASTPKT_SETTING_QUEUES,
	/* The port's busy_poll, which should be 1. There is no value. */
	FASTPKT_SETTING_BUSY_POLL,
	/* The sender's rate. The value is a percentage such as "100%". */
	FASTPKT_SETTING_RATE,
	/* The port's rx_ring_size. */
	FASTPKT_SETTING_RX_RING_SIZE,
	/* The number of queues of the sender at the other end of the link. */
	FASTPKT_SETTING_PEER_QUEUES,
	/* The source addresses of the sender at the other end. There is no value. */
	FASTPKT_SETTING_PEER_SOURCES,
	/* A native XDP program, which the other end of a veth should have. There is no value. */
	FASTPKT_SETTING_PEER_PROGRAM,
};

/*
 * Tells which option a finding advises you to change.
 *
 * A finding has a command, or a setting, or neither. It never has both.
 *
 * @param finding The finding.
 * @param value Receives the advised value as text, or "" if there is none. The text is valid as
 *     long as the finding is.
 * @return A value of enum fastpkt_setting, or FASTPKT_SETTING_NONE if the finding advises no
 *     setting.
 * @threads Thread-safe.
 */
uint32_t fastpkt_finding_setting(const struct fastpkt_finding *finding, const char **value);

#ifdef __cplusplus
}
#endif

#endif
