"""xdp-server --action reflect in a real driver."""
import pytest
from frames import stamped
from lab import accounted
from wire import Capture

TAGGED = stamped(0)[:12] + bytes.fromhex("8100 a064") + stamped(0)[12:]


def test_igb_reflects_on_every_queue_and_confirms_it(igb):
    server = igb.start_server("--action", "reflect")
    timed = igb.client("--latency", "-n", 600, "-r", 1000, "-q", 1, "-s", "imix").summary
    got = server.stop().summary
    assert server.ready["xdp"] == "native" and accounted(got) == {} and got["sent_confirmed"]
    assert got["sent"] == timed["received"] == 600
    assert all(queue["received"] for queue in got["queues"])


@pytest.mark.parametrize("mtu, hook", [(1500, "native"), (9000, "generic")])
def test_igb_reflects_the_tag_that_it_would_strip(igb, mtu, hook):
    igb.b.configure(f"ip link set b0 mtu {mtu}")
    try:
        for host, name in igb.nics():
            host.configure(f"ip link add v link {name} up type vlan id 100")
        server = igb.start_server("--action", "reflect", "--filter", "udp")
        igb.wait_for_link()
        answer = Capture(igb.a, "a0", 1, "udp or (vlan and udp)")
        igb.a.run("/usr/bin/python3", "-Sc", "import _socket as s; p = s.socket(s.AF_PACKET, "
                  f"s.SOCK_RAW); p.bind(('a0', 0)); p.send({TAGGED})")
        assert answer.frames()[0][:18] == TAGGED[6:12] + TAGGED[:6] + TAGGED[12:18]
        assert server.ready["xdp"] == hook and server.stop().summary["sent"] == 1
    finally:
        igb.end_processes()
        igb.a.configure("ip link del v")
        igb.b.configure("ip link del v; ip link set b0 mtu 1500")
        igb.wait_for_link()
