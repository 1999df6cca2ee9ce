"""The options that fastpkt-capture shares with tcpdump, beyond their everyday use."""
import fcntl
import os
import re
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from frames import icmp, ipv4, packet_of, udp
from lab import CAPTURE, wait_until
from stream_peer import socket_in
from test_capture import start
from wire import read_pcap, write_pcap

TCPDUMP = "tcpdump", "-Z", "root"
UDP, TAGGED, ICMP = ipv4(udp(b"u")), ipv4(udp(b"t"), tags=[0x8100]), ipv4(icmp(b"i", 0), protocol=1)
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454ca, 1, 0x1000


@pytest.fixture
def run(tmp_path):
    write_pcap(tmp_path / "in.pcap", [UDP, ICMP, UDP, UDP])
    (tmp_path / "list").write_text("in.pcap\nin.pcap\n")

    def run(arguments, status=0, program=(CAPTURE,)):
        words = arguments.split() if isinstance(arguments, str) else arguments
        done = subprocess.run([*program, *words], cwd=tmp_path, text=True, capture_output=True)
        assert done.returncode == status, done.stderr
        return done
    return run


def test_count_is_a_limit_with_a_number_and_a_total_without(run):
    for arguments, total in [("--count", "4 packets"), ("--count icmp", "1 packet"),
                             ("udp --count", "3 packets"), ("--count -c 2 udp", "2 packets"),
                             (["--count", "1 = ip[9]"], "1 packet")]:
        words = arguments.split() if isinstance(arguments, str) else arguments
        assert run(["-r", "in.pcap", *words]).stdout == total + "\n"
    for limit in "--count 2 udp", "--count=2 udp", "udp --count 2", "-c2 udp":
        assert run(f"-r in.pcap {limit}").stdout.count("UDP") == 2
    assert run("-r in.pcap --count 1k").stdout.count("\n") == 4
    for bad in "--count 5x", "--count 0", "-c udp", "-c":
        assert "--count" in run(f"-r in.pcap {bad}", 2).stderr


def test_v_is_the_version_alone_and_a_list_with_a_file(run):
    for arguments in "-V", "-V -n", "-nV", "--version list":
        assert re.fullmatch(r"fastpkt-capture [\d.]+\n", run(arguments).stdout)
    for arguments in "-V list icmp", "-Vlist icmp", "icmp -nV list", "--read-list list icmp":
        assert run(arguments).stdout.count("ICMP") == 2
    assert "needs a value" in run("--read-list", 2).stderr


@pytest.mark.parametrize("options, digits, magic", [
    ("", 6, 0xa1b23c4d), ("--nano", 9, 0xa1b23c4d), ("--nano --micro", 6, 0xa1b2c3d4),
    ("--micro --time-stamp-precision nano", 9, 0xa1b23c4d),
    ("--time-stamp-precision=micro", 6, 0xa1b2c3d4)])
def test_the_last_precision_holds_for_text_and_files(run, tmp_path, options, digits, magic):
    printed = run(f"-ttr in.pcap --print -w out {options}").stdout
    assert re.match(rf"\d+\.\d{{{digits}}} IP", printed)
    assert struct.unpack_from("I", (tmp_path / "out").read_bytes()) == (magic,)


def test_the_compiled_filter_is_tcpdumps(run):
    for arguments in ["-d tcp port 80", "-dd vlan and udp", "-ddd ip6 or arp", "-d -s 100",
                      "-d -y raw icmp", "-r in.pcap -d udp"]:
        assert run(arguments).stdout == run(arguments, program=TCPDUMP).stdout != ""
    assert run("-d outbound and udp").stdout.startswith("(000) ldh      [type]\n")


def test_each_option_of_tcpdump_works_or_is_refused_by_name(run):
    usage = run("-h", program=TCPDUMP)
    usage = usage.stdout + usage.stderr
    letters = re.search(r"\[-(\S+)\]", usage)[1] + "".join(re.findall(r"\[ -(\w) ", usage))
    names = re.findall(r"--[a-z-]+", usage) + """
        --buffer-size --list-interfaces --interface --monitor-mode --time-stamp-type --direction
        --list-time-stamp-types --dont-verify-checksums --list-data-link-types --no-optimize
        --no-promiscuous-mode --absolute-tcp-sequence-numbers --snapshot-length --packet-buffered
        --linktype --relinquish-privileges""".split()
    refused = []
    for option in [f"-{letter}" for letter in letters] + names:
        said = subprocess.run([CAPTURE, "--version", option], text=True, capture_output=True).stderr
        assert "there is no option" not in said
        refused += re.findall(r"the option '(\S+)' is not supported: ", said)
    assert sorted(refused) == sorted("--monitor-mode --no-optimize -b -f -u -E -H -I -M -N -O -T"
                                     .split())


@pytest.mark.parametrize("arguments, part", [
    ("-r in.pcap --print -w -", "both take standard output"),
    ("-r in.pcap --count -w -", "both take standard output"),
    ("-r in.pcap --count --print", "-c N"), ("-r in.pcap --progress", "with -w"),
    ("-r in.pcap -L", "-i NAME"), ("-r in.pcap -y RAW", "its own link type"),
    ("-r in.pcap in.pcap", "-r before each"), ("-r in.pcap --from 2027-01-01 12:36", "quotes"),
    ("-r in.pcap --since 12:00", "use --from"),
    ("-d -y nope", "'nope'"), ("-r in.pcap inbound", "-Q in")])
def test_options_that_do_not_fit_are_refused(run, arguments, part):
    assert part in run(arguments, 2).stderr


def send(host, interface, frames):
    with socket_in(host, socket.AF_PACKET, socket.SOCK_RAW) as sender:
        for frame in frames:
            sender.sendto(frame, (interface, 0))


def test_inbound_and_outbound_on_each_backend(pair):
    arriving = [UDP, TAGGED, ICMP]
    # The length tells the two directions apart.
    leaving = [frame + b"out" for frame in arriving]
    mixed = "(inbound and icmp) or (outbound and (udp or vlan))"
    cases = [(backend, *case) for backend in ("packet", "pcap") for case in [
        ("inbound", arriving), ("not inbound", leaving), ("outbound and icmp", leaving[2:]),
        ("inbound and vlan and udp", [TAGGED]), (f"-Q out {mixed}", leaving[:2])]]
    cases += [("packet", mixed, [ICMP, *leaving[:2]]),
              ("packet", "outbound or ip protochain 1", [ICMP, *leaving])]
    pair.know_neighbours()
    pair.b.configure(f"ip addr del {pair.B}/24 dev b0")

    def check(cases):
        captures = [start(pair.b, "--backend", backend, "-B", 4096, "-w", pair.folder / str(number),
                          *words.split()) for number, (backend, words, _) in enumerate(cases)]
        send(pair.a, "a0", arriving)
        send(pair.b, "b0", leaving)
        with ThreadPoolExecutor(len(cases)) as pool:
            list(pool.map(lambda capture: capture.stop(), captures))
        for number, (backend, words, wanted) in enumerate(cases):
            assert read_pcap(pair.folder / str(number)) == wanted, (backend, words)
    check(cases)
    check([("xdp", mixed, [ICMP])])


def test_outbound_on_a_loopback_device_is_not_silently_empty(pair):
    pair.b.configure("ip link set lo up")
    capture = start(pair.b, "-t", "outbound and udp", interface="lo")
    pair.b.run("bash", "-c", "echo > /dev/udp/127.0.0.1/9")
    assert capture.stop().out.count("> 127.0.0.1.9: UDP") == 1
    assert "packet backend" in pair.b.run(CAPTURE, "-i", "lo", "--backend", "pcap", "outbound",
                                          status=2).err


@pytest.mark.parametrize("arguments, part", [
    ("--backend pcap inbound or udp", "packet backend"), ("--backend xdp outbound", "XDP sees no"),
    ("--backend xdp inbound", "--take-all"), ("-Q in outbound and udp", "rejects all"),
    ("inbound and udp prot 1", "'inbound and udp prot 1'"), ("-y RAW", "EN10MB or DOCSIS"),
    ("--backend pcap -y RAW", "its default is EN10MB"), ("-j nope", "adapter")])
def test_what_a_backend_cannot_do_is_refused(pair, arguments, part):
    process = pair.b.run(CAPTURE, "-i", "b0", *arguments.split(), status=None)
    assert process.status and part in process.err


@pytest.mark.parametrize("backend", ["packet", "pcap"])
def test_a_chosen_link_type_gives_the_bytes_of_tcpdump(pair, backend):
    pair.b.configure("echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6;"
                     f"ip addr del {pair.B}/24 dev b0")
    tun = socket_in(pair.b, make=lambda: open("/dev/net/tun", "wb", buffering=0))
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"tun0", IFF_TUN | IFF_NO_PI))
    pair.b.configure("ip link set tun0 up")
    cases = [("any", "LINUX_SLL", 2), ("any", "linux_sll2", 2), ("tun0", "RAW", 1),
             ("b0", "DOCSIS", 1)]
    captures = [pair.b.start(*program, "-i", interface, "-y", name, "-c", count, "--immediate-mode",
                             "-w", pair.folder / f"{name}{number}")
                for interface, name, count in cases
                for number, program in enumerate([TCPDUMP, (CAPTURE, "--backend", backend)])]
    for capture in captures:
        capture.wait_for("listening on")
    with tun:
        send(pair.a, "a0", [UDP])
        os.write(tun.fileno(), packet_of(ICMP))
        for capture in captures:
            capture.wait()
    for _, name, _ in cases:
        theirs, ours = (pair.folder / f"{name}{number}" for number in range(2))
        assert (ours.read_bytes()[20:24], read_pcap(ours)) == \
            (theirs.read_bytes()[20:24], read_pcap(theirs))


def test_the_lists_are_tcpdumps(pair):
    for arguments in "-i any -L", "-i lo -L", "-i b0 -J":
        theirs = pair.b.run(*TCPDUMP, *arguments.split())
        for backend in "packet", "pcap":
            ours = pair.b.run(CAPTURE, "--backend", backend, *arguments.split())
            assert (ours.out, ours.err) == (theirs.out, theirs.err)
    listed = pair.b.run(CAPTURE, "--json", "-i", "any", "-L").lines
    assert [(one["name"], one["default"]) for one in listed] == \
        [("LINUX_SLL", False), ("LINUX_SLL2", True)]
    assert "the host stamps the packets" in start(pair.b, "-j", "adapter").err


def test_writing_is_silent_unless_asked(pair):
    silent, counting, showing = (start(pair.b, "-w", pair.folder / str(number), *options, "icmp")
                                 for number, options in enumerate([[], ["-v"], ["--progress"]]))
    send(pair.a, "a0", [ICMP] * 3)
    counting.wait_for("Got 3")
    wait_until(lambda: "captured 3" in showing.out, "a line of progress")
    assert silent.stop().out == counting.stop().out == "" and "Got" not in silent.err
