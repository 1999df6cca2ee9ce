/* SPDX-License-Identifier: MIT */
/* The interfaces, numbered as -D lists them. */
#pragma once

#include "output.h"

#include <fastpkt/nic.h>

/* tcpdump's -D. */
void interfaces_print(const struct output *output);

/* The one with that number in the list, or for 0 the first that is up. Returns whether found. */
bool interfaces_find(unsigned long number, char name[FASTPKT_NAME_SIZE]);
