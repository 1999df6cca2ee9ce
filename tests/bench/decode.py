#!/usr/bin/python3
"""Time per packet decoded, and the printing rate beside tcpdump's."""
import argparse
import random
import resource
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from measures import instructions, interleave, ratios, run, spread  # noqa: E402

TCP, UDP = 6, 17
DISTINCT = 4096
FLOWS = 256
# The slow cases print a file that is shorter by this factor.
FLAGS = {"-n": 1, "-q": 1, "-e": 1, "-v": 1, "-vv": 1, "-tt": 1, "-A": 4, "-X": 4, "--json": 2}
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


CASES: dict[str, Maker] = {"IPv4 UDP": udp, "IPv4 TCP": tcp, "IPv6 TCP": lambda c: tcp(c, 6),
                           "mix": mix}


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


def nanoseconds(program: Path, path: Path) -> float:
    count, each, with_ports = run(program, path, 2000).stdout.split()
    assert count == with_ports, "not every packet was decoded through TCP or UDP"
    return float(each)


def cpu_seconds(*command: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report_decoding(program: Path, folder: Path, rounds: int) -> None:
    paths = {case: write(folder / f"{case}.pcap", maker) for case, maker in CASES.items()}
    times = [{case: nanoseconds(program, path) for case, path in paths.items()}
             for _ in range(rounds)]
    print("| packets decoded | ns per packet: median (range) | instructions |\n|---|---|---|")
    for case, path in paths.items():
        print(f"| {case} | {spread([taken[case] for taken in times], 1)} "
              f"| {instructions('fastpkt_decode', program, path, 1)[0] / DISTINCT:.0f} |")


def report_printing(tool: Path, folder: Path, rounds: int, repeats: int) -> None:
    short = write(folder / "short.pcap", mix)
    print("\n| printing the mix with | tcpdump, Mpps of CPU time | fastpkt-capture: median (range) "
          "| times tcpdump, pair by pair | instructions |\n|---|---|---|---|---|")
    for flag, share in FLAGS.items():
        count = max(repeats // share, 1)
        path = write(folder / "long.pcap", mix, count)
        commands: dict[str, list[str | Path]] = {
            "tcpdump": ["tcpdump", "-n", *[flag] * (flag != "--json"), "-r", path],
            "ours": [tool, flag, "-r", path]}
        seconds = interleave(commands, lambda command: cpu_seconds(*command), rounds)
        rates = {name: [DISTINCT * count / 1e6 / each for each in seconds[name]]
                 for name in commands}
        each = instructions("printer_print", tool, flag, "-r", short)[0] / DISTINCT
        print(f"| `{flag}` | {spread(rates['tcpdump'], 2)} | {spread(rates['ours'], 2)} "
              f"| {ratios(rates['ours'], rates['tcpdump'])} | {each:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=64,
                        help=f"the printed file holds this many times {DISTINCT} packets")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fastpkt-") as folder:
        report_decoding(arguments.build / "tests/bench-decode", Path(folder), arguments.rounds)
        report_printing(arguments.build / "tools/fastpkt-capture", Path(folder), arguments.rounds,
                        arguments.repeats)


if __name__ == "__main__":
    main()
