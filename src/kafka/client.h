/* SPDX-License-Identifier: MIT */
/* What a producer and a consumer share: the library, the address, the configuration and errors. */
#pragma once

#include "kafka/address.h"
#include "kafka/config_rules.h"
#include "kafka/library.h"

struct kafka_options {
	enum kafka_role role;
	const char *address;
	const char *config_path; /* or NULL */
	const char *key_file;	 /* is refused, since it belongs to TCP */
	bool insecure;
	const struct fastpkt_notifier *notifier;
};

/* It does not change after its opening, so any thread may use it. */
struct kafka {
	struct kafka_library rd;
	enum kafka_role role;
	struct kafka_address address;
	struct kafka_config config;
	bool uses_tls, uses_sasl;
};

/* A list of these ends with a NULL name. */
struct kafka_property {
	const char *name, *value;
};

/*
 * Checks the options, and reads every file that a client needs. It starts no thread and sends
 * nothing. *kafka starts as zeros. Close it whatever the result, after its clients.
 */
int fastpkt_kafka_open(struct kafka *kafka, const struct kafka_options *options,
		       struct fastpkt_error *error);
void fastpkt_kafka_close(struct kafka *kafka);

/*
 * Makes a silent configuration from the brokers, the defaults, the user's file and the fixed
 * properties, in that order. List each fixed property in config_rules.c too. Then set an error
 * callback and any others, and pass *conf to fastpkt_kafka_new_client().
 */
int fastpkt_kafka_configure(const struct kafka *kafka, const struct kafka_property *defaults,
			    const struct kafka_property *fixed, rd_kafka_conf_t **conf,
			    struct fastpkt_error *error);

/* Takes conf whatever the result. The client's threads take no signals. */
int fastpkt_kafka_new_client(const struct kafka *kafka, rd_kafka_conf_t *conf, rd_kafka_t **client,
			     struct fastpkt_error *error);

/*
 * Ends a consumer that has left its group, and has only callbacks that run within a poll. Call it
 * on a thread that takes no signals. It waits 2 s at most, and then leaves the client behind.
 */
void fastpkt_kafka_end_consumer(const struct kafka *kafka, rd_kafka_t *client);
