#!/usr/bin/python3
"""The round trip through xdp-server's reflect against its echo, on veth. Needs root."""
import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import Pair  # noqa: E402
from measures import interleave, ratios, spread  # noqa: E402

ACTIONS = "echo", "reflect"


def round_trips(action: str, rate: int, frames: int) -> dict[str, float]:
    with Pair() as pair:
        pair.know_neighbours()
        server = pair.start_server("--action", action)
        got = pair.client("--latency", "-r", rate, "-n", frames).summary
        assert got["received"] == server.stop().summary["sent"] == frames, got
    return {key: got["rtt_ns"][key] / 1000 for key in ("p50", "p99")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=1000, help="frames/s")
    parser.add_argument("--frames", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    results = interleave({action: action for action in ACTIONS},
                         lambda action: round_trips(action, arguments.rate, arguments.frames),
                         arguments.rounds)
    print("| `--action` | median round trip, µs | 99th percentile, µs | median against echo's |")
    print("|---|---|---|---|")
    for action, runs in results.items():
        medians = [run["p50"] for run in runs]
        print(f"| {action} | {spread(medians)} | {spread([run['p99'] for run in runs])} "
              f"| {ratios(medians, [run['p50'] for run in results['echo']])} |")


if __name__ == "__main__":
    main()
