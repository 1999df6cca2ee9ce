/* SPDX-License-Identifier: MIT */
/*
 * Packets into batches and back, beside the same fields in JSON and MessagePack.
 * Usage: bench-codec batch|zlib|zstd|lz4|json|msgpack SIZE PACKETS
 * Prints the bytes that a packet takes, and the nanoseconds to encode and to decode it.
 */
#include "base/clock.h"
#include "ship/compress.h"

#include <fastpkt/batch.h>
#include <jansson.h>
#include <msgpack.h>
#include <openssl/evp.h>
#include <stdlib.h>

#define MAX_PACKETS 4096
#define MAX_SIZE 16384
#define HEADERS_LEN 42
#define FIELDS 6

static struct fastpkt_packet packets[MAX_PACKETS];
static uint8_t bytes[FASTPKT_MAX_BATCH_SIZE], encoded[4 * FASTPKT_MAX_BATCH_SIZE];
static uint8_t packed[FASTPKT_MAX_BATCH_SIZE];
static const uint8_t *sent;
static struct batch_compressor compressor;
static _Alignas(max_align_t) uint8_t workspace[FASTPKT_BATCH_WORKSPACE_SIZE];

/* encode returns the bytes that it made; decode the sum of the lengths that it found. */
struct codec {
	const char *name;
	size_t (*encode)(unsigned int count);
	uint64_t (*decode)(size_t size);
};

static size_t encode_batch(unsigned int count)
{
	static const struct fastpkt_batch_info info = { sizeof(info), .id = "host" };
	struct fastpkt_batch_cursor cursor;

	fastpkt_batch_begin(&cursor, &info, encoded, sizeof(encoded), NULL);
	fastpkt_batch_add(&cursor, packets, count);
	return fastpkt_batch_end(&cursor);
}

static uint64_t decode_from(const uint8_t *batch, size_t size)
{
	struct fastpkt_batch_info info = { .struct_size = sizeof(info) };
	struct fastpkt_batch_cursor cursor;
	struct fastpkt_packet chunk[256];
	uint64_t sum = 0;

	if (fastpkt_batch_open(&cursor, batch, size, workspace, &info, NULL))
		return 0;
	for (int count; (count = fastpkt_batch_next(&cursor, chunk, ARRAY_SIZE(chunk))) > 0;)
		for (int i = 0; i < count; i++)
			sum += chunk[i].caplen;
	return sum;
}

static uint64_t decode_batch(size_t size)
{
	return decode_from(encoded, size);
}

/* As a shipper does, it keeps the plain batch if that is smaller. */
static size_t encode_compressed(enum fastpkt_batch_codec codec, unsigned int count)
{
	size_t plain_size = encode_batch(count);
	size_t size = fastpkt_batch_pack(&compressor, codec, encoded, packed);

	sent = size ? packed : encoded;
	return size ? size : plain_size;
}

static size_t encode_zlib(unsigned int count)
{
	return encode_compressed(FASTPKT_BATCH_ZLIB, count);
}

static size_t encode_zstd(unsigned int count)
{
	return encode_compressed(FASTPKT_BATCH_ZSTD, count);
}

static size_t encode_lz4(unsigned int count)
{
	return encode_compressed(FASTPKT_BATCH_LZ4, count);
}

static uint64_t decode_compressed(size_t size)
{
	return decode_from(sent, size);
}

static size_t encode_json(unsigned int count)
{
	static char base64[2 * MAX_SIZE];
	size_t size = 0;

	for (const struct fastpkt_packet *packet = packets; packet < packets + count; packet++) {
		json_t *record;

		EVP_EncodeBlock((uint8_t *)base64, packet->data, (int)packet->caplen);
		record = json_pack("{sI si si si si ss}", "time", (json_int_t)packet->time_ns,
				   "caplen", packet->caplen, "len", packet->len, "interface",
				   packet->interface, "link", packet->link_type, "data", base64);
		size += json_dumpb(record, (char *)encoded + size, sizeof(encoded) - size,
				   JSON_COMPACT);
		json_decref(record);
	}
	return size;
}

static uint64_t decode_json(size_t size)
{
	json_error_t read = { 0 };
	uint64_t sum = 0;

	for (size_t at = 0; at < size; at += (size_t)read.position) {
		json_t *record =
			json_loadb((char *)encoded + at, size - at, JSON_DISABLE_EOF_CHECK, &read);
		const json_t *data = json_object_get(record, "data");

		if (!data)
			return 0;
		EVP_DecodeBlock(workspace, (const uint8_t *)json_string_value(data),
				(int)json_string_length(data));
		sum += (uint64_t)json_integer_value(json_object_get(record, "caplen"));
		json_decref(record);
	}
	return sum;
}

static int write_encoded(void *size, const char *part, size_t len)
{
	memcpy(encoded + *(size_t *)size, part, len);
	*(size_t *)size += len;
	return 0;
}

static size_t encode_msgpack(unsigned int count)
{
	size_t size = 0;
	msgpack_packer packer = { &size, write_encoded };

	for (const struct fastpkt_packet *packet = packets; packet < packets + count; packet++) {
		msgpack_pack_array(&packer, FIELDS);
		msgpack_pack_uint64(&packer, packet->time_ns);
		msgpack_pack_uint32(&packer, packet->caplen);
		msgpack_pack_uint32(&packer, packet->len);
		msgpack_pack_uint32(&packer, packet->interface);
		msgpack_pack_uint32(&packer, packet->link_type);
		msgpack_pack_bin_with_body(&packer, packet->data, packet->caplen);
	}
	return size;
}

static uint64_t decode_msgpack(size_t size)
{
	msgpack_object record;
	msgpack_zone zone;
	uint64_t sum = 0;

	msgpack_zone_init(&zone, MSGPACK_ZONE_CHUNK_SIZE);
	for (size_t at = 0;
	     at < size && msgpack_unpack((char *)encoded, size, &at, &zone, &record) > 0;) {
		sum += record.via.array.ptr[FIELDS - 1].via.bin.size;
		msgpack_zone_clear(&zone);
	}
	msgpack_zone_destroy(&zone);
	return sum;
}

static const struct codec codecs[] = {
	{ "batch", encode_batch, decode_batch },    { "zlib", encode_zlib, decode_compressed },
	{ "zstd", encode_zstd, decode_compressed }, { "lz4", encode_lz4, decode_compressed },
	{ "json", encode_json, decode_json },	    { "msgpack", encode_msgpack, decode_msgpack },
};

/* A batch's worth, with like headers and payloads of random letters. Returns how many. */
static unsigned int make_packets(uint32_t size)
{
	unsigned int count = MIN((FASTPKT_MAX_BATCH_SIZE - 256) / (size + 5), MAX_PACKETS);
	uint64_t state = 1;

	for (size_t i = 0; i < (size_t)count * size; i++) {
		state = state * 6364136223846793005ULL + 1;
		bytes[i] = (uint8_t)(i % size < HEADERS_LEN ? i % size : 'a' + (state >> 32) % 26);
	}
	for (size_t i = 0; i < count; i++)
		packets[i] = (struct fastpkt_packet){ bytes + i * size,
						      NULL,
						      1700000000 * NS_PER_S + i * 700,
						      size,
						      size,
						      .link_type = FASTPKT_LINK_ETHERNET };
	return count;
}

static int measure(const struct codec *codec, uint32_t size, uint64_t wanted)
{
	uint64_t done = 0, encoding_ns = 0, decoding_ns = 0;
	unsigned int count = make_packets(size);
	size_t made = 0;

	for (; done < wanted; done += count) {
		uint64_t start = clock_now(), middle;

		made = codec->encode(count);
		middle = clock_now();
		if (codec->decode(made) != (uint64_t)count * size) {
			fprintf(stderr, "bench-codec: the packets did not come back\n");
			return 1;
		}
		encoding_ns += middle - start;
		decoding_ns += clock_now() - middle;
	}
	printf("%.2f %.2f %.2f\n", (double)made / count, (double)encoding_ns / (double)done,
	       (double)decoding_ns / (double)done);
	return 0;
}

int main(int argc, char **argv)
{
	unsigned long size = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;

	for (size_t i = 0; size && size <= MAX_SIZE && i < ARRAY_SIZE(codecs); i++)
		if (!strcmp(argv[1], codecs[i].name))
			return measure(&codecs[i], (uint32_t)size, strtoull(argv[3], NULL, 10));
	fprintf(stderr, "bench-codec: give batch|zlib|zstd|lz4|json|msgpack SIZE PACKETS\n");
	return 2;
}
