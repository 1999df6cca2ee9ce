/* SPDX-License-Identifier: MIT */
#include "ship/collectors.h"
#include "ship/shipper.h"

#include <stdlib.h>

/* A name that cannot be looked up yet is no error. */
static int look_up(struct fastpkt_shipper *shipper, struct known_collector *collector,
		   struct fastpkt_error *error)
{
	struct addrinfo *found;
	bool unspecified = false;

	if (fastpkt_endpoint_resolve(&collector->endpoint, &found, NULL))
		return 0;
	for (const struct addrinfo *each = found; each; each = each->ai_next) {
		struct fastpkt_address address = fastpkt_address_of_socket(each->ai_addr);

		unspecified |= !memcmp(address.bytes, &in6addr_any, sizeof(address.bytes));
		fastpkt_exclusion_add(&shipper->exclusion, each->ai_addr);
	}
	freeaddrinfo(found);
	if (unspecified || !collector->endpoint.port)
		return FAIL(error, -EINVAL,
			    "'%.200s' is no one place: give the collector's own address and port",
			    collector->address);
	return 0;
}

static int add(struct collector_list *collectors, const char *address, struct fastpkt_error *error)
{
	struct known_collector *collector = collectors->list + collectors->count;
	int result;

	if (collectors->count == FASTPKT_MAX_COLLECTORS)
		return FAIL(error, -EINVAL, "there are more than %d collectors: give fewer",
			    FASTPKT_MAX_COLLECTORS);
	collectors->count++;
	collector->address = strdup(address);
	if (!collector->address)
		return FAIL_NO_MEMORY(error);
	result = fastpkt_endpoint_parse(address, &collector->endpoint, error);
	return result ? result : look_up(collectors->shipper, collector, error);
}

int fastpkt_collectors_open(struct collector_list *collectors, struct fastpkt_shipper *shipper,
			    struct fastpkt_error *error)
{
	const char *const *fallbacks = shipper->options.fallback_collectors;
	int result;

	collectors->shipper = shipper;
	result = add(collectors, shipper->options.collector, error);
	for (size_t i = 0; !result && fallbacks && fallbacks[i]; i++)
		result = add(collectors, fallbacks[i], error);
	collectors->in_use = collectors->recovered = collectors->count;
	return result;
}

void fastpkt_collectors_close(struct collector_list *collectors)
{
	for (uint32_t i = 0; i < collectors->count; i++)
		free(collectors->list[i].address);
}

void fastpkt_collectors_report_failure(struct collector_list *collectors,
				       struct known_collector *collector,
				       const struct fastpkt_error *cause, const char *sequel)
{
	if (__atomic_exchange_n(&collector->reported_code, cause->code, __ATOMIC_RELAXED) !=
	    cause->code)
		fastpkt_notify(&collectors->shipper->options.notifier, "cannot send to %s: %s; %s",
			       collector->address, cause->message, sequel);
}

void fastpkt_collectors_report_age(struct collector_list *collectors,
				   struct known_collector *collector)
{
	if (!__atomic_exchange_n(&collector->has_reported_age, true, __ATOMIC_RELAXED))
		fastpkt_notify(
			&collectors->shipper->options.notifier,
			"the collector at %s knows nothing of failover. It stores packets, but logs those that went to another collector as missing, and logs each probe as a refusal: upgrade the collector",
			collector->address);
}

uint64_t fastpkt_collectors_hello_flags(const struct collector_list *collectors)
{
	return (collectors->count > 1 ? HAS_SEVERAL_COLLECTORS : 0) |
	       (collectors->shipper->options.spool ? REPORTS_OWN_DEATHS : 0);
}
