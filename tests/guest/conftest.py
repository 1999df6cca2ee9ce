"""These tests run inside the guest: tests/guest/boot.py python3 -m pytest FILE."""
import json
import subprocess

import pytest
from lab import Pair, wait_until


class NicPair(Pair):
    """Test hosts joined by two of the guest's NICs."""

    options = ("--settle", "300ms")

    def __init__(self, kind):
        self.kind = kind
        super().__init__()
        self.know_neighbours()

    def wire(self, queues):
        for number, (host, name) in enumerate([(self.a, "a0"), (self.b, "b0")]):
            subprocess.run(f"ip link set {self.kind}{number} netns {host.pid} name {name}".split(),
                           check=True)

    def ethtool(self, arguments):
        return self.b.run("ethtool", *arguments.split()).out

    def end_processes(self):
        for host in self.a, self.b:
            while host.processes:
                host.processes.pop().close()
        wait_until(lambda: "xdp" not in self.a.link("a0") | self.b.link("b0"), "programs to go")

    def __exit__(self, *details):
        self.end_processes()
        for number, (host, name) in enumerate([(self.a, "a0"), (self.b, "b0")]):
            host.ip(f"link set {name} netns 1 name {self.kind}{number}")
        super().__exit__()


def nic_pair(kind):
    links = json.loads(subprocess.check_output(["ip", "-j", "link"]))
    if f"{kind}0" not in [link["ifname"] for link in links]:
        pytest.skip("runs in the guest: see tests/guest/boot.py")
    return NicPair(kind)


@pytest.fixture(scope="module")
def igb_hosts():
    with nic_pair("igb") as pair:
        # QEMU's igb drops what finds its ring full, and counts it nowhere.
        pair.ethtool("-G b0 rx 4096")
        yield pair


@pytest.fixture
def igb(igb_hosts):
    yield igb_hosts
    igb_hosts.end_processes()


@pytest.fixture
def virtio():
    with nic_pair("virtio") as pair:
        yield pair
