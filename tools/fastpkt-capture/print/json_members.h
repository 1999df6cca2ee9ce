/* SPDX-License-Identifier: MIT */
/* Setting the members that the JSON lines of packets and of flows have in common. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* An object that remembers whether memory ran short while it was built. */
struct members {
	json_t *object;
	bool failed;
};

/* Takes the reference. jansson fails cleanly on a NULL object or value. */
void set_value(struct members *members, const char *key, json_t *value);
void set_number(struct members *members, const char *key, uint64_t number);

/* NULL leaves the key out. The text must be UTF-8. */
void set_string(struct members *members, const char *key, const char *text);

/* Seconds since 1970, as a string with nine decimal places. */
void set_time(struct members *members, const char *key, uint64_t time_ns);
void set_address(struct members *members, const char *key, const uint8_t *address, bool is_ipv6);
void set_tcp_flags(struct members *members, uint16_t flags);

/* The name that JSON gives an IP protocol, or NULL. */
const char *json_protocol_name(uint8_t protocol);
