"""fastpkt-collect: no feedback loop, security, limits, its files, and what it shows."""
import codecs
import fcntl
import os
import pty
import re
import resource
import select
import signal
import ssl
import struct
import termios
import time
from pathlib import Path

import pytest
import stream_peer as spec
from collector_lab import PORT, Site, numbered, output_of
from frames import ipv4, udp
from lab import CAPTURE, CAPTURES, COLLECT, PATIENCE, wait_until
from stream_peer import batch, long_record, short_record, socket_in
from wire import inject, write_pcap

MARK = b"these words are secret"
FRAME = ipv4(udp(MARK, 9))


def tshark(path, *fields, options=()):
    out = output_of("tshark", "-n", "-r", path, "-o", "frame.generate_md5_hash:TRUE", *options,
                    "-T", "fields", *(f"-e{field}" for field in fields))
    return [tuple(line.split("\t")) for line in out.splitlines()]


@pytest.fixture
def site(lab):
    with Site(lab(ipv6=True)) as made:
        yield made


def knock(host, address, port):
    """Other TCP: a SYN, and the reset that answers it."""
    assert "refused" in host.run("bash", "-c", f": < /dev/tcp/{address}/{port}", status=1).err


def tcp_ports(site):
    """Of each stored TCP packet, the lower port."""
    out = "".join(output_of("tcpdump", "-Z", "root", "-nqr", path, "tcp")
                  for path in site.files("one"))
    return [min(map(int, ports)) for ports in re.findall(r"\.(\d+) > \S+\.(\d+):", out)]


@pytest.mark.parametrize("backend, interface, address, options", [
    ("packet", "a0", "B", ""), ("packet", "a0", "B6", "vlan or tcp"), ("packet", "any", "B", "tcp"),
    ("packet", "a0", "B", "-s 54 tcp"), ("packet", "lo", "127.0.0.1", ""),
    ("packet", "any", "::1", ""), ("pcap", "a0", "B", "tcp or vlan"), ("pcap", "any", "B6", ""),
    ("pcap", "lo", "::1", "-s 74"), ("xdp", "a0", "B", "tcp"), ("xdp", "a0", "B6", "tcp or vlan")])
def test_the_stream_is_never_captured_but_other_tcp_to_the_collector_is(site, backend, interface,
                                                                        address, options):
    pair = site.pair
    host = pair.a if address.startswith("B") else pair.b
    address = getattr(pair, address, address)
    # After `vlan`, libpcap looks for everything behind a tag.
    wanted = 0 if options.startswith("vlan") else 1 if backend == "xdp" else 2
    site.collect(tls=True)
    sender = site.send("--backend", backend, "-i", interface, "--immediate-mode", *options.split(),
                       to=f"[{address}]" if ":" in address else address, host=host)
    sender.wait_for("listening on")
    site.collector.wait_for("has connected")
    if backend == "xdp":
        pair.b.start("bash", "-c", f": < /dev/tcp/{pair.A}/80")
        wait_until(site.files, "the first packet")
    else:
        knock(host, address, 80)
    summary = sender.stop().summary
    assert summary["captured"] == summary["acknowledged"] and summary["excluded"] == 0
    ports = tcp_ports(site)
    assert ports == [80] * wanted or backend == "xdp" and set(ports) == {80}


def test_other_tcp_is_captured_when_the_snaplen_cuts_its_ports_off(site):
    site.collect()
    sender = site.send("-i", "a0", "-s", 34, "tcp").wait_for("listening on")
    knock(site.pair.a, site.pair.B, 80)
    assert sender.stop().summary["acknowledged"] == 2


def test_the_stream_is_not_captured_behind_vlan_tags(site):
    def segment(port, tags):
        return ipv4(struct.pack("!HH8xB7x", 50000, port, 0x50), protocol=6, tags=tags)
    pair, tags = site.pair, [[], [0x8100], [0x88a8, 0x8100]]
    site.collect()
    sender = site.send("-i", "b0", "-Q", "in", "tcp or (vlan and (tcp or vlan))", host=pair.b)
    sender.wait_for("listening on")
    inject(pair, [segment(port, each) for port in (PORT, 80) for each in tags])
    assert sender.stop().summary["excluded"] == 0
    assert site.merged("one") == [segment(80, each) for each in tags]


def test_a_name_that_resolves_only_later_is_left_out_too(site):
    for name, text in [("hosts", ""), ("nsswitch.conf", "hosts: files\npasswd: files\n")]:
        (site.folder / name).write_text(text)
        (site.folder / name).chmod(0o644)
        site.pair.a.run("mount", "--bind", site.folder / name, f"/etc/{name}")
    site.collect()
    for options in ("--backend", "xdp"), ("-s", 20):
        assert "give an address" in site.send("-i", "a0", *options, "tcp", to="late").wait(1).err
    sender = site.send("-i", "a0", "tcp", to="late").wait_for("cannot look up")
    (site.folder / "hosts").write_text(f"{site.pair.B} late\n")
    site.collector.wait_for("has connected")
    # The sender connects before it opens its capture.
    sender.wait_for("listening on")
    knock(site.pair.a, site.pair.B, 80)
    summary = sender.stop().summary
    assert tcp_ports(site) == [80, 80]
    assert summary["captured"] == 2 + summary["excluded"]


@pytest.mark.parametrize("other_address", ["B", "B6"])
def test_two_senders_on_one_host_do_not_feed_each_other(site, other_address):
    pair, address = site.pair, getattr(site.pair, other_address)
    site.collect()
    other = pair.b.start(*site.command(port=7500, dir=site.folder / "other"))
    other.wait_for("listening on")
    first = site.send("-i", "a0", "--immediate-mode", "tcp").wait_for("listening on")
    second = pair.a.start(CAPTURE, "--json", "--insecure", "-i", "a0", "--immediate-mode", "--send",
                          f"[{address}]:7500" if ":" in address else f"{address}:7500", "tcp")
    first.wait_for(f"another sender on this host sends to {address}, port 7500")
    second.wait_for(f"another sender on this host sends to {pair.B}, port {PORT}")
    second.wait_for("listening on")
    knock(pair.a, pair.B, 80)
    time.sleep(1.2)
    summaries = [sender.stop().summary for sender in (second, first)]
    other.stop()
    assert all(each["captured"] == each["acknowledged"] + each["excluded"] and each["excluded"]
               for each in summaries)
    # The first sender ships a few of the second one's packets before it learns of that sender.
    ports = tcp_ports(site)
    assert ports[ports.index(80):] == [80, 80] and summaries[0]["acknowledged"] == 2


@pytest.mark.parametrize("tls", [True, False])
def test_only_tls_1_3_is_on_the_wire(site, tls):
    wire = site.folder / "wire.pcap"
    tcpdump = site.pair.b.start("tcpdump", "-Z", "root", "--immediate-mode", "-U", "-i", "b0", "-w",
                                wire, "tcp").wait_for("listening on")
    site.collect(tls=tls)
    sent = site.ship([FRAME] * 100, id="secret-name").wait().summary["stream_bytes"]
    wait_until(lambda: wire.stat().st_size > sent and site.collector.wait_for("has finished"),
               "the stream")
    tcpdump.stop()
    assert site.merged("secret-name") == [FRAME] * 100
    assert (MARK in wire.read_bytes(), b"secret-name" in wire.read_bytes()) == (not tls, not tls)
    if tls:
        (version, extensions), = tshark(
            wire, "tls.handshake.extensions.supported_version", "tls.handshake.extension.type",
            options=["-d", f"tcp.port=={PORT},tls", "-Y", "tls.handshake.type == 2"])
        # The shared key, and an ephemeral one.
        assert version == "0x0304" and {"41", "51"} <= set(extensions.split(","))


@pytest.mark.parametrize("options, welcome", [
    ("-psk_identity fastpkt -psk KEY", True), ("-psk_identity other -psk KEY", False),
    ("-psk_identity fastpkt -psk KEY -tls1_2", False), ("", False)])
def test_openssl_is_let_in_only_as_the_specification_says(site, options, welcome):
    site.collect(tls=True)
    (site.folder / "hello").write_bytes(spec.control(spec.HELLO, 1, 0, time.time_ns(), id=b"ssl"))
    key = site.key.read_text().strip().removeprefix("fastpkt-key-1:")
    with open(site.folder / "hello") as hello:
        site.pair.a.start("openssl", "s_client", "-quiet", "-connect", f"{site.pair.B}:{PORT}",
                          *options.replace("KEY", key).split(), stdin=hello)
    site.collector.wait_for("ssl has connected" if welcome else "turned")
    assert (site.dir / "ssl").exists() == welcome


def test_a_key_is_private_and_never_replaced(site):
    key, other, link = site.key.read_text(), site.folder / "other.key", site.folder / "link"
    assert re.fullmatch(r"fastpkt-key-1:[0-9A-Fa-f]{64}\n", key)
    site.pair.b.run(COLLECT, "--new-key", other, umask=0)
    assert other.stat().st_mode & 0o777 == 0o600 and other.read_text() != key
    link.symlink_to(site.folder / "elsewhere")
    for path in site.key, link:
        assert "never replaced" in site.pair.b.run(COLLECT, "--new-key", path, status=1).err
    assert site.key.read_text() == key and not link.exists()
    site.key.chmod(0o644)
    assert "chmod 600" in site.collect(tls=True).err


def test_a_key_survives_being_copied(site):
    site.collect(tls=True)
    key, copy = site.key.read_text().strip(), site.folder / "copy.key"
    for text in [f"{key}\r\n".encode(), codecs.BOM_UTF8 + key.encode(), key.lower().encode(),
                 f"{key}\r\n".encode("utf-16"), codecs.BOM_UTF16_BE + key.encode("utf-16-be")]:
        copy.write_bytes(text)
        assert site.ship([FRAME], security=("--key-file", copy)).wait().summary["acknowledged"] == 1


def test_a_file_that_holds_no_key_is_refused(site):
    key = site.key.read_text().strip()
    for text in ["", key[:-1], key[:-2], key + "00", key[14:], key[:-1] + "g",
                 key + key[:-1], "x" * 5000]:
        site.key.write_text(text)
        err = site.pair.b.run(*site.command(tls=True), status=1).err
        assert "holds none" in err and "--new-key" in err and key[20:40] not in err
    site.key.unlink()
    assert "No such file" in site.ship([FRAME]).wait(1).err
    assert not site.dir.exists()


@pytest.mark.parametrize("tls, sender_has, says, logs", [
    (True, "other", "has another key", "has another key"),
    (True, "plain", "takes only TLS", "does not use TLS"),
    (False, "tls", "has a key file", "has no key")])
def test_a_wrong_key_or_mode_stores_nothing_and_ends_the_sender(site, tls, sender_has, says, logs):
    site.other = "--key-file", site.folder / "other.key"
    site.pair.b.run(COLLECT, "--new-key", site.other[1])
    site.collect(tls=tls)
    security = getattr(site, sender_has)
    assert says in site.ship([FRAME], security=security).wait(1).err
    assert says in site.send("-i", "a0", security=security).wait(1).err
    assert logs in site.collector.stop().err
    assert list(site.dir.iterdir()) == []


def test_a_server_with_a_certificate_in_place_of_the_key_gets_nothing(site):
    pem = site.folder / "server.pem"
    output_of("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
              f"/CN={site.pair.B}", "-keyout", pem, "-out", pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with socket_in(site.pair.b) as listener, pytest.MonkeyPatch.context() as environment:
        environment.setenv("SSL_CERT_FILE", str(pem))
        listener.bind((site.pair.B, PORT))
        listener.listen()
        sender = site.ship([FRAME], security=site.tls)
        with listener.accept()[0] as connection, pytest.raises(OSError):
            context.wrap_socket(connection, server_side=True)
        assert "shared key" in sender.wait(1).err


def test_an_id_cannot_name_a_path(site):
    site.collect()
    for id in ["..", ".", "../up", "a/b", "/tmp", ".state", "-rf", "a b", "a\nb", "é", "a" * 64]:
        assert site.peer(id).hello() == (spec.REFUSAL, spec.BAD_MESSAGE), id
        assert " id" in site.ship([FRAME], id=id).wait(2).err
    for id in "", "a\0/b":
        assert site.peer(id).hello() == (spec.REFUSAL, spec.BAD_MESSAGE)
    assert list(site.dir.iterdir()) == [] and not (site.folder / "up").exists()
    site.peer("a" * 63).join()


def test_a_live_senders_id_is_refused_and_a_killed_ones_is_free(site):
    site.collect(tls=True)
    first = site.send("-i", "a0", "udp")
    site.collector.wait_for("has connected")
    assert "another live sender has the id 'one'" in site.ship([FRAME]).wait(1).err
    assert site.files() == [] and "disconnected" not in site.collector.err
    first.stop(-signal.SIGKILL, signal.SIGKILL)
    site.ship([FRAME]).wait()
    assert site.merged("one") == [FRAME]


def test_a_silent_holder_and_a_stranger_give_way_and_hold_nobody_up(site):
    site.collect()
    began = time.monotonic()
    mute, dribbling, holder, stuck = site.peer(), site.peer(), site.peer("one"), site.peer("stuck")
    dribbling.send(b"FPKT")
    holder.join()
    stuck.join().send(batch(b"stuck", 1, 0, numbered(0, 10))[:-1])
    site.peer("quick").join().store(numbered(0, 3))
    assert site.numbers("quick") == [0, 1, 2]
    site.ship([FRAME]).wait()
    assert holder.refusal() is None and time.monotonic() - began >= 2.5
    assert "one is disconnected: a new connection has taken its id" in site.collector.err
    dribbling.send(b"\0")
    assert mute.hear() is dribbling.hear() is None and time.monotonic() - began >= 5
    assert site.files("stuck") == []


def test_a_redialling_run_takes_over_at_once_and_its_repeats_are_passed_over(site):
    site.collect("--json")
    site.peer().join().store(numbered(0, 3))
    site.peer().join().store(numbered(0, 5))
    host, = site.collector.stop().summary["hosts"]
    assert (host["packets"], host["duplicated"], host["gaps"]) == (5, 3, 0)
    assert site.numbers("mock") == [0, 1, 2, 3, 4]


def test_each_kind_of_record_means_what_the_specification_says(site):
    site.collect()
    records = [long_record(FRAME, 5 * 10**9, 70000, direction=2), short_record(FRAME, 7),
               short_record(FRAME, -8, 1514, 1), short_record(FRAME, 10**11, 99),
               short_record(FRAME, -10**10)]
    site.peer().join().store(records, name=b"eth7").store(records, flags=spec.COMPRESSED)
    size = str(len(FRAME))
    assert tshark(site.files()[0], "frame.time_epoch", "frame.len", "frame.interface_name",
                  "frame.packet_flags_direction") == 2 * [
        ("5.000000000", "70000", "eth7", "0x00000002"), ("5.000000007", size, "eth7", ""),
        ("4.999999999", "1514", "eth7", "0x00000001"), ("104.999999999", "99", "eth7", ""),
        ("94.999999999", size, "eth7", "")]


def filling(size):
    """Records that make a batch of the id "mock" this large."""
    return [long_record(bytes(262144)), long_record(bytes(size - 46 - 50 - 262144))]


def test_a_broken_sender_is_refused_and_leaves_only_what_was_acknowledged(site):
    site.collect()
    good = batch(b"mock", 1, 1, numbered(1, 2))
    for name, bad in {
        "too large": batch(b"mock", 1, 1, filling(spec.MAX_MESSAGE + 1)),
        "too large inside": batch(b"mock", 1, 1, filling(spec.MAX_MESSAGE + 1), spec.COMPRESSED),
        "bomb": batch(b"mock", 1, 1, [long_record(b""), bytes(10**7)], spec.COMPRESSED,
                      records_size=25, count=1),
        "long packet": batch(b"mock", 1, 1, [long_record(bytes(262145))]),
        "wrong count": batch(b"mock", 1, 1, numbered(1, 2), count=3),
        "checksum": good[:-1] + b"\1", "other id": batch(b"other", 1, 1, numbered(1, 1)),
        "hello again": spec.control(spec.HELLO, id=b"mock"), "noise": b"GET / HTTP/1.1\r\n\r\n",
    }.items():
        peer = site.peer().join().store(numbered(0, 1))
        peer.send(bad)
        assert peer.refusal() == spec.BAD_MESSAGE, name
    assert site.numbers("mock") == [0] and os.listdir(site.dir) == ["mock"]
    site.peer(run=2).join().store(filling(spec.MAX_MESSAGE)).store(filling(spec.MAX_MESSAGE),
                                                                   flags=spec.COMPRESSED)
    assert len(site.merged("mock")) == 5


def test_before_the_hello_only_a_small_message_of_this_version_is_heard(site):
    site.collect()
    assert site.peer().hello(version=2) == (spec.REFUSAL, spec.VERSION)
    for size in 121, spec.MAX_MESSAGE + 1:
        assert site.peer().hello(size=size) == (spec.REFUSAL, spec.BAD_MESSAGE)
    peer = site.peer()
    peer.send(batch(b"mock", 1, 0, [long_record(b"x")]))
    assert peer.refusal() == spec.BAD_MESSAGE and os.listdir(site.dir) == []


@pytest.mark.slow
def test_beyond_1024_connections_strangers_give_way_and_senders_do_not(site):
    resource.setrlimit(resource.RLIMIT_NOFILE, 2 * resource.getrlimit(resource.RLIMIT_NOFILE)[1:])
    # In memory, so that a thousand hosts' first syncs take less than their silence may.
    site.dir.mkdir()
    site.pair.b.run("mount", "-t", "tmpfs", "tmpfs", site.dir)
    site.collect()
    senders = []
    for number in range(1024):
        if number == 1023:
            stranger = site.peer()
        senders.append(site.peer(f"host{number}"))
        assert senders[-1].hello() == (spec.WELCOME, spec.ALL_CODECS)
        for sender in senders if number % 128 == 127 else []:
            sender.heartbeat()
    assert stranger.hear() is None and site.peer().hear() is None
    site.collector.wait_for("turned")
    senders[0].store(numbered(0, 1))
    assert "disconnected" not in site.collector.err


def test_files_rotate_by_size_in_order_and_each_is_given_to_the_hook(site):
    hook = site.folder / "hook"
    hook.write_text(f'#!/bin/sh\necho "$1" $(wc -c < "$1") >> {site.folder}/hooked\n')
    hook.chmod(0o755)
    site.collect("-C", "20kB", "-z", hook)
    site.peer().join().store(numbered(0, 210))
    site.collector.stop()
    sizes = [path.stat().st_size for path in site.files()]
    assert len(sizes) == 11 and all(20000 <= size < 21100 for size in sizes[:-1])
    assert site.numbers("mock") == list(range(210))
    assert sorted((site.folder / "hooked").read_text().splitlines()) == \
        [f"{path} {size}" for path, size in zip(site.files(), sizes)]


def test_a_file_is_closed_in_time_on_an_idle_link(site):
    site.collect("-G", "300ms", "-z", "/usr/bin/gzip")
    peer = site.peer().join().store(numbered(0, 1))
    wait_until(lambda: peer.heartbeat() or not site.files(), "the hook")
    peer.store(numbered(1, 1))
    assert "disconnected" not in site.collector.stop().err
    assert len(list(site.dir.glob("mock/*.pcapng.gz"))) == 2


def test_max_disk_deletes_each_hosts_oldest_of_any_run_and_nothing_else(site):
    for id in ["z", "a", "m"]:
        site.collect("--max-disk", "400kB")
        peer = site.peer(id).join().store(numbered(0, 250))
        (site.dir / id / "notes.txt").write_text("mine")
        assert sum(path.stat().st_size for path in site.files()) <= 400000
        site.collector.stop()
        assert peer.refusal() is None
    assert len(list(site.dir.glob("*/notes.txt"))) == 3
    for id in ["z", "a", "m"]:
        kept = site.numbers(id)
        assert 80 < len(kept) < 180 and kept == list(range(250 - len(kept), 250))


@pytest.mark.parametrize("options", [(), ("--compress",)], ids=["plain", "compressed"])
def test_captures_arrive_with_their_bytes_times_and_lengths(site, options):
    own = site.folder / "own.pcap"
    write_pcap(own, [FRAME.ljust(size, b"\xa5") for size in (64, 16383, 16384, 65536, 262144)])
    paths = [own, *sorted(CAPTURES.glob("*.pcap*"))]
    site.collect(tls=True)
    for path in paths:
        site.send("-r", path, *options).wait()
    rows = []
    for files in paths, site.files():
        output_of("mergecap", "-a", "-I", "none", "-w", site.folder / "all.pcapng", *files)
        rows.append([(*row[:4], float(row[4] or 0) and row[4]) for row in tshark(
            site.folder / "all.pcapng", "frame.md5_hash", "frame.cap_len", "frame.len",
            "frame.encap_type", "frame.time_epoch") if row[3]])
    assert rows[0] == rows[1] and len(rows[0]) >= 5


@pytest.mark.parametrize("size, count", [(64, 50000), (1518, 5000)])
def test_a_record_costs_at_most_8_bytes(site, size, count):
    site.collect(tls=True)
    summary = site.ship([FRAME.ljust(size, b"\0")] * count).wait().summary
    assert summary["acknowledged"] == count
    assert 5 < summary["stream_bytes"] / count - size <= 8
    assert summary["stream_bytes"] < site.pair.b.link("b0")["stats64"]["rx"]["bytes"]


def read_metrics(path):
    samples, described = {}, set()
    for line in path.read_text().splitlines():
        if about := re.fullmatch(r"# (HELP|TYPE) fastpkt_collect_(\w+) (.+)", line):
            described.add((about[1], about[2]))
            assert about[1] == "HELP" or about[3] == ("counter" if "_total" in line else "gauge")
            continue
        if '{file="' in line:
            continue
        name, id, value = re.fullmatch(r'fastpkt_collect_(\w+)\{id="(.+)"\} (\S+)', line).groups()
        assert {("HELP", name), ("TYPE", name)} <= described and (name, id) not in samples
        samples[name, id] = float(value)
    return samples


def test_gaps_lag_and_clock_offset_are_in_the_metrics_and_the_summary(site):
    path = site.folder / "collect.prom"
    site.collect("--json", "--metrics", path)
    assert read_metrics(path) == {}
    peer = site.peer(clock_offset=-49).join().store(numbered(0, 3))
    peer.packets += 4
    peer.store(numbered(7, 1)).heartbeat(backlog=12, lag=2500 * 10**6)
    wait_until(lambda: read_metrics(path).get(("backlog_packets", "mock")), "the metrics")
    assert {name: value for (name, _), value in read_metrics(path).items()
            if not re.search("disk|oldest|deleted", name)} == {
        "elsewhere_packets_total": 0, "unfinished": 1,
        "packets_total": 4, "bytes_total": 4000, "gaps_total": 1, "missing_packets_total": 4,
        "duplicated_packets_total": 0, "connected": 1, "storage_failed": 0, "backlog_packets": 12,
        "lag_seconds": 2.5, "clock_offset_seconds": pytest.approx(-49, abs=1),
        "last_heard_timestamp_seconds": pytest.approx(time.time(), abs=30)}
    host, = site.collector.stop().summary["hosts"]
    assert (host["state"], host["missing"], round(host["clock_offset_seconds"])) == ("away", 4, -49)
    assert re.search(r"clock of mock is off by -4\d\.\d s", site.collector.err)
    assert read_metrics(path)["connected", "mock"] == 0
    assert list(site.folder.glob("*.prom*")) == [path]


def test_a_clock_that_jumps_is_told_of_once_and_a_long_queue_is_not_taken_for_one(site):
    site.collect("--json")
    jumping, queued = site.peer("jumping").join(), site.peer("queued").join()
    jumping.clock_offset, queued.clock_offset = 20, -20
    for _ in range(40):
        jumping.heartbeat()
        queued.heartbeat(backlog=1000, lag=20 * 10**9)
    jumping.store([])
    queued.store([])
    hosts = site.collector.stop().summary["hosts"]
    assert [round(host["clock_offset_seconds"]) for host in hosts] == [20, 0]
    assert re.findall(r"clock of (\w+)", site.collector.err) == ["jumping"]


def test_a_pause_on_either_side_is_not_taken_for_a_wrong_clock(site):
    path = site.folder / "collect.prom"
    site.collect("--json", "--metrics", path)
    steady = site.peer("steady").join()
    site.collector.popen.send_signal(signal.SIGSTOP)
    steady.heartbeat()
    unread, wrong, late = site.peer("unread"), site.peer("wrong", clock_offset=5), site.peer("late")
    hellos = [spec.control(spec.HELLO, 1, time_ns=peer.now(), id=peer.id)
              for peer in (unread, wrong, late)]
    unread.send(hellos[0])
    wrong.send(hellos[1])
    time.sleep(1.5)
    late.send(hellos[2])
    site.collector.popen.send_signal(signal.SIGCONT)
    for peer in unread, wrong, late:
        assert peer.hear() == (spec.WELCOME, spec.ALL_CODECS)
    steady.store([])
    offsets = {host["id"]: host["clock_offset_seconds"]
               for host in site.collector.stop().summary["hosts"]}
    assert offsets == {"steady": pytest.approx(0, abs=0.5), "unread": pytest.approx(0, abs=0.5),
                       "wrong": pytest.approx(5, abs=0.5), "late": None}
    assert re.findall(r"clock of (\w+)", site.collector.err) == ["wrong"]
    assert {id for name, id in read_metrics(path) if "clock" in name} == set(offsets) - {"late"}


def read_screen(screen):
    assert select.select([screen], [], [], PATIENCE)[0]
    return os.read(screen, 65536).decode()


def test_the_live_table_fits_a_terminal(site):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 8, 80, 0, 0))
    site.collect(stdout=terminal, env=os.environ | {"TERM": "xterm"})
    for id in ["a", "a-host-with-a-long-name.example.org", "c", "d", "e"]:
        site.peer(id, clock_offset=-3600).join().store(numbered(0, 2))
    shown = ""
    while shown.count("and 2 more") < 2:
        shown += read_screen(screen)
    assert "\x1b[6A" in shown
    table = re.sub(r"\x1b\[[?\d]*\w", "", shown.split("\x1b[6A")[-1]).strip().splitlines()[:4]
    assert re.fullmatch(r"a +connected +0 pps +2 +0\.0 s +0 +0 +-3600 s", table[1])
    assert len(set(map(len, table))) == 1 and len(table[0]) < 80
    site.collector.stop()
    while "a-host-with-a-long-name.example.org" not in shown:
        shown += read_screen(screen)
    os.close(screen)
    os.close(terminal)


def test_output_that_nobody_reads_keeps_no_sender_out(site):
    reader, writer = os.pipe()
    size = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.write(writer, bytes(size))
    tasks = Path(f"/proc/{site.collect(stdout=writer).pid}/task")
    wait_until(lambda: any("pipe_write" in wchan.read_text() for wchan in tasks.glob("*/wchan")),
               "a stuck write")
    site.peer().join().store(numbered(0, 1))
    os.read(reader, size)
    assert re.search(rb"s +\d of \d hosts .* gaps 0  disk .*\n", os.read(reader, size))
    site.collector.stop()
    os.close(reader)
    os.close(writer)


def test_by_default_only_this_host_can_connect(site):
    collector = site.pair.b.start(COLLECT, "--json", "--insecure", "--dir", site.dir)
    assert collector.wait_for('"ready"').ready["listen"] == f"127.0.0.1:{PORT}"
    knock(site.pair.a, site.pair.B, PORT)
    site.ship([FRAME], host=site.pair.b, to="127.0.0.1", security=site.plain).wait()
    assert collector.stop(0, signal.SIGTERM).summary["hosts"][0]["state"] == "finished"


def test_bad_options_name_cause_and_remedy(site):
    for options, status, words in [
        ("--dir d", 2, "--key-file"), ("--insecure", 2, "--dir"),
        ("--dir d --insecure --key-file k", 2, "either"), ("--new-key k --dir d", 2, "alone"),
        ("--new-key k -C 5", 2, "alone"), ("--new-key no/k", 1, "can be written"),
        *((f"--insecure --dir d {more}", *rest) for more, *rest in [
            ("--listen 7461", 2, "HOST:PORT"), ("--listen :65536", 2, "HOST:PORT"),
            ("--listen ::1:7461", 2, "HOST:PORT"), ("--listen []:7461", 2, "HOST:PORT"),
            (f"--listen {site.pair.A}:7461", 1, "an address of this host"),
            ("-C 10 --max-disk 1M", 2, "file size"), ("-G soon", 2, "soon"), ("word", 2, "word"),
            ("-z ./missing", 1, "missing"), ("--metrics no/m", 1, "--metrics"),
            ("--metrics .", 1, "--metrics")]),
        ("--insecure --dir no/d", 1, "no/d"), ("--insecure --dir site.key", 1, "site.key"),
    ]:
        ended = site.pair.b.run("env", "-C", site.folder, COLLECT, *options.split(), status=status)
        assert words in ended.err, options


def test_a_directory_and_a_port_have_one_collector(site):
    site.collect()
    assert "another" in site.pair.b.run(*site.command(port=1), status=1).err
    assert "in use" in site.pair.b.run(*site.command(dir=site.folder / "d"), status=1).err
    site.peer().join().store(numbered(0, 1))


def test_a_state_that_cannot_be_read_stops_the_start_and_is_left_alone(site):
    site.collect()
    site.peer().join().store(numbered(0, 2))
    site.collector.stop()
    path = site.dir / "mock/.state"
    state = path.read_bytes()
    slot = max(state[:4096], state[4096:], key=lambda slot: struct.unpack_from("<Q", slot, 16))
    assert struct.unpack_from("<4Q", slot, 56) == (2, 2000, 0, 0)
    later = struct.pack("<Q", 2) + slot[16:]
    for data, words in [(b"", "damaged"), (state.replace(b"\1", b"\3"), "damaged"),
                        (slot + b"FPKS" + struct.pack("<I", spec.crc32c(later)) + later, "later")]:
        path.write_bytes(data)
        assert words in site.pair.b.run(*site.command(), status=1).err
        assert path.read_bytes() == data and site.numbers("mock") == [0, 1]
    path.unlink()
    site.collect()
    site.peer(run=2).join().store(numbered(2, 1))
    assert site.numbers("mock") == [0, 1, 2]
