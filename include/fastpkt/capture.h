/* SPDX-License-Identifier: MIT */
/*
 * libfastpkt-capture: capture, decode, store and ship packets.
 *
 * This header includes all the headers of libfastpkt-capture and of libfastpkt. To capture from an
 * interface or a file, start with fastpkt_capture_open(). The rules in fastpkt.h about errors,
 * structs, threads and processes hold here too.
 */
#ifndef FASTPKT_CAPTURE_H
#define FASTPKT_CAPTURE_H

#include <fastpkt/batch.h>
#include <fastpkt/capture_source.h>
#include <fastpkt/collector.h>
#include <fastpkt/decode.h>
#include <fastpkt/fastpkt.h>
#include <fastpkt/flow_table.h>
#include <fastpkt/live_stream.h>
#include <fastpkt/packet.h>
#include <fastpkt/reader.h>
#include <fastpkt/reassembly.h>
#include <fastpkt/recorder.h>
#include <fastpkt/replay.h>
#include <fastpkt/shipper.h>
#include <fastpkt/store.h>

#endif
