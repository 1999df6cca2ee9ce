#!/usr/bin/python3
"""fastpkt-capture beside tcpdump: live capture of xdp-client's top rate to a file. Needs root.

The CPU time is the capturing process's own, user and system. The kernel's copy into the ring is
charged to the sender's core for both.
"""
import argparse
import re
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import CAPTURE, Pair, cpu_seconds  # noqa: E402
from measures import interleave, ratios  # noqa: E402

FRAMES = 1_000_000
# tcpdump leaves what is in its ring when it is stopped, and the kernel may hold that for 1 s.
SETTLE_SECONDS = 1.2


def measure(command: list[object], to: str) -> tuple[float, int]:
    """Nanoseconds of CPU for each packet, and the packets dropped."""
    with Pair() as pair:
        pair.know_neighbours()
        # Or the receiving host would answer each frame.
        pair.b.ip("addr flush dev b0")
        capture = pair.b.start("taskset", "-c", 1, *command, "-Z", "root", "-i", "b0", "-w",
                               pair.folder / to, "udp").wait_for("listening on")
        before = cpu_seconds(capture.pid)
        sent = pair.client("-n", FRAMES, "--cpus", 0).summary["sent"]
        time.sleep(SETTLE_SECONDS)
        used = cpu_seconds(capture.pid) - before
        captured = int(re.findall(r"(\d+) packets captured", capture.stop().err)[0])
        return used / captured * 1e9, sent - captured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--to", default="out.pcap", help="/dev/null leaves out the file system")
    arguments = parser.parse_args()
    commands: dict[str, list[object]] = {"tcpdump": ["tcpdump"]}
    for backend in ["packet", "pcap", "xdp"]:
        commands[backend] = [CAPTURE, "--backend", backend]
    results = interleave(commands, lambda command: measure(command, arguments.to), arguments.rounds)
    costs = {name: [run[0] for run in runs] for name, runs in results.items()}
    print("| capturing | CPU ns per packet | of tcpdump's: median (range) | dropped in all |")
    print("|---|---|---|---|")
    for name, runs in results.items():
        print(f"| {name} | {statistics.median(costs[name]):.0f} "
              f"| {ratios(costs[name], costs['tcpdump'])} "
              f"| {sum(run[1] for run in runs):,} |")


if __name__ == "__main__":
    main()
