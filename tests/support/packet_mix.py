"""Everyday packets in a capture file, for measuring the decoder and the printers."""
import random
import struct
from collections.abc import Callable
from pathlib import Path

TCP, UDP = 6, 17
DISTINCT = 4096
FLOWS = 256
Maker = Callable[[random.Random], bytes]


def frame(flow: int, version: int, protocol: int, segment: bytes, tagged: bool = False) -> bytes:
    if version == 4:
        header = struct.pack("!HBBHIBBHII", 0x0800, 0x45, 0, 20 + len(segment), 0x4000, 64,
                             protocol, 0, 0xc6120000 + flow * 251, 0xc6130002)
    else:
        header = struct.pack("!HIHBBQQQQ", 0x86dd, 6 << 28, len(segment), protocol, 64,
                             0x20010002 << 32, flow * 0x9e3779b97f4a7, 0x20010002 << 32, 2)
    return (b"\2\0\0\0\0\2\2\0\0\0\0\1" + b"\x81\0\0\x64" * tagged + header + segment).ljust(
        60, b"\0")


def tcp(chance: random.Random, version: int = 4, tagged: bool = False) -> bytes:
    flow, size = chance.randrange(FLOWS), chance.choice([0, 0, 100, 500, 1400])
    header = struct.pack("!HHIIHHIIII", 40000 + flow, 443, chance.getrandbits(32),
                         chance.getrandbits(32), 0x8018 if size else 0x8010, 501, 0, 0x0101080a,
                         chance.getrandbits(32), chance.getrandbits(32))
    return frame(flow, version, TCP, header + bytes(size), tagged)


def udp(chance: random.Random, version: int = 4, port: int = 443,
        payload: bytes = bytes(18)) -> bytes:
    flow = chance.randrange(FLOWS)
    return frame(flow, version, UDP,
                 struct.pack("!4H", 40000 + flow, port, 8 + len(payload), 0) + payload)


def dns(chance: random.Random) -> bytes:
    answers = chance.choice([0, 2])
    message = struct.pack("!6H", chance.getrandbits(16), 0x8180 if answers else 0x0100, 1, answers,
                          0, 0) + b"\3www\7example\3org\0\0\1\0\1"
    return udp(chance, 4, 53, message + struct.pack("!HHHIHI", 0xc00c, 1, 1, 60, 4, 0xc6130009)
               * answers)


def mix(chance: random.Random) -> bytes:
    """In random order, which costs mispredicted branches as real traffic does."""
    makers: list[Maker] = [tcp, lambda c: tcp(c, 6), lambda c: tcp(c, 4, True), udp,
                           lambda c: udp(c, 6), dns]
    return chance.choices(makers, weights=[50, 15, 10, 15, 5, 5])[0](chance)


def write(path: Path, maker: Maker, repeats: int = 1) -> Path:
    chance = random.Random(1)
    packets = [maker(chance) for _ in range(DISTINCT)]
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 262144, 1))
        for second in range(repeats):
            file.writelines(struct.pack("<4I", 1_700_000_000 + second, number * 200, len(packet),
                                        len(packet)) + packet
                            for number, packet in enumerate(packets))
    return path
