#!/usr/bin/python3
"""Records a second into a Kafka broker and out of it, and the costs that size a fleet. Needs root.

The sender, the broker and the collector share this machine's cores, and are joined by veth.
"""
import argparse
import contextlib
import dataclasses
import os
import random
import resource
import shutil
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from confluent_kafka import Producer  # type: ignore[import]  # noqa: E402
from frames import ipv4, udp  # noqa: E402
from kafka_lab import FAST_JVM, Cluster, Message  # noqa: E402
from lab import CAPTURE, COLLECT, Host, Process, cpu_seconds, wait_until  # noqa: E402
from measures import spread  # noqa: E402
from stream_peer import crc32c  # noqa: E402

SMALL, LARGE, HEADERS = 72, 1514, 42
BLOCK = 10000  # packets, which a capture file repeats
PARTITIONS = 12
HEARTBEAT_SECONDS = 5
QUIET_SECONDS = 2 * HEARTBEAT_SECONDS
MODEL_ID = b"quiet-XXXX"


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
    def collecting(self, topic: str, listener: str = "plain") -> Iterator[Process]:
        collector = self.host.start(COLLECT, "--json", "--dir", self.store, "--group", topic,
                                    "--source", *self.address(topic, listener))
        yield collector.wait_for('"ready"')
        if collector.status is None:
            collector.stop()
        shutil.rmtree(self.store)

    def send(self, case: Case, topic: str, capture: Path, packets: int, costs: Costs) -> None:
        codec = ["--codec", case.codec] if case.codec else []
        address = self.address(topic, case.listener)
        own, broker, start = children_cpu(), total_cpu(self.broker), time.monotonic()
        sender = self.host.start(CAPTURE, "--json", "-r", capture, "--id", "one", *codec, "--send",
                                 *address).wait(timeout=600)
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
          "| bytes in the topic |\n" + "|---" * 10 + "|")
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
              f"{case.codec or 'none'} | {spread([run.rate_in for run in runs], 2)} | "
              f"{spread([run.rate_out for run in runs], 2)} | {costs.sender:,.0f} | "
              f"{costs.broker_in:,.0f} | {costs.broker_out:,.0f} | {costs.collector:,.0f} | "
              f"{costs.topic_bytes:,.1f} |", flush=True)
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


def quiet_sender(bench: Bench) -> list[Message]:
    """Measures a real sender that has sent one packet and then none. Returns its messages."""
    topic = bench.cluster.create_topic()
    sender = bench.host.start(CAPTURE, "--json", "-r", "-", "--id", MODEL_ID.decode(), "--send",
                              *bench.address(topic, "plain"), stdin=subprocess.PIPE)
    assert sender.popen.stdin
    capture = write_capture(bench.cluster.folder / "quiet.pcap", SMALL, BLOCK)
    sender.popen.stdin.write(capture.read_bytes()[:24 + 16 + SMALL])
    sender.popen.stdin.flush()
    sender.wait_for('"acknowledged":1')
    cpu, size = cpu_seconds(sender.pid), bench.topic_bytes(topic)
    wire, before = bench.host.packets("kafka0", "tx"), bench.cluster.offsets(topic)[0][1]
    time.sleep(QUIET_SECONDS)
    cpu, size = cpu_seconds(sender.pid) - cpu, bench.topic_bytes(topic) - size
    wire = bench.host.packets("kafka0", "tx") - wire
    seen = bench.cluster.messages(topic)
    print(f"\nA quiet sender: {status_of(sender, 'VmHWM') / 1024:.0f} MiB, "
          f"{cpu / QUIET_SECONDS:.2%} of a core, and in {QUIET_SECONDS} s {len(seen) - before} "
          f"heartbeats, {size} bytes in the topic and {wire} packets to the broker", flush=True)
    sender.close()
    assert len(seen) > before, "no heartbeat was seen"
    return [*seen[:before], seen[-1]]


def renamed(message: Message, key: bytes) -> dict[str, object]:
    checked = message.value[8:].replace(MODEL_ID, key)
    return {"key": key, "headers": message.headers,
            "value": message.value[:4] + struct.pack("<I", crc32c(checked)) + checked}


def quiet_fleet(bench: Bench, hosts: int, messages: list[Message]) -> None:
    """The real sender's messages under many ids. Each has a request of its own, as in a fleet."""
    topic = bench.cluster.create_topic(partitions=PARTITIONS)
    keys = [MODEL_ID.replace(b"XXXX", b"%04d" % number) for number in range(hosts)]
    producer = bench.cluster.client(Producer, {"enable.idempotence": True, "linger.ms": 0,
                                               "batch.num.messages": 1})
    with bench.collecting(topic) as collector:
        wait_until(lambda: collector.of_type("interval"), "the collector's first report")
        alone = footprint(collector)
        bench.cluster.produce(topic, [renamed(each, key) for key in keys for each in messages[:-1]])
        wait_until(lambda: all(durable_packets(bench.store / key.decode()) for key in keys),
                   "every host's packet")
        heartbeats = [renamed(messages[-1], key) for key in keys] * 2
        own, broker, start = total_cpu(collector), total_cpu(bench.broker), time.monotonic()
        for number, heartbeat in enumerate(heartbeats):
            time.sleep(max(0, start + number * HEARTBEAT_SECONDS / hosts - time.monotonic()))
            producer.produce(topic, **heartbeat)
            producer.poll(0)
        assert not producer.flush(30)
        seconds = time.monotonic() - start
        own, broker = total_cpu(collector) - own, total_cpu(bench.broker) - broker
        for name, amount in footprint(collector).items():
            print(f"A collector of {hosts} quiet hosts: {amount:,} {name}, of which "
                  f"{(amount - alone[name]) / hosts:.1f} for each host")
        shown = collector.stop().summary["hosts"]
        assert [(host["packets"], host["gaps"]) for host in shown] == [(1, 0)] * hosts
    print(f"With {len(heartbeats) / seconds:,.0f} heartbeats a second, the collector takes "
          f"{own / seconds:.1%} of a core and the broker {broker / seconds:.1%}")


def footprint(process: Process) -> dict[str, int]:
    return {"KiB": status_of(process, "VmRSS"), "threads": status_of(process, "Threads"),
            "descriptors": len(os.listdir(f"/proc/{process.pid}/fd"))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of the first case")
    parser.add_argument("--packets", type=int, default=5_000_000, help=f"a multiple of {BLOCK}")
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--only", choices=["speed", "fleet"])
    options = parser.parse_args()
    if options.packets < BLOCK or options.packets % BLOCK:
        parser.error(f"--packets must be a multiple of {BLOCK}")
    settings = {"log.segment.delete.delay.ms": 0}
    with (Cluster(secure=True, jvm=FAST_JVM, settings=settings) as cluster,
          contextlib.closing(Host(cluster.folder)) as host):
        cluster.connect(host)
        bench = Bench(cluster, host)
        if options.only in (None, "speed"):
            throughput(bench, options.rounds, options.packets)
        if options.only in (None, "fleet"):
            quiet_fleet(bench, options.hosts, quiet_sender(bench))


if __name__ == "__main__":
    main()
