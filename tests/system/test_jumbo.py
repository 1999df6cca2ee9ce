"""Frames that take several buffers. The kernel must be Linux 6.6 or later."""
import os

import pytest
from frames import stamped
from lab import BUILD
from wire import Capture, inject

pytestmark = pytest.mark.skipif(
    tuple(map(int, os.uname().release.split(".")[:2])) < (6, 6), reason="needs Linux 6.6")


@pytest.mark.parametrize("size", [64, 3600, 3845, 4100, 4101, 8197, 9018])
def test_frames_of_any_size_verify_at_a_jumbo_mtu(lab, size):
    pair = lab(mtu=9000, queues=2)
    server = pair.start_server("--action", "verify", "--expect", 2000)
    assert server.ready["xdp"] == "native"
    assert pair.client("-s", size, "-n", 2000, "-q", 2, "--verify").summary["sent"] == 2000
    got = server.stop().summary
    assert (got["received"], got["bytes"]) == (2000, 2000 * size)


def test_they_are_whole_on_the_wire(lab):
    pair = lab(mtu=9000)
    capture = Capture(pair.b, "b0", 600, "vlan and udp")
    pair.client("-s", 9022, "--vlan", 3, "-n", 600, "--verify")
    assert set(capture.fields("frame.len", "udp.checksum.status")) == {("9018", "1")}


def test_the_kernel_counts_their_whole_length(lab):
    pair = lab(mtu=9000)
    server = pair.start_server("--action", "count")
    pair.client("-s", 9018, "-n", 100)
    assert server.stop().summary["bytes"] == 901_800


def test_each_is_one_frame_when_dropped(lab):
    pair = lab(mtu=9000)
    pair.b.ip("link set b0 mtu 1500")
    assert pair.client("-s", 9018, "-n", 700, status=1).summary["drops"]["kernel"] == 700


def test_a_program_gets_each_in_one_piece_and_can_send_it_on(lab):
    pair = lab(mtu=9000)
    reflector = pair.b.start(BUILD / "tests/reflect", "b0", 600).wait_for("ready")
    returned = Capture(pair.a, "a0", 600, "udp")
    frames = [stamped(i, length=8972 - i % 3 * 3000 - i) for i in range(600)]
    inject(pair, frames)
    assert reflector.wait().out == "600 600\n"
    assert returned.frames() == [f[6:12] + f[:6] + f[12:] for f in frames]
