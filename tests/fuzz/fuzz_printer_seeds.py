"""Writes the system tests' packets into a folder, as fuzz_printer.c reads them."""
import sys
from pathlib import Path

import lab
from protocol_samples import SAMPLES, segment

LINK_TYPES = [1, 0, 9, 12, 14, 50, 101, 108, 113, 228, 229, 239, 276, 105, 51, 166, 204]
ETHERNET, VERY_VERBOSE, RELATIVE, JSON = 1, 3, 16, 1

sys.path.append(str(lab.ROOT / "tests/system"))
import test_decode  # noqa: E402
import test_tunnels  # noqa: E402

DECODED = {**test_decode.SAMPLES, **test_tunnels.LINKS,
           ETHERNET: test_decode.SAMPLES[ETHERNET] + test_tunnels.TUNNELS + test_tunnels.ERRORS}


def write(name, link_type, packet, output=0, flags=VERY_VERBOSE):
    prefix = bytes([LINK_TYPES.index(link_type), 0, flags, 0, output])
    Path(sys.argv[1], name).write_bytes(prefix + packet)


write("relative", ETHERNET, segment(b"text", 443), flags=RELATIVE)
for protocol, make in SAMPLES.items():
    for number, frame in enumerate(make()):
        write(f"{protocol}-{number}", ETHERNET, frame)
for link_type, packets in DECODED.items():
    for number, packet in enumerate(packets):
        if len(packet) < 2000:
            write(f"{link_type}-{number}", link_type, packet, number % 2 * JSON)
