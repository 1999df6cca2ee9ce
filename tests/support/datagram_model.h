/* SPDX-License-Identifier: MIT */
/*
 * A UDP endpoint on rings in memory, and a plain builder of frames for it. The builder works a byte
 * at a time, and shares no code with the library.
 */
#pragma once

#include "datagram/endpoint.h"
#include "memory_queue.h"

#define MODEL_INTERFACE 7
#define MODEL_VLAN_DEVICE 8
#define MODEL_OTHER_DEVICE 9
#define MODEL_VLAN_TAG 0x81000064U
#define MODEL_VLAN_MTU 1400
#define MODEL_MAC ((struct fastpkt_mac){ { 2, 0, 0, 0, 0, 2 } })

struct model_packet {
	struct fastpkt_mac destination_mac, source_mac;
	uint32_t vlan_tags[2];
	struct fastpkt_address source, destination;
	uint16_t source_port, destination_port;
	uint8_t ttl, traffic_class;
	uint8_t first_extension; /* the type of the first IPv6 extension header, if there are
				    options */
	const uint8_t *options;	 /* IPv4 options, or IPv6 extension headers */
	uint32_t options_len;
	const uint8_t *payload;
	uint32_t len;
};

struct model_frame {
	uint8_t bytes[FASTPKT_MAX_FRAME_SIZE + 256];
	uint32_t len;
	uint32_t ip, udp; /* the offsets of those headers */
};

static inline struct fastpkt_address model_address(const char *text)
{
	struct fastpkt_address address;

	if (fastpkt_address_parse(text, &address, NULL))
		abort();
	return address;
}

static inline void model_add_address(struct fastpkt_udp *udp, uint32_t device, const char *text,
				     uint32_t length)
{
	struct host_address address = { { model_address(text), length }, .device = device };

	if (!ARRAY_APPEND(&udp->host.addresses, address))
		abort();
}

static inline struct fastpkt_udp *model_endpoint(struct memory_queue **memories, uint32_t count,
						 uint32_t mtu, struct fastpkt_udp_options options)
{
	struct host_link interface = { MODEL_INTERFACE, mtu, .mac = MODEL_MAC };
	struct host_link vlan = {
		MODEL_VLAN_DEVICE, MODEL_VLAN_MTU, { MODEL_VLAN_TAG }, MODEL_MAC
	};
	struct fastpkt_queue *queues[FASTPKT_MAX_QUEUES];
	struct fastpkt_udp *udp;

	for (uint32_t i = 0; i < count; i++)
		queues[i] = memories[i]->queue;
	options.queues = count;
	udp = fastpkt_udp_create(queues, &options);
	if (!udp || !ARRAY_APPEND(&udp->host.links, interface) ||
	    !ARRAY_APPEND(&udp->host.links, vlan))
		abort();
	udp->interface = MODEL_INTERFACE;
	model_add_address(udp, MODEL_INTERFACE, "198.19.5.2", 24);
	model_add_address(udp, MODEL_INTERFACE, "198.19.0.2", 24);
	model_add_address(udp, MODEL_INTERFACE, "fe80::2", 64);
	model_add_address(udp, MODEL_INTERFACE, "2001:2:0:1::2", 64);
	model_add_address(udp, MODEL_VLAN_DEVICE, "198.19.100.2", 24);
	model_add_address(udp, MODEL_OTHER_DEVICE, "198.18.0.53", 32);
	model_add_address(udp, MODEL_OTHER_DEVICE, "fe80::9", 64);
	fastpkt_udp_adopt_host(udp);
	return udp;
}

static inline struct model_packet model_request(int version)
{
	return (struct model_packet){
		.destination_mac = MODEL_MAC,
		.source_mac = { { 2, 0, 0, 0, 0, 1 } },
		.source = model_address(version == 4 ? "198.19.0.1" : "2001:2:0:1::1"),
		.destination = model_address(version == 4 ? "198.19.0.2" : "2001:2:0:1::2"),
		.source_port = 5000,
		.destination_port = 40000,
		.ttl = 57,
	};
}

static inline uint32_t model_sum(uint32_t sum, const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		sum += i % 2 ? bytes[i] : bytes[i] * 256U;
	while (sum > 0xffff)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

static inline void model_set16(uint8_t *at, uint32_t value)
{
	at[0] = (uint8_t)(value >> 8);
	at[1] = (uint8_t)value;
}

static inline uint32_t model_get16(const uint8_t *at)
{
	return at[0] * 256U + at[1];
}

static inline void model_put(struct model_frame *frame, const void *bytes, size_t len)
{
	if (len)
		memcpy(frame->bytes + frame->len, bytes, len);
	frame->len += (uint32_t)len;
}

static inline void model_put16(struct model_frame *frame, uint32_t value)
{
	model_set16(frame->bytes + frame->len, value);
	frame->len += 2;
}

static inline uint32_t model_pseudo_sum(const uint8_t *ip, uint32_t udp_len)
{
	return ip[0] >> 4 == 4 ? model_sum(17 + udp_len, ip + 12, 8)
			       : model_sum(17 + udp_len, ip + 8, 32);
}

static inline void model_seal_ipv4(struct model_frame *frame)
{
	uint8_t *ip = frame->bytes + frame->ip;

	model_set16(ip + 10, 0);
	model_set16(ip + 10, ~model_sum(0, ip, frame->udp - frame->ip));
}

static inline void model_put_ip(const struct model_packet *packet, struct model_frame *frame)
{
	uint32_t carried = packet->options_len + 8 + packet->len;
	size_t address_size = packet->source.version == 4 ? 4 : 16;

	model_put16(frame, address_size == 4 ? 0x0800 : 0x86dd);
	frame->ip = frame->len;
	if (address_size == 4) {
		model_put16(frame, (0x45 + packet->options_len / 4) << 8 | packet->traffic_class);
		model_put16(frame, 20 + carried);
		model_put(frame, (uint8_t[]){ 0, 0, 0x40, 0, packet->ttl, 17, 0, 0 }, 8);
	} else {
		model_put16(frame, 0x6000 | (uint32_t)packet->traffic_class << 4);
		model_put16(frame, 0);
		model_put16(frame, carried);
		model_put16(frame, (packet->options_len ? packet->first_extension : 17U) << 8 |
					   packet->ttl);
	}
	model_put(frame, packet->source.bytes, address_size);
	model_put(frame, packet->destination.bytes, address_size);
	model_put(frame, packet->options, packet->options_len);
	frame->udp = frame->len;
	if (address_size == 4)
		model_seal_ipv4(frame);
}

/* The frame is padded with zeros to 60 bytes. */
static inline void model_build(const struct model_packet *packet, struct model_frame *frame)
{
	uint32_t udp_len = 8 + packet->len, sum;

	frame->len = 0;
	model_put(frame, &packet->destination_mac, 6);
	model_put(frame, &packet->source_mac, 6);
	for (int i = 0; i < 2 && packet->vlan_tags[i]; i++) {
		model_put16(frame, packet->vlan_tags[i] >> 16);
		model_put16(frame, packet->vlan_tags[i]);
	}
	model_put_ip(packet, frame);
	model_put16(frame, packet->source_port);
	model_put16(frame, packet->destination_port);
	model_put16(frame, udp_len);
	model_put16(frame, 0);
	model_put(frame, packet->payload, packet->len);
	sum = model_sum(model_pseudo_sum(frame->bytes + frame->ip, udp_len),
			frame->bytes + frame->udp, udp_len);
	model_set16(frame->bytes + frame->udp + 6, sum == 0xffff ? sum : ~sum);
	while (frame->len < 60)
		frame->bytes[frame->len++] = 0;
}
