/* SPDX-License-Identifier: MIT */
/* Reading pcap. */
#include "reading.h"

/* Where a record's header has its fields. */
#define FRACTION_AT 4U
#define CAPLEN_AT 8U
#define LEN_AT 12U

int fastpkt_pcap_start(struct fastpkt_reader *reader, struct fastpkt_error *error)
{
	struct input *input = &reader->input;
	bool swapped = !is_pcap_magic(load_ordered32(input_bytes(input), false));
	uint32_t magic = load_ordered32(input_bytes(input), swapped), link;
	const uint8_t *header;
	int code;

	if (!is_pcap_magic(magic))
		return 1;
	code = input_need(input, PCAP_HEADER, error);
	if (code <= 0)
		return fastpkt_damage_ran_out(input, code, error);
	header = input_bytes(input);
	if (load_ordered16(header + 4, swapped) != PCAP_MAJOR)
		return fastpkt_damage_report(&reader->input, "its pcap version is not 2", error);

	link = load_ordered32(header + 20, swapped);
	reader->pcap = (struct interface){
		.tick_ns = magic == PCAP_MAGIC_NANO ? 1 : NS_PER_US,
		.link_type = portable_link_type(link & PCAP_LINK_MASK),
		.snaplen = load_ordered32(header + 16, swapped),
		.fcs_bytes =
			link & PCAP_FCS_KNOWN ? (int)(link >> PCAP_FCS_SHIFT) * 2 : FCS_UNKNOWN,
	};
	reader->record_head = magic == PCAP_MAGIC_PATCHED ? PCAP_PATCHED_RECORD : PCAP_RECORD;
	reader->origin = (struct fastpkt_origin){
		.snaplen = reader->pcap.snaplen ? reader->pcap.snaplen : FASTPKT_MAX_SNAPLEN,
		.fcs_bytes = reader->pcap.fcs_bytes,
		.swapped = swapped,
	};
	input_take(input, PCAP_HEADER);
	reader->first_record = input->offset;
	return 0;
}

/* pcap has no checksum and no framing, so a header that no capture would have is all the warning.
 */
ALWAYS_INLINE bool is_odd(const uint8_t *header, bool swapped)
{
	return load_ordered32(header + LEN_AT, swapped) - 1 >= FASTPKT_MAX_SNAPLEN ||
	       load_ordered32(header + CAPLEN_AT, swapped) > FASTPKT_MAX_SNAPLEN ||
	       load_ordered32(header + FRACTION_AT, swapped) >= NS_PER_S;
}

/* Zeros that begin within a header leave a packet of no length, with more zeros after it. */
static int check_for_zeros(struct fastpkt_reader *reader, size_t size, struct fastpkt_error *error)
{
	struct input *input = &reader->input;
	size_t from = 0;

	if (count_zeros(input_bytes(input), PCAP_RECORD) < PCAP_RECORD) {
		int code = input_need(input, size + PCAP_RECORD, error);
		size_t span = MIN(size + PCAP_RECORD, input_held(input)) - LEN_AT;

		if (code < 0)
			return code;
		if (input_held(input) <= size ||
		    count_zeros(input_bytes(input) + LEN_AT, span) < span)
			return 0;
		from = LEN_AT;
	}
	fastpkt_damage_begin_zeros(input, &reader->zeros, from);
	return fastpkt_damage_measure_zeros(input, &reader->zeros, error);
}

/* Returns 0 if the odd header is to be believed. */
static int examine_header(struct fastpkt_reader *reader, struct fastpkt_error *error)
{
	struct input *input = &reader->input;
	uint32_t caplen = load_ordered32(input_bytes(input) + CAPLEN_AT, reader->origin.swapped);
	int code;

	if (fastpkt_is_file_start(input_bytes(input)))
		return NEXT_IS_FILE;
	fastpkt_input_look_ahead(input, PCAP_RECORD + FILE_START_BYTES);
	code = fastpkt_damage_find_join(input, PCAP_RECORD, error);
	if (code)
		return code;
	/* Writers do exceed a small snaplen, so only a length above both is taken for damage. */
	if (caplen > FASTPKT_MAX_SNAPLEN && caplen > reader->pcap.snaplen)
		return fastpkt_damage_report(input, "a packet is far longer than the snaplen",
					     error);
	if (caplen > FASTPKT_MAX_RECORD)
		return fastpkt_damage_over_limit(input, "a packet of more than 16 MiB", error);
	if (load_ordered32(input_bytes(input) + LEN_AT, false))
		return 0;
	return check_for_zeros(reader, reader->record_head + caplen, error);
}

/*
 * A torn record takes its missing bytes from a file that was joined to it. A packet may carry a
 * capture file too, so only a record that no sound header follows is searched for one.
 */
static int examine_successor(struct fastpkt_reader *reader, size_t size,
			     struct fastpkt_error *error)
{
	struct input *input = &reader->input;
	const uint8_t *next;

	fastpkt_input_look_ahead(input, size + PCAP_RECORD);
	/* What is left of a short file may be less than a header. A pipe may just be slow. */
	if (input_held(input) < size + PCAP_RECORD)
		return input_held(input) > size && input->has_ended
			       ? fastpkt_damage_find_join(input, size, error)
			       : 0;
	next = input_bytes(input) + size;
	if (!is_odd(next, reader->origin.swapped) || fastpkt_is_file_start(next) ||
	    fastpkt_is_compressed_file_start(next, input_held(input) - size))
		return 0;
	return fastpkt_damage_find_join(input, size, error);
}

/* Returns 1 once the next record is held and can be believed. */
static NEVER_INLINE int fetch_record(struct fastpkt_reader *reader, struct fastpkt_error *error)
{
	struct input *input = &reader->input;
	bool swapped = reader->origin.swapped;
	int code = input_need(input, reader->record_head, error);
	size_t size;

	if (code <= 0)
		return fastpkt_damage_ran_out(input, code, error);
	code = is_odd(input_bytes(input), swapped) ? examine_header(reader, error) : 0;
	if (code)
		return code;
	size = reader->record_head + load_ordered32(input_bytes(input) + CAPLEN_AT, swapped);
	code = input_need(input, size, error);
	if (!code)
		code = fastpkt_damage_find_join(input, size, error);
	if (code <= 0)
		return fastpkt_damage_ran_out(input, code, error);
	return examine_successor(reader, size, error) ?: 1;
}

ALWAYS_INLINE int take_record(struct fastpkt_reader *reader, struct fastpkt_packet *packet,
			      bool swapped)
{
	struct input *input = &reader->input;
	size_t head = reader->record_head;
	const uint8_t *record = input_bytes(input);
	uint32_t caplen = load_ordered32(record + CAPLEN_AT, swapped);

	*packet = (struct fastpkt_packet){
		.data = record + head,
		.origin = &reader->origin,
		.time_ns = load_ordered32(record, swapped) * NS_PER_S +
			   load_ordered32(record + FRACTION_AT, swapped) * reader->pcap.tick_ns,
		.caplen = caplen,
		.len = load_ordered32(record + LEN_AT, swapped),
		.link_type = reader->pcap.link_type,
		.interface = reader->earlier_interfaces,
	};
	input_take(input, head + caplen);
	return 1;
}

/* Nearly always, the record and the next header are both held, and both are ordinary. */
ALWAYS_INLINE bool is_plain(const struct fastpkt_reader *reader, bool swapped)
{
	const uint8_t *record = input_bytes(&reader->input);
	size_t held = input_held(&reader->input), size;

	if (held < PCAP_RECORD || is_odd(record, swapped))
		return false;
	size = reader->record_head + load_ordered32(record + CAPLEN_AT, swapped);
	return held >= size + PCAP_RECORD && !is_odd(record + size, swapped);
}

static NEVER_INLINE int next_of_any_kind(struct fastpkt_reader *reader,
					 struct fastpkt_packet *packet, struct fastpkt_error *error)
{
	bool swapped = reader->origin.swapped;
	int code = is_plain(reader, swapped) ? 1 : fetch_record(reader, error);

	return code == 1 ? take_record(reader, packet, swapped) : code;
}

int fastpkt_pcap_next(struct fastpkt_reader *reader, struct fastpkt_packet *packet,
		      struct fastpkt_error *error)
{
	if (likely(!reader->origin.swapped && is_plain(reader, false)))
		return take_record(reader, packet, false);
	return next_of_any_kind(reader, packet, error);
}
