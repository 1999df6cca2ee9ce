/* SPDX-License-Identifier: MIT */
#include "channel/framing.h"
#include "base/crc32c.h"

size_t fastpkt_message_seal(const struct framing *framing, uint8_t *message, unsigned int kind,
			    size_t size)
{
	memcpy(message, framing->magic, AT_CHECKSUM);
	store_le32(message + AT_SIZE, (uint32_t)size);
	message[AT_VERSION] = framing->version;
	message[AT_KIND] = (uint8_t)kind;
	store_le32(message + AT_CHECKSUM, fastpkt_crc32c(message + AT_SIZE, size - AT_SIZE));
	return size;
}

int fastpkt_message_size(const struct framing *framing, const uint8_t *prefix,
			 struct fastpkt_error *error)
{
	uint32_t size = load_le32(prefix + AT_SIZE);

	if (memcmp(prefix, framing->magic, AT_CHECKSUM) != 0 || size < MESSAGE_PREFIX_SIZE ||
	    !prefix[AT_VERSION])
		return FAIL(error, -EBADMSG, "these bytes are not of a libfastpkt %s",
			    framing->name);
	if (prefix[AT_VERSION] > framing->version)
		return FAIL(error, -EPROTONOSUPPORT,
			    "the %s has version %u, and libfastpkt %s knows %d: upgrade it",
			    framing->name, prefix[AT_VERSION], FASTPKT_VERSION, framing->version);
	if (size > framing->max_size)
		return FAIL(error, -EMSGSIZE, "a message has %u bytes, and the limit is %u", size,
			    framing->max_size);
	return (int)size;
}

int fastpkt_message_check(const struct framing *framing, const uint8_t *message,
			  struct fastpkt_error *error)
{
	int size = fastpkt_message_size(framing, message, error);

	if (size > 0 && load_le32(message + AT_CHECKSUM) !=
				fastpkt_crc32c(message + AT_SIZE, (size_t)size - AT_SIZE))
		return FAIL(error, -EBADMSG, "a message is damaged: its checksum is wrong");
	return size;
}
