"""A guard on the hot paths. Instructions, unlike time, do not depend on the machine's load."""
import platform
import subprocess

import pytest
from lab import BUILD, CAPTURE
from measures import instructions
from packet_mix import DISTINCT, mix, write

pytestmark = [pytest.mark.plain_only,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="the counts are x86-64's")]

# The limits are for Debian 12's gcc and a CPU with AVX2. Lower one when its path gets faster.
ALLOWANCE = 1.05


@pytest.mark.parametrize("program, arguments, functions, recorded", [
    ("rings", "send 64", "fastpkt_send_loop_step", 29.2),
    ("rings", "send-verify 64", "fastpkt_send_loop_step", 41.6),
    ("streams", "tcp", "fastpkt_send_loop_step", 45.4),
    ("streams", "vxlan", "fastpkt_send_loop_step", 60.2),
    ("streams", "16-streams", "fastpkt_send_loop_step", 115.9),
    ("streams", "1024-streams", "fastpkt_send_loop_step", 148.5),
    ("rings", "receive 64", "fastpkt_receive_loop_step", 15.4),
    ("rings", "receive-verify 64", "fastpkt_receive_loop_step", 56.6),
    ("rings", "receive-verify-streams 64", "fastpkt_receive_loop_step", 53.7),
    ("rings", "echo 64", "fastpkt_receive_loop_step", 56.9),
    ("codec", "batch 72", "encode_batch", 68.9),
    ("codec", "batch 72", "fastpkt_batch_next", 66.7),
    ("codec", "zstd 72", "encode_zstd", 1593),
    ("codec", "lz4 72", "encode_lz4", 988),
    ("gso", "64", "gather_burst*", 76.4),
    ("datagrams", "reply ipv4 18", "step_*", 315.7),
    ("datagrams", "reply ipv6 18", "step_*", 376.7),
    ("datagrams", "send ipv4 18", "step_*", 272.6),
    ("writer", "/dev/null direct 64 {} 1", "fastpkt_recorder_write", 65.4),
])
def test_instructions_for_each_frame(program, arguments, functions, recorded):
    frames = 204_800
    words = arguments.format(frames).split() if "{}" in arguments else [*arguments.split(), frames]
    total, _ = instructions(functions, BUILD / f"tests/bench-{program}", *words)
    each = total / frames
    assert recorded / 2 < each < recorded * ALLOWANCE


@pytest.mark.parametrize("flag, recorded", [("-n", 1450), ("-v", 2570), ("-X", 5190)])
def test_instructions_for_each_printed_packet(tmp_path, flag, recorded):
    # The cost of queueing text for a pipe depends on the reader's timing.
    total, _ = instructions("printer_print", CAPTURE, flag, "-r", write(tmp_path / "mix.pcap", mix),
                            stdout=subprocess.DEVNULL)
    assert recorded / 2 < total / DISTINCT < recorded * ALLOWANCE
