/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Drops IPv4 UDP to the ports in a map, and passes all else. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/udp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __be16);
	__type(value, __u8);
} blocked SEC(".maps");

SEC("xdp")
int port_filter(struct xdp_md *context)
{
	/* NOLINTBEGIN(performance-no-int-to-ptr): the verifier makes these fields pointers */
	const struct ethhdr *ethernet = (void *)(long)context->data;
	const void *end = (void *)(long)context->data_end;
	/* NOLINTEND(performance-no-int-to-ptr) */
	const struct iphdr *ip = (const void *)(ethernet + 1);
	const struct udphdr *udp;

	if ((const void *)(ip + 1) > end || ethernet->h_proto != bpf_htons(ETH_P_IP) ||
	    ip->protocol != IPPROTO_UDP)
		return XDP_PASS;
	udp = (const void *)((const __u32 *)ip + ip->ihl);
	if ((const void *)(udp + 1) > end)
		return XDP_PASS;
	return bpf_map_lookup_elem(&blocked, &udp->dest) ? XDP_DROP : XDP_PASS;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
