"""A sender on a test host that is wired to Kafka, and readers of its topic."""
import collections
import signal
import socket
import struct

from kafka_lab import PORTS, USER
from lab import CAPTURE, ROOT, wait_until
from stream_lab import DISCARD, HEADERS, added_up, payload, socket_in

BATCH, HEARTBEAT, LAST = 1, 5, 2
UNKNOWN = 2**64 - 1
CREATE_ACLS, LITERAL, ALLOW = 30, 3, 3
TOPIC, GROUP = 2, 3
READ, WRITE, DESCRIBE, DESCRIBE_CONFIGS = 3, 4, 8, 10
ACL_SETTINGS = {"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": "User:ANONYMOUS"}

Packet = collections.namedtuple("Packet", "sender run number time_ns length data")
Sent = collections.namedtuple("Sent", "kind flags run first count previous_end")


def allow(cluster, name, operation, kind=TOPIC):
    """Debian's confluent_kafka lacks this request, so it is written out here, in version 1."""
    def text(words):
        return struct.pack(">h", len(words)) + words.encode()
    request = (struct.pack(">hhihib", CREATE_ACLS, 1, 0, 0, 1, kind) + text(name)
               + bytes([LITERAL]) + text(f"User:{USER}") + text("*") + bytes([operation, ALLOW]))
    with socket_in(cluster.host, socket.SOCK_STREAM) as connection:
        connection.connect((cluster.brokers[0].address, PORTS["plain"]))
        connection.sendall(struct.pack(">i", len(request)) + request)
        assert connection.recv(18, socket.MSG_WAITALL)[16:] == bytes(2)


def send_file(kafka, path, url, *options):
    return kafka.host.start(CAPTURE, "--json", "-r", path, "--send", url, *options)


def packets_in(cluster, topic):
    """What the example consumer prints."""
    out = cluster.host.run("/usr/bin/python3", "-B", ROOT / "docs/examples/kafka_consumer.py",
                           cluster.servers(), topic, "fetch.wait.max.ms=10",
                           cluster.client_config("plain")).out
    return [Packet(sender, int(run, 16), int(number), int(time), int(length), bytes.fromhex(data))
            for sender, run, number, time, length, data in map(str.split, out.splitlines())]


def sent_to(cluster, topic):
    """The heads of a topic's messages. No packet may come first after a later one."""
    heads, reached = [], collections.defaultdict(int)
    for message in cluster.messages(topic):
        version, previous_end = struct.unpack("<BQ", message.headers["fastpkt"])
        head = Sent(*struct.unpack_from("<13xBBxQQI", message.value), previous_end)
        assert version == 1 and head.kind in (BATCH, HEARTBEAT)
        if previous_end != UNKNOWN:
            assert previous_end <= reached[head.run], f"{head} has overtaken a batch: {heads}"
        if head.kind == BATCH:
            reached[head.run] = max(reached[head.run], head.first + head.count)
        heads.append(head)
    return heads


class KafkaSender:
    """It captures numbered packets on the link that it sends over."""

    def __init__(self, cluster, host, **topic_options):
        self.cluster, self.host = cluster, host
        self.link = cluster.connect(host)
        self.topic = cluster.create_topic(**topic_options)
        self.process, self.sent, self.life = None, 0, -1

    def start(self, *options, url=None, wanted="udp"):
        self.sent, self.life = 0, self.life + 1
        self.process = self.host.start(
            CAPTURE, "--json", "-i", "kafka0", "--id", "web1", "--send",
            url or self.cluster.url(self.topic), *options, wanted).wait_for('"ready"')
        return self.process

    def send(self, count):
        with socket_in(self.host, socket.SOCK_DGRAM) as udp:
            for number in range(self.sent, self.sent + count):
                udp.sendto(payload(self.life, number), (self.link.hub, DISCARD))
        self.sent += count

    def wait_until(self, key, least=None):
        """Waits for a total of the sender's, by default to reach the packets of this run."""
        def has_reached():
            assert self.process.status is None, self.process.err
            intervals = self.process.of_type("interval")
            return intervals and intervals[-1]["totals"][key] >= (least or self.sent)
        wait_until(has_reached, f"{key} to reach {least or self.sent}")

    def stop(self, hurried=False):
        """A second signal ends the wait for acknowledgements."""
        if hurried:
            self.process.popen.send_signal(signal.SIGTERM)
        return added_up(self.process.stop().summary)

    def stored(self):
        """The life and the number of each packet in the topic, whose bytes must be whole."""
        sent_to(self.cluster, self.topic)
        places = []
        for packet in packets_in(self.cluster, self.topic):
            places.append(struct.unpack_from("<II", packet.data, HEADERS))
            assert packet.data[HEADERS:] == payload(*places[-1]) and packet.number == places[-1][1]
        return places
