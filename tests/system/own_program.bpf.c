/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A user's own program: it hands every frame to the queue's socket, if there is one. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_XSKMAP);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u32);
} own_sockets SEC(".maps");

SEC("xdp")
int own_program(struct xdp_md *context)
{
	return (int)bpf_redirect_map(&own_sockets, context->rx_queue_index, XDP_PASS);
}

char program_license[] SEC("license") = "Dual MIT/GPL";
