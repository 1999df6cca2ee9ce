"""Reading what the zstd, pzstd and lz4 programs write, whole or not."""
import gzip
import itertools
import json
import os
import random
import re
import select
import struct
import subprocess

import pytest
from lab import CAPTURE, CLIENT, LOADTEST, PATIENCE
from programs import worker
from test_file_faults import FRAMES, KINDS, packets_of, pcapng
from wire import Capture
from fuzz_reader_seeds import frame, pcap, skippable, through

NOISE = random.Random(1).randbytes(1 << 20)
# About 1 MB, which compresses to half: several blocks, and more than one read.
MANY = [frame(i % 200, 18) + NOISE[500 * i:500 * i + 500] + bytes(i % 900) for i in range(1100)]
LARGE, SMALL = pcap(MANY), KINDS["nano"]
CODECS = "zstd", "lz4"


def salvaged(codec, content):
    """The whole packets in what the codec's own program gets out of the content."""
    size = len(subprocess.run([codec, "-dc"], input=content, capture_output=True).stdout) - 24
    ends = itertools.accumulate(16 + len(data) for data in MANY)
    return [data for data, end in zip(MANY, ends) if end <= size]


@pytest.mark.parametrize("command", [
    "zstd", "zstd --no-check --fast=3", "zstd -9 --long", "zstd -T2 --rsyncable", "pzstd -p 2",
    "lz4", "lz4 -B4 -BD", "lz4 -B5 -BX --no-frame-crc", "lz4 -9 --no-frame-crc"])
def test_the_programs_files_are_read_whatever_their_name(command, tmp_path):
    content = through(command, LARGE)
    assert packets_of(content, 0)[0] == MANY
    (tmp_path / "misnamed.gz").write_bytes(content)
    assert subprocess.check_output([CAPTURE, "-r", tmp_path / "misnamed.gz", "-w", "-"],
                                   stderr=subprocess.DEVNULL)[24:] == LARGE[24:]


def test_editcaps_output_is_read_through_each_program():
    for codec in CODECS:
        converted = subprocess.check_output(["editcap", "-F", "pcapng", "-", "-"], input=LARGE)
        assert packets_of(through(codec, converted), 0)[0] == MANY


def test_frames_of_any_codec_follow_each_other_and_may_split_a_record():
    parts = [through("zstd", SMALL[:5]), skippable(b"\x28\xb5\x2f\xfd"),
             through("lz4", SMALL[5:70]), through("zstd", b""), bytes(9),
             gzip.compress(SMALL[70:99]), through("lz4", b""),
             skippable(bytes(300000), 15), through("zstd", SMALL[99:])]
    for ending in b"", skippable(b""), skippable(bytes(5000)), skippable(bytes(256)):
        frames, said = packets_of(skippable(b"first") + b"".join(parts) + ending, 0)
        assert frames == FRAMES and "zero" not in said


def test_joined_files_are_all_read():
    frames, said = packets_of(through("zstd", SMALL) + through("lz4", pcapng(FRAMES)), 0)
    assert frames == 2 * FRAMES and "joined together" in said


@pytest.mark.parametrize("codec", CODECS)
def test_where_plain_and_compressed_meet_the_message_gives_a_command_that_works(codec):
    packed = through(codec, SMALL)
    for content, first in [(packed + SMALL, FRAMES), (SMALL + packed, FRAMES),
                           (pcapng(FRAMES) + packed, FRAMES), (SMALL[:-9] + packed, FRAMES[:9]),
                           (through(codec, SMALL[:-9] + SMALL), FRAMES[:9])]:
        frames, said = packets_of(content, 1)
        rest = subprocess.check_output(re.search("`(.*)`", said)[1], shell=True, input=content)
        assert frames == first and packets_of(rest, 0)[0] == FRAMES


@pytest.mark.parametrize("command", ["zstd", "zstd --no-check", "lz4 -B4",
                                     "lz4 -B4 --no-frame-crc"])
def test_a_truncated_file_gives_what_its_program_gives(command):
    codec, content = command.split()[0], through(command, LARGE)
    for kept in 5, len(content) // 3, len(content) - 30, len(content) - 1:
        torn = content[:kept]
        expected = salvaged(codec, torn)
        for tail, cause in (b"", "cut off"), (bytes(8192), f"{codec} data ends in zero bytes"):
            # Zeros in place of zeros do no harm.
            if tail and not any(content[kept:]):
                continue
            done = subprocess.run([CAPTURE, "-r", "-", "-w", "-"], input=torn + tail,
                                  capture_output=True)
            assert done.returncode == 1 and cause in done.stderr.decode()
            assert LARGE[24:].startswith(done.stdout[24:])
            assert len(done.stdout[24:]) >= len(pcap(expected)[24:]) and (expected or kept == 5)


@pytest.mark.parametrize("command", ["zstd --no-check", "lz4 --no-frame-crc"])
def test_a_last_packet_that_ends_in_zeros_is_no_damage(command):
    for zeros in 1, 5, 12, 50:
        frames = [NOISE[:60000] + bytes(zeros)]
        assert packets_of(through(command, pcap(frames)), 0)[0] == frames


@pytest.mark.parametrize("codec", CODECS)
def test_zeros_after_a_whole_file_get_a_notice(codec):
    frames, said = packets_of(through(codec, SMALL) + bytes(4096), 0)
    assert frames == FRAMES and f"zero bytes after its {codec} data" in said


def block_starts(codec, content):
    at = 6 if codec == "zstd" else 7
    while True:
        yield at
        if codec == "zstd":
            header = int.from_bytes(content[at:at + 3], "little")
            at += 3 + (1 if header >> 1 & 3 == 1 else header >> 3)
        else:
            at += 4 + struct.unpack_from("<I", content, at)[0] % 2**31


@pytest.mark.parametrize("command, block", [("zstd", 128 << 10), ("lz4 -B4", 64 << 10)])
def test_every_block_before_the_damage_is_delivered(command, block):
    codec, content = command.split()[0], through(command, LARGE)
    starts = block_starts(codec, content)
    at = [next(starts) for _ in range(4)][-1]
    frames, said = packets_of(content[:at] + b"\xff\xff\xff\x7f" + content[at + 4:], 1)
    assert len(pcap(frames)) <= 3 * block < len(pcap(MANY[:len(frames) + 1]))
    assert frames == MANY[:len(frames)] and f"damaged {codec} data" in said

    frames, said = packets_of(content[:-1] + bytes([content[-1] ^ 0x55]), 1)
    assert frames == MANY and "checksum" in said.lower()
    frames, said = packets_of(content + b"some words", 1)
    assert frames == MANY and "other bytes follow its end" in said


@pytest.mark.parametrize("content, advice", [
    (lambda: through("zstd --long=28", SMALL), "limit of 128 MiB"),
    (lambda: through("lz4 -l", SMALL), "legacy format"),
    (lambda: through("lz4", through("zstd", SMALL)), "compressed twice")])
def test_what_is_not_read_gets_a_command_that_works(content, advice):
    done = subprocess.run([CAPTURE, "-r", "-"], input=content(), capture_output=True)
    said = done.stderr.decode()
    piped = subprocess.check_output(re.search("`(.*)`", said)[1], shell=True, input=content())
    assert done.returncode and advice in said and packets_of(piped, 0)[0] == FRAMES


def test_a_missing_dictionary_is_named():
    header = b"\x28\xb5\x2f\xfd" + bytes([1, 0, 7])
    assert "needs a dictionary" in packets_of(through("zstd", SMALL) + header, 1)[1]


@pytest.mark.plain_only
def test_memory_does_not_grow_with_the_data(tmp_path):
    records = through("zstd", pcap([bytes(60000)] * 200)[24:])
    (tmp_path / "large").write_bytes(through("zstd", pcap([])) + records * 100)
    lines = subprocess.check_output(["prlimit", "--data=100000000", CAPTURE, "--json", "-r",
                                     tmp_path / "large", "-w", "/dev/null"]).splitlines()
    assert json.loads(lines[-1])["captured"] == 20000


@pytest.mark.parametrize("codec", CODECS)
def test_a_pipe_delivers_each_block_at_once(codec):
    """These stored blocks end in zeros, and their frame stays open."""
    data = pcap([frame(0, 18) + bytes(6)])
    start = (b"\x28\xb5\x2f\xfd\0\0" + (len(data) << 3).to_bytes(3, "little") if codec == "zstd"
             else through("lz4 --no-frame-crc", data)[:7] + struct.pack("<I", 2**31 + len(data)))
    with subprocess.Popen([CAPTURE, "-r", "-", "-U", "-w", "-"], stdin=subprocess.PIPE, bufsize=0,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tool:
        for byte in start + data:
            tool.stdin.write(bytes([byte]))
        got = b""
        while len(got) < len(data):
            assert select.select([tool.stdout], [], [], PATIENCE)[0]
            assert (more := os.read(tool.stdout.fileno(), 1000))
            got += more
        assert got[24:] == data[24:]


@pytest.mark.parametrize("codec", CODECS)
def test_replay_and_the_load_test_read_them(pair, codec):
    (pair.folder / "packed").write_bytes(through(codec, SMALL))
    capture = Capture(pair.b, "b0", len(FRAMES), "udp")
    pair.a.run(CLIENT, "--replay", pair.folder / "packed", "--speed", 1000, pair.B)
    assert [data[42:] for data in capture.frames()] == [data[42:] for data in FRAMES]
    pair.a.run(LOADTEST, "--replay", pair.folder / "packed", "-n", 100, "--expect", "pass",
               worker(pair.folder, 1))
