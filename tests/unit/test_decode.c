/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "base/base.h"

#include <fastpkt/decode.h>

#define MACS "020000000002 020000000001 "
#define ENDS "c6130001 c6130002 "
#define ENDS6 "20010002000000000000000000000001 20010002000000000000000000000002 "
#define IPV4(len, fragment, protocol) "4510" len "0007" fragment "40" protocol "0000" ENDS
#define IPV6(len, next) "62a00000" len next "3f" ENDS6
#define UDP "1234 5678 000a 0000 abcd "
#define TCP "1234 5678 00000001 00000002 6012 0200 0000 0000 020405b4 "
#define UDP4 IPV4("001e", "4000", "11") UDP
#define UDP6 IPV6("000a", "11") UDP
#define DNS(questions, answers) "0102 8180" questions answers "0000 0000 "
#define QUESTION "01 61 02 6263 00 0001 0001 "

struct sample {
	uint8_t bytes[1024];
	struct fastpkt_packet packet;
	struct fastpkt_decoded decoded;
	struct fastpkt_dns dns;
};

static void fill(struct sample *sample, uint32_t link_type, const char *hex)
{
	uint32_t len = 0;

	for (; *(hex += strspn(hex, " ")); hex += 2)
		sample->bytes[len++] = (uint8_t)strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
	sample->packet = (struct fastpkt_packet){
		.data = sample->bytes, .caplen = len, .len = len, .link_type = link_type
	};
}

static int decode(struct sample *sample, uint32_t link_type, const char *hex)
{
	fill(sample, link_type, hex);
	memset(&sample->decoded, 0xff, sizeof(sample->decoded));
	return fastpkt_decode(&sample->packet, &sample->decoded);
}

static int decode_ip(struct sample *sample, const char *hex)
{
	return decode(sample, FASTPKT_LINK_RAW, hex);
}

static void assert_udp(const struct fastpkt_decoded *decoded)
{
	assert_int_equal(decoded->transport_layer, FASTPKT_LAYER_UDP);
	assert_int_equal(decoded->source_port, 0x1234);
	assert_int_equal(decoded->destination_port, 0x5678);
	assert_int_equal(decoded->payload_len, 2);
	assert_memory_equal(decoded->payload, "\xab\xcd", 2);
}

TEST(every_link_type_leads_to_udp)
{
	static const struct {
		uint32_t link_type;
		const char *hex;
	} cases[] = {
		{ 1, MACS "0800" UDP4 "000000" },
		{ 1, MACS "86dd" UDP6 "000000" },
		{ 1, MACS "0026 aaaa03 000000 0800" UDP4 },
		{ 113, "0004 0001 0006 0200000000010000 0800" UDP4 },
		{ 276, "86dd 0000 00000002 0001 00 06 0200000000010000" UDP6 },
		{ 0, "02000000" UDP4 },
		{ 0, "0000001c" UDP6 },
		{ 108, "00000018" UDP6 },
		{ 12, UDP6 },
		{ 14, UDP4 },
		{ 101, UDP6 },
		{ 228, UDP4 },
		{ 229, UDP6 },
	};
	struct sample sample;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(decode(&sample, cases[i].link_type, cases[i].hex), 0);
		assert_udp(&sample.decoded);
	}
	assert_int_equal(decode(&sample, 105, UDP4), -EPROTONOSUPPORT);
	assert_string_equal(fastpkt_link_type_name(105), "IEEE802_11");
	assert_null(fastpkt_link_type_name(UINT32_MAX));
}

TEST(fields_point_into_the_packet)
{
	struct sample sample;
	const struct fastpkt_decoded *tcp = &sample.decoded;
	struct fastpkt_walk walk;

	assert_int_equal(
		decode(&sample, 1, MACS "88a8 a005 8100 0000 0800" IPV4("002c", "0000", "06") TCP),
		0);
	assert_int_equal(tcp->vlan_count, 2);
	assert_int_equal(FASTPKT_VLAN_ID(tcp->vlans[0]), 5);
	assert_int_equal(FASTPKT_VLAN_PRIORITY(tcp->vlans[0]), 5);
	assert_ptr_equal(tcp->source_mac, sample.bytes + 6);
	assert_ptr_equal(tcp->destination, sample.bytes + 38);
	assert_ptr_equal(tcp->payload, sample.bytes + 66);
	assert_true(tcp->hop_limit == 64 && tcp->traffic_class == 0x10 && tcp->fragment_id == 7);
	assert_true(tcp->tcp_sequence == 1 && tcp->tcp_acknowledgement == 2);
	assert_true(tcp->tcp_flags == 0x12 && tcp->tcp_window == 512);
	assert_true(!tcp->fragment && !tcp->reserved[sizeof(tcp->reserved) - 1]);
	fastpkt_walk_tcp(tcp, &walk);
	assert_int_equal(fastpkt_walk_next(&walk), 1);
	assert_true(walk.kind == 2 && walk.len == 2 && walk.data[1] == 0xb4);
	assert_int_equal(fastpkt_walk_next(&walk), 0);
}

#define CHAIN                                                                                      \
	IPV6("002e", "00")                                                                         \
	"2c00 010400000000 3300 0000 00000009 1101 0000 0000000100000001"                          \
	"1234 5678 000a 0000 abcd 0000000000000000"

TEST(extension_headers_are_walked)
{
	static const uint32_t kinds[] = { 0, 44, 51 };
	struct fastpkt_walk walk;
	struct sample sample;

	assert_int_equal(decode_ip(&sample, CHAIN), 0);
	assert_udp(&sample.decoded);
	assert_int_equal(sample.decoded.traffic_class, 0x2a);
	assert_null(sample.decoded.fragment);
	fastpkt_walk_ip(&sample.decoded, &walk);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		assert_int_equal(fastpkt_walk_next(&walk), 1);
		assert_int_equal(walk.kind, kinds[i]);
	}
	assert_int_equal(fastpkt_walk_next(&walk), 0);
}

TEST(cut_and_short_packets_are_told_apart)
{
	struct sample sample;
	uint32_t len;

	fill(&sample, 1, MACS "8100 0001 86dd" IPV6("0020", "3c") "0600 010400000000" TCP);
	len = sample.packet.len;
	for (uint32_t caplen = 0; caplen < len; caplen++) {
		sample.packet.caplen = sample.packet.len = caplen;
		assert_int_equal(fastpkt_decode(&sample.packet, &sample.decoded), -EBADMSG);
		assert_int_equal(sample.decoded.cut_layer, 0);
		sample.packet.len = len;
		assert_int_equal(fastpkt_decode(&sample.packet, &sample.decoded), -ENODATA);
		assert_int_equal(sample.decoded.cut_layer, caplen < 14	 ? FASTPKT_LAYER_LINK
							   : caplen < 18 ? FASTPKT_LAYER_VLAN
							   : caplen < 66 ? FASTPKT_LAYER_IPV6
									 : FASTPKT_LAYER_TCP);
		assert_int_equal(sample.decoded.has_ports, caplen >= 70);
	}
}

#define TAGS "8100 0001 8100 0001 8100 0001"

TEST(malformed_headers_are_named)
{
	static const char *const cases[][3] = {
		{ "vlan", "more than 8", MACS TAGS TAGS TAGS "0800" UDP4 },
		{ "arp", "address length", MACS "0806 0001 0800 01 01 0001 01020304" },
		{ "ipv4", "version", MACS "0800" UDP6 },
		{ "ipv4", "below 20", MACS "0800 4400001e 00000000 40110000" ENDS UDP },
		{ "ipv4", "below the header", MACS "0800" IPV4("0013", "0000", "11") UDP },
		{ "ipv4", "beyond the frame", MACS "0800" IPV4("001f", "0000", "11") UDP },
		{ "ipv4", "option", MACS "0800 46000022 00000000 40110000" ENDS "07050000" UDP },
		{ "ipv6", "beyond the frame", MACS "86dd" IPV6("000b", "11") UDP },
		{ "ipv6", "inside a fragment",
		  MACS "86dd" IPV6("0010", "2c") "2c00000100000001 1100000100000001" },
		{ "udp", "below 8", MACS "0800" IPV4("001c", "0000", "11") "0001000200000000" },
		{ "udp", "beyond", MACS "0800" IPV4("001d", "0000", "11") UDP },
		{ "tcp", "below 20", MACS "0800" IPV4("0028", "0000", "06") ENDS6 },
		{ "icmp", "ends inside", MACS "0800" IPV4("0018", "0000", "01") UDP },
	};
	struct sample sample;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(decode(&sample, 1, cases[i][2]), -EBADMSG);
		assert_string_equal(fastpkt_layer_name(sample.decoded.malformed_layer),
				    cases[i][0]);
		assert_contains(sample.decoded.problem, cases[i][1]);
	}
}

TEST(a_zero_length_means_the_whole_frame)
{
	static const char *const cases[] = {
		IPV4("0000", "0000", "06") TCP,
		IPV6("0000", "06") TCP,
		IPV6("0000", "00") "1100 c20400020000 1234 5678 0000 0000",
	};
	struct sample sample;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		fill(&sample, FASTPKT_LINK_RAW, cases[i]);
		sample.packet.len += 100000;
		assert_int_equal(fastpkt_decode(&sample.packet, &sample.decoded), 0);
		assert_int_equal(sample.decoded.payload_len, 100000);
		assert_int_equal(sample.decoded.payload_caplen, 0);
	}
}

TEST(only_a_first_fragment_has_ports)
{
	struct sample sample;

	assert_int_equal(decode_ip(&sample, IPV4("001c", "2000", "06") TCP), 0);
	assert_true(sample.decoded.has_ports && !sample.decoded.transport);
	assert_int_equal(decode_ip(&sample, IPV4("001e", "0003", "11") UDP), 0);
	assert_true(!sample.decoded.has_ports && !sample.decoded.more_fragments);
	assert_true(sample.decoded.fragment_offset == 24 && sample.decoded.fragment_len == 10);
}

static enum fastpkt_sum_verdict transport_sum(const char *hex)
{
	struct sample sample;

	decode_ip(&sample, hex);
	return fastpkt_check_transport_sum(&sample.decoded);
}

#define SUMMED(sum) "1234 5678 000a" sum "abcd"

TEST(checksums_get_a_verdict)
{
	struct sample sample;

	/* The pseudo-header adds up to 8c45, and the datagram to 1484. */
	assert_int_equal(transport_sum(IPV4("001e", "0000", "11") SUMMED("5f36")),
			 FASTPKT_SUM_GOOD);
	assert_int_equal(transport_sum(IPV4("001e", "0000", "11") SUMMED("5f37")), FASTPKT_SUM_BAD);
	assert_int_equal(transport_sum(IPV4("001e", "0000", "11") SUMMED("8c45")),
			 FASTPKT_SUM_OFFLOADED);
	assert_int_equal(transport_sum(IPV4("001e", "2000", "11") SUMMED("5f36")),
			 FASTPKT_SUM_UNCHECKED);
	assert_int_equal(transport_sum("47000026 00000000 40110000 c6130001 c6130009"
				       "01 830704 c6130002" SUMMED("5f36")),
			 FASTPKT_SUM_GOOD);
	assert_int_equal(transport_sum(UDP4), FASTPKT_SUM_NONE);
	assert_int_equal(transport_sum(UDP6), FASTPKT_SUM_BAD);
	decode_ip(&sample, "45000073 00004000 4011b861 c0a80001 c0a800c7");
	assert_int_equal(fastpkt_check_ip_sum(&sample.decoded), FASTPKT_SUM_GOOD);
	sample.bytes[8]--;
	assert_int_equal(fastpkt_check_ip_sum(&sample.decoded), FASTPKT_SUM_BAD);
}

static void start_dns(struct sample *sample, const char *hex)
{
	fill(sample, 0, hex);
	assert_int_equal(fastpkt_dns_start(sample->bytes, sample->packet.len, &sample->dns), 0);
}

TEST(dns_records_come_with_their_names)
{
	char name[FASTPKT_DNS_NAME_SIZE];
	struct fastpkt_dns_record record;
	struct sample sample;

	start_dns(&sample,
		  DNS("0001", "0001") QUESTION "c00c 000f 8001 0000003c 0008 000a 031b2e5c c00e");
	assert_int_equal(fastpkt_dns_next(&sample.dns, &record), 1);
	assert_true(record.section == FASTPKT_DNS_QUESTION && record.type == 1 && !record.data);
	assert_int_equal(fastpkt_dns_next(&sample.dns, &record), 1);
	assert_true(record.section == FASTPKT_DNS_ANSWER && record.ttl == 60 &&
		    record.data_len == 8);
	assert_int_equal(fastpkt_dns_name(&sample.dns, record.name_offset, name), 4);
	assert_string_equal(name, "a.bc");
	fastpkt_dns_name(&sample.dns, record.target_offset, name);
	assert_string_equal(name, "\\027\\.\\\\.bc");
	assert_int_equal(fastpkt_dns_next(&sample.dns, &record), 0);
	assert_int_equal(fastpkt_dns_name(&sample.dns, UINT32_MAX, name), -EBADMSG);
}

TEST(dns_loops_and_lies_are_refused)
{
	static const char *const cases[][2] = {
		{ "earlier name", DNS("0001", "0000") "c00c 00010001" },
		{ "earlier name", DNS("0001", "0000") "0161 c00c 00010001" },
		{ "earlier name", DNS("0001", "0000") "c00e c00c 00010001" },
		{ "label type", DNS("0001", "0000") "4161 00 00010001" },
		{ "too early", DNS("0002", "0000") QUESTION },
		{ "too early", DNS("0000", "0001") QUESTION "00000000 0004 0102" },
		{ "past its record", DNS("0000", "0001") "00 0005 0001 00000000 0002 016100" },
	};
	struct fastpkt_dns_record record;
	struct sample sample;
	int status;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start_dns(&sample, cases[i][1]);
		while ((status = fastpkt_dns_next(&sample.dns, &record)) > 0)
			;
		assert_int_equal(status, -EBADMSG);
		assert_contains(sample.dns.problem, cases[i][0]);
	}
}

TEST(a_dns_name_has_at_most_255_bytes)
{
	char name[FASTPKT_DNS_NAME_SIZE];
	uint8_t message[300] = { 0 };
	struct fastpkt_dns dns;

	message[12] = message[76] = message[140] = 63;
	message[204] = 61;
	assert_int_equal(fastpkt_dns_start(message, sizeof(message), &dns), 0);
	assert_int_equal(fastpkt_dns_name(&dns, 12, name), 250 * 4 + 3);
	message[204]++;
	assert_int_equal(fastpkt_dns_name(&dns, 12, name), -EBADMSG);
	assert_string_equal(name, "");
}

#define TCP_53 IPV4("0000", "0000", "06") "0035 5678 00000001 00000002 5010 0200 0000 0000"

TEST(dns_over_tcp_may_go_on_in_another_segment)
{
	struct fastpkt_dns_record record;
	struct sample sample;

	decode_ip(&sample, TCP_53 "0100" DNS("0001", "0001") QUESTION);
	assert_int_equal(fastpkt_dns_find(&sample.decoded, &sample.dns), 0);
	assert_int_equal(fastpkt_dns_next(&sample.dns, &record), 1);
	assert_int_equal(fastpkt_dns_next(&sample.dns, &record), -ENODATA);
	decode_ip(&sample, TCP_53 ENDS6);
	assert_int_equal(fastpkt_dns_find(&sample.decoded, &sample.dns), -ENOMSG);
	decode_ip(&sample, UDP4);
	assert_int_equal(fastpkt_dns_find(&sample.decoded, &sample.dns), -ENOMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_link_type_leads_to_udp),
		cmocka_unit_test(fields_point_into_the_packet),
		cmocka_unit_test(extension_headers_are_walked),
		cmocka_unit_test(cut_and_short_packets_are_told_apart),
		cmocka_unit_test(malformed_headers_are_named),
		cmocka_unit_test(a_zero_length_means_the_whole_frame),
		cmocka_unit_test(only_a_first_fragment_has_ports),
		cmocka_unit_test(checksums_get_a_verdict),
		cmocka_unit_test(dns_records_come_with_their_names),
		cmocka_unit_test(dns_loops_and_lies_are_refused),
		cmocka_unit_test(a_dns_name_has_at_most_255_bytes),
		cmocka_unit_test(dns_over_tcp_may_go_on_in_another_segment),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
