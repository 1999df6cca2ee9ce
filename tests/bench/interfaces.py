#!/usr/bin/python3
"""Measures what merging several interfaces costs fastpkt-capture, on veth at a fixed rate."""
import argparse
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from lab import CAPTURE, CLIENT, Pair, cpu_seconds, wait_until  # noqa: E402

SECOND_A, SECOND_B = "198.19.1.1", "198.19.1.2"
# The interfaces to capture on, and the addresses to send to.
CASES = {"one interface": (["b0"], [Pair.B]),
         "two, one of them quiet": (["b0", "b1"], [Pair.B]),
         "two, both busy": (["b0", "b1"], [Pair.B, SECOND_B])}


def add_link(pair: Pair) -> None:
    pair.a.configure(f"ip link add a1 type veth peer b1 netns {pair.b.pid}")
    for host, name, address in (pair.a, "a1", SECOND_A), (pair.b, "b1", SECOND_B):
        host.configure(f"ip addr add {address}/24 dev {name}; ip link set {name} up")
    wait_until(lambda: pair.a.is_up("a1") and pair.b.is_up("b1"), "the link")


def measure(pair: Pair, interfaces: list[str], destinations: list[str],
            options: argparse.Namespace) -> tuple[float, int]:
    """The capture's CPU nanoseconds for each packet, and the packets that it missed."""
    listed = [word for name in interfaces for word in ("-i", name)]
    capture = pair.b.start(CAPTURE, "--json", *listed, "--format", "pcapng", "-w", "/dev/null",
                           "udp").wait_for('"ready"')
    before = cpu_seconds(capture.pid)
    clients = [pair.a.start(CLIENT, "--json", "--rate", options.rate // len(destinations), "-t",
                            options.seconds, destination) for destination in destinations]
    sent = sum(client.wait().summary["sent"] for client in clients)
    time.sleep(0.2)
    used = cpu_seconds(capture.pid) - before
    captured = capture.stop().summary["captured"]
    return used / captured * 1e9, sent - captured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=200000)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with Pair() as pair:
        add_link(pair)
        rounds = [{name: measure(pair, *case, options) for name, case in CASES.items()}
                  for _ in range(options.rounds)]
    print("| Capture | CPU ns per packet, median | Range | Packets missed |\n|---|---|---|---|")
    for name in CASES:
        costs, missed = zip(*(one[name] for one in rounds))
        print(f"| {name} | {statistics.median(costs):.0f} | {min(costs):.0f} to {max(costs):.0f} "
              f"| {sum(missed)} |")


if __name__ == "__main__":
    main()
