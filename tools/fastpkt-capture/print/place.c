/* SPDX-License-Identifier: MIT */
#include "place.h"

#include "print/lower/lower.h"

#include <fastpkt/reader.h>

#define NAME_WIDTH 5

static const char *local_name(struct interface_names *names, uint32_t index)
{
	struct interface_name *name = &names->entries[index % CACHED_INTERFACE_NAMES];
	time_t now = time(NULL);

	if (name->index != index || name->second != now) {
		name->index = index;
		name->second = now;
		if (!if_indextoname(index, name->text))
			name->text[0] = '\0';
	}
	return name->text;
}

const char *known_interface(struct interface_names *names, const struct print_options *options,
			    const struct fastpkt_packet *packet)
{
	const char *name;

	if (!options->live_interface)
		return fastpkt_packet_interface(packet);
	if (packet->link_type != FASTPKT_LINK_LINUX_SLL2 || packet->caplen < SLL2_LEN)
		return fastpkt_packet_interface(packet) ?: options->live_interface;
	name = local_name(names, load_be32(packet->data + SLL2_INTERFACE));
	return *name ? name : NULL;
}

/* Names come from files, too. A space in one would shift the columns that scripts count. */
static size_t print_name(struct line *line, const char *name)
{
	const char *text = name && *name ? name : "?";

	for (const char *at = text; *at; at++)
		line_escaped(line, (const uint8_t *)(*at == ' ' ? "_" : at), 1);
	return strlen(text);
}

static const char *direction_name(uint8_t direction)
{
	if (direction == FASTPKT_DIRECTION_IN)
		return "In  ";
	return direction == FASTPKT_DIRECTION_OUT ? "Out " : "?   ";
}

/* A cooked header has only an index, which is the best guess if the file names no one interface. */
static size_t print_cooked_interface(struct line *line, struct interface_names *names,
				     const char *recorded, bool is_remote, uint32_t index)
{
	if (recorded && strcmp(recorded, "any") != 0)
		return print_name(line, recorded);
	if (!is_remote)
		return print_name(line, local_name(names, index));
	/* This host's names would be wrong for another host's indexes. */
	line_field(line, "if", index);
	return NAME_WIDTH;
}

void print_place(struct line *line, struct interface_names *names,
		 const struct print_options *options, const struct fastpkt_packet *packet)
{
	struct span frame = { packet->data, packet->caplen, packet->caplen };
	bool is_cooked = packet->link_type == FASTPKT_LINK_LINUX_SLL2 && frame.captured >= SLL2_LEN;
	const char *host = options->show_place ? fastpkt_packet_host(packet) : NULL;
	const char *recorded = options->show_place ? fastpkt_packet_interface(packet) : NULL;
	size_t width;

	if (!is_cooked && !options->show_place)
		return;
	if (host) {
		print_name(line, host);
		line_text(line, "/");
	}
	if (is_cooked)
		width = print_cooked_interface(line, names, recorded, host != NULL,
					       span_u32(frame, SLL2_INTERFACE));
	else
		width = print_name(line, recorded ?: options->live_interface);
	line_text(line, &"      "[MIN(width, NAME_WIDTH)]);
	if (is_cooked) {
		const char *type = cooked_packet_type(frame.data[SLL2_PACKET_TYPE]);

		line_text(line, type);
		line_text(line, &"    "[strlen(type)]);
	} else {
		line_text(line, direction_name(packet->direction));
	}
}
