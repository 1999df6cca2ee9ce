/* SPDX-License-Identifier: MIT */
/* Loading and attaching the XDP programs, or joining the user's own. */
#pragma once

#include "base/fork.h"
#include "nic/nic.h"
#include "steer.h"
#include "xsk/filter_program.h"

#include <fastpkt/filter.h>
#include <fastpkt/port.h>

struct steering {
	struct steer_bpf *skeleton; /* NULL if nothing is loaded */
	struct bpf_program *program;
	struct filter_program
		filter_program; /* with a filter or VLAN tags: attached in the program's place */
	int link_fd;
	struct unshared_fd unshared_link;
	int joined_map_fd;
	uint32_t queue_limit; /* one above the port's last queue */
	int cpus;
	struct steer_counters *per_cpu; /* room to read one counter into */
};

#define STEERING_NONE                                                                              \
	((struct steering){                                                                        \
		.filter_program = FILTER_PROGRAM_NONE, .link_fd = -1, .joined_map_fd = -1 })

/* Fails with -EEXIST, naming the program, unless the interface is free of one or soon will be. */
int fastpkt_steering_check_free(struct nic *nic, struct fastpkt_error *error);

int fastpkt_steering_load(struct steering *steering, const struct steer_settings *settings,
			  uint32_t queue_limit, struct fastpkt_error *error);
int fastpkt_steering_join(struct steering *steering, const char *path, uint32_t queue_limit,
			  struct fastpkt_error *error);

/* Puts classic BPF in front of a program that was loaded with the setting `filtered`. */
int fastpkt_steering_filter(struct steering *steering, const struct sock_filter *code, size_t count,
			    struct fastpkt_error *error);

/*
 * Completes the loaded program with the filter and the reader of stripped VLAN tags, as far as its
 * settings call for them. index is the interface's.
 */
int fastpkt_steering_link(struct steering *steering, const struct fastpkt_filter *filter,
			  int tag_reader, uint32_t index, struct fastpkt_error *error);

/* The program to attach: the filter's, if there is one. */
int fastpkt_steering_program_fd(const struct steering *steering);

/* Gives -EOPNOTSUPP for any refusal by the driver. */
int fastpkt_steering_attach(struct steering *steering, struct nic *nic, enum fastpkt_xdp_hook hook,
			    struct fastpkt_error *error);

int fastpkt_steering_add_socket(struct steering *steering, uint32_t queue_id, int socket_fd,
				struct fastpkt_error *error);

/* Ends redirection to the sockets of these queues, which must have been added. */
void fastpkt_steering_stop(struct steering *steering, uint32_t first_queue, uint32_t queues);
void fastpkt_steering_resume(struct steering *steering);

/* Makes the program forget when its first frames came, for the next test. */
void fastpkt_steering_restart_clock(struct steering *steering);

/* For a program that was loaded with the setting `one_test`, while it is stopped. */
void fastpkt_steering_set_test(struct steering *steering, const struct steer_test *test);

/* Adds a queue's counters over all CPUs to *sum. queue_limit stands for all higher queues. */
void fastpkt_steering_add_counters(struct steering *steering, uint32_t queue_id,
				   struct steer_counters *sum);

/* What the program keeps up to date for a queue, or NULL if the program is the user's own. */
const struct steer_arrivals *fastpkt_steering_arrivals(const struct steering *steering,
						       uint32_t queue_id);

void fastpkt_steering_close(struct steering *steering);
