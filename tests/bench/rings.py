#!/usr/bin/python3
"""Time and instructions per frame of the send and receive paths, on rings in memory."""
import argparse
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from measures import instructions, run, spread  # noqa: E402

CASES = [("send", 64), ("send-verify", 64), ("send", 1518), ("receive", 64),
         ("receive-verify", 64), ("receive-verify", 1518), ("echo", 64)]
COUNTED_FRAMES = 409_600


def nanoseconds(program: Path, path: str, size: int) -> float:
    frames = 20_000_000 if size == 64 else 2_000_000
    return float(run("taskset", "-c", 0, program, path, size, frames).stdout.split()[1])


def instructions_each(program: Path, path: str, size: int) -> float:
    total, output = instructions("fastpkt_*_loop_step", program, path, size, COUNTED_FRAMES)
    return total / int(output.split()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    program = arguments.build / "tests/bench-rings"

    times: dict[tuple[str, int], list[float]] = {case: [] for case in CASES}
    for _ in range(arguments.rounds):
        for case in CASES:
            times[case].append(nanoseconds(program, *case))
    print("| path | size | ns per frame: median (range) | instructions | Gbit/s of frames |")
    print("|---|---|---|---|---|")
    for (path, size), taken in times.items():
        median = statistics.median(taken)
        # Only verifying reads the whole frame, so only there is a bit rate earned.
        rate = f"{size * 8 / median:.0f}" if path == "receive-verify" else ""
        print(f"| {path} | {size} | {spread(taken)} "
              f"| {instructions_each(program, path, size):.1f} | {rate} |")


if __name__ == "__main__":
    main()
