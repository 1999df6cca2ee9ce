#!/usr/bin/python3
"""xdp-client's rate on veth by queues and by batch size, at 64 bytes. Needs root and two cores.

An XDP program at the receiver counts what arrives, on the core that sent it.
"""
import argparse
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import Pair  # noqa: E402
from measures import interleave, ratios  # noqa: E402

PLAIN = "-q 1"
CASES = [PLAIN, "-q 2", *(f"-q 1 --batch {batch}" for batch in (1, 8, 32, 512, 1024))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.5)
    arguments = parser.parse_args()

    with Pair(queues=2) as pair:
        def send(options: list[str]) -> dict[str, float]:
            return dict(pair.client("-t", arguments.seconds, *options).summary)

        server = pair.start_server("--action", "count")
        runs = interleave({case: case.split() for case in CASES}, send, arguments.rounds)
        received = server.stop().summary["received"]
    sent = sum(run["sent"] for case in CASES for run in runs[case])
    if sent != received:
        sys.exit(f"{sent:,} frames were sent, but {received:,} arrived")
    rates = {case: [run["pps"] for run in runs[case]] for case in CASES}
    print("| options | Mpps | ratio to the first: median (range) |\n|---|---|---|")
    for case in CASES:
        print(f"| `{case}` | {statistics.median(rates[case]) / 1e6:.2f} "
              f"| {ratios(rates[case], rates[PLAIN])} |")


if __name__ == "__main__":
    main()
