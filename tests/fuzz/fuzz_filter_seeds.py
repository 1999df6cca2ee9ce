"""fuzz_filter_seeds.py FOLDER: real frames, each with random choices of a filter behind it."""
import random
import sys
from pathlib import Path

from frames import ethernet, ipv4, ipv6, udp

DATAGRAM = udp(bytes(range(24)), 53)
FRAMES = [ipv4(DATAGRAM), ipv4(DATAGRAM, protocol=6, options=b"\1" * 8),
          ipv4(DATAGRAM, protocol=51), ipv4(DATAGRAM, tags=[0x8100]),
          ipv4(udp(bytes(8) + ipv4(DATAGRAM), 6081)),
          ipv6(DATAGRAM, extensions=[0, 60]), ethernet(0x0806, bytes(28))]

choices = random.Random(1)
for number in range(20 * len(FRAMES)):
    frame = FRAMES[number % len(FRAMES)]
    head = bytes([number % 2, choices.randrange(len(frame)), len(frame)])
    Path(sys.argv[1], f"seed-{number}").write_bytes(head + frame + choices.randbytes(number + 4))
