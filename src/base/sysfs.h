/* SPDX-License-Identifier: MIT */
#pragma once

/* The number that a file in /sys or /proc starts with, or -1. */
int fastpkt_sysfs_number(const char *path_format, ...) __attribute__((format(printf, 1, 2)));
