/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Counts the frames for which one XDP program returned XDP_TX, and which were then not sent. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

struct bpf_prog_aux {
	__u32 id;
} __attribute__((preserve_access_index));

struct bpf_prog {
	struct bpf_prog_aux *aux;
} __attribute__((preserve_access_index));

const volatile __u32 program_id;
__u64 failures;

/* The arguments are the device, the program, and its verdict. */
SEC("raw_tp/xdp_exception")
int fastpkt_unsent(struct bpf_raw_tracepoint_args *context)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a raw tracepoint's arguments are integers */
	const struct bpf_prog *program = (const struct bpf_prog *)context->args[1];

	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the macro copies a pointer */
	if ((__u32)context->args[2] == XDP_TX && BPF_CORE_READ(program, aux, id) == program_id)
		__sync_fetch_and_add(&failures, 1);
	return 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
