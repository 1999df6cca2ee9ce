#!/usr/bin/python3
"""How fast reading threads take packets from memory to a recorder's writer thread.

The writer thread writes to /dev/null, so that no disk sets the pace. With one reading thread, the
whole process has one core. With two, it has two cores.
"""
import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import BUILD  # noqa: E402
from measures import interleave, ratios, run, spread  # noqa: E402

PACKETS_BY_SIZE = {64: 40_000_000, 1518: 4_000_000}
# The preamble and the gap between frames.
WIRE_BYTES = 20


def mpps(path: Path, size: int, packets: int, threads: int) -> float:
    written, seconds, _ = run("taskset", "-c", f"0-{threads - 1}", BUILD / "tests/bench-writer",
                              path, "direct", size, packets, threads).stdout.split()
    assert int(written) == packets * threads
    return int(written) / float(seconds) / 1e6


def row(path: Path, size: int, packets: int, rounds: int) -> str:
    one, two = interleave({"one": 1, "two": 2}, lambda threads: mpps(path, size, packets, threads),
                          rounds).values()
    return (f"| {path.suffix[1:]} | {size} | {spread(one)} "
            f"| {spread([rate * (size + WIRE_BYTES) * 8 / 1000 for rate in one], 0)} "
            f"| {ratios(two, one)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scale", type=float, default=1, help="of the number of packets")
    arguments = parser.parse_args()
    print("| format | frame size | one thread: Mpps | Gbit/s on the wire | two threads, of one |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for path in Path(folder, "null.pcap"), Path(folder, "null.pcapng"):
            path.symlink_to("/dev/null")
            for size, packets in PACKETS_BY_SIZE.items():
                print(row(path, size, int(packets * arguments.scale), arguments.rounds))


if __name__ == "__main__":
    main()
