/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A device under test with a known limit: what its token bucket admits goes to the socket. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "frame/headers.h"

struct bucket {
	__u64 ns_per_frame;
	__u64 depth_ns;
	__u64 empty_until_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct bucket);
} buckets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_XSKMAP);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} sockets SEC(".maps");

SEC("xdp")
int policer(struct xdp_md *context)
{
	/* NOLINTBEGIN(performance-no-int-to-ptr): the verifier makes these fields pointers */
	const __u8 *frame = (const __u8 *)(long)context->data;
	const __u8 *end = (const __u8 *)(long)context->data_end;
	/* NOLINTEND(performance-no-int-to-ptr) */
	__u32 key = 0;
	struct bucket *bucket = bpf_map_lookup_elem(&buckets, &key);
	__u64 now = bpf_ktime_get_ns();

	if (!bucket || !find_udp(frame, end))
		return XDP_PASS;
	if (bucket->empty_until_ns > now + bucket->depth_ns)
		return XDP_DROP;
	if (bucket->empty_until_ns < now)
		bucket->empty_until_ns = now;
	bucket->empty_until_ns += bucket->ns_per_frame;
	return (int)bpf_redirect_map(&sockets, 0, XDP_DROP);
}

char program_license[] SEC("license") = "Dual MIT/GPL";
