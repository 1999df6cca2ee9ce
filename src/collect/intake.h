/* SPDX-License-Identifier: MIT */
/* From a sender's batches to its host store: each packet once, and each gap noted. */
#pragma once

#include "collect/storage.h"

/* Is shown each packet that is handed to the storage. A failed commit makes some come twice. */
struct packet_tap {
	/* number is that of the first packet, in the batch's run. It must never wait. */
	void (*take)(void *context, const struct fastpkt_batch_info *batch, uint64_t number,
		     const struct fastpkt_packet *packets, unsigned int count);
	void *context;
};

struct intake {
	const struct storage_calls *calls;
	struct host_store *store;
	const struct fastpkt_notifier *notifier;
	const char *id;
	const struct packet_tap *tap;  /* or NULL */
	uint64_t run;		       /* the one that the sender is in */
	struct host_progress progress; /* with what is not yet committed */
	uint64_t duplicates;
	bool is_shared; /* other collectors may store some of this host's packets */
	bool storage_failed;
	bool was_disturbed; /* the storage has failed with -ESTALE, which its close repairs */
	uint8_t *workspace; /* made for the first compressed batch; release it with free() */
};

struct opened_batch {
	struct fastpkt_batch_info info;
	struct fastpkt_batch_cursor cursor; /* before the first packet */
};

/*
 * Opens a batch and checks each of its records, for a transport that goes on after a bad batch. The
 * workspace is that of fastpkt_batch_open().
 */
int fastpkt_intake_check(const uint8_t *bytes, void *workspace, struct opened_batch *batch,
			 struct fastpkt_error *error);

/* After one of these fails, only the host store's close is left. */
int fastpkt_intake_batch(struct intake *intake, const uint8_t *batch, struct fastpkt_error *error);
int fastpkt_intake_opened_batch(struct intake *intake, const struct opened_batch *batch,
				struct fastpkt_error *error);
int fastpkt_intake_heartbeat(struct intake *intake, const struct control *heartbeat,
			     struct fastpkt_error *error);
int fastpkt_intake_commit(struct intake *intake, struct fastpkt_error *error);

/* Logs what the sender has handed on before its next batch, and the progress does not know. */
int fastpkt_intake_resume(struct intake *intake, const struct resumption *resumption,
			  struct fastpkt_error *error);

/* Logs the rest of the latest run, if that is unfinished. It is withdrawn if the run goes on. */
int fastpkt_intake_leave_run(struct intake *intake, enum fastpkt_gap_cause cause,
			     struct fastpkt_error *error);
