/* SPDX-License-Identifier: MIT */
/*
 * An input is a byte that picks the link type, a byte for how much was cut off, three bytes of
 * options, and a packet. The packet is printed twice, so that TCP meets a known connection.
 */
#undef NDEBUG
#include "../../tools/fastpkt-capture/print/printer.h"

#include <assert.h>
#include <stdio.h>

#define PREFIX_LEN 5
#define COPIES 2

/* No packet may give more text than this. */
#define TEXT_PER_BYTE 100
#define TEXT_PER_PACKET 8192

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t text_len;

static ssize_t check_text(void *cookie, const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		assert((text[i] >= ' ' && text[i] <= '~') || text[i] == '\n' || text[i] == '\t');
	text_len += len;
	return (ssize_t)len;
}

static struct print_options options_of(const uint8_t *bytes)
{
	uint32_t dump = bytes[1] & 7, level = 1 + (bytes[1] >> 3 & 1);

	return (struct print_options){
		.verbosity = bytes[0] & 3,
		.link_header = bytes[0] & 4,
		.quiet = bytes[0] & 8,
		/* The table for relative numbers is slow to allocate, so it is off in most seeds.
		 */
		.absolute_sequences = !(bytes[0] & 16),
		.skip_checksums = bytes[0] & 32,
		.numbered = bytes[0] & 64,
		.nanoseconds = bytes[0] & 128,
		.ascii = dump == 1 ? level : 0,
		.hex = dump == 2 ? level : 0,
		.hex_and_ascii = dump == 3 ? level : 0,
		.time_style = (bytes[1] >> 4) % 6U,
		.json = bytes[2] & 1,
		.check_sums = bytes[2] & 2,
		.reassemble = bytes[2] & 4,
		.show_place = bytes[2] & 8,
	};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint16_t link_types[] = { 1,   0,	 9,   12,  14,	50, 101, 108, 113,
					       228, 229, 239, 276, 105, 51, 166, 204 };
	static FILE *checker;
	struct print_options options;
	struct fastpkt_packet packet;
	struct printer *printer;

	if (size < PREFIX_LEN)
		return 0;
	if (!checker) {
		checker = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = check_text });
		assert(checker);
		stdout = checker;
	}
	options = options_of(data + 2);
	packet = (struct fastpkt_packet){
		.data = data + PREFIX_LEN,
		.caplen = (uint32_t)(size - PREFIX_LEN),
		.len = (uint32_t)(size - PREFIX_LEN) + (uint32_t)data[1] * data[1] * 2,
		.link_type = link_types[data[0] % (sizeof(link_types) / sizeof(link_types[0]))],
	};
	printer = printer_open(&options);
	assert(printer);
	text_len = 0;
	for (int i = 0; i < COPIES; i++)
		printer_print(printer, &packet, 1);
	printer_close(printer);
	assert(text_len >= COPIES && text_len <= COPIES * (TEXT_PER_PACKET + TEXT_PER_BYTE * size));
	return 0;
}
