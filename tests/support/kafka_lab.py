"""Real Kafka brokers on a test host of their own, to which other test hosts can be wired.

The `kafka` fixture is one broker that all tests of a run share, so each test makes its own topic.
A test that kills brokers, or needs several, makes its own Cluster.
"""
import base64
import collections
import contextlib
import functools
import itertools
import os
import signal
import socket
import struct
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import confluent_kafka
from confluent_kafka import TopicPartition, admin
from lab import PATIENCE, ROOT, Host, wait_until
from stream_lab import MAC, NOBODYS_MAC, made_in, socket_in

# Broker N has the address 198.18.200.N+1, and these ports. The listener `sasl` runs over TLS.
PORTS = {"plain": 9092, "tls": 9093, "sasl": 9094, "sasl_plain": 9095}
PROTOCOLS = {"plain": "PLAINTEXT", "tls": "SSL", "sasl": "SASL_SSL", "sasl_plain": "SASL_PLAINTEXT"}
CONTROLLER_PORT = 9099
USER, PASSWORD = "capture", "a-secret-password"
DELETE_RECORDS = 21

# Without the optimizing compiler a broker starts on much less CPU time, and is slower under load.
CHEAP_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms128m", "-Xmx512m",
             "-XX:-UsePerfData", "-XX:+UnlockDiagnosticVMOptions",
             "-XX:-BytecodeVerificationRemote"]
FAST_JVM = ["-Xms1g", "-Xmx1g", "-XX:-UsePerfData"]
SETTINGS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAIN",
    "auto.create.topics.enable": "false",
    "num.network.threads": 1,
    "num.io.threads": 2,
    "background.threads": 2,
    "group.coordinator.threads": 1,
    "log.cleaner.dedupe.buffer.size": 2 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 500,
    "offsets.topic.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 100,
    # A broker that was killed cannot join again until its old session has expired.
    "broker.heartbeat.interval.ms": 300,
    "broker.session.timeout.ms": 3000,
    "replica.lag.time.max.ms": 5000,
}

Message = collections.namedtuple("Message", "partition offset key value headers timestamp")


@functools.cache
def jars():
    return Path(subprocess.check_output([ROOT / "tests/support/kafka/fetch.sh"], text=True).strip())


def java(options):
    return ["java", *options, "-Djava.net.preferIPv4Stack=true",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=" + os.environ.get("KAFKA_LOG", "warn"),
            "-cp", ":".join(map(str, sorted(jars().glob("*.jar"))))]


def write_properties(path, settings):
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return path


def make_certificate(folder, name, addresses):
    """A certificate that signs itself. Returns its file, and a file with the key as well."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-days", "30", "-subj", f"/CN={name}",
                    "-addext", "subjectAltName=" + ",".join(f"IP:{each}" for each in addresses),
                    "-keyout", key, "-out", certificate], check=True, capture_output=True)
    key.write_text(key.read_text() + certificate.read_text())
    return certificate, key


class Broker:
    def __init__(self, cluster, index):
        self.cluster, self.index = cluster, index
        self.address = f"198.18.200.{index + 1}"
        self.data = cluster.folder / f"broker{index}"
        self.properties = cluster.folder / f"broker{index}.properties"
        self.process = None

    def configure(self, settings):
        listeners = ",".join(f"{name.upper()}://{self.address}:{PORTS[name]}"
                             for name in self.cluster.listeners)
        write_properties(self.properties, {
            "node.id": self.index, "log.dirs": self.data, "advertised.listeners": listeners,
            "listeners": f"{listeners},CONTROLLER://{self.address}:{CONTROLLER_PORT}", **settings})
        # This file is all that a broker needs of what kafka.tools.StorageTool would write.
        self.data.mkdir()
        write_properties(self.data / "meta.properties", {
            "version": 1, "node.id": self.index, "cluster.id": self.cluster.id})

    def launch(self):
        """Starts the broker on the data that it has, and does not wait for it."""
        self.process = self.cluster.host.start(*java(self.cluster.jvm), "kafka.Kafka",
                                               self.properties)

    def is_listening(self):
        assert self.process.status is None, f"the broker ended: {self.process.err}"
        with socket_in(self.cluster.host, socket.SOCK_STREAM) as probe:
            return not probe.connect_ex((self.address, PORTS["plain"]))

    def wait(self):
        wait_patiently(self.is_listening, "the broker to listen")

    def start(self):
        self.launch()
        self.wait()

    def kill(self):
        self.process.stop(-signal.SIGKILL, signal.SIGKILL)

    @contextlib.contextmanager
    def paused(self):
        """The broker answers nothing meanwhile. This is much cheaper than a restart."""
        self.process.popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.popen.send_signal(signal.SIGCONT)


def wait_patiently(condition, what):
    """For what a JVM does, which takes many times longer on a busy machine."""
    deadline = time.monotonic() + 5 * PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Link:
    """The wire from a test host, where it is called kafka0, to the brokers' host."""

    def __init__(self, cluster, host, index):
        self.address, self.hub = (f"198.18.{100 + index // 64}.{index % 64 * 4 + end}"
                                  for end in (1, 2))
        self.ends = [(host, "kafka0", self.address, self.hub),
                     (cluster.host, f"client{index}", self.hub, self.address)]
        host.configure(f"ip link add kafka0 type veth peer client{index} netns {cluster.host.pid}")
        for end, name, own, _ in self.ends:
            end.configure(f"echo 1 > /proc/sys/net/ipv6/conf/{name}/disable_ipv6;"
                          f"ip addr add {own}/30 dev {name}; ip link set {name} address {MAC} up")
        wait_until(lambda: all(end.is_up(name) for end, name, _, _ in self.ends), "the link")
        self.partition(False, False)
        host.configure(f"ip route add 198.18.200.0/24 via {self.hub}")

    def partition(self, outward=True, inward=True):
        """Frames still leave, but for a MAC that nobody has, so neither side is told."""
        for (end, name, _, other), cut in zip(self.ends, (outward, inward)):
            end.configure(f"ip neigh replace {other} lladdr {NOBODYS_MAC if cut else MAC}"
                          f" dev {name}")


class Cluster:
    """Brokers in KRaft mode. `secure` adds the listeners with TLS and SASL."""

    def __init__(self, brokers=1, secure=False, settings=None, jvm=CHEAP_JVM):
        self._cleanup = contextlib.ExitStack()
        self.folder = Path(self._cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="fastpkt-kafka-")))
        self.host = Host(self.folder)
        self._cleanup.callback(self.host.close)
        self.jvm, self._numbers, self._admin = jvm, itertools.count(), None
        self.id = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        self.listeners = list(PORTS) if secure else ["plain"]
        self.brokers = [Broker(self, index) for index in range(brokers)]
        self._settings = {**self._cluster_settings(), **(self._security() if secure else {}),
                          **(settings or {})}

    def _cluster_settings(self):
        return {**SETTINGS, "offsets.topic.replication.factor": min(len(self.brokers), 3),
                "controller.quorum.voters": ",".join(
                    f"{each.index}@{each.address}:{CONTROLLER_PORT}" for each in self.brokers),
                "listener.security.protocol.map": "CONTROLLER:PLAINTEXT," + ",".join(
                    f"{name.upper()}:{PROTOCOLS[name]}" for name in self.listeners)}

    def _security(self):
        self.certificate, key = make_certificate(self.folder, "broker",
                                                 [each.address for each in self.brokers])
        login = ("org.apache.kafka.common.security.plain.PlainLoginModule required "
                 f'user_{USER}="{PASSWORD}";')
        return {"ssl.keystore.type": "PEM", "ssl.keystore.location": key,
                "sasl.enabled.mechanisms": "PLAIN",
                "listener.name.sasl.plain.sasl.jaas.config": login,
                "listener.name.sasl_plain.plain.sasl.jaas.config": login}

    def __enter__(self):
        try:
            for broker in self.brokers:
                self.host.configure(f"ip addr add {broker.address}/32 dev lo")
                broker.configure(self._settings)
                broker.launch()
            self.wait()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *details):
        self._admin = None
        self._cleanup.close()

    def wait(self):
        """Waits until every broker serves."""
        for broker in self.brokers:
            broker.wait()
        wait_patiently(lambda: len(self.metadata().brokers) == len(self.brokers), "every broker")

    def connect(self, host):
        """Wires a test host to the brokers. A program on self.host needs no wire."""
        return Link(self, host, next(self._numbers))

    def servers(self, listener="plain"):
        return ",".join(f"{broker.address}:{PORTS[listener]}" for broker in self.brokers)

    def url(self, topic, listener="plain"):
        return f"kafka://{self.servers(listener)}/{topic}"

    def client_config(self, listener, settings=None):
        """Writes a file of the librdkafka properties that this listener needs, and returns it."""
        needed = {"security.protocol": PROTOCOLS[listener]}
        if "SSL" in PROTOCOLS[listener]:
            needed["ssl.ca.location"] = self.certificate
        if "SASL" in PROTOCOLS[listener]:
            needed |= {"sasl.mechanism": "PLAIN", "sasl.username": USER, "sasl.password": PASSWORD}
        path = self.folder / f"client{next(self._numbers)}.properties"
        path.touch(0o600)
        return write_properties(path, needed | (settings or {}))

    def client(self, kind, settings=None):
        """A client of confluent_kafka in this process, whose threads are on the brokers' host."""
        return made_in(self.host, lambda: kind({
            "bootstrap.servers": self.servers(), "log_level": 0, "reconnect.backoff.max.ms": 200,
            **(settings or {})}))

    @property
    def admin(self):
        if self._admin is None:
            self._admin = self.client(admin.AdminClient)
        return self._admin

    def metadata(self):
        return self.admin.list_topics(timeout=5 * PATIENCE)

    def leaders(self, topic):
        """The index of the broker that leads each partition, or -1."""
        found = self.metadata().topics.get(topic)
        return [each.leader for _, each in sorted(found.partitions.items())] if found else []

    def wait_for_replicas(self, topic):
        wait_patiently(lambda: all(len(each.isrs) == len(each.replicas)
                                   for each in self.metadata().topics[topic].partitions.values()),
                       f"the replicas of {topic} to be in sync")

    def _wait_for_leaders(self, topic, partitions):
        wait_patiently(lambda: sum(each >= 0 for each in self.leaders(topic)) == partitions,
                       f"the leaders of {topic}")

    def create_topic(self, name=None, partitions=1, replication=1, settings=None):
        """Returns its name. `settings` is, for example, {"max.message.bytes": 10000}."""
        name = name or f"topic{next(self._numbers)}"
        config = {key: str(value) for key, value in (settings or {}).items()}
        topic = admin.NewTopic(name, partitions, replication, config=config)
        self.admin.create_topics([topic], operation_timeout=PATIENCE)[name].result()
        self._wait_for_leaders(name, partitions)
        return name

    def add_partitions(self, topic, total):
        self.admin.create_partitions([admin.NewPartitions(topic, total)],
                                     operation_timeout=PATIENCE)[topic].result()
        self._wait_for_leaders(topic, total)

    def configure_topic(self, topic, settings):
        """Replaces all of the topic's settings."""
        resource = admin.ConfigResource("topic", topic, {key: str(value)
                                                         for key, value in settings.items()})
        self.admin.alter_configs([resource])[resource].result()

    def delete_topic(self, topic):
        self.admin.delete_topics([topic], operation_timeout=PATIENCE)[topic].result()
        wait_patiently(lambda: not self.leaders(topic), f"{topic} to go")

    def delete_records(self, topic, before=-1, partition=0):
        """Does what retention does, up to an offset or to the end. Returns the first offset left.

        Debian's confluent_kafka lacks this request, so it is written out here, in version 0.
        """
        request = (struct.pack(">hhihih", DELETE_RECORDS, 0, 0, 0, 1, len(topic)) + topic.encode()
                   + struct.pack(">iiqi", 1, partition, before, int(PATIENCE * 1000)))
        with socket_in(self.host, socket.SOCK_STREAM) as connection:
            connection.connect((self.brokers[self.leaders(topic)[partition]].address,
                                PORTS["plain"]))
            connection.sendall(struct.pack(">i", len(request)) + request)
            size, = struct.unpack(">i", connection.recv(4, socket.MSG_WAITALL))
            first, error = struct.unpack(">qh", connection.recv(size, socket.MSG_WAITALL)[-10:])
        assert not error, f"Kafka's error {error}"
        return first

    def _consumer(self, group="kafka-lab"):
        return contextlib.closing(self.client(confluent_kafka.Consumer, {
            "group.id": group, "enable.auto.commit": False, "enable.partition.eof": True,
            "auto.offset.reset": "earliest", "fetch.wait.max.ms": 10}))

    def _partitions(self, topic, offset=confluent_kafka.OFFSET_INVALID):
        return [TopicPartition(topic, index, offset) for index in range(len(self.leaders(topic)))]

    def offsets(self, topic):
        """For each partition, its first offset and the offset after its last message."""
        with self._consumer() as consumer:
            return [consumer.get_watermark_offsets(each, PATIENCE)
                    for each in self._partitions(topic)]

    def committed(self, group, topic):
        """For each partition, the group's offset, or None. Asking does not join the group."""
        with self._consumer(group) as consumer:
            return [each.offset if each.offset >= 0 else None
                    for each in consumer.committed(self._partitions(topic), PATIENCE)]

    def commit(self, group, topic, offset, partition=0):
        """Moves the offset of a group that has no members."""
        with self._consumer(group) as consumer:
            consumer.commit(offsets=[TopicPartition(topic, partition, offset)], asynchronous=False)

    def read(self, topic):
        """Yields all that the topic holds now, for a topic that may not fit into memory."""
        partitions = self._partitions(topic, confluent_kafka.OFFSET_BEGINNING)
        unfinished = {each.partition for each in partitions}
        with self._consumer() as consumer:
            consumer.assign(partitions)
            while unfinished:
                message = consumer.poll(PATIENCE)
                assert message is not None, f"gave up reading {topic}"
                if not message.error():
                    yield Message(message.partition(), message.offset(), message.key(),
                                  message.value(), dict(message.headers() or ()),
                                  message.timestamp()[1])
                elif message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())

    def messages(self, topic):
        """All that the topic holds now, sorted by partition and offset."""
        return sorted(self.read(topic), key=lambda message: message[:2])

    def produce(self, topic, messages):
        """Each message is a dict with value, and perhaps key, headers, partition and timestamp."""
        producer = self.client(confluent_kafka.Producer, {
            "enable.idempotence": True, "message.max.bytes": 100 << 20})
        errors = []
        for message in messages:
            producer.produce(topic, **message, on_delivery=lambda error, _: errors.append(error))
        assert not producer.flush(PATIENCE) and not any(errors), errors
