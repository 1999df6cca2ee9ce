#!/usr/bin/python3
"""How well xdp-client holds a rate, as the receiver's kernel times the frames. Needs root."""
import argparse
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import Pair  # noqa: E402
from wire import Capture  # noqa: E402

CAPTURED_RATES = [100, 1000, 10_000]
COUNTED_RATES = [100_000, 300_000]


def error(measured: float, rate: int) -> str:
    return f"{100 * (measured / rate - 1):+.3f}%"


def by_capture(rate: int, seconds: int) -> None:
    with Pair() as pair:
        capture = Capture(pair.b, "b0", rate * seconds, "udp")
        pair.client("-r", rate, "-n", rate * seconds)
        gaps = [float(row[0]) * rate for row in capture.fields("frame.time_delta")[1:]]
    cuts = statistics.quantiles(gaps, n=100)
    print(f"| {rate:,} | {error(rate / statistics.mean(gaps), rate)} "
          f"| {cuts[0]:.2f} / {cuts[49]:.2f} / {cuts[98]:.2f} |", flush=True)


def by_counter(rate: int, seconds: int) -> None:
    with Pair() as pair:
        server = pair.start_server("--action", "count")
        pair.client("-r", rate, "-t", seconds)
        print(f"| {rate:,} | {error(server.stop().summary['pps'], rate)} | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=5)
    seconds = parser.parse_args().seconds
    print("| frames/s asked | error | gaps in intervals: 1st / 50th / 99th percentile |")
    print("|---|---|---|")
    for rate in CAPTURED_RATES:
        by_capture(rate, seconds)
    for rate in COUNTED_RATES:
        by_counter(rate, seconds)


if __name__ == "__main__":
    main()
