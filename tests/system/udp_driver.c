/* SPDX-License-Identifier: MIT */
/*
 * udp-driver INTERFACE [OPTION=VALUE]...: a UDP server that the tests steer with their datagrams.
 *
 *   "size N"           is answered with N bytes: in place if they fit, or else in a new buffer
 *   "who"              is answered with what the server knows of the datagram
 *   "to ADDRESS PORT"  sends "hello" there, and is answered with the result
 *   "found?"           is answered with whether the sender equals the peer that "to" has found
 *   "quit"             ends the server, which prints its counters
 * Any other datagram is echoed.
 */
#include "helper.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#define MAX_THREADS 4

struct server {
	struct fastpkt_udp *udp;
	struct fastpkt_udp_peer found;
	pthread_t thread;
};

static atomic_bool is_quitting;

static void answer_with_size(struct fastpkt_udp *udp, const struct fastpkt_datagram *request,
			     uint32_t len)
{
	uint8_t *payload = request->payload;

	if (len > request->room && fastpkt_udp_reserve(udp, &request->peer, &payload) < (int)len) {
		fastpkt_udp_send(udp, &request->peer, "too long", strlen("too long"));
		return;
	}
	for (uint32_t i = 0; i < len; i++)
		payload[i] = (uint8_t)(i % 251);
	REQUIRE(!(len > request->room ? fastpkt_udp_commit(udp, len)
				      : fastpkt_udp_reply(udp, request, len)),
		"cannot answer");
}

static int describe(struct fastpkt_udp *udp, const struct fastpkt_datagram *request)
{
	char peer[FASTPKT_UDP_PEER_TEXT_SIZE], group[FASTPKT_ADDRESS_TEXT_SIZE] = "unicast";

	if (request->flags)
		fastpkt_address_format(&request->group, group);
	return sprintf((char *)request->payload, "%s %s %u %u %u %" PRIu64,
		       fastpkt_udp_peer_format(&request->peer, peer), group, request->ttl,
		       request->traffic_class, request->room,
		       fastpkt_udp_arrival_time(udp, request));
}

static int greet(struct server *server, char *words, char *answer)
{
	char *port = strrchr(words, ' ');
	struct fastpkt_address address;
	struct fastpkt_error error;

	*port++ = '\0';
	if (fastpkt_address_resolve(words, 0, &address, &error) ||
	    fastpkt_udp_find_peer(server->udp, &address, (uint16_t)strtoul(port, NULL, 10),
				  &server->found, &error))
		return sprintf(answer, "%s: %s", strerrorname_np(-error.code), error.message);
	REQUIRE(!fastpkt_udp_send(server->udp, &server->found, "hello", strlen("hello")),
		"cannot send");
	return sprintf(answer, "sent");
}

static void handle(struct server *server, const struct fastpkt_datagram *request)
{
	char text[100] = "", *answer = (char *)request->payload;
	int len = (int)request->len;

	memcpy(text, request->payload, request->len < sizeof(text) ? request->len : 0);
	if (!strncmp(text, "size ", strlen("size "))) {
		answer_with_size(server->udp, request,
				 (uint32_t)strtoul(text + strlen("size "), NULL, 10));
		return;
	}
	if (!strcmp(text, "who"))
		len = describe(server->udp, request);
	else if (!strncmp(text, "to ", strlen("to ")))
		len = greet(server, text + strlen("to "), answer);
	else if (!strcmp(text, "found?"))
		len = sprintf(answer, "%d", fastpkt_udp_peer_equal(&server->found, &request->peer));
	else if (!strcmp(text, "quit"))
		is_quitting = true;
	REQUIRE(!fastpkt_udp_reply(server->udp, request, (size_t)len), "cannot reply");
}

static void *serve(void *argument)
{
	struct server *server = argument;

	while (!is_quitting) {
		const struct fastpkt_datagram *requests[64];
		int count = fastpkt_udp_receive(server->udp, requests, 64, 50000000);

		REQUIRE(count >= 0, strerrorname_np(-count));
		for (int i = 0; i < count; i++)
			handle(server, requests[i]);
	}
	fastpkt_udp_flush(server->udp);
	return NULL;
}

static const char *option(char **words, const char *name)
{
	for (; *words; words++)
		if (!strncmp(*words, name, strlen(name)) && (*words)[strlen(name)] == '=')
			return *words + strlen(name) + 1;
	return NULL;
}

static uint32_t number(char **words, const char *name)
{
	return (uint32_t)strtoul(option(words, name) ?: "0", NULL, 10);
}

static void open_server(struct server *server, struct fastpkt_port *port, char **words,
			uint32_t index)
{
	struct fastpkt_udp_options options = {
		sizeof(options),
		.first_queue = index,
		.queues = number(words, "threads") ? 1 : 0,
		.broadcast = number(words, "groups"),
		.multicast = number(words, "groups"),
		.mtu = number(words, "mtu"),
		.ttl = number(words, "ttl"),
		.dscp = number(words, "dscp"),
		.ecn = number(words, "ecn"),
	};
	struct fastpkt_prefix prefix;
	struct fastpkt_error error;

	if (option(words, "address")) {
		REQUIRE(!fastpkt_prefix_parse(option(words, "address"), &prefix, &error),
			error.message);
		options.addresses = &prefix;
		options.address_count = 1;
	}
	REQUIRE(!fastpkt_udp_open(port, &options, &server->udp, &error), error.message);
}

int main(int argc, char **argv)
{
	struct fastpkt_port_options options = { sizeof(options),
						argv[1],
						.role = number(argv, "role"),
						.mode = number(argv, "zero-copy")
								? FASTPKT_MODE_ZERO_COPY
								: FASTPKT_MODE_AUTO,
						.timestamps = number(argv, "timestamps"),
						.keep_vlan_tags = number(argv, "tags") };
	uint32_t threads = number(argv, "threads") ?: 1;
	static struct server servers[MAX_THREADS];
	static struct fastpkt_port *port;
	struct fastpkt_error error;

	REQUIRE(threads <= MAX_THREADS, "too many threads");
	REQUIRE(!fastpkt_port_open(&options, &port, &error), error.message);
	for (uint32_t i = 0; i < threads; i++)
		open_server(&servers[i], port, argv, i);
	for (uint32_t i = 0; i < threads; i++)
		REQUIRE(!pthread_create(&servers[i].thread, NULL, serve, &servers[i]), "no thread");
	fprintf(stderr, "listening\n");
	for (uint32_t i = 0; i < threads; i++) {
		struct fastpkt_udp_stats stats = { .struct_size = sizeof(stats) };

		pthread_join(servers[i].thread, NULL);
		fastpkt_udp_stats(servers[i].udp, &stats);
		printf("{\"received\": %" PRIu64 ", \"sent\": %" PRIu64
		       ", \"destination\": %" PRIu64 ", \"group\": %" PRIu64 "}\n",
		       stats.rx_datagrams, stats.tx_datagrams, stats.rx_drop_destination,
		       stats.rx_drop_group);
		fastpkt_udp_close(servers[i].udp);
	}
	fastpkt_port_close(port);
	return 0;
}
