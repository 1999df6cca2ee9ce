#!/usr/bin/python3
"""Prints each packet in a topic of `fastpkt-capture --send kafka://...` once, and then ends.

    apt install python3-confluent-kafka python3-crc32c python3-lz4 python3-zstandard
    kafka_consumer.py BROKERS TOPIC [PROPERTY=VALUE | FILE ...]

Give a password in a FILE of such properties, as for --kafka-config.
A line has the sender's id, the run, the packet's number, its time, its length on the wire and its
bytes. docs/stream-format.md specifies the messages.
"""
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import confluent_kafka as kafka  # type: ignore[import]
import crc32c  # type: ignore[import]
import lz4.block  # type: ignore[import]
import zstandard

HEADER = struct.Struct("<4sIIBBBBQQIIBB")
LONG_HEAD = struct.Struct("<BQIIIHH")
BATCH, COMPRESSED, NAMES, ZSTD, LZ4, MAX_SIZE = 1, 1, 8, 2, 3, 294912
CUT, FAR = 4, 8


class Packet(NamedTuple):
    time_ns: int
    link_type: int
    length: int
    data: bytes


def decompress(codec: int, data: bytes, size: int) -> bytes:
    if codec == ZSTD:
        return zstandard.ZstdDecompressor().stream_reader(data).read(size)
    if codec == LZ4:
        return bytes(lz4.block.decompress(data, uncompressed_size=size))
    return zlib.decompressobj().decompress(data, size)


def read_records(records: bytes, at: int) -> Iterator[Packet]:
    time_ns = link_type = 0
    while at < len(records):
        if records[at] & 3 == 3:
            _, time_ns, captured, length, _, link_type, _ = LONG_HEAD.unpack_from(records, at)
            at += LONG_HEAD.size
        else:
            flags, size = records[at], 7 if records[at] & FAR else 5
            head = int.from_bytes(records[at:at + size], "little", signed=True)
            time_ns += head >> 18
            length = captured = head >> 4 & 0x3fff
            at += size
            if flags & CUT:
                length, = struct.unpack_from("<H", records, at)
                at += 2
        yield Packet(time_ns, link_type, length, records[at:at + captured])
        at += captured


def read_batch(value: bytes) -> tuple[int, int, list[Packet]]:
    """Returns the run, the first packet's number and the packets. A heartbeat has no packets."""
    if len(value) < HEADER.size:
        raise ValueError("it is too short for a batch")
    (magic, checksum, _, version, kind, flags, codec, run, first, count, size, id_length,
     name_length) = HEADER.unpack_from(value)
    if magic != b"FPKT" or checksum != crc32c.crc32c(value[8:]) or version > 2 or codec > LZ4:
        raise ValueError("it is foreign, damaged or of a later version")
    if kind != BATCH or not count:
        return run, first, []
    if not 0 < size <= MAX_SIZE:
        raise ValueError("its size is impossible")
    records = value[HEADER.size + id_length + name_length:]
    if flags & COMPRESSED:
        records = decompress(codec, records, size)
    return run, first, list(read_records(records, 1 + 16 * records[0] if flags & NAMES else 0))


def read_topic(topic: str, properties: dict[str, str]) -> Iterator[kafka.Message]:
    consumer = kafka.Consumer({"group.id": "example", "enable.auto.commit": False,
                               "enable.partition.eof": True, **properties})
    unfinished = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
    if not unfinished:
        sys.exit(f"there is no topic {topic}, or this user may not read it")
    consumer.assign([kafka.TopicPartition(topic, each, kafka.OFFSET_BEGINNING)
                     for each in unfinished])
    while unfinished:
        message = consumer.poll(1)
        if message is None:
            continue
        if not message.error():
            yield message
        elif message.error().code() == kafka.KafkaError._PARTITION_EOF:
            unfinished.discard(message.partition())
        else:
            raise kafka.KafkaException(message.error())
    consumer.close()


def main(brokers: str, topic: str, *settings: str) -> None:
    properties = {"bootstrap.servers": brokers}
    for setting in settings:
        for line in [setting] if "=" in setting else Path(setting).read_text().splitlines():
            name, _, value = map(str.strip, line.partition("="))
            if name and not name.startswith("#"):
                properties[name] = value
    # A sender repeats whole batches, so a batch's run and first number tell a repeat.
    seen: set[tuple[str, int, int]] = set()
    for message in read_topic(topic, properties):
        try:
            run, first, packets = read_batch(message.value() or b"")
        except (ValueError, struct.error, zlib.error, zstandard.ZstdError,
                lz4.block.LZ4BlockError) as error:
            print(f"skipped the message at offset {message.offset()}: {error}", file=sys.stderr)
            continue
        sender = repr(message.key() or b"")[2:-1]
        if packets and (sender, run, first) not in seen:
            seen.add((sender, run, first))
            for number, packet in enumerate(packets, first):
                print(sender, f"{run:016x}", number, packet.time_ns, packet.length,
                      packet.data.hex())


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
