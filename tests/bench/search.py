#!/usr/bin/python3
"""Times a search for one minute in a large store, beside mergecap with editcap.

The store is a collector's folder without an index, as the first release leaves it. "Cold" means
that the files' pages were evicted from the page cache. Their inodes stay cached.
"""
import argparse
import array
import os
import resource
import shlex
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from lab import CAPTURE  # noqa: E402
from stores import EPOCH, INDEX, S, frame, packet, pcapng, seconds_text, window  # noqa: E402

HOSTS = 10
FILE_SECONDS = 60
FILE_PACKETS = 12500
BLOCK_BYTES = 800
ROUNDS = 3
Cost = tuple[float, float]


def make_store(store: Path, files: int) -> None:
    """Only the timestamps differ between the files, so each is one buffer patched in bulk."""
    body = array.array("I", packet(0, frame(0, BLOCK_BYTES - 32)) * FILE_PACKETS)
    words, step = BLOCK_BYTES // 4, FILE_SECONDS * S // FILE_PACKETS
    for number in range(files):
        period, host = divmod(number, HOSTS)
        start = EPOCH + period * FILE_SECONDS * S + host
        times = array.array("I", struct.pack(f"={FILE_PACKETS}Q",
                                             *range(start, start + FILE_PACKETS * step, step)))
        body[3::words], body[4::words] = times[1::2], times[0::2]
        folder = store / f"host{host}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".state").touch()
        name = time.strftime("%Y%m%dT%H%M%S.000000Z.pcapng", time.gmtime(start // S))
        with open(folder / name, "wb") as file:
            file.write(pcapng([]))
            file.write(body)
            file.flush()
            os.fdatasync(file.fileno())


def evict(store: Path) -> None:
    for path in store.glob("*/*"):
        with open(path, "rb") as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def forget(store: Path) -> None:
    for path in store.glob(f"*/{INDEX}"):
        path.unlink()


def timed(command: Sequence[str | Path], scratch: Path) -> Cost:
    """Returns the seconds and the peak memory in MB. GNU time sees only the command's own."""
    began = time.monotonic()
    subprocess.run(["time", "-f%M", "-o", scratch / "peak", *command], check=True,
                   stderr=subprocess.DEVNULL)
    return time.monotonic() - began, int((scratch / "peak").read_text()) * 1024 / 1e6


def count(path: Path) -> int:
    return int(subprocess.check_output(["capinfos", "-TrcM", path]).split()[-1])


def measure(scratch: Path, files: int) -> dict[str, list[Cost]]:
    store, out = scratch / "store", scratch / "out.pcapng"
    make_store(store, files)
    start = EPOCH + (files // HOSTS // 2 * FILE_SECONDS + FILE_SECONDS // 2) * S
    search = [CAPTURE, "-r", store, *window(start, start + 60 * S), "-w", out]
    results: dict[str, list[Cost]] = {}

    def note(name: str, command: Sequence[str | Path]) -> None:
        out.unlink(missing_ok=True)
        results.setdefault(name, []).append(timed(command, scratch))
        assert count(out) == HOSTS * FILE_PACKETS * 60 // FILE_SECONDS

    for _ in range(ROUNDS):
        for name, is_first, is_cold in (("first search, cold", True, True),
                                        ("first search, warm", True, False),
                                        ("repeated search, cold", False, True),
                                        ("repeated search, warm", False, False)):
            if is_first:
                forget(store)
            if is_cold:
                evict(store)
            else:
                # The search reads the same files again only if it has the same index.
                saved = {path: path.read_bytes() for path in store.glob(f"*/{INDEX}")}
                timed(search, scratch)
                forget(store)
                for path, data in saved.items():
                    path.write_bytes(data)
            note(name, search)
    forget(store)
    evict(store)
    note("first search with `--exhaustive`, cold", [*search, "--exhaustive"])
    for _ in range(ROUNDS):
        evict(store)
        note("with a complete index, cold", search)
        note("with a complete index, warm", search)
    evict(store)
    note("mergecap with editcap, cold", [
        "sh", "-c", f"mergecap -w - {shlex.quote(str(store))}/*/*.pcapng | editcap -A "
        f"{seconds_text(start)} -B {seconds_text(start + 60 * S)} - {shlex.quote(str(out))}"])
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000, help="of 10 MB each (default: 1000)")
    parser.add_argument("--dir", default="/var/tmp", help="where to make the store")
    options = parser.parse_args()
    if options.files < 3 * HOSTS:
        parser.error(f"give at least {3 * HOSTS} files")
    # mergecap opens all of its files at once.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory(prefix="fastpkt-search-", dir=options.dir) as scratch:
        results = measure(Path(scratch), options.files)
    print(f"One minute ({HOSTS * FILE_PACKETS:,} packets) out of {options.files / 100:g} GB in "
          f"{options.files:,} files of {HOSTS} hosts\n")
    print("| Search | Median seconds | Range | Peak memory |\n|---|---|---|---|")
    for name, runs in results.items():
        seconds = [run[0] for run in runs]
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}" if len(runs) > 1 else "one run"
        print(f"| {name} | {statistics.median(seconds):.2f} | {spread} | "
              f"{max(run[1] for run in runs):.0f} MB |")


if __name__ == "__main__":
    main()
