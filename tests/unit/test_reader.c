/* SPDX-License-Identifier: MIT */
#include "capture/file/format.h"
#include "unit.h"

#include <fastpkt/reader.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>
#include <zlib.h>

#define IMAGE_BYTES 400000
#define PATH_SIZE 32
#define SECONDS 1700000000U

/* A file being built, and then read. */
static struct {
	uint8_t bytes[IMAGE_BYTES];
	size_t size, block;
	bool swapped;
} image;
static struct fastpkt_reader *reader;
static struct fastpkt_packet packet;
static struct fastpkt_error error;

static void put(const void *bytes, size_t size)
{
	memcpy(image.bytes + image.size, bytes, size);
	image.size += size;
}

static void put16(uint16_t value)
{
	store_ordered16(image.bytes + image.size, value, image.swapped);
	image.size += sizeof(value);
}

static void put32(uint32_t value)
{
	store_ordered32(image.bytes + image.size, value, image.swapped);
	image.size += sizeof(value);
}

static void put_data(uint32_t size)
{
	for (uint32_t i = 0; i < size; i++)
		image.bytes[image.size++] = (uint8_t)(i + size);
}

static void append_pcap_header(bool swapped, uint32_t magic, uint32_t link)
{
	image.swapped = swapped;
	put32(magic);
	put16(2);
	put16(4);
	put32(0);
	put32(0);
	put32(65535);
	put32(link);
}

static void pcap_header(bool swapped, uint32_t magic, uint32_t link)
{
	image.size = 0;
	append_pcap_header(swapped, magic, link);
}

static void pcap_record(uint32_t size)
{
	put32(SECONDS);
	put32(7);
	put32(size);
	put32(size + 1);
	put_data(size);
}

static void begin(uint32_t type)
{
	image.block = image.size;
	put32(type);
	put32(0);
}

static void pad(void)
{
	put("\0\0\0", -image.size % 4);
}

static void end(void)
{
	pad();
	put32((uint32_t)(image.size - image.block + 4));
	memcpy(image.bytes + image.block + 4, image.bytes + image.size - 4, 4);
}

static void section(bool swapped)
{
	image.swapped = swapped;
	begin(0x0a0d0d0a);
	put32(0x1a2b3c4d);
	put16(1);
	put16(0);
	put32(~0U);
	put32(~0U);
	end();
}

static void interface(uint16_t link, uint32_t snaplen, uint8_t resolution, int64_t offset)
{
	begin(1);
	put16(link);
	put16(0);
	put32(snaplen);
	put16(9);
	put16(1);
	put(&resolution, 1);
	pad();
	put16(14);
	put16(8);
	store_ordered64(image.bytes + image.size, (uint64_t)offset, image.swapped);
	image.size += 8;
	end();
}

/* Leaves the block open for options. */
static void begin_packet(uint32_t number, uint64_t ticks, uint32_t size)
{
	begin(6);
	put32(number);
	put32((uint32_t)(ticks >> 32));
	put32((uint32_t)ticks);
	put32(size);
	put32(size + 1);
	put_data(size);
	pad();
}

static int open_descriptor(int fd)
{
	char path[PATH_SIZE];

	fastpkt_reader_close(reader);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return fastpkt_reader_open(path, &reader, &error);
}

static int open_bytes(const void *bytes, size_t size)
{
	int fd = memfd_create("capture", 0), code;

	assert_int_equal(write(fd, bytes, size), size);
	code = open_descriptor(fd);
	close(fd);
	return code;
}

static void open_image(void)
{
	assert_int_equal(open_bytes(image.bytes, image.size), 0);
}

static int next_packet(void)
{
	int code;

	do
		code = fastpkt_reader_next(reader, &packet, &error);
	while (code > 0 && !packet.data);
	return code;
}

static void expect_packet(uint32_t size)
{
	assert_int_equal(next_packet(), 1);
	assert_int_equal(packet.caplen, size);
	assert_int_equal(packet.len, size + 1);
	for (uint32_t i = 0; i < size; i++)
		assert_int_equal(packet.data[i], (uint8_t)(i + size));
}

static void expect_error(int code, size_t offset)
{
	char words[PATH_SIZE];

	assert_int_equal(next_packet(), code);
	snprintf(words, sizeof(words), "offset %zu", offset);
	assert_contains(error.message, words);
	assert_int_equal(next_packet(), code);
}

static size_t gzip(uint8_t *to, size_t room, uint8_t *from, size_t size)
{
	z_stream stream = { 0 };

	assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, GZIP_WINDOW, 8, 0), Z_OK);
	stream.next_in = from;
	stream.avail_in = (uInt)size;
	stream.next_out = to;
	stream.avail_out = (uInt)room;
	assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
	deflateEnd(&stream);
	return stream.total_out;
}

TEST(pcap_comes_in_both_orders_and_resolutions)
{
	for (int kind = 0; kind < 4; kind++) {
		pcap_header(kind & 1, kind & 2 ? 0xa1b23c4d : 0xa1b2c3d4, 113);
		pcap_record(60);
		pcap_record(0);
		open_image();
		assert_int_equal(fastpkt_reader_link_type(reader), 113);
		assert_int_equal(fastpkt_reader_snaplen(reader), 65535);
		expect_packet(60);
		assert_int_equal(packet.time_ns, SECONDS * NS_PER_S + (kind & 2 ? 7 : 7000));
		expect_packet(0);
		assert_int_equal(next_packet(), 0);
	}
}

TEST(the_link_type_is_freed_of_legacy_and_fcs)
{
	pcap_header(false, 0xa1b2c3d4, 12);
	open_image();
	assert_int_equal(fastpkt_reader_link_type(reader), FASTPKT_LINK_RAW);
	pcap_header(false, 0xa1b2c3d4, 0x24000001);
	open_image();
	assert_int_equal(fastpkt_reader_link_type(reader), FASTPKT_LINK_ETHERNET);
}

TEST(frames_beyond_the_snaplen_and_the_window_stay_whole)
{
	pcap_header(false, 0xa1b2c3d4, 1);
	pcap_record(92442);
	pcap_record(FASTPKT_MAX_SNAPLEN);
	pcap_record(60);
	open_image();
	expect_packet(92442);
	expect_packet(FASTPKT_MAX_SNAPLEN);
	expect_packet(60);
}

TEST(a_tear_at_any_byte_names_its_record)
{
	for (int pcapng = 0; pcapng < 2; pcapng++) {
		size_t last;

		if (pcapng) {
			image.size = 0;
			section(false);
			interface(1, 0, 6, 0);
			begin_packet(0, 0, 20);
			end();
			last = image.size;
			begin_packet(0, 0, 21);
			end();
		} else {
			pcap_header(false, 0xa1b2c3d4, 1);
			pcap_record(20);
			last = image.size;
			pcap_record(21);
		}
		while (--image.size > last) {
			open_image();
			expect_packet(20);
			expect_error(-ENOMSG, last);
		}
		for (size_t size = 0; size < 24; size++)
			assert_true(open_bytes(image.bytes, size) < 0);
	}
}

TEST(any_clock_gives_nanoseconds)
{
	static const struct {
		uint8_t resolution;
		int64_t offset;
		uint64_t ticks, ns;
	} cases[] = {
		{ 0, 0, 3, 3000000000 },
		{ 3, -1, 1500, 500000000 },
		{ 9, 2, 5, 2000000005 },
		{ 12, 0, 1999, 1 },
		{ 28, 0, UINT64_MAX, 1 },
		{ 127, 1, UINT64_MAX, 1000000000 },
		{ 0x80 | 10, 0, 1536, 1500000000 },
		{ 0x80 | 63, 0, UINT64_MAX, 1999999999 },
		{ 0xff, 0, UINT64_MAX, 0 },
		{ 6, INT64_MIN, 1, 0 },
		{ 0, INT64_MAX, UINT64_MAX, UINT64_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		image.size = 0;
		section(i % 2);
		interface(1, 0, cases[i].resolution, cases[i].offset);
		begin_packet(0, cases[i].ticks, 5);
		end();
		open_image();
		expect_packet(5);
		assert_int_equal(packet.time_ns, cases[i].ns);
	}
}

TEST(sections_have_their_own_order_and_interfaces)
{
	image.size = 0;
	section(true);
	interface(113, 96, 6, 0);
	interface(101, 0, 6, 0);
	begin_packet(1, 0, 9);
	put16(2);
	put16(4);
	put32(0x86);
	put16(6);
	put16(4);
	put32(5);
	end();
	section(false);
	interface(1, 8, 6, 0);
	begin(3);
	put32(9);
	put_data(8);
	end();

	open_image();
	assert_int_equal(fastpkt_reader_link_type(reader), 113);
	assert_int_equal(fastpkt_reader_snaplen(reader), 96);
	expect_packet(9);
	assert_int_equal(packet.link_type, 101);
	assert_int_equal(packet.direction, FASTPKT_DIRECTION_OUT);
	assert_int_equal(packet.queue, 5);
	expect_packet(8);
	assert_int_equal(packet.link_type, 1);
	assert_int_equal(packet.interface, 2);
	assert_int_equal(next_packet(), 0);
}

TEST(damage_is_named_after_the_good_packets)
{
	static const struct {
		size_t at;
		uint32_t value;
		int code;
		const char *words;
	} cases[] = {
		{ 4, 0, -EBADMSG, "impossible length" }, { 4, 41, -EBADMSG, "impossible length" },
		{ 4, 1U << 30, -EMSGSIZE, "16 MiB" },	 { 8, 1, -EBADMSG, "not described" },
		{ 20, ~0U, -EBADMSG, "than its block" }, { 36, 44, -EBADMSG, "lengths differ" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		image.size = 0;
		section(false);
		interface(1, 0, 6, 0);
		for (int twice = 0; twice < 2; twice++) {
			begin_packet(0, 0, 8);
			end();
		}
		store_ordered32(image.bytes + image.block + cases[i].at, cases[i].value, false);
		open_image();
		expect_packet(8);
		expect_error(cases[i].code, image.block);
		assert_contains(error.message, cases[i].words);
	}
	pcap_header(false, 0xa1b2c3d4, 1);
	pcap_record(8);
	store_ordered32(image.bytes + 32, 1U << 20, false);
	open_image();
	expect_error(-EBADMSG, 24);
}

TEST(other_files_get_a_remedy)
{
	static const char *const cases[][2] = {
		{ "BZh9....", "bzip2 -dc" },
		{ "\x02\x21\x4c\x18....", "lz4 -dc" },
		{ "12:00:00.1 IP a > b\n", "is text" },
		{ "\x7f\x01\x02\x03\x04", "not pcap" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(open_bytes(cases[i][0], strlen(cases[i][0])), -EPROTONOSUPPORT);
		assert_contains(error.message, cases[i][1]);
	}
	assert_int_equal(open_bytes("", 0), -ENOMSG);
	assert_contains(error.message, "empty");
	assert_int_equal(fastpkt_reader_open("/", &reader, &error), -EISDIR);
	assert_int_equal(open_descriptor(-1), -ENOENT);
}

TEST(gzip_members_join_and_their_faults_show)
{
	uint8_t packed[1000] = { 0 };
	size_t size;

	pcap_header(false, 0xa1b2c3d4, 1);
	pcap_record(60);
	pcap_record(61);
	size = gzip(packed, sizeof(packed), image.bytes, 50);
	size += gzip(packed + size, sizeof(packed) - size, image.bytes + 50, image.size - 50);
	for (int fault = 0; fault < 3; fault++) {
		packed[size - 8] ^= fault == 2;
		assert_int_equal(open_bytes(packed, fault == 1 ? size - 1 : size + 9), 0);
		expect_packet(60);
		expect_packet(61);
		if (fault)
			expect_error(fault == 1 ? -ENOMSG : -EBADMSG, image.size);
		else
			assert_int_equal(next_packet(), 0);
	}
}

/* No record tells of such an interface, so a copy would number the later ones differently. */
TEST(a_joined_pcap_file_without_packets_takes_no_interface_number)
{
	pcap_header(false, 0xa1b23c4d, 1);
	section(false);
	interface(1, 0, 9, 0);
	begin_packet(0, 0, 60);
	end();
	append_pcap_header(false, 0xa1b2c3d4, 1);
	pcap_record(61);
	append_pcap_header(true, 0xa1b2c3d4, 1);
	append_pcap_header(false, 0xa1b2c3d4, 1);
	pcap_record(62);
	open_image();
	for (uint32_t number = 0; number < 3; number++) {
		expect_packet(60 + number);
		assert_int_equal(packet.interface, number);
	}
	assert_int_equal(next_packet(), 0);
}

static void on_alarm(int number)
{
}

TEST(a_pipe_delivers_at_once_and_resumes_after_a_signal)
{
	struct itimerval often = { { 0, 20000 }, { 0, 20000 } }, never = { 0 };
	struct sigaction action = { .sa_handler = on_alarm };
	int ends[2];

	pcap_header(false, 0xa1b2c3d4, 1);
	pcap_record(60);
	pcap_record(61);
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], image.bytes, image.size - 9), image.size - 9);
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	assert_int_equal(open_descriptor(ends[0]), 0);
	expect_packet(60);
	assert_int_equal(next_packet(), -EINTR);
	setitimer(ITIMER_REAL, &never, NULL);
	assert_int_equal(write(ends[1], image.bytes + image.size - 9, 9), 9);
	expect_packet(61);
	close(ends[1]);
	assert_int_equal(next_packet(), 0);
	close(ends[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pcap_comes_in_both_orders_and_resolutions),
		cmocka_unit_test(the_link_type_is_freed_of_legacy_and_fcs),
		cmocka_unit_test(frames_beyond_the_snaplen_and_the_window_stay_whole),
		cmocka_unit_test(a_tear_at_any_byte_names_its_record),
		cmocka_unit_test(any_clock_gives_nanoseconds),
		cmocka_unit_test(sections_have_their_own_order_and_interfaces),
		cmocka_unit_test(damage_is_named_after_the_good_packets),
		cmocka_unit_test(other_files_get_a_remedy),
		cmocka_unit_test(gzip_members_join_and_their_faults_show),
		cmocka_unit_test(a_joined_pcap_file_without_packets_takes_no_interface_number),
		cmocka_unit_test(a_pipe_delivers_at_once_and_resumes_after_a_signal),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	fastpkt_reader_close(reader);
	return failed;
}
