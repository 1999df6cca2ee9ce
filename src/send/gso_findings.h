/* SPDX-License-Identifier: MIT */
/* The findings about the methods that send GSO packets. */
#pragma once

#include "advise/findings.h"
#include "send/sender.h"

/* Adds them behind the sender's other findings, of which there are count. Returns the new count. */
unsigned int fastpkt_gso_findings_add(const struct fastpkt_sender *sender,
				      const struct run_facts *facts,
				      struct fastpkt_finding *findings, unsigned int count);
