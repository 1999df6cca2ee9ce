/* SPDX-License-Identifier: MIT */
/* The compressor's files, judged by the codecs' libraries, and every way of cutting one short. */
#include "capture/compression/compressor.h"
#include "capture/file/input.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#define PLAIN_BYTES 700000
#define ZERO_TAIL 4096

static uint8_t plain[PLAIN_BYTES], packed[2 * PLAIN_BYTES], unpacked[PLAIN_BYTES];

/* Without a byte of zero, so that a zero that was never written shows. */
static void fill_plain(unsigned int alphabet)
{
	uint64_t state = alphabet;

	for (size_t i = 0; i < sizeof(plain); i++) {
		state = state * 6364136223846793005ULL + 1;
		plain[i] = (uint8_t)(1 + (state >> 32) % alphabet);
	}
}

/* Returns the file's size, with its trailer. */
static size_t pack(struct compressor *compressor, size_t size, size_t piece)
{
	struct trailer trailer = { 0 };
	size_t stored = 0;

	fastpkt_compressor_restart(compressor);
	for (size_t at = 0; at < size; at += piece) {
		size_t part = MIN(piece, size - at);
		ssize_t chunk = fastpkt_compressor_pack(compressor, plain + at, part,
							packed + stored, &trailer);

		assert_in_range(chunk, 1, fastpkt_compressor_bound(part) - trailer.size);
		stored += (size_t)chunk;
	}
	return stored + trailer.size;
}

/* Reads the start of the file and then zeros. All that comes out must be right. */
static size_t unpack(size_t size, size_t zeros, bool *is_whole)
{
	int fd = memfd_create("packed", MFD_CLOEXEC), code;
	struct input input = { 0 };
	size_t made;

	assert_int_equal(pwrite(fd, packed, size, 0), size);
	assert_int_equal(ftruncate(fd, (off_t)(size + zeros)), 0);
	assert_int_equal(fastpkt_input_adopt(&input, fd, "packed", NULL), 0);
	while ((code = input_need(&input, 1, NULL)) > 0) {
		assert_int_equal(
			memcmp(input_bytes(&input), plain + input.offset, input_held(&input)), 0);
		input_take(&input, input_held(&input));
	}
	assert_int_equal(code, 0);
	*is_whole = !fastpkt_input_is_cut(&input);
	made = input.offset;
	fastpkt_input_close(&input);
	return made;
}

TEST(libzstd_accepts_the_checksum_at_every_length)
{
	struct compressor *compressor = fastpkt_compressor_new(CODEC_ZSTD);

	fill_plain(255);
	for (size_t size = 1; size < 140; size++)
		for (size_t piece = 1; piece < 100; piece += 31) {
			size_t stored = pack(compressor, size, piece);

			assert_int_equal(ZSTD_decompress(unpacked, size, packed, stored), size);
			packed[stored - 1] ^= 1;
			assert_true(ZSTD_isError(ZSTD_decompress(unpacked, size, packed, stored)));
		}
	fastpkt_compressor_free(compressor);
}

TEST(noise_fits_the_bound_and_comes_back)
{
	bool is_whole;

	fill_plain(255);
	for (enum codec codec = CODEC_GZIP; codec <= LAST_CODEC; codec++) {
		struct compressor *compressor = fastpkt_compressor_new(codec);

		for (size_t piece = 1000; piece <= PLAIN_BYTES; piece *= 25) {
			assert_int_equal(unpack(pack(compressor, PLAIN_BYTES, piece), 0, &is_whole),
					 PLAIN_BYTES);
			assert_true(is_whole);
		}
		fastpkt_compressor_free(compressor);
	}
}

static void cut_everywhere(enum codec codec)
{
	struct compressor *compressor = fastpkt_compressor_new(codec);
	size_t stored = pack(compressor, 300, 100), before = 0;
	bool is_whole;

	for (size_t kept = CODEC_MAGIC_BYTES; kept < stored; kept++) {
		size_t made = unpack(kept, 0, &is_whole);

		assert_true(made >= before && (codec == CODEC_GZIP || !is_whole));
		before = made;
		unpack(kept, ZERO_TAIL, &is_whole);
		unpack(kept, stored - kept, &is_whole);
	}
	assert_int_equal(before, 300);
	fastpkt_compressor_free(compressor);
}

TEST(a_file_that_is_cut_or_zeroed_anywhere_gives_no_wrong_byte)
{
	for (enum codec codec = CODEC_GZIP; codec <= LAST_CODEC; codec++) {
		fill_plain(255);
		cut_everywhere(codec);
		fill_plain(2);
		cut_everywhere(codec);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libzstd_accepts_the_checksum_at_every_length),
		cmocka_unit_test(noise_fits_the_bound_and_comes_back),
		cmocka_unit_test(a_file_that_is_cut_or_zeroed_anywhere_gives_no_wrong_byte),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
