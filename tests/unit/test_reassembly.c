/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "capture/decode/wire.h"

#include <fastpkt/reassembly.h>

#define PROTOCOL 253

struct piece {
	uint32_t offset;
	uint32_t len;
	bool more;
	bool ipv6;
	bool cut;
	uint8_t salt; /* changes its bytes */
	uint8_t option_words;
	uint16_t id;
	uint16_t vlan;
	uint64_t time_ns;
};

static struct fastpkt_reassembler *reassembler;
static struct fastpkt_packet whole;

static uint8_t byte_at(uint32_t offset)
{
	return (uint8_t)(offset % 251);
}

static uint32_t write_ipv4(uint8_t *ip, const struct piece *piece)
{
	uint32_t header_len = IPV4_LEN + 4U * piece->option_words;

	ip[0] = (uint8_t)(0x40 | header_len / 4);
	store16(ip + IPV4_TOTAL_LEN, htobe16((uint16_t)(header_len + piece->len)));
	store16(ip + IPV4_ID, piece->id);
	store16(ip + IPV4_FRAGMENT,
		htobe16((uint16_t)(piece->offset / 8 | (piece->more ? IPV4_MORE_FRAGMENTS : 0))));
	ip[IPV4_PROTOCOL] = PROTOCOL;
	return header_len;
}

/* With a hop-by-hop header before the fragment header. */
static uint32_t write_ipv6(uint8_t *ip, const struct piece *piece)
{
	uint8_t *fragment = ip + IPV6_LEN + IPV6_EXTENSION_UNIT;

	ip[0] = 0x60;
	store16(ip + IPV6_PAYLOAD_LEN, htobe16((uint16_t)(16 + piece->len)));
	ip[IPV6_LEN] = NEXT_FRAGMENT;
	fragment[0] = PROTOCOL;
	store16(fragment + IPV6_FRAGMENT_OFFSET, htobe16((uint16_t)(piece->offset | piece->more)));
	store16(fragment + IPV6_FRAGMENT_ID, piece->id);
	return IPV6_LEN + 16;
}

static int add(struct piece piece)
{
	static uint8_t frame[2 * MAX_IP_LEN];
	struct fastpkt_packet packet = { .data = frame, .time_ns = piece.time_ns, .link_type = 1 };
	uint8_t *at = frame + ETHERNET_LEN + VLAN_TAG_LEN;
	struct fastpkt_decoded decoded;

	memset(frame, 0, 128);
	store16(frame + ETHERNET_TYPE, htobe16(TYPE_VLAN));
	store16(frame + ETHERNET_LEN, htobe16(piece.vlan));
	store16(at - 2, htobe16(piece.ipv6 ? TYPE_IPV6 : TYPE_IPV4));
	at += piece.ipv6 ? write_ipv6(at, &piece) : write_ipv4(at, &piece);
	for (uint32_t i = 0; i < piece.len; i++)
		*at++ = byte_at(piece.offset + i) ^ piece.salt;
	packet.len = (uint32_t)(at - frame);
	packet.caplen = packet.len - piece.cut;
	assert_int_equal(fastpkt_decode(&packet, &decoded), 0);
	return fastpkt_reassembler_add(reassembler, &packet, &decoded, &whole);
}

#define MIDDLE(from, count, ...)                                                                   \
	add((struct piece){ .offset = (from), .len = (count), .more = true, __VA_ARGS__ })
#define LAST(from, count, ...) add((struct piece){ .offset = (from), .len = (count), __VA_ARGS__ })

static struct fastpkt_reassembler_stats stats(void)
{
	struct fastpkt_reassembler_stats result = { .struct_size = sizeof(result) };

	assert_int_equal(fastpkt_reassembler_stats(reassembler, &result), 0);
	return result;
}

static void reopen(struct fastpkt_reassembler_options options)
{
	options.struct_size = sizeof(options);
	fastpkt_reassembler_close(reassembler);
	assert_int_equal(fastpkt_reassembler_open(&options, &reassembler, NULL), 0);
}

static void assert_whole(uint32_t len)
{
	struct fastpkt_decoded decoded;

	assert_int_equal(fastpkt_decode(&whole, &decoded), 0);
	assert_null(decoded.fragment);
	assert_int_equal(decoded.protocol, PROTOCOL);
	assert_int_equal(decoded.payload_caplen, len);
	assert_int_not_equal(fastpkt_check_ip_sum(&decoded), FASTPKT_SUM_BAD);
	for (uint32_t i = 0; i < len; i++)
		assert_int_equal(decoded.payload[i], byte_at(i));
}

TEST(fragments_come_together_in_any_order)
{
	uint64_t seed = 1;

	for (unsigned int round = 0; round < 200; round++) {
		uint32_t count = 2 + random_below(&seed, 30), offset = 0;
		struct piece pieces[32];

		for (uint32_t i = 0; i < count; i++) {
			bool more = i < count - 1;
			uint32_t len = (1 + random_below(&seed, 200)) * (more ? 8 : 1);

			pieces[i] = (struct piece){
				.offset = offset, .len = len, .more = more, .ipv6 = round % 2
			};
			offset += len;
		}
		while (count) {
			uint32_t pick = random_below(&seed, count--);

			assert_int_equal(add(pieces[pick]), count == 0);
			pieces[pick] = pieces[count];
		}
		assert_whole(offset);
	}
	assert_true(stats().completed == 200 && !stats().pending && !stats().pending_bytes);
}

TEST(the_largest_datagram_fits_the_least_memory)
{
	reopen((struct fastpkt_reassembler_options){ .max_bytes = FASTPKT_REASSEMBLY_MIN_BYTES });
	for (uint32_t offset = 0; offset < 65512; offset += 8)
		assert_int_equal(MIDDLE(offset, 8), 0);
	assert_int_equal(LAST(65512, 4), -EBADMSG);
	assert_int_equal(LAST(65512, 3), 1);
	assert_whole(65515);
	assert_int_equal(MIDDLE(0, 65512, .ipv6 = true), 0);
	assert_int_equal(LAST(65512, 15, .ipv6 = true), 1);
	assert_whole(65527);
	/* Here the first fragment's options make it too long. */
	assert_int_equal(MIDDLE(0, 65504, .option_words = 1), 0);
	assert_int_equal(LAST(65504, 11), -EILSEQ);
}

TEST(repeats_are_ignored)
{
	assert_int_equal(MIDDLE(0, 16), 0);
	assert_int_equal(MIDDLE(8, 8), 0);
	assert_int_equal(LAST(24, 3), 0);
	assert_int_equal(LAST(24, 3), 0);
	assert_int_equal(MIDDLE(16, 8), 1);
	assert_whole(27);
	assert_true(stats().duplicates == 2 && stats().fragments == 5);
}

TEST(a_conflict_discards_the_datagram)
{
	static const struct piece conflicts[] = {
		{ .offset = 8, .len = 16, .more = true, .salt = 1 },
		{ .offset = 16, .len = 16, .more = true },
		{ .offset = 48, .len = 8, .more = true },
		{ .offset = 40, .len = 4 },
		{ .offset = 40, .len = 6 },
		{ .offset = 24, .len = 8 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++) {
		assert_int_equal(MIDDLE(8, 16), 0);
		assert_int_equal(LAST(40, 5), 0);
		assert_int_equal(add(conflicts[i]), -EILSEQ);
		assert_true(stats().conflicting == i + 1 && !stats().pending);
	}
}

TEST(useless_fragments_are_refused)
{
	assert_int_equal(MIDDLE(0, 0), -EBADMSG);
	assert_int_equal(MIDDLE(0, 12), -EBADMSG);
	assert_int_equal(MIDDLE(0, 16, .cut = true), -ENODATA);
	assert_int_equal(LAST(0, 16, .ipv6 = true), 0);
	assert_true(stats().refused == 3 && stats().fragments == 3 && !stats().pending);
}

TEST(datagrams_are_kept_apart)
{
	assert_int_equal(MIDDLE(0, 8, .vlan = 1), 0);
	assert_int_equal(LAST(8, 8, .vlan = 2), 0);
	assert_int_equal(LAST(8, 8, .vlan = 1, .id = 1), 0);
	assert_int_equal(LAST(8, 8, .vlan = 1, .ipv6 = true), 0);
	/* The priority does not count. */
	assert_int_equal(LAST(8, 8, .vlan = 0xe001), 1);
}

TEST(time_is_the_packets)
{
	assert_int_equal(MIDDLE(0, 8), 0);
	assert_int_equal(LAST(8, 8, .time_ns = 30 * NS_PER_S), 1);
	assert_int_equal(MIDDLE(0, 8), 0);
	assert_int_equal(LAST(8, 8, .time_ns = 30 * NS_PER_S + 1), 0);
	assert_true(stats().timed_out == 1 && stats().pending == 1);
	/* A packet that is no fragment, and from a clock that was set back. */
	assert_int_equal(LAST(0, 8), 0);
	assert_true(stats().timed_out == 2 && !stats().pending);
}

TEST(a_stale_datagram_behind_a_younger_one_is_not_completed)
{
	assert_int_equal(MIDDLE(0, 8, .id = 1, .time_ns = 20 * NS_PER_S), 0);
	assert_int_equal(MIDDLE(0, 8), 0);
	assert_int_equal(LAST(8, 8, .time_ns = 40 * NS_PER_S), 0);
	assert_int_equal(stats().timed_out, 1);
}

TEST(a_flood_stays_within_both_limits)
{
	for (uint16_t id = 0; id < 3000; id++) {
		assert_int_equal(MIDDLE(id < 2000 ? 0 : 60000, 8, .id = id), 0);
		assert_true(stats().pending <= 1024 && stats().pending_bytes <= 4 << 20);
	}
	assert_int_equal(stats().evicted + stats().pending, 3000);
	reopen((struct fastpkt_reassembler_options){ .max_datagrams = 2 });
	for (uint16_t id = 0; id < 3; id++)
		assert_int_equal(MIDDLE(0, 8, .id = id), 0);
	assert_int_equal(LAST(8, 8, .id = 1), 1);
	assert_int_equal(LAST(8, 8, .id = 0), 0);
}

TEST(impossible_limits_are_refused)
{
	struct fastpkt_reassembler_options options = { .struct_size = sizeof(options),
						       .max_bytes = 1 };
	struct fastpkt_reassembler *other;
	struct fastpkt_error error;

	assert_int_equal(fastpkt_reassembler_open(&options, &other, &error), -EINVAL);
	assert_contains(error.message, "at least 256 KiB");
	options.max_bytes = 0;
	options.max_datagrams = UINT64_MAX;
	assert_int_equal(fastpkt_reassembler_open(&options, &other, &error), -EINVAL);
	assert_contains(error.message, "max_datagrams");
}

static int open_default(void **state)
{
	return fastpkt_reassembler_open(NULL, &reassembler, NULL);
}

static int close_it(void **state)
{
	fastpkt_reassembler_close(reassembler);
	return 0;
}

#define WITH_REASSEMBLER(test) cmocka_unit_test_setup_teardown(test, open_default, close_it)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_REASSEMBLER(fragments_come_together_in_any_order),
		WITH_REASSEMBLER(the_largest_datagram_fits_the_least_memory),
		WITH_REASSEMBLER(repeats_are_ignored),
		WITH_REASSEMBLER(a_conflict_discards_the_datagram),
		WITH_REASSEMBLER(useless_fragments_are_refused),
		WITH_REASSEMBLER(datagrams_are_kept_apart),
		WITH_REASSEMBLER(time_is_the_packets),
		WITH_REASSEMBLER(a_stale_datagram_behind_a_younger_one_is_not_completed),
		WITH_REASSEMBLER(a_flood_stays_within_both_limits),
		WITH_REASSEMBLER(impossible_limits_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
