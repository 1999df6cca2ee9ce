"""Searching folders and several files, judged by mergecap, editcap and tshark."""
import fcntl
import gzip
import json
import os
import random
import resource
import shutil
import struct
import subprocess
import time

import pytest
from lab import CAPTURE, CAPTURES, PATIENCE, ROOT
from stores import (EPOCH, INDEX, S, Search, block, frame, interface, numbers_of, option, packet,
                    packets_of, pcap, pcapng, seconds_text, section, steady, tshark_fields, window)

SEED = int(os.environ.get("FASTPKT_SEED", 1))


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store"


def run(*command):
    subprocess.run(command, check=True, capture_output=True)


def settle():
    """A search does not index a file that has changed in the last 20 ms."""
    time.sleep(0.03)


def write_random_file(rng, path, packets):
    order = rng.choice("<<>")
    if rng.random() < 0.5:
        data = pcap(packets, order=order)
    else:
        # A second interface is described somewhere among the packets.
        late = rng.randrange(len(packets))
        data = pcapng(packets[:late], order=order) + interface(b"late", order=order) + b"".join(
            packet(ns, data, rng.randrange(2), order) for ns, data in packets[late:])
    path.write_bytes(data)
    compressor = rng.choice([None, None, None, "gzip -1", "zstd -q --rm", "lz4 -qm --rm"])
    if compressor:
        run(*compressor.split(), path)


@pytest.mark.parametrize("seed", range(SEED, SEED + int(os.environ.get("FASTPKT_TRIALS", 4))))
def test_gives_what_mergecap_and_editcap_give(tmp_path, store, seed):
    rng, number, originals = random.Random(seed), 0, []
    steps_back = seed % 2
    for host in range(rng.randint(1, 4)):
        ns = EPOCH + rng.randrange(20) * S + host
        (store / f"h{host}").mkdir()
        for name in rng.sample(range(20), rng.randint(1, 4)):
            packets = []
            for _ in range(rng.choice([1, 30, 1500])):
                # Each host keeps its own last digit, so no two have the same time.
                ns += rng.randrange(1, 4 * 10**6) * 10
                ns -= rng.randrange(40) * S if steps_back and rng.random() < 0.002 else 0
                packets.append((ns, frame(number, rng.choice([60, 1514, 3001]))))
                number += 1
            write_random_file(rng, store / f"h{host}" / f"ring{name}", packets)
            originals.append(tmp_path / f"{host}-{name}.pcap")
            originals[-1].write_bytes(pcap(packets))
    run("mergecap", "-F", "nsecpcap", "-w", tmp_path / "all", *originals)
    times = [ns for ns, _ in packets_of((tmp_path / "all").read_bytes())]
    settle()
    # The first search has no index, and the others have what the first has left.
    for _ in range(3):
        start = rng.choice(times)
        end = rng.choice([start + 1, start + 5 * S, max(rng.choice(times), start + 1)])
        run("editcap", "-F", "nsecpcap", "-A", seconds_text(start), "-B", seconds_text(end),
            tmp_path / "all", tmp_path / "expected")
        expected = packets_of((tmp_path / "expected").read_bytes())
        found = Search(tmp_path, "-r", store, *window(start, end))
        assert expected and sorted(found.packets) == sorted(expected)
        assert steps_back or found.packets == expected
        times_found = [ns for ns, _ in found.packets]
        assert found.summary["out_of_order"] == sum(map(int.__gt__, times_found, times_found[1:]))


def test_public_captures_keep_every_packet(tmp_path, store):
    (store / "own.pcap").write_bytes(pcap(steady(0, 3)))
    for path in sorted(CAPTURES.glob("*.pcap*"))[:12]:
        if not subprocess.run([CAPTURE, "-r", path, "--count"], capture_output=True).returncode:
            shutil.copy(path, store)
    run("mergecap", "-w", tmp_path / "all", *store.glob("[!.]*"))
    found = Search(tmp_path, "-r", store, name="result.pcapng")
    fields = "frame.encap_type", "frame.len", "frame.cap_len"
    # tshark also lists custom blocks, which have no link type.
    assert sorted(tshark_fields(found.path, *fields)) == \
        sorted(row for row in tshark_fields(tmp_path / "all", *fields) if row[0])


def test_interfaces_comments_and_secrets_survive_a_merge(tmp_path, store):
    secrets = block(10, struct.pack("<II", 0x544c534b, 8) + b"SECRETS\n")
    for name, order, second in ("a", "<", 0), ("b", ">", 1), ("c", "<", 2):
        (store / name).write_bytes(
            pcapng([], order=order, name=b"wan" if name == "b" else b"lan") +
            (secrets if order == "<" else b"") +
            packet(EPOCH + second * S, frame(second), 0, order,
                   option(1, name.encode(), order) + bytes(4)))
    (store / "d").write_bytes(pcap([(EPOCH + 3 * S, b"\x45" + bytes(19))], link_type=101))
    found = Search(tmp_path, "-r", store, name="result.pcapng")
    rows = tshark_fields(found.path, "frame.interface_id", "frame.encap_type", "frame.comment",
                         "frame.interface_name")
    assert rows == [("0", "1", "a", "lan"), ("1", "1", "b", "wan"), ("0", "1", "c", "lan"),
                    ("2", "7", "", "unknown")]
    assert found.path.read_bytes().count(secrets) == 1
    assert "write pcapng" in Search(tmp_path, "-r", store, status=1).err


def test_several_files_are_merged_and_a_list_is_not(tmp_path):
    a, b, listed = tmp_path / "a", tmp_path / "b", tmp_path / "list"
    a.write_bytes(pcap(steady(0, 6)[1::2]))
    b.write_bytes(pcap(steady(0, 6)[0::2]))
    assert Search(tmp_path, "-r", a, "-r", b, "-r", a).numbers == list(range(6))
    with b.open() as stdin:
        assert Search(tmp_path, "-r", a, "-r", "-", *window(EPOCH + S, EPOCH + 4 * S),
                      stdin=stdin).numbers == [1, 2, 3]
    assert Search(tmp_path, "-r", a, "-r", b, "ether[59] > 3").numbers == [4, 5]
    listed.write_text(f"{a}\n{b}\n{a}\n")
    run("tcpdump", "-Z", "root", "--nano", "-V", listed, "-w", tmp_path / "expected.pcap")
    assert Search(tmp_path, "-V", listed).packets == \
        packets_of((tmp_path / "expected.pcap").read_bytes())
    assert "not a list of paths" in Search(tmp_path, "-V", a, status=1).err


def test_the_result_never_replaces_an_input(tmp_path, store):
    (store / "a.pcap").write_bytes(data := pcap(steady(0, 3)))
    assert "is being read" in Search(store, "-r", store, name="a.pcap", status=1).err
    assert "would rotate" in Search(store, "-r", store, "-C", "1", status=2).err
    (store / "b.pcap").write_bytes(pcap(steady(3, 9, 1000)))
    (store / "b.pcap").rename(store / "out.pcap1")
    Search(store, "-r", store / "a.pcap", "-r", store / "out.pcap1", "-C", "1k", name="out.pcap",
           status=1)
    assert len(packets_of((store / "out.pcap1").read_bytes())) == 9
    assert (store / "a.pcap").read_bytes() == data


def test_a_limit_never_deletes_an_input(tmp_path, store):
    (store / "in").write_bytes(pcap(steady(0, 30, 1000)))
    rotation = "-C", "10kB", "--numbered", "--max-disk"
    Search(store, "-r", store / "in", "--from", "@1", *rotation, "1M")
    results = sorted(store.glob("result*"))
    refused = Search(store, "-r", results[0], "-r", results[1], *rotation, "25kB", status=2)
    assert "might delete" in refused.err and sorted(store.glob("result*")) == results


def test_a_folder_of_the_first_release(tmp_path):
    found = Search(tmp_path, "-r", ROOT / "tests/golden/869e7ea/packets", name="result")
    assert tshark_fields(found.path, "frame.interface_description") == \
        [("fastpkt sender one",)] * 20


@pytest.mark.parametrize("zone, words, start, end", [
    ("UTC", ["23:50", "00:10"], "2026-12-01 23:50:00 +0000", "2026-12-02 00:10:00 +0000"),
    ("UTC", ["0:05", "0:06:30.5"], "2026-12-02 00:05:00 +0000", "2026-12-02 00:06:30.500 +0000"),
    ("EST5", ["2026-12-01 19:00", "2026-12-02T01:10:00+01:00"], "2026-12-01 19:00:00 -0500",
     "2026-12-01 19:10:00 -0500"),
])
def test_the_chosen_window_is_printed(tmp_path, store, zone, words, start, end):
    (store / "a.gz").write_bytes(gzip.compress(pcap(steady(23 * 60, 90, step=60 * S))))
    found = Search(tmp_path, "-r", store, "--from", words[0], "--to", words[1], env={"TZ": zone})
    assert f"window: from {start} to {end}\n" in found.err
    assert seconds_text(found.packets[0][0]) == found.summary["from"]


def test_bad_requests_are_explained(tmp_path, store):
    assert "no capture in" in Search(tmp_path, "-r", store, status=1).err
    assert "cannot open" in Search(tmp_path, "-r", store, "-r", store / "none", status=1).err
    assert "is not a time" in Search(tmp_path, "-r", store, "--from", "noon", status=2).err
    assert "is empty" in Search(tmp_path, "-r", store, "--from", "-1m", "--to", "-2m", status=2).err
    assert "add -r" in Search(tmp_path, "--from", "-1m", status=2).err


@pytest.mark.parametrize("words, status, hint", [
    ("--from 10m", 2, "put - before"), ("--from 1798787160", 2, "put @ before"),
    ("--from @1798787160000", 2, "give seconds"), ("--to 2027-02-30", 2, "no such day"),
    ("--from 0:02 --to 0:01", 0, "swap the two"),
    ("--from 2072-01-01", 0, "the files end, at 2026-12-01 00:00:02 +0000"),
    ("--to 2001-01-01", 0, "the files begin, at 2026-12-01 00:00:00 +0000")])
def test_a_mistaken_window_gets_a_hint(tmp_path, store, words, status, hint):
    (store / "a").write_bytes(pcap(steady(0, 3)))
    assert hint in Search(tmp_path, "-r", store, *words.split(), status=status).err


def test_a_file_and_its_compressed_copy_count_once(tmp_path, store):
    def pair(name, plain, packed, packed_is_newer):
        (store / name).write_bytes(plain)
        (store / f"{name}.gz").write_bytes(packed)
        os.utime(store / (name if packed_is_newer else f"{name}.gz"), (1, 1))
    data = [pcap(steady(100 * n, 100)) for n in range(7)]
    pair("begun", data[0], b"", True)
    pair("header", data[1], gzip.compress(data[1])[:12], True)
    pair("half", data[2], gzip.compress(data[2])[:400], True)
    pair("kept", data[3], gzip.compress(data[3]), True)
    pair("unpacking", data[4][:1000], gzip.compress(data[4]), False)
    pair("slot-reused", data[6], gzip.compress(data[5]), False)
    (store / "latest").symlink_to("kept")
    (store / "loop").symlink_to(".")
    assert Search(tmp_path, "-r", store).numbers == list(range(700))


def test_files_that_might_hold_packets_are_never_passed_over_in_silence(tmp_path, store):
    (store / "good").write_bytes(pcap(steady(0, 10)))
    (store / "empty.pcap").touch()
    (store / "notes.txt").write_text("nothing\n")
    os.mkfifo(store / "pipe")
    found = Search(tmp_path, "-r", store)
    assert found.summary["files_ignored"] == 2 and "passing over 2 files" in found.err

    whole = pcapng(steady(10, 10))
    bad = {"torn": pcap(steady(20, 10))[:-5], "packed.xz": b"\xfd7zXZ\0" + bytes(99),
           "zeros": bytes(8192), "text\x1b.pcap": b"text\n",
           "hole": whole[:-276] + b"\xff" * 92 + whole[-184:]}
    for name, data in bad.items():
        (store / name).write_bytes(data)
    (store / "dangling").symlink_to("nowhere")
    found = Search(tmp_path, "-r", store, status=1)
    assert found.numbers == [*range(17), *range(20, 29)] and "\x1b" not in found.err
    assert sorted(gap["file"] for gap in found.gaps if gap["cause"] == "unreadable") == \
        sorted(str(store / name) for name in [*bad, "dangling"])
    # What a file lost at its end is later than its last packet.
    assert "torn" not in Search(tmp_path, "-r", store, *window(EPOCH, EPOCH + S), status=1).err


def test_half_a_record_is_no_damage_while_its_writer_has_the_file(tmp_path, store):
    (store / "open").write_bytes(pcap(steady(0, 10))[:-5])
    with open(store / "open") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert Search(tmp_path, "-r", store).numbers == list(range(9))
    assert "truncated" in Search(tmp_path, "-r", store, status=1).err


def test_files_that_change_during_a_search(tmp_path, store):
    for n in range(6):
        (store / f"ring{n}").write_bytes(pcap(steady(2000 * n, 2000, 1000)))
    # The search stalls in its first file, because nobody reads its output yet.
    with subprocess.Popen([CAPTURE, "-r", store, "-w", "-"], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, bufsize=0) as search:
        head = search.stdout.read(100) + search.stdout.read(100)
        with open(store / "ring0", "wb") as reused:
            fcntl.flock(reused, fcntl.LOCK_EX | fcntl.LOCK_NB)
            reused.write(pcap(steady(50000, 2000, 1000)))
        run("gzip", "-1", store / "ring1")
        (store / "ring2").unlink()
        (store / "ring3").write_bytes(pcap(steady(60000, 2000, 1000)))
        with open(store / "ring5", "ab") as growing:
            growing.write(pcap(steady(12000, 5))[24:])
        out, err = search.communicate(timeout=PATIENCE)
    numbers = numbers_of(packets_of(head + out))
    kept = numbers.index(2000)
    assert kept < 2000 and numbers == [*range(kept), *range(2000, 4000), *range(8000, 12000)]
    assert search.returncode == 1
    for text in b"ring0 was overwritten", b"ring2 is gone", b"ring3 was overwritten":
        assert text in err


def paused_search(tmp_path, *words):
    """It has listed its files, and cannot go on before its output is read."""
    search = subprocess.Popen([CAPTURE, "-w", "-", *map(str, words)], stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE,
                              env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)})
    os.read(search.stdout.fileno(), 1)
    return search


def test_no_index_is_written_through_a_link_that_replaces_the_folder(tmp_path, store):
    (store / "a").write_bytes(pcap(steady(0, 8000, 1000)))
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "a").symlink_to(tmp_path / "moved" / "a")
    settle()
    with paused_search(tmp_path, "-r", store) as search:
        store.rename(tmp_path / "moved")
        store.symlink_to("other")
        search.communicate(timeout=PATIENCE)
    assert search.returncode == 0 and os.listdir(tmp_path / "other") == ["a"]


def test_a_deleted_file_may_have_had_packets_just_before_its_first(tmp_path, store):
    (store / "a").write_bytes(pcap(steady(0, 8000, 1000)))
    late = [EPOCH + 9000 * S + ns for ns in (S // 2, -1, *[S] * 200)]
    (store / "b").write_bytes(pcap([(ns, frame(0, 60)) for ns in late]))
    with paused_search(tmp_path, "-r", store, *window(EPOCH, EPOCH + 9000 * S)) as search:
        (store / "b").unlink()
        assert b"b is gone" in search.communicate(timeout=PATIENCE)[1]
    assert search.returncode == 1


def test_a_gap_log_that_cannot_be_read_fails_the_search(tmp_path):
    shutil.copytree(ROOT / "tests/golden/869e7ea/packets", tmp_path / "packets")
    (tmp_path / "packets/one/gaps.log").unlink(missing_ok=True)
    (tmp_path / "packets/one/gaps.log").mkdir()
    found = Search(tmp_path, "-r", tmp_path / "packets", status=1)
    assert len(found.packets) == 20 and [gap["cause"] for gap in found.gaps] == ["unreadable"]


def test_the_index_spares_reading_and_may_be_stale_or_damaged(tmp_path, store):
    (store / "a").write_bytes(pcap(steady(0, 40000, 1000)))
    (store / "b").write_bytes(pcap(steady(40000, 3000, 1000)))
    words = "-r", store, *window(EPOCH + 30000 * S, EPOCH + 30010 * S)
    expected = list(range(30000, 30010))
    settle()
    assert Search(tmp_path, *words, "--no-index").numbers == expected
    assert not (store / INDEX).exists()
    assert Search(tmp_path, *words).summary["bytes_read"] > 40e6
    found = Search(tmp_path, *words)
    assert found.numbers == expected and found.summary["bytes_read"] < 3e6

    # A packet in the middle of the other file moves into the window. Size and time stay.
    before = (store / "b").stat()
    with open(store / "b", "r+b") as changed:
        changed.seek(24 + 1016 * 1500)
        changed.write(struct.pack("<I", EPOCH // S + 30009))
    os.utime(store / "b", ns=(before.st_atime_ns, before.st_mtime_ns))
    settle()
    expected.append(41500)
    assert sorted(Search(tmp_path, *words).numbers) == expected
    good, rng = (store / INDEX).read_bytes(), random.Random(SEED)
    for _ in range(4):
        at = rng.randrange(len(good))
        (store / INDEX).write_bytes(good[:at] + rng.choice([b"", b"\x55" + good[at + 1:]]))
        assert sorted(Search(tmp_path, *words).numbers) == expected
    assert Search(tmp_path, *words).summary["bytes_read"] < 3e6


def test_a_large_store_says_which_files_it_has_not_checked(tmp_path, store):
    size = 250000
    for n in range(5):
        # Sparse, so the store is large without costing the disk anything.
        with open(store / f"ring{n}", "wb") as file:
            file.write(pcap([]))
            for i in range(200):
                second = 5 if (n, i) == (4, 100) else 1000 * n + i
                file.write(struct.pack("<4I", EPOCH // S + second, 0, size, size))
                file.seek(size - 8, os.SEEK_CUR)
                file.write((1000 * n + i).to_bytes(8, "big"))
    words = "-r", store, *window(EPOCH + 5 * S, EPOCH + 6 * S)
    settle()
    found = Search(tmp_path, *words)
    assert found.numbers == [5] and found.summary["files_presumed"] == 2
    assert "--exhaustive" in found.err
    for more in ["--exhaustive", "--no-index"], []:
        found = Search(tmp_path, *words, *more)
        assert sorted(found.numbers) == [5, 4100] and not found.summary["files_presumed"]


def test_a_folder_that_cannot_be_written_or_read(tmp_path, store):
    for name in "a", "secret":
        (store / name).write_bytes(pcap(steady(0, 4000, 1000)))
    (store / "secret").chmod(0)
    (store / "closed").mkdir(0)
    store.chmod(0o555)
    settle()
    # Without these capabilities, the files' modes bind root too.
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (not os.geteuid())
    for most_bytes in 5e6, 1e6:
        done = subprocess.run([*as_user, CAPTURE, "--json", "-r", store, *window(EPOCH, EPOCH + S)],
                              env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)}, text=True,
                              capture_output=True)
        summary = json.loads(done.stdout.splitlines()[-1])
        assert done.returncode == 1 and done.stderr.count("Permission denied") == 2
        assert summary["captured"] == 1 and summary["search"]["bytes_read"] < most_bytes
    assert not (store / INDEX).exists()


def test_more_hosts_than_descriptors(tmp_path, store):
    for host in range(300):
        (store / f"host{host}").mkdir()
        for part in range(2):
            packets = [(EPOCH + n, frame(n, 200))
                       for n in range(9000 * part + host, 9000 * (part + 1), 300)]
            (store / f"host{host}" / f"f{part}").write_bytes(pcapng(packets, name=b"e%d" % host))
    found = Search(tmp_path, "-r", store, name="result.pcapng",
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    run("editcap", "-F", "nsecpcap", found.path, tmp_path / "result.pcap")
    assert numbers_of(packets_of((tmp_path / "result.pcap").read_bytes())) == list(range(18000))
    assert found.path.read_bytes().count(section()[:4]) == 1


def test_the_drops_of_a_ring_are_told(tmp_path, store):
    def stamp(second):
        return struct.pack("<II", *divmod(EPOCH + second * S, 2**32))
    for n, drops in enumerate([0, 7, 7, 12]):
        (store / f"ring{n}").write_bytes(pcapng(steady(10 * n, 10)) + block(
            5, bytes(4) + stamp(10 * n + 10) + option(2, stamp(0)) +
            option(7, struct.pack("<Q", drops)) + bytes(4)))
    assert not Search(tmp_path, "-r", store, *window(EPOCH + 22 * S, EPOCH + 25 * S)).gaps
    found = Search(tmp_path, "-r", store, *window(EPOCH + 22 * S, EPOCH + 35 * S))
    assert [(gap["packets"], gap["from"], gap["to"]) for gap in found.gaps] == \
        [(5, seconds_text(EPOCH + 30 * S), seconds_text(EPOCH + 40 * S))]
    assert "gap: ring3: 5 packets missing (dropped) between 2026-12-01 00:00:30 +0000" in found.err
