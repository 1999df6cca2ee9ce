/* SPDX-License-Identifier: MIT */
#include "nic/nic.h"

#include <linux/if.h>
#include <linux/if_arp.h>
#include <linux/if_ether.h>
#include <netinet/in.h>
#include <string.h>

struct link_answer {
	struct fastpkt_nic_info info;
	struct vlan_facts vlan;
	struct link_state state;
};

static void read_vlan(const struct attributes *link, struct vlan_facts *vlan)
{
	struct attributes kind = fastpkt_netlink_nested(link->of[IFLA_LINKINFO]), details;
	uint16_t protocol = 0;
	char name[8] = "";

	fastpkt_netlink_copy(name, sizeof(name) - 1, kind.of[IFLA_INFO_KIND]);
	if (strcmp(name, "vlan") != 0 || link->of[IFLA_LINK_NETNSID])
		return;
	details = fastpkt_netlink_nested(kind.of[IFLA_INFO_DATA]);
	NETLINK_COPY(protocol, details.of[IFLA_VLAN_PROTOCOL]);
	if (protocol != htons(ETH_P_8021Q))
		return;
	NETLINK_COPY(vlan->id, details.of[IFLA_VLAN_ID]);
	NETLINK_COPY(vlan->parent, link->of[IFLA_LINK]);
}

static int on_link(const struct nlmsghdr *message, void *data)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(message);
	struct attributes facts = fastpkt_netlink_attributes(message, sizeof(*link));
	struct attributes xdp = fastpkt_netlink_nested(facts.of[IFLA_XDP]);
	struct fastpkt_nic_info *info = &((struct link_answer *)data)->info;
	struct link_state *state = &((struct link_answer *)data)->state;

	info->index = (uint32_t)link->ifi_index;
	info->ethernet = link->ifi_type == ARPHRD_ETHER;
	info->up = state->up = link->ifi_flags & IFF_UP;
	info->carrier = state->carrier = link->ifi_flags & IFF_LOWER_UP;
	fastpkt_netlink_copy(info->name, sizeof(info->name) - 1, facts.of[IFLA_IFNAME]);
	NETLINK_COPY(info->mtu, facts.of[IFLA_MTU]);
	NETLINK_COPY(info->mac, facts.of[IFLA_ADDRESS]);
	read_vlan(&facts, &((struct link_answer *)data)->vlan);
	NETLINK_COPY(state->carrier_losses, facts.of[IFLA_CARRIER_DOWN_COUNT]);
	NETLINK_COPY(state->counters, facts.of[IFLA_STATS64]);
	NETLINK_COPY(state->native_program, xdp.of[IFLA_XDP_DRV_PROG_ID]);
	NETLINK_COPY(state->generic_program, xdp.of[IFLA_XDP_SKB_PROG_ID]);
	info->loopback = link->ifi_type == ARPHRD_LOOPBACK;
	info->carrier_losses = state->carrier_losses;
	info->rx_drops = link_rx_drops(&state->counters);
	return MNL_CB_OK;
}

/* By name, or by index if name is NULL. */
static int ask_link(struct nic *nic, const char *name, struct link_answer *answer)
{
	struct ifinfomsg link = { .ifi_index = name ? 0 : (int)nic->info.index };
	struct netlink_request request;
	struct nlmsghdr *message =
		fastpkt_netlink_begin(&request, RTM_GETLINK, &link, sizeof(link));

	if (name && (!*name || strlen(name) >= ALTIFNAMSIZ))
		return -ENODEV;
	if (name)
		mnl_attr_put_strz(message, IFLA_ALT_IFNAME, name);
	memset(answer, 0, sizeof(*answer));
	return fastpkt_netlink_ask(nic->netlink, message, on_link, answer);
}

int fastpkt_nic_open(struct nic *nic, const char *name, struct fastpkt_error *error)
{
	struct link_answer answer;
	int result;

	memset(nic, 0, sizeof(*nic));
	if (!name)
		return FAIL(error, -EINVAL, "no interface was given: `ip -br link` lists them");
	result = fastpkt_netlink_open(&nic->netlink, error);
	if (result)
		return result;
	result = ask_link(nic, name, &answer);
	if (result)
		return FAIL(error, result,
			    "there is no interface '%.80s': `ip -br link` lists those there are",
			    name);
	nic->info = answer.info;
	nic->state = answer.state;
	nic->vlan = answer.vlan;
	fastpkt_nic_read_driver(nic);
	return 0;
}

void fastpkt_nic_close(struct nic *nic)
{
	if (nic->netlink)
		mnl_socket_close(nic->netlink);
	nic->netlink = NULL;
}

int fastpkt_nic_refresh(struct nic *nic)
{
	struct link_answer answer;
	int result = ask_link(nic, NULL, &answer);

	if (!result)
		nic->state = answer.state;
	return result;
}

int fastpkt_nic_check_usable(const struct fastpkt_nic_info *info, struct fastpkt_error *error)
{
	if (!info->ethernet)
		return FAIL(error, -EMEDIUMTYPE,
			    "%s is not an Ethernet interface: use a NIC, or a veth pair for tests",
			    info->name);
	if (!info->up)
		return FAIL(error, -ENETDOWN, "%s is down: bring it up with `ip link set %s up`",
			    info->name, info->name);
	return 0;
}

int fastpkt_nic_query(const char *interface, struct fastpkt_nic_info *info,
		      struct fastpkt_error *error)
{
	struct nic nic;
	int result = fastpkt_nic_open(&nic, interface, error);

	if (!result && fastpkt_sized_write(info, &nic.info, sizeof(nic.info)))
		result = FAIL(error, -EINVAL, "set struct_size in struct fastpkt_nic_info");
	fastpkt_nic_close(&nic);
	return result;
}
