"""Searching the folders of several collectors together."""
import json
import os
import random
import re
import shutil
import subprocess
from collections import Counter

import pytest
from fleet_model import (Folder, Run, header, held_by, interface, make_host, marked, missing_from,
                         time_text)
from lab import CAPTURE
from stores import EPOCH, S, Search, frame, pcap, seconds_text, window

SEEDS = int(os.environ.get("FASTPKT_SEARCH_SEEDS", 20))


def ns_of(text, unknown):
    return int(text.replace(".", "")) if text else unknown


def gaps_of(found):
    return sorted((gap["host"] or "", ns_of(gap["from"], 0), ns_of(gap["to"], 2**64),
                   gap["cause"], gap["packets"] or 0, gap["packets_complete"])
                  for gap in found.gaps)


def check_gaps(gaps, hosts):
    for host, (runs, folders) in hosts.items():
        own, counts, rests = [gap[1:] for gap in gaps if gap[0] == host], Counter(), 0
        for run in runs:
            causes, rest = missing_from(folders, run)
            held = held_by(folders, run)
            counts.update(causes.values())
            rests += rest is not None
            for number, cause in causes.items():
                assert any(start <= run.time(number) <= end and told == cause
                           for start, end, told, _, _ in own), (run, number, cause, own)
                if number - 1 in held:
                    assert (run.time(number - 1), cause) in [(gap[0], gap[2]) for gap in own]
                if number + 1 in held:
                    assert (run.time(number + 1), cause) in [gap[1:3] for gap in own]
        told = Counter()
        for _, _, cause, count, _ in own:
            told[cause] += count
        assert +told == counts
        assert sum(not gap[4] for gap in own) == rests
        assert all(end < 2**64 for _, end, *_ in own)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_folders_give_each_packet_once_and_only_true_gaps(tmp_path, seed):
    rng = random.Random(seed)
    # Large files have an index with several segments.
    length, size = (400, 12000) if seed % 10 == 9 else (60, 60)
    collectors = rng.randint(1, 3)
    hosts = {host: make_host(rng, host, collectors, length, size)
             for host in ["web", "db"][:1 if size > 60 else 2]}
    root = tmp_path / "all"
    for host, (_, folders) in hosts.items():
        for index, folder in enumerate(folders):
            folder.write(rng, root / str(index) / host)
        if rng.random() < 0.3:
            shutil.copytree(root / "0" / host, root / "copy" / host)
            folders.append(folders[0])
    words = rng.choice([["-r", root], [word for path in sorted(root.iterdir(), reverse=True)
                                       for word in ("-r", path)]])
    packets = sorted(run.packet(number) for runs, folders in hosts.values() for run in runs
                     for number in held_by(folders, run))
    copies = [run.time(number) for _, folders in hosts.values() for folder in folders
              for run, numbers, _ in folder.files for number in numbers]
    if not copies:
        return
    whole = Search(tmp_path, *words, "--no-index")
    assert whole.packets == packets
    gaps = gaps_of(whole)
    check_gaps(gaps, hosts)
    edges = [edge for gap in gaps for edge in gap[1:3] if edge] + copies[::len(copies) // 3 + 1]
    for _ in range(4):
        start = rng.choice(edges) + rng.choice([-3 * S, 0, 1, 2 * S])
        end = start + rng.choice([1, S, 20 * S, length * S])
        found = Search(tmp_path, *words, *window(start, end))
        assert found.packets == [packet for packet in packets if start <= packet[0] < end]
        assert found.summary["repeats"] == \
            sum(start <= ns < end for ns in copies) - len(found.packets)
        assert gaps_of(found) == [gap for gap in gaps if gap[1] < end and gap[2] >= start]
    shutil.rmtree(root)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_damage_costs_only_what_no_other_file_has_and_is_told(tmp_path, seed):
    rng = random.Random(seed)
    runs, folders = make_host(rng, "web", 3, 60, 60)
    for index, folder in enumerate(folders):
        folder.write(rng, tmp_path / "all" / str(index) / "web")

    def held():
        return sorted(run.packet(number) for run in runs for number in held_by(folders, run))
    intact = held()
    plain = [(path, numbers) for index, folder in enumerate(folders)
             for _, numbers, begun in folder.files
             for path in (tmp_path / f"all/{index}/web").glob(time_text(begun) + ".pcapng")]
    for path, numbers in rng.sample(plain, min(len(plain), 2)):
        data, kept = path.read_bytes(), rng.randrange(len(numbers))
        at = [match.start() for match in re.finditer(b"\x88\xb5web", data)][kept] - 40
        path.write_bytes(data[:at] + rng.choice([data[at:at + 50], b"\xff" * 8 + data[at + 8:]]))
        del numbers[kept:]
    if plain:
        found = Search(tmp_path, "-r", tmp_path / "all", status=None)
        assert found.packets == held()
        assert found.packets == intact or found.summary["files_failed"]


def write(folder, numbers, times=None, tail=b"", **options):
    """One file of the run 1 of the host web. Packet N has the time of N seconds by default."""
    path = folder / "web" / (time_text(EPOCH + numbers[0] * S) + ".pcapng")
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.parent / ".state").touch()
    path.write_bytes(header("web", 1, numbers[0], **options) + b"".join(
        marked(EPOCH + (times or {}).get(number, number) * S, frame(number))
        for number in numbers) + tail)
    return path


def log(folder, seconds, *fields, name="gaps.log"):
    (folder / "web").mkdir(parents=True, exist_ok=True)
    with open(folder / "web" / name, "a") as file:
        print(time_text(EPOCH + seconds * S), f"{1:016x}", *fields, sep="\t", file=file)


def spoil(path, number):
    data = path.read_bytes()
    at = data.index(frame(number)) - 28
    path.write_bytes(data[:at] + b"\xff" * 8 + data[at + 8:])


@pytest.fixture
def both(tmp_path):
    return tmp_path / "both/a", tmp_path / "both/b"


def test_a_clock_that_steps_back_in_the_overlap(tmp_path, both):
    times = {number: number - 100 for number in range(12, 30)}
    write(both[0], range(20), times)
    write(both[1], range(14, 30), times)
    found = Search(tmp_path, "-r", tmp_path / "both")
    assert sorted(found.numbers) == list(range(30)) and found.summary["repeats"] == 6


def test_counts_flows_and_filters_see_one_copy(tmp_path, both):
    write(both[0], range(20))
    write(both[1], range(10, 30))
    words = CAPTURE, "-r", both[0], "-r", both[1]
    done = subprocess.run([*words, "--count", "ether proto 0x88b5"], text=True, capture_output=True)
    assert done.stdout == "30 packets\n" and "10 repeated packets passed over" in done.stderr
    lines = map(json.loads, subprocess.check_output([*words, "--flows", "--json"]).splitlines())
    assert [line["packets"] for line in lines if line["type"] == "flow"] == [30]


@pytest.mark.parametrize("other, status", [(range(5, 25), 0), (range(5, 15), 1)])
def test_damage_is_a_gap_unless_another_folder_has_all_that_it_hides(tmp_path, both, other, status):
    spoil(write(both[0], range(20)), 8)
    write(both[0], range(20, 30))
    write(both[1], other)
    found = Search(tmp_path, "-r", tmp_path / "both", status=status)
    assert found.numbers == sorted({*range(8), *other, *range(20, 30)})
    assert [gap["cause"] for gap in found.gaps] == ["unreadable"] * status


def test_a_backup_makes_good_a_damaged_last_file(tmp_path, both):
    write(both[1], range(20))
    spoil(write(both[0], range(20)), 8)
    found = Search(tmp_path, "-r", tmp_path / "both")
    assert found.numbers == list(range(20)) and not found.gaps


def test_a_file_that_is_deleted_during_the_search_hides_nothing(tmp_path, both):
    write(both[0], range(20000))
    doomed = write(both[0], range(20000, 20010))
    write(both[0], range(20010, 20020))
    write(both[1], range(19990, 20015))
    search = subprocess.Popen([CAPTURE, "--json", "-r", tmp_path / "both"], stdout=subprocess.PIPE)
    # The full pipe keeps the search in its first file.
    lines = [search.stdout.readline() for _ in range(3)]
    doomed.unlink()
    lines = list(map(json.loads, lines + search.stdout.readlines()))
    kinds = Counter(line["type"] for line in lines)
    assert lines[-1]["search"]["files_unnumbered"] == 0
    assert (search.wait(), kinds["packet"], kinds["gap"]) == (0, 20020, 0)


@pytest.mark.parametrize("has_origin", [False, True])
def test_files_without_numbers_are_all_read(tmp_path, both, has_origin):
    write(both[0], [0, 1, 5, 6], numbered=False, has_origin=has_origin)
    write(both[0], [7, 8], numbered=False, has_origin=has_origin)
    assert "twice" not in Search(tmp_path, "-r", both[0]).err
    write(both[1], range(2, 6))
    found = Search(tmp_path, "-r", tmp_path / "both")
    assert found.numbers == [0, 1, 2, 3, 4, 5, 5, 6, 7, 8]
    assert found.summary["files_unnumbered"] == 1 and "may appear twice" in found.err


def test_filtered_and_joined_copies_claim_no_numbers(tmp_path, both):
    whole = write(both[0], range(10), dict.fromkeys(range(10), 0))
    for rest in 0, 1:
        subprocess.run([CAPTURE, "-r", whole, "-w", tmp_path / f"{rest}.pcapng",
                        f"ether[59] & 1 = {rest}"], check=True, capture_output=True)
    found = Search(tmp_path, "-r", tmp_path / "0.pcapng", "-r", tmp_path / "1.pcapng")
    assert sorted(found.numbers) == list(range(10))
    write(both[1], range(10, 20), dict.fromkeys(range(20), 0))
    first = whole.read_bytes()
    for joined in first, pcap([(EPOCH, frame(0))] * 10):
        whole.write_bytes(first + joined)
        assert set(Search(tmp_path, "-r", tmp_path / "both").numbers) == set(range(20))


def test_one_folder_alone_points_to_the_others(tmp_path, both):
    run, folders = Run("web", 1, EPOCH, 30, set(), 60, True), [Folder(), Folder()]
    for index, start, end in (0, 0, 10), (1, 8, 22), (0, 20, 30):
        folders[index].resume(run, start, EPOCH + end * S, "elsewhere", None)
        folders[index].store(random.Random(1), end)
    for folder, path in zip(folders, both):
        folder.write(random.Random(1), path / "web")
    alone = Search(tmp_path, "-r", both[0])
    assert gaps_of(alone) == [("web", EPOCH + 9 * S, EPOCH + 20 * S, "elsewhere", 10, True)]
    assert "add its folder with another -r" in alone.err
    together = Search(tmp_path, "-r", both[0], "-r", both[1])
    assert not together.gaps and "another -r" not in together.err


def test_a_gap_whose_files_have_aged_out_ends_with_its_run(tmp_path, both):
    write(both[0], range(10))
    log(both[0], 10**6, 10, 0, "died")
    log(both[1], 51, 50, name="ended.log")
    found = Search(tmp_path, "-r", tmp_path / "both")
    assert gaps_of(found) == [("web", EPOCH + 9 * S, EPOCH + 51 * S, "elsewhere", 40, True)]
    assert not Search(tmp_path, "-r", tmp_path / "both", "--from",
                      "@" + seconds_text(EPOCH + 52 * S)).gaps


def test_a_death_begins_after_the_last_packet_of_any_folder(tmp_path, both):
    write(both[0], range(10))
    log(both[0], 100, 10, 25, "died")
    write(both[1], range(8, 30))
    log(both[1], 200, 30, 0, "elsewhere")
    assert gaps_of(Search(tmp_path, "-r", tmp_path / "both")) == \
        [("web", EPOCH + 29 * S, EPOCH + 100 * S, "died", 5, False)]


def test_packets_that_no_log_misses_are_a_gap_between_the_others(tmp_path, both):
    write(both[0], range(5, 10))
    second = write(both[1], range(20, 30))
    gap = [("web", EPOCH + 9 * S, EPOCH + 20 * S, "unexplained", 10, True)]
    for words in (), window(EPOCH + 12 * S, EPOCH + 13 * S):
        found = Search(tmp_path, "-r", tmp_path / "both", *words)
        assert gaps_of(found) == gap and "no log says why" in found.err
    assert not Search(tmp_path, "-r", both[0], "-r", second).gaps
    log(both[0], 41, 40, name="ended.log")
    assert gaps_of(Search(tmp_path, "-r", tmp_path / "both")) == \
        gap + [("web", EPOCH + 29 * S, EPOCH + 41 * S, "unexplained", 10, True)]
    write(both[1], range(10, 20), numbered=False, has_origin=False)
    write(both[1], range(30, 40))
    assert not Search(tmp_path, "-r", tmp_path / "both").gaps


def test_a_collector_that_does_not_number_its_packets_fills_a_gap(tmp_path, both):
    write(both[0], range(10))
    log(both[0], 30, 10, 20, "elsewhere")
    write(both[0], range(30, 40))
    log(both[0], 60, 40, 10, "elsewhere")
    write(both[0], range(50, 60))
    # This collector logs as dropped whatever it did not get.
    write(both[1], [*range(10, 15), *range(17, 30), *range(40, 48)], numbered=False)
    for first, count in (0, 10), (15, 2), (30, 10):
        log(both[1], first + count, first, count, "dropped")
    gaps = [("web", EPOCH + 14 * S, EPOCH + 17 * S, "dropped", 2, True),
            ("web", EPOCH + 47 * S, EPOCH + 50 * S, "elsewhere", 2, True)]
    assert gaps_of(Search(tmp_path, "-r", tmp_path / "both")) == gaps
    backup = shutil.copytree(both[1], tmp_path / "both/backup")
    (backup / "web/gaps.log").unlink()
    assert gaps_of(Search(tmp_path, "-r", tmp_path / "both")) == gaps


def test_a_filtered_copy_that_has_kept_the_header_hides_nothing(tmp_path, both):
    write(both[0], range(5), dict.fromkeys(range(5), 0))
    log(both[0], 9, 5, 3, "dropped")
    write(both[0], range(8, 10))
    (both[0] / "export.pcapng").write_bytes(header("web", 1, 0) + b"".join(
        marked(EPOCH, frame(number)) for number in range(100, 108)))
    found = Search(tmp_path, "-r", both[0])
    assert sorted(found.numbers) == [*range(5), 8, 9, *range(100, 108)]
    assert [gap["packets"] for gap in found.gaps] == [3] and "may appear twice" in found.err


@pytest.mark.parametrize("numbered", [False, True])
def test_a_senders_fast_clock_does_not_shorten_a_gap(tmp_path, both, numbered):
    ahead = {number: number + 20 for number in range(70)}
    write(both[0], range(10), ahead, numbered=numbered)
    log(both[0], 50, 10, 40, "lost" if numbered else "dropped")
    log(both[0], 60, 50, 10, "dropped")
    write(both[0], range(60, 70), ahead, numbered=numbered)
    found = Search(tmp_path, "-r", both[0], *window(EPOCH + 65 * S, EPOCH + 66 * S))
    assert sum(gap["packets"] for gap in found.gaps) == 50


def test_a_death_does_not_hide_a_loss_of_unknown_size(tmp_path, both):
    write(both[0], range(10))
    log(both[0], 20, 10, 0, "lost")
    log(both[0], 30, 10, 0, "died")
    assert sorted(gap["cause"] for gap in Search(tmp_path, "-r", both[0]).gaps) == ["died", "lost"]


def test_what_happens_after_the_start_of_a_search_makes_no_gap(tmp_path, both):
    """Retention deletes a file that has been read, and the sender fails over and back."""
    doomed = write(both[0], range(5), tail=marked(EPOCH + 7 * S, frame(7), 2))
    log(both[0], 7, 5, 2, "dropped")
    log(both[1], 8, 0, 8, "elsewhere")
    write(both[1], range(8, 20000))
    search = subprocess.Popen([CAPTURE, "--json", "-r", tmp_path / "both"], stdout=subprocess.PIPE)
    lines = [search.stdout.readline() for _ in range(20)]
    doomed.unlink()
    write(both[0], range(20000, 20010))
    log(both[1], 20010, 20000, 10, "elsewhere")
    lines = list(map(json.loads, lines + search.stdout.readlines()))
    assert search.wait() == 0
    assert [(line["cause"], line["packets"]) for line in lines if line["type"] == "gap"] == \
        [("dropped", 2)]


def test_a_kafka_collectors_own_files_and_a_second_naming_change_nothing(tmp_path, both):
    write(both[0], range(10))
    log(both[0], 12, 10, 2, "expired")
    write(both[0], range(12, 20))
    log(both[0], 20, 20, name="ended.log")
    (both[0] / ".kafka").mkdir()
    for name in ".lock", ".kafka/packets-0", ".kafka/jumps.log":
        (both[0] / name).write_bytes(bytes(4096))
    (tmp_path / "link").symlink_to(both[0])
    found = Search(tmp_path, "-r", both[0], "-r", tmp_path / "link", "-r", both[0] / "web")
    assert found.numbers == [*range(10), *range(12, 20)]
    assert gaps_of(found) == [("web", EPOCH + 9 * S, EPOCH + 12 * S, "expired", 2, True)]
    assert (found.summary["repeats"], found.summary["files_ignored"]) == (0, 0)


def test_a_result_that_is_searched_again_with_its_sources_is_told_of(tmp_path, both):
    write(both[0], range(10))
    result = Search(tmp_path, "-r", both[0], name="earlier.pcapng").path
    found = Search(tmp_path, "-r", both[0], "-r", result)
    assert sorted(found.numbers) == sorted([*range(10)] * 2)
    assert found.summary["files_unnumbered"] == 1 and "may appear twice" in found.err
    write(both[1], range(10, 20))
    assert "twice" not in Search(tmp_path, "-r", both[1], "-r", result).err


def test_a_gap_that_the_first_release_may_fill_says_so(tmp_path, both):
    write(both[0], range(10))
    log(both[0], 20, 10, 10, "elsewhere")
    write(both[0], range(20, 30))
    assert "first release" not in Search(tmp_path, "-r", both[0]).err
    path = write(both[1], range(10, 20), numbered=False, has_origin=False)
    assert f"may be in {path}" in Search(tmp_path, "-r", tmp_path / "both").err


def test_a_death_lasts_until_the_next_run_although_a_later_one_has_earlier_times(tmp_path, both):
    write(both[0], range(10))
    log(both[0], 100, 10, 0, "died")
    for run, begun, start in (2, 100, 100), (3, 200, 50):
        (both[0] / "web" / (time_text(EPOCH + begun * S) + ".pcapng")).write_bytes(
            header("web", run, 0) + marked(EPOCH + start * S, frame(0)))
    assert gaps_of(Search(tmp_path, "-r", both[0])) == \
        [("web", EPOCH + 9 * S, EPOCH + 100 * S, "died", 0, False)]


def test_clock_offsets_never_use_up_the_interfaces(tmp_path):
    offsets = [b"fastpkt clock offset +%d.000 s" % number for number in range(32770)]
    path = tmp_path / "many.pcapng"
    path.write_bytes(b"".join(header("web", 1, 0, False, False)[:32] + interface("web", offset) +
                              marked(EPOCH, frame(0)) for offset in offsets))
    done = subprocess.run([CAPTURE, "--json", "--no-index", "-r", path], text=True, check=True,
                          capture_output=True)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line.get("clock_offset_ns") for line in lines if line["type"] == "packet"] == \
        [number * S for number in range(32768)] + [None, None]
    assert done.stderr.count("further clock offsets are left out") == 1
