"""Searching what a collector or a ring has written, and is still writing."""
import random
import subprocess

import pytest
from collector_lab import Site
from lab import CAPTURE, wait_until
from stores import EPOCH, INDEX, S, Search, seconds_text, steady, tshark_fields, window
from stream_peer import COMPRESSED, LAST, long_record


@pytest.fixture
def site(lab):
    with Site(lab()) as made:
        yield made


def send(peer, packets, name=b"eth1", flags=0):
    for at in range(0, len(packets), 100):
        peer.store([long_record(data, ns) for ns, data in packets[at:at + 100]], name=name,
                   flags=flags | COMPRESSED)


def test_each_packet_keeps_its_sender_and_interface(site):
    site.collect()
    send(site.peer("web").join(), steady(0, 6)[::2], b"eth1")
    send(site.peer("db").join(), steady(0, 6)[1::2], b"bond0")
    found = Search(site.folder, "-r", site.dir, *window(EPOCH + S, EPOCH + 4 * S),
                   name="out.pcapng")
    places = [("db", "bond0"), ("web", "eth1"), ("db", "bond0")]
    assert tshark_fields(found.path, "frame.interface_description", "frame.interface_name") == \
        [(f"fastpkt sender {host}", name) for host, name in places]
    again = site.pair.b.run(CAPTURE, "--json", "-r", found.path).of_type("packet")
    assert [(packet["host"], packet["interface"]) for packet in again] == places
    assert " db/bond0 " in site.pair.b.run(CAPTURE, "-r", site.dir, "-c", 2).out
    assert subprocess.run(["tcpdump", "-Z", "root", "-r", found.path, "--count"], text=True,
                          capture_output=True).stdout == "3 packets\n"


@pytest.mark.parametrize("hook", [(), ("-z", "gzip")])
def test_gaps_are_placed_between_the_right_packets(site, hook):
    site.collect("-C", "1", *hook)
    rng, gaps, number = random.Random(1), [], 0
    peer = site.peer().join()
    for _ in range(12):
        count, dropped = rng.choice([1, 300, 700]), rng.randint(1, 50)
        send(peer, steady(number, count, 1000))
        number += count
        gaps.append(("dropped", dropped, number - 1, number + dropped))
        number += dropped
        peer.packets = number
    send(peer, steady(number, 5))
    peer.socket.close()
    gaps.append(("died", None, number + 4, number + 1000))
    send(site.peer(run=2).join(), steady(number + 1000, 5), flags=LAST)
    site.collector.stop()

    edges = [edge for gap in gaps for edge in gap[2:]]
    windows = [(0, number + 2000), (number + 500, number + 501), (number + 1, number + 3)]
    windows += [(start, start + rng.choice([1, 400])) for start in rng.sample(edges, 5)]
    for words in [], ["--no-index"]:
        for start, end in windows:
            found = Search(site.folder, "-r", site.dir, *words,
                           *window(EPOCH + start * S, EPOCH + end * S))
            assert [(gap["host"], gap["cause"], gap["packets"], gap["from"], gap["to"])
                    for gap in found.gaps] == [
                ("mock", cause, count, seconds_text(EPOCH + before * S),
                 seconds_text(EPOCH + after * S))
                for cause, count, before, after in gaps if before < end and after >= start]
            assert found.err.count("gap: mock: ") == len(found.gaps)


@pytest.mark.parametrize("hook", [(), ("-z", "gzip")])
def test_a_collector_indexes_its_files_as_it_writes_them(site, hook):
    site.collect("-C", "6", *hook)
    packets = steady(0, 7900, 2000)
    # One packet in a closed file and one in the open file have a clock that has stepped.
    for stepped in 4000, 7000:
        packets[stepped] = EPOCH + 3 * S, packets[stepped][1]
    packets += steady(7900, 500, 2000)
    send(site.peer().join(), packets)
    wait_until(lambda: not hook or len(site.files()) == 1, "the hooks to end")
    found = Search(site.folder, "-r", site.dir, *window(EPOCH + 3 * S, EPOCH + 4 * S))
    assert sorted(found.numbers) == [3, 4000, 7000]
    assert found.summary["bytes_read"] < 4e6 and (site.dir / "mock" / INDEX).exists()


@pytest.mark.parametrize("name, hook", [("ring.pcapng", ()), ("ring.pcap", ("-z", "gzip")),
                                        ("ring.pcapng.zst", ())])
def test_a_ring_is_not_disturbed(lab, name, hook):
    pair = lab()
    ring = pair.folder / "ring"
    ring.mkdir()
    writer = pair.b.start(CAPTURE, "--json", "-Z", "root", "-i", "b0", "-w", ring / name, "-C",
                          "20k", "-W", 6, "-U", "--immediate-mode", *hook, "udp")
    writer.wait_for("listening on")
    sender = pair.a.start("python3", "-c", f"""import os, socket, time
s = socket.socket(type=socket.SOCK_DGRAM)
for n in range(4000):
    s.sendto(os.urandom(200) + n.to_bytes(8, "big"), ("{pair.B}", 9))
    time.sleep(0.0001)""")
    seen = 0
    while sender.status is None or not seen:
        found = Search(pair.folder, "-r", ring, "--from", "-1h", status=None)
        numbers = found.numbers if found.summary else []
        assert numbers == sorted(set(numbers))
        # Only the reuse of a file may cost packets, and that is told.
        assert found.err.count("overwritten") + found.err.count("is gone") == \
            sum(gap["cause"] == "unreadable" for gap in found.gaps), found.err
        seen += len(numbers)
    sender.wait()
    writer.stop()
    assert "in use" not in writer.err and writer.summary["written"] == writer.summary["captured"]
