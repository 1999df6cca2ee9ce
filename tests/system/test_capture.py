"""fastpkt-capture on a live link: each backend, the filter, and the daemon's life."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from frames import ethernet, ipv4, ipv6, stamped, udp
from lab import CAPTURE, wait_until
from wire import inject, read_pcap, write_pcap

BACKENDS = pytest.mark.parametrize("backend", ["packet", "pcap", "xdp"])
DNS, TCP = udp(bytes(20), 53), bytes.fromhex("0050005000000000000000005000000000000000")
MIXED = [build(transport, protocol=protocol, tags=tags)
         for build in [ipv4, ipv6] for transport, protocol in [(DNS, 17), (TCP, 6)]
         for tags in [[], [0x8100], [0x88a8, 0x8100]]] + [
    ipv6(TCP, protocol=6, extensions=[0]), ipv4(DNS, fragment=5), ipv4(udp(bytes(1400), 53)),
    # A priority tag: VLAN 0.
    ipv4(DNS, tags=[0x8100]).replace(b"\x81\0\0\x64", b"\x81\0\0\0"), ethernet(0x88b5, b"other")]


def start(host, *options, interface="b0", **popen):
    return host.start(CAPTURE, "-i", interface, *options, **popen).wait_for("listening on")


def record(pair, *options, **keywords):
    pair.know_neighbours()
    return start(pair.b, "--json", "-w", pair.folder / "out.pcap", *options, **keywords)


def recorded(pair):
    return read_pcap(pair.folder / "out.pcap")


def tshark(path, *fields):
    command = ["tshark", "-n", "-r", path, "-T", "fields", *(f"-e{field}" for field in fields)]
    out = subprocess.run(command, check=True, text=True, capture_output=True).stdout
    return [tuple(line.split("\t")) for line in out.splitlines()]


def closing_counts(process):
    return [int(re.search(rf"^(\d+) packets? {what}$", process.err, re.MULTILINE)[1])
            for what in ["captured", "received by filter", "dropped by kernel"]]


@BACKENDS
def test_frames_come_out_as_they_went_in_each_with_its_own_time(pair, backend):
    capture = record(pair, "--backend", backend, "--take-all", "-Q", "in")
    began = time.time()
    inject(pair, MIXED)
    summary = capture.stop().summary
    assert recorded(pair) == MIXED
    assert summary["captured"] == summary["written"] == len(MIXED)
    assert closing_counts(capture) == [len(MIXED), len(MIXED), 0]
    assert "listening on b0, link-type EN10MB (Ethernet), snapshot length 262144 bytes" \
        in capture.err
    times = [row[0] for row in tshark(pair.folder / "out.pcap", "frame.time_epoch")]
    assert times == sorted(set(times)) and began < float(times[0]) < time.time()


@BACKENDS
@pytest.mark.parametrize("expression", [
    "tcp", "tcp or (vlan and tcp)", "(vlan and tcp) or tcp", "vlan and vlan and udp port 53",
    "not vlan 100 and len > 64", "port 53"])
def test_a_filter_means_on_each_backend_what_it_does_for_a_file(pair, backend, expression):
    everything, chosen = pair.folder / "all.pcap", pair.folder / "chosen.pcap"
    capture = record(pair, "--backend", backend, "-Q", "in", *expression.split())
    inject(pair, MIXED)
    capture.stop()
    write_pcap(everything, MIXED)
    subprocess.run(["tcpdump", "-Z", "root", "-r", everything, "-w", chosen, expression],
                   check=True, capture_output=True)
    expected = read_pcap(chosen)
    assert 0 < len(expected) < len(MIXED)
    assert recorded(pair) == expected
    assert closing_counts(capture) == [len(expected), len(expected), 0]
    pair.b.run(CAPTURE, "-r", everything, "-w", pair.folder / "out.pcap", expression)
    assert recorded(pair) == expected


@BACKENDS
def test_a_short_snapshot_does_not_change_the_filter(pair, backend):
    capture = record(pair, "--backend", backend, "-s", 20, "-Q", "in", "vlan and udp port 53")
    inject(pair, MIXED)
    capture.stop()
    assert tshark(pair.folder / "out.pcap", "frame.cap_len", "frame.len", "vlan.id") == [
        ("20", "66", "100"), ("20", "86", "100"), ("20", "66", "0")]


@pytest.mark.parametrize("backend", ["packet", "pcap"])
@pytest.mark.parametrize("direction, types", [("inout", "80"), ("in", "8"), ("out", "0")])
def test_both_directions_are_seen_and_the_host_loses_nothing(pair, backend, direction, types):
    capture = record(pair, "--backend", backend, "-Q", direction, "icmp")
    assert " 2 received" in pair.a.run("ping", "-c", 2, "-i", 0.01, pair.B).out
    capture.stop()
    assert "".join(row[0] for row in tshark(pair.folder / "out.pcap", "icmp.type")) == types * 2


def test_xdp_takes_what_matches_says_so_and_leaves_the_rest(pair):
    capture = record(pair, "--backend", "xdp", "icmp and len > 200")
    assert "matching packets that come in on b0 are taken from this host" in capture.err
    pair.a.run("ping", "-c", 1, pair.B)
    pair.a.run("ping", "-c", 1, "-W", 0.3, "-s", 300, pair.B, status=1)
    assert capture.stop().summary["captured"] == 1
    wait_until(lambda: "xdp" not in pair.b.link("b0"), "the program to go")


def test_xdp_without_a_filter_spares_an_interface_that_has_an_address(pair):
    error = pair.b.run(CAPTURE, "-i", "b0", "--backend", "xdp", status=1).err
    assert "b0 has an address" in error and "--take-all" in error
    pair.b.ip("addr flush dev b0")
    assert "all packets" in start(pair.b, "--backend", "xdp").stop().err
    pair.b.ip("link add br0 type bridge")
    pair.b.ip("link set b0 master br0")
    assert "on top of it" in pair.b.run(CAPTURE, "-i", "b0", "--backend", "xdp", status=1).err


@pytest.mark.parametrize("backend", ["packet", "pcap"])
def test_any_has_every_interface_once_and_keeps_tags(pair, backend):
    capture = record(pair, "--backend", backend, interface="any")
    inject(pair, [ipv4(TCP, protocol=6, tags=[0x8100])])
    pair.b.run("ping", "-c", 1, "127.0.0.1")
    capture.stop()
    assert "link-type LINUX_SLL" in capture.err
    assert tshark(pair.folder / "out.pcap", "vlan.id", "ip.dst", "icmp.type") == [
        ("100", pair.B, ""), ("", "127.0.0.1", "8"), ("", "127.0.0.1", "0")]


@pytest.mark.parametrize("backend", ["packet", "pcap"])
def test_a_filter_on_any_finds_what_tcpdump_finds(pair, backend):
    theirs = pair.folder / "theirs.pcap"
    capture = record(pair, "--backend", backend, "udp port 53", interface="any")
    tcpdump = pair.b.start("tcpdump", "-Z", "root", "-i", "any", "--immediate-mode", "-c", 6, "-w",
                           theirs, "udp port 53").wait_for("listening on")
    inject(pair, [frame for frame in MIXED if frame[12:14] != b"\x88\xa8"])
    assert closing_counts(capture.stop()) == [6, 6, 0]
    tcpdump.wait()
    fields = "ip.len", "ipv6.plen", "udp.dstport"
    assert tshark(pair.folder / "out.pcap", *fields) == tshark(theirs, *fields)
    again = pair.b.run(CAPTURE, "--json", "-r", pair.folder / "out.pcap", "udp port 53")
    assert again.summary["captured"] == 6


@pytest.mark.parametrize("host", ["a", "b"])
def test_vlan_works_on_any_in_both_directions(pair, host):
    pair.know_neighbours()
    capture = start(getattr(pair, host), "-w", pair.folder / "out.pcap",
                    "udp port 53 and vlan 100 or (vlan and udp port 53)", interface="any")
    (pair.folder / "frames").write_text("\n".join(frame.hex() for frame in MIXED))
    pair.a.run("/usr/bin/python3", "-c",
               "import socket, sys; s = socket.socket(socket.AF_PACKET, socket.SOCK_RAW);"
               "s.bind(('a0', 0)); [s.send(bytes.fromhex(line)) for line in open(sys.argv[1])]",
               pair.folder / "frames")
    capture.stop()
    assert tshark(pair.folder / "out.pcap", "ieee8021ad.id", "vlan.id", "udp.dstport") == [
        ("", "100", "53"), ("100", "100", "53")] * 2


@BACKENDS
def test_a_list_of_hundreds_of_ports_works(pair, backend):
    listed = range(1000, 4000, 5)
    capture = record(pair, "--backend", backend, "dst port " + " or ".join(map(str, listed)))
    frames = {port: ipv4(udp(bytes(20), port)) for port in range(990, 4010, 13)}
    inject(pair, list(frames.values()))
    capture.stop()
    assert recorded(pair) == [frame for port, frame in frames.items() if port in listed]


def test_a_frame_above_64_kib_is_whole(pair):
    pair.b.ip("link set lo mtu 200000")
    capture = record(pair, interface="lo")
    pair.b.run("/usr/bin/python3", "-c",
               "import socket; s = socket.socket(socket.AF_PACKET, socket.SOCK_RAW);"
               "s.sendto(bytes(range(250)) * 700, ('lo', 0x88b5))")
    capture.stop()
    assert recorded(pair) == [bytes(range(250)) * 700]


@pytest.mark.parametrize("backend", ["packet", "xdp"])
def test_threads_share_the_packets_and_keep_each_flow_in_order(lab, backend):
    pair = lab(queues=3)
    out = pair.folder / "out.pcapng"
    capture = start(pair.b, "--json", "--backend", backend, "--threads", 2, "-w", out, "udp")
    assert len(os.listdir(f"/proc/{capture.wait_for('interval').pid}/task")) == 2
    pair.client("-n", 6000, "-q", 3, "--src", "198.18.0.0/28", "--verify")
    assert capture.stop().summary["written"] == 6000
    flows = {}
    for source, queue, data in tshark(out, "ip.src", "frame.interface_queue", "udp.payload"):
        payload = bytes.fromhex(data)
        flows.setdefault((source, payload[:4], queue), []).append(
            int.from_bytes(payload[4:10], "little"))
    assert len({queue for _, _, queue in flows}) == (2 if backend == "packet" else 3)
    assert len(flows) == 16 * 3 and all(flow == sorted(set(flow)) for flow in flows.values())


@BACKENDS
@pytest.mark.slow
def test_a_full_ring_is_counted_and_what_it_holds_is_drained(pair, backend):
    out = pair.folder / "out.pcapng"
    capture = start(pair.b, "--json", "--backend", backend, "-B", 1024, "-w", out, "udp")
    capture.popen.send_signal(signal.SIGSTOP)
    os.waitpid(capture.pid, os.WUNTRACED)
    pair.client("-n", 30_000)
    capture.popen.send_signal(signal.SIGINT)
    summary = capture.stop(number=signal.SIGCONT).summary
    dropped = summary["drops"]["ring"]
    assert dropped > 0 and summary["written"] == 30_000 - dropped > 0
    assert closing_counts(capture) == [30_000 - dropped, 30_000, dropped]
    assert len(tshark(out, "frame.len")) == summary["written"]
    as_file = ["tshark", "-X", "read_format:MIME Files Format", "-V", "-r", out]
    statistics = subprocess.run(as_file, check=True, text=True, capture_output=True).stdout
    assert re.search(rf"Dropped Packets by OS: {dropped}\b", statistics)


def test_the_drain_outlasts_a_slow_reader_and_runs_of_refused_packets(pair):
    capture = start(pair.b, "--threads", 4, "-U", "-w", "-", "udp port 53", interface="any",
                    stdout=subprocess.PIPE)
    capture.popen.send_signal(signal.SIGSTOP)
    os.waitpid(capture.pid, os.WUNTRACED)
    for port, count in [(53, 500), (54, 5000), (53, 500)]:
        pair.client("-n", count, "-p", port, "-s", 500)
    capture.popen.send_signal(signal.SIGINT)
    capture.popen.send_signal(signal.SIGCONT)
    for _ in range(5):
        os.read(capture.popen.stdout.fileno(), 4096)
        time.sleep(0.5)
    capture.popen.stdout.read()
    assert closing_counts(capture.wait()) == [1000, 1000, 0]


def test_packets_that_a_failed_write_leaves_in_the_ring_are_reported(pair):
    capture = start(pair.b, "-U", "-w", "-", "udp", stdout=subprocess.PIPE)
    capture.popen.stdout.close()
    capture.popen.send_signal(signal.SIGSTOP)
    os.waitpid(capture.pid, os.WUNTRACED)
    pair.client("-n", 1000)
    captured, received, _ = closing_counts(capture.stop(number=signal.SIGCONT))
    assert received == 1000 and f"{1000 - captured} packets left unread" in capture.err


def test_one_signal_ends_the_wait_for_a_fifo(pair):
    os.mkfifo(pair.folder / "fifo")
    waiting = pair.b.start(CAPTURE, "-r", pair.folder / "fifo")
    wait_until(lambda: re.search("partner|fifo", Path(f"/proc/{waiting.pid}/wchan").read_text()),
               "the wait to begin")
    waiting.stop(1, signal.SIGTERM)


@BACKENDS
def test_it_ends_at_its_count(pair, backend):
    capture = record(pair, "--backend", backend, "-c", 7, "udp")
    inject(pair, [stamped(i) for i in range(20)])
    capture.wait()
    assert recorded(pair) == [stamped(i) for i in range(7)]


def test_it_ends_at_its_duration_on_an_idle_link(pair):
    summary = record(pair, "--duration", "300ms").wait().summary
    assert summary["seconds"] >= 0.3 and summary["captured"] == 0 and recorded(pair) == []


@BACKENDS
def test_it_survives_the_link_going_down(pair, backend):
    capture = record(pair, "--backend", backend, "udp")
    inject(pair, [stamped(0)])
    pair.b.ip("link set b0 down")
    capture.wait_for("the link of b0 is down")
    pair.b.ip("link set b0 up")
    capture.wait_for("the link of b0 is up")
    inject(pair, [stamped(1)])
    assert capture.stop().summary["link_gaps"] == 1
    assert recorded(pair) == [stamped(0), stamped(1)]


@BACKENDS
def test_a_removed_interface_ends_it_with_what_it_had(pair, backend):
    capture = record(pair, "--backend", backend, "udp")
    inject(pair, [stamped(0)])
    time.sleep(0.3)
    pair.a.ip("link del a0")
    assert "once it is back" in capture.wait(1, timeout=5).err
    assert capture.summary["written"] == 1 and recorded(pair) == [stamped(0)]


@BACKENDS
@pytest.mark.parametrize("options, promiscuity", [([], 1), (["-p"], 0)])
def test_promiscuous_mode_goes_with_the_process(pair, backend, options, promiscuity):
    capture = start(pair.b, "--backend", backend, *options, "udp")
    assert pair.b.link("b0")["promiscuity"] == promiscuity
    capture.stop(-signal.SIGKILL, signal.SIGKILL)
    wait_until(lambda: not pair.b.link("b0")["promiscuity"], "the mode to end")


def test_signals_are_tcpdumps(pair):
    capture = record(pair, "udp")
    inject(pair, [stamped(0)])
    capture.wait_for('"captured":1')
    capture.popen.send_signal(signal.SIGUSR1)
    capture.wait_for("fastpkt-capture: 1 packet captured, 1 packet received by filter, 0 packets")
    capture.popen.send_signal(signal.SIGUSR2)
    wait_until(lambda: recorded(pair) == [stamped(0)], "the flush")
    assert closing_counts(capture.stop(number=signal.SIGHUP)) == [1, 1, 0]

    held = pair.b.start("nohup", CAPTURE, "-i", "b0").wait_for("listening on")
    held.popen.send_signal(signal.SIGHUP)
    held.popen.send_signal(signal.SIGUSR1)
    assert held.wait_for("dropped by kernel").status is None
    held.stop(number=signal.SIGTERM)


def test_lines_come_while_it_runs_and_a_closed_pipe_ends_it(pair):
    capture = start(pair.b, "-nn", "udp", stdout=subprocess.PIPE)
    inject(pair, [stamped(0)])
    assert pair.A.encode() in capture.popen.stdout.readline()
    capture.popen.stdout.close()
    inject(pair, [stamped(1)])
    assert closing_counts(capture.wait())[0] == 2


def test_a_live_pipe_is_read_as_it_comes(pair):
    writer = start(pair.b, "-U", "-w", "-", "udp", stdout=subprocess.PIPE)
    reader = pair.b.start(CAPTURE, "-r", "-", "--json", stdin=writer.popen.stdout)
    inject(pair, [stamped(0)])
    assert reader.wait_for('"packet"').stop().summary["captured"] == 1


def test_a_slow_reader_gets_everything_and_a_stalled_one_can_be_left(pair):
    write_pcap(pair.folder / "in.pcap", [stamped(0, length=1400)] * 2000)
    command = [CAPTURE, "-r", pair.folder / "in.pcap", "-w", "-"]
    slow, stalled = (pair.b.start(*command, stdout=subprocess.PIPE) for _ in range(2))
    time.sleep(0.5)
    assert len(slow.popen.stdout.read()) == (pair.folder / "in.pcap").stat().st_size
    slow.wait()
    stalled.wait_for("reading from")
    wait_until(lambda: stalled.popen.send_signal(signal.SIGINT) or stalled.status is not None,
               "it to give up")
    assert "has stalled" in stalled.wait(1).err


def identity(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return [re.search(rf"^{name}:\s+(\w+)", status, re.MULTILINE)[1].lstrip("0")
            for name in ["Uid", "CapPrm", "NoNewPrivs"]]


@BACKENDS
def test_it_becomes_the_folders_owner_and_keeps_capturing(pair, backend):
    os.chown(pair.folder, 64004, 64004)
    capture = record(pair, "--backend", backend, "udp")
    assert identity(capture) == ["64004", "", "1"]
    inject(pair, [stamped(0)])
    assert capture.stop().summary["written"] == 1
    assert (pair.folder / "out.pcap").stat().st_uid == 64004


def test_who_else_it_becomes(pair):
    assert identity(start(pair.b)) == ["65534", "", "1"]
    assert identity(start(pair.b, "-Z", "daemon")) == ["1", "", "1"]
    assert identity(record(pair)) == ["", "", "1"]
    owned, shared = pair.folder / "owned", pair.folder / "shared"
    for folder, owner, mode in [(owned, 64005, 0o750), (shared, 0, 0o1777)]:
        folder.mkdir()
        os.chown(folder, owner, owner)
        folder.chmod(mode)
    pair.folder.chmod(0o755)
    assert identity(start(pair.b, "-G", 60, "-w", owned / "%F/%H%M%S"))[0] == "64005"
    by_sudo = os.environ | {"SUDO_USER": "daemon"}
    assert identity(start(pair.b, "-w", shared / "f", env=by_sudo))[0] == "1"
    assert identity(start(pair.b, "-Z", "root"))[1] != ""
    error = pair.b.run(CAPTURE, "-i", "b0", "-Z", "daemon", "-C", 1, "-w", pair.folder / "f",
                       status=1).err
    assert "-Z root" in error


def test_interfaces_are_listed_and_chosen_as_tcpdump_does(pair):
    assert pair.b.run(CAPTURE, "-D").out == \
        "1.lo [Up, Running, Loopback]\n2.b0 [Up, Running, Connected]\n" \
        "3.any (Pseudo-device that captures on all interfaces) [Up, Running]\n"
    assert "listening on lo" in start(pair.b, interface="1").err
    assert "listening on b0" in pair.b.start(CAPTURE).wait_for("listening on").err


def test_a_filter_file_may_have_comments_crlf_and_a_byte_order_mark(pair):
    (pair.folder / "filter").write_bytes(b"\xef\xbb\xbf# DNS\r\nudp and # only\r\n port 53\r\n")
    capture = record(pair, "-F", pair.folder / "filter", "-Q", "in")
    inject(pair, MIXED)
    assert capture.stop().summary["captured"] == 3


@pytest.mark.parametrize("arguments, status, parts", [
    ("-i nope0", 1, ["'nope0'", "ip -br link"]),
    ("-i 9", 1, ["number 9", "-D"]),
    ("-i b0 -r x", 2, ["either"]),
    ("-i b0 udp prot 53", 2, ["udp prot 53"]),
    ("-i b0 inbound and outbound", 2, ["rejects all"]),
    ("-i b0 -F /nowhere", 1, ["'/nowhere'", "No such file"]),
    ("-i b0 -F /dev/zero", 2, ["over 1 MiB"]),
    ("-i b0 -F /etc/passwd udp", 2, ["give one"]),
    ("-i b0 -s 300000", 2, ["300000", "262144"]),
    ("-i b0 -B 3G", 2, ["too large"]),
    ("-i b0 -C 1,5 -w x", 2, ["'1,5'", "1.5GB"]),
    ("-i b0 -C 1", 2, ["add -w"]),
    ("-i b0 -w -", 2, ["standard output"]),
    ("-i b0 -w x --reassemble", 2, ["for printing"]),
    ("-i b0 -Z no-such-user", 2, ["'no-such-user'"]),
    ("-i b0 --backend pcap --threads 2", 2, ["one thread"]),
    ("-i any --backend xdp udp", 2, ["packet backend"]),
    ("-i b0 --backend xdp -Q out udp", 2, ["packet backend"]),
    ("-r x --threads 2", 2, ["one thread"]),
])
def test_it_refuses(pair, arguments, status, parts):
    process = pair.b.run(CAPTURE, "--json", *arguments.split(), status=status)
    assert [part for part in parts if part not in process.err] == []
    assert [line["type"] for line in process.lines] == ["error"]


@BACKENDS
def test_a_down_interface_and_a_missing_privilege_are_named(pair, backend):
    command = [CAPTURE, "-i", "b0", "--backend", backend, "udp"]
    without = ["setpriv", "--bounding-set", "-all", "--inh-caps", "-all"]
    assert "CAP_NET_RAW" in pair.b.run(*without, *command, status=1).err
    pair.b.ip("link set b0 down")
    assert "ip link set b0 up" in pair.b.run(*command, status=1).err
