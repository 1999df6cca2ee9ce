"""A sender's connections to Kafka: kept out of the capture, secured, and explained when they fail.

FASTPKT_TRIALS=1 adds brokers that check permissions and client certificates.
"""
import os
import socket
from pathlib import Path

import confluent_kafka
import pytest
from kafka_lab import PASSWORD, Cluster, make_certificate, write_properties
from kafka_sender_lab import (ACL_SETTINGS, DESCRIBE, DESCRIBE_CONFIGS, WRITE, KafkaSender, allow,
                              send_file)
from lab import CAPTURE, PATIENCE, wait_until
from stream_lab import socket_in
from wire import write_pcap


@pytest.fixture
def sender(kafka, host):
    return KafkaSender(kafka, host)


@pytest.fixture
def capture(tmp_path):
    write_pcap(tmp_path / "in.pcap", [bytes([number % 251]) * 1000 for number in range(700)])
    return tmp_path / "in.pcap"


@pytest.mark.parametrize("options", ["", "--backend xdp", "-s 20"])
def test_a_broker_that_is_found_later_is_left_out_of_the_capture(kafka, sender, options):
    """The address in the command is only a way in, and the broker advertises its real one."""
    host, broker = sender.host, kafka.brokers[0].address
    host.run("nft", "table ip nat { chain out { type nat hook output priority -100;"
             f" ip daddr 198.18.200.77 tcp dport 1234 dnat to {broker}:9092; }}; }}")
    sender.start("--insecure", "--immediate-mode", *options.split(), wanted="tcp",
                 url=f"kafka://198.18.200.77:1234/{sender.topic}")
    wait_until(lambda: kafka.offsets(sender.topic)[0][1], "the first message")
    kafka.host.start("timeout", "0.5", "bash", "-c", f": < /dev/tcp/{sender.link.address}/80")
    sender.wait_until("acknowledged", 1)
    summary = sender.stop()
    # With xdp the host never sees the SYN, and so sends no reset.
    assert summary["captured"] == summary["acknowledged"] == (1 if "xdp" in options else 2)


def test_xdp_leaves_the_host_what_it_needs_to_find_a_broker(kafka, sender):
    sender.host.configure(f"ip neigh del {sender.link.hub} dev kafka0")
    process = sender.start("--insecure", "--backend", "xdp", "--take-all", wanted="")
    wait_until(lambda: kafka.offsets(sender.topic)[0][1], "the first message")
    with socket_in(sender.host, socket.SOCK_DGRAM) as resolver, \
            socket_in(kafka.host, socket.SOCK_DGRAM) as server:
        resolver.bind((sender.link.address, 5300))
        resolver.settimeout(PATIENCE)
        server.sendto(b"this one is captured", resolver.getsockname())
        with socket_in(kafka.host, socket.SOCK_DGRAM) as name_server:
            name_server.bind((sender.link.hub, 53))
            name_server.sendto(b"this one is an answer", resolver.getsockname())
        assert resolver.recv(100) == b"this one is an answer"
    sender.wait_until("acknowledged", 1)
    assert sender.stop()["captured"] == 1 and "DNS answers on kafka0 are not" in process.err


def test_the_filter_holds_a_host_with_many_addresses_and_many_brokers(kafka, sender):
    sender.host.configure("; ".join(f"ip addr add 2001:2:0:ffff:ffff:ffff:ffff:{0xff00 + n:x}/128"
                                    " dev lo" for n in range(40)))
    others = "".join(f",[2001:2:0:ffff:ffff:ffff:ffff:{0xff00 + n:x}]:{19000 + n}"
                     for n in range(31))
    for backend in "packet", "xdp":
        sender.start("--insecure", "--backend", backend, wanted="tcp",
                     url=f"kafka://{kafka.servers()}{others}/{sender.topic}")
        assert sender.stop(hurried=True)["captured"] == 0


def test_tls_and_sasl_work_with_files_that_only_root_can_read(kafka, sender, tmp_path):
    tmp_path.chmod(0o700)
    (tmp_path / "ca.pem").write_text(kafka.certificate.read_text())
    text = kafka.client_config("sasl", {"ssl.ca.location": "ca.pem"}).read_text()
    config = tmp_path / "kafka.properties"
    config.write_text("# From Notepad\n\n" + text.replace("=", " = ") + "acks=all\n", "utf-16",
                      newline="\r\n")
    process = sender.start("-Z", "nobody", "--kafka-config", config,
                           url=kafka.url(sender.topic, "sasl"))
    sender.send(10)
    sender.wait_until("acknowledged")
    for task in Path(f"/proc/{process.pid}/task").glob("*/status"):
        assert "Uid:\t65534" in task.read_text()
        assert "rdk:" not in task.read_text() or "CapPrm:\t0000000000000000" in task.read_text()
    sender.stop()
    assert "any user can read the secret" in process.err and PASSWORD not in process.err
    assert len(sender.stored()) == 10


def test_a_wrong_setup_ends_the_first_contact_with_the_remedy(kafka, capture):
    topic, config = kafka.create_topic(), kafka.client_config
    small = kafka.create_topic(settings={"max.message.bytes": 10000})
    compacted = kafka.create_topic(settings={"cleanup.policy": "compact"})
    plain, wrong = config("plain"), "not-the-password"
    cases = [
        ("plain", "absent", plain, "the topic does not exist"),
        ("plain", small, plain, "raise its max.message.bytes to 300000"),
        ("plain", compacted, plain, "cleanup.policy"),
        ("tls", topic, plain, "may expect TLS"),
        ("plain", topic, config("tls"), "does not answer TLS"),
        ("tls", topic, write_properties(capture.with_name("ca"), {"security.protocol": "ssl"}),
         "is not trusted: set ssl.ca.location"),
        ("sasl", topic, config("sasl", {"sasl.password": wrong}), "refused the login"),
        ("sasl", topic, config("sasl", {"sasl.mechanism": "SCRAM-SHA-256"}), "refused the login"),
        ("sasl", topic, config("tls"), "expects a login"),
        ("tls", topic, config("sasl"), "takes no login"),
    ]
    senders = [send_file(kafka, capture, kafka.url(name, listener), "--insecure", "--kafka-config",
                         path) for listener, name, path, _ in cases]
    for process, (*_, remedy) in zip(senders, cases):
        said = process.wait(1).err + process.out
        assert remedy in said and wrong not in said and PASSWORD not in said, process.err
        assert "rdkafka" not in said and "|FAIL|" not in said
    assert not kafka.messages(topic) and not kafka.messages(small)


def test_a_sender_that_was_let_in_before_spools_when_it_is_refused(kafka, sender):
    spool, url = sender.host.folder / "spool", kafka.url(sender.topic, "sasl")
    sender.start("--spool", spool, "--kafka-config", kafka.client_config("sasl"), url=url)
    sender.send(1)
    sender.wait_until("acknowledged")
    sender.stop()
    process = sender.start("--spool", spool, "--kafka-config",
                           kafka.client_config("sasl", {"sasl.password": "changed"}), url=url)
    sender.send(10)
    process.wait_for("refused the login")
    assert sender.stop()["spooled"] == 10


def test_an_unreachable_broker_is_named_and_the_sender_waits(kafka, sender, capture):
    host, broker = sender.host, kafka.brokers[0].address
    host.run("nft", "table ip nat { chain out { type nat hook output priority -100;"
             f" ip daddr 198.18.200.77 tcp dport 9092 dnat to {broker}:9092;"
             f" ip daddr {broker} tcp dport 9092 dnat to {broker}:9; }}; }}")
    given, advertised = (host.start(CAPTURE, "-r", capture, "--insecure", "--send",
                                    f"kafka://{address}/{sender.topic}")
                         for address in (broker, "198.18.200.77"))
    given.wait_for(f"the broker {broker}:9092 cannot be reached (Connection refused)")
    advertised.wait_for(f"the cluster advertises the broker {broker}:9092, which cannot be reached")
    host.run("nft", "delete table ip nat")
    for process in given, advertised:
        assert "700 packets acknowledged" in process.wait().err


if "FASTPKT_TRIALS" in os.environ:
    def test_a_missing_permission_is_named(capture):
        with Cluster(secure=True, settings=ACL_SETTINGS) as cluster:
            topic = cluster.create_topic()

            def send():
                return send_file(cluster, capture, cluster.url(topic, "sasl"), "--kafka-config",
                                 cluster.client_config("sasl"))
            for operation in DESCRIBE, WRITE:
                assert "allow it Write" in send().wait(1).err
                allow(cluster, topic, operation)
            unchecked = send().wait()
            assert unchecked.summary["acknowledged"] == 700 and "DescribeConfigs" in unchecked.err

            # This user may not read the topic's settings, so only a batch can show the limit.
            cluster.configure_topic(topic, {"max.message.bytes": 10000})
            assert "max.message.bytes to 300000" in send().wait(1).err
            allow(cluster, topic, DESCRIBE_CONFIGS)
            cluster.configure_topic(topic, {"cleanup.policy": "compact"})
            refused = send().wait(1).err
            assert "the topic is compacted" in refused and "DescribeConfigs" not in refused

    def test_a_refused_scram_login_names_a_library_that_is_too_old(capture):
        login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        settings = {"sasl.enabled.mechanisms": "SCRAM-SHA-256",
                    "listener.name.sasl.scram-sha-256.sasl.jaas.config": login,
                    "listener.name.sasl_plain.scram-sha-256.sasl.jaas.config": login}
        with Cluster(secure=True, settings=settings) as cluster:
            config = cluster.client_config("sasl", {"sasl.mechanism": "SCRAM-SHA-256"})
            err = send_file(cluster, capture, cluster.url(cluster.create_topic(), "sasl"),
                            "--kafka-config", config).wait(1).err
        is_old = confluent_kafka.libversion()[1] < 0x02060100
        assert "refused the login" in err and ("install version 2.6.1" in err) == is_old

    def test_a_client_certificate_works_after_privileges_are_dropped(host, tmp_path):
        tmp_path.chmod(0o700)
        certificate, key = make_certificate(tmp_path, "web1", ["198.18.100.1"])
        settings = {"ssl.client.auth": "required", "ssl.truststore.type": "PEM",
                    "ssl.truststore.location": certificate}
        with Cluster(secure=True, settings=settings) as cluster:
            sender = KafkaSender(cluster, host)
            url = cluster.url(sender.topic, "tls")
            refused = sender.start("--kafka-config", cluster.client_config("tls"), url=url)
            assert "wants a client certificate" in refused.wait(1).err
            sender.start("-Z", "nobody", "--kafka-config", cluster.client_config(
                "tls", {"ssl.certificate.location": certificate, "ssl.key.location": key}), url=url)
            sender.send(10)
            sender.wait_until("acknowledged")

    def test_a_leader_that_closes_connections_is_waited_for_once_a_broker_has_answered(
            kafka, sender, capture):
        """The advertised address leads to the TLS listener, which closes each plain connection."""
        host, broker = sender.host, kafka.brokers[0].address
        host.run("nft", "add table ip nat; add chain ip nat out"
                 " { type nat hook output priority 0;"
                 f" ip daddr 198.18.200.77 tcp dport 9092 dnat to {broker}:9092;"
                 f" ip daddr {broker} tcp dport 9092 dnat to {broker}:9093; }}")
        process = host.start(CAPTURE, "-r", capture, "--insecure", "--send",
                             f"kafka://198.18.200.77/{sender.topic}")
        process.wait_for("has closed a new connection")
        host.run("nft", "delete table ip nat")
        assert "700 packets acknowledged" in process.wait().err
