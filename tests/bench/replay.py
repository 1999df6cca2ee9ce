#!/usr/bin/python3
"""xdp-client --replay beside tcpreplay: top speed and timing error, on one veth queue. Needs root.

Each run gets new test hosts. The receiver's kernel times the frames: an XDP program for the
speed, and tcpdump's timestamps for the timing.
"""
import argparse
import itertools
import os
import random
import shutil
import statistics
import struct
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

import frames  # noqa: E402
from lab import CLIENT, Pair  # noqa: E402
from wire import Capture  # noqa: E402

Command = list[object]
Figures = list[float]

SPEED_TARGET = 1.5
SPEED_PACKETS = 100_000
TIMING_RATES = [100, 1000, 20_000]
TIMING_FIGURES = ["gap, median", "gap, 99th percentile", "schedule, median",
                  "schedule, 99th percentile"]


def write(path: Path, times_us: list[int], size: int) -> None:
    frame = frames.ipv4(frames.udp(bytes(size - 46)))
    path.write_bytes(struct.pack("IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 262144, 1) + b"".join(
        struct.pack("IIII", *divmod(10**15 + time, 10**6), len(frame), len(frame)) + frame
        for time in times_us))


def send(pair: Pair, command: Command) -> None:
    pair.a.start("taskset", "-c", max(os.sched_getaffinity(0)), *command).wait(timeout=600)


def speed(command: Command, count: int) -> Figures:
    with Pair() as pair:
        server = pair.start_server("--action", "count")
        send(pair, command)
        summary = server.stop().summary
    if summary["received"] < 0.99 * count:
        sys.exit(f"only {summary['received']} of {count} frames came from: {command}")
    return [summary["pps"] / 1e6]


def timing(command: Command, times_us: list[int]) -> Figures:
    """Errors in microseconds: of each gap, and of each frame against the whole schedule."""
    with Pair() as pair:
        capture = Capture(pair.b, "b0", len(times_us), "udp")
        send(pair, command)
        late = [float(row[0]) * 1e6 - due
                for row, due in zip(capture.fields("frame.time_relative"), times_us)]
    # When a sender starts is its own affair, so the schedule is laid where it fits best.
    start = statistics.median(late)
    gaps = statistics.quantiles([abs(b - a) for a, b in itertools.pairwise(late)], n=100)
    places = statistics.quantiles([abs(each - start) for each in late], n=100)
    return [gaps[49], gaps[98], places[49], places[98]]


def compare(names: list[str], measure: Callable[[Command], Figures], commands: list[Command],
            rounds: int, is_met: Callable[[float], bool]) -> None:
    pairs = []
    for number in range(rounds):
        # Whichever goes first may gain, so they take turns.
        step = -1 if number % 2 else 1
        pairs.append([measure(command) for command in commands[::step]][::step])
    for index, name in enumerate(names):
        ours, theirs = ([pair[side][index] for pair in pairs] for side in (0, 1))
        ratios = [a / b for a, b in zip(ours, theirs)]
        ratio = statistics.median(ratios)
        print(f"| {name} | {statistics.median(theirs):.2f} | {statistics.median(ours):.2f} "
              f"| {ratio:.2f} ({min(ratios):.2f}-{max(ratios):.2f}) "
              f"| {'met' if is_met(ratio) else 'missed'} |", flush=True)


def compare_speed(path: Path, rounds: int, loops: int) -> None:
    for size, rewritten in [(64, False), (64, True), (1518, False)]:
        write(path, list(range(SPEED_PACKETS)), size)
        where: Command = [Pair.B] if rewritten else ["-i", "a0"]
        compare([f"Mpps, {size} bytes{', ours with DEST' * rewritten}"],
                lambda command: speed(command, loops * SPEED_PACKETS),
                [[CLIENT, "--replay", path, "--rate", "max", "--loop", loops, *where],
                 ["tcpreplay", "-i", "a0", "--topspeed", "--loop", loops, path]],
                rounds, lambda ratio: ratio >= SPEED_TARGET)


def compare_timing(path: Path, rounds: int, seconds: int) -> None:
    for rate in TIMING_RATES:
        chance = random.Random(rate)
        times = list(itertools.accumulate(
            (round(chance.expovariate(rate / 1e6)) for _ in range(rate * seconds)), initial=0))
        write(path, times, 64)
        compare([f"error in us at {rate:,}/s: {name}" for name in TIMING_FIGURES],
                lambda command: timing(command, times),
                [[CLIENT, "--replay", path, "-i", "a0"], ["tcpreplay", "-i", "a0", path]],
                rounds, lambda ratio: ratio <= 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=int, default=3, help="of each timed file")
    parser.add_argument("--loops", type=int, default=10, help=f"of {SPEED_PACKETS:,} packets")
    parser.add_argument("--only", choices=["speed", "timing"])
    arguments = parser.parse_args()
    if not shutil.which("tcpreplay"):
        sys.exit("tcpreplay is missing: apt-get install tcpreplay")
    print(f"veth, copy mode, Linux {os.uname().release}; medians of {arguments.rounds} pairs\n")
    print("| figure | tcpreplay | xdp-client | ratio: median (range) | target |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="fastpkt-") as folder:
        if arguments.only != "timing":
            compare_speed(Path(folder, "speed.pcap"), arguments.rounds, arguments.loops)
        if arguments.only != "speed":
            compare_timing(Path(folder, "timing.pcap"), arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()
