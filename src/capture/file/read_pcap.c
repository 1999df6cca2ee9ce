/* SPDX-License-Identifier: MIT */
/* Reading pcap. */
#include "reading.h"

static bool is_magic(uint32_t magic)
{
	return magic == PCAP_MAGIC_MICRO || magic == PCAP_MAGIC_NANO || magic == PCAP_MAGIC_PATCHED;
}

int fastpkt_pcap_start(struct fastpkt_reader *reader, struct fastpkt_error *error)
{
	struct input *input = &reader->input;
	bool swapped = !is_magic(load32(input_bytes(input), false));
	uint32_t magic = load32(input_bytes(input), swapped), link;
	const uint8_t *header;
	int code;

	if (!is_magic(magic))
		return 1;
	code = input_need(input, PCAP_HEADER, error);
	if (code <= 0)
		return fastpkt_reader_ran_out(reader, code, error);
	header = input_bytes(input);
	if (load16(header + 4, swapped) != PCAP_MAJOR)
		return fastpkt_reader_damaged(reader, "its pcap version is not 2", error);

	link = load32(header + 20, swapped);
	reader->first = (struct interface){
		.tick_ns = magic == PCAP_MAGIC_NANO ? 1 : NS_PER_US,
		.link_type = portable_link_type(link & PCAP_LINK_MASK),
		.snaplen = load32(header + 16, swapped),
		.fcs_bytes =
			link & PCAP_FCS_KNOWN ? (int)(link >> PCAP_FCS_SHIFT) * 2 : FCS_UNKNOWN,
	};
	reader->record_head = magic == PCAP_MAGIC_PATCHED ? PCAP_PATCHED_RECORD : PCAP_RECORD;
	reader->origin.swapped = swapped;
	reader->origin.snaplen = fastpkt_reader_snaplen(reader);
	reader->origin.fcs_bytes = reader->first.fcs_bytes;
	input_take(input, PCAP_HEADER);
	return 0;
}

int fastpkt_pcap_next(struct fastpkt_reader *reader, struct fastpkt_packet *packet,
		      struct fastpkt_error *error)
{
	struct input *input = &reader->input;
	bool swapped = reader->origin.swapped;
	size_t head = reader->record_head;
	const uint8_t *record;
	uint32_t caplen;
	int code = input_need(input, head, error);

	if (unlikely(code <= 0))
		return fastpkt_reader_ran_out(reader, code, error);
	caplen = load32(input_bytes(input) + 8, swapped);
	/* Writers do exceed a small snaplen, so only a length above both is taken for damage. */
	if (unlikely(caplen > FASTPKT_MAX_SNAPLEN && caplen > reader->first.snaplen))
		return fastpkt_reader_damaged(reader, "a packet is far longer than the snaplen",
					      error);
	if (unlikely(caplen > FASTPKT_MAX_RECORD))
		return fastpkt_reader_over_limit(reader, "a packet of more than 16 MiB", error);
	code = input_need(input, head + caplen, error);
	if (unlikely(code <= 0))
		return fastpkt_reader_ran_out(reader, code, error);

	record = input_bytes(input);
	*packet = (struct fastpkt_packet){
		.data = record + head,
		.origin = &reader->origin,
		.time_ns = load32(record, swapped) * NS_PER_S +
			   load32(record + 4, swapped) * reader->first.tick_ns,
		.caplen = caplen,
		.len = load32(record + 12, swapped),
		.link_type = reader->first.link_type,
	};
	input_take(input, head + caplen);
	return 1;
}
