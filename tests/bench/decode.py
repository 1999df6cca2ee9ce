#!/usr/bin/python3
"""Time per packet decoded, and the printing rate beside tcpdump's."""
import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from measures import instructions, interleave, ratios, run, spread  # noqa: E402
from packet_mix import DISTINCT, Maker, mix, tcp, udp, write  # noqa: E402

# The slow cases print a file that is shorter by this factor.
FLAGS = {"-n": 1, "-q": 1, "-e": 1, "-v": 1, "-vv": 1, "-tt": 1, "-A": 4, "-X": 4, "--json": 2}
CASES: dict[str, Maker] = {"IPv4 UDP": udp, "IPv4 TCP": tcp, "IPv6 TCP": lambda c: tcp(c, 6),
                           "mix": mix}


def nanoseconds(program: Path, path: Path) -> float:
    count, each, with_ports = run(program, path, 2000).stdout.split()
    assert count == with_ports, "not every packet was decoded through TCP or UDP"
    return float(each)


def cpu_seconds(*command: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report_decoding(program: Path, folder: Path, rounds: int) -> None:
    paths = {case: write(folder / f"{case}.pcap", maker) for case, maker in CASES.items()}
    times = [{case: nanoseconds(program, path) for case, path in paths.items()}
             for _ in range(rounds)]
    print("| packets decoded | ns per packet: median (range) | instructions |\n|---|---|---|")
    for case, path in paths.items():
        print(f"| {case} | {spread([taken[case] for taken in times], 1)} "
              f"| {instructions('fastpkt_decode', program, path, 1)[0] / DISTINCT:.0f} |")


def report_printing(tool: Path, folder: Path, rounds: int, repeats: int) -> None:
    short = write(folder / "short.pcap", mix)
    print("\n| printing the mix with | tcpdump, Mpps of CPU time | fastpkt-capture: median (range) "
          "| times tcpdump, pair by pair | instructions |\n|---|---|---|---|---|")
    for flag, share in FLAGS.items():
        count = max(repeats // share, 1)
        path = write(folder / "long.pcap", mix, count)
        commands: dict[str, list[str | Path]] = {
            "tcpdump": ["tcpdump", "-n", *[flag] * (flag != "--json"), "-r", path],
            "ours": [tool, flag, "-r", path]}
        seconds = interleave(commands, lambda command: cpu_seconds(*command), rounds)
        rates = {name: [DISTINCT * count / 1e6 / each for each in seconds[name]]
                 for name in commands}
        each = instructions("printer_print", tool, flag, "-r", short)[0] / DISTINCT
        print(f"| `{flag}` | {spread(rates['tcpdump'], 2)} | {spread(rates['ours'], 2)} "
              f"| {ratios(rates['ours'], rates['tcpdump'])} | {each:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=64,
                        help=f"the printed file holds this many times {DISTINCT} packets")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fastpkt-") as folder:
        report_decoding(arguments.build / "tests/bench-decode", Path(folder), arguments.rounds)
        report_printing(arguments.build / "tools/fastpkt-capture", Path(folder), arguments.rounds,
                        arguments.repeats)


if __name__ == "__main__":
    main()
