/* SPDX-License-Identifier: MIT */
/* Opening a capture file by its content, and going on where another one was joined to it. */
#include "notices.h"
#include "reading.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAGIC_BYTES 4U
#define TEXT_SAMPLE 64U

static const struct foreign {
	const char *magic;
	const char *kind;
	const char *remedy;
} foreign_formats[] = {
	{ "\x02\x21\x4c\x18", "in the legacy format of lz4", "pipe it in through `lz4 -dc`" },
	{ "\xfd\x37\x7a\x58", "compressed with xz", "pipe it in through `xz -dc`" },
	{ "BZh", "compressed with bzip2", "pipe it in through `bzip2 -dc`" },
	{ "LZIP", "compressed with lzip", "pipe it in through `lzip -dc`" },
	{ "\x89LZO", "compressed with lzop", "pipe it in through `lzop -dc`" },
	{ "\x1f\x9d", "compressed with compress", "pipe it in through `gzip -dc`" },
	{ "7z\xbc\xaf", "a 7z archive", "unpack it with `7z x`" },
	{ "PK\x03\x04", "a zip archive", "unpack it with `unzip`" },
	{ "snoo", "a snoop capture", "convert it with `editcap -F pcapng`" },
	{ "GMBU", "a Network Monitor capture", "convert it with `editcap -F pcapng`" },
};

static bool is_text(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < MIN(size, TEXT_SAMPLE); i++)
		if ((bytes[i] < ' ' || bytes[i] > '~') && (bytes[i] < '\t' || bytes[i] > '\r'))
			return false;
	return true;
}

static const struct foreign *find_foreign(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(foreign_formats); i++) {
		size_t length = strlen(foreign_formats[i].magic);

		if (size >= length && !memcmp(bytes, foreign_formats[i].magic, length))
			return &foreign_formats[i];
	}
	return NULL;
}

bool fastpkt_is_foreign_capture(const uint8_t *bytes, size_t size)
{
	return find_foreign(bytes, size);
}

static int refuse_foreign(const struct input *input, struct fastpkt_error *error)
{
	const uint8_t *bytes = input_bytes(input);
	size_t size = input_held(input);
	const struct foreign *foreign = find_foreign(bytes, size);
	struct stat status;

	if (!size && !fstat(input->fd, &status) && !S_ISREG(status.st_mode))
		return FAIL(error, -ENOMSG, "%s is empty: check the program that should write it",
			    input->name);
	if (!size)
		return FAIL(error, -ENOMSG,
			    "%s is empty: check that its writer started and had disk space",
			    input->name);
	if (fastpkt_codec_by_contents(bytes, size))
		return FAIL(error, -EPROTONOSUPPORT,
			    "%s is compressed twice: pipe it in through `%s -dc`", input->name,
			    fastpkt_codec_name(fastpkt_input_codec(input)));
	if (foreign)
		return FAIL(error, -EPROTONOSUPPORT, "%s is %s: %s", input->name, foreign->kind,
			    foreign->remedy);
	if (count_zeros(bytes, size) >= MIN(size, TEXT_SAMPLE))
		return FAIL(
			error, -EPROTONOSUPPORT,
			"%s begins with zero bytes in place of a header: its writer crashed, or "
			"it was truncated while being written; try `pcapfix`",
			input->name);
	if (is_text(bytes, size))
		return FAIL(
			error, -EPROTONOSUPPORT,
			"%s is text, not pcap or pcapng: capture into a file, not through `>`, or "
			"convert a hex dump with `text2pcap`",
			input->name);
	return FAIL(error, -EPROTONOSUPPORT,
		    "%s is not pcap or pcapng: if it is a capture, convert it with "
		    "`editcap -F pcapng`",
		    input->name);
}

static int start(struct fastpkt_reader *reader, struct fastpkt_error *error)
{
	struct input *input = &reader->input;
	int code = input_need(input, MAGIC_BYTES, error);

	if (code < 0 || (!code && fastpkt_input_is_cut(input)))
		return fastpkt_damage_ran_out(input, code, error);
	if (!code)
		return refuse_foreign(input, error);
	code = fastpkt_pcap_start(reader, error);
	reader->first = reader->pcap;
	if (code > 0)
		code = fastpkt_pcapng_start(reader, error);
	return code > 0 ? refuse_foreign(input, error) : code;
}

static int open_reader(const struct byte_source *source, const char *name,
		       struct fastpkt_reader **reader, struct fastpkt_error *error)
{
	struct fastpkt_reader *opened = calloc(1, sizeof(*opened));
	int code;

	if (!opened)
		return FAIL_NO_MEMORY(error);
	if (source)
		opened->input.source = *source;
	code = source ? fastpkt_input_adopt(&opened->input, -1, name, error)
		      : fastpkt_input_open(&opened->input, name, error);
	code = code ?: start(opened, error);
	if (code) {
		fastpkt_reader_close(opened);
		return code;
	}
	*reader = opened;
	return 0;
}

int fastpkt_reader_open(const char *path, struct fastpkt_reader **reader,
			struct fastpkt_error *error)
{
	*reader = NULL;
	if (!path)
		return FAIL(error, -EINVAL,
			    "no file to read: give a path, or - for standard input");
	return open_reader(NULL, path, reader, error);
}

int fastpkt_reader_open_source(const struct byte_source *source, const char *name,
			       struct fastpkt_reader **reader, struct fastpkt_error *error)
{
	return open_reader(source, name, reader, error);
}

/* Only its packets tell of a pcap file's interface, so an empty file must not take a number. */
static uint32_t count_interfaces(const struct fastpkt_reader *reader)
{
	if (!reader->record_head)
		return reader->interface_count;
	return reader->input.offset > reader->first_record ? 1 : 0;
}

/* Each of the joined files has its own format, byte order, clock and link type. */
static int enter_joined_file(struct fastpkt_reader *reader, struct fastpkt_error *error)
{
	uint64_t offset = reader->input.offset;
	uint32_t interfaces = count_interfaces(reader);
	int code = fastpkt_pcap_start(reader, error);

	if (code < 0)
		return code;
	if (code)
		fastpkt_pcapng_enter(reader);
	reader->earlier_interfaces += interfaces;
	fastpkt_pcapng_forget_interfaces(reader);
	if (!reader->has_joins)
		fastpkt_notify(&reader->notifier,
			       "%s is several capture files joined together, the second at offset "
			       "%" PRIu64 ": all are read, but other programs will misread it, so "
			       "join captures with `mergecap -a`",
			       reader->input.name, offset);
	reader->has_joins = true;
	return 0;
}

/* gzip allows such padding, so it is no error with any codec. */
static void mention_padding(struct fastpkt_reader *reader)
{
	if (reader->reported_padding || !fastpkt_input_ends_in_zeros(&reader->input))
		return;
	fastpkt_notify(&reader->notifier,
		       "%s has zero bytes after its %s data: unless it was padded on purpose, a "
		       "crash or a power cut took its last packets",
		       reader->input.name, fastpkt_codec_name(fastpkt_input_codec(&reader->input)));
	reader->reported_padding = true;
}

ALWAYS_INLINE int next_record(struct fastpkt_reader *reader, struct fastpkt_packet *packet,
			      struct fastpkt_error *error)
{
	return reader->record_head ? fastpkt_pcap_next(reader, packet, error)
				   : fastpkt_pcapng_next(reader, packet, error);
}

static NEVER_INLINE int after_no_record(struct fastpkt_reader *reader,
					struct fastpkt_packet *packet, struct fastpkt_error *error,
					int code)
{
	while (code == NEXT_IS_FILE)
		code = enter_joined_file(reader, error) ?: next_record(reader, packet, error);
	if (!code)
		mention_padding(reader);
	return code;
}

int fastpkt_reader_next(struct fastpkt_reader *reader, struct fastpkt_packet *packet,
			struct fastpkt_error *error)
{
	int code;

	if (unlikely(reader->zeros.found))
		return fastpkt_damage_measure_zeros(&reader->input, &reader->zeros, error);
	code = next_record(reader, packet, error);
	return likely(code == 1) ? 1 : after_no_record(reader, packet, error, code);
}

void fastpkt_reader_set_notifier(struct fastpkt_reader *reader,
				 const struct fastpkt_notifier *notifier)
{
	reader->notifier = *notifier;
}

void fastpkt_reader_set_timeout(struct fastpkt_reader *reader, int timeout_ms)
{
	reader->input.timeout_ms = timeout_ms;
}

uint32_t fastpkt_reader_link_type(const struct fastpkt_reader *reader)
{
	return reader->first.link_type;
}

uint32_t fastpkt_reader_snaplen(const struct fastpkt_reader *reader)
{
	return reader->first.snaplen ? reader->first.snaplen : FASTPKT_MAX_SNAPLEN;
}

void fastpkt_reader_close(struct fastpkt_reader *reader)
{
	if (!reader)
		return;
	fastpkt_input_close(&reader->input);
	free(reader->context.blocks);
	fastpkt_pcapng_forget_interfaces(reader);
	free(reader->interfaces);
	free(reader);
}

const char *fastpkt_packet_interface(const struct fastpkt_packet *packet)
{
	return packet->origin && packet->origin->names ? packet->origin->names->interface : NULL;
}

const char *fastpkt_packet_host(const struct fastpkt_packet *packet)
{
	return packet->origin && packet->origin->names ? packet->origin->names->host : NULL;
}

int fastpkt_packet_clock_offset(const struct fastpkt_packet *packet, int64_t *offset_ns)
{
	const struct place_names *names = packet->origin ? packet->origin->names : NULL;

	if (!names || !names->clock_offset.is_known)
		return 0;
	*offset_ns = names->clock_offset.ns;
	return 1;
}
