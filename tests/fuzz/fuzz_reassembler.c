/* SPDX-License-Identifier: MIT */
/*
 * An input is a list of steps. Most describe a fragment whose bytes follow from their offsets, so
 * that a finished datagram can be checked; the others hold a raw IP packet.
 */
#undef NDEBUG
#include "capture/decode/wire.h"

#include <assert.h>
#include <fastpkt/reassembly.h>

#define MAX_DATAGRAMS 6
#define TIMEOUT_NS 100
#define EXPERIMENTAL_PROTOCOL 253
#define PATTERN_PERIOD 251

enum {
	STEP_FLAGS,
	STEP_TIME,
	STEP_OFFSET,
	STEP_LEN = 4,
	STEP_SIZE = 6
};
enum {
	ID_MASK = 7,
	IS_IPV6 = 8,
	HAS_MORE = 16,
	HAS_OPTIONS = 32,
	IS_CUT = 64,
	IS_RAW = 128
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint8_t *pattern_at(uint32_t offset)
{
	static uint8_t pattern[PATTERN_PERIOD + MAX_IP_LEN + 1];

	if (!pattern[1])
		for (size_t i = 0; i < sizeof(pattern); i++)
			pattern[i] = (uint8_t)(i % PATTERN_PERIOD);
	return pattern + offset % PATTERN_PERIOD;
}

static uint32_t write_ipv4(uint8_t *ip, uint8_t flags, uint16_t offset, uint32_t len)
{
	uint32_t header_len = IPV4_LEN + (flags & HAS_OPTIONS ? 8 : 0);

	ip[0] = (uint8_t)(0x40 | header_len / 4);
	store16(ip + IPV4_TOTAL_LEN, htobe16((uint16_t)(header_len + len)));
	ip[IPV4_ID] = flags & ID_MASK;
	store16(ip + IPV4_FRAGMENT,
		htobe16((uint16_t)(offset / 8 | (flags & HAS_MORE ? IPV4_MORE_FRAGMENTS : 0))));
	ip[IPV4_PROTOCOL] = EXPERIMENTAL_PROTOCOL;
	return header_len;
}

static uint32_t write_ipv6(uint8_t *ip, uint8_t flags, uint16_t offset, uint32_t len)
{
	uint32_t at = IPV6_LEN + (flags & HAS_OPTIONS ? IPV6_EXTENSION_UNIT : 0);

	ip[0] = 0x60;
	store16(ip + IPV6_PAYLOAD_LEN,
		htobe16((uint16_t)(at - IPV6_LEN + IPV6_FRAGMENT_LEN + len)));
	ip[flags & HAS_OPTIONS ? IPV6_LEN : IPV6_NEXT_HEADER] = NEXT_FRAGMENT;
	ip[at] = EXPERIMENTAL_PROTOCOL;
	store16(ip + at + IPV6_FRAGMENT_OFFSET, htobe16((uint16_t)(offset | !!(flags & HAS_MORE))));
	ip[at + IPV6_FRAGMENT_ID] = flags & ID_MASK;
	return at + IPV6_FRAGMENT_LEN;
}

static void build(const uint8_t *step, struct fastpkt_packet *packet)
{
	enum {
		MAX_HEADER_LEN = IPV6_LEN + IPV6_EXTENSION_UNIT + IPV6_FRAGMENT_LEN
	};
	static uint8_t ip[MAX_HEADER_LEN + MAX_IP_LEN];
	uint16_t offset = load_be16(step + STEP_OFFSET) & IPV6_OFFSET_MASK;
	uint32_t len = load_be16(step + STEP_LEN), header_len;
	uint8_t flags = step[STEP_FLAGS];

	memset(ip, 0, MAX_HEADER_LEN);
	header_len = (flags & IS_IPV6 ? write_ipv6 : write_ipv4)(ip, flags, offset, len);
	memcpy(ip + header_len, pattern_at(offset), len);
	packet->data = ip;
	packet->len = header_len + len;
	packet->caplen = packet->len - !!(flags & IS_CUT);
}

static void check_whole(const struct fastpkt_packet *whole, bool patterned)
{
	struct fastpkt_decoded decoded;
	int status = fastpkt_decode(whole, &decoded);

	assert(decoded.network && whole->len <= IPV6_LEN + MAX_IP_LEN);
	assert(fastpkt_check_ip_sum(&decoded) != FASTPKT_SUM_BAD);
	if (!patterned)
		return;
	assert(!status && !decoded.fragment && decoded.protocol == EXPERIMENTAL_PROTOCOL);
	assert(decoded.payload + decoded.payload_len == whole->data + whole->len);
	assert(memcmp(decoded.payload, pattern_at(0), decoded.payload_len) == 0);
}

static void add(struct fastpkt_reassembler *reassembler, const struct fastpkt_packet *packet,
		bool patterned)
{
	struct fastpkt_reassembler_stats stats = { .struct_size = sizeof(stats) };
	struct fastpkt_decoded decoded;
	struct fastpkt_packet whole;

	fastpkt_decode(packet, &decoded);
	if (fastpkt_reassembler_add(reassembler, packet, &decoded, &whole) == 1)
		check_whole(&whole, patterned);
	fastpkt_reassembler_stats(reassembler, &stats);
	assert(stats.pending <= MAX_DATAGRAMS);
	assert(stats.pending_bytes <= FASTPKT_REASSEMBLY_MIN_BYTES);
	assert(!stats.pending == !stats.pending_bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fastpkt_reassembler_options options = {
		.struct_size = sizeof(options),
		.max_bytes = FASTPKT_REASSEMBLY_MIN_BYTES,
		.max_datagrams = MAX_DATAGRAMS,
		.timeout_ns = TIMEOUT_NS,
	};
	struct fastpkt_packet packet = { .link_type = FASTPKT_LINK_RAW };
	struct fastpkt_reassembler *reassembler;
	const uint8_t *end = data + size;
	bool patterned = true;

	if (fastpkt_reassembler_open(&options, &reassembler, NULL))
		return 0;
	while (end - data >= STEP_SIZE) {
		const uint8_t *step = data;

		data += STEP_SIZE;
		packet.time_ns = step[STEP_TIME];
		if (step[STEP_FLAGS] & IS_RAW) {
			packet.data = data;
			packet.caplen = packet.len =
				(uint32_t)MIN(load_be16(step + STEP_LEN), end - data);
			data += packet.len;
			patterned = false;
		} else {
			build(step, &packet);
		}
		add(reassembler, &packet, patterned);
	}
	fastpkt_reassembler_close(reassembler);
	return 0;
}
