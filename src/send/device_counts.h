/* SPDX-License-Identifier: MIT */
/* Measuring a sender's run from outside: its threads' CPU time, and what the device counted. */
#pragma once

#include "send/sender.h"

/*
 * The kernel drops some of a socket's frames after it has taken them, without a word: in a qdisc or
 * behind it, and for want of a neighbour or a carrier. Other traffic can hide such drops, and no
 * more.
 */
void fastpkt_device_reconcile(struct fastpkt_sender *sender);

/* Of a run that has ended. */
uint64_t fastpkt_sender_cpu_ns(const struct fastpkt_sender *sender);

/* Of any traffic since the monitor started; 0 if unknown. Thread-safe. */
uint64_t fastpkt_device_packets(struct link_monitor *link);

/* Whether the method sends GSO packets, and the kernel now splits them all before the device. */
bool fastpkt_kernel_splits_gso(const struct fastpkt_sender *sender);

/* The calls in which a method that sends GSO packets has handed frames over. Thread-safe. */
uint64_t fastpkt_sender_gso_calls(const struct fastpkt_sender *sender);

/* Whether a device with no wire took GSO packets whole, so that the frames were never made. */
bool fastpkt_device_took_gso_whole(const struct fastpkt_sender *sender);

/* Whether this host's firewall is known to have dropped any of the frames. */
bool fastpkt_sender_met_firewall(const struct fastpkt_sender *sender);
