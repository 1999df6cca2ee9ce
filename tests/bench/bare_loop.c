/* SPDX-License-Identifier: MIT */
/*
 * The yardstick: a bare AF_XDP loop on queue 0 that sends one fixed frame, without libfastpkt.
 * Usage: bare-loop INTERFACE SECONDS [BUDGET] < FRAME
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <xdp/xsk.h>

#define BATCH 64
#define MAX_BATCH 1024
#define OPTION_MAX_TX_SKB_BUDGET 9

static _Alignas(4096) char memory[4096];

int main(int argc, char **argv)
{
	const struct xsk_socket_config config = {
		.tx_size = XSK_RING_PROD__DEFAULT_NUM_DESCS,
		.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
		.bind_flags = XDP_USE_NEED_WAKEUP,
	};
	uint32_t len = (uint32_t)fread(memory, 1, sizeof(memory), stdin), index = 0;
	uint32_t batch = argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 10) : BATCH;
	struct xsk_ring_cons completion;
	struct xsk_ring_prod fill, tx;
	struct xsk_socket *socket;
	struct xsk_umem *umem;
	time_t end;

	if (argc < 3 || batch > MAX_BATCH ||
	    xsk_umem__create(&umem, memory, sizeof(memory), &fill, &completion, NULL) ||
	    xsk_socket__create(&socket, argv[1], 0, umem, NULL, &tx, &config) ||
	    (argc > 3 && setsockopt(xsk_socket__fd(socket), SOL_XDP, OPTION_MAX_TX_SKB_BUDGET,
				    &batch, sizeof(batch)))) {
		perror("bare-loop INTERFACE SECONDS [BUDGET] < FRAME");
		return 1;
	}
	for (end = time(NULL) + strtol(argv[2], NULL, 10); time(NULL) <= end;) {
		if (xsk_ring_prod__reserve(&tx, batch, &index)) {
			for (uint32_t i = 0; i < batch; i++)
				xsk_ring_prod__tx_desc(&tx, index + i)->len = len;
			xsk_ring_prod__submit(&tx, batch);
		}
		sendto(xsk_socket__fd(socket), NULL, 0, MSG_DONTWAIT, NULL, 0);
		xsk_ring_cons__release(&completion,
				       xsk_ring_cons__peek(&completion, batch, &index));
	}
	return 0;
}
