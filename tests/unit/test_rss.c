/* SPDX-License-Identifier: MIT */
#include "base/base.h"
#include "unit.h"

#include <stdio.h>

#define IPV4 "198.19.0.2"
#define IPV6 "2001:2:0:1::2"
#define MAX_QUEUES 64
#define ADDRESSES                                                                                  \
	"UDP over IPV4 flows use these fields for computing Hash flow key:\nIP SA\nIP DA\n"
#define PORTS ADDRESSES "L4 bytes 0 & 1 [TCP/UDP src port]\nL4 bytes 2 & 3 [TCP/UDP dst port]\n"

/* A receiver, and a model of it that shares only fastpkt_toeplitz() with the library's. */
struct receiver {
	uint8_t key[40];
	uint32_t table[512];
	uint32_t table_size;
};

/* The RSS verification suite of Microsoft's documentation and Intel's 82599 datasheet. */
static const struct receiver published = {
	.key = { 0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
		 0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
		 0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa }
};

static const struct {
	const char *source, *destination;
	uint16_t ports[2];
	uint32_t hash, hash_with_ports;
} vectors[] = {
	{ "66.9.149.187", "161.142.100.80", { 2794, 1766 }, 0x323e8fc2, 0x51ccc178 },
	{ "199.92.111.2", "65.69.140.83", { 14230, 4739 }, 0xd718262a, 0xc626b0ea },
	{ "24.19.198.95", "12.22.207.184", { 12898, 38024 }, 0xd2d0a5de, 0x5c2b394a },
	{ "38.27.205.30", "209.142.163.6", { 48228, 2217 }, 0x82989176, 0xafc7327f },
	{ "153.39.163.191", "202.188.127.2", { 44251, 1303 }, 0x5d1809c5, 0x10e828a2 },
	{ "3ffe:2501:200:1fff::7", "3ffe:2501:200:3::1", { 2794, 1766 }, 0x2cc18cd5, 0x40207d3d },
	{ "3ffe:501:8::260:97ff:fe40:efab", "ff02::1", { 14230, 4739 }, 0x0f0c461c, 0xdde51bbf },
	{ "3ffe:1900:4545:3:200:f8ff:fe21:67cf",
	  "fe80::200:f8ff:fe21:67cf",
	  { 44251, 38024 },
	  0x4b61e985,
	  0x02d1feef },
};

static char text[16384];

static char *describe(const struct receiver *receiver, const char *before, const char *line_end,
		      const char *after)
{
	FILE *file = fmemopen(text, sizeof(text), "w");

	fprintf(file, "%sRX flow hash indirection table for eth1 with 4 RX ring(s):", before);
	for (uint32_t i = 0; i < receiver->table_size; i++) {
		if (i % 8 == 0)
			fprintf(file, "%s%5u: ", line_end, i);
		fprintf(file, " %5u", receiver->table[i]);
	}
	fprintf(file, "%sRSS hash key:%s", line_end, line_end);
	for (size_t i = 0; i < sizeof(receiver->key); i++)
		fprintf(file, "%s%02x", i ? ":" : "", receiver->key[i]);
	fprintf(file, "%s%s", line_end, after);
	fclose(file);
	return text;
}

static struct fastpkt_rss *parse(const char *settings)
{
	struct fastpkt_error error;
	struct fastpkt_rss *rss;

	if (fastpkt_rss_parse(settings, strlen(settings), &rss, &error))
		fail_msg("%s", error.message);
	return rss;
}

/* Each entry is a queue of its own, so that a queue shows nine bits of the hash. */
static struct receiver revealing(void)
{
	struct receiver receiver = published;

	for (; receiver.table_size < 512; receiver.table_size++)
		receiver.table[receiver.table_size] = receiver.table_size;
	return receiver;
}

static struct receiver random_receiver(uint64_t *seed, const char *weights)
{
	struct receiver receiver = { .table_size = 128 };

	for (size_t i = 0; i < sizeof(receiver.key); i++)
		receiver.key[i] = (uint8_t)random_below(seed, 256);
	for (size_t i = 0; i < receiver.table_size; i++)
		receiver.table[i] =
			(uint32_t)(weights[i * strlen(weights) / receiver.table_size] - '0');
	return receiver;
}

static void assert_published_queues(const char *settings)
{
	struct fastpkt_rss *rss = parse(settings);

	for (size_t i = 0; i < ARRAY_SIZE(vectors); i++) {
		struct fastpkt_address from = flow_to(vectors[i].source).destination;
		struct fastpkt_address to = flow_to(vectors[i].destination).destination;

		assert_int_equal(fastpkt_rss_queue(rss, &from, &to, NULL), vectors[i].hash % 512);
		assert_int_equal(fastpkt_rss_queue(rss, &from, &to, vectors[i].ports),
				 vectors[i].hash_with_ports % 512);
	}
	fastpkt_rss_close(rss);
}

TEST(the_hash_gives_the_published_values)
{
	for (size_t i = 0; i < ARRAY_SIZE(vectors); i++) {
		size_t len = strchr(vectors[i].source, ':') ? 16 : 4;
		uint16_t ports[] = { htobe16(vectors[i].ports[0]), htobe16(vectors[i].ports[1]) };
		uint8_t input[36];

		memcpy(input, flow_to(vectors[i].source).destination.bytes, len);
		memcpy(input + len, flow_to(vectors[i].destination).destination.bytes, len);
		memcpy(input + 2 * len, ports, sizeof(ports));
		assert_int_equal(fastpkt_toeplitz(published.key, input, 2 * len), vectors[i].hash);
		assert_int_equal(fastpkt_toeplitz(published.key, input, 2 * len + 4),
				 vectors[i].hash_with_ports);
	}
}

TEST(settings_read_the_same_however_they_were_saved)
{
	const char *functions =
		"RSS hash function:\n    toeplitz: on\n    xor: off\n    crc32: off\n"
		"RSS input transformation:\n    symmetric-xor: off\n";
	struct receiver receiver = revealing();
	char *key;

	assert_published_queues(describe(&receiver, "", "\n", ""));
	assert_published_queues(describe(&receiver, "", "\n", functions));
	assert_published_queues(describe(&receiver, "\xef\xbb\xbf", "\r\n",
					 "RSS hash function:\r\n"
					 "    Operation not supported\r\n"));
	assert_published_queues(describe(&receiver, "\033[32mroot@db:~#\033[0m ethtool -x eth1\n",
					 " \xc2\xa0\r\r\n\t", "root@db:~# \n"));
	assert_published_queues(describe(&receiver, "$ sudo ethtool -x eth1\r", "\r", "$"));

	assert_published_queues(describe(
		&receiver, "", "\033[0m\n\033[1;32m",
		"RSS hash function:\n toeplitz: on\nFeatures for eth1:\nrx-checksumming: on\n"));

	/* Broken at a terminal's edge, in the middle of a byte. */
	key = strstr(describe(&receiver, "", "\n", functions), "6d:5a") + 79;
	memmove(key + 1, key, strlen(key) + 1);
	*key = '\n';
	assert_published_queues(text);
}

static void assert_refused(const char *settings, size_t len, const char *message)
{
	struct fastpkt_error error;
	struct fastpkt_rss *rss;

	assert_int_equal(fastpkt_rss_parse(settings, len ? len : strlen(settings), &rss, &error),
			 -EINVAL);
	assert_contains(error.message, message);
}

TEST(settings_that_cannot_be_trusted_are_refused_with_the_cause)
{
	struct receiver receiver = revealing();

	assert_refused("[{\"ifname\":\"eth1\"}]", 0, "no indirection table");
	assert_refused("\xff\xfeR\0X\0", 6, "UTF-16");
	assert_refused("", FASTPKT_MAX_RSS_TEXT + 1, "too long");
	assert_refused("0: 0 1\r\n4: 0 1\r\n", 0, "line 2 starts at entry 4 of the table, where 2");
	assert_refused("0: 0 1 0\n", 0, "3 entries");
	assert_refused("0: 65536\n", 0, "beyond");
	assert_refused("0: 0 1\nRSS hash key:\nOperation not supported\n", 0, "no hash key");
	assert_refused("0: 0 1\nRSS hash key:\n6d:5a:56\n", 0, "6 digits");
	assert_refused(describe(&receiver, "", "\n", "    0: 0 1\n"), 0, "second table");
	assert_refused(
		describe(&receiver, "", "\n", "RSS hash function:\n toeplitz: off\n xor: on\n"), 0,
		"hfunc toeplitz");
}

TEST(damaged_settings_are_read_or_refused_but_never_overrun)
{
	struct receiver receiver = revealing();
	unsigned int refused = 0;
	uint64_t seed = 5;

	for (int round = 0; round < 500; round++) {
		size_t len =
			strlen(describe(&receiver, "", "\n", PORTS)) - random_below(&seed, 300);
		/* NOLINTNEXTLINE(bugprone-not-null-terminated-result): it must need no NUL */
		char *exact = memcpy(malloc(len), text, len);
		struct fastpkt_rss *rss;

		exact[random_below(&seed, (uint32_t)len)] = (char)random_below(&seed, 256);
		refused += fastpkt_rss_parse(exact, len, &rss, NULL) == -EINVAL;
		fastpkt_rss_close(rss);
		free(exact);
	}
	assert_in_range(refused, 100, 499);
}

TEST(the_symmetric_transformations_are_the_kernels)
{
	const char *names[] = { "RSS input transformation:\n symmetric-xor: on\n",
				"RSS input transformation:\n symmetric-or-xor: on\n" };
	/* 12.0.0.1 and 10.0.0.3, ports 5 and 6: XOR twice, or OR and then XOR. */
	const uint8_t inputs[][12] = { { 6, 0, 0, 2, 6, 0, 0, 2, 0, 3, 0, 3 },
				       { 14, 0, 0, 3, 6, 0, 0, 2, 0, 7, 0, 3 } };
	struct fastpkt_address a = flow_to("12.0.0.1").destination,
			       b = flow_to("10.0.0.3").destination;
	struct receiver receiver = revealing();

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct fastpkt_rss *rss = parse(describe(&receiver, "", "\n", names[i]));
		uint32_t queue = fastpkt_toeplitz(receiver.key, inputs[i], 12) % 512;

		assert_int_equal(fastpkt_rss_queue(rss, &a, &b, (uint16_t[]){ 5, 6 }), queue);
		assert_int_equal(fastpkt_rss_queue(rss, &b, &a, (uint16_t[]){ 6, 5 }), queue);
		fastpkt_rss_close(rss);
	}
}

struct load {
	uint32_t of[MAX_QUEUES];
};

/* Addresses and ports stand in a frame just as the hash takes them. */
static struct load load_of(const struct receiver *receiver, const struct fastpkt_flow *flow,
			   bool hashes_ports, uint32_t frames)
{
	struct fastpkt_builder *builder = builder_of(flow);
	bool ipv6 = flow->destination.version == 6;
	size_t len = (ipv6 ? 32U : 8U) + (hashes_ports ? 4U : 0U);
	struct load load = { 0 };
	uint8_t bytes[128];

	while (frames--) {
		fastpkt_builder_build(builder, &(struct fastpkt_frame){ bytes, sizeof(bytes) }, 1);
		assert_true(ipv6 || !fastpkt_checksum(bytes + 14, 20));
		load.of[receiver->table[fastpkt_toeplitz(receiver->key, bytes + (ipv6 ? 22 : 26),
							 len) %
					receiver->table_size]]++;
	}
	fastpkt_builder_close(builder);
	return load;
}

TEST(the_default_sources_give_each_queue_its_share)
{
	uint64_t seed = 6;

	for (int round = 0; round < 12; round++) {
		struct receiver receiver = random_receiver(&seed, round % 2 ? "01234567" : "0123");
		struct fastpkt_flow flow = flow_to(round % 3 ? IPV4 : IPV6);
		struct load load = load_of(&receiver, &flow, round >= 6, 65536);
		uint32_t queues = round % 2 ? 8 : 4;

		for (uint32_t queue = 0; queue < queues; queue++)
			assert_in_range(load.of[queue] * queues, 65536 * 98 / 100,
					65536 * 102 / 100);
	}
}

TEST(a_model_evens_out_a_weighted_table_whether_or_not_ports_are_hashed)
{
	const char *fields[] = { ADDRESSES, PORTS, "" };
	uint64_t seed = 7;

	for (uint32_t round = 0; round < 60; round++) {
		struct receiver receiver = random_receiver(&seed, "01133333");
		struct fastpkt_rss *rss = parse(describe(&receiver, "", "\n", fields[round % 3]));
		struct fastpkt_flow flow = flow_to(round % 5 ? IPV4 : IPV6);

		flow.rss = rss;
		flow.skip = random_below(&seed, 100000);
		flow.stream_id = round % 2;
		flow.destination_ports =
			(struct fastpkt_udp_ports){ 5000, round % 4 ? 5000 : 5009 };
		for (uint32_t hashes_ports = 0; hashes_ports < 2; hashes_ports++) {
			struct load load = load_of(&receiver, &flow, hashes_ports, 3000);

			if (round % 3 == hashes_ports || round % 3 == 2)
				assert_memory_equal(load.of, ((uint32_t[]){ 1000, 1000, 0, 1000 }),
						    16);
		}
		fastpkt_rss_close(rss);
	}
}

TEST(target_queues_are_the_only_ones_hit)
{
	uint64_t seed = 8;
	struct receiver receiver = random_receiver(&seed, "01234567");
	struct fastpkt_rss *rss = parse(describe(&receiver, "", "\n", ""));
	struct fastpkt_flow flow = flow_to(IPV4);

	flow.rss = rss;
	flow.target_queues = (uint32_t[]){ 6, 1, 6 };
	flow.target_queue_count = 3;
	for (flow.protocol = 0; flow.protocol <= FASTPKT_PROTOCOL_ICMP; flow.protocol++) {
		struct load load = load_of(&receiver, &flow, !flow.protocol, 20000);

		assert_int_equal(load.of[1], 10000);
		assert_int_equal(load.of[6], 10000);
	}
	fastpkt_rss_close(rss);
}

TEST(a_spread_that_cannot_be_had_is_refused)
{
	const struct {
		struct fastpkt_flow flow;
		const char *fields, *message;
	} cases[] = {
		{ { .target_queues = (uint32_t[]){ 2 }, .target_queue_count = 1 },
		  "",
		  "nothing to queue 2" },
		{ { .sources = { { { 198, 18 }, 4, 0 }, 32 } }, ADDRESSES, "widen their prefix" },
		{ { .source_ports = { 1, 9 } }, "", "ethtool -n IFACE rx-flow-hash udp4" },
		{ { 0 }, "UDP over IPV4 flows use these fields:\nNone\n", "udp4 sdfn" },
	};
	uint64_t seed = 9;
	struct receiver receiver = random_receiver(&seed, "013");

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct fastpkt_rss *rss = parse(describe(&receiver, "", "\n", cases[i].fields));
		struct fastpkt_flow flow = cases[i].flow;
		struct fastpkt_builder *builder;
		struct fastpkt_error error;

		flow.struct_size = sizeof(flow);
		flow.destination = flow_to(IPV4).destination;
		flow.rss = rss;
		assert_int_equal(fastpkt_builder_open(&flow, &builder, &error), -EINVAL);
		assert_contains(error.message, cases[i].message);
		fastpkt_rss_close(rss);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_hash_gives_the_published_values),
		cmocka_unit_test(settings_read_the_same_however_they_were_saved),
		cmocka_unit_test(settings_that_cannot_be_trusted_are_refused_with_the_cause),
		cmocka_unit_test(damaged_settings_are_read_or_refused_but_never_overrun),
		cmocka_unit_test(the_symmetric_transformations_are_the_kernels),
		cmocka_unit_test(the_default_sources_give_each_queue_its_share),
		cmocka_unit_test(
			a_model_evens_out_a_weighted_table_whether_or_not_ports_are_hashed),
		cmocka_unit_test(target_queues_are_the_only_ones_hit),
		cmocka_unit_test(a_spread_that_cannot_be_had_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
