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


def resident_kib(pid: int) -> int:
    """0 for a process that has ended."""
    return sum(map(int, re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000_000)
    # At this rate the largest RX ring outlasts a hypervisor's taking the CPU for 100 ms.
    parser.add_argument("--rate", type=int, default=250_000, help="frames/s")
    arguments = parser.parse_args()

    with Pair() as pair:
        pair.know_neighbours()
        server = pair.start_server("--action", "verify", "--expect", arguments.frames,
                                   "--rx-ring", 32768)
        client = pair.start_client("--verify", "-n", arguments.frames, "-r", arguments.rate)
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
        on_the_link = pair.a.packets("a0", "tx")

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
    if not whole or not flat or any(received[fault] for fault in FAULTS):
        sys.exit(f"Failed. The server's drops: {received['drops']}")


if __name__ == "__main__":
    main()
