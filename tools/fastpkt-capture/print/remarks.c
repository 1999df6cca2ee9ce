/* SPDX-License-Identifier: MIT */
#include "remarks.h"

static void print_reassembly(struct line *line, const struct view *view)
{
	const struct fastpkt_decoded *ip = view->outer;

	line_field(line, " [fragment ", ip->fragment_id);
	line_field(line, ": ", ip->fragment_len);
	line_field(line, "@", ip->fragment_offset);
	line_text(line, ip->more_fragments ? "+, " : ", ");
	line_text(line, view->reassembly);
	if (view->reassembled_len) {
		line_field(line, ", ", view->reassembled_len);
		line_text(line, " bytes");
	}
	line_text(line, "]");
}

void print_remarks(struct line *line, const struct view *view)
{
	if (view->reassembly)
		print_reassembly(line, view);
	if (view->ip_sum == FASTPKT_SUM_BAD)
		line_text(line, " [bad ipv4 checksum]");
	if (view->transport_sum == FASTPKT_SUM_BAD) {
		line_text(line, " [bad ");
		line_text(line, fastpkt_layer_name(view->upper->transport_layer));
		line_text(line, " checksum]");
	} else if (view->transport_sum == FASTPKT_SUM_OFFLOADED) {
		line_text(line, " [checksum offloaded]");
	}
}
