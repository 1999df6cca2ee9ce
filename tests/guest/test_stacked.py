"""A bond or a VLAN device on top of igb, at both ends of the link."""
from pathlib import Path

import pytest
from frames import stamped
from lab import wait_until
from wire import write_pcap

FRAMES = 400
PACED = "-n", FRAMES, "-r", 2000
OTHER_METHODS = "af-packet", "packet-ring", "pcap", "raw", "udp", "udp-connected", "udp-gso"


def datagrams(host):
    """Those that the host's kernel found to be whole, on the right VLAN and addressed to it."""
    lines = Path(f"/proc/{host.pid}/net/snmp").read_text().splitlines()
    names, values = (line.split() for line in lines if line.startswith("Udp:"))
    return int(values[names.index("NoPorts")])


def expect_datagrams(host, send):
    before = datagrams(host)
    client = send()
    assert (client.summary["sent"], client.summary["dropped"]) == (FRAMES, 0)
    wait_until(lambda: datagrams(host) >= before + FRAMES, f"the datagrams of {client.command}")
    assert datagrams(host) == before + FRAMES


def test_verified_frames_arrive_on_every_queue(stacked):
    server = stacked.start_server("--action", "verify", "--expect", FRAMES, "-n", FRAMES)
    # A VLAN device merges the queues of igb, which keeps the order only within a flow.
    # The RSS key is random, and some keys put a short run of consecutive sources on two queues.
    flows = ("--src", "198.18.0.1", "-q", 1) if stacked.is_vlan else ("--order", "random")
    assert stacked.client("--verify", *PACED, *flows).summary["sent"] == FRAMES
    got = server.wait().summary
    assert (got["received"], got["lost"], got["drops"]["no_socket"]) == (FRAMES, 0, 0)
    # RSS spreads the sources over the four queues of igb.
    assert stacked.is_vlan or sum(queue["received"] > 0 for queue in got["queues"]) == 4


def test_echoes_reach_the_senders_kernel(stacked):
    echo = stacked.start_server("--action", "echo")
    expect_datagrams(stacked.a, lambda: stacked.client(*PACED, "--src", stacked.A, "--src-port",
                                                       "5000-5009", "--mode", "copy"))
    assert echo.stop().summary["sent"] == FRAMES


def test_every_round_trip_is_timed(stacked):
    stacked.start_server("--action", "echo")
    got = stacked.client("--latency", *PACED, "-q", 1).summary
    assert (got["received"], got["lost"]) == (FRAMES, 0)


def test_a_replay_reaches_the_receivers_kernel(stacked):
    path = stacked.folder / "in.pcap"
    write_pcap(path, [stamped(number, length=18 + number) for number in range(FRAMES)])
    expect_datagrams(stacked.b, lambda: stacked.client("--replay", path, "-r", 2000, "--mode",
                                                       "copy"))


@pytest.mark.parametrize("method", OTHER_METHODS)
def test_each_other_method_reaches_the_receivers_kernel(stacked, method):
    expect_datagrams(stacked.b, lambda: stacked.client("--method", method, *PACED))
