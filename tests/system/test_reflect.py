"""xdp-server --action reflect, judged by what comes back, and against what echo answers."""
import random
import signal
import struct

import pytest
from frames import (UDP, checksum, ethernet, icmp, icmpv6, ipv4, ipv6, packed, rarer_wrappings,
                    stamped, stream_stamp, tcp, tunnelled, udp)
from lab import SERVER, Pair, accounted, wait_until
from limits import JUMBO
from wire import Capture, inject

STAMP = stream_stamp(3, length=47)
FILLER = bytes.fromhex((Pair.A_MAC + Pair.B_MAC).replace(":", "") + "88b6").ljust(60, b"\0")


def patched(frame, at, data):
    return frame[:at] + data + frame[at + len(data):]


def unfinished(payload, *addresses):
    """A datagram whose checksum was left to a NIC."""
    length = 8 + len(payload)
    pseudo_header = packed(*addresses) + struct.pack("!HH", UDP, length)
    return struct.pack("!HHH", 777, 40000, length) + checksum(checksum(pseudo_header)) + payload


def samples(longest, with_unfinished):
    """Every kind of frame that echo tells apart, and each again with a few bytes changed."""
    chance = random.Random(17)
    frames = []
    for size in 0, 3, 119, 120, 121, 248, longest:
        payload = chance.randbytes(size)
        four, six = unfinished(payload, Pair.A, Pair.B), unfinished(payload, Pair.A6, Pair.B6)
        if not with_unfinished:
            four = six = udp(payload)
        for tags in [], [0x8100], [0x88a8, 0x8100]:
            frames += [ipv4(four, tags=tags), ipv4(udp(payload), options=b"\1\1\1\0", tags=tags),
                       ipv6(six, tags=tags), ipv6(six, extensions=[0, 60], tags=tags)]
    four, six, inner = stamped(0), ipv6(udp(b"six")), ipv4(tcp(STAMP), protocol=6)
    frames += [
        inner, *tunnelled(inner).values(), *rarer_wrappings(inner), ipv4(udp(b"other", port=9)),
        ipv6(tcp(STAMP, (Pair.A6, Pair.B6)), protocol=6, extensions=[60]), ipv4(udp(STAMP, port=9)),
        ipv4(icmp(STAMP), protocol=1), ipv6(icmpv6(STAMP), protocol=58), ethernet(0x88b5, STAMP),
        ethernet(0x88b5, stream_stamp(1, length=longest)), ethernet(0x8847, b"\0\2\1\x09" + STAMP),
        ethernet(0x8847, b"\0\2\1\1" + STAMP), ipv4(udp(STAMP), tags=[0x8100] * 3),
        ethernet(0x88b5, b""), ipv4(udp(b"part"), fragment=0x2000),
        ipv6(udp(b"on"), extensions=[43]), ipv4(udp(b"on"), options=b"\1\x83\7\4" + packed(Pair.B)),
        ipv4(udp(b"here"), options=b"\1\x83\7\x08" + packed(Pair.B)),
        patched(four, 0, b"\xff" * 6), patched(four, 6, b"\1"), patched(four, 22, b"\1"),
        patched(four, 26, bytes(4)), patched(four, 26, b"\xe0"), patched(four, 30, b"\xff" * 4),
        patched(six, 21, b"\0"), patched(six, 22, bytes(16)), patched(six, 22, b"\xff"),
        patched(six, 38, b"\xff")]
    changed = []
    for frame in [frame for frame in frames if len(frame) < 250] * 3:
        for _ in range(2):
            frame = patched(frame, chance.randrange(14, min(len(frame), 80)), chance.randbytes(1))
        changed.append(frame)
    return frames + changed


def answers(pair, action, frames, *options):
    """The frames that come back, and the server's summary."""
    server = pair.start_server("--action", action, *options)
    returned = Capture(pair.a, "a0", len(frames) + 1, f"ether src {Pair.B_MAC}")
    # A veth's ring holds 256 frames, and nothing slows a reflector down.
    for first in range(0, len(frames), 200):
        inject(pair, frames[first:first + 200])
    summary = server.stop().summary
    # The capture ends by its count, which these fill up.
    pair.b.run("python3", "-c",
               "import time; from socket import *; s = socket(AF_PACKET, SOCK_RAW)\n"
               f"for _ in range({len(frames) + 1 - summary['sent']}):"
               f" s.sendto({FILLER!r}, ('b0', 0)); time.sleep(1e-4)")
    return [frame for frame in returned.frames() if frame != FILLER], server.ready, summary


def accept_reflections(pair):
    """Gives a0 a native program, which takes only a port that nothing is sent to."""
    pair.a.start(SERVER, "--json", "-i", "a0", "--action", "count", "-p", 1).wait_for('"ready"')


def take_only_generic_programs(pair):
    """A veth does so if it has fewer RX queues than its peer sends on."""
    pair.b.configure("ethtool -L b0 rx 1")


@pytest.mark.parametrize("mtu, hook, options", [
    (1500, "native", []), (1500, "generic", ["--filter", "udp or vlan"]),
    pytest.param(9000, "native", ["--filter", "not arp"], marks=JUMBO)],
    ids=["ports", "generic", "9000"])
def test_it_answers_what_echo_answers_with_the_same_bytes(lab, mtu, hook, options):
    pair = lab(mtu=mtu, queues=1 + (hook == "generic"))
    if hook == "generic":
        take_only_generic_programs(pair)
    else:
        accept_reflections(pair)
    # Without addresses, the hosts' kernels answer nothing.
    pair.a.configure("ip addr flush dev a0")
    pair.b.configure("ip addr flush dev b0")
    # A generic hook leaves an unfinished checksum to the kernel, which knows of no injected one.
    frames = samples(mtu - 100, with_unfinished=hook == "native")
    expected, _, echoed = answers(pair, "echo", frames, *options)
    returned, ready, got = answers(pair, "reflect", frames, *options)
    assert (ready["mode"], ready["xdp"]) == ("in-kernel", hook)
    assert returned == expected and got["sent"] == len(returned) > 100 and got["sent_confirmed"]
    assert (got["received"], accounted(got)) == (echoed["received"], accounted(echoed))
    assert {"not_udp", "not_unicast", "expired"} <= accounted(got).keys()


def bridged(pair):
    """A bridge has no native XDP."""
    pair.b.configure(f"ip addr flush dev b0; ip link add br0 address {Pair.B_MAC} type bridge;"
                     "echo 1 > /proc/sys/net/ipv6/conf/br0/disable_ipv6;"
                     f"ip link set b0 master br0; ip addr add {Pair.B}/24 dev br0;"
                     "ip link set br0 up")
    wait_until(lambda: pair.b.is_up("br0"), "the bridge")
    return "br0"


ASK = f"""import sys; from socket import *
s = socket(type=SOCK_DGRAM); s.settimeout(10); s.connect(('{Pair.B}', int(sys.argv[1])))
for size in 1, 200, 1400:
    s.send(b'x' * size); assert s.recv(2000) == b'x' * size"""


@pytest.mark.parametrize("hook", ["native", "generic"])
def test_an_ordinary_socket_gets_its_answers_and_the_host_its_other_traffic(pair, hook):
    accept_reflections(pair)
    interface = bridged(pair) if hook == "generic" else "b0"
    server = pair.b.start(SERVER, "--json", "-i", interface, "--action", "reflect")
    assert server.ready["xdp"] == hook
    pair.a.run("python3", "-c", ASK, 40000)
    assert "ConnectionRefusedError" in pair.a.run("python3", "-c", ASK, 9, status=1).err
    assert pair.b.run("ss", "--xdp", "-H").out == ""
    got = server.stop().summary
    assert (got["received"], got["sent"], got["sent_confirmed"]) == (3, 3, True)


def test_a_generic_hook_has_a_checksum_finished_only_once(pair):
    """Without the offload, the kernel finishes the checksum of each answer as it leaves b0."""
    interface = bridged(pair)
    pair.b.run("ethtool", "-K", "b0", "tx", "off")
    pair.b.start(SERVER, "--json", "-i", interface, "--action", "reflect").wait_for('"ready"')
    pair.a.run("python3", "-c", ASK, 40000)


def test_answers_that_a_veth_does_not_deliver_are_not_called_sent(pair):
    pair.know_neighbours()
    server = pair.start_server("--action", "reflect")
    pair.client("-n", 100)
    got = server.stop(status=1).summary
    assert pair.a.packets("a0", "rx") == got["sent"] == 0 and accounted(got) == {"kernel": 100}
    assert "sent none of the 100 answers" in server.err
    assert "xdp-server -i PEER --action count --port 9" in [finding["command"]
                                                            for finding in got["findings"]]


@pytest.mark.needs_linux("7.3", "an older veth may not wake a peer that has only GRO")
def test_gro_at_the_other_end_is_enough(pair):
    pair.a.configure("ethtool -K a0 gro on")
    pair.start_server("--action", "reflect")
    pair.a.run("python3", "-c", ASK, 40000)


def test_a_drop_that_the_kernel_does_not_attribute_leaves_sent_unconfirmed(lab):
    pair = lab(queues=2)
    take_only_generic_programs(pair)
    pair.know_neighbours()
    server = pair.start_server("--action", "reflect")
    client = pair.start_client("-s", 1000, "-r", 200, "-t", 20, "-q", 1)
    wait_until(lambda: pair.a.packets("a0", "rx"), "an answer")
    # The client goes on with its size, and a0 now refuses the answers.
    pair.a.configure("ip link set a0 mtu 500")
    wait_until(lambda: int(pair.b.sysfs("b0", "statistics/tx_dropped")), "a refusal")
    client.stop(status=None)
    got = server.stop().summary
    assert got["sent"] > pair.a.packets("a0", "rx") and not got["sent_confirmed"]


def test_two_reflectors_facing_each_other_fall_silent(pair):
    near = pair.a.start(SERVER, "--json", "-i", "a0", "--action", "reflect").wait_for('"ready"')
    far = pair.start_server("--action", "reflect")
    pair.a.run("python3", "-c", "from socket import *; s = socket(AF_PACKET, SOCK_RAW);"
               f"s.bind(('a0', 0)); s.send({stamped(0)!r})")
    assert accounted(near.stop().summary) == {"expired": 1}
    assert near.summary["sent"] + far.stop().summary["sent"] == 63


@pytest.mark.parametrize("traffic", [[], ["--proto", "tcp", "--vlan", 7]], ids=["udp", "tagged"])
def test_the_client_times_round_trips_on_every_queue(lab, traffic):
    pair = lab(queues=2)
    server = pair.start_server("--action", "reflect")
    got = pair.client("--latency", "-n", 1000, "-r", "10k", "-q", 2, "--dst-mac", pair.B_MAC,
                      *traffic).summary
    assert got["received"] == server.stop().summary["sent"] == 1000 and got["rtt_ns"]["p50"] > 0
    assert [queue["received"] for queue in server.summary["queues"]] == [500, 500]


def test_nothing_stays_attached_after_a_kill(pair):
    pair.start_server("--action", "reflect").stop(-signal.SIGKILL, signal.SIGKILL)
    wait_until(lambda: "xdp" not in pair.b.link("b0"), "the program to go")


@pytest.mark.parametrize("option", ["--cpus 0", "--rx-ring 64", "--mode copy", "--busy-poll"])
def test_options_for_sockets_and_threads_are_refused(pair, option):
    server = pair.b.run(SERVER, "-i", "b0", "--action", "reflect", *option.split(), status=2)
    assert "happens in the XDP program" in server.err
    assert f"leave out {option.split()[0]}" in server.err
