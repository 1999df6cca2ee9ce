/* SPDX-License-Identifier: MIT */
/* The layouts of pcap and pcapng. */
#pragma once

#include "base/byte_order.h"
#include "capture/compression/codec.h"

#include <string.h>

#define PCAP_MAGIC_MICRO 0xa1b2c3d4U
#define PCAP_MAGIC_NANO 0xa1b23c4dU
#define PCAP_MAGIC_PATCHED 0xa1b2cd34U /* of old Linux tcpdumps, with longer record headers */
#define PCAP_MAJOR 2
#define PCAP_MINOR 4
#define PCAP_HEADER 24U
#define PCAP_RECORD 16U
#define PCAP_PATCHED_RECORD 24U
/* The link type shares its word with the length of the FCS, in units of two bytes. */
#define PCAP_LINK_MASK 0xffffU
#define PCAP_FCS_KNOWN 0x04000000U
#define PCAP_FCS_SHIFT 28

#define BLOCK_SECTION 0x0a0d0d0aU
#define BLOCK_INTERFACE 1U
#define BLOCK_OBSOLETE_PACKET 2U
#define BLOCK_SIMPLE_PACKET 3U
#define BLOCK_NAMES 4U
#define BLOCK_STATISTICS 5U
#define BLOCK_PACKET 6U
#define BLOCK_SECRETS 10U
/* Recovery covers damage with this. pcapng leaves types with the top bit set to local use. */
#define BLOCK_FILLER 0x80000001U

#define PCAPNG_MAGIC 0x1a2b3c4dU
#define PCAPNG_MAJOR 1
/* Where a block's data or options start, counted from its type. */
#define BLOCK_HEAD 8U
#define SECTION_HEAD 24U
#define INTERFACE_HEAD 16U
#define SIMPLE_PACKET_HEAD 12U
#define PACKET_HEAD 28U
#define BLOCK_TAIL 4U
#define SECTION_LENGTH_AT 16U

#define OPTION_HEAD 4U
#define OPTION_END 0
#define OPTION_COMMENT 1
#define SHB_APPLICATION 4
#define IF_NAME 2
#define IF_DESCRIPTION 3
#define IF_TSRESOL 9
#define IF_FILTER 11
#define IF_FCSLEN 13
#define IF_TSOFFSET 14
#define EPB_FLAGS 2
#define EPB_DROP_COUNT 4
#define EPB_QUEUE 6
#define EPB_VERDICT 7
#define ISB_START 2
#define ISB_END 3
#define ISB_RECEIVED 4
#define ISB_INTERFACE_DROPS 5
#define ISB_KERNEL_DROPS 7

/*
 * A local option with a 32-bit version. It promises that the section's packets are consecutive ones
 * of their run, except where a drop count says how many are left out. Version 0 promises nothing.
 */
#define SHB_NUMBERING 0x8002
#define NUMBERING_VERSION 1U

/* In a recorder's comment on its statistics, this follows a number. */
#define UNCERTAIN_DROPS " of the interface's drops are uncertain"

#define EPB_DIRECTION_MASK 3U /* its values are those of enum fastpkt_direction */
#define EPB_VERDICT_XDP 2U    /* the first byte of the option, which says whose verdict follows */
#define TSRESOL_BINARY 0x80U
#define TSRESOL_MICRO 6U
#define TSRESOL_NANO 9U
#define FCS_UNKNOWN (-1)

static inline bool is_pcap_magic(uint32_t magic)
{
	return magic == PCAP_MAGIC_MICRO || magic == PCAP_MAGIC_NANO || magic == PCAP_MAGIC_PATCHED;
}

/* Whether these four bytes are the first of a pcap or pcapng file. */
static inline bool is_capture_magic(const uint8_t *bytes)
{
	return is_pcap_magic(load_ordered32(bytes, false)) ||
	       is_pcap_magic(load_ordered32(bytes, true)) ||
	       load_ordered32(bytes, false) == BLOCK_SECTION;
}

/* How many of the bytes are zero before the first that is not. */
static inline size_t count_zeros(const uint8_t *bytes, size_t size)
{
	size_t zeros = 0;

	while (zeros < size && !bytes[zeros])
		zeros++;
	return zeros;
}

static inline size_t pad4(size_t size)
{
	return (size + 3) & ~(size_t)3;
}
