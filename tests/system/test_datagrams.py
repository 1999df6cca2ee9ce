"""Ordinary sockets on one host talk to a UDP endpoint on another. tshark judges the frames."""
import contextlib
import errno
import re
import socket
import time

import pytest
from frames import stamped
from host_sockets import udp_socket
from lab import BUILD, ROOT, Pair, wait_until
from wire import Capture, inject

PORT = 40000
DRIVER = BUILD / "tests/udp-driver"
GOOD = "1"  # tshark's status of a checksum


@pytest.fixture
def sockets():
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(udp_socket(*arguments, **options))


def start(pair, *options, program=DRIVER):
    return pair.b.start(program, "b0", *options).wait_for("listening")


def ask(client, text, to=Pair.B, answering=None):
    client.sendto(text if isinstance(text, bytes) else text.encode(), (to, PORT))
    answer, source = client.recvfrom(65536)
    assert source[:2] == (answering or to, PORT)
    return answer


def is_answered(client, to):
    """A later request that is answered shows that this one will not be."""
    client.sendto(b"first", (to, PORT))
    client.sendto(b"second", (Pair.B, PORT))
    return client.recv(100) == b"first" and client.recv(100) == b"second"


def finish(server, client, to=Pair.B):
    ask(client, "quit", to)
    return server.wait().lines


def pattern(length):
    return bytes(i % 251 for i in range(length))


def test_the_short_example_serves_both_versions_and_leaves_the_rest_to_the_kernel(lab, sockets):
    pair = lab(ipv6=True)
    start(pair, program=BUILD / "docs/udp_server")
    lengths = [0, 1, 17, 18, 19, 95, 96, 1001, 1452]
    replies = Capture(pair.a, "a0", 2 * len(lengths), f"udp src port {PORT}")
    # No neighbour is known yet, and veth leaves each request's checksum unfinished.
    for own, to in (pair.A, pair.B), (pair.A6, pair.B6):
        client = sockets(pair.a, own)
        for length in lengths:
            assert ask(client, pattern(length), to) == pattern(length).upper()
    assert replies.fields("ip.checksum.status", "udp.checksum.status", "frame.len") == \
        [(GOOD, GOOD, str(max(60, 42 + length))) for length in lengths] + \
        [("", GOOD, str(62 + length)) for length in lengths]
    other = sockets(pair.b, pair.B6, PORT + 1)
    client.sendto(b"for the kernel", (pair.B6, PORT + 1))
    assert other.recv(100) == b"for the kernel"


def test_the_guide_shows_the_short_example_whole():
    source = (ROOT / "docs/examples/udp_server.c").read_text()
    assert source.count("\n") < 40
    assert source.split("\n", 1)[1] in (ROOT / "docs/datagrams.md").read_text()


def test_the_game_ticks_for_its_players_and_forgets_a_silent_one(lab, sockets):
    pair = lab(ipv6=True)
    server = start(pair, program=BUILD / "docs/game_server")
    first, second = sockets(pair.a, pair.A), sockets(pair.a, pair.A6, 5000)

    def move(client, to, directions):
        token = ask(client, "join", to).split()[2]
        for message in [b"0" * 16 + b" n"] + [token + b" " + bytes([way]) for way in directions]:
            client.sendto(message, (to, PORT))

    move(first, pair.B, b"een")
    ticks = [first.recv(2000).split() for _ in range(3)]
    assert [int(tick[1]) - int(ticks[0][1]) for tick in ticks] == [0, 1, 2]
    wait_until(lambda: first.recv(2000).endswith(b" 0:2,1"), "the first player's moves")
    began = time.monotonic()
    move(second, pair.B6, b"w")
    assert second.recv(2000).endswith(b":255,0")
    server.wait_for(f"[{pair.A6}]:5000 left")
    assert time.monotonic() - began > 1
    assert re.fullmatch(r"\d+ ticks, 8 datagrams received, \d+ sent\n", server.stop().out)


@pytest.mark.parametrize("own, to, headers", [(Pair.A, Pair.B, 28), (Pair.A6, Pair.B6, 48)])
def test_replies_have_any_length_and_the_endpoints_own_marks(lab, sockets, own, to, headers):
    pair = lab(ipv6=True)
    pair.a.run("ethtool", "-K", "a0", "tx", "off")
    start(pair, "ttl=9", "dscp=46", "ecn=1", "timestamps=1")
    client = sockets(pair.a, own, 5000)
    if own == pair.A:
        client.setsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, bytes([1, 7, 7, 4, 0, 0, 0, 0]))
        client.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 0x23)
        client.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 1)
    else:
        client.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_DSTOPTS, bytes([0, 0, 1, 4, 0, 0, 0, 0]))
        client.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS, 0x23)
        client.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS, 1)
    replies = Capture(pair.a, "a0", 5, f"udp src port {PORT}")
    before, room = time.monotonic_ns(), 1500 - headers
    *facts, arrival = ask(client, "who", to).decode().split()
    assert facts == [f"{own}:5000" if own == pair.A else f"[{own}]:5000", "unicast", "1", "35",
                     str(room)]
    assert before < int(arrival) < time.monotonic_ns()
    for length in 0, 333, room:
        assert ask(client, f"size {length}", to) == pattern(length)
    assert ask(client, f"size {room + 1}", to) == b"too long"
    names = ["ip.ttl", "ip.dsfield.dscp", "ip.dsfield.ecn"] if own == pair.A else \
        ["ipv6.hlim", "ipv6.tclass.dscp", "ipv6.tclass.ecn"]
    assert replies.fields("udp.checksum.status", *names) == [(GOOD, "9", "46", "1")] * 5


def test_the_endpoint_follows_the_hosts_addresses_and_mtu(pair, sockets):
    second, later = "198.19.0.3", "198.19.0.4"
    pair.b.configure(f"ip addr add {second}/32 dev lo")
    server, client = start(pair), sockets(pair.a, pair.A)
    assert ask(client, "hello", second) == b"hello"
    pair.b.configure(f"ip addr add {later}/24 dev b0")
    pair.a.configure(f"ip neigh replace {later} lladdr {pair.B_MAC} dev a0")
    wait_until(lambda: is_answered(client, later), "the new address")
    pair.b.configure(f"ip addr del {later}/24 dev b0; ip link set b0 mtu 1300")
    wait_until(lambda: not is_answered(client, later), "the address to go")
    wait_until(lambda: ask(client, "who").split()[4] == b"1272", "the new MTU")
    assert finish(server, client)[0]["destination"] >= 1


def test_groups_are_answered_only_on_request_and_from_the_links_address(lab, sockets):
    pair = lab(ipv6=True)
    client, client6 = (sockets(pair.a, own, interface="a0") for own in (pair.A, pair.A6))
    client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    groups = ["198.19.0.255", "255.255.255.255", "224.0.0.1"]
    server = start(pair)
    assert ask(client, "hello") == b"hello"
    assert not any(is_answered(client, group) for group in groups)
    assert finish(server, client) == [{"received": 5, "sent": 5, "destination": 0, "group": 3}]
    start(pair, "groups=1")
    for group in groups:
        assert ask(client, "who", group, pair.B).split()[1] == group.encode()
    assert ask(client6, "who", "ff02::1", pair.B6).split()[1] == b"ff02::1"
    listener, listener6 = sockets(pair.a, "0.0.0.0", 6000), sockets(pair.a, "::", 6001)
    for group in groups:
        assert ask(client, f"to {group} 6000") == b"sent"
        assert listener.recvfrom(100) == (b"hello", (pair.B, PORT))
    assert ask(client, "to ff02::1 6001") == b"sent" and listener6.recv(100) == b"hello"


def test_a_peer_is_found_on_the_link_and_behind_a_gateway(lab, sockets):
    pair = lab(ipv6=True)
    pair.a.configure("ip addr add 198.18.7.7/32 dev lo; ip addr add fe80::a/64 dev a0")
    pair.b.configure(f"ip route add 198.18.7.0/24 via {pair.A};"
                     "ip link add side up type veth peer other; ip link set other up;"
                     "ip addr add 198.18.9.1/24 dev side")
    start(pair)
    client = sockets(pair.a, pair.A)
    for address in pair.A, pair.A6, "198.18.7.7", "fe80::a":
        listener = sockets(pair.a, address, 6000, "a0" if address == "fe80::a" else None)
        assert ask(client, f"to {address} 6000") == b"sent"
        greeting, source = listener.recvfrom(100)
        listener.sendto(b"found?", source)
        assert (greeting, source[1], listener.recv(100)) == (b"hello", PORT, b"1")
        assert ask(client, "found?") == b"0"
    for words, refusal in [("198.18.9.2 1", "ENETUNREACH: no route to 198.18.9.2 leaves by b0"),
                           ("198.18.200.1 1", "ENETUNREACH"), (f"{pair.B} 1", "EADDRINUSE"),
                           (f"{pair.B6} 1", "EADDRINUSE"), ("198.19.0.255 1", "EACCES"),
                           (f"{pair.A} 0", "EINVAL")]:
        assert ask(client, f"to {words}").decode().startswith(refusal)


def test_an_endpoint_with_its_own_address_sends_from_that(lab, sockets):
    pair, served = lab(ipv6=True), "198.19.0.3"
    pair.b.configure(f"ip addr add {served}/24 dev b0")
    server = start(pair, f"address={served}")
    client, listener = sockets(pair.a, pair.A), sockets(pair.a, pair.A, 6000)
    assert ask(client, f"to {pair.A} 6000", served) == b"sent"
    assert listener.recvfrom(100) == (b"hello", (served, PORT))
    assert ask(client, f"to {pair.A6} 6000", served).startswith(b"EADDRNOTAVAIL")
    assert finish(server, client, served)[0]["sent"] == 4


@pytest.mark.parametrize("options, endpoints", [((), 1), (("threads=3",), 3)])
def test_every_queue_is_served(lab, sockets, options, endpoints):
    pair = lab(queues=3)
    server = start(pair, *options)
    clients = [sockets(pair.a, pair.A) for _ in range(60)]
    for number, client in enumerate(clients):
        assert ask(client, f"client {number}") == f"client {number}".encode()
    counts = [line["sent"] for line in finish(server, clients[0])]
    assert len(counts) == endpoints and all(counts) and sum(counts) == 61


@pytest.mark.needs_linux("6.6", "a frame takes several AF_XDP buffers")
def test_jumbo_datagrams_come_and_go(lab, sockets):
    pair = lab(mtu=9000)
    start(pair)
    client = sockets(pair.a, pair.A)
    for length in 3000, 5000, 8972:
        assert ask(client, pattern(length)) == ask(client, f"size {length}") == pattern(length)


def test_a_reply_has_the_tags_of_its_request(pair):
    tags = [bytes.fromhex(tag) for tag in ("", "8100 a064", "88a8 0fa0 8100 0007")]
    start(pair, "tags=1")
    replies = Capture(pair.a, "a0", len(tags), "not arp")
    inject(pair, [stamped(0)[:12] + tag + stamped(0)[12:] for tag in tags])
    assert replies.fields("ieee8021ad.id", "vlan.id", "vlan.priority", "udp.checksum.status") == \
        [("", "", "", GOOD), ("", "100", "5", GOOD), ("4000", "7", "0", GOOD)]


@pytest.mark.needs_guest("VLAN devices")
def test_sockets_on_vlan_devices_are_served_and_found(pair, sockets):
    for host, name, number in (pair.a, "a0", 1), (pair.b, "b0", 2):
        # Before Linux 6.8, an XDP program on a veth sees only a tag that is inside the frame.
        host.run("ethtool", "-K", name, "txvlan", "off", "tx-vlan-stag-hw-insert", "off")
        host.configure(f"ip link add link {name} name outer mtu 1400 up type vlan id 100;"
                       f"ip addr add 198.19.100.{number}/24 dev outer;"
                       "ip link add link outer name inner up type vlan id 7;"
                       f"ip addr add 198.19.7.{number}/24 dev inner")
    assert "keep_vlan_tags" in pair.b.run(DRIVER, "b0", status=1).err
    start(pair, "tags=1", "groups=1")
    for subnet, device in ("198.19.100", "outer"), ("198.19.7", "inner"):
        client = sockets(pair.a, f"{subnet}.1", interface=device)
        listener = sockets(pair.a, f"{subnet}.1", 6000, device)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        assert ask(client, "who", "255.255.255.255", f"{subnet}.2").split()[4] == b"1372"
        assert ask(client, f"to {subnet}.1 6000", f"{subnet}.2") == b"sent"
        assert listener.recv(100) == b"hello" and ask(listener, "found?", f"{subnet}.2") == b"1"


def test_a_server_outlasts_a_link_that_is_down_and_ends_with_its_interface(pair, sockets):
    server, client = start(pair, program=BUILD / "docs/udp_server"), sockets(pair.a, pair.A)
    pair.b.configure("ip link set b0 down; ip link set b0 up")
    pair.wait_for_link()
    assert ask(client, "again") == b"AGAIN"
    pair.b.configure("ip link del b0")
    assert f"error {errno.ENXIO}" in server.wait(1).err


def test_bad_options_are_refused_with_their_remedy(pair):
    for option, message in [("ttl=256", "use 1 to 255"), ("dscp=64", "use 0 to 63"),
                            ("ecn=3", "use 0 to 2"), ("mtu=575", "at least 576"),
                            ("role=2", "FASTPKT_ROLE_DUPLEX"), ("threads=2", "queues 0 to 0")]:
        assert message in pair.b.run(DRIVER, "b0", option, status=1).err
