/* SPDX-License-Identifier: MIT */
/* CRC-32C (Castagnoli), as in iSCSI. CPUs have an instruction for it; zlib's CRC-32 is too slow. */
#pragma once

#include "base/base.h"

uint32_t fastpkt_crc32c(const uint8_t *bytes, size_t size);

/* Without that instruction. */
uint32_t fastpkt_crc32c_plain(const uint8_t *bytes, size_t size);
