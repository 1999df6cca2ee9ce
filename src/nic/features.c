/* SPDX-License-Identifier: MIT */
/* The offloads that matter to an XDP program or to a send method, as `ethtool -k` shows them. */
#include "nic/nic.h"

#include <linux/ethtool.h>
#include <string.h>

#define BITS_PER_BLOCK 32U
#define MAX_BLOCKS 8U /* Linux has 2 */
#define MAX_FEATURES (MAX_BLOCKS * BITS_PER_BLOCK)

/* A feature's bit differs between kernels; its name does not. */
static const char *const names[NIC_FEATURE_COUNT] = {
	[NIC_FEATURE_LRO] = "rx-lro",
	[NIC_FEATURE_HARDWARE_GRO] = "rx-gro-hw",
	[NIC_FEATURE_RX_VLAN] = "rx-vlan-hw-parse",
	[NIC_FEATURE_RX_VLAN_STAG] = "rx-vlan-stag-hw-parse",
	[NIC_FEATURE_RX_VLAN_FILTER] = "rx-vlan-filter",
	[NIC_FEATURE_UDP_SEGMENTATION] = "tx-udp-segmentation",
	[NIC_FEATURE_GSO_ROBUST] = "tx-gso-robust",
};

/* A request of ethtool's, with room for the array at its end. */
#define WITH_ROOM(type, bytes)                                                                     \
	union {                                                                                    \
		type head;                                                                         \
		char room[sizeof(type) + (bytes)];                                                 \
	}

struct feature_bits {
	uint32_t blocks;
	int of[NIC_FEATURE_COUNT]; /* -1 where the kernel has no such feature */
};

static struct feature_bits find_bits(const struct nic *nic)
{
	WITH_ROOM(struct ethtool_gstrings, (size_t)MAX_FEATURES * ETH_GSTRING_LEN) strings = { 0 };
	struct ethtool_gfeatures size = { .cmd = ETHTOOL_GFEATURES };
	struct feature_bits bits = { 0 };

	memset(bits.of, -1, sizeof(bits.of));
	strings.head.cmd = ETHTOOL_GSTRINGS;
	strings.head.string_set = ETH_SS_FEATURES;
	if (!fastpkt_nic_ethtool(nic, &size) || size.size > MAX_BLOCKS ||
	    !fastpkt_nic_ethtool(nic, &strings))
		return bits;
	bits.blocks = size.size;
	for (size_t bit = 0; bit < strings.head.len; bit++)
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			if (!strncmp(strings.room + sizeof(strings.head) + bit * ETH_GSTRING_LEN,
				     names[i], ETH_GSTRING_LEN))
				bits.of[i] = (int)bit;
	return bits;
}

struct nic_features fastpkt_nic_features(const struct nic *nic)
{
	WITH_ROOM(struct ethtool_gfeatures, MAX_BLOCKS * sizeof(struct ethtool_get_features_block))
	request = { 0 };
	struct feature_bits bits = find_bits(nic);
	struct nic_features features = { 0 };

	request.head.cmd = ETHTOOL_GFEATURES;
	request.head.size = bits.blocks;
	if (!fastpkt_nic_ethtool(nic, &request))
		return features;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		uint32_t bit = (uint32_t)bits.of[i];
		const struct ethtool_get_features_block *block;

		if (bits.of[i] < 0)
			continue;
		block = &request.head.features[bit / BITS_PER_BLOCK];
		features.active |= (block->active >> bit % BITS_PER_BLOCK & 1) << i;
		features.changeable |= (block->available >> bit % BITS_PER_BLOCK & 1) << i;
	}
	return features;
}

const char *fastpkt_nic_feature_name(enum nic_feature feature)
{
	return names[feature];
}

int fastpkt_nic_set_feature(const struct nic *nic, enum nic_feature feature, bool on)
{
	WITH_ROOM(struct ethtool_sfeatures, MAX_BLOCKS * sizeof(struct ethtool_set_features_block))
	request = { 0 };
	struct feature_bits bits = find_bits(nic);
	uint32_t bit = (uint32_t)bits.of[feature], mask = 1U << bit % BITS_PER_BLOCK;

	if (bits.of[feature] < 0)
		return on ? -EOPNOTSUPP : 0;
	request.head.cmd = ETHTOOL_SFEATURES;
	request.head.size = bits.blocks;
	request.head.features[bit / BITS_PER_BLOCK] =
		(struct ethtool_set_features_block){ .valid = mask, .requested = on ? mask : 0 };
	errno = 0;
	if (!fastpkt_nic_ethtool(nic, &request) && errno)
		return last_error();
	/* The kernel accepts a wish that the driver then overrules. */
	return nic_feature_in(fastpkt_nic_features(nic).active, feature) == on ? 0 : -EOPNOTSUPP;
}
