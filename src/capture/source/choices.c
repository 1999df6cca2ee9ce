/* SPDX-License-Identifier: MIT */
/* The link types and the clocks that an interface offers. */
#include "capture/source/source.h"

#include <net/if.h>
#include <net/if_arp.h>
#include <pcap/pcap.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>

struct choices {
	struct fastpkt_capture_choice *list;
	int count;
};

struct fastpkt_capture_choice fastpkt_describe_link_type(uint32_t link_type)
{
	struct fastpkt_capture_choice choice = { .link_type = link_type };
	int dlt = link_type == FASTPKT_LINK_RAW ? DLT_RAW : (int)link_type;
	const char *name = pcap_datalink_val_to_name(dlt);

	if (name)
		snprintf(choice.name, sizeof(choice.name), "%s", name);
	else
		snprintf(choice.name, sizeof(choice.name), "%u", link_type);
	snprintf(choice.description, sizeof(choice.description), "%s",
		 pcap_datalink_val_to_description(dlt) ?: "unknown");
	return choice;
}

static void offer_link_type(struct choices *choices, uint32_t link_type, bool is_default)
{
	choices->list[choices->count] = fastpkt_describe_link_type(link_type);
	choices->list[choices->count++].is_default = is_default;
}

/* Such as tun and WireGuard. */
static bool carries_bare_ip(const struct fastpkt_nic_info *nic)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { 0 };
	bool is_bare;

	if (fd < 0)
		return false;
	memcpy(request.ifr_name, nic->name, sizeof(request.ifr_name));
	is_bare =
		!ioctl(fd, SIOCGIFHWADDR, &request) && request.ifr_hwaddr.sa_family == ARPHRD_NONE;
	close(fd);
	return is_bare;
}

static void offer_own_link_types(struct choices *choices, const struct fastpkt_nic_info *nic,
				 uint32_t backend)
{
	if (backend == FASTPKT_BACKEND_XDP || nic->ethernet || nic->loopback) {
		offer_link_type(choices, FASTPKT_LINK_ETHERNET, true);
		if (backend != FASTPKT_BACKEND_XDP && !nic->loopback)
			offer_link_type(choices, LINK_TYPE_DOCSIS, false);
		return;
	}
	if (nic->index && carries_bare_ip(nic))
		offer_link_type(choices, FASTPKT_LINK_RAW, false);
	offer_link_type(choices, FASTPKT_LINK_LINUX_SLL, false);
	offer_link_type(choices, FASTPKT_LINK_LINUX_SLL2, true);
}

static int offer_libpcap_link_types(struct choices *choices, const struct fastpkt_nic_info *nic,
				    struct fastpkt_error *error)
{
	char reason[PCAP_ERRBUF_SIZE] = "";
	pcap_t *handle = pcap_open_live(nic->name, 1, false, 0, reason);
	int *types = NULL, count;

	if (!handle)
		return FAIL(error, -EIO, "libpcap refuses %s: %s. Try another backend", nic->name,
			    reason);
	count = pcap_list_datalinks(handle, &types);
	for (int i = 0; i < MIN(count, FASTPKT_MAX_CAPTURE_CHOICES); i++)
		offer_link_type(choices,
				types[i] == DLT_RAW ? FASTPKT_LINK_RAW : (uint32_t)types[i],
				types[i] == pcap_datalink(handle));
	pcap_free_datalinks(types);
	pcap_close(handle);
	return count < 0 ? FAIL_NO_MEMORY(error) : 0;
}

static void offer_clock(struct choices *choices, int type)
{
	struct fastpkt_capture_choice *choice = &choices->list[choices->count++];

	*choice = (struct fastpkt_capture_choice){ .is_default = type == PCAP_TSTAMP_HOST };
	snprintf(choice->name, sizeof(choice->name), "%s", pcap_tstamp_type_val_to_name(type));
	snprintf(choice->description, sizeof(choice->description), "%s",
		 pcap_tstamp_type_val_to_description(type));
}

static int offer_clocks(struct choices *choices, const struct fastpkt_nic_info *nic,
			struct fastpkt_error *error)
{
	char reason[PCAP_ERRBUF_SIZE] = "";
	pcap_t *handle = pcap_create(nic->name, reason);
	int *types = NULL, count;

	if (!handle)
		return FAIL(error, -EIO, "libpcap cannot ask %s for its clocks: %s. Use the host's",
			    nic->name, reason);
	offer_clock(choices, PCAP_TSTAMP_HOST);
	count = pcap_list_tstamp_types(handle, &types);
	for (int i = 0; i < MIN(count, FASTPKT_MAX_CAPTURE_CHOICES - 1); i++)
		if (types[i] != PCAP_TSTAMP_HOST)
			offer_clock(choices, types[i]);
	pcap_free_tstamp_types(types);
	pcap_close(handle);
	return 0;
}

static int find_interface(const struct fastpkt_capture_options *given, uint32_t *backend,
			  struct fastpkt_nic_info *nic, struct fastpkt_error *error)
{
	struct fastpkt_capture_options options;
	int result = READ_OPTIONS(&options, given, "fastpkt_capture_options",
				  options.reserved | options.reserved2, error);

	if (result)
		return result;
	if (!options.interface || options.backend > FASTPKT_BACKEND_XDP)
		return FAIL(error, -EINVAL,
			    "give one interface, and a backend from enum fastpkt_backend");
	*backend = options.backend;
	return fastpkt_capture_query_nic(options.interface, nic, error);
}

int fastpkt_capture_link_types(const struct fastpkt_capture_options *options,
			       struct fastpkt_capture_choice list[FASTPKT_MAX_CAPTURE_CHOICES],
			       struct fastpkt_error *error)
{
	struct choices choices = { .list = list };
	struct fastpkt_nic_info nic;
	uint32_t backend = 0;
	int result = find_interface(options, &backend, &nic, error);

	if (result)
		return result;
	if (backend == FASTPKT_BACKEND_PCAP)
		result = offer_libpcap_link_types(&choices, &nic, error);
	else
		offer_own_link_types(&choices, &nic, backend);
	return result ?: choices.count;
}

int fastpkt_capture_timestamp_types(const struct fastpkt_capture_options *options,
				    struct fastpkt_capture_choice list[FASTPKT_MAX_CAPTURE_CHOICES],
				    struct fastpkt_error *error)
{
	struct choices choices = { .list = list };
	struct fastpkt_nic_info nic;
	uint32_t backend;
	int result = find_interface(options, &backend, &nic, error);

	if (!result)
		result = offer_clocks(&choices, &nic, error);
	return result ?: choices.count;
}

/* A NULL name finds the default. */
static const struct fastpkt_capture_choice *find_choice(const struct choices *choices,
							const char *name)
{
	for (int i = 0; i < choices->count; i++)
		if (name ? !strcasecmp(name, choices->list[i].name) : choices->list[i].is_default)
			return &choices->list[i];
	return NULL;
}

int fastpkt_capture_choose_link_type(struct fastpkt_capture *capture, struct fastpkt_error *error)
{
	struct fastpkt_capture_choice list[FASTPKT_MAX_CAPTURE_CHOICES];
	const struct fastpkt_capture_choice *chosen;
	struct choices choices = { .list = list };
	char names[sizeof(list)] = "", *end = names;

	offer_own_link_types(&choices, &capture->nic, capture->options.backend);
	chosen = find_choice(&choices, capture->options.link_name);
	if (chosen) {
		capture->info.link_type = chosen->link_type;
		return 0;
	}
	for (int i = 0; i < choices.count; i++)
		end = stpcpy(stpcpy(end, i ? " or " : ""), list[i].name);
	return FAIL(error, -EINVAL, "%s does not offer the link type '%.40s': choose %s",
		    capture->nic.name, capture->options.link_name, names);
}

int fastpkt_capture_choose_clock(const struct fastpkt_capture *capture, int *type,
				 struct fastpkt_error *error)
{
	struct fastpkt_capture_choice list[FASTPKT_MAX_CAPTURE_CHOICES];
	const char *name = capture->options.timestamp_type;
	struct choices choices = { .list = list };
	int result;

	*type = name ? pcap_tstamp_type_name_to_val(name) : PCAP_TSTAMP_HOST;
	if (*type == PCAP_TSTAMP_HOST)
		return 0;
	if (*type < 0)
		return FAIL(
			error, -EINVAL,
			"there is no timestamp type '%.40s': choose host, adapter or adapter_unsynced",
			name);
	result = offer_clocks(&choices, &capture->nic, error);
	if (result)
		return result;
	if (!find_choice(&choices, name)) {
		fastpkt_notify(
			&capture->options.notifier,
			"%s does not offer the timestamp type %s, so the host stamps the packets",
			capture->nic.name, name);
		*type = PCAP_TSTAMP_HOST;
	} else if (capture->options.backend != FASTPKT_BACKEND_PCAP || capture->is_member) {
		return FAIL(error, -EINVAL,
			    "the timestamp type %s needs the pcap backend and a single interface: "
			    "use those, or the type host",
			    name);
	}
	return 0;
}
