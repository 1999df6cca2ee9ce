/* SPDX-License-Identifier: MIT */
#include "nic/nic.h"

#include <linux/ethtool.h>
#include <linux/if.h>
#include <linux/if_arp.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#define BPS_PER_MBPS 1000000ULL

struct link_answer {
	struct fastpkt_nic_info info;
	struct link_state state;
};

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
	NETLINK_COPY(state->counters, facts.of[IFLA_STATS64]);
	NETLINK_COPY(state->native_program, xdp.of[IFLA_XDP_DRV_PROG_ID]);
	NETLINK_COPY(state->generic_program, xdp.of[IFLA_XDP_SKB_PROG_ID]);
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

/* A driver may lack any of these requests; its answer then stays zero. */
static void ask_ethtool(const struct nic *nic, void *request)
{
	struct ifreq interface = { .ifr_data = request };

	memcpy(interface.ifr_name, nic->info.name, sizeof(interface.ifr_name));
	ioctl(mnl_socket_get_fd(nic->netlink), SIOCETHTOOL, &interface);
}

/* By bus address, because /sys/class/net may show another namespace's interfaces. */
static int32_t read_numa_node(const char *bus_address)
{
	char path[128], text[16] = "-1";
	FILE *file;

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%.32s/numa_node", bus_address);
	file = fopen(path, "re");
	if (!file)
		return -1;
	if (!fgets(text, sizeof(text), file))
		memcpy(text, "-1", sizeof("-1"));
	fclose(file);
	return (int32_t)strtol(text, NULL, 10);
}

static void read_driver_facts(struct nic *nic)
{
	struct ethtool_channels channels = { .cmd = ETHTOOL_GCHANNELS };
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };
	struct ethtool_cmd settings = { .cmd = ETHTOOL_GSET };
	struct fastpkt_nic_info *info = &nic->info;
	uint32_t mbps;

	ask_ethtool(nic, &channels);
	info->rx_queues = MAX(channels.combined_count + channels.rx_count, 1);
	info->tx_queues = MAX(channels.combined_count + channels.tx_count, 1);

	ask_ethtool(nic, &driver);
	memcpy(info->driver, driver.driver, sizeof(info->driver) - 1);
	info->numa_node = read_numa_node(driver.bus_info);

	ask_ethtool(nic, &settings);
	mbps = (uint32_t)settings.speed_hi << 16 | settings.speed;
	info->speed_bps = mbps == (uint32_t)SPEED_UNKNOWN ? 0 : mbps * BPS_PER_MBPS;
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
	read_driver_facts(nic);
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
