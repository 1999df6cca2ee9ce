/* SPDX-License-Identifier: MIT */
/* The checksums behind the remarks of -v. */
#include "lower.h"

#include <arpa/inet.h>
#include <fastpkt/frame.h>

static uint16_t fold(uint32_t sum)
{
	sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)(sum + (sum >> 16));
}

/* The library's loop suits headers. Payloads go faster through vectors, which leave it the rest. */
static uint32_t sum_of(const uint8_t *bytes, uint32_t len)
{
	uint64_t sums __attribute__((vector_size(16))) = { 0 },
		      words __attribute__((vector_size(16)));
	uint64_t sum;

	for (; len >= sizeof(words); bytes += sizeof(words), len -= (uint32_t)sizeof(words)) {
		memcpy(&words, bytes, sizeof(words));
		sums += (words & UINT32_MAX) + (words >> 32);
	}
	sum = sums[0] + sums[1] + (uint16_t)~fastpkt_checksum(bytes, len);
	return ntohs(fold((uint32_t)fold((uint32_t)sum) + fold((uint32_t)(sum >> 32))));
}

uint16_t checksum_error(struct span bytes)
{
	return (uint16_t)~sum_of(bytes.data, bytes.captured);
}

uint16_t transport_checksum_error(const struct printing *printing, uint8_t protocol,
				  struct span segment)
{
	const struct ip_context *ip = &printing->ip;
	uint32_t sum = sum_of(segment.data, segment.captured) + protocol + fold(segment.len);

	for (unsigned int i = 0; i < (ip->version == 4 ? 4U : 16U); i += 2)
		sum += (uint32_t)load_be16(ip->source + i) + load_be16(ip->final_destination + i);
	return (uint16_t)~fold(sum);
}

uint16_t corrected_checksum(uint16_t stored, uint16_t error)
{
	return fold((uint32_t)stored + error);
}
