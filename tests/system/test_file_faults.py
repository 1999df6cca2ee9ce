"""Capture files that are damaged, joined, misnamed or split, and what is said about them."""
import gzip
import os
import re
import subprocess
import time

import pytest
from lab import CAPTURE
from test_files import blocks, counts, folder, many, rewrite, run, summary, tshark  # noqa: F401
from fuzz_reader_seeds import MICRO, PATCHED, RAW, START, Blocks, frame, pcap, rich_section

FRAMES = [frame(i, 18 + i) for i in range(10)]
SECRETS = 10


def pcapng(frames, order="<", *context):
    make = Blocks(order)
    return make.section() + make.interface(1) + b"".join(context) + b"".join(
        make.packet(0, START * 10**6 + i, data) for i, data in enumerate(frames))


def secrets(size):
    make = Blocks()
    return make.block(SECRETS, make.pack("II", 0x544c534b, size) + b"#" * (size - 1) + b"\n")


KINDS = {"nano": pcap(FRAMES), "micro-big": pcap(FRAMES, ">", MICRO),
         "patched": pcap(FRAMES, magic=PATCHED), "pcapng": pcapng(FRAMES),
         "pcapng-big": pcapng(FRAMES, ">")}


def packets_of(content, status):
    """The frames that a rewrite keeps, and what it says."""
    done = rewrite("-", "-", input=content, status=status)
    order = "little" if done.stdout[0] == 0x4d else "big"
    at, frames = 24, []
    while at < len(done.stdout):
        end = at + 16 + int.from_bytes(done.stdout[at + 8:at + 12], order)
        frames.append(done.stdout[at + 16:end])
        at = end
    return frames, done.err


@pytest.mark.parametrize("kind", KINDS)
def test_a_tail_of_zeros_is_named_and_gives_no_packet(kind):
    whole = KINDS[kind]
    for content in whole + bytes(4096), gzip.compress(whole + bytes(10**6)):
        frames, said = packets_of(content, 1)
        assert frames == FRAMES and "zero bytes" in said and f"offset {len(whole)}" in said


@pytest.mark.parametrize("kind, kept", [("nano", 4), ("nano", 12), ("micro-big", 8),
                                        ("pcapng", 4), ("pcapng", 40)])
def test_zeros_that_begin_within_a_record_spoil_only_that_record(kind, kept):
    nine = pcapng(FRAMES[:9]) if kind == "pcapng" else pcap(FRAMES[:9])
    frames, said = packets_of(KINDS[kind][:len(nine) + kept] + bytes(4096), 1)
    assert frames == FRAMES[:9] and "zero bytes" in said


def test_zeros_in_place_of_compressed_data_are_not_inflated():
    # Like records compress to matches, which is what zero bits then stand for.
    content = pcap([]) + pcap(FRAMES[:1])[24:] * 3000
    packed = gzip.compress(content)
    before, _ = packets_of(packed[:len(packed) // 2].rstrip(b"\0"), 1)
    after, said = packets_of(packed[:len(packed) // 2] + bytes(4096), 1)
    assert 0 < len(after) == len(before) < 3000 and "zero bytes" in said
    assert len(packets_of(packed + gzip.compress(b""), 0)[0]) == 3000
    frames, said = packets_of(packed + bytes(4096), 0)
    assert len(frames) == 3000 and "zero bytes" in said


def test_endless_zeros_do_not_outlast_the_duration(folder):  # noqa: F811
    (folder / "in").write_bytes(KINDS["nano"])
    done = run("sh", "-c", 'cat in /dev/zero | "$0" -r - -w out --duration 0.2 --json', CAPTURE)
    assert summary(done)["written"] == 10


@pytest.mark.parametrize("first", KINDS)
def test_joined_files_are_read_whole(first):
    for second in KINDS:
        frames, said = packets_of(KINDS[first] + KINDS[second], 0)
        assert frames == FRAMES * 2
        # Sections are how pcapng files are meant to be joined.
        assert ("joined" in said) != (first[:6] == second[:6] == "pcapng")


def test_joined_files_keep_their_own_times_and_link_types(folder):  # noqa: F811
    parts = [KINDS["micro-big"], pcap([data[14:] for data in FRAMES], link=RAW), KINDS["pcapng"]]
    for number, part in enumerate(parts):
        (folder / str(number)).write_bytes(part)
    run("mergecap", "-a", "-w", "merged", *range(3))
    rewrite("-", "out.pcapng", input=b"".join(map(gzip.compress, parts)))
    assert tshark("out.pcapng") == tshark("merged")


@pytest.mark.parametrize("kind", ["nano", "pcapng"])
@pytest.mark.parametrize("missing, zeros", [(1, 0), (30, 0), (80, 0), (0, 512)])
def test_a_join_after_damage_is_found_and_the_advice_works(kind, missing, zeros):
    whole = KINDS[kind]
    content = whole[:len(whole) - missing] + bytes(zeros) + whole
    frames, said = packets_of(content, 1)
    assert frames == FRAMES[:9 if missing else 10]
    assert content[int(re.search(r"tail -c \+(\d+)", said)[1]) - 1:] == whole


def test_a_packet_that_carries_a_capture_file_is_only_a_packet():
    carriers = [frame(0) + KINDS["nano"], frame(1) + KINDS["pcapng"], frame(2) + KINDS["nano"]]
    assert packets_of(pcap(carriers), 0)[0] == carriers


def test_a_joined_file_with_a_larger_snaplen_is_not_cut_unawares():
    content = pcap(FRAMES[:1], snaplen=96) + pcap([frame(1, 900)])
    frames, said = packets_of(content, 0)
    assert frames[1] == frame(1, 900) and "at most 96" in said


@pytest.mark.parametrize("name", ["x.pcapng.zstd", "x.pcap.XZ", "x.lzo", "x.pcap.bz2", "x.zst.gz",
                                  "x.pcap.gz.gz", "x.zip", "x.erf", "x.json.gz"])
def test_an_ending_that_promises_something_else_is_refused(name):
    assert name in rewrite("-", name, input=many(1), status=2).err
    assert not os.listdir()


def test_the_remedies_for_an_ending_work():
    rewrite("-", "x.erf", "--format", "pcap", input=many(3))
    rewrite("-", "y.pcapng", "-z", "xz", input=many(3))
    assert "xz -dc" in rewrite("y.pcapng.xz", "out", status=1).err
    rewrite("-", "z", input=run("xz", "-dc", "y.pcapng.xz").stdout)
    assert tshark("z") == tshark("x.erf")
    assert "written as pcap" in rewrite("z", "x.pcapng.part").err
    assert "not compressed" in rewrite("z", "x.pcap.gz.part").err
    assert rewrite("z", "x.br0.pcap").err.count("\n") == 1


def test_a_rewrite_to_pcap_lists_what_it_leaves_out():
    content, only_ethernet = rich_section(">", 2), "len > 59"
    said = rewrite("-", "out.pcap", only_ethernet, input=content).err
    assert dict(re.findall(r"(\w+) \((\d+)\)", said)) == {
        "secrets": "1", "comments": "3", "blocks": "1", "descriptions": "4", "statistics": "1",
        "options": "2"}
    assert "name resolution" in said and "unknown blocks" in said
    assert "lacks" not in rewrite("-", "out.pcapng", input=content).err
    assert "lacks" not in rewrite("-", "out.pcap", input=KINDS["pcapng"]).err


def parts_of(folder):  # noqa: F811
    return sorted(folder.glob("out*"))


def kinds_in(path):
    return [kind for kind, _ in blocks(path.read_bytes())]


CONTEXTS = {
    "secrets": lambda make: secrets(1_020_000),
    "more-secrets": lambda make: secrets(2_500_000),
    "names": lambda make: make.block(
        4, make.options([(1, bytes([198, 19, 0, 2]) + b"n" * 200 + b"\0")] * 100)) * 48,
    "interfaces": lambda make: make.interface(1, (3, b"d" * 1000)) * 1000,
}


@pytest.mark.parametrize("kind", CONTEXTS)
def test_split_files_stay_in_proportion_and_stand_alone(folder, kind):  # noqa: F811
    context = CONTEXTS[kind](Blocks())
    content = pcapng([frame(0, 958)] * 3000, "<", context)
    # A limit on the size of a file does not stop a flood of files; the ring does.
    done = rewrite("-", "out.pcapng", "-C", 1, "-W", 20, "--json", input=content)
    parts = parts_of(folder)
    assert 2 < summary(done)["files"] == len(parts) and sum(counts(*parts)) == 3000
    assert sum(part.stat().st_size for part in parts) < 2 * len(content)
    assert all(context in part.read_bytes() for part in parts)


def test_short_periods_stop_repeating_secrets_and_say_so(folder):  # noqa: F811
    make = Blocks()
    with subprocess.Popen([CAPTURE, "-r", "-", "-w", "out%s.pcapng", "-G", "1"],
                          stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as tool:
        tool.stdin.write(pcapng(FRAMES[:1], "<", secrets(5_000_000)))
        packets = 1
        # A file is begun by the clock, and gets its context only with its first packet.
        has_fourth = False
        while not has_fourth:
            time.sleep(0.1)
            has_fourth = len(parts_of(folder)) >= 4
            tool.stdin.write(make.packet(0, 0, FRAMES[0]))
            packets += 1
        said = tool.communicate()[1]
    parts = parts_of(folder)
    assert sum(counts(*parts)) == packets and b"may lack names and decryption secrets" in said
    assert [SECRETS in kinds_in(part) for part in parts[:4]] == [True, True, True, False]


def test_the_disk_limit_holds_whatever_is_repeated(folder):  # noqa: F811
    def disk_use(content, status=0):
        for part in parts_of(folder):
            part.unlink()
        done = rewrite("-", "out.pcapng", "-C", "100k", "--max-disk", "1M", "--json",
                       input=content, status=status)
        assert summary(done)["files"] < 30
        return sum(part.stat().st_size for part in parts_of(folder)), done.err

    make, frames = Blocks(), [frame(0, 958)] * 2000
    used, said = disk_use(pcapng(frames, "<", secrets(900_000)))
    assert 500_000 < used <= 10**6 and "may lack" in said
    used, _ = disk_use(pcapng(frames[:1]) + make.block(0x7777, bytes(1000)) * 2500)
    assert 500_000 < used <= 1_002_000
    used, said = disk_use(pcapng(frames, "<", CONTEXTS["interfaces"](make)), status=1)
    assert used <= 10**6 and "--max-disk" in said


@pytest.mark.parametrize("kind", ["nano", "pcapng"])
def test_a_gzipped_file_that_is_joined_on_gives_no_invented_packet(kind):
    whole, packed = KINDS[kind], gzip.compress(KINDS["nano"])
    last = len(whole) - len(pcapng(FRAMES[:9]) if kind == "pcapng" else pcap(FRAMES[:9]))
    for missing in range(last):
        frames, said = packets_of(whole[:len(whole) - missing] + packed, 1)
        assert frames == FRAMES[:9 if missing else 10], missing
        assert "gzipped" in said and f"tail -c +{len(whole) - missing + 1}`" in said, missing


def test_a_plain_file_behind_a_gzipped_one_is_named_with_a_remedy_that_works():
    content = gzip.compress(KINDS["nano"]) + KINDS["nano"]
    frames, said = packets_of(content, 1)
    assert frames == FRAMES and "`gzip -dcf`" in said and "damaged" not in said
    assert packets_of(run("gzip", "-dcf", input=content).stdout, 0)[0] == FRAMES * 2


def test_a_packet_may_carry_a_gzipped_capture():
    frames = [FRAMES[0] + gzip.compress(KINDS["nano"])] * 2
    assert packets_of(pcap(frames), 0)[0] == frames
