#!/usr/bin/python3
"""Time and instructions per frame of the send and receive paths, on rings in memory."""
import argparse
import re
import shutil
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from measures import instructions, interleave, ratios, run, spread  # noqa: E402

PATHS = [("send", 64), ("send-verify", 64), ("send", 1518), ("receive", 64),
         ("receive-verify", 64), ("receive-verify-2k", 64), ("receive-verify-streams", 64),
         ("receive-verify", 1518), ("echo", 64), ("echo-2k", 64)]
STREAMS = ["tcp", "tcp-random", "vxlan", "imix", "16-streams", "1024-streams"]
COUNTED_FRAMES = 409_600
DEFAULT_FLOW = "send 64"

# net_null is no interface: it only frees the buffers that it is given.
TESTPMD = ("timeout --preserve-status -s INT 5 dpdk-testpmd --lcores 0@1,1@0 --no-huge --no-pci "
           "--no-shconf -m 512 --vdev net_null0,no-rx=1 -- --burst 64 "
           "--total-num-mbufs 2048 --stats-period 1 --forward-mode")
# Only flowgen counts the FCS in its size.
TESTPMD_MODES = ["txonly --txonly-multi-flow --txpkts 60", "flowgen --txpkts 64"]


def nanoseconds(*command: object, frames: int = 20_000_000) -> float:
    return float(run("taskset", "-c", 0, *command, frames).stdout.split()[1])


def testpmd_nanoseconds(mode: str) -> float:
    """By its best whole second, because the first one includes its start."""
    output = run(*TESTPMD.split(), *mode.split()).stdout
    return 1e9 / max(map(int, re.findall(r"Tx-pps: +(\d+)", output)))


def count_instructions(*command: object) -> tuple[float, list[str]]:
    """For each frame; and the words that the command printed."""
    total, output = instructions("fastpkt_*_loop_step", *command, COUNTED_FRAMES)
    return total / int(output.split()[0]), output.split()


def print_paths(build: Path, times: dict[str, list[float]]) -> None:
    print("| path | size | ns per frame: median (range) | instructions | Gbit/s of frames |")
    print("|---|---|---|---|---|")
    for path, size in PATHS:
        taken = times[f"{path} {size}"]
        each, _ = count_instructions(build / "tests/bench-rings", path, size)
        # Only verifying reads the whole frame, so only there is a bit rate earned.
        rate = f"{size * 8 / statistics.median(taken):.0f}" if "receive-verify" in path else ""
        print(f"| {path} | {size} | {spread(taken)} | {each:.1f} | {rate} |")


def print_streams(build: Path, times: dict[str, list[float]], others: list[str]) -> None:
    print("\n| sending | size | ns per frame: median (range) | times the default flow "
          "| instructions |")
    print("|---|---|---|---|---|")
    for name in STREAMS + others:
        size, each = "64", ""
        if name in STREAMS:
            count, words = count_instructions(build / "tests/bench-streams", name)
            size, each = words[2], f"{count:.1f}"
        print(f"| {name} | {size} | {spread(times[name])} "
              f"| {ratios(times[name], times[DEFAULT_FLOW])} | {each} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--baseline", type=Path, metavar="BUILD",
                        help="also time the default flow of this other build")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    programs = arguments.build / "tests"

    others: dict[str, Callable[[], float]] = {}
    if arguments.baseline:
        others["the baseline's default flow"] = partial(
            nanoseconds, arguments.baseline / "tests/bench-rings", "send", 64)
    if shutil.which("dpdk-testpmd"):
        others |= {f"testpmd {mode}": partial(testpmd_nanoseconds, mode) for mode in TESTPMD_MODES}
    else:
        print("To time dpdk-testpmd too, install dpdk-dev, librte-net-null23 and "
              "librte-mempool-ring23.", file=sys.stderr)
    cases = others | {name: partial(nanoseconds, programs / "bench-streams", name)
                      for name in STREAMS}
    for path, size in PATHS:
        cases[f"{path} {size}"] = partial(nanoseconds, programs / "bench-rings", path, size,
                                          frames=20_000_000 if size == 64 else 2_000_000)
    times = interleave(cases, lambda measure: measure(), arguments.rounds)
    print_paths(arguments.build, times)
    print_streams(arguments.build, times, list(others))


if __name__ == "__main__":
    main()
