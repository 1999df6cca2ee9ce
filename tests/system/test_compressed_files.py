"""Files that are written as zstd and lz4, judged by those programs and by Wireshark's."""
import os
import subprocess

import pytest
from lab import CAPTURE, wait_until
from test_files import counts, folder, many, noise, rewrite, run  # noqa: F401

pytestmark = pytest.mark.parametrize("codec, ending", [("zstd", ".zst"), ("lz4", ".lz4")])


def unpacked(codec, path):
    """The programs fail on a file that is not whole."""
    return run(codec, "-dc", path).stdout


def holds(codec, path, content):
    done = subprocess.run([codec, "-dc", path], capture_output=True)
    return not done.returncode and done.stdout == content


@pytest.fixture
def growing(folder, ending):  # noqa: F811
    """A recorder that writes whatever the test feeds it at once."""
    with subprocess.Popen([CAPTURE, "-r", "-", "-U", "-w", f"f{ending}"], stdin=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as tool:
        yield tool
        tool.kill()


def feed(tool, codec, ending, content, start, end):
    tool.stdin.write(content[start:end])
    tool.stdin.flush()
    wait_until(lambda: holds(codec, f"f{ending}", content[:end]), "the packets to be in the file")


def test_both_formats_are_read_by_others_and_by_us(folder, codec, ending):  # noqa: F811
    content = noise(600) + many(600)[24:]
    for name in "f.pcap", "f.pcapng":
        rewrite("-", name, input=content)
        rewrite("-", name + ending.upper(), input=content)
        assert unpacked(codec, name + ending.upper()) == (folder / name).read_bytes()
        assert counts(name + ending.upper()) == [1200]
        assert rewrite(name + ending.upper(), "-").stdout[24:] == content[24:]


def test_a_file_is_whole_while_it_grows_and_after_a_kill(growing, codec, ending):
    content, record = noise(40), 1016
    for first, end in (0, 1), (1, 2), (2, 40):
        feed(growing, codec, ending, content, first and 24 + first * record, 24 + end * record)
    growing.kill()
    growing.wait()
    assert counts(f"f{ending}") == [40] and unpacked(codec, f"f{ending}") == content


def test_a_slow_reader_is_not_confused_by_what_is_added_meanwhile(growing, codec, ending):
    content, first = many(2100), len(many(2000))
    feed(growing, codec, ending, content, 0, first)
    with subprocess.Popen([CAPTURE, "-r", f"f{ending}", "-w", "-"], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as reader:
        start = reader.stdout.read(100)
        feed(growing, codec, ending, content, first, len(content))
        assert start + reader.stdout.read() == content[:first] and reader.wait() == 0


def test_a_full_disk_leaves_a_whole_file_with_what_was_counted(pair, codec, ending):
    disk, content = pair.folder / "disk", noise(2000)
    disk.mkdir()
    (pair.folder / "in").write_bytes(content)
    pair.a.run("mount", "-t", "tmpfs", "-o", "size=1300k", "tmpfs", disk)
    written = pair.a.run(CAPTURE, "--json", "-r", pair.folder / "in", "-w", disk / f"f{ending}",
                         status=1).summary["written"]
    seen = f"/proc/{pair.a.pid}/root{disk}/f{ending}"
    assert 0 < written < 2000 and unpacked(codec, seen) == content[:24 + written * 1016]


def test_a_frame_without_its_trailer_still_gives_every_packet(folder, codec, ending):  # noqa: F811
    """That is what the reader of a pipe gets from a writer that was killed."""
    rewrite("-", f"f{ending}", input=many(300))
    torn = (folder / f"f{ending}").read_bytes()[:-7 if codec == "zstd" else -4]
    done = rewrite("-", "-", input=torn, status=1)
    assert done.stdout == many(300) and "truncated" in done.err


def test_rotated_files_keep_the_ending_and_the_hook_gets_them(folder, codec, ending):  # noqa: F811
    (folder / "hook").write_text(f'#!/bin/sh\n{codec} -qt "$1" && mv "$1" "tested-${{1##*/}}"\n')
    (folder / "hook").chmod(0o755)
    rewrite("-", f"f.pcap{ending}", "-C", "100kB", "-z", "./hook", input=many(250))
    names = [f"tested-f.pcap{number}{ending}" for number in ("", 1, 2)]
    assert sorted(os.listdir()) == ["hook", *names] and sum(counts(*names)) == 250


def test_a_ring_reuses_its_names(folder, codec, ending):  # noqa: F811
    rewrite("-", f"f{ending}", "-C", "100kB", "-W", 2, input=many(500))
    assert sorted(os.listdir()) == [f"f0{ending}", f"f1{ending}"]
    older, newer = (unpacked(codec, name)[24:] for name in sorted(os.listdir()))
    assert older and newer and many(500).endswith(older + newer)


def test_other_ways_to_ask_for_compression_get_advice(folder, codec, ending):  # noqa: F811
    refused = subprocess.run([CAPTURE, "-r", "-", "-w", "f.pcap", "--codec", codec],
                             input=many(3), capture_output=True)
    assert refused.returncode == 2 and b"end its name in .zst" in refused.stderr
    assert b"twice" in rewrite("-", f"f.pcap{ending}", "-z", "gzip", input=many(3)).stderr
    assert b"twice" not in rewrite("-", f"g.pcap{ending}", "-z", "true", input=many(3)).stderr
