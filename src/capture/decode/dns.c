/* SPDX-License-Identifier: MIT */
/* DNS messages: the header, questions, records and compressed names. */
#include "wire.h"

enum {
	PORT_DNS = 53,
	PORT_MDNS = 5353,
	PORT_LLMNR = 5355,
	TCP_PREFIX_LEN = 2,
	HEADER_FLAGS = 2,
	HEADER_COUNTS = 4,
	HEADER_LEN = 12,
	/* Behind the name. */
	RECORD_CLASS = 2,
	RECORD_TTL = 4,
	RECORD_DATA_LEN = 8,
	QUESTION_LEN = 4,
	RECORD_LEN = 10,
	MAX_LABEL_LEN = 63,
	MAX_NAME_LEN = 255,
	POINTER_MARK = 0xc0,
	POINTER_MASK = 0x3fff,
	POINTER_LEN = 2,
	/* One for each label of the longest name. It bounds the work that a message can cause. */
	MAX_POINTERS = 128,
};

enum {
	RECORD_NS = 2,
	RECORD_CNAME = 5,
	RECORD_SOA = 6,
	RECORD_PTR = 12,
	RECORD_MX = 15,
	RECORD_SRV = 33,
	RECORD_DNAME = 39,
	RECORD_OPT = 41,
	MX_TARGET = 2,
	SRV_TARGET = 6,
};

static int refuse(struct fastpkt_dns *dns, const char *problem)
{
	dns->problem = problem;
	return -EBADMSG;
}

/* Whether the message can be read up to end. */
static int reach(struct fastpkt_dns *dns, uint64_t end)
{
	if (end <= dns->caplen)
		return 0;
	return end <= dns->len ? -ENODATA : refuse(dns, "the message ends too early");
}

static char *write_label(char *text, const uint8_t *label, uint32_t len)
{
	for (uint32_t i = 0; i < len; i++) {
		uint8_t byte = label[i];

		if (byte < ' ' || byte > '~') {
			*text++ = '\\';
			*text++ = (char)('0' + byte / 100);
			*text++ = (char)('0' + byte / 10 % 10);
			*text++ = (char)('0' + byte % 10);
			continue;
		}
		if (byte == '.' || byte == '\\')
			*text++ = '\\';
		*text++ = (char)byte;
	}
	*text++ = '.';
	return text;
}

struct name_reader {
	uint32_t at;
	uint32_t run;	/* where the labels before at began */
	uint32_t end;	/* behind the name as it lies in its record; 0 until known */
	uint32_t len;	/* uncompressed, with the root */
	uint32_t jumps; /* pointers followed */
};

static int follow_pointer(struct fastpkt_dns *dns, struct name_reader *name)
{
	int status = reach(dns, (uint64_t)name->at + POINTER_LEN);
	uint32_t target;

	if (status)
		return status;
	target = load_be16(dns->message + name->at) & POINTER_MASK;
	/* Each jump lands before the one before it, so there can be no loop. */
	if (target >= name->run || target < HEADER_LEN)
		return refuse(dns, "a name pointer does not lead to an earlier name");
	if (++name->jumps > MAX_POINTERS)
		return refuse(dns, "too many name pointers");
	if (!name->end)
		name->end = name->at + POINTER_LEN;
	name->at = name->run = target;
	return 0;
}

/* Steps over the next label and returns its length, which is 0 at the root. */
static int next_label(struct fastpkt_dns *dns, struct name_reader *name)
{
	uint32_t len;
	int status;

	for (;;) {
		status = reach(dns, (uint64_t)name->at + 1);
		if (status)
			return status;
		len = dns->message[name->at];
		if (len < POINTER_MARK)
			break;
		status = follow_pointer(dns, name);
		if (status)
			return status;
	}
	if (len > MAX_LABEL_LEN)
		return refuse(dns, "unknown label type");
	name->len += 1 + len;
	if (name->len > MAX_NAME_LEN)
		return refuse(dns, "a name is longer than 255 bytes");
	status = reach(dns, (uint64_t)name->at + 1 + len);
	name->at += 1 + len;
	return status ? status : (int)len;
}

/* Checks the name at *offset, and moves that behind it. */
static int skip_name(struct fastpkt_dns *dns, uint32_t *offset)
{
	struct name_reader name = { .at = *offset, .run = *offset };
	int len;

	while ((len = next_label(dns, &name)) > 0)
		;
	*offset = name.end ? name.end : name.at;
	return len;
}

int fastpkt_dns_name(struct fastpkt_dns *dns, uint32_t offset, char text[FASTPKT_DNS_NAME_SIZE])
{
	struct name_reader name = { .at = offset, .run = offset };
	char *end = text;
	int len;

	while ((len = next_label(dns, &name)) > 0)
		end = write_label(end, dns->message + name.at - len, (uint32_t)len);
	end = len || end == text ? text : end - 1;
	*end = '\0';
	return len ? len : (int)(end - text);
}

static uint32_t find_target(const struct fastpkt_dns_record *record)
{
	switch (record->type) {
	case RECORD_NS:
	case RECORD_CNAME:
	case RECORD_SOA:
	case RECORD_PTR:
	case RECORD_DNAME:
		return record->data_offset;
	case RECORD_MX:
		return record->data_offset + MX_TARGET;
	case RECORD_SRV:
		return record->data_offset + SRV_TARGET;
	default:
		return 0;
	}
}

/* fields is the offset of what follows the record's name. */
static int read_data(struct fastpkt_dns *dns, uint32_t fields, struct fastpkt_dns_record *record)
{
	uint32_t target_end;
	int status;

	record->ttl = load_be32(dns->message + fields + RECORD_TTL);
	record->data_len = load_be16(dns->message + fields + RECORD_DATA_LEN);
	record->data_offset = fields + RECORD_LEN;
	status = reach(dns, (uint64_t)record->data_offset + record->data_len);
	if (status)
		return status;
	record->data = dns->message + record->data_offset;
	/* Updates name a type without giving data. */
	target_end = record->target_offset = record->data_len ? find_target(record) : 0;
	if (!target_end)
		return 0;
	status = skip_name(dns, &target_end);
	if (!status && target_end > record->data_offset + record->data_len)
		return refuse(dns, "a name runs past its record");
	return status;
}

int fastpkt_dns_next(struct fastpkt_dns *dns, struct fastpkt_dns_record *record)
{
	uint32_t at = dns->next, fixed_len;
	int status;

	while (dns->section < FASTPKT_DNS_SECTIONS && dns->taken == dns->counts[dns->section]) {
		dns->section++;
		dns->taken = 0;
	}
	if (dns->section == FASTPKT_DNS_SECTIONS)
		return 0;
	*record =
		(struct fastpkt_dns_record){ .name_offset = at, .section = (uint16_t)dns->section };
	fixed_len = dns->section == FASTPKT_DNS_QUESTION ? QUESTION_LEN : RECORD_LEN;
	status = skip_name(dns, &at);
	if (!status)
		status = reach(dns, (uint64_t)at + fixed_len);
	if (status)
		return status;
	record->type = load_be16(dns->message + at);
	record->record_class = load_be16(dns->message + at + RECORD_CLASS);
	status = dns->section == FASTPKT_DNS_QUESTION ? 0 : read_data(dns, at, record);
	if (status)
		return status;
	dns->next = at + fixed_len + record->data_len;
	dns->taken++;
	return 1;
}

int fastpkt_dns_rcode(const struct fastpkt_dns *dns)
{
	int low_bits = (int)FASTPKT_DNS_RCODE(dns->flags), status;
	struct fastpkt_dns_record record = { 0 };
	struct fastpkt_dns rewound = *dns;

	if (!dns->counts[FASTPKT_DNS_ADDITIONAL])
		return low_bits;
	rewound.next = HEADER_LEN;
	rewound.section = rewound.taken = 0;
	do {
		status = fastpkt_dns_next(&rewound, &record);
		/* The bits are the top byte of the TTL, so the record's data may be missing. */
		if (record.type == RECORD_OPT && record.section == FASTPKT_DNS_ADDITIONAL)
			return (int)(record.ttl >> 24 << 4) | low_bits;
	} while (status > 0);
	return status ? status : low_bits;
}

static int start(const uint8_t *message, uint32_t caplen, uint32_t len, struct fastpkt_dns *dns)
{
	int status;

	*dns = (struct fastpkt_dns){
		.message = message, .len = len, .caplen = MIN(caplen, len), .next = HEADER_LEN
	};
	status = reach(dns, HEADER_LEN);
	if (status)
		return status;
	dns->id = load_be16(message);
	dns->flags = load_be16(message + HEADER_FLAGS);
	for (size_t i = 0; i < FASTPKT_DNS_SECTIONS; i++)
		dns->counts[i] = load_be16(message + HEADER_COUNTS + i * sizeof(uint16_t));
	return 0;
}

int fastpkt_dns_start(const uint8_t *message, uint32_t len, struct fastpkt_dns *dns)
{
	return start(message, len, len, dns);
}

/* Without the stream, only its looks tell a message's start from the middle of a long one. */
static int find_in_segment(const struct fastpkt_decoded *decoded, struct fastpkt_dns *dns)
{
	uint32_t len;
	int status;

	if (decoded->payload_len < TCP_PREFIX_LEN + HEADER_LEN)
		return -ENOMSG;
	if (decoded->payload_caplen < TCP_PREFIX_LEN)
		return start(decoded->payload, 0, HEADER_LEN, dns);
	len = load_be16(decoded->payload);
	if (len < HEADER_LEN)
		return -ENOMSG;
	status = start(decoded->payload + TCP_PREFIX_LEN, decoded->payload_caplen - TCP_PREFIX_LEN,
		       len, dns);
	if (status || len == decoded->payload_len - TCP_PREFIX_LEN)
		return status;
	return dns->counts[FASTPKT_DNS_QUESTION] == 1 ? 0 : -ENOMSG;
}

static bool is_dns_port(uint16_t port)
{
	return port == PORT_DNS || port == PORT_MDNS || port == PORT_LLMNR;
}

int fastpkt_dns_find(const struct fastpkt_decoded *decoded, struct fastpkt_dns *dns)
{
	if (!is_dns_port(decoded->source_port) && !is_dns_port(decoded->destination_port))
		return -ENOMSG;
	if (decoded->transport_layer == FASTPKT_LAYER_TCP)
		return find_in_segment(decoded, dns);
	if (decoded->transport_layer != FASTPKT_LAYER_UDP || !decoded->payload_len)
		return -ENOMSG;
	return start(decoded->payload, decoded->payload_caplen, decoded->payload_len, dns);
}
