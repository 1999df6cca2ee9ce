/* SPDX-License-Identifier: MIT */
/* Records, and the batch around them. */
#include "ship/compress.h"

/* A short record starts with 40 bits, from the lowest: */
#define DIRECTION_MASK 3U /* all of them set: a long record instead */
#define IS_CUT (1U << 2)  /* the wire length follows, in 16 bits */
#define IS_FAR (1U << 3)  /* 16 more bits of the step in time follow, before that */
#define CAPLEN_SHIFT 4
#define CAPLEN_BITS 14
#define STEP_SHIFT 18
#define NEAR_STEP_BITS 22
#define FAR_STEP_BITS 38

#define SHORT_HEAD 5
#define LONG_HEAD 25
#define LONG_DIRECTION_SHIFT 2

/* A packet of one to three of these is copied as two or three, which overlap. */
#define SMALL_PIECE 48L
#define LARGEST_SMALL (3 * SMALL_PIECE)

#define KNOWN_FLAGS                                                                                \
	(FASTPKT_BATCH_COMPRESSED | FASTPKT_BATCH_LAST | FASTPKT_BATCH_ABANDONED | BATCH_HAS_NAMES)

/* The record's last three fields in a long record. */
ALWAYS_INLINE uint64_t link_of(const struct fastpkt_packet *packet)
{
	return packet->interface | (uint64_t)packet->link_type << 32 |
	       (uint64_t)packet->queue << 48;
}

ALWAYS_INLINE bool fits_signed(uint64_t value, unsigned int bits)
{
	return (value + (UINT64_C(1) << (bits - 1))) >> bits == 0;
}

ALWAYS_INLINE uint64_t extend_sign(uint64_t value, unsigned int bits)
{
	uint64_t sign = UINT64_C(1) << (bits - 1);

	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

int fastpkt_batch_begin(struct fastpkt_batch_cursor *cursor, const struct fastpkt_batch_info *given,
			void *buffer, size_t room, struct fastpkt_error *error)
{
	struct fastpkt_batch_info info;
	size_t id_len, name_len;
	uint8_t *start = buffer, *at;
	int result = fastpkt_sized_read(&info, sizeof(info), given, "fastpkt_batch_info", error);

	if (result)
		return result;
	id_len = strnlen(info.id, sizeof(info.id));
	name_len = strnlen(info.interface, sizeof(info.interface));
	if (!fastpkt_id_is_valid(info.id, id_len))
		return FAIL(
			error, -EINVAL,
			"the id '%.64s' will not do: give 1 to 63 letters, digits, dots, dashes "
			"and underscores, with a letter or a digit first",
			info.id);
	if (name_len == sizeof(info.interface) || info.first >= MAX_FIRST ||
	    info.flags & ~(uint32_t)(FASTPKT_BATCH_LAST | FASTPKT_BATCH_ABANDONED))
		return FAIL(
			error, -EINVAL,
			"a batch takes a name of up to 15 bytes, a first number below 2^62, and "
			"no flags but LAST and ABANDONED");
	if (room < AT_NAMES + id_len + name_len)
		return FAIL(error, -ENOBUFS, "%zu bytes do not hold a batch's header: give more",
			    room);
	store_le16(start + AT_FLAGS, (uint16_t)info.flags);
	store_le64(store_le64(start + AT_RUN, info.run), info.first);
	start[AT_ID_LEN] = (uint8_t)id_len;
	start[AT_INTERFACE_LEN] = (uint8_t)name_len;
	at = mempcpy(mempcpy(start + AT_NAMES, info.id, id_len), info.interface, name_len);
	*cursor =
		(struct fastpkt_batch_cursor){ start, at, start + MIN(room, FASTPKT_MAX_BATCH_SIZE),
					       .time_ns = 0 };
	return 0;
}

static size_t names_size(uint8_t count)
{
	return 1 + (size_t)count * FASTPKT_NAME_SIZE;
}

static size_t header_size(const uint8_t *batch)
{
	return (size_t)AT_NAMES + batch[AT_ID_LEN] + batch[AT_INTERFACE_LEN];
}

void fastpkt_batch_put_names(struct fastpkt_batch_cursor *cursor, const struct batch_names *names)
{
	if (!names->count)
		return;
	cursor->start[AT_FLAGS] |= BATCH_HAS_NAMES;
	cursor->at = mempcpy(cursor->at, names, names_size(names->count));
}

size_t fastpkt_batch_remove_names(uint8_t *batch, size_t size)
{
	uint8_t *records = batch + header_size(batch);
	size_t left = size - header_size(batch), removed;

	if (!(batch[AT_FLAGS] & BATCH_HAS_NAMES) || !left)
		return size;
	removed = MIN(names_size(*records), left);
	memmove(records, records + removed, left - removed);
	batch[AT_FLAGS] &= (uint8_t)~BATCH_HAS_NAMES;
	store_le32(batch + AT_RECORDS_SIZE, (uint32_t)(left - removed));
	return fastpkt_message_seal(&fastpkt_stream_framing, batch, KIND_BATCH, size - removed);
}

static uint8_t *put_long_head(uint8_t *at, const struct fastpkt_packet *packet, uint32_t direction)
{
	*at++ = (uint8_t)(DIRECTION_MASK | direction << LONG_DIRECTION_SHIFT);
	at = store_le32(store_le32(store_le64(at, packet->time_ns), packet->caplen), packet->len);
	return store_le64(at, link_of(packet));
}

/* It may write up to 9 bytes, whatever it keeps. */
static uint8_t *put_short_head(uint8_t *at, const struct fastpkt_packet *packet, uint32_t direction,
			       uint64_t step)
{
	bool far = !fits_signed(step, NEAR_STEP_BITS), cut = packet->caplen != packet->len;

	store_le64(at, direction | (cut ? IS_CUT : 0) | (far ? IS_FAR : 0) |
			       packet->caplen << CAPLEN_SHIFT | step << STEP_SHIFT);
	at += far ? SHORT_HEAD + 2 : SHORT_HEAD;
	return cut ? store_le16(at, (uint16_t)packet->len) : at;
}

/* Returns whether it fits. */
static bool add_any(struct fastpkt_batch_cursor *cursor, const struct fastpkt_packet *packet)
{
	uint32_t direction = packet->direction < DIRECTION_MASK ? packet->direction : 0;
	uint64_t step = packet->time_ns - cursor->time_ns;
	uint8_t *at = cursor->at;

	if (!packet->data || packet->caplen > FASTPKT_MAX_SNAPLEN ||
	    packet->link_type > UINT16_MAX ||
	    (size_t)(cursor->end - at) < LONG_HEAD + (size_t)packet->caplen)
		return false;
	if (link_of(packet) == cursor->link && fits_signed(step, FAR_STEP_BITS) &&
	    !(packet->caplen >> CAPLEN_BITS) && packet->len <= UINT16_MAX)
		at = put_short_head(at, packet, direction, step);
	else
		at = put_long_head(at, packet, direction);
	cursor->at = mempcpy(at, packet->data, packet->caplen);
	cursor->time_ns = packet->time_ns;
	cursor->link = link_of(packet);
	return true;
}

/* Small, whole packets of one link in quick succession, without a call. Returns the first other. */
static const struct fastpkt_packet *add_small(struct fastpkt_batch_cursor *cursor,
					      const struct fastpkt_packet *packet,
					      const struct fastpkt_packet *end)
{
	/* Copies, because a store to the batch could alias the cursor. */
	uint32_t interface = (uint32_t)cursor->link, link_type = (uint16_t)(cursor->link >> 32);
	uint16_t queue = (uint16_t)(cursor->link >> 48);
	uint64_t time_ns = cursor->time_ns;
	uint8_t *at = cursor->at;

	end = packet + MIN(end - packet, (cursor->end - at) / (LONG_HEAD + LARGEST_SMALL));
	for (; packet < end; packet++) {
		const uint8_t *data = packet->data;
		uint64_t step = packet->time_ns - time_ns, len = packet->caplen;

		if (unlikely(!data || len - SMALL_PIECE > LARGEST_SMALL - SMALL_PIECE ||
			     len != packet->len || packet->interface != interface ||
			     packet->link_type != link_type || packet->queue != queue ||
			     packet->direction >= DIRECTION_MASK ||
			     !fits_signed(step, NEAR_STEP_BITS)))
			break;
		time_ns += step;
		store_le64(at, packet->direction | len << CAPLEN_SHIFT | step << STEP_SHIFT);
		at += SHORT_HEAD;
		memcpy(at, data, SMALL_PIECE);
		if (len > 2 * SMALL_PIECE)
			memcpy(at + SMALL_PIECE, data + SMALL_PIECE, SMALL_PIECE);
		memcpy(at + len - SMALL_PIECE, data + len - SMALL_PIECE, SMALL_PIECE);
		at += len;
	}
	cursor->at = at;
	cursor->time_ns = time_ns;
	return packet;
}

unsigned int fastpkt_batch_add(struct fastpkt_batch_cursor *cursor,
			       const struct fastpkt_packet *packets, unsigned int count)
{
	const struct fastpkt_packet *next = packets, *end = packets + count;

	while (next < end && add_any(cursor, next))
		next = add_small(cursor, next + 1, end);
	cursor->count += (uint32_t)(next - packets);
	return (unsigned int)(next - packets);
}

size_t fastpkt_batch_end(struct fastpkt_batch_cursor *cursor)
{
	uint8_t *start = cursor->start;
	size_t size = cursor->count ? (size_t)(cursor->at - start) : header_size(start);

	if (!cursor->count)
		start[AT_FLAGS] &= (uint8_t)~BATCH_HAS_NAMES;
	store_le32(store_le32(start + AT_COUNT, cursor->count),
		   (uint32_t)(size - header_size(start)));
	return fastpkt_message_seal(&fastpkt_stream_framing, start, KIND_BATCH, size);
}

int fastpkt_batch_size(const void *prefix, struct fastpkt_error *error)
{
	int size = fastpkt_message_size(&fastpkt_batch_framing, prefix, error);

	if (size > 0 && ((const uint8_t *)prefix)[AT_KIND] != KIND_BATCH)
		return FAIL(error, -EBADMSG, "this message is not a batch");
	return size;
}

static bool has_valid_flags(const uint8_t *batch)
{
	if (batch[AT_FLAGS] & ~KNOWN_FLAGS)
		return false;
	if (batch[AT_VERSION] < CODEC_VERSION)
		return !batch[AT_CODEC];
	return batch[AT_CODEC] && batch[AT_FLAGS] & FASTPKT_BATCH_COMPRESSED;
}

int fastpkt_batch_header(const uint8_t *batch, size_t size, struct fastpkt_batch_info *info,
			 struct fastpkt_error *error)
{
	const char *id = (const char *)batch + AT_NAMES;
	size_t header = size < AT_NAMES ? SIZE_MAX : header_size(batch);

	if (header > size || !fastpkt_id_is_valid(id, batch[AT_ID_LEN]) ||
	    batch[AT_INTERFACE_LEN] >= sizeof(info->interface) || !has_valid_flags(batch) ||
	    load_le64(batch + AT_FIRST) >= MAX_FIRST)
		return FAIL(error, -EBADMSG, "a batch's header breaks the format's rules");
	*info = (struct fastpkt_batch_info){ sizeof(*info), load_le64(batch + AT_RUN),
					     load_le64(batch + AT_FIRST),
					     .flags = batch[AT_FLAGS] & ~BATCH_HAS_NAMES,
					     .count = load_le32(batch + AT_COUNT) };
	memcpy(info->id, id, batch[AT_ID_LEN]);
	memcpy(info->interface, id + batch[AT_ID_LEN], batch[AT_INTERFACE_LEN]);
	return (int)header;
}

static int find_records(struct fastpkt_batch_cursor *cursor, size_t header, void *workspace,
			struct fastpkt_error *error)
{
	uint8_t *batch = cursor->start;
	size_t stored = load_le32(batch + AT_SIZE) - header,
	       size = load_le32(batch + AT_RECORDS_SIZE);
	bool compressed = batch[AT_FLAGS] & FASTPKT_BATCH_COMPRESSED;

	if (size > FASTPKT_MAX_BATCH_SIZE - header)
		return FAIL(error, -EMSGSIZE,
			    "a batch would unpack to %zu bytes, and the limit is %u", header + size,
			    FASTPKT_MAX_BATCH_SIZE);
	if (compressed && !workspace)
		return FAIL(error, -ENOBUFS, "the batch is compressed: give a workspace");
	if (size < (uint64_t)cursor->count * SHORT_HEAD || (size && !cursor->count) ||
	    (!compressed && size != stored))
		return FAIL(error, -EBADMSG, "a batch's records are not what its header says");
	cursor->at = compressed ? workspace : batch + header;
	cursor->end = cursor->at + size;
	return compressed ? fastpkt_batch_unpack(batch, workspace, error) : 0;
}

static int pass_names(struct fastpkt_batch_cursor *cursor, struct fastpkt_error *error)
{
	const uint8_t *names = cursor->at;
	bool is_sound = names < cursor->end && *names <= MAX_BATCH_NAMES &&
			names_size(*names) <= (size_t)(cursor->end - names);

	for (size_t i = 1; is_sound && i <= *names; i++)
		is_sound = !names[i * FASTPKT_NAME_SIZE];
	if (!is_sound)
		return FAIL(error, -EBADMSG, "a batch's interface names break the format's rules");
	cursor->at += names_size(*names);
	return 0;
}

const char *fastpkt_batch_interface(const struct fastpkt_batch_cursor *cursor, uint32_t number)
{
	const uint8_t *names = cursor->end - load_le32(cursor->start + AT_RECORDS_SIZE);
	const char *name;

	if (!(cursor->start[AT_FLAGS] & BATCH_HAS_NAMES) || number >= *names)
		return NULL;
	name = (const char *)names + names_size((uint8_t)number);
	return *name ? name : NULL;
}

int fastpkt_batch_open(struct fastpkt_batch_cursor *cursor, const void *bytes, size_t size,
		       void *workspace, struct fastpkt_batch_info *given,
		       struct fastpkt_error *error)
{
	int result = size < FASTPKT_BATCH_PREFIX_SIZE ? FASTPKT_BATCH_PREFIX_SIZE
						      : fastpkt_batch_size(bytes, error);
	struct fastpkt_batch_info info;

	if (result > 0 && (size_t)result > size)
		return FAIL(error, -ENOMSG, "only %zu bytes of the batch are there: read on", size);
	if (result > 0)
		result = fastpkt_message_check(&fastpkt_batch_framing, bytes, error);
	if (result > 0)
		result = fastpkt_batch_header(bytes, (size_t)result, &info, error);
	if (result < 0)
		return result;
	if (fastpkt_sized_write(given, &info, sizeof(info)))
		return FAIL(error, -EINVAL, "set struct_size in the fastpkt_batch_info");
	*cursor = (struct fastpkt_batch_cursor){ (uint8_t *)bytes, .count = info.count };
	result = find_records(cursor, (size_t)result, workspace, error);
	return result || !(cursor->start[AT_FLAGS] & BATCH_HAS_NAMES) ? result
								      : pass_names(cursor, error);
}

/* These two return the head's size, or 0 if it is not sound. */
static NEVER_INLINE size_t get_long_head(struct fastpkt_batch_cursor *state,
					 struct fastpkt_packet *packet)
{
	const uint8_t *at = state->at;

	if (state->end - at < LONG_HEAD || at[0] >> LONG_DIRECTION_SHIFT >= (int)DIRECTION_MASK)
		return 0;
	packet->direction = at[0] >> LONG_DIRECTION_SHIFT;
	state->time_ns = load_le64(at + 1);
	packet->caplen = load_le32(at + 9);
	packet->len = load_le32(at + 13);
	state->link = load_le64(at + 17);
	return packet->caplen <= FASTPKT_MAX_SNAPLEN ? LONG_HEAD : 0;
}

ALWAYS_INLINE size_t get_short_head(struct fastpkt_batch_cursor *state,
				    struct fastpkt_packet *packet)
{
	const uint8_t *at = state->at;
	uint64_t bits = load_le32(at) | (uint64_t)at[4] << 32;
	size_t size = SHORT_HEAD + (bits & IS_FAR ? 2U : 0) + (bits & IS_CUT ? 2U : 0);

	if (unlikely((size_t)(state->end - at) < size))
		return 0;
	packet->direction = bits & DIRECTION_MASK;
	packet->caplen = bits >> CAPLEN_SHIFT & ((1U << CAPLEN_BITS) - 1);
	packet->len = bits & IS_CUT ? load_le16(at + size - 2) : packet->caplen;
	if (bits & IS_FAR)
		state->time_ns += extend_sign(
			bits >> STEP_SHIFT | (uint64_t)load_le16(at + SHORT_HEAD) << NEAR_STEP_BITS,
			FAR_STEP_BITS);
	else
		state->time_ns += extend_sign(bits >> STEP_SHIFT, NEAR_STEP_BITS);
	return size;
}

int fastpkt_batch_next(struct fastpkt_batch_cursor *cursor, struct fastpkt_packet *packets,
		       unsigned int room)
{
	unsigned int count = MIN(room, cursor->count);

	for (unsigned int i = 0; i < count; i++) {
		struct fastpkt_packet *packet = &packets[i];
		size_t left = (size_t)(cursor->end - cursor->at), head;

		*packet = (struct fastpkt_packet){ 0 };
		if (unlikely(left < SHORT_HEAD))
			return -EBADMSG;
		head = (*cursor->at & DIRECTION_MASK) == DIRECTION_MASK
			       ? get_long_head(cursor, packet)
			       : get_short_head(cursor, packet);
		if (unlikely(!head || left - head < packet->caplen))
			return -EBADMSG;
		packet->data = cursor->at + head;
		packet->time_ns = cursor->time_ns;
		packet->interface = (uint32_t)cursor->link;
		packet->link_type = (uint16_t)(cursor->link >> 32);
		packet->queue = (uint16_t)(cursor->link >> 48);
		cursor->at += head + packet->caplen;
	}
	cursor->count -= count;
	return cursor->count || cursor->at == cursor->end ? (int)count : -EBADMSG;
}
