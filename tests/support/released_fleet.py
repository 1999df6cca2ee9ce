"""What a release with failover and Kafka leaves behind, for later releases to keep reading."""
import json

import fleet_lab
from lab import wait_until
from releases import STEP, keys_printed, numbered
from stream_lab import kill
from wire import write_pcap

CODECS = "zstd", "lz4", "zlib"
TOPIC = "released"


def store_failover(pair, build, stored):
    """The folders `first` and `second` have STEP packets each, and the spool has STEP more.

    The sender captures on two interfaces, so that its batches name them.
    """
    with fleet_lab.Fleet(pair) as fleet:
        key = stored / "keys/one.key"
        key.parent.mkdir(mode=0o700)
        key.touch(0o600)
        key.write_text("# During a change.\n" + "".join(
            fleet.new_key(name).read_text() for name in ("old.key", "new.key")))
        first, second = (fleet.collector("--keys", key.parent, build=build) for _ in range(2))
        first.directory, second.directory = stored / "first", stored / "second"
        sender = fleet.sender([first.start(), second.start()], "-i", "lo", "--spool",
                              stored / "spool", key=key, build=build)
        for collector in first, second:
            sender.deliver(STEP)
            kill(collector.process)
        assert sender.send(STEP).stop()["spooled"] == STEP


def send_to_kafka(kafka, build, topic, frames, *options):
    write_pcap(kafka.folder / f"{topic}.pcap", frames)
    return kafka.host.run(build / "tools/fastpkt-capture", "--json", "-r",
                          kafka.folder / f"{topic}.pcap", "--send", kafka.url(topic), "--insecure",
                          "--id", "one", *options)


def collect_from_kafka(kafka, build, topic, directory, packets, *options):
    """Returns the collector once it has that many packets, and has read the whole topic."""
    collector = kafka.host.start(build / "tools/fastpkt-collect", "--json", "--source",
                                 kafka.url(topic), "--insecure", "--group", topic, "--dir",
                                 directory, *options)

    def is_done(line):
        stored = [each["packets"] for each in line["hosts"]]
        return line["kafka"]["lag"] == 0 and stored == [packets]
    wait_until(lambda: any(map(is_done, collector.of_type("interval"))), f"{packets} packets")
    return collector


def store_kafka(kafka, build, stored):
    """The folder `group` has STEP packets. The topic has those, and STEP more for each codec."""
    kafka.create_topic(TOPIC)
    send_to_kafka(kafka, build, TOPIC, numbered(0))
    kill(collect_from_kafka(kafka, build, TOPIC, stored / "group", STEP))
    for index, codec in enumerate(CODECS, 1):
        send_to_kafka(kafka, build, TOPIC, numbered(index * STEP), "--codec", codec)
    (stored / "topic.jsonl").write_text("".join(json.dumps({
        "key": each.key.decode(), "value": each.value.hex(), "timestamp": each.timestamp,
        "headers": {name: value.hex() for name, value in each.headers.items()}}) + "\n"
        for each in kafka.messages(TOPIC)))


def restore_topic(kafka, stored):
    kafka.create_topic(TOPIC)
    lines = map(json.loads, (stored / "topic.jsonl").read_text().splitlines())
    kafka.produce(TOPIC, [line | {
        "value": bytes.fromhex(line["value"]),
        "headers": {name: bytes.fromhex(value) for name, value in line["headers"].items()}}
        for line in lines])


def kafka_interface(kafka, build, folder):
    """The JSON keys and the metrics of a run through Kafka, with limits and a live stream."""
    topic = kafka.create_topic()
    keys = keys_printed("fastpkt-capture to Kafka", send_to_kafka(kafka, build, topic, numbered(0)))
    collector = collect_from_kafka(
        kafka, build, topic, folder / topic, STEP, "--max-disk", "1G", "--max-disk-per-host", "1G",
        "--max-age", "1d", "-w", folder / "live.pcapng", "--metrics", folder / "metrics.prom")
    keys |= keys_printed("fastpkt-collect --source", collector.stop())
    return keys | {f"metric {line.removeprefix('# TYPE ')}"
                   for line in (folder / "metrics.prom").read_text().splitlines()
                   if line.startswith("# TYPE ")}


def store_fleet(pair, kafka, build, stored):
    stored.mkdir()
    store_failover(pair, build, stored)
    store_kafka(kafka, build, stored)
    (stored / "interface.txt").write_text(
        "".join(f"{line}\n" for line in sorted(kafka_interface(kafka, build, pair.folder))))
