#!/usr/bin/python3
"""xdp-client --compare on veth, into an XDP program that counts and drops. Needs root."""
import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import PATIENCE, Pair  # noqa: E402

METHODS = 9


def compare(size: str, queues: int, seconds: float) -> None:
    with Pair(queues=queues) as pair:
        pair.know_neighbours()
        # With a program on its peer, veth splits GSO packets, so every method makes real frames.
        server = pair.start_server("--action", "count")
        client = pair.start_client("--compare", "-s", size, "-q", queues, "-t", seconds)
        rows = client.wait(timeout=METHODS * seconds + PATIENCE).summary["methods"]
        received = server.stop().summary["received"]
    print(f"\nSize {size}, {queues} thread(s):\n")
    print("| method | Mpps | slowest and fastest round | Gbit/s on the wire | CPU ns per packet |")
    print("|---|---|---|---|---|")
    for row in rows:
        if row["error"]:
            sys.exit(f"{row['method']}: {row['error']}")
        print(f"| `{row['method']}` | {row['pps'] / 1e6:.2f} "
              f"| {row['min_pps'] / 1e6:.2f} to {row['max_pps'] / 1e6:.2f} "
              f"| {row['wire_bps'] / 1e9:.2f} | {row['cpu_ns_per_packet']:,.0f} |", flush=True)
    sent = sum(row["sent"] for row in rows)
    if sent != received:
        sys.exit(f"{sent:,} frames were reported as sent, but {received:,} arrived")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2.5, help="for each method")
    parser.add_argument("--sizes", nargs="+", default=["64", "1518"])
    parser.add_argument("--queues", type=int, default=1)
    options = parser.parse_args()
    for size in options.sizes:
        compare(size, options.queues, options.seconds)


if __name__ == "__main__":
    main()
