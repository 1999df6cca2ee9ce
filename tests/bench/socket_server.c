/* SPDX-License-Identifier: MIT */
/*
 * One UDP echo server, written twice: on recvmmsg() and sendmmsg(), and on a UDP endpoint.
 * Usage: bench-socket_server sockets|endpoint INTERFACE
 * Both take bursts of 64 on UDP port 40000, and sleep when idle. A signal ends the program.
 */
#include <fastpkt/fastpkt.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#define BURST 64
#define MAX_PAYLOAD 1472

/* The kernel doubles this. It then holds about as many datagrams as a port's RX ring. */
#define SOCKET_BUFFER_BYTES (2 << 20)

static int open_socket(void)
{
	const struct sockaddr_in any = { AF_INET, .sin_port = htons(FASTPKT_DEFAULT_UDP_PORT) };
	const int bytes = SOCKET_BUFFER_BYTES;
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&any, sizeof(any)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof(bytes)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes)))
		return -1;
	return fd;
}

static void serve_with_sockets(void)
{
	static uint8_t payloads[BURST][MAX_PAYLOAD];
	struct sockaddr_in peers[BURST];
	struct mmsghdr messages[BURST];
	struct iovec buffers[BURST];
	int fd = open_socket(), count;

	for (int i = 0; i < BURST; i++) {
		buffers[i] = (struct iovec){ payloads[i], MAX_PAYLOAD };
		messages[i] =
			(struct mmsghdr){ .msg_hdr = { &peers[i], sizeof(peers[i]),
						       .msg_iov = &buffers[i], .msg_iovlen = 1 } };
	}
	if (fd >= 0)
		fprintf(stderr, "listening\n");
	while (fd >= 0 && (count = recvmmsg(fd, messages, BURST, MSG_WAITFORONE, NULL)) > 0) {
		for (int i = 0; i < count; i++)
			buffers[i].iov_len = messages[i].msg_len;
		sendmmsg(fd, messages, (unsigned int)count, 0);
		for (int i = 0; i < count; i++)
			buffers[i].iov_len = MAX_PAYLOAD;
	}
	perror("bench-socket_server");
}

static void serve_with_endpoint(const char *interface)
{
	struct fastpkt_port_options options = { sizeof(options), .interface = interface };
	const struct fastpkt_datagram *requests[BURST];
	struct fastpkt_error error;
	struct fastpkt_port *port;
	struct fastpkt_udp *udp;
	int count;

	if (fastpkt_port_open(&options, &port, &error) ||
	    fastpkt_udp_open(port, NULL, &udp, &error)) {
		fprintf(stderr, "bench-socket_server: %s\n", error.message);
		return;
	}
	fprintf(stderr, "listening\n");
	while ((count = fastpkt_udp_receive(udp, requests, BURST, -1)) > 0)
		for (int i = 0; i < count; i++)
			fastpkt_udp_reply(udp, requests[i], requests[i]->len);
	fprintf(stderr, "bench-socket_server: %s\n", strerror(-count));
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "sockets"))
		serve_with_sockets();
	else if (argc == 3 && !strcmp(argv[1], "endpoint"))
		serve_with_endpoint(argv[2]);
	else
		fprintf(stderr, "bench-socket_server: give sockets|endpoint INTERFACE\n");
	return 1;
}
