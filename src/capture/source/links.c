/* SPDX-License-Identifier: MIT */
/* Follows the interfaces of a running capture: their link, their drops, and their removal. */
#include "capture/source/source.h"

#include <net/if.h>

/* By index, because an interface may be renamed. Returns false if it is gone. */
static bool look_at_link(struct fastpkt_capture *capture)
{
	struct fastpkt_nic_info now = { .struct_size = sizeof(now) };
	char name[IF_NAMESIZE];

	if (!if_indextoname(capture->nic.index, name) || fastpkt_nic_query(name, &now, NULL)) {
		capture->link_is_unread = true;
		return if_indextoname(capture->nic.index, name) || errno != ENXIO;
	}
	capture->link_is_unread = false;
	fastpkt_nic_drops_add(&capture->nic_drops, &capture->highest_rx_drops, &now);
	if (now.carrier != capture->nic.carrier)
		fastpkt_notify(&capture->options.notifier, "the link of %s is %s", now.name,
			       now.carrier ? "up" : "down; the capture goes on");
	capture->nic = now;
	return true;
}

static void watch(struct fastpkt_capture *capture, bool is_last_look)
{
	if (capture->nic.index)
		capture->is_removed = capture->is_removed || !look_at_link(capture);
	else if (is_last_look)
		fastpkt_nic_drops_read_all(&capture->nic_drops);
	else
		fastpkt_nic_drops_read_some(&capture->nic_drops);
}

static int watch_members(struct fastpkt_capture *group, bool is_last_look,
			 struct fastpkt_error *error)
{
	uint32_t left = 0;

	for (uint32_t i = 0; i < group->member_count; i++) {
		struct fastpkt_capture *member = group->members[i];

		if (member->is_removed)
			continue;
		watch(member, is_last_look);
		if (member->is_removed)
			fastpkt_notify(
				&group->options.notifier,
				"%s was removed, and is no longer captured even if it comes back",
				member->nic.name);
		left += !member->is_removed;
	}
	return left ? 0
		    : FAIL(error, -ENXIO,
			   "all interfaces were removed during the capture: start again once they are back");
}

int fastpkt_capture_watch_links(struct fastpkt_capture *capture, bool is_last_look,
				struct fastpkt_error *error)
{
	if (reads_files(&capture->options))
		return 0;
	if (capture->member_count)
		return watch_members(capture, is_last_look, error);
	watch(capture, is_last_look);
	return capture->is_removed
		       ? FAIL(error, -ENXIO,
			      "%s was removed during the capture: start again once it is back",
			      capture->nic.name)
		       : 0;
}
