/* SPDX-License-Identifier: MIT */
/* The calls of storage.h for pcapng files. */
#pragma once

#include "collect/storage.h"

extern const struct storage_calls fastpkt_file_calls;
