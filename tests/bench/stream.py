#!/usr/bin/python3
"""The record codec beside others, and the collector's speed and memory. The latter need root."""
import argparse
import os
import statistics
import struct
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import (BUILD, CAPTURE, COLLECT, Pair, Process, cpu_seconds, peak_kib,  # noqa: E402
                 wait_until)
from measures import interleave, ratios, spread  # noqa: E402

# How many bytes of packets each codec takes in one run.
CODECS = {"batch": 400_000_000, "zlib": 8_000_000, "zstd": 40_000_000, "lz4": 80_000_000,
          "msgpack": 200_000_000, "json": 4_000_000}
SMALL = 72


def measure_codec(case: tuple[str, int]) -> list[float]:
    """The bytes that a packet takes, and the nanoseconds to encode and to decode it."""
    name, size = case
    line = subprocess.check_output([BUILD / "tests/bench-codec", name, str(size),
                                    str(CODECS[name] // size)])
    return [float(word) for word in line.split()]


def codecs(rounds: int) -> None:
    print("| size | codec | bytes more | ns to encode: median (range) | ns to decode "
          "| encoding, as a share of zlib's |\n|---|---|---|---|---|---|")
    for size in SMALL, 1024, 16384:
        runs = interleave({name: (name, size) for name in CODECS}, measure_codec, rounds)
        encoding = {name: [row[1] for row in rows] for name, rows in runs.items()}
        for name, rows in runs.items():
            print(f"| {size} | {name} | {rows[0][0] - size:+,.1f} | {spread(encoding[name])} | "
                  f"{statistics.median(row[2] for row in rows):,.1f} | "
                  f"{ratios(encoding[name], encoding['zlib'])} |", flush=True)


def write_capture(path: Path, packets: int) -> Path:
    block = b"".join(struct.pack("<IIII", 1, i, SMALL, SMALL) + os.urandom(SMALL)
                     for i in range(10000))
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 262144, 1))
        for _ in range(packets // 10000):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())
    return path


def start_collector(pair: Pair, directory: Path, cpus: str) -> Process:
    pair.b.run(COLLECT, "--new-key", pair.folder / "key")
    collector: Process = pair.b.start(
        "taskset", "-c", cpus, COLLECT, "--json", "--listen", f"{pair.B}:7461", "--key-file",
        pair.folder / "key", "--dir", directory).wait_for('"ready"')
    return collector


def send(pair: Pair, cpu: int, *options: object, stdin: int = subprocess.DEVNULL) -> Process:
    sender: Process = pair.a.start("taskset", "-c", cpu, CAPTURE, "--json", "--send",
                                   f"{pair.B}:7461", "--key-file", pair.folder / "key", *options,
                                   stdin=stdin)
    return sender


def throughput(rounds: int, packets: int, cpus: list[int]) -> None:
    print("\n| stored on | million records/s: median (range) | collector's CPU ns per record "
          "| stream bytes more |\n|---|---|---|---|")
    for place in "disk", "tmpfs":
        rates, costs = [], []
        for _ in range(rounds):
            with Pair() as pair:
                directory = pair.folder / "store"
                directory.mkdir()
                if place == "tmpfs":
                    pair.b.run("mount", "-t", "tmpfs", "tmpfs", directory)
                collector = start_collector(pair, directory, str(cpus[-1]))
                path = write_capture(pair.folder / "in.pcap", packets)
                start = time.monotonic()
                summary = send(pair, cpus[0], "-r", path).wait(timeout=600).summary
                rates.append(summary["acknowledged"] / (time.monotonic() - start) / 1e6)
                user, system = Path(f"/proc/{collector.pid}/stat").read_text().split()[13:15]
                costs.append((int(user) + int(system)) / os.sysconf("SC_CLK_TCK") * 1e9 / packets)
        print(f"| {place} | {spread(rates, 2)} | {statistics.median(costs):.0f} | "
              f"{summary['stream_bytes'] / packets - SMALL:.2f} |", flush=True)


def memory(senders: int, cpus: list[int], *options: str) -> None:
    """Each sender ships full batches, and then stays connected until all have."""
    with Pair() as pair:
        collector = start_collector(pair, pair.folder / "store", str(cpus[-1]))
        path = write_capture(pair.folder / "in.pcap", 10000)
        data = path.read_bytes()
        if options:
            data = data[:24 + 16 + SMALL] + data[24:24 + 16 + SMALL] * 9999
        running = [send(pair, cpus[0], "-r", "-", "--id", f"h{i}", *options, stdin=subprocess.PIPE)
                   for i in range(senders)]
        for sender in running:
            assert sender.popen.stdin
            sender.popen.stdin.write(data)
            sender.popen.stdin.flush()
        wait_until(lambda: [(host["packets"], host["state"]) for host in
                            collector.lines[-1].get("hosts", [])] ==
                   [(10000, "connected")] * senders, "every sender")
        before = cpu_seconds(collector.pid)
        time.sleep(3)
        idle = (cpu_seconds(collector.pid) - before) / 3
        peak = peak_kib(collector.pid)
    print(f"{senders} senders{' with ' + options[0] if options else ''}: "
          f"{peak / 1024:.0f} MiB at the peak; idle, {idle:.1%} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--packets", type=int, default=10_000_000)
    parser.add_argument("--only", choices=["codec", "speed", "memory"])
    options = parser.parse_args()
    cpus = sorted(os.sched_getaffinity(0))
    if options.only in (None, "codec"):
        codecs(options.rounds)
    if options.only in (None, "speed"):
        throughput(options.rounds, options.packets, cpus)
    if options.only in (None, "memory"):
        memory(200, cpus)
        memory(200, cpus, "--compress")


if __name__ == "__main__":
    main()
