/* SPDX-License-Identifier: MIT */
#include "../protocols.h"

print_fn *printer_of_udp_ports(uint16_t source, uint16_t destination)
{
	return NULL;
}

print_fn *printer_of_tcp_ports(uint16_t source, uint16_t destination)
{
	return NULL;
}
