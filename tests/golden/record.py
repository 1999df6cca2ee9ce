#!/usr/bin/python3
"""record.py COMMIT: stores what that release writes and prints, in tests/golden/COMMIT.

Run it as root for each new release, and add the commit to RELEASES in tests/support/releases.py.
The keys in that folder protect nothing but these tests.
"""
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "support"))

from kafka_lab import Cluster  # noqa: E402
from lab import Pair  # noqa: E402
from released_fleet import store_fleet  # noqa: E402
from releases import build_release, interface, store  # noqa: E402

if len(sys.argv) != 2:
    sys.exit(__doc__)
build = build_release(sys.argv[1])
with Pair() as pair, Cluster() as kafka:
    store(pair, build, pair.folder / "stored")
    store_fleet(pair, kafka, build, pair.folder / "stored/fleet")
    shutil.copytree(pair.folder / "stored", HERE / sys.argv[1])
    (HERE / sys.argv[1] / "interface.txt").write_text(
        "".join(f"{line}\n" for line in sorted(interface(pair, build))))
