"""Files that are written at full speed stay whole: after a kill, on a full disk, and as they grow.

bench-writer feeds the recorder from memory, so a write is nearly always under way. The disk is an
ext4 image in memory. Set FASTPKT_KILLS for more kills than the few that suit every run.
"""
import fcntl
import os
import random
import struct
import subprocess
import time
import zlib
from pathlib import Path

import pytest
from lab import BUILD, CAPTURE, PATIENCE

WRITER = BUILD / "tests/bench-writer"
KILLS = int(os.environ.get("FASTPKT_KILLS", 4))
MIB = 1 << 20
DECOMPRESSORS = {".gz": "gzip", ".zst": "zstd", ".lz4": "lz4"}
# More than any disk here holds.
ENDLESS = 50_000_000


def mount(pair, kind="ext4", size=192 * MIB, sector=512):
    """Returns the folder by a name that is valid outside host b as well."""
    memory, disk = pair.folder / "memory", pair.folder / "disk"
    script = f"mkdir {memory} {disk}; mount -t tmpfs -o size={size} none "
    if kind == "tmpfs":
        script += str(disk)
    else:
        if not Path("/dev/loop-control").exists():
            pair.b.configure("modprobe -a loop ext4 crc32c_generic")
        # A device that is detached while it is mounted goes away with the mount.
        script += (f"{memory}; truncate -s {size} {memory}/image;"
                   f"mkfs.ext4 -q -b 4096 -O ^has_journal {memory}/image;"
                   f"loop=$(losetup -f --show -b {sector} {memory}/image);"
                   f"mount $loop {disk} || failed=1; losetup -d $loop; test -z \"$failed\"")
    pair.b.configure(script)
    return Path(f"/proc/{pair.b.pid}/root{disk}")


def judged_count(path):
    """The packets in the file, which tcpdump and the compression's own program must find whole."""
    program = DECOMPRESSORS.get(path.suffix, "cat")
    ran = subprocess.run(["bash", "-o", "pipefail", "-c",
                          f"{program} {'' if program == 'cat' else '-dc'} | tcpdump --count -r -"],
                         input=path.read_bytes(), capture_output=True)
    assert ran.returncode == 0, ran.stderr
    return int(ran.stdout.split()[0])


def record_ends(content, pcapng):
    at, ends = 0 if pcapng else 24, set()
    while at < len(content):
        at += struct.unpack_from("I", content, at + 4)[0] if pcapng else \
            16 + struct.unpack_from("I", content, at + 8)[0]
        ends.add(at)
    return ends


def follow_and_kill(writer, path, size, delay):
    """Reads as `tail -f` does. Returns the bytes, and each offset at which the file had ended."""
    content, ends, deadline = bytearray(), [], time.monotonic() + PATIENCE
    with open(path, "rb", buffering=0) as file:
        while len(content) < size:
            assert writer.status is None and time.monotonic() < deadline, writer.err
            ends.append(os.fstat(file.fileno()).st_size)
            content += file.read(min(ends[-1], size) - len(content))
        time.sleep(delay)
        writer.popen.kill()
        writer.wait(-9)
        return content + file.read(), ends


@pytest.mark.needs_real_cpu("it writes hundreds of megabytes")
@pytest.mark.parametrize("name, sizes, threads, sector", [
    ("f.pcapng", "64-1518", 2, 512), ("f.pcapng", "64", 1, 4096), ("f.pcap", "64-1518", 2, 512),
    ("f.pcap.gz", "64-1518", 1, 512), ("f.pcapng.zst", "64-1518", 2, 512),
    ("f.pcap.lz4", "64-1518", 1, 4096)])
def test_a_file_is_whole_while_it_grows_and_after_a_kill(pair, name, sizes, threads, sector):
    path = mount(pair, size=1024 * MIB, sector=sector) / name
    is_plain = path.suffix not in DECOMPRESSORS
    # Before the first record that ends on a sector, the file goes through the page cache.
    settled = 4 * MIB if is_plain else 64 * 1024
    for seed in range(KILLS):
        chance = random.Random(seed)
        path.write_bytes(b"")
        writer = pair.b.start(WRITER, path, "direct", sizes, ENDLESS, threads, seed)
        followed, ends = follow_and_kill(writer, path, int(settled * chance.uniform(1.1, 2)),
                                         chance.uniform(0, 0.003))
        assert judged_count(path) > 1000
        if path.suffix not in (".zst", ".lz4"):
            assert followed == path.read_bytes()
        if is_plain:
            assert {end for end in ends if end > settled} <= record_ends(followed, "ng" in name)


@pytest.mark.needs_real_cpu("it writes hundreds of megabytes")
@pytest.mark.parametrize("name, sizes, kind", [
    ("f.pcap", "68", "ext4"), ("f.pcapng", "64-1518", "tmpfs")])
def test_a_write_through_the_page_cache_outlives_a_kill(pair, name, sizes, kind):
    """Records of 80 bytes never end on a sector of a pcap file, and tmpfs has no direct writes."""
    path = mount(pair, kind, size=1024 * MIB) / name
    for seed in range(KILLS):
        chance = random.Random(seed)
        path.write_bytes(b"")
        writer = pair.b.start(WRITER, path, "direct", sizes, ENDLESS, 1, seed)
        follow_and_kill(writer, path, int(MIB * chance.uniform(1, 4)), chance.uniform(0, 0.001))
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
        assert judged_count(path) > 1000


@pytest.mark.parametrize("name, kind", [
    ("f.pcapng", "ext4"), ("f.pcap", "ext4"), ("f.pcap.gz", "ext4"), ("f.pcap.zst", "ext4"),
    ("f.pcapng.lz4", "ext4"), ("f.pcapng", "tmpfs"), ("f.pcap.zst", "tmpfs")])
def test_a_full_disk_keeps_exactly_the_packets_that_count_as_written(pair, name, kind):
    is_plain = Path(name).suffix not in DECOMPRESSORS
    path = mount(pair, kind, size=(14 if is_plain else 1) * MIB) / name
    writer = pair.b.run(WRITER, path, "direct", "64-1518", ENDLESS, 2, status=1)
    assert "No space left" in writer.err
    assert judged_count(path) == int(writer.out.split()[0]) > 1000


@pytest.mark.parametrize("name", ["f.pcapng", "f.pcap.gz", "f.pcap.zst", "f.pcap.lz4"])
def test_padding_is_invisible_and_the_page_cache_stays_empty(pair, name):
    path = mount(pair) / name
    pair.b.run(WRITER, path, "direct", "64-1518", 30_000, 1)
    cached = int(pair.b.run("fincore", "-nb", "-o", "RES", path).out)
    assert cached < path.stat().st_size / 3
    assert pair.b.run("capinfos", "-TrcM", path).out.split()[-1] == "30000"
    copy, unpadded = path.with_name("copy.pcap"), path.with_name("unpadded.pcap")
    pair.b.run(CAPTURE, "-r", path, "-w", copy)
    pair.b.run(WRITER, unpadded, "inline", "64-1518", 30_000, 1)
    assert copy.read_bytes() == unpadded.read_bytes()


def test_gzip_takes_small_chunks_so_that_a_rotation_waits_for_little(pair):
    path = pair.folder / "f.pcap.gz"
    pair.b.run(WRITER, path, "direct", "64-1518", 10_000, 1)
    rest, sizes = path.read_bytes(), []
    while rest:
        member = zlib.decompressobj(16 + zlib.MAX_WBITS)
        sizes.append(len(member.decompress(rest)))
        rest = member.unused_data
    assert sum(sizes) > 4 * MIB and max(sizes) <= MIB
