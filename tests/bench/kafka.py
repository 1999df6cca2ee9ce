#!/usr/bin/python3
"""Records a second into a Kafka broker and out of it, and the costs that size a fleet. Needs root.

The sender, the broker and the collector share this machine's cores, and are joined by veth.
"""
import argparse
import contextlib
import dataclasses
import itertools
import os
import random
import resource
import shutil
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from confluent_kafka import Producer  # type: ignore[import]  # noqa: E402
from crc32c import crc32c  # type: ignore[import]  # noqa: E402
from frames import ipv4, udp  # noqa: E402
from kafka_lab import FAST_JVM, Cluster, Message  # noqa: E402
from lab import CAPTURE, COLLECT, Host, Process, cpu_seconds, wait_until  # noqa: E402
from measures import spread  # noqa: E402

SMALL, LARGE, HEADERS = 72, 1514, 42
FILE_HEADER, RECORD_HEADER = 24, 16  # of a pcap file
BLOCK = 10000  # packets, which a capture file repeats
PARTITIONS = 12
HEARTBEAT_SECONDS = 5
STEADY_SECONDS = 2 * HEARTBEAT_SECONDS
SETTLING_SECONDS = 2
MODEL_ID = b"model-XXXX"
SYNCS = "syncs"


@dataclasses.dataclass(frozen=True)
class Case:
    size: int
    listener: str = "plain"
    codec: str = ""


@dataclasses.dataclass
class Costs:
    """Rates in million records a second, CPU times in nanoseconds for each record."""
    rate_in: float = 0
    rate_out: float = 0
    sender: float = 0
    broker_in: float = 0
    broker_out: float = 0
    collector: float = 0
    topic_bytes: float = 0
    disk_bytes: float = 0
    sender_mib: float = 0
    collector_mib: float = 0


def write_capture(path: Path, size: int, packets: int) -> Path:
    """UDP to 1,000 ports, with payloads that are random as encrypted ones are."""
    chance = random.Random(1)
    block = b"".join(struct.pack("<IIII", 1, number, size, size) + ipv4(udp(
        chance.randbytes(size - HEADERS), 1024 + chance.randrange(1000)))
        for number in range(BLOCK))
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 262144, 1))
        for _ in range(packets // BLOCK):
            file.write(block)
    return path


def total_cpu(process: Process) -> float:
    """In seconds. Unlike cpu_seconds(), it includes the threads that have ended."""
    user, system = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def status_of(process: Process, name: str) -> int:
    return int(Path(f"/proc/{process.pid}/status").read_text().split(f"{name}:")[1].split()[0])


def durable_packets(shelf: Path) -> int:
    """From the collector's state, which is more prompt than its report of each second."""
    with contextlib.suppress(FileNotFoundError, struct.error):
        slots = (shelf / ".state").read_bytes()
        return int(max(struct.unpack_from("<Q", slots, at + 56)[0] for at in (0, 4096)))
    return 0


class Bench:
    def __init__(self, cluster: Cluster, host: Host) -> None:
        self.cluster, self.host = cluster, host
        broker = cluster.brokers[0].process
        assert broker
        self.broker: Process = broker
        self.store: Path = cluster.folder / "store"

    def address(self, topic: str, listener: str) -> list[object]:
        url = self.cluster.url(topic, listener)
        if listener == "plain":
            return [url, "--insecure"]
        return [url, "--kafka-config", self.cluster.client_config(listener)]

    def topic_bytes(self, topic: str) -> int:
        return sum(path.stat().st_size
                   for path in self.cluster.brokers[0].data.glob(f"{topic}-*/*.log"))

    @contextlib.contextmanager
    def collecting(self, topic: str, listener: str = "plain",
                   under: Sequence[object] = ()) -> Iterator[Process]:
        collector = self.host.start(*under, COLLECT, "--json", "--dir", self.store, "--group",
                                    topic, "--source", *self.address(topic, listener))
        yield collector.wait_for('"ready"')
        if collector.status is None:
            collector.stop()
        shutil.rmtree(self.store)

    def send(self, case: Case, topic: str, capture: Path, packets: int, costs: Costs) -> None:
        codec = ["--codec", case.codec] if case.codec else []
        address = self.address(topic, case.listener)
        own, broker, start = children_cpu(), total_cpu(self.broker), time.monotonic()
        sender = self.host.start(CAPTURE, "--json", "-r", capture, "--id", "one", *codec, "--send",
                                 *address)
        # A process that has ended has no such figure.
        with contextlib.suppress(IndexError):
            while time.monotonic() < start + 600:
                costs.sender_mib = status_of(sender, "VmHWM") / 1024
                time.sleep(0.01)
        sender.wait()
        costs.rate_in = packets / (time.monotonic() - start) / 1e6
        costs.sender = (children_cpu() - own) * 1e9 / packets
        costs.broker_in = (total_cpu(self.broker) - broker) * 1e9 / packets
        costs.topic_bytes = self.topic_bytes(topic) / packets
        assert sender.summary["acknowledged"] == packets, sender.summary

    def collect(self, case: Case, topic: str, packets: int, costs: Costs) -> None:
        """The time includes the collector's start and its joining the group."""
        broker, start = total_cpu(self.broker), time.monotonic()
        with self.collecting(topic, case.listener) as collector:
            wait_until(lambda: durable_packets(self.store / "one") >= packets, "the packets")
            costs.rate_out = packets / (time.monotonic() - start) / 1e6
            costs.collector = total_cpu(collector) * 1e9 / packets
            costs.broker_out = (total_cpu(self.broker) - broker) * 1e9 / packets
            costs.collector_mib = status_of(collector, "VmHWM") / 1024
            costs.disk_bytes = sum(path.stat().st_size
                                   for path in self.store.glob("one/*.pcapng")) / packets
            host, = collector.stop().summary["hosts"]
            assert (host["packets"], host["gaps"]) == (packets, 0), host
            counted = self.host.run(CAPTURE, "-r", self.store, "--count").out
            assert int(counted.split()[0]) == packets, counted

    def measure(self, case: Case, capture: Path, packets: int) -> Costs:
        topic, costs = self.cluster.create_topic(), Costs()
        self.send(case, topic, capture, packets, costs)
        # Otherwise the collector's syncs would wait for the broker's data as well.
        os.sync()
        self.collect(case, topic, packets, costs)
        self.cluster.delete_topic(topic)
        return costs


def throughput(bench: Bench, rounds: int, small_packets: int) -> None:
    packets = {SMALL: small_packets, LARGE: max(small_packets // 20 // BLOCK, 1) * BLOCK}
    captures = {size: write_capture(bench.cluster.folder / f"{size}.pcap", size, count)
                for size, count in packets.items()}
    os.sync()
    print("| bytes | security | codec | million records/s into Kafka | from Kafka to disk "
          "| CPU ns per record: sender | broker, taking | broker, serving | collector "
          "| bytes per record: in the topic | on disk | peak MiB: sender | collector |\n"
          + "|---" * 13 + "|")
    # The first rounds only give the JVM's compiler its work.
    for listener in "sasl", "plain":
        bench.measure(Case(SMALL, listener), captures[SMALL], packets[SMALL])
    results = {}
    for case in [Case(SMALL), Case(LARGE), Case(SMALL, "sasl"), Case(LARGE, "sasl"),
                 Case(SMALL, codec="zstd"), Case(SMALL, codec="lz4")]:
        runs = [bench.measure(case, captures[case.size], packets[case.size])
                for _ in range(rounds if case == Case(SMALL) else 1)]
        columns = zip(*(dataclasses.astuple(run) for run in runs))
        costs = results[case] = Costs(*(statistics.median(column) for column in columns))
        print(f"| {case.size} | {'none' if case.listener == 'plain' else 'TLS and SASL'} | "
              f"{case.codec or 'none'} | {spread([run.rate_in for run in runs], 3)} | "
              f"{spread([run.rate_out for run in runs], 3)} | {costs.sender:,.0f} | "
              f"{costs.broker_in:,.0f} | {costs.broker_out:,.0f} | {costs.collector:,.0f} | "
              f"{costs.topic_bytes:,.1f} | {costs.disk_bytes:,.1f} | {costs.sender_mib:.0f} | "
              f"{costs.collector_mib:.0f} |", flush=True)
    print_slopes(results)
    for capture in captures.values():
        capture.unlink()


def print_slopes(results: dict[Case, Costs]) -> None:
    print("\nCPU time, by the line through the two sizes:")
    for listener, label in ("plain", "without TLS"), ("sasl", "with TLS"):
        for name in "sender", "broker_in", "broker_out", "collector":
            small, large = (getattr(results[Case(size, listener)], name) for size in (SMALL, LARGE))
            per_byte = (large - small) / (LARGE - SMALL)
            print(f"- {name} {label}: {small - SMALL * per_byte:.0f} ns for each record, and "
                  f"{per_byte:.2f} ns for each byte")


@dataclasses.dataclass
class Model:
    """What a real sender put into Kafka: up to its first packet, and in the time after that."""
    rate: int
    opening: list[Message]
    steady: list[Message]

    @property
    def packets(self) -> int:
        return 1 + self.rate * STEADY_SECONDS


def model_sender(bench: Bench, rate: int) -> Model:
    """Measures a real sender that sends one packet, and then so many each second."""
    topic = bench.cluster.create_topic()
    sender = bench.host.start(CAPTURE, "--json", "-r", "-", "--id", MODEL_ID.decode(), "--send",
                              *bench.address(topic, "plain"), stdin=subprocess.PIPE, bufsize=0)
    assert sender.popen.stdin
    count, size = rate * STEADY_SECONDS, RECORD_HEADER + SMALL
    capture = write_capture(bench.cluster.folder / "model.pcap", SMALL, count + BLOCK)
    with capture.open("rb") as file:
        sender.popen.stdin.write(file.read(FILE_HEADER + size))
        sender.wait_for('"acknowledged":1')
        before = bench.cluster.offsets(topic)[0][1]
        cpu, stored = cpu_seconds(sender.pid), bench.topic_bytes(topic)
        wire, start = bench.host.packets("kafka0", "tx"), time.monotonic()
        for number in range(count):
            sleep_until(start + number / rate)
            sender.popen.stdin.write(file.read(size))
    sleep_until(start + STEADY_SECONDS)
    cpu, stored = cpu_seconds(sender.pid) - cpu, bench.topic_bytes(topic) - stored
    wire = bench.host.packets("kafka0", "tx") - wire
    messages = bench.cluster.offsets(topic)[0][1] - before
    print(f"\nA sender of {rate} packets of {SMALL} bytes a second takes "
          f"{status_of(sender, 'VmHWM') / 1024:.0f} MiB and {cpu / STEADY_SECONDS:.2%} of a core. "
          f"Each second it adds {messages / STEADY_SECONDS:.1f} messages and "
          f"{stored / STEADY_SECONDS:,.0f} bytes to the topic, and sends "
          f"{wire / STEADY_SECONDS:.1f} packets to the broker.", flush=True)
    sender.wait_for(f'"acknowledged":{count + 1},')
    sender.close()
    seen = bench.cluster.messages(topic)
    assert len(seen) > before, "the sender wrote no heartbeat"
    return Model(rate, seen[:before], seen[before:])


def sleep_until(moment: float) -> None:
    if (seconds := moment - time.monotonic()) > 0:
        time.sleep(seconds)


def renamed(message: Message, key: bytes) -> dict[str, object]:
    checked = message.value[8:].replace(MODEL_ID, key, 1)
    return {"key": key, "headers": message.headers,
            "value": message.value[:4] + struct.pack("<I", crc32c(checked)) + checked}


def footprint(process: Process) -> dict[str, float]:
    return {"KiB of memory": status_of(process, "VmRSS"), "threads": status_of(process, "Threads"),
            "descriptors": len(os.listdir(f"/proc/{process.pid}/fd"))}


class Fleet:
    """A real sender's messages under many ids, all on one connection to the broker.

    Each message has a request of its own, as in a real fleet, and they come evenly spaced.
    """

    def __init__(self, bench: Bench, hosts: int, model: Model) -> None:
        self.bench, self.model = bench, model
        self.keys = [MODEL_ID.replace(b"XXXX", b"%04d" % number) for number in range(hosts)]
        self.producer = bench.cluster.client(Producer, {
            "enable.idempotence": True, "linger.ms": 0, "batch.num.messages": 1})
        self.trace = bench.cluster.folder / "syncs"

    def spent(self, collector: Process) -> dict[str, float]:
        io = Path(f"/proc/{collector.pid}/io").read_text()
        return {"ms of the collector's CPU time": total_cpu(collector) * 1000,
                "ms of the broker's CPU time": total_cpu(self.bench.broker) * 1000,
                "bytes written to the disk": int(io.split("write_bytes:")[1].split()[0]),
                SYNCS: self.trace.read_text().count("(") if self.trace.exists() else 0}

    def rates(self, collector: Process, work: Callable[[], None]) -> dict[str, float]:
        before, start = self.spent(collector), time.monotonic()
        work()
        seconds = time.monotonic() - start
        return {name: (amount - before[name]) / seconds
                for name, amount in self.spent(collector).items()}

    def wait_for(self, packets: int) -> None:
        for key in self.keys:
            wait_until(lambda: durable_packets(self.bench.store / key.decode()) == packets,
                       f"the packets of {key.decode()}")

    def replay(self, topic: str) -> None:
        messages = itertools.product(self.model.steady, self.keys)
        step, start = STEADY_SECONDS / len(self.model.steady) / len(self.keys), time.monotonic()
        for number, (message, key) in enumerate(messages):
            sleep_until(start + number * step)
            self.producer.produce(topic, **renamed(message, key))
            self.producer.poll(0)
        assert not self.producer.flush(60)
        sleep_until(start + STEADY_SECONDS)

    def measure(self, under: Sequence[object] = ()) -> tuple[dict[str, tuple[float, float]], str]:
        """Returns each figure without hosts and with them, and how well the pace was kept."""
        topic = self.bench.cluster.create_topic(partitions=PARTITIONS)
        with self.bench.collecting(topic, under=under) as collector:
            collector.wait_for(f"gives this collector {PARTITIONS}")
            time.sleep(SETTLING_SECONDS)
            idle = self.rates(collector, lambda: time.sleep(HEARTBEAT_SECONDS))
            idle |= footprint(collector)
            self.bench.cluster.produce(topic, [renamed(message, key) for key in self.keys
                                               for message in self.model.opening])
            self.wait_for(1)
            start = time.monotonic()
            busy = self.rates(collector, lambda: self.replay(topic)) | footprint(collector)
            sent = time.monotonic()
            self.wait_for(self.model.packets)
            pace = (f"Kafka took the messages of {STEADY_SECONDS} s in {sent - start:.1f} s, and "
                    f"all packets were durable {time.monotonic() - sent:.1f} s later.")
            if sent - start > 1.1 * STEADY_SECONDS:
                pace += " THE PACE WAS NOT KEPT, so the costs are too low: use fewer --hosts."
            shown = collector.stop().summary["hosts"]
            assert [(host["packets"], host["gaps"]) for host in shown] == [
                (self.model.packets, 0)] * len(self.keys)
        self.bench.cluster.delete_topic(topic)
        return {name: (idle[name], busy[name]) for name in busy}, pace

    def report(self) -> None:
        """Tracing costs CPU time, so the syncs are counted in a run of their own."""
        traced, _ = self.measure(["strace", "-D", "-f", "-qq", "--seccomp-bpf", "-o", self.trace,
                                  "-e", "signal=none", "-e", "trace=fsync,fdatasync,syncfs"])
        self.trace.unlink()
        figures, pace = self.measure()
        figures[SYNCS], hosts = traced[SYNCS], len(self.keys)
        print(f"One collector of {hosts:,} such hosts, in {PARTITIONS} partitions. {pace}\n"
              "The first four figures are for one second, and include the partitions' work.\n\n"
              f"| figure | without hosts | with {hosts:,} hosts | for each host |\n"
              + "|---" * 4 + "|")
        for name, (idle, busy) in figures.items():
            print(f"| {name} | {idle:,.0f} | {busy:,.0f} | {(busy - idle) / hosts:,.2f} |",
                  flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of the first case")
    parser.add_argument("--packets", type=int, default=10_000_000, help=f"a multiple of {BLOCK}")
    parser.add_argument("--hosts", type=int, default=1000, help="at most 10,000")
    parser.add_argument("--rate", type=int, default=100, help="of a busy host, in packets a second")
    parser.add_argument("--only", choices=["speed", "fleet"])
    options = parser.parse_args()
    if options.packets < BLOCK or options.packets % BLOCK:
        parser.error(f"--packets must be a multiple of {BLOCK}")
    # The tests' brokers look for old messages twice a second, which would count as a cost here.
    settings = {"log.segment.delete.delay.ms": 0, "log.retention.check.interval.ms": 300_000}
    with (Cluster(secure=True, jvm=FAST_JVM, settings=settings) as cluster,
          contextlib.closing(Host(cluster.folder)) as host):
        cluster.connect(host)
        bench = Bench(cluster, host)
        if options.only in (None, "speed"):
            throughput(bench, options.rounds, options.packets)
        if options.only in (None, "fleet"):
            for rate in 0, options.rate:
                Fleet(bench, options.hosts, model_sender(bench, rate)).report()


if __name__ == "__main__":
    main()
