/* SPDX-License-Identifier: MIT */
/* The memory that a queue's frames live in. */
#pragma once

#include "base/base.h"

struct umem_area {
	uint8_t *base;
	size_t mapped_bytes;
	bool huge_pages;
};

/* A negative numa_node is no preference. */
int fastpkt_umem_map(struct umem_area *area, size_t bytes, int numa_node);
void fastpkt_umem_unmap(struct umem_area *area);
