/* SPDX-License-Identifier: MIT */
/* UDP endpoints on rings in memory. A plain builder says what each sent frame must be. */
#include "unit.h"

#include "datagram/payload_sum.h"
#include "datagram_model.h"

#define MTU 1500
#define JUMBO 9000

struct rig {
	struct memory_queue *memory;
	struct fastpkt_udp *udp;
	uint8_t ttl, traffic_class;
};

static uint8_t noise[2 * JUMBO];

static struct rig open_rig(uint32_t mtu, struct fastpkt_udp_options options)
{
	struct rig rig = {
		.memory = memory_queue_open(
			(struct fastpkt_port_options){ .rx_ring_size = 128, .tx_buffers = 64 }, mtu)
	};

	rig.udp = model_endpoint(&rig.memory, 1, mtu, options);
	rig.ttl = (uint8_t)(options.ttl ?: 64);
	rig.traffic_class = (uint8_t)(options.dscp << 2 | options.ecn);
	return rig;
}

static struct rig plain_rig(void)
{
	return open_rig(MTU, (struct fastpkt_udp_options){ 0 });
}

static struct fastpkt_udp_stats stats_of(const struct rig *rig)
{
	struct fastpkt_udp_stats stats = { .struct_size = sizeof(stats) };

	assert_int_equal(fastpkt_udp_stats(rig->udp, &stats), 0);
	return stats;
}

static void assert_every_buffer_is_back(const struct memory_queue *memory)
{
	assert_int_equal(memory->fill.producer - memory->fill.consumer,
			 memory->queue->layout.rx_buffers);
	assert_int_equal(memory->queue->free_count, memory->queue->layout.tx_buffers);
}

/* Each frame was counted once, and closing leaves no buffer with the endpoint. */
static void close_rig(struct rig *rig)
{
	struct fastpkt_udp_stats stats;

	fastpkt_udp_flush(rig->udp);
	memory_queue_transmit(rig->memory, NULL, UINT32_MAX);
	stats = stats_of(rig);
	assert_int_equal(rig->memory->queue->counters.rx_frames,
			 stats.rx_datagrams + stats.rx_drop_not_udp + stats.rx_drop_fragment +
				 stats.rx_drop_malformed + stats.rx_drop_ip_options +
				 stats.rx_drop_checksum + stats.rx_drop_source +
				 stats.rx_drop_destination + stats.rx_drop_group);
	fastpkt_udp_close(rig->udp);
	assert_int_equal(rig->memory->queue->counters.tx_sent, stats.tx_datagrams);
	assert_every_buffer_is_back(rig->memory);
	memory_queue_close(rig->memory);
}

static const struct fastpkt_datagram *offer_frame(struct rig *rig, const struct model_frame *frame)
{
	const struct fastpkt_datagram *datagram;

	assert_true(memory_queue_deliver(rig->memory, frame->bytes, frame->len));
	return fastpkt_udp_receive(rig->udp, &datagram, 1, 0) == 1 ? datagram : NULL;
}

static const struct fastpkt_datagram *offer(struct rig *rig, struct model_packet packet)
{
	struct model_frame frame;

	model_build(&packet, &frame);
	return offer_frame(rig, &frame);
}

#define assert_dropped(rig, offering, counter)                                                     \
	do {                                                                                       \
		uint64_t before = stats_of(rig).counter;                                           \
                                                                                                   \
		assert_null(offering);                                                             \
		assert_int_equal(stats_of(rig).counter, before + 1);                               \
	} while (0)

static struct model_packet answer_to(const struct rig *rig, struct model_packet request,
				     const uint8_t *payload, uint32_t len)
{
	return (struct model_packet){ request.source_mac,
				      request.destination_mac,
				      { request.vlan_tags[0], request.vlan_tags[1] },
				      request.destination,
				      request.source,
				      request.destination_port,
				      request.source_port,
				      rig->ttl,
				      rig->traffic_class,
				      .payload = payload,
				      .len = len };
}

/* The next frame in the TX ring, which may be in several segments, is exactly this packet. */
static void assert_sent(struct rig *rig, struct model_packet packet)
{
	struct model_frame expected;
	struct fastpkt_frame sent;

	model_build(&packet, &expected);
	assert_true(fastpkt_udp_flush(rig->udp) > 0);
	for (uint32_t at = 0; at < expected.len; at += sent.len) {
		assert_int_equal(memory_queue_transmit(rig->memory, &sent, 1), 1);
		assert_in_range(sent.len, 1, expected.len - at);
		assert_memory_equal(sent.data, expected.bytes + at, sent.len);
	}
}

static void reply_with(struct rig *rig, const struct fastpkt_datagram *datagram,
		       const uint8_t *payload, uint32_t len)
{
	if (datagram)
		memcpy(datagram->payload, payload, len);
	assert_int_equal(fastpkt_udp_reply(rig->udp, datagram, len), 0);
}

static struct model_packet between(const char *source, const char *destination)
{
	struct model_packet packet = model_request(4);

	packet.source = model_address(source);
	packet.destination = model_address(destination);
	return packet;
}

static struct model_packet with_options(int version, uint8_t type, const char *bytes, uint32_t len)
{
	struct model_packet packet = model_request(version);

	packet.first_extension = type;
	packet.options = (const uint8_t *)bytes;
	packet.options_len = len;
	return packet;
}

static struct model_packet random_request(uint64_t *seed)
{
	static const uint32_t tags[][2] = {
		{ 0 }, { 0 }, { 0x8100a064 }, { 0x81000000 }, { 0x88a80fa0, 0x81000007 }
	};
	const struct model_packet kinds[] = {
		model_request(4),
		model_request(4),
		model_request(6),
		between("198.18.7.7", "198.18.0.53"),
		between("fe80::1", "fe80::2"),
		with_options(4, 0, "\1\x94\4\0\0\0\0\0", 8),
		with_options(6, 0, "\x3c\0\5\2\0\0\1\0\x2c\0\0\0\1\2\0\0\x11\0\0\0\1\2\3\4", 24),
	};
	struct model_packet packet = kinds[random_below(seed, ARRAY_SIZE(kinds))];

	memcpy(packet.vlan_tags, tags[random_below(seed, ARRAY_SIZE(tags))], sizeof(tags[0]));
	packet.source_mac.bytes[5] = (uint8_t)random_below(seed, 256);
	packet.source_port = (uint16_t)(1 + random_below(seed, UINT16_MAX));
	packet.destination_port = (uint16_t)(1 + random_below(seed, UINT16_MAX));
	packet.ttl = (uint8_t)random_below(seed, 256);
	packet.traffic_class = (uint8_t)random_below(seed, 256);
	packet.payload = noise + random_below(seed, JUMBO);
	packet.len = random_below(seed, random_below(seed, 3) ? 120 : 1400);
	return packet;
}

static void assert_describes(const struct fastpkt_datagram *datagram, struct model_packet request)
{
	uint32_t mtu = (request.vlan_tags[0] & 0xfff) == 100 ? MODEL_VLAN_MTU : MTU;

	assert_int_equal(datagram->len, request.len);
	assert_memory_equal(datagram->payload, request.payload, request.len);
	assert_int_equal(datagram->room, mtu - (request.source.version == 4 ? 28 : 48));
	assert_memory_equal(datagram->peer.address.bytes, request.source.bytes, 16);
	assert_int_equal(datagram->peer.address.scope,
			 request.source.bytes[0] == 0xfe ? MODEL_INTERFACE : 0);
	assert_int_equal(datagram->peer.port, request.source_port);
	assert_int_equal(datagram->ttl, request.ttl);
	assert_int_equal(datagram->traffic_class, request.traffic_class);
	assert_int_equal(datagram->flags, 0);
}

/* Ignores the datagram, or answers it in one of the three ways. */
static void answer_somehow(struct rig *rig, const struct fastpkt_datagram *datagram,
			   struct model_packet request, uint64_t *seed)
{
	const uint32_t lengths[] = { random_below(seed, 20), random_below(seed, 200),
				     random_below(seed, datagram->room), datagram->room };
	uint32_t len = lengths[random_below(seed, ARRAY_SIZE(lengths))];
	const uint8_t *payload = noise + random_below(seed, JUMBO);
	struct fastpkt_udp_peer peer = datagram->peer;
	uint8_t *place;

	switch (random_below(seed, 5)) {
	case 0:
		return;
	case 1:
		assert_int_equal(fastpkt_udp_send(rig->udp, &peer, payload, len), 0);
		break;
	case 2:
		assert_int_equal(fastpkt_udp_reserve(rig->udp, &peer, &place), datagram->room);
		memcpy(place, payload, len);
		memset(&peer, 0, sizeof(peer));
		assert_int_equal(fastpkt_udp_commit(rig->udp, len), 0);
		break;
	default:
		reply_with(rig, datagram, payload, len);
	}
	assert_sent(rig, answer_to(rig, request, payload, len));
}

TEST(any_part_of_any_burst_is_answered_to_the_byte)
{
	struct rig rig =
		open_rig(MTU, (struct fastpkt_udp_options){ .ttl = 200, .dscp = 46, .ecn = 2 });
	uint64_t seed = 1;

	for (int round = 0; round < 400; round++) {
		uint32_t count = 1 + random_below(&seed, 64);
		const struct fastpkt_datagram *datagrams[100];
		struct model_packet requests[64];
		struct model_frame frame;

		for (uint32_t i = 0; i < count; i++) {
			requests[i] = random_request(&seed);
			model_build(&requests[i], &frame);
			model_put(&frame, noise, random_below(&seed, 9)); /* a trailer */
			assert_true(memory_queue_deliver(rig.memory, frame.bytes, frame.len));
		}
		assert_int_equal(fastpkt_udp_receive(rig.udp, datagrams, 100, 0), count);
		while (count--) {
			assert_describes(datagrams[count], requests[count]);
			answer_somehow(&rig, datagrams[count], requests[count], &seed);
		}
	}
	close_rig(&rig);
}

static void damage(struct model_frame *frame, uint64_t *seed)
{
	static const uint8_t telling[] = { 0, 0, 1, 7, 8, 17, 43, 44, 60, 0x45, 0x4f, 0x81, 0xff };

	for (uint32_t changes = 1 + random_below(seed, 3); changes--;)
		frame->bytes[random_below(seed, frame->udp + 8)] =
			random_below(seed, 2) ? telling[random_below(seed, sizeof(telling))]
					      : (uint8_t)random_below(seed, 256);
	if (frame->bytes[frame->ip] >> 4 == 4 && random_below(seed, 2))
		model_seal_ipv4(frame);
	if (!random_below(seed, 4))
		frame->len = random_below(seed, frame->len);
}

/* The UMEM has no red zones. So the frame lies at the end of memory that ASan does watch. */
static const struct fastpkt_datagram *parse_on_the_heap(struct rig *rig, uint8_t **copy,
							const struct model_frame *frame)
{
	const struct fastpkt_datagram *datagram = NULL;
	uint8_t *base = rig->memory->queue->area.base;
	uint32_t refilled = rig->memory->fill.producer;

	*copy = malloc(frame->len ?: 1);
	assert_non_null(*copy);
	memcpy(*copy, frame->bytes, frame->len);
	rig->memory->queue->area.base = *copy;
	fastpkt_udp_parse(rig->udp, &(struct fastpkt_frame){ *copy, frame->len }, 1, &datagram);
	rig->memory->queue->area.base = base;
	rig->memory->fill.producer = rig->memory->queue->fill.cached_prod = refilled;
	rig->udp->held_count = 0;
	return datagram;
}

TEST(no_byte_beyond_a_damaged_frame_is_read)
{
	struct rig rig = plain_rig();
	uint64_t seed = 2, accepted = 0;

	for (int round = 0; round < 60000; round++) {
		struct model_packet request = random_request(&seed);
		const struct fastpkt_datagram *datagram;
		struct model_frame frame;
		uint8_t *copy;

		request.len %= 130;
		model_build(&request, &frame);
		damage(&frame, &seed);
		datagram = parse_on_the_heap(&rig, &copy, &frame);
		assert_true(!datagram || (datagram->payload >= copy + 42 &&
					  datagram->payload + datagram->len <= copy + frame.len));
		accepted += datagram != NULL;
		free(copy);
	}
	assert_in_range(accepted, 3000, 30000);
	fastpkt_udp_close(rig.udp);
	memory_queue_close(rig.memory);
}

static struct model_packet packet_from(const struct fastpkt_udp_peer *peer)
{
	return (struct model_packet){ peer->local_mac,
				      peer->mac,
				      { peer->vlan_tags[0], peer->vlan_tags[1] },
				      peer->address,
				      peer->local_address,
				      peer->port,
				      .destination_port = peer->local_port };
}

TEST(whatever_is_accepted_of_damaged_frames_gets_a_sound_reply)
{
	for (uint32_t skip = 0; skip < 2; skip++) {
		struct rig rig = open_rig(MTU, (struct fastpkt_udp_options){
						       .skip_verification = skip, .multicast = 1 });
		uint64_t seed = 3;

		for (int round = 0; round < 20000; round++) {
			struct model_packet request = random_request(&seed);
			const struct fastpkt_datagram *datagram;
			struct model_frame frame;

			model_build(&request, &frame);
			damage(&frame, &seed);
			if (!(datagram = offer_frame(&rig, &frame)))
				continue;
			assert_false(
				(datagram->peer.mac.bytes[0] | datagram->peer.local_mac.bytes[0]) &
				1);
			reply_with(&rig, datagram, noise, request.len % 200);
			assert_sent(&rig, answer_to(&rig, packet_from(&datagram->peer), noise,
						    request.len % 200));
		}
		assert_in_range(stats_of(&rig).rx_datagrams, 1000, 15000);
		close_rig(&rig);
	}
}

/* Among all payloads of two bytes is the one whose checksum is zero. */
TEST(whole_bursts_get_every_possible_checksum_right)
{
	struct rig rig = plain_rig();
	struct model_packet request = model_request(4);
	struct model_frame frame;

	model_build(&request, &frame);
	for (uint16_t first = 0, round = 0; round < 1024; first += 64, round++) {
		const struct fastpkt_datagram *datagrams[64];
		uint8_t payloads[64][2];

		for (int i = 0; i < 64; i++)
			assert_true(memory_queue_deliver(rig.memory, frame.bytes, frame.len));
		assert_int_equal(fastpkt_udp_receive(rig.udp, datagrams, 64, 0), 64);
		for (uint32_t i = 0; i < 64; i++) {
			model_set16(payloads[i], first + i);
			reply_with(&rig, datagrams[i], payloads[i], 2);
		}
		for (int i = 0; i < 64; i++)
			assert_sent(&rig, answer_to(&rig, request, payloads[i], 2));
	}
	close_rig(&rig);
}

TEST(every_flipped_bit_of_a_datagram_is_noticed)
{
	struct rig rig = plain_rig();

	for (uint32_t len = 0; len < 200; len += 11)
		for (int version = 4; version <= 6; version += 2) {
			struct model_packet request = model_request(version);
			struct model_frame frame;

			request.payload = noise;
			request.len = len;
			model_build(&request, &frame);
			/* No checksum covers the first 8 bytes of an IPv6 header. */
			for (uint32_t bit = 8 * (frame.ip + (version == 6 ? 8 : 0));
			     bit < 8 * (frame.udp + 8 + len); bit++) {
				frame.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
				assert_null(offer_frame(&rig, &frame));
				frame.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
			}
			assert_non_null(offer_frame(&rig, &frame));
		}
	close_rig(&rig);
}

/* A request with 10 bytes of payload, in which the 16 bits at this offset from IP are replaced. */
static const struct fastpkt_datagram *offer_changed(struct rig *rig, int version, int offset,
						    uint32_t value)
{
	struct model_packet request = model_request(version);
	struct model_frame frame;

	request.payload = noise;
	request.len = 10;
	model_build(&request, &frame);
	model_set16(frame.bytes + frame.ip + offset, value);
	if (version == 4 && offset != IPV4_CHECKSUM)
		model_seal_ipv4(&frame);
	return offer_frame(rig, &frame);
}

TEST(each_bad_header_has_its_counter)
{
	struct rig rig = plain_rig();

	assert_dropped(&rig, offer_changed(&rig, 4, -2, 0x0806), rx_drop_not_udp);
	assert_dropped(&rig, offer_changed(&rig, 4, 8, 0x4006), rx_drop_not_udp);
	assert_dropped(&rig, offer_changed(&rig, 6, 6, 0x3a40), rx_drop_not_udp);
	assert_dropped(&rig, offer_changed(&rig, 4, 6, 0x2000), rx_drop_fragment);
	assert_dropped(&rig, offer_changed(&rig, 4, 6, 0x0001), rx_drop_fragment);
	assert_dropped(&rig, offer_changed(&rig, 4, 0, 0x4400), rx_drop_malformed);
	assert_dropped(&rig, offer_changed(&rig, 4, 0, 0x6500), rx_drop_malformed);
	assert_dropped(&rig, offer_changed(&rig, 6, 0, 0x4000), rx_drop_malformed);
	assert_dropped(&rig, offer_changed(&rig, 4, 2, 47), rx_drop_malformed);
	assert_dropped(&rig, offer_changed(&rig, 4, 2, 27), rx_drop_malformed);
	assert_dropped(&rig, offer_changed(&rig, 6, 4, 19), rx_drop_malformed);
	assert_dropped(&rig, offer_changed(&rig, 4, 24, 7), rx_drop_malformed);
	/* This length reaches into the Ethernet padding. */
	assert_dropped(&rig, offer_changed(&rig, 4, 24, 19), rx_drop_malformed);
	assert_dropped(&rig, offer_changed(&rig, 4, 10, 1), rx_drop_checksum);
	assert_dropped(&rig, offer_changed(&rig, 4, 26, 1), rx_drop_checksum);
	assert_dropped(&rig, offer_changed(&rig, 6, 46, 0), rx_drop_checksum);
	assert_non_null(offer_changed(&rig, 4, 26, 0));
	/* As with a socket, what follows the UDP length inside the IP packet is ignored. */
	assert_int_equal(offer_changed(&rig, 4, 2, 46)->len, 10);
	close_rig(&rig);

	rig = open_rig(MTU, (struct fastpkt_udp_options){ .skip_verification = 1 });
	assert_non_null(offer_changed(&rig, 4, 10, 1));
	assert_non_null(offer_changed(&rig, 6, 46, 1));
	assert_dropped(&rig, offer_changed(&rig, 6, 46, 0), rx_drop_checksum);
	close_rig(&rig);
}

TEST(options_that_rule_out_delivery_are_heeded)
{
	struct rig rig = plain_rig();

#define OFFER(version, type, bytes)                                                                \
	offer(&rig, with_options(version, type, bytes, sizeof(bytes) - 1))
	assert_dropped(&rig, OFFER(4, 0, "\x83\7\4\1\2\3\4\0"), rx_drop_ip_options);
	assert_non_null(OFFER(4, 0, "\x83\7\x08\1\2\3\4\0"));
	assert_dropped(&rig, OFFER(4, 0, "\1\7\4\0"), rx_drop_malformed);
	assert_dropped(&rig, OFFER(4, 0, "\7\0\0\0"), rx_drop_malformed);
	assert_dropped(&rig, OFFER(6, 43, "\x11\0\4\1\0\0\0\0"), rx_drop_ip_options);
	assert_non_null(OFFER(6, 43, "\x11\0\4\0\0\0\0\0"));
	assert_dropped(&rig, OFFER(6, 60, "\x11\0\x5e\4\0\0\0\0"), rx_drop_ip_options);
	assert_dropped(&rig, OFFER(6, 60, "\x11\0\1\5\0\0\0\0"), rx_drop_malformed);
	assert_dropped(&rig, OFFER(6, 60, "\x11\2\1\4\0\0\0\0"), rx_drop_malformed);
	assert_dropped(&rig, OFFER(6, 60, "\0\0\1\4\0\0\0\0\x11\0\1\4\0\0\0\0"), rx_drop_malformed);
	assert_dropped(&rig, OFFER(6, 44, "\x11\0\0\1\0\0\0\0"), rx_drop_fragment);
	assert_dropped(&rig, OFFER(6, 44, "\x11\0\0\x08\0\0\0\0"), rx_drop_fragment);
	close_rig(&rig);
}

TEST(headers_that_fill_the_buffer_leave_only_its_rest_as_room)
{
	static uint8_t headers[3776];
	struct rig rig = open_rig(JUMBO, (struct fastpkt_udp_options){ 0 });
	struct model_packet request = with_options(6, 60, (char *)headers, 3712);
	const struct fastpkt_datagram *datagram;

	memcpy(headers, (uint8_t[]){ 60, 255 }, 2);
	memcpy(headers + 2048, (uint8_t[]){ 17, (3712 - 2048) / 8 - 1 }, 2);
	datagram = offer(&rig, request);
	assert_int_equal(datagram->room, 4096 - 256 - 62 - 3712);
	reply_with(&rig, datagram, noise, datagram->room);
	assert_sent(&rig, answer_to(&rig, request, noise, 66));
	request.options_len += 64;
	headers[2049] += 8;
	assert_dropped(&rig, offer(&rig, request), rx_drop_ip_options);
	close_rig(&rig);
}

TEST(an_offloaded_checksum_is_accepted_and_a_computed_zero_is_sent_as_ones)
{
	struct rig rig = plain_rig();

	for (int version = 4; version <= 6; version += 2) {
		struct model_packet request = model_request(version);
		uint8_t payload[2] = { 0 };
		struct model_packet answer = answer_to(&rig, request, payload, 2);
		struct model_frame frame;

		model_build(&answer, &frame);
		memcpy(payload, frame.bytes + frame.udp + 6, 2);
		model_build(&answer, &frame);
		assert_int_equal(model_get16(frame.bytes + frame.udp + 6), 0xffff);

		request.payload = payload;
		request.len = 2;
		assert_non_null(offer(&rig, request));
		model_build(&request, &frame);
		model_set16(frame.bytes + frame.udp + 6,
			    model_pseudo_sum(frame.bytes + frame.ip, 10));
		reply_with(&rig, offer_frame(&rig, &frame), payload, 2);
		assert_sent(&rig, answer);
	}
	close_rig(&rig);
}

TEST(only_datagrams_between_one_host_and_this_one_are_received)
{
	static const char *const bad_sources[] = {
		"0.0.0.0", "127.0.0.1", "224.0.0.1", "198.19.0.2",	  "255.255.255.255",
		"::",	   "::1",	"ff02::1",   "::ffff:198.19.0.1", "2001:2:0:1::2"
	};
	static const char *const strangers[] = { "198.19.1.2",	  "0.0.0.0", "127.0.0.1",
						 "2001:2:0:2::2", "::",	     "::1",
						 "fe80::9" };
	struct rig rig = plain_rig();
	struct model_packet packet = model_request(4);

	assert_non_null(offer(&rig, model_request(4)));
	assert_non_null(offer(&rig, model_request(6)));
	for (size_t i = 0; i < ARRAY_SIZE(bad_sources); i++) {
		const char *own = strchr(bad_sources[i], ':') ? "2001:2:0:1::2" : "198.19.0.2";

		assert_dropped(&rig, offer(&rig, between(bad_sources[i], own)), rx_drop_source);
	}
	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++) {
		const char *peer = strchr(strangers[i], ':') ? "2001:2:0:1::1" : "198.19.0.1";

		assert_dropped(&rig, offer(&rig, between(peer, strangers[i])), rx_drop_destination);
	}
	assert_dropped(&rig, offer(&rig, between("198.19.0.1", "198.19.0.255")), rx_drop_group);
	assert_dropped(&rig, offer(&rig, between("198.19.0.1", "255.255.255.255")), rx_drop_group);
	assert_dropped(&rig, offer(&rig, between("fe80::1", "ff02::1")), rx_drop_group);
	packet.source_port = 0;
	assert_dropped(&rig, offer(&rig, packet), rx_drop_source);
	close_rig(&rig);
}

/* Plays a router that brings each reply back. Returns how many replies the endpoint sent. */
static unsigned int replies_in_a_loop(struct rig *rig, struct model_packet packet)
{
	const struct fastpkt_datagram *datagram;
	unsigned int replies = 0;

	for (; replies < 10 && (datagram = offer(rig, packet)); replies++) {
		assert_int_equal(fastpkt_udp_reply(rig->udp, datagram, 0), 0);
		packet = answer_to(rig, packet, NULL, 0);
		assert_sent(rig, packet);
	}
	return replies;
}

TEST(an_endpoint_with_two_addresses_does_not_keep_answering_itself)
{
	const struct fastpkt_prefix served[] = { { model_address("2001:2::7"), 128 },
						 { model_address("2001:2::8"), 128 },
						 { model_address("198.18.8.0"), 24 } };
	struct rig rig = plain_rig();

	assert_int_equal(replies_in_a_loop(&rig, between("198.19.5.2", "198.19.0.2")), 0);
	assert_non_null(offer(&rig, model_request(4)));
	assert_in_range(replies_in_a_loop(&rig, between("198.19.5.2", "198.19.0.2")), 0, 1);
	assert_int_equal(stats_of(&rig).rx_drop_source, 2);
	assert_non_null(offer(&rig, between("fe80::9", "fe80::2")));
	close_rig(&rig);

	rig = open_rig(MTU,
		       (struct fastpkt_udp_options){ .addresses = served, .address_count = 3 });
	assert_int_equal(replies_in_a_loop(&rig, between("2001:2::7", "2001:2::8")), 0);
	/* A datagram to a client's address must not lock that client out. */
	assert_non_null(offer(&rig, between("198.19.0.1", "198.18.8.1")));
	assert_non_null(offer(&rig, between("198.18.8.1", "198.18.8.2")));
	close_rig(&rig);
}

TEST(the_option_addresses_replaces_those_of_the_host)
{
	const struct fastpkt_prefix served[] = { { model_address("198.18.8.0"), 21 },
						 { model_address("198.19.5.2"), 32 },
						 { model_address("::"), 0 } };
	struct rig rig =
		open_rig(MTU, (struct fastpkt_udp_options){
				      .addresses = served, .address_count = 3, .broadcast = 1 });

	assert_non_null(offer(&rig, between("198.19.0.1", "198.18.15.9")));
	assert_non_null(offer(&rig, between("2001:2::1", "2001:2::77")));
	assert_dropped(&rig, offer(&rig, between("198.19.0.1", "198.18.16.9")),
		       rx_drop_destination);
	assert_dropped(&rig, offer(&rig, model_request(4)), rx_drop_destination);
	assert_dropped(&rig, offer(&rig, between("2001:2::1", "::1")), rx_drop_destination);
	assert_memory_equal(&offer(&rig, between("198.19.0.1", "198.19.0.255"))->peer.local_address,
			    &served[1].address, sizeof(served[1].address));
	close_rig(&rig);
}

TEST(a_group_is_answered_from_the_address_that_suits_the_peer)
{
	static const struct {
		const char *source, *group, *answering;
		uint32_t tag, flags;
	} cases[] = {
		{ "198.19.0.1", "198.19.0.255", "198.19.0.2", 0, FASTPKT_DATAGRAM_BROADCAST },
		{ "198.19.5.1", "255.255.255.255", "198.19.5.2", 0, FASTPKT_DATAGRAM_BROADCAST },
		{ "198.18.9.9", "239.1.1.1", "198.19.100.2", MODEL_VLAN_TAG,
		  FASTPKT_DATAGRAM_MULTICAST },
		{ "fe80::1", "ff02::fb", "fe80::2", 0, FASTPKT_DATAGRAM_MULTICAST },
		{ "2001:2:0:9::1", "ff05::3", "2001:2:0:1::2", 0, FASTPKT_DATAGRAM_MULTICAST },
		{ "198.19.0.1", "198.19.0.2", "198.19.0.2", 0, 0 },
	};
	struct rig rig =
		open_rig(MTU, (struct fastpkt_udp_options){ .broadcast = 1, .multicast = 1 });
	struct model_packet request;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		const struct fastpkt_datagram *datagram;

		request = between(cases[i / 2].source, cases[i / 2].group);
		request.vlan_tags[0] = cases[i / 2].tag;
		memset(&request.destination_mac, 0xff, 6);
		reply_with(&rig, datagram = offer(&rig, request), noise, 30);
		assert_int_equal(datagram->flags, cases[i / 2].flags);
		if (datagram->flags)
			assert_memory_equal(datagram->group.bytes, request.destination.bytes, 16);
		request.destination = model_address(cases[i / 2].answering);
		request.destination_mac = MODEL_MAC;
		assert_sent(&rig, answer_to(&rig, request, noise, 30));
	}
	request = between("198.19.0.1", "255.255.255.255");
	request.vlan_tags[0] = 0x81000005;
	assert_dropped(&rig, offer(&rig, request), rx_drop_group);
	close_rig(&rig);
}

TEST(misuse_is_refused_and_loses_no_buffer)
{
	struct rig rig = open_rig(MTU, (struct fastpkt_udp_options){ .mtu = 1280 });
	const struct fastpkt_datagram *datagram = offer(&rig, model_request(4)), copy = *datagram;
	struct fastpkt_udp_peer peer = datagram->peer;
	uint8_t *place;

	assert_int_equal(fastpkt_udp_reply(rig.udp, &copy, 1), -EINVAL);
	assert_int_equal(fastpkt_udp_reply(rig.udp, datagram, 1253), -EMSGSIZE);
	assert_int_equal(fastpkt_udp_reply(rig.udp, datagram, SIZE_MAX), -EMSGSIZE);
	assert_int_equal(fastpkt_udp_reply(rig.udp, datagram, 1252), 0);
	assert_int_equal(fastpkt_udp_reply(rig.udp, datagram, 1), -EALREADY);
	assert_int_equal(fastpkt_udp_receive(rig.udp, &datagram, 0, 0), -EINVAL);
	assert_int_equal(fastpkt_udp_receive(rig.udp, &datagram, 1, 1000), 0);
	assert_int_equal(fastpkt_udp_reply(rig.udp, datagram, 1), -EINVAL);

	assert_int_equal(fastpkt_udp_send(rig.udp, &(struct fastpkt_udp_peer){ 0 }, NULL, 0),
			 -EDESTADDRREQ);
	assert_int_equal(fastpkt_udp_send(rig.udp, &peer, noise, 1253), -EMSGSIZE);
	assert_int_equal(fastpkt_udp_commit(rig.udp, 0), -EINVAL);
	peer.mtu = 1000;
	for (int i = 0; i < 200; i++)
		assert_int_equal(fastpkt_udp_reserve(rig.udp, &peer, &place), 972);
	assert_int_equal(fastpkt_udp_commit(rig.udp, 973), -EMSGSIZE);
	assert_int_equal(fastpkt_udp_commit(rig.udp, 972), 0);
	assert_int_equal(fastpkt_udp_commit(rig.udp, 1), -EINVAL);
	assert_int_equal(fastpkt_udp_reserve(rig.udp, &peer, &place), 972);
	assert_int_equal(stats_of(&rig).tx_drop_too_long, 4);
	assert_non_null(offer(&rig, model_request(6)));
	assert_int_equal(fastpkt_udp_commit(rig.udp, 1), -EINVAL);
	assert_int_equal(fastpkt_udp_reserve(rig.udp, &peer, &place), 972);
	close_rig(&rig);
}

TEST(a_full_link_refuses_new_datagrams_and_still_takes_replies)
{
	struct rig rig = plain_rig();
	const struct fastpkt_datagram *datagram = offer(&rig, model_request(4));

	for (int i = 0; i < 64; i++)
		assert_int_equal(fastpkt_udp_send(rig.udp, &datagram->peer, NULL, 0), 0);
	assert_int_equal(fastpkt_udp_send(rig.udp, &datagram->peer, NULL, 0), -ENOBUFS);
	assert_int_equal(stats_of(&rig).tx_drop_no_buffer, 1);
	assert_int_equal(fastpkt_udp_reply(rig.udp, datagram, 0), 0);
	assert_int_equal(fastpkt_udp_flush(rig.udp), 65);
	memory_queue_transmit(rig.memory, NULL, 1);
	assert_int_equal(fastpkt_udp_send(rig.udp, &datagram->peer, NULL, 0), 0);
	close_rig(&rig);
}

TEST(a_jumbo_answer_to_a_short_request_needs_a_new_buffer)
{
	struct rig rig = open_rig(JUMBO, (struct fastpkt_udp_options){ 0 });
	struct model_packet request = model_request(4);
	const struct fastpkt_datagram *datagram = offer(&rig, request);
	struct fastpkt_queue *queue = rig.memory->queue;
	struct fastpkt_frame frame = { datagram->payload - 42, 60 };

	assert_int_equal(fastpkt_queue_frame_room(queue, &frame), 4096 - 256);
	assert_int_equal(datagram->room, 4096 - 256 - 42);
	assert_int_equal(fastpkt_udp_max_payload(rig.udp, &datagram->peer), JUMBO - 28);
	assert_int_equal(fastpkt_udp_send(rig.udp, &datagram->peer, noise, JUMBO - 28), 0);
	reply_with(&rig, datagram, noise, datagram->room);
	assert_sent(&rig, answer_to(&rig, request, noise, JUMBO - 28));
	assert_sent(&rig, answer_to(&rig, request, noise, datagram->room));

	assert_int_equal(fastpkt_queue_alloc(queue, &frame, 1), 1);
	assert_int_equal(fastpkt_queue_frame_room(queue, &frame), JUMBO + 22);
	fastpkt_queue_release(queue, &frame, 1);
	assert_int_equal(fastpkt_queue_frame_room(queue, &(struct fastpkt_frame){ noise, 60 }), 0);
	close_rig(&rig);
}

TEST(queues_take_turns_and_each_gets_its_own_buffers_back)
{
	struct model_packet request = model_request(4);
	struct memory_queue *memories[3];
	struct fastpkt_udp *udp;
	struct model_frame frame;

	for (uint16_t i = 0; i < 3; i++) {
		memories[i] =
			memory_queue_open((struct fastpkt_port_options){ .rx_ring_size = 64 }, MTU);
		request.source_port = i + 1;
		model_build(&request, &frame);
		for (int n = 0; i != 1 && n < 4; n++)
			assert_true(memory_queue_deliver(memories[i], frame.bytes, frame.len));
	}
	udp = model_endpoint(memories, 3, MTU, (struct fastpkt_udp_options){ 0 });
	for (int round = 0; round < 4; round++) {
		const struct fastpkt_datagram *datagrams[2];

		assert_int_equal(fastpkt_udp_receive(udp, datagrams, 2, 0), 2);
		assert_int_equal(datagrams[0]->peer.port, round % 2 ? 3 : 1);
		assert_int_equal(fastpkt_udp_reply(udp, datagrams[1], 0), 0);
		assert_int_equal(fastpkt_udp_send(udp, &datagrams[0]->peer, NULL, 0), 0);
	}
	assert_int_equal(fastpkt_udp_flush(udp), 8);
	for (int i = 0; i < 3; i++)
		assert_int_equal(memory_queue_transmit(memories[i], NULL, 99), i == 1 ? 0 : 4);
	fastpkt_udp_close(udp);
	for (int i = 0; i < 3; i++) {
		assert_every_buffer_is_back(memories[i]);
		memory_queue_close(memories[i]);
	}
}

TEST(peers_are_told_apart_by_who_they_are_and_not_by_their_path)
{
	const struct fastpkt_udp_peer peer = { model_address("198.19.0.1"),
					       model_address("198.19.0.2"), .port = 5000,
					       .local_port = 53, .vlan_tags = { MODEL_VLAN_TAG } };
	struct fastpkt_udp_peer same = peer, others[7];

	same.mac.bytes[5] = same.local_mac.bytes[5] = same.address.bytes[9] = 1;
	same.vlan_tags[0] |= 0xa000;
	same.mtu = 1280;
	assert_true(fastpkt_udp_peer_equal(&peer, &same));
	assert_int_equal(fastpkt_udp_peer_hash(&peer, 1), fastpkt_udp_peer_hash(&same, 1));
	assert_int_not_equal(fastpkt_udp_peer_hash(&peer, 1), fastpkt_udp_peer_hash(&peer, 2));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		others[i] = peer;
	others[0].address.bytes[3]++;
	others[1].address.version = 6;
	others[2].port++;
	others[3].local_port++;
	others[4].local_address.bytes[0]++;
	others[5].vlan_tags[0]++;
	others[6].vlan_tags[1] = MODEL_VLAN_TAG;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		assert_false(fastpkt_udp_peer_equal(&peer, &others[i]));
		assert_true(fastpkt_udp_peer_compare(&peer, &others[i]) < 0);
		assert_true(fastpkt_udp_peer_compare(&others[i], &peer) > 0);
		assert_int_not_equal(fastpkt_udp_peer_hash(&peer, 1),
				     fastpkt_udp_peer_hash(&others[i], 1));
	}
}

TEST(neighbouring_peers_spread_over_a_table)
{
	struct fastpkt_udp_peer peer = { .address = model_address("2001:2::1") };
	unsigned int low[64] = { 0 }, high[64] = { 0 };

	for (peer.port = 0; peer.port < 64000; peer.port++) {
		low[fastpkt_udp_peer_hash(&peer, 0) % 64]++;
		high[fastpkt_udp_peer_hash(&peer, 0) >> 58]++;
	}
	for (int i = 0; i < 64; i++) {
		assert_in_range(low[i], 850, 1150);
		assert_in_range(high[i], 850, 1150);
	}
}

TEST(peers_are_printed_as_other_programs_read_them)
{
	struct fastpkt_udp_peer peer = { model_address("198.19.0.1"), .port = 65535 };
	char text[FASTPKT_UDP_PEER_TEXT_SIZE];

	assert_string_equal(fastpkt_udp_peer_format(&peer, text), "198.19.0.1:65535");
	peer.address = model_address("2001:2::1");
	assert_string_equal(fastpkt_udp_peer_format(&peer, text), "[2001:2::1]:65535");
	peer.address = model_address("fe80:1111:2222:3333:4444:5555:6666:7777");
	peer.address.scope = UINT32_MAX;
	assert_string_equal(fastpkt_udp_peer_format(&peer, text),
			    "[fe80:1111:2222:3333:4444:5555:6666:7777%4294967295]:65535");
}

TEST(every_way_of_summing_agrees_with_the_plain_one)
{
	static uint8_t ones[JUMBO + 16];

	memset(ones, 0xff, sizeof(ones));
	for (size_t len = 0; len <= JUMBO; len += len < 300 ? 1 : 87)
		for (int i = 0; i < 2; i++) {
			const uint8_t *data = (i ? ones : noise) + 8 + len % 7;
			uint16_t expected = htobe16((uint16_t)model_sum(0xffff, data, len));

			assert_int_equal(sum_fold(short_payload_sum(UINT64_MAX, data, len)),
					 expected);
			assert_int_equal(sum_fold(fastpkt_long_payload_sum(UINT64_MAX, data, len)),
					 expected);
			assert_int_equal(
				sum_fold(fastpkt_long_payload_sum_portably(UINT64_MAX, data, len)),
				expected);
		}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_part_of_any_burst_is_answered_to_the_byte),
		cmocka_unit_test(no_byte_beyond_a_damaged_frame_is_read),
		cmocka_unit_test(whatever_is_accepted_of_damaged_frames_gets_a_sound_reply),

		cmocka_unit_test(whole_bursts_get_every_possible_checksum_right),
		cmocka_unit_test(every_flipped_bit_of_a_datagram_is_noticed),
		cmocka_unit_test(each_bad_header_has_its_counter),
		cmocka_unit_test(options_that_rule_out_delivery_are_heeded),
		cmocka_unit_test(headers_that_fill_the_buffer_leave_only_its_rest_as_room),
		cmocka_unit_test(
			an_offloaded_checksum_is_accepted_and_a_computed_zero_is_sent_as_ones),
		cmocka_unit_test(only_datagrams_between_one_host_and_this_one_are_received),
		cmocka_unit_test(an_endpoint_with_two_addresses_does_not_keep_answering_itself),
		cmocka_unit_test(the_option_addresses_replaces_those_of_the_host),
		cmocka_unit_test(a_group_is_answered_from_the_address_that_suits_the_peer),
		cmocka_unit_test(misuse_is_refused_and_loses_no_buffer),
		cmocka_unit_test(a_full_link_refuses_new_datagrams_and_still_takes_replies),
		cmocka_unit_test(a_jumbo_answer_to_a_short_request_needs_a_new_buffer),
		cmocka_unit_test(queues_take_turns_and_each_gets_its_own_buffers_back),
		cmocka_unit_test(peers_are_told_apart_by_who_they_are_and_not_by_their_path),
		cmocka_unit_test(neighbouring_peers_spread_over_a_table),
		cmocka_unit_test(peers_are_printed_as_other_programs_read_them),
		cmocka_unit_test(every_way_of_summing_agrees_with_the_plain_one),
	};
	uint64_t seed = 4;

	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (uint8_t)random_below(&seed, 256);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
