#!/usr/bin/python3
"""Time and instructions per frame of the send and receive paths, on rings in memory."""
import argparse
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

CASES = [("send", 64), ("send-verify", 64), ("send", 1518), ("receive", 64),
         ("receive-verify", 64), ("receive-verify", 1518), ("echo", 64)]
COUNTED_FRAMES = 409_600


def run(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          capture_output=True)


def nanoseconds(program: Path, path: str, size: int) -> float:
    frames = 20_000_000 if size == 64 else 2_000_000
    return float(run("taskset", "-c", 0, program, path, size, frames).stdout.split()[1])


def instructions(program: Path, path: str, size: int) -> float:
    with tempfile.NamedTemporaryFile() as profile:
        result = run("valgrind", "--tool=callgrind", f"--callgrind-out-file={profile.name}",
                     "--toggle-collect=fastpkt_*_loop_step", program, path, size, COUNTED_FRAMES)
    collected = re.findall(r"Collected : (\d+)", result.stderr)[0]
    return int(collected) / int(result.stdout.split()[0])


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
        print(f"| {path} | {size} | {median:.1f} ({min(taken):.1f}-{max(taken):.1f}) "
              f"| {instructions(program, path, size):.1f} | {rate} |")


if __name__ == "__main__":
    main()
