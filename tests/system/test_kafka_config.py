"""What fastpkt-capture refuses in a kafka:// address and in --kafka-config, before it connects."""
import re
import subprocess

import pytest
from lab import CAPTURE
from wire import write_pcap

SECRET = "hunter2.secret"
URL = "kafka://127.0.0.1/packets"


@pytest.fixture
def send(host):
    write_pcap(host.folder / "in.pcap", [bytes(60)])

    def start(url, *options, config=None):
        if config is not None:
            path = host.folder / "kafka.properties"
            path.touch(0o600)
            path.write_bytes(config if isinstance(config, bytes) else config.encode())
            options += "--kafka-config", path
        return host.start(CAPTURE, "--json", "-r", host.folder / "in.pcap", "--send", url, *options)
    return start


def refusal(process, status=2):
    said = process.wait(status).err + process.out
    assert "hunter2" not in said
    return said


def test_a_wrong_address_is_refused_without_its_password(send):
    for url, remedy in [
            (f"kafka://user:{SECRET}@127.0.0.1/packets", "sasl.password"),
            (f"kafka://user:a/{SECRET}@127.0.0.1/packets", "sasl.password"),
            (f"kafka+ssl://user:{SECRET}@127.0.0.1/packets", "kafka://BROKER/TOPIC"),
            (f"{URL}?sasl.password={SECRET}", "takes no parameters"),
            (f"kafka://user:{SECRET}/packets", "broker 1 in the Kafka address"),
            ("kafka://127.0.0.1,/packets", "broker 2"), ("kafka://9092/packets", "broker 1"),
            ("kafka://127.0.0.1:0/packets", "broker 1"), ("kafka://", "broker 1"),
            ("kafka://127.0.0.1", "names no topic"), ("kafka://127.0.0.1/", "names no topic"),
            ("kafka://127.0.0.1/a b", "not a valid name"), (URL + "x" * 243, "not a valid name"),
            ("kafka://127.0.0.1/..", "not a valid name"),
            ("kafka://" + "127.0.0.1," * 32 + "127.0.0.1/packets", "more than 32 brokers")]:
        assert remedy in refusal(send(url, "--insecure")), url


def test_the_port_has_a_default_and_ipv6_works(host, send):
    # librdkafka uses IPv6 only on a host that has such an address.
    host.configure("ip addr add 2001:2::1/128 dev lo")
    senders = {shown: send(f"kafka://{typed}/packets", "--insecure") for typed, shown in [
        ("127.0.0.1", "127.0.0.1:9092"), ("::1", "[::1]:9092"), ("[::1]:7", "[::1]:7")]}
    for shown, process in senders.items():
        process.wait_for(f"the broker {shown} cannot be reached (Connection refused)")


def test_a_connection_without_verified_tls_needs_insecure(send):
    for config in (None, "", "security.protocol=SASL_PLAINTEXT",
                   "security.protocol=SSL\nsecurity.protocol=plaintext",
                   "security.protocol=SSL\nenable.ssl.certificate.verification=false"):
        assert "(--kafka-config FILE, or --insecure)" in refusal(send(URL, config=config))
    assert "--kafka-config" in refusal(send(URL, "--key-file", "key"))


def test_a_wrong_line_gets_its_number_and_a_remedy_but_is_not_shown(send):
    java = ("sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\n"
            f'  username="me" \\\n  password="{SECRET}";')
    for line, remedy in [
            (SECRET, "is not NAME=VALUE"), (f"sasl.password {SECRET}", "is not NAME=VALUE"),
            (f"sasl.password: {SECRET}==", "check its spelling"),
            (f"{SECRET}=", "check its spelling"), (f"security.protocol={SECRET}", "SASL_SSL"),
            (f"sasl.mechanism=PLAIN sasl.password={SECRET}", "has two properties"),
            (java, "sasl.username=NAME"), (f"ssl.truststore.password={SECRET}", "ssl.ca.location"),
            (f"ssl.key.location={SECRET}", "a file that cannot be read"),
            ("acks=1", "remove the line"), ("topic.request.required.acks=0", "remove the line"),
            ("enable.idempotence=false", "in order"), ("debug=all", "kcat"),
            ("allow.auto.create.topics=true", "must not create a topic")]:
        said = refusal(send(URL, "--insecure", config=f"# A comment\r\n\r\n{line}\r\n"))
        assert "line 3 of" in said and remedy in said, line
    assert "is not text" in refusal(send(URL, config=b"PK\3\4\0\0"))
    assert "300000" in refusal(send(URL, "--insecure", config="message.max.bytes=100000"))
    assert "cannot read" in refusal(send(URL, "--kafka-config", "/absent"), 1)


def test_librdkafkas_own_errors_show_no_secret(send):
    assert "withheld" in refusal(send(URL, config=(
        f"security.protocol=SASL_SSL\nsasl.mechanism={SECRET}\nsasl.password={SECRET}")))


def test_the_file_may_have_any_common_encoding(send):
    for encoding in "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be":
        text = " security.protocol =\tSSL \r\n! Grüße 🙂\r\nacks=1"
        assert "line 3 of" in refusal(send(URL, config=text.encode(encoding))), encoding
        text = text.replace("acks=1", "message.max.bytes=1000")
        assert "300000" in refusal(send(URL, config=text.encode(encoding))), encoding


def test_librdkafka_is_needed_only_for_kafka(host, send):
    assert "rdkafka" not in subprocess.check_output(["ldd", CAPTURE], text=True)
    for path in re.findall(r"librdkafka\.so\.1 .* => (.*)", host.run("ldconfig", "-p").out):
        host.run("mount", "--bind", "/dev/null", path)
    assert "apt install librdkafka1" in refusal(send(URL, "--insecure"), 1)
