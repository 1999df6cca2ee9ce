#!/usr/bin/python3
"""What a datagram costs: in the library alone, and on veth beside recvmmsg(). Needs root."""
import argparse
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import BUILD, CLIENT, SERVER, Pair, cpu_seconds  # noqa: E402
from measures import instructions, interleave, ratios, run, spread  # noqa: E402

IN_MEMORY = {
    "receive and reply, IPv4": "reply ipv4 18",
    "the same in the 2 KiB buffers of copy mode": "reply-2k ipv4 18",
    "the same with `skip_verification`": "reply-unverified ipv4 18",
    "receive and reply, IPv6": "reply ipv6 18",
    "receive and reply, IPv4 on a VLAN": "reply vlan 18",
    "receive and reply, IPv4, 100 bytes": "reply ipv4 100",
    "receive and reply, IPv4, 1,200 bytes": "reply ipv4 1200",
    "send to a remembered peer, IPv4": "send ipv4 18",
}
SERVERS = {"`recvmmsg` and `sendmmsg`": "sockets", "UDP endpoint": "endpoint"}
CLIENT_PORTS = "5000-5255"
HEADERS_AND_FCS = 46


@dataclass
class Result:
    answers_per_second: float
    server_ns: float
    answered: float


def print_in_memory(rounds: int) -> None:
    program, counted = BUILD / "tests/bench-datagrams", 40_960
    times = interleave(IN_MEMORY, lambda case: float(
        run(program, *case.split(), 1_000_000).stdout.split()[1]), rounds)
    print("\nOn rings in memory. The payload has 18 bytes unless the row says otherwise.\n")
    print("| path | ns per datagram | instructions |\n|---|---|---|")
    for name, case in IN_MEMORY.items():
        total, _ = instructions("step_*", program, *case.split(), counted)
        print(f"| {name} | {spread(times[name])} | {total / counted:.0f} |", flush=True)


def measure(kind: str, payload: int, rate: list[str], seconds: float) -> Result:
    """The client and the server have a core each. An XDP program counts and drops the answers."""
    client_cpu, server_cpu = sorted(os.sched_getaffinity(0))[:2]
    with Pair() as pair:
        pair.know_neighbours()
        server = pair.b.start("taskset", "-c", server_cpu, BUILD / "tests/bench-socket_server",
                              kind, "b0").wait_for("listening")
        counter = pair.a.start(SERVER, "--json", "-i", "a0", "--action", "count",
                               "-p", CLIENT_PORTS).wait_for('"ready"')
        before = cpu_seconds(server.pid)
        sent = pair.a.run("taskset", "-c", client_cpu, CLIENT, "--json", "-t", seconds, *rate,
                          "-s", payload + HEADERS_AND_FCS, "--src", pair.A,
                          "--src-port", CLIENT_PORTS, pair.B).summary["sent"]
        answers = counter.stop().summary["received"]
        used = cpu_seconds(server.pid) - before
        server.stop(-signal.SIGTERM, signal.SIGTERM)
    if not 0 < answers <= sent:
        sys.exit(f"{kind}: {answers:,} answers came to {sent:,} requests")
    return Result(answers / seconds, used * 1e9 / answers, 100 * answers / sent)


def print_on_veth(payload: int, rate: list[str], rounds: int, seconds: float) -> None:
    results = interleave(SERVERS, lambda kind: measure(kind, payload, rate, seconds), rounds)
    sockets = results[next(iter(SERVERS))]
    for name, own in results.items():
        rates, costs = [r.answers_per_second for r in own], [r.server_ns for r in own]
        print(f"| {payload} | {rate[-1] if rate else 'unlimited'} | {name} "
              f"| {spread([each / 1e3 for each in rates], 0)} "
              f"| {ratios(rates, [r.answers_per_second for r in sockets])} "
              f"| {spread([r.answered for r in own], 0)} | {spread(costs, 0)} "
              f"| {ratios(costs, [r.server_ns for r in sockets])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="for each run on veth")
    parser.add_argument("--only", choices=["memory", "veth"])
    options = parser.parse_args()
    if options.only != "veth":
        print_in_memory(options.rounds)
    if options.only == "memory":
        return
    print("\nOn veth. The kernel receives each request on the client's core, for both servers.\n")
    print("| payload | requests a second | server | thousand answers a second | ratio "
          "| % answered | server's CPU ns per answer | ratio |\n" + "|---" * 8 + "|")
    cases: list[tuple[int, list[str]]] = [(18, []), (1200, []), (18, ["--rate", "100k"])]
    for payload, rate in cases:
        print_on_veth(payload, rate, options.rounds, options.seconds)


if __name__ == "__main__":
    main()
