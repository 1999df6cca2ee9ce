#!/usr/bin/python3
"""Verifies a long run on veth, and watches both tools' memory. Needs root."""
import argparse
import re
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import Pair  # noqa: E402

FAULTS = "lost", "reordered", "duplicated", "corrupt"
SETTLING_SECONDS = 60
SAMPLE_SECONDS = 5
GROWTH_ALLOWED_KIB = 256
LARGEST_RING = 1 << 20
RATE_REACHED = 0.99


def resident_kib(pid: int) -> int:
    """0 for a process that has ended."""
    return sum(map(int, re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000_000)
    parser.add_argument("--rate", type=int, default=500_000, help="frames/s")
    parser.add_argument("--method", default="af-xdp", help="xdp-client's send method")
    parser.add_argument("--rx-ring", help="xdp-server's ring (default: enough for 1 s at the rate)")
    arguments = parser.parse_args()
    # A hypervisor may take the receiver's CPU away for some hundred milliseconds.
    ring = arguments.rx_ring or f"1s@{min(arguments.rate, LARGEST_RING)}pps"

    with Pair() as pair:
        pair.know_neighbours()
        server = pair.start_server("--action", "verify", "--expect", arguments.frames,
                                   "--rx-ring", ring)
        print(f"{arguments.method} into a ring of {server.ready['rx_ring_frames']:,} frames, which "
              f"locks {server.ready['umem_bytes'] >> 20:,} MiB", flush=True)
        client = pair.start_client("--verify", "-n", arguments.frames, "-r", arguments.rate,
                                   "--method", arguments.method)
        settled = time.monotonic() + SETTLING_SECONDS
        samples = []
        while client.status is None and server.status is None:
            if time.monotonic() > settled:
                samples.append((resident_kib(client.pid), resident_kib(server.pid)))
            if any(line["totals"]["lost"] for line in server.of_type("interval")[-1:]):
                client.stop()
                break
            time.sleep(SAMPLE_SECONDS)
        sent, received = client.wait().summary, server.stop(status=None).summary
        on_the_link = pair.b.packets("b0", "rx")

    print(f"{sent['sent']:,} sent, {on_the_link:,} by the kernel's count, {received['received']:,} "
          f"received, at {sent['pps'] / 1e6:.2f} Mpps in {sent['seconds']:.0f} s")
    print(", ".join(f"{received[fault]:,} {fault}" for fault in FAULTS))
    if unsent := arguments.frames - sent["sent"]:
        print(f"The run ended early: {unsent:,} of the lost frames were never sent")
    whole = sent["sent"] == on_the_link == received["received"] == arguments.frames
    flat = True
    for tool, sizes in zip(["xdp-client", "xdp-server"], zip(*samples)):
        print(f"{tool}: {sizes[0]:,} KiB after the first minute, and at most {max(sizes):,}")
        flat &= max(sizes) - sizes[0] <= GROWTH_ALLOWED_KIB
    if not samples:
        print("The run was too short to judge memory")
    fast_enough = sent["pps"] >= RATE_REACHED * arguments.rate
    if not fast_enough:
        print("The sender did not reach the rate: try another --method")
    for finding in received["findings"]:
        if finding["id"] == "ring_drops":
            print(f"xdp-server: {finding['message']}")
    if not whole or not flat or not fast_enough or any(received[fault] for fault in FAULTS):
        sys.exit(f"Failed. The server's drops: {received['drops']}")


if __name__ == "__main__":
    main()
