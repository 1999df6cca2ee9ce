"""Which frames the XDP program takes, and how it shares the interface."""
import signal

import pytest
from frames import ethernet, ipv4, ipv6, udp
from lab import BUILD, SERVER, wait_until
from wire import Capture, inject

DATAGRAM = udp(bytes(30), 5001)
TAKEN = [
    ipv4(udp(b"", 5000)), ipv4(udp(bytes(1472), 5002)), ipv4(DATAGRAM, fragment=0x4000),
    ipv4(DATAGRAM, options=b"\1" * 4), ipv4(DATAGRAM, options=b"\1" * 40),
    ipv4(DATAGRAM, tags=[0x8100]), ipv4(DATAGRAM, tags=[0x88a8, 0x8100], options=b"\1" * 8),
    ipv6(DATAGRAM), ipv6(DATAGRAM, tags=[0x8100]), ipv6(DATAGRAM, extensions=[0, 60, 43, 60]),
]
PASSED = [
    ipv4(udp(b"", 4999)), ipv4(udp(b"", 5003)), ipv6(udp(b"", 40000)),
    ipv4(DATAGRAM, protocol=6), ipv6(DATAGRAM, protocol=6),
    ipv4(DATAGRAM, fragment=0x2000), ipv4(DATAGRAM, fragment=5), ipv6(DATAGRAM, extensions=[44]),
    # Options that read as the port, if the header's length is ignored.
    ipv4(udp(b"", 9), options=DATAGRAM[:8]),
    ipv4(DATAGRAM, options=b"\1" * 40)[:78], ethernet(0x88b5, ipv4(DATAGRAM)[14:]),
]
OWN_MAP = "/sys/fs/bpf/own_sockets"


def attach_own_program(host, mode="xdpdrv"):
    host.run("bpftool", "prog", "load", BUILD / "tests/own_program.bpf.o", "/sys/fs/bpf/own",
             "pinmaps", "/sys/fs/bpf")
    host.ip(f"link set b0 {mode} pinned /sys/fs/bpf/own")
    return host.link("b0")["xdp"]["prog"]["id"]


@pytest.mark.parametrize("action", ["receive", "count"])
def test_only_the_chosen_udp_ports_are_taken(pair, action):
    pair.know_neighbours()
    server = pair.start_server("-p", "5000-5002", "--action", action)
    kernel = Capture(pair.b, "b0", len(PASSED), "")
    inject(pair, TAKEN + PASSED)
    assert kernel.frames() == PASSED
    got = server.stop().summary
    assert (got["received"], got["bytes"]) == (len(TAKEN), sum(len(f) + 4 for f in TAKEN))


def test_the_hosts_stay_reachable_during_a_run(pair):
    pair.start_server()
    pair.start_client("-r", "20k").wait_for('"ready"')
    assert " 3 received" in pair.a.run("ping", "-c", 3, "-i", 0.05, pair.B).out


def test_it_reports_native_copy_mode_and_why(pair):
    ready = pair.start_server().ready
    assert (ready["mode"], ready["xdp"]) == ("copy", "native")
    assert "no zero-copy" in ready["fallback"]
    assert pair.b.link("b0")["xdp"]["mode"] == 1


def test_a_copy_mode_sender_attaches_nothing(pair):
    pair.start_client("-r", 100).wait_for('"ready"')
    assert "xdp" not in pair.a.link("a0")


def test_a_driver_without_xdp_gets_the_generic_hook(pair):
    pair.b.ip("link add b1 link b0 address 02:00:00:00:00:03 up type macvlan")
    server = pair.b.start(SERVER, "--json", "-i", "b1", "--action", "verify").wait_for('"ready"')
    assert (server.ready["mode"], server.ready["xdp"]) == ("copy", "generic")
    assert "no native XDP" in server.ready["fallback"]
    assert pair.b.link("b1")["xdp"]["mode"] == 2
    pair.client("-n", 500, "--verify", "--dst-mac", "02:00:00:00:00:03")
    assert server.stop().summary["received"] == 500


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_program_is_left_and_the_queues_reopen_at_once(lab, number):
    pair = lab(queues=2)
    for _ in range(3):
        server = pair.start_server()
        pair.client("-n", 100)
        server.stop(-number if number == signal.SIGKILL else 0, number)
    wait_until(lambda: "xdp" not in pair.b.link("b0"), "the program to go")


@pytest.mark.parametrize("mode", ["xdpdrv", "xdpgeneric"])
def test_a_program_already_there_is_named_and_kept(pair, mode):
    program = attach_own_program(pair.b, mode)
    error = pair.b.run(SERVER, "-i", "b0", status=1).err
    assert f"own_program (id {program})" in error and "--xskmap" in error
    assert pair.b.link("b0")["xdp"]["prog"]["id"] == program


def test_a_second_server_leaves_the_first_alone(pair):
    first = pair.start_server()
    assert "fastpkt_steer" in pair.b.run(SERVER, "-i", "b0", status=1).err
    pair.client("-n", 100)
    assert first.stop().summary["received"] == 100


def test_xskmap_joins_the_program_and_leaves_it_attached(lab):
    pair = lab(queues=2)
    pair.know_neighbours()
    program = attach_own_program(pair.b)
    for _ in range(2):
        server = pair.start_server("--xskmap", OWN_MAP, "--action", "verify")
        pair.client("-n", 1000, "-q", 2, "-p", 9, "--verify")
        assert [q["received"] for q in server.stop().summary["queues"]] == [500, 500]
    assert pair.b.link("b0")["xdp"]["prog"]["id"] == program


def test_an_unfit_xskmap_is_explained(lab):
    host = lab(queues=3).b
    attach_own_program(host)
    host.run("bpftool", "map", "create", "/sys/fs/bpf/array", "type", "array", "key", 4,
             "value", 4, "entries", 9, "name", "array")
    for path, message in [(OWN_MAP, "has 2 entries, and the queues need 3"),
                          ("/sys/fs/bpf/array", "is not an XSKMAP"),
                          ("/sys/fs/bpf/own", "is not an XSKMAP"),
                          ("/sys/fs/bpf/none", "bpftool map pin")]:
        error = host.run(SERVER, "-i", "b0", "--xskmap", path, status=1).err
        assert path in error and message in error
