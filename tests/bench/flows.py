#!/usr/bin/python3
"""Time and memory of --flows on a file, beside tshark's conversation and endpoint statistics."""
import argparse
import random
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from measures import interleave, spread  # noqa: E402

ETHERNET = b"\2\0\0\0\0\2\2\0\0\0\0\1\x08\0"
RECORD = struct.Struct("<IIII")
DATAGRAM = struct.Struct("!BBHIBBHIIHHHH18x")
Chooser = Callable[[random.Random, int], int]
TRAFFIC: dict[str, Chooser] = {
    "1,000 conversations": lambda chance, number: chance.randrange(1000),
    "100,000 conversations": lambda chance, number: chance.randrange(100_000),
    "a scan: every packet is a new conversation": lambda chance, number: number,
}


def write(path: Path, choose: Chooser, count: int) -> None:
    chance = random.Random(1)
    with path.open("wb") as out:
        out.write(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1))
        for number in range(count):
            port, host = divmod(choose(chance, number), 1 << 17)
            out.write(RECORD.pack(1_700_000_000 + number // 10**6, number % 10**6, 60, 60)
                      + ETHERNET + DATAGRAM.pack(0x45, 0, 46, 0, 64, 17, 0, 0xc6130002,
                                                 0xc6120000 + host, 40000, 20000 + port, 26, 0))


def measure(case: tuple[list[object], int]) -> tuple[float, float]:
    """Millions of packets a second, and the peak of memory in MiB."""
    command, packets = case
    began = time.monotonic()
    result = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], check=True,
                            text=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return packets / (time.monotonic() - began) / 1e6, int(result.stderr.split()[-1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=Path("build"))
    parser.add_argument("--packets", type=int, default=3_000_000)
    parser.add_argument("--tshark-packets", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"| Traffic | `--flows` on {options.packets:,} packets, Mpps | MiB "
          f"| tshark on {options.tshark_packets:,} packets, Mpps | MiB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.pcap"), Path(folder, "small.pcap")
        for name, choose in TRAFFIC.items():
            write(large, choose, options.packets)
            write(small, choose, options.tshark_packets)
            results = interleave({
                "ours": ([options.build / "tools/fastpkt-capture", "-r", large, "--flows"],
                         options.packets),
                "tshark": (["tshark", "-nq", "-r", small, "-zconv,udp", "-zendpoints,ip"],
                           options.tshark_packets)}, measure, options.rounds)
            cells = [f"{spread([rate for rate, _ in runs], 3)} | {max(m for _, m in runs):,.0f}"
                     for runs in results.values()]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
