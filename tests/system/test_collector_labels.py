"""What a collector's files say of drops and of the sender's clock."""
import gzip
import json
import shutil
import subprocess

import pytest
from collector_lab import Site, output_of
from lab import CAPTURE, wait_until
from stores import EPOCH, S, Search, frame, seconds_text, steady, tshark_fields
from stream_peer import LAST, long_record


@pytest.fixture
def site(lab):
    with Site(lab()) as made:
        yield made


def send(peer, *stretches, **options):
    """Packets that no stretch has are dropped."""
    for numbers in stretches:
        peer.packets = numbers[0]
        peer.store([long_record(data, ns, direction=1, queue=3)
                    for ns, data in steady(numbers[0], len(numbers))], **options)
    return [number for numbers in stretches for number in numbers]


def back_up(site):
    return shutil.copytree(site.dir, site.folder / "backup")


def offsets_in(path):
    lines = map(json.loads, output_of(CAPTURE, "--json", "-r", path).splitlines())
    return [line.get("clock_offset_ns") for line in lines if line["type"] == "packet"]


def test_drops_are_marked_in_the_file_and_outlast_the_log(site):
    site.collect()
    peer = site.peer().join()
    numbers = send(peer, range(2, 4), range(9, 11))
    peer.packets = 15
    peer.store([])
    numbers += send(peer, range(20, 22), flags=LAST)
    site.collector.stop()
    assert "damaged" not in site.collect().err
    (path,) = site.files()
    assert tshark_fields(path, "frame.drop_count") == [("2",), ("",), ("5",), ("",), ("9",), ("",)]
    assert output_of("tcpdump", "-Z", "root", "-r", path, "--count") == "6 packets\n"
    backup = back_up(site)
    for folder in site.dir, backup:
        (folder / "mock/gaps.log").unlink()
    found = Search(site.folder, "-r", site.dir, "-r", backup)
    assert found.numbers == numbers and found.summary["repeats"] == 6
    assert [(gap["host"], gap["cause"], gap["packets"], gap["to"]) for gap in found.gaps] == [
        ("mock", "dropped", count, seconds_text(EPOCH + after * S))
        for count, after in [(2, 2), (5, 9), (9, 20)]]


def test_rescued_packets_keep_their_numbers_without_the_log(site):
    site.collect()
    peer = site.peer().join()
    numbers = send(peer, range(3), range(5, 8))
    (path,) = site.files()
    copy = gzip.compress(path.read_bytes())
    numbers += send(peer, range(10, 13), range(20, 23))
    backup = back_up(site)
    (path.parent / "gaps.log").unlink()
    path.with_suffix(".pcapng.gz").write_bytes(copy)
    path.unlink()
    site.collector.wait_for("has the 6 packets of the deleted file")
    found = Search(site.folder, "-r", site.dir, "-r", backup)
    assert found.numbers == numbers and found.summary["repeats"] == 12


def test_a_loss_after_drops_is_told_without_the_log_of_those_drops(site):
    site.collect()
    send(site.peer().join(), range(5), range(15, 20))
    site.collector.stop()
    (path,) = site.files()
    (path.parent / "gaps.log").unlink()
    data = path.read_bytes()
    path.write_bytes(data[:data.index(frame(18)) - 28])
    site.collect()
    found = Search(site.folder, "-r", site.dir)
    assert found.numbers == [*range(5), 15, 16, 17]
    assert [(gap["cause"], gap["packets"]) for gap in found.gaps] == [("dropped", 10), ("lost", 2)]


@pytest.mark.parametrize("spoilt", [[12], [12, 22]])
def test_a_backup_makes_good_what_recovery_has_covered(site, spoilt):
    site.collect()
    peer = site.peer().join()
    numbers = send(peer, range(5), range(10, 15), range(20, 25))
    site.collector.stop()
    backup = back_up(site)
    (path,) = site.files()
    data = bytearray(path.read_bytes())
    for number in spoilt:
        at = data.index(frame(number)) - 28
        data[at:at + 8] = b"\xff" * 8
    path.write_bytes(data)
    site.collect()
    assert ("lost", len(spoilt)) in [(gap["cause"], gap["packets"])
                                     for gap in Search(site.folder, "-r", site.dir).gaps]
    found = Search(site.folder, "-r", site.dir, "-r", backup)
    assert [gap["cause"] for gap in found.gaps] == ["dropped", "dropped"]
    if len(spoilt) == 1:
        assert found.numbers == numbers and "twice" not in found.err
    else:
        assert sorted(set(found.numbers)) == numbers and "may appear twice" in found.err


def test_the_clock_offset_goes_with_the_packets_and_a_step_begins_a_file(site):
    site.collect()
    peer = site.peer(clock_offset=-30).join()
    send(peer, range(2))
    peer.clock_offset = 100

    def has_stepped():
        peer.heartbeat()
        send(peer, [peer.packets])
        return len(site.files()) > 1
    wait_until(has_stepped, "a new file")
    site.collector.stop()
    found = Search(site.folder, "-r", site.dir, name="out.pcapng")
    offsets = offsets_in(site.dir)
    assert offsets[0] == pytest.approx(-30 * S, abs=2 * S)
    assert offsets[-1] == pytest.approx(100 * S, abs=2 * S)
    assert offsets_in(found.path) == offsets
    assert [ns for ns, _ in Search(site.folder, "-r", site.dir).packets] == \
        [ns for ns, _ in steady(0, peer.packets)]
    assert "fastpkt clock offset %+.3f s" % (offsets[0] / S) in output_of("capinfos", found.path)
    subprocess.run(["mergecap", "-w", site.folder / "merged.pcapng", *site.files()], check=True)
    assert offsets_in(site.folder / "merged.pcapng") == offsets
