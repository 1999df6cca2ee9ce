#!/usr/bin/python3
"""fastpkt-capture beside tcpdump: live capture of 300 kpps to a file. Needs root.

The sender has one core and the capture the other. The CPU time is that of all the capturing
process's threads, user and system. The kernel's copy into the ring is charged to the sender's core
for both programs.
"""
import argparse
import os
import re
import signal
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import CAPTURE, Pair, cpu_seconds  # noqa: E402
from measures import interleave, ratios  # noqa: E402

# tcpdump leaves what is in its ring when it is stopped, and the kernel may hold that for 1 s.
TCPDUMP_SETTLE_SECONDS = 1.2
COMMANDS: dict[str, list[object]] = {
    "tcpdump": ["tcpdump"],
    "packet": [CAPTURE],
    "packet, --no-direct-io": [CAPTURE, "--no-direct-io"],
    "pcap": [CAPTURE, "--backend", "pcap"],
    "xdp": [CAPTURE, "--backend", "xdp"],
}


class Run(NamedTuple):
    """The times are nanoseconds of CPU for each packet."""
    whole: float
    after_start: float
    dropped: int


def measure(command: list[object], arguments: argparse.Namespace) -> Run:
    with Pair() as pair:
        pair.know_neighbours()
        # Or the receiving host would answer each frame.
        pair.b.ip("addr flush dev b0")
        # The shell stops itself, so that the programs that enter the host are not counted.
        capture = pair.b.start("taskset", "-c", 1, "sh", "-c", 'kill -STOP $$; exec "$@"', "-",
                               *command, "-Z", "root", "-i", "b0", "-w",
                               pair.folder / arguments.to, "udp")
        os.waitpid(capture.pid, os.WUNTRACED)
        launched = cpu_seconds(capture.pid)
        os.kill(capture.pid, signal.SIGCONT)
        started = cpu_seconds(capture.wait_for("listening on").pid)
        sent = pair.client("-n", arguments.frames, "-r", arguments.rate, "--size",
                           arguments.size, "--cpus", 0).summary["sent"]
        time.sleep(TCPDUMP_SETTLE_SECONDS if command[0] == "tcpdump" else 0)
        os.kill(capture.pid, signal.SIGINT)
        usage = os.wait4(capture.pid, 0)[2]
        ended = usage.ru_utime + usage.ru_stime
        captured = int(re.findall(r"(\d+) packets captured", capture.err)[0])
        return Run((ended - launched) / captured * 1e9, (ended - started) / captured * 1e9,
                   sent - captured)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--frames", type=int, default=1_500_000)
    parser.add_argument("--rate", type=int, default=300_000, help="frames a second")
    parser.add_argument("--size", type=int, default=64, help="of a frame, with its FCS")
    parser.add_argument("--to", default="out.pcap", help="/dev/null leaves out the file system")
    parser.add_argument("--all", action="store_true",
                        help="also the other backends, and --no-direct-io")
    arguments = parser.parse_args()
    commands = COMMANDS if arguments.all else dict(list(COMMANDS.items())[:2])
    results = interleave(commands, lambda command: measure(command, arguments), arguments.rounds)
    print("| capturing | CPU ns per packet, from start to exit | of tcpdump's: median (range) "
          "| the same without the start-up | dropped in all |")
    print("|---|---|---|---|---|")
    whole, after_start, _ = zip(*results["tcpdump"])
    for name, runs in results.items():
        print(f"| {name} | {statistics.median(run.whole for run in runs):.0f} "
              f"| {ratios((run.whole for run in runs), whole)} "
              f"| {ratios((run.after_start for run in runs), after_start)} "
              f"| {sum(run.dropped for run in runs):,} |")


if __name__ == "__main__":
    main()
