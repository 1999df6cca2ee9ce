/* SPDX-License-Identifier: MIT */
#include "base/base.h"
#include "unit.h"

TEST(every_spelling_of_a_mac_is_the_same)
{
	const char *spellings[] = { "02:00:5e:0a:bc:01", "02-00-5E-0A-BC-01", "0200.5e0a.bc01",
				    "02.00.5e.0a.bc.01", "2:0:5e:a:bc:1",     "0200-5E0A-BC01" };
	char text[FASTPKT_MAC_TEXT_SIZE];
	struct fastpkt_mac mac;

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		assert_int_equal(fastpkt_mac_parse(spellings[i], &mac, NULL), 0);
		assert_string_equal(fastpkt_mac_format(&mac, text), spellings[0]);
	}
}

TEST(a_damaged_mac_is_refused)
{
	const char *wrong[] = { "",
				"02:00:5e:0a:bc",
				"02:00:5e:0a:bc:01:02",
				"02:00:5e:0a:bc:",
				"02:00:5e:0a:bc:0g",
				"0200.5e0a.bc0",
				"020:0:5e:0a:bc:01",
				"0x2:00:5e:0a:bc:01",
				"02 00 5e 0a bc 01" };
	struct fastpkt_mac mac;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(fastpkt_mac_parse(wrong[i], &mac, NULL), -EINVAL);
}

TEST(a_prefix_loses_its_host_bits)
{
	const struct {
		const char *typed, *network;
		uint32_t length;
	} cases[] = {
		{ "198.18.7.9", "198.18.7.9", 32 }, { "198.18.7.9/22", "198.18.4.0", 22 },
		{ "198.18.7.9/0", "0.0.0.0", 0 },   { "2001:2::ABCD/116", "2001:2::a000", 116 },
		{ "2001:2::1", "2001:2::1", 128 },
	};
	char text[FASTPKT_ADDRESS_TEXT_SIZE];
	struct fastpkt_prefix prefix;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(fastpkt_prefix_parse(cases[i].typed, &prefix, NULL), 0);
		assert_string_equal(fastpkt_address_format(&prefix.address, text),
				    cases[i].network);
		assert_int_equal(prefix.length, cases[i].length);
	}
}

TEST(a_damaged_prefix_is_refused)
{
	const char *wrong[] = { "",
				"/16",
				"198.18.0.0/",
				"198.18.0.0/33",
				"198.18.0.0/-1",
				"198.18/16",
				"2001:2::/129",
				"198.18.0.0/16/16",
				"198.18.0.0/4294967312" };
	struct fastpkt_prefix prefix;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(fastpkt_prefix_parse(wrong[i], &prefix, NULL), -EINVAL);
}

TEST(a_mistyped_address_is_not_taken_for_another)
{
	const char *wrong[] = { "198.19.2",
				"198.19.0.010",
				"3323133954",
				"198.19.0.2:40000",
				"198.19.0.2/24",
				"0xc6.19.0.2",
				"" };
	struct fastpkt_address address;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(fastpkt_address_resolve(wrong[i], 0, &address, NULL), -EINVAL);
	assert_int_equal(fastpkt_address_resolve("fe80::1%lo", 0, &address, NULL), 0);
	assert_int_equal(address.scope, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_spelling_of_a_mac_is_the_same),
		cmocka_unit_test(a_damaged_mac_is_refused),
		cmocka_unit_test(a_prefix_loses_its_host_bits),
		cmocka_unit_test(a_damaged_prefix_is_refused),
		cmocka_unit_test(a_mistyped_address_is_not_taken_for_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
