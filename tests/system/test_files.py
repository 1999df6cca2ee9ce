"""Capture files, as Wireshark's tools and tcpdump see them."""
import gzip
import json
import os
import random
import resource
import select
import shutil
import struct
import subprocess
import sys
import time

import pytest
from lab import CAPTURE, CAPTURES, PATIENCE, ROOT, peak_kib, wait_until

sys.path.append(str(ROOT / "tests/fuzz"))
from fuzz_reader_seeds import MICRO, Blocks, frame, pcap, rich_section, samples  # noqa: E402

PCAPNG = b"\n\r\r\n"
FIELDS = ["frame.time_epoch", "frame.len", "frame.cap_len", "frame.encap_type", "frame.md5_hash"]
PUBLIC = sorted(CAPTURES.glob("*.pcap*"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=PATIENCE, **options)
    done.err = done.stderr.decode(errors="replace")
    assert "Sanitizer" not in done.err and "runtime error" not in done.err, done.err
    assert done.returncode == status, done.err
    return done


def rewrite(source, target, *arguments, **options):
    return run(CAPTURE, "-r", source, "-w", target, *arguments, **options)


def summary(done):
    return json.loads(done.stdout.splitlines()[-1])


def tshark(path, fields=FIELDS):
    out = run("tshark", "-n", "-r", path, "-o", "frame.generate_md5_hash:TRUE", "-T", "fields",
              *(f"-e{field}" for field in fields)).stdout
    return [line.split("\t") for line in out.decode().splitlines()]


def counts(*paths):
    """capinfos fails on a file that is not whole."""
    out = run("capinfos", "-TrcM", *paths).stdout.decode()
    return [int(line.split("\t")[1]) for line in out.splitlines()]


def as_micro(path):
    """The packets alone, in editcap's words."""
    return run("editcap", "-F", "pcap", path, "-").stdout[24:]


def many(count, size=958):
    return pcap(frame(i, size) for i in range(count))


def noise(count):
    return pcap(random.Random(i).randbytes(1000) for i in range(count))


def blocks(content):
    """Of pcapng, each with its section's length blanked."""
    at = 0
    while at < len(content):
        section = content[at:at + 4] == PCAPNG
        if section:
            order = "<" if content[at + 8] == 0x4d else ">"
        kind, size = struct.unpack_from(order + "II", content, at)
        block = content[at:at + size]
        yield kind, block[:16] + block[24:] if section else block
        at += size


def script(path, text):
    path.write_text("#!/bin/sh\n" + text)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("name", ["micro-big-endian", "patched", "legacy-raw", "fcs",
                                  "gzip-members"])
def test_pcap_of_any_kind_converts_under_any_name(folder, name):
    (folder / "in.txt").write_bytes(samples()[name])
    rewrite("in.txt", "out.pcapng.gz")
    rewrite("out.pcapng.gz", "back.pcap")
    assert gzip.decompress((folder / "out.pcapng.gz").read_bytes())[:4] == PCAPNG
    assert counts("out.pcapng.gz", "back.pcap") == [4, 4]
    assert as_micro("out.pcapng.gz") == as_micro("back.pcap") == as_micro("in.txt")
    if name == "fcs":
        assert (folder / "back.pcap").read_bytes() == samples()[name]


def test_nanoseconds_stay_unless_microseconds_are_asked_for(folder):
    (folder / "in").write_bytes(many(1))
    for arguments, fraction in [((), "000123456"), (("--format", "pcapng"), "000123456"),
                                (("--micro",), "000123000")]:
        rewrite("in", "out", *arguments)
        line = run("tcpdump", "-Z", "root", "--nano", "-ttnr", "-",
                   input=(folder / "out").read_bytes()).stdout.decode()
        assert line.startswith(f"1700000000.{fraction} IP 198.19.0.1.40000")


@pytest.mark.parametrize("name", ["sections", "simple"])
def test_pcapng_rewrites_to_the_same_bytes(name):
    content = samples()[name]
    assert rewrite("-", "-", "--format", "pcapng", input=content).stdout == content


def test_every_clock_reads_as_tshark_reads_it(folder):
    (folder / "in").write_bytes(rich_section(">"))
    rewrite("in", "out.pcap", "ip and ip[2:2] > 0 and len > 59")
    expected = [row for row in tshark("in") if row[3] == "1"]
    assert expected and tshark("out.pcap") == expected


def test_mixed_link_types_do_not_fit_pcap(folder):
    (folder / "in").write_bytes(rich_section("<"))
    assert "write pcapng" in rewrite("in", "out.pcap", status=1).err
    assert counts("out.pcap") == [1]


def test_a_later_interface_with_a_larger_snaplen_is_not_cut(folder):
    make = Blocks()
    (folder / "in").write_bytes(make.section() + make.interface(1, snaplen=64) + make.interface(1)
                                + make.packet(0, 0, frame(0)) + make.packet(1, 0, frame(1, 900)))
    out = rewrite("in", "-").stdout
    assert frame(1, 900) in run("tcpdump", "-Z", "root", "-r", "-", "-w", "-", input=out).stdout


def test_each_rotated_pcapng_stands_alone(folder):
    content = rich_section("<", 3000) + rich_section(">", 3000)
    (folder / "in").write_bytes(content)
    rewrite("in", "out.pcapng", "-C", 1)
    parts = sorted(folder.glob("out*"))
    assert len(parts) == 3 and sum(counts(*parts)) == 24000
    context = {0x0a0d0d0a, 1, 4, 10}
    split = [list(blocks(part.read_bytes())) for part in parts]
    whole = list(blocks(content))
    assert split[1][:7] == whole[:7]
    assert split[2][:7] == list(blocks(rich_section(">")))[:7]
    assert [block for part in split for block in part if block[0] not in context] == \
        [block for block in whole if block[0] not in context]


def test_names_beyond_what_is_repeated_and_a_huge_block_are_still_copied():
    make = Blocks()
    names = make.block(4, make.options([(1, bytes(4) + b"n" * 60000 + b"\0")]))
    content = rich_section("<") + names * 40 + make.block(0x7777, bytes(2**24 - 12))
    assert rewrite("-", "-", "--format", "pcapng", input=content).stdout == content


def test_endless_interfaces_meet_a_limit():
    make = Blocks()
    content = make.section() + make.interface(1) * 65536
    done = rewrite("-", "out.pcapng", input=content + make.interface(1), status=1)
    assert f"65536 interfaces at offset {len(content)}" in done.err


def test_a_name_that_repeats_as_summer_time_ends_is_not_overwritten(folder):
    # A zone that has just set its clocks back by an hour. Rules hold within a UTC year.
    change = time.time() - 1
    clock = time.gmtime(change)
    zone = (f"AAA0BBB,{(clock.tm_yday + 180) % 365}/0,{clock.tm_yday - 1}/"
            f"{clock.tm_hour + 1}:{clock.tm_min}:{clock.tm_sec}")
    for second in range(60):
        (folder / f"{second:02}").write_bytes(b"an hour old")
        os.utime(f"{second:02}", (change - 3600, change - 3600))
    done = rewrite("-", "%S", "-G", 1, input=many(1), env={**os.environ, "TZ": zone})
    assert "holds a recent capture" in done.err
    assert {path.read_bytes() for path in folder.glob("??")} == {b"an hour old"}


if PUBLIC:
    @pytest.mark.parametrize("path", PUBLIC, ids=lambda path: path.name)
    def test_public_captures_rewrite_whole(folder, path):
        rewrite(path, "out.pcapng")
        content = path.read_bytes()
        if content.startswith(PCAPNG):
            assert list(blocks((folder / "out.pcapng").read_bytes())) == list(blocks(content))
        else:
            assert run("editcap", "-F", "nsecpcap", "out.pcapng", "-").stdout[24:] == \
                run("editcap", "-F", "nsecpcap", path, "-").stdout[24:]


def test_frames_above_65535_bytes_stay_whole(folder):
    large = frame(0) + bytes(92442 - 60)
    (folder / "in").write_bytes(pcap([large, frame(1)], magic=MICRO))
    rewrite("in", "out.pcapng")
    rewrite("out.pcapng", "out.pcap")
    assert tshark("out.pcap", ["frame.cap_len"]) == [["92442"], ["60"]]


def test_a_torn_file_gives_what_is_whole_and_the_offset(folder):
    (folder / "in").write_bytes(many(10)[:-1])
    assert f"offset {len(many(9))}" in rewrite("in", "out", status=1).err
    assert (folder / "out").read_bytes() == many(9)


def test_the_input_is_never_overwritten(folder):
    (folder / "in").write_bytes(many(3))
    assert "being read" in rewrite("in", "./in", status=1).err
    with open("in") as source:
        assert "being read" in rewrite("-", "in", stdin=source, status=1).err
    assert (folder / "in").read_bytes() == many(3)


def test_a_pipe_passes_each_packet_on_as_it_comes():
    content = many(2)
    with subprocess.Popen([CAPTURE, "-U", "-r", "-", "-w", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as tool:
        got = b""
        for end in len(many(1)), len(content):
            tool.stdin.write(content[len(got):end])
            while len(got) < end:
                assert select.select([tool.stdout], [], [], PATIENCE)[0]
                got += (part := tool.stdout.read(end))
                assert part
    assert got == content and tool.returncode == 0


@pytest.mark.parametrize("ring", [(), ("-W", 1), ("-W", 2), ("-W", 11)])
def test_size_rotation_gives_the_files_that_tcpdump_gives(folder, ring):
    content = many(3500)
    for name, tool in ("ours", [CAPTURE]), ("theirs", ["tcpdump", "-Z", "root", "--nano"]):
        (folder / name).mkdir()
        run(*tool, "-r", "-", "-w", f"{name}/f.pcap", "-C", 1, *ring, input=content)
    ours, theirs = ({path.name: path.read_bytes() for path in (folder / name).iterdir()}
                    for name in ("ours", "theirs"))
    assert ours and ours == theirs


def test_colliding_names_are_refused(folder):
    done = rewrite("-", "f", "-C", 1, "-G", 5, "-W", 3, input=many(1), status=2)
    assert "would overwrite" in done.err and not list(folder.iterdir())


def test_the_hook_gets_every_file_with_no_shell_and_a_clean_state(folder):
    hook = script(folder / "hook", 'sleep 0.3; echo "$# $1 $(nice)" >> log; echo noise\n'
                  'grep -E "^Sig(Blk|Ign)" /proc/self/status >> signals')
    done = rewrite("-", "-a b;$c", "-C", 1, "-z", hook, "--json", input=many(1500))
    assert summary(done)["written"] == 1500 and b"noise" not in done.stdout
    assert sorted((folder / "log").read_text().splitlines()) == \
        ["1 ./-a b;$c 19", "1 ./-a b;$c1 19"]
    # The C library keeps signals 32 and 33 for itself.
    assert {int(mask, 16) % 2**31 for mask in (folder / "signals").read_text().split()[1::2]} == {0}


def test_a_hook_that_is_missing_or_fails_is_reported():
    assert "no program" in rewrite("-", "f", "-z", "./absent", input=many(1), status=1).err
    assert "false failed with status 1 on f" in rewrite("-", "f", "-z", "false", input=many(1)).err


def test_max_disk_keeps_the_newest_compressed_files_and_those_of_others(folder):
    (folder / "f99").write_bytes(b"another's")
    rewrite("-", "f", "-C", 1, "-z", "gzip", "--max-disk", 2500000, input=noise(4500))
    assert sorted(os.listdir()) == ["f3.gz", "f4.gz", "f99"]
    assert counts("f3.gz", "f4.gz") == [985, 560]


def test_a_limit_on_file_size_is_an_error(folder):
    done = rewrite("-", "f", "--json", input=many(200), status=1,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (102400, 102400)))
    assert "File too large" in done.err
    assert counts("f") == [summary(done)["written"]] == [100]


def test_a_reader_that_leaves_is_a_normal_end(folder):
    # The tear is an error only if the rewrite goes on that far.
    (folder / "in").write_bytes(many(2000)[:-1])
    done = run("bash", "-c", 'set -o pipefail; "$0" -r in -w - | head -c 24', CAPTURE)
    assert done.stdout == pcap([])


def test_a_full_disk_leaves_whole_files(pair):
    source, disk = pair.folder / "in", pair.folder / "disk"
    source.write_bytes(noise(1000))
    disk.mkdir()
    pair.b.run("mount", "-t", "tmpfs", "-o", "size=600k", "tmpfs", disk)
    for name in "f.pcap", "f.pcapng", "f.pcap.gz":
        done = pair.b.run(CAPTURE, "-Z", "root", "--json", "-r", source, "-w", disk / name,
                          status=1)
        assert "No space left" in done.err
        pair.b.run("mv", disk / name, pair.folder)
        assert counts(pair.folder / name) == [done.summary["written"]]
        assert done.summary["written"] > 500


def listen(pair, *arguments, **options):
    return pair.b.start(CAPTURE, "-Z", "root", "-i", "b0", *arguments,
                        **options).wait_for("listening on")


def test_an_idle_link_rotates_on_time_and_ends(pair):
    started = time.monotonic()
    listen(pair, "-G", 1, "-W", 3, "-z", "gzip", "-w", pair.folder / "%s.pcap").wait()
    assert time.monotonic() - started > 2.9
    files = sorted(pair.folder.glob("*.pcap.gz"))
    seconds = [int(path.name.split(".")[0]) for path in files]
    assert [second - seconds[0] for second in seconds] == [0, 1, 2]
    assert counts(*files) == [0, 0, 0]


def test_live_pcapng_has_the_interface_directions_and_statistics(pair):
    pair.know_neighbours()
    path = pair.folder / "live.pcapng"
    tool = listen(pair, "-w", path, "udp")
    pair.client("-n", 5)
    wait_until(lambda: counts(path) == [5], "the timer's flush")
    tool.stop()
    assert tshark(path, ["frame.interface_name", "frame.packet_flags_direction"]) == \
        [["b0", "0x00000001"]] * 5
    assert "Filter string = udp" in run("capinfos", path).stdout.decode()
    fields = ["received", "dropped", "dropped_by_os"]
    out = run("tshark", "-X", "read_format:MIME Files Format", "-r", path, "-T", "fields",
              *(f"-epcapng.options.option.data.interface.{field}" for field in fields)).stdout
    assert out.split() == [b"5", b"0", b"0"]


def test_a_live_pipe_gets_the_header_before_any_packet(pair):
    tool = listen(pair, "-w", "-", stdout=subprocess.PIPE)
    with tool.popen.stdout as pipe:
        assert select.select([pipe], [], [], PATIENCE)[0]
        assert pipe.read(24) == pcap([])
        tool.stop()


def test_rotation_is_tested_as_the_final_user(pair):
    pair.folder.chmod(0o755)
    (pair.folder / "f").touch()
    shutil.chown(pair.folder / "f", "nobody")
    done = pair.b.run(CAPTURE, "-Z", "nobody", "-i", "b0", "-C", 1, "-w", pair.folder / "f",
                      status=1)
    assert "rotation cannot create files" in done.err


@pytest.mark.plain_only
@pytest.mark.parametrize("kind", ["pcap", "pcapng.gz"])
def test_memory_is_the_same_for_a_file_ten_times_as_large(folder, kind):
    def peak_for(times):
        if kind == "pcap":
            content = pcap([]) + many(2000)[24:] * times
        else:
            content = gzip.compress(rich_section("<", 3000), 1) * times
        with subprocess.Popen([CAPTURE, "-r", "-", "-w", f"out.{kind}"],
                              stdin=subprocess.PIPE) as tool:
            tool.stdin.write(content)
            tool.stdin.flush()
            peak = peak_kib(tool.pid)
        assert tool.returncode == 0
        return peak
    assert peak_for(40) - peak_for(4) < 512
