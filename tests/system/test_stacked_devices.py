"""What a server says on a device that sits on another one."""
import sys

import pytest
from frames import stamped
from lab import SERVER, Pair, wait_until
from wire import inject

STACKS = {
    "macvlan": "ip link set b0 address 02:00:00:00:00:09; ip link add top link b0 type macvlan",
    "bridge": "ip link add top type bridge; ip link set b0 master top",
}

SEND_AS_ONE_GSO_PACKET = f"""
import socket
sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
sender.setsockopt(socket.SOL_UDP, 103, 1400)  # UDP_SEGMENT
sender.sendto(bytes(14000), ("{Pair.B}", 40000))
"""


def stack(pair, kind):
    pair.know_neighbours()
    pair.b.configure(f"{STACKS[kind]}; ip link set top address {Pair.B_MAC} up")
    wait_until(lambda: pair.b.is_up("top"), "the upper device")


def serve(pair, interface, *options):
    return pair.b.start(SERVER, "--json", "-i", interface, *options).wait_for('"ready"')


def findings(summary):
    return {finding["id"]: finding["message"] for finding in summary["findings"]}


@pytest.mark.parametrize("kind", STACKS)
@pytest.mark.parametrize("queues, order, blamed", [
    (2, (0, 2, 1), True), (2, (0, 1, 2), False), (1, (0, 2, 1), False)])
def test_reordering_is_traced_to_merged_queues(lab, kind, queues, order, blamed):
    pair = lab(queues=queues)
    stack(pair, kind)
    server = serve(pair, "top", "--action", "verify", "-n", 3)
    inject(pair, [stamped(sequence) for sequence in order])
    found = findings(server.wait(0 if order == (0, 1, 2) else 3).summary)
    assert ("merged_queues" in found) == blamed
    assert not blamed or "2 receive queues of b0" in found["merged_queues"]


@pytest.mark.parametrize("split", [False, True], ids=["offloads on", "as advised"])
def test_gso_packets_on_a_generic_hook_are_named_and_the_remedy_works(pair, split):
    stack(pair, "bridge")
    if split:
        pair.a.run("ethtool", "-K", "a0", "tso", "off", "tx-udp-segmentation", "off")
    server = serve(pair, "top", "--action", "echo")
    pair.a.run(sys.executable, "-c", SEND_AS_ONE_GSO_PACKET)
    got = server.stop().summary
    assert "GSO" in server.err
    assert (got["sent"], "gso_packets" in findings(got)) == ((10, False) if split else (0, True))


@pytest.mark.needs_linux("6.2", "packet sockets take UDP GSO")
def test_a_verifier_on_a_generic_hook_names_gso_as_the_cause_of_its_corrupt_frames(pair):
    stack(pair, "bridge")
    server = serve(pair, "top", "--action", "verify")
    pair.client("--method", "packet-gso", "--verify", "-n", 640, "--flows", 1, "-q", 1)
    got = server.stop(status=3).summary
    assert got["corrupt"] and "failed verification" in findings(got)["gso_packets"]


def test_a_native_hook_needs_no_word_about_gso(pair):
    assert "GSO" not in serve(pair, "b0", "--action", "echo").stop().err
