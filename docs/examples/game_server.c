/* SPDX-License-Identifier: MIT */
/*
 * game_server INTERFACE: a game's loop on UDP port 40000, with 60 ticks a second.
 *
 * A player sends "join", and is answered "welcome NUMBER TOKEN". Every later message starts with
 * that token, which shows that the player really has the address that it sends from. "TOKEN n",
 * "TOKEN e", "TOKEN s" and "TOKEN w" move the player. After each tick, each player that has moved
 * gets "tick TICK", and "NUMBER:X,Y" for every such player. Silent players leave after 2 s.
 */
#include <errno.h>
#include <fastpkt/fastpkt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#define TICKS_PER_SECOND 60
#define TICK_NS (1000000000 / TICKS_PER_SECOND)
#define SILENT_TICKS (2 * TICKS_PER_SECOND)
#define MAX_PLAYERS 32
#define TOKEN_LEN 16
#define BURST 64

struct player {
	struct fastpkt_udp_peer peer; /* Its port is 0 while the place is free. */
	char token[TOKEN_LEN + 1];
	uint64_t last_tick;
	bool is_playing;
	uint8_t x, y;
};

static struct player players[MAX_PLAYERS];
static uint64_t tick, secret;
static volatile sig_atomic_t is_stopping;

static void stop(int number)
{
	is_stopping = 1;
}

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Returns the peer's place, or else a free place, or else NULL. */
static struct player *place_of(const struct fastpkt_udp_peer *peer)
{
	struct player *vacant = NULL;

	for (struct player *player = players; player < players + MAX_PLAYERS; player++) {
		if (fastpkt_udp_peer_equal(&player->peer, peer))
			return player;
		if (!vacant && !player->peer.port)
			vacant = player;
	}
	return vacant;
}

static void welcome(struct fastpkt_udp *udp, const struct fastpkt_datagram *request,
		    struct player *player)
{
	int len;

	if (!player->peer.port) {
		*player = (struct player){ .peer = request->peer, .last_tick = tick };
		snprintf(player->token, sizeof(player->token), "%016" PRIx64,
			 fastpkt_udp_peer_hash(&request->peer, secret));
	}
	len = snprintf((char *)request->payload, request->room, "welcome %td %s", player - players,
		       player->token);
	fastpkt_udp_reply(udp, request, (size_t)len);
}

static void move(const struct fastpkt_datagram *request, struct player *player)
{
	uint8_t direction = request->payload[TOKEN_LEN + 1];
	char name[FASTPKT_UDP_PEER_TEXT_SIZE];

	if (!player->is_playing)
		fprintf(stderr, "%s plays\n", fastpkt_udp_peer_format(&request->peer, name));
	player->is_playing = true;
	player->peer = request->peer; /* The player's datagrams may now come by another router. */
	player->last_tick = tick;
	player->x += (uint8_t)((direction == 'e') - (direction == 'w'));
	player->y += (uint8_t)((direction == 'n') - (direction == 's'));
}

static void handle(struct fastpkt_udp *udp, const struct fastpkt_datagram *request)
{
	struct player *player = place_of(&request->peer);

	if (!player)
		return;
	if (request->len == strlen("join") && !memcmp(request->payload, "join", request->len))
		welcome(udp, request, player);
	else if (player->peer.port && request->len == TOKEN_LEN + 2 &&
		 !memcmp(request->payload, player->token, TOKEN_LEN))
		move(request, player);
}

static void run_tick(struct fastpkt_udp *udp)
{
	char world[32 + MAX_PLAYERS * sizeof(" 31:255,255")], name[FASTPKT_UDP_PEER_TEXT_SIZE];
	int len = sprintf(world, "tick %" PRIu64, ++tick);

	for (struct player *player = players; player < players + MAX_PLAYERS; player++) {
		if (player->peer.port && tick - player->last_tick > SILENT_TICKS) {
			fprintf(stderr, "%s left\n", fastpkt_udp_peer_format(&player->peer, name));
			*player = (struct player){ 0 };
		}
		if (player->is_playing)
			len += sprintf(world + len, " %td:%u,%u", player - players, player->x,
				       player->y);
	}
	for (struct player *player = players; player < players + MAX_PLAYERS; player++)
		if (player->is_playing)
			fastpkt_udp_send(udp, &player->peer, world, (size_t)len);
}

/* Handles input until a tick is due. Each receive also sends what the last round has collected. */
static int play(struct fastpkt_udp *udp)
{
	int64_t next_tick = now_ns() + TICK_NS;

	while (!is_stopping) {
		const struct fastpkt_datagram *requests[BURST];
		int64_t left = next_tick - now_ns();
		int count = fastpkt_udp_receive(udp, requests, BURST, left > 0 ? left : 0);

		if (count < 0 && count != -EINTR)
			return count;
		for (int i = 0; i < count; i++)
			handle(udp, requests[i]);
		if (now_ns() >= next_tick) {
			run_tick(udp);
			next_tick += TICK_NS;
		}
	}
	return 0;
}

int main(int argc, char **argv)
{
	struct fastpkt_port_options options = { sizeof(options), argv[1], .udp_ports.first = 40000,
						.keep_vlan_tags = 1 };
	struct fastpkt_udp_stats stats = { .struct_size = sizeof(stats) };
	struct fastpkt_error error;
	struct fastpkt_port *port;
	struct fastpkt_udp *udp;
	int result;

	if (getrandom(&secret, sizeof(secret), 0) != sizeof(secret)) {
		perror("getrandom");
		return 1;
	}
	if (fastpkt_port_open(&options, &port, &error) ||
	    fastpkt_udp_open(port, NULL, &udp, &error)) {
		fprintf(stderr, "%s\n", error.message);
		fastpkt_port_close(port);
		return 1;
	}
	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	fprintf(stderr, "listening\n");
	result = play(udp);
	if (result)
		fprintf(stderr, "cannot receive: %s\n", strerror(-result));
	fastpkt_udp_flush(udp);
	fastpkt_udp_stats(udp, &stats);
	printf("%" PRIu64 " ticks, %" PRIu64 " datagrams received, %" PRIu64 " sent\n", tick,
	       stats.rx_datagrams, stats.tx_datagrams);
	fastpkt_udp_close(udp);
	fastpkt_port_close(port);
	return result != 0;
}
