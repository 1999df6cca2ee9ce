"""Each refusal names the value and the remedy, with the right status."""
import os
import subprocess

import pytest
from frames import ipv4, udp
from lab import CAPTURE, CLIENT, SERVER, Pair
from wire import write_pcap

B = Pair.B
NO_CAPABILITIES = ["setpriv", "--bounding-set", "-all", "--inh-caps", "-all"]


def assert_refused(process, *parts):
    for part in parts:
        assert part in process.err
    assert all(line.startswith("xdp-") for line in process.err.splitlines())
    assert [(line["type"], line["status"]) for line in process.lines] == [("error", process.status)]
    assert process.lines[0]["message"] in process.err


@pytest.mark.parametrize("arguments, status, parts", [
    ("", 2, ["DEST is missing"]),
    (f"-r 10 Gbps {B}", 2, ["one argument too many", "quote"]),
    (f"--fast {B}", 2, ["'--fast'", "--help"]),
    (f"-x {B}", 2, ["'-x'"]),
    (f"--dur 5 {B}", 2, ["did you mean --duration"]),
    (f"--verify=yes {B}", 2, ["--verify takes no value"]),
    (f"{B} --rate", 2, ["--rate needs a value"]),
    (f"-r 10G {B}", 2, ["'10G'", "10Gbit", "Mpps"]),
    (f"-r 1,5M {B}", 2, ["'1,5M'", "1.5Mpps"]),
    (f"-r 100MB/s {B}", 2, ["'100MB/s'", "Mbit"]),
    (f"-r 1e30 {B}", 2, ["1e+30", "use 0.001 to"]),
    (f"-n 0 {B}", 2, ["'0'", "at least 1"]),
    (f"-t soon {B}", 2, ["'soon'", "200ms"]),
    (f"-s 63 {B}", 2, ["63", "use 64 to"]),
    (f"-s 0 {B}", 2, ["'0'", "64"]),
    (f"-s 64 {Pair.B6}", 2, ["64", "IPv6", "use 66"]),
    (f"-s 64 --payload 18 {B}", 2, ["give one"]),
    (f"--payload 13 --verify {B}", 2, ["13", "use 14"]),
    (f"-p 70000 {B}", 2, ["'70000'", "65535"]),
    (f"--src 198.18.0.0/33 {B}", 2, ["198.18.0.0/33", "/32"]),
    (f"--src 2001:2::/112 {B}", 2, ["2001:2::", "one family"]),
    (f"--vlan 4095 {B}", 2, ["'4095'", "4094"]),
    (f"--dst-mac 02:00 {B}", 2, ["'02:00'", "02:00:00:00:00:01"]),
    (f"--dst-mac 0:0:0:0:0:0 {B}", 2, ["ip link"]),
    (f"--mode fast {B}", 2, ["'fast'", "zero-copy"]),
    (f"--batch 1025 {B}", 2, ["'1025'", "1024"]),
    (f"--proto tcp -s 64 --verify {B}", 2, ["64", "stamp", "use 76"]),
    (f"--proto icmp -p 7 {B}", 2, ["no ports"]),
    (f"--target-queue 1 {B}", 2, ["needs --rss"]),
    (f"--rss /nowhere {B}", 1, ["'/nowhere'", "No such file", "ethtool -x"]),
    (f"--rss /etc {B}", 1, ["'/etc'", "Is a directory"]),
    (f"--rss /etc/passwd {B}", 2, ["no indirection table", "ethtool -x"]),
    (f"--rss /dev/zero {B}", 2, ["too long"]),
    ("198.19.2", 2, ["'198.19.2'", "198.19.0.2"]),
    (f"-i nope0 {B}", 1, ["'nope0'", "ip -br link"]),
    (f"-i lo {B}", 1, ["lo is not an Ethernet"]),
    (f"-s 1519 {B}", 1, ["1519", "at most 1518", "ip link set a0 mtu 1501"]),
    (f"-q 2 {B}", 1, ["1 queue(s), not 2", "ethtool -L a0"]),
    (f"--cpus 1023 {B}", 1, ["CPU 1023", "taskset"]),
    (f"--mode zero-copy {B}", 1, ["a0 (veth) has no zero-copy", "--mode copy"]),
    (Pair.A, 1, [Pair.A, "own address"]),
    ("198.19.0.255", 1, ["broadcast"]),
    ("198.19.7.7", 1, ["no route to 198.19.7.7", "--interface"]),
])
def test_the_client_refuses(pair, arguments, status, parts):
    assert_refused(pair.a.run(CLIENT, "--json", *arguments.split(), status=status), *parts)
    assert pair.a.packets("a0", "tx") <= 1, "more than an ARP request was sent"


@pytest.mark.parametrize("arguments, status, parts", [
    ("", 2, ["-i"]),
    ("-i b0 b1", 2, ["'b1'"]),
    ("-i b0 --action drop", 2, ["'drop'", "verify"]),
    ("-i b0 --expect 5", 2, ["--action verify"]),
    ("-i b0 --rx-ring 1000", 2, ["1000", "power of two"]),
    ("-i b0 --action count --xskmap /m", 2, ["no XSKMAP"]),
    ("-i b0 --action count --cpus 0", 2, ["no CPUs"]),
    ("-i b0 --xskmap /m -p 5", 2, ["no UDP ports"]),
    ("-i " + "x" * 300, 1, ["no interface 'xxx"]),
    ("-i b0 --mode zero-copy", 1, ["no zero-copy", "--mode copy"]),
])
def test_the_server_refuses(pair, arguments, status, parts):
    assert_refused(pair.b.run(SERVER, "--json", *arguments.split(), status=status), *parts)
    assert "xdp" not in pair.b.link("b0")


def test_a_typing_error_does_not_go_through_the_gateway(pair):
    pair.a.ip(f"route add default via {B}")
    assert_refused(pair.client(to="198.19.9.9", status=1), "198.19.9.9", B, "--routed")
    assert pair.a.packets("a0", "tx") == 0


def test_an_unanswered_neighbour(pair):
    pair.b.ip("link set b0 arp off")
    assert_refused(pair.client(status=1), f"{B} did not answer ARP on a0", "--dst-mac")


def test_an_unknown_name(pair):
    (pair.folder / "nsswitch.conf").write_text("hosts: files\n")
    pair.a.run("mount", "--bind", pair.folder / "nsswitch.conf", "/etc/nsswitch.conf")
    assert_refused(pair.client(to="nobody.invalid", status=1), "'nobody.invalid'", "IP address")


@pytest.mark.slow
def test_a_link_that_is_down(pair):
    pair.b.ip("link set b0 down")
    assert_refused(pair.b.run(SERVER, "--json", "-i", "b0", status=1), "ip link set b0 up")
    assert_refused(pair.client(status=1), "waiting up to 10 s", "a0 has no carrier")
    pair.a.ip("link set a0 down")
    assert_refused(pair.client("-i", "a0", status=1), "ip link set a0 up")
    assert_refused(pair.client(status=1), "the interface is up")


def test_missing_privileges(pair):
    def refused(host, *command):
        return host.run(*NO_CAPABILITIES, *command, "--json", status=1)

    assert_refused(refused(pair.a, CLIENT, B), "CAP_NET_ADMIN", "sudo")
    pair.know_neighbours()
    assert_refused(refused(pair.a, CLIENT, B), "CAP_NET_RAW", "sudo")
    assert_refused(refused(pair.b, SERVER, "-i", "b0"), "CAP_NET_RAW", "sudo")
    assert_refused(refused(pair.b, SERVER, "-i", "b0", "--action", "count"), "CAP_BPF", "sudo")


@pytest.mark.parametrize("option, status", [(b"-i", 1), (b"--rate", 2), (b"--src", 2)])
def test_typed_text_cannot_steer_the_terminal_or_break_the_json(pair, option, status):
    process = pair.client(os.fsdecode(option), os.fsdecode(b'\x1b[2J"\xff\n.'), status=status)
    assert_refused(process, '?[2J"??.')


def test_output_that_cannot_be_written_is_a_failure(pair):
    with open("/dev/full", "wb") as full:
        assert "cannot write" in pair.a.run(CLIENT, "-n", 1, B, stdout=full, status=1).err
    server = pair.b.start(SERVER, "-i", "b0", stdout=subprocess.PIPE)
    server.popen.stdout.close()
    assert "cannot write" in server.wait(1).err


@pytest.mark.parametrize("arguments, reason, flag", [
    (["-r", "in.pcap", "inbound"], "direction_in_filter", "-Q in"),
    (["-r", "in.pcap", "-w", "out.erf"], "file_format", "--format"),
    (["-r", "in.pcap", "-w", "out.pcap.xz"], "file_compression", "-z"),
    (["-r", "in.pcap", "-w", "out.pcap", "--max-disk", "9M"], "needs_rotation", "-C"),
    (["-r", "in.pcap", "--send", "127.0.0.1:7461", "--key-file", "in.pcap"], "no_key", "--new-key"),
    (["-r", "missing.pcap"], None, "missing.pcap"),
])
def test_an_error_has_the_librarys_reason_and_the_tools_flag(pair, arguments, reason, flag):
    write_pcap(pair.folder / "in.pcap", [ipv4(udp(b""))])
    failed = pair.a.run("env", "-C", pair.folder, CAPTURE, "--json", *arguments, status=None)
    error, = failed.of_type("error")
    assert (error["reason"], error["status"]) == (reason, failed.status)
    assert flag in error["message"]
