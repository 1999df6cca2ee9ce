#!/usr/bin/python3
"""xdp-client beside other senders: one core, one veth queue, 64-byte frames. Needs root.

Each run gets new test hosts, and an XDP program at the receiver counts what arrives. In each
round, the peer runs between xdp-client's two methods. packet-gso also writes stamps.
"""
import argparse
import shlex
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

import frames  # noqa: E402
from lab import BUILD, CLIENT, Pair  # noqa: E402
from measures import interleave, ratios  # noqa: E402

AF_XDP = f"{shlex.quote(str(CLIENT))} -q 1 -t {{seconds}} {{dst}}"
PACKET_GSO = f"{AF_XDP} --method packet-gso --verify"
BARE_LOOP = shlex.quote(str(BUILD / "tests/bare-loop"))
PEERS = {
    "dpdk-testpmd": "dpdk-testpmd --lcores 0@0,1@0 --no-huge --no-pci --no-shconf -m 512 "
                    "--vdev net_af_xdp0,iface={interface} -- --forward-mode txonly --txpkts 60 "
                    "--burst 64 --eth-peer 0,{dst_mac} --tx-ip {src},{dst} --tx-udp 40000,40000 "
                    "--total-num-mbufs 16384 --stats-period 60",
    "bare loop": f"{BARE_LOOP} {{interface}} {{seconds}} < {{frame}}",
    "bare loop, same budget": f"{BARE_LOOP} {{interface}} {{seconds}} 128 < {{frame}}",
    "trafgen": "trafgen --dev {interface} --cpus 1 --no-sock-mem --notouch-irq '{{ {bytes} }}'",
}
PACKAGES = "dpdk-dev librte-net-af-xdp23 librte-mempool-ring23 netsniff-ng"
START_UP_SECONDS = 1


def measure(template: str, seconds: float) -> float:
    """Frames per second that arrive, from the first to the last."""
    frame = frames.ipv4(frames.udp(bytes(18)))
    with Pair() as pair:
        (pair.folder / "frame").write_bytes(frame)
        server = pair.start_server("--action", "count")
        command = template.format(interface="a0", src=pair.A, dst=pair.B, src_mac=pair.A_MAC,
                                  dst_mac=pair.B_MAC, seconds=seconds, frame=pair.folder / "frame",
                                  bytes=", ".join(map(hex, frame)))
        sender = pair.a.start("taskset", "-c", 0, "timeout", "-s", "INT", "-k", 3,
                              seconds + START_UP_SECONDS, "sh", "-c", f"exec {command}")
        sender.wait(None, timeout=seconds + 30)
        summary = server.stop().summary
        if not summary["received"] or summary["bytes"] != 64 * summary["received"]:
            sys.exit(f"no 64-byte frames came to UDP port 40000 from: {command}\n{sender.err}")
        return float(summary["pps"])


def compare(name: str, template: str, rounds: int, seconds: float) -> None:
    cases = {"af-xdp": AF_XDP, "theirs": template, "packet-gso": PACKET_GSO}
    rates = interleave(cases, lambda command: measure(command, seconds) / 1e6, rounds)
    theirs = rates.pop("theirs")
    cells = [f"{statistics.median(ours):.2f} | {ratios(ours, theirs)}" for ours in rates.values()]
    print(f"| {name} | {statistics.median(theirs):.2f} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--only", action="append", metavar="NAME", help="run just these peers")
    parser.add_argument("--peer", action="append", default=[], nargs=2, metavar=("NAME", "COMMAND"),
                        help="a further sender, to UDP port 40000; it may use {interface} {src} "
                             "{dst} {src_mac} {dst_mac} {seconds} and {frame}, a file")
    arguments = parser.parse_args()
    peers = PEERS | dict(arguments.peer)
    for name in arguments.only or []:
        if name not in peers:
            parser.error(f"there is no peer '{name}': choose from {', '.join(peers)}")
    peers = {name: peers[name] for name in arguments.only or peers}
    for command in peers.values():
        if not shutil.which(program := shlex.split(command)[0]):
            sys.exit(f"{program} is missing: build the project, and apt-get install {PACKAGES}")

    kernel = subprocess.check_output(["uname", "-r"], text=True).strip()
    print(f"veth, copy mode, Linux {kernel}; medians of {arguments.rounds} rounds\n")
    print("| peer | its Mpps | `af-xdp`: Mpps | ratio: median (range) "
          "| `packet-gso`: Mpps | ratio: median (range) |\n|---|---|---|---|---|---|")
    for name, template in peers.items():
        compare(name, template, arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()
