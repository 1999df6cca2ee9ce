"""Writes the system tests' packets into a folder, as fuzz_decoder.c reads them."""
import sys
from pathlib import Path

import lab

LINK_TYPES = [1, 0, 12, 14, 101, 108, 113, 228, 229, 276, 105, 9, 50, 51, 166, 204, 239]

sys.path.append(str(lab.ROOT / "tests/system"))
import test_decode  # noqa: E402
import test_tunnels  # noqa: E402

SAMPLES = {**test_decode.SAMPLES, **test_tunnels.LINKS,
           1: test_decode.SAMPLES[1] + test_tunnels.TUNNELS + test_tunnels.ERRORS}

for link_type, packets in SAMPLES.items():
    for number, packet in enumerate(packets):
        if len(packet) < 2000:
            Path(sys.argv[1], f"{link_type}-{number}").write_bytes(
                bytes([LINK_TYPES.index(link_type), 0]) + packet)
