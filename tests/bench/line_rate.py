#!/usr/bin/python3
"""Sends at top speed with each RFC 2544 frame size, and prints a table to share. Needs root.

The table names no address or host. Options that are not listed here go to xdp-client.
"""
import argparse
import json
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import CLIENT  # noqa: E402

SIZES = "64,128,256,512,1024,1280,1518"


def run(options: list[str]) -> dict[str, Any]:
    """The last line of each type."""
    client = subprocess.run([CLIENT, "--json", *options], stdout=subprocess.PIPE, text=True)
    if client.returncode:
        sys.exit(client.returncode)
    return {line["type"]: line for line in map(json.loads, client.stdout.splitlines())}


def print_heading(ready: dict[str, Any]) -> None:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    speed = f"{ready['speed_bps'] / 1e9:g} Gbit/s" if ready["speed_bps"] else "unknown speed"
    version = subprocess.check_output([CLIENT, "--version"], text=True).strip()
    print(f"{version} on {ready['driver']} at {speed}, Linux {platform.release()}, "
          f"{models[0] if models else platform.machine()}\n")
    if ready["driver"] == "veth":
        print("veth has no wire, and its speed is nominal.\n")
    print("| size | Mpps | Gbit/s on the wire | of line rate | dropped | mode | queues "
          "| findings |\n|---|---|---|---|---|---|---|---|")


def print_row(summary: dict[str, Any]) -> None:
    percent = summary["line_rate_percent"]
    print(f"| {summary['size']:g} | {summary['pps'] / 1e6:.2f} | {summary['wire_bps'] / 1e9:.2f} "
          f"| {'' if percent is None else f'{percent:.1f}%'} | {summary['dropped']:,} "
          f"| {summary['mode']} | {len(summary['queues'])} "
          f"| {', '.join(finding['id'] for finding in summary['findings'])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False,
                                     usage="%(prog)s [options] [xdp-client's options] DEST")
    parser.add_argument("--sizes", default=SIZES, help="with commas (%(default)s)")
    parser.add_argument("--seconds", default="10", help="for each size (%(default)s)")
    arguments, options = parser.parse_known_args()
    if not CLIENT.exists():
        sys.exit(f"{CLIENT} is missing. Build it: meson setup build && ninja -C build")

    sent = 0
    for index, size in enumerate(arguments.sizes.split(",")):
        lines = run(["--size", size, "--duration", arguments.seconds, *options])
        if index == 0:
            print_heading(lines["ready"])
        print_row(lines["summary"])
        sent += lines["summary"]["sent"]
    print(f"\n{sent:,} frames were sent. The receiver's count says how many arrived.")


if __name__ == "__main__":
    main()
