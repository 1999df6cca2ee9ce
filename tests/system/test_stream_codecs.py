"""The stream's codecs: each batch names its own, and a sender uses what its collector reads."""
import os
import signal
import socket
import struct
import subprocess
import time
import zlib

import pytest
import stream_peer as spec
import test_collector_files
import test_compatibility
from collector_lab import PORT, numbered, output_of
from lab import CAPTURE, PATIENCE, wait_until
from releases import numbered as numbered_frames
from test_collector_files import counts, gaps, kill, resume
from test_collector_losses import restart, store_a_run
from wire import write_pcap

site, release = test_collector_files.site, test_compatibility.release
FRAMES = numbered_frames(0, 5000)
PLAIN_BYTES = sum(map(len, FRAMES))


def test_batches_from_the_codecs_own_programs_are_stored(site):
    site.collect()
    peer = site.peer().join()
    for codec in 0, spec.ZLIB, spec.ZSTD, spec.LZ4:
        peer.store(numbered(peer.packets, 250), flags=spec.COMPRESSED, codec=codec)
    assert site.numbers("mock") == list(range(1000))


@pytest.mark.parametrize("codec", [spec.ZSTD, spec.LZ4], ids=["zstd", "lz4"])
def test_a_bad_batch_is_refused_and_leaves_nothing(site, codec):
    def batch(records=numbered(0, 3), flags=spec.COMPRESSED, codec=codec, **options):
        return spec.batch(b"mock", 1, 0, records, flags, codec=codec, **options)

    site.collect()
    for name, bad in {
        "cut": batch(change=lambda data: data[:-1]), "empty": batch(change=lambda data: b""),
        "second frame": batch(change=lambda data: data + spec.compressed(b"", spec.ZSTD)),
        "shorter": batch(records_size=3076), "unknown codec": batch(codec=4),
        "bomb": batch([spec.long_record(b""), bytes(10**6)], records_size=25, count=1),
        "other codec": batch(change=lambda data: zlib.compress(b"".join(numbered(0, 3)))),
        "codec without the flag": batch(flags=0),
        "codec in version 1": spec.message(spec.BATCH, batch()[16:], 1 | codec << 8),
        "no codec in version 2": spec.message(spec.BATCH, batch(codec=0)[16:], 1, version=2),
    }.items():
        peer = site.peer().join()
        peer.send(bad)
        assert peer.refusal() == spec.BAD_MESSAGE, name
    site.peer().join().store(numbered(7, 3), flags=spec.COMPRESSED, codec=codec)
    assert site.numbers("mock") == [7, 8, 9]


def receive_message(stream):
    prefix = stream.read(16)
    return prefix + stream.read(struct.unpack_from("<I", prefix, 8)[0] - 16)


def first_full_batch(site, readable, *options):
    """As a collector that knows only docs/stream-format.md, and announces these codecs."""
    with spec.socket_in(site.pair.b) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((site.pair.B, PORT))
        listener.listen()
        sender = site.ship(FRAMES[:100], *options, security=site.plain)
        with listener.accept()[0] as connection, connection.makefile("rb") as stream:
            connection.settimeout(PATIENCE)
            assert receive_message(stream)[12:14] == bytes([1, spec.HELLO])
            connection.sendall(spec.control(spec.WELCOME, number=readable))
            while (message := receive_message(stream))[13] != spec.BATCH or not message[32]:
                assert message[12] == 1
            sender.stop(-signal.SIGKILL, signal.SIGKILL)
    return message, sender.err


def unpacked(message):
    stored = message[42 + message[40] + message[41]:]
    if message[15] == spec.ZSTD:
        return subprocess.check_output(["zstd", "-dc"], input=stored)
    if message[15] == spec.LZ4:
        legacy_frame = struct.pack("<II", 0x184c2102, len(stored)) + stored
        return subprocess.check_output(["lz4", "-dc"], input=legacy_frame)
    return zlib.decompress(stored) if message[14] & spec.COMPRESSED else stored


@pytest.mark.parametrize("options, readable, codec, falls_back", [
    ("--compress", spec.ALL_CODECS, spec.ZSTD, False), ("--compress", 0, 0, True),
    ("--codec lz4", 2**64 - 1, spec.LZ4, False), ("--codec lz4", 1 << spec.ZSTD, 0, True),
    ("--compress --codec zlib", spec.ALL_CODECS, 0, False)])
def test_a_sender_uses_only_what_the_welcome_announces(site, options, readable, codec, falls_back):
    message, said = first_full_batch(site, readable, *options.split())
    assert message[12:16] == bytes([2 if codec else 1, spec.BATCH, spec.COMPRESSED, codec])
    assert unpacked(message) == unpacked(first_full_batch(site, readable)[0])
    assert ("so it gets zlib" in said) == falls_back


@pytest.mark.parametrize("codec", ["zlib", "zstd", "lz4"])
def test_packets_arrive_whether_or_not_their_batch_shrinks(site, codec):
    site.collect(tls=True)
    frames = FRAMES + [os.urandom(200000) for _ in range(3)] + FRAMES
    summary = site.ship(frames, "--codec", codec).wait().summary
    assert summary["codec"] == codec and summary["stream_bytes"] < 600000 + PLAIN_BYTES
    assert site.merged("one") == frames


def start_release(site, release):
    site.collector = site.pair.b.start(release / "tools/fastpkt-collect", *site.command()[1:])
    site.collector.wait_for("listening on")


def test_a_spool_reaches_a_released_collector_and_then_its_successor(site, release):
    """The sender fills the spool before it knows its collector, and outlives the upgrade."""
    options = "--compress", "--spool", site.folder / "spool"
    early = site.ship(FRAMES, *options, security=site.plain).wait_for("cannot send")
    # The tool reads so few packets at once, and spools them when it is stopped.
    early.wait_for('"ready"')
    time.sleep(0.3)
    summary = early.stop().summary
    assert (summary["spooled"], summary["codec"]) == (len(FRAMES), None)

    start_release(site, release)
    sender = site.pair.a.start(
        CAPTURE, "--json", "--send", f"{site.pair.B}:{PORT}", "--id", "one",
        *site.plain, *options, "-r", "-", stdin=subprocess.PIPE)
    sender.popen.stdin.write((site.folder / "shipped.pcap").read_bytes()[:24])
    sender.popen.stdin.flush()
    wait_until(lambda: not any(site.folder.glob("spool/*.batches")), "the spool to be sent")
    site.collector.stop()
    site.collect()
    sender.popen.stdin.write((site.folder / "shipped.pcap").read_bytes()[24:])
    sender.popen.stdin.close()
    summary = sender.wait().summary
    assert sender.err.count("cannot read zstd") == 1 and summary["codec"] == "zstd"
    assert summary["stream_bytes"] < PLAIN_BYTES and site.merged("one") == 2 * FRAMES


def test_a_released_sender_compresses_for_todays_collector(site, release):
    site.collect()
    write_pcap(site.folder / "in.pcap", FRAMES)
    summary = site.pair.a.run(release / "tools/fastpkt-capture", "--json", "--send",
                              f"{site.pair.B}:{PORT}", "--id", "one", *site.plain, "--compress",
                              "-r", site.folder / "in.pcap").summary
    assert summary["stream_bytes"] < PLAIN_BYTES / 2 and site.merged("one") == FRAMES


def compress(codec, path):
    packed = path.with_name(path.name + {"zstd": ".zst", "lz4": ".lz4"}[codec])
    output_of(codec, "-q", "--rm", *(["-m"] if codec == "lz4" else []), path)
    return packed


@pytest.mark.parametrize("codec", ["zstd", "lz4"])
def test_the_collector_checks_a_compressed_copy_of_its_file(site, codec):
    store_a_run(site)
    path, = site.files()
    data = path.read_bytes()
    packed = compress(codec, path)
    assert restart(site) == (50, 0, 0)
    path.write_bytes(data[:-20 * test_collector_files.BLOCK])
    packed.unlink()
    compress(codec, path)
    assert restart(site) == (30, 1, 20) and gaps(site) == [(1, 30, 20, "lost")]


@pytest.mark.parametrize("codec", ["zstd", "lz4"])
def test_packets_are_stored_once_although_the_open_file_is_compressed(site, codec):
    site.collect("--json")
    peer = site.peer().join().store(numbered(0, 10))
    packed = compress(codec, *site.files())
    peer.store(numbered(10, 10))
    site.collector.wait_for("was deleted or replaced while it was open")
    kill(site)
    site.collect("--json")
    resume(site, 10).store(numbered(10, 15))
    assert counts(site) == (25, 0, 0)
    packed.with_suffix("").write_bytes(subprocess.check_output([codec, "-dc", packed]))
    assert site.numbers("mock") == list(range(25))
