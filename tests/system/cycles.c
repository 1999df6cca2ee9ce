/* SPDX-License-Identifier: MIT */
/*
 * cycles INTERFACE COUNT: opens and closes a port that often. After the first time and after the
 * last, it prints how many descriptors and mappings it has, and how many BPF programs, maps and
 * links of the library's the kernel holds.
 */
#include "helper.h"

#include <unistd.h>

static void print_holdings(void)
{
	char command[512];

	/* The kernel frees BPF objects a little after their last close. */
	snprintf(
		command, sizeof(command),
		"sleep 1; echo $(ls /proc/%d/fd | wc -l) $(wc -l </proc/%d/maps) "
		"$(bpftool prog | grep -c fastpkt_) $(bpftool map | grep -cE ' name (sockets|steer_)') "
		"$(bpftool link | grep -c xdp)",
		getpid(), getpid());
	/* NOLINTNEXTLINE(cert-env33-c): the command holds nothing from outside */
	REQUIRE(!system(command), command);
}

int main(int argc, char **argv)
{
	struct fastpkt_port_options options = { sizeof(options), argv[1],
						.rx_ring_size = FASTPKT_MIN_RING_SIZE,
						.tx_buffers = FASTPKT_MIN_RING_SIZE };
	long count = strtol(argv[2], NULL, 10);

	for (long i = 1; i <= count; i++) {
		struct fastpkt_error error;
		struct fastpkt_port *port;

		options.role = (uint32_t)(i % (FASTPKT_ROLE_COUNT + 1));
		REQUIRE(!fastpkt_port_open(&options, &port, &error), error.message);
		fastpkt_port_close(port);
		if (i == FASTPKT_ROLE_COUNT + 1 || i == count)
			print_holdings();
	}
	return 0;
}
