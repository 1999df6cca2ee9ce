/* SPDX-License-Identifier: MIT */
#include "interfaces.h"

#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Calls visit for each, "any" last, until it returns true. */
static bool each_interface(bool (*visit)(unsigned long, const struct fastpkt_nic_info *, void *),
			   void *context)
{
	struct fastpkt_nic_info any = { .name = "any", .up = true, .carrier = true };
	struct if_nameindex *names = if_nameindex();
	unsigned long number = 0;
	bool found = false;

	for (size_t i = 0; names && names[i].if_name && !found; i++) {
		struct fastpkt_nic_info nic = { .struct_size = sizeof(nic) };

		if (!fastpkt_nic_query(names[i].if_name, &nic, NULL))
			found = visit(++number, &nic, context);
	}
	if (names)
		if_freenameindex(names);
	return found || visit(++number, &any, context);
}

static const char *connection_of(const struct fastpkt_nic_info *nic)
{
	char path[64];

	if (!nic->index || nic->loopback)
		return "";
	snprintf(path, sizeof(path), "/sys/class/net/%s/wireless", nic->name);
	if (!access(path, F_OK))
		return nic->carrier ? ", Wireless, Associated" : ", Wireless, Not associated";
	return nic->carrier ? ", Connected" : ", Disconnected";
}

static bool print_one(unsigned long number, const struct fastpkt_nic_info *nic, void *json)
{
	if (*(bool *)json)
		output_json(json_pack("{ss so ss sb sb}", "type", "interface", "number",
				      json_count(number), "name", text_safe(nic->name).chars, "up",
				      nic->up, "carrier", nic->carrier));
	else
		printf("%lu.%s%s [%s%s%s%s]\n", number, text_safe(nic->name).chars,
		       nic->index ? "" : " (Pseudo-device that captures on all interfaces)",
		       nic->up ? "Up" : "none", nic->carrier ? ", Running" : "",
		       nic->loopback ? ", Loopback" : "", connection_of(nic));
	return false;
}

void interfaces_print(const struct output *output)
{
	each_interface(print_one, &(bool){ output->json });
}

struct search {
	unsigned long number;
	char *name;
};

static bool pick(unsigned long number, const struct fastpkt_nic_info *nic, void *context)
{
	const struct search *search = context;

	memcpy(search->name, nic->name, sizeof(nic->name));
	return search->number ? number == search->number : nic->carrier && !nic->loopback;
}

bool interfaces_find(unsigned long number, char name[FASTPKT_NAME_SIZE])
{
	return each_interface(pick, &(struct search){ number, name });
}
