/* SPDX-License-Identifier: MIT */
#include "burst.h"
#include "record_store.h"

ALWAYS_INLINE size_t measure(const struct fastpkt_packet *packets, unsigned int count,
			     uint32_t snaplen, bool pcapng)
{
	size_t size = 0;

	for (const struct fastpkt_packet *packet = packets; packet < packets + count; packet++) {
		uint32_t caplen = MIN(packet->caplen, snaplen);

		if (unlikely(
			    !packet->data || packet_is_from_file(packet) ||
			    packet->link_type != packets->link_type ||
			    (pcapng ? packet->interface != packets->interface : packet->time_ns > LAST_PCAP_NS)))
			return 0;
		size += pcapng ? packet_block_size(packet, caplen) : PCAP_RECORD + caplen;
	}
	return size;
}

struct burst fastpkt_encoder_measure(const struct encoder *encoder,
				     const struct fastpkt_packet *packets, unsigned int count)
{
	uint32_t snaplen = encoder->options->snaplen;

	return (struct burst){ .packets = packets,
			       .count = count,
			       .size = encoder->pcapng ? measure(packets, count, snaplen, true)
						       : measure(packets, count, snaplen, false) };
}

bool fastpkt_encoder_place(const struct encoder *encoder, struct burst *burst)
{
	if (!burst->size || !encoder->link_count || encoder->swapped)
		return false;
	if (!encoder->pcapng)
		return encoder->links[0].type == burst->packets->link_type;
	for (burst->link = 0; burst->link < encoder->link_count; burst->link++)
		if (is_link_of(&encoder->links[burst->link], burst->packets))
			return true;
	return false;
}

ALWAYS_INLINE void fill(const struct fastpkt_recorder_options *options, const struct burst *burst,
			struct records records, bool pcapng)
{
	const struct fastpkt_packet *packet = burst->packets, *end = packet + burst->count;
	uint32_t link = burst->link, snaplen = options->snaplen;
	bool microseconds = options->microseconds;

	for (; packet < end; packet++) {
		uint32_t caplen = MIN(packet->caplen, snaplen);
		uint8_t *at = records_end(&records);

		at = pcapng ? store_packet_block(at, packet, NULL, 0, caplen, link, false)
			    : store_pcap_record(at, packet, caplen, microseconds, false);
		records_add(&records, at, RECORD_PACKET);
	}
}

void fastpkt_encoder_fill(const struct encoder *encoder, const struct burst *burst,
			  const struct records *claimed)
{
	if (encoder->pcapng)
		fill(encoder->options, burst, *claimed, true);
	else
		fill(encoder->options, burst, *claimed, false);
}
