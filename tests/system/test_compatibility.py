"""What was written for or by an earlier release keeps working."""
import os
import re
import shutil
import struct
import subprocess

import fleet_lab
import pytest
import released_fleet
from frames import ipv4, udp
from lab import BUILD, CAPTURE, ROOT, Chain, wait_until
from releases import (BUILT_RELEASES, RELEASES, STEP, build_release, interface, numbered,
                      start_collector, start_shipper, store)
from stream_lab import HEADERS, kill, payload
from wire import inject, read_pcap, write_pcap

GOLDEN = ROOT / "tests/golden"
TODAYS_LIBRARIES = os.environ | {"LD_LIBRARY_PATH": f"{BUILD}/src:{BUILD}/src/capture"}
IN_HISTORY = [pytest.param(commit, marks=[pytest.mark.needs_commit(commit), pytest.mark.plain_only,
                                          pytest.mark.slow, pytest.mark.xdist_group("releases")])
              for commit in BUILT_RELEASES]
WITH_FLEET = [commit for commit in RELEASES if (GOLDEN / commit / "fleet").exists()]


@pytest.fixture(params=IN_HISTORY)
def release(request):
    return build_release(request.param)


@pytest.fixture(params=["old sends", "old receives"])
def builds(request, release):
    """The sender's build and the receiver's."""
    return (release, BUILD) if request.param == "old sends" else (BUILD, release)


@pytest.fixture
def fleet(pair):
    with fleet_lab.Fleet(pair) as made:
        yield made


def collected(stored):
    """The frames in the collector's files, as mergecap reads them."""
    files = sorted(stored.glob("packets/one/*.pcapng"))
    subprocess.run(["mergecap", "-a", "-F", "pcap", "-w", stored / "all.pcap", *files], check=True)
    return read_pcap(stored / "all.pcap")


def check_stored(pair, stored):
    collector = start_collector(pair, BUILD, stored)
    shipped = start_shipper(pair, BUILD, stored, numbered(2 * STEP)).wait().summary
    assert (shipped["recovered"], shipped["acknowledged"]) == (STEP, 2 * STEP)
    assert [host["gaps"] for host in collector.stop().summary["hosts"]] == [0]
    assert collected(stored) == numbered(0, 3 * STEP)

    for name in "capture.pcap", "capture.pcapng.gz":
        pair.a.run(CAPTURE, "-r", stored / name, "-w", stored / "copy.pcap")
        assert read_pcap(stored / "copy.pcap") == numbered(STEP)

    server = pair.start_server("--action", "verify", "--expect", STEP, "-n", STEP)
    inject(pair, read_pcap(stored / "verified.pcap"))
    assert server.wait().summary["passed"]


@pytest.mark.parametrize("commit", RELEASES)
def test_golden_files_open_whole(pair, commit):
    stored = shutil.copytree(GOLDEN / commit, pair.folder / "stored")
    # Git does not keep a file's permissions.
    (stored / "key").chmod(0o600)
    check_stored(pair, stored)


def test_every_released_flag_and_json_key_is_still_there(pair):
    released = {line for commit in RELEASES
                for line in (GOLDEN / commit / "interface.txt").read_text().splitlines()}
    assert len(released) > 500 and not released - interface(pair, BUILD)


@pytest.mark.parametrize("commit", WITH_FLEET)
def test_golden_folders_of_a_failover_go_on_and_read_as_one(fleet, commit):
    stored = shutil.copytree(GOLDEN / commit / "fleet", fleet.folder / "stored")
    (stored / "keys/one.key").chmod(0o600)
    first, second = (fleet.collector("--keys", stored / "keys") for _ in range(2))
    second.directory = stored / "second"
    sender = fleet.sender([first, second.start()], "--spool", stored / "spool",
                          key=stored / "keys/one.key")
    assert sender.wait_until_at(second).stop()["acknowledged"] == STEP
    host, = second.process.stop().summary["hosts"]
    assert (host["packets"], host["gaps"], host["elsewhere"]) == (2 * STEP, 0, STEP)
    search = fleet.pair.a.run(CAPTURE, "-r", stored / "first", "-r", stored / "second", "-w",
                              stored / "all.pcap")
    assert "gap" not in search.err + search.out
    assert [frame[HEADERS:] for frame in read_pcap(stored / "all.pcap")] == [
        payload(0, number) for number in range(3 * STEP)]


@pytest.mark.parametrize("commit", WITH_FLEET)
def test_a_golden_topic_goes_on_in_its_folder_with_the_released_keys(kafka, tmp_path, commit):
    stored = shutil.copytree(GOLDEN / commit / "fleet", tmp_path / "stored")
    (stored / "group").rename(stored / "packets")
    released_fleet.restore_topic(kafka, stored)
    total = (1 + len(released_fleet.CODECS)) * STEP
    summary = released_fleet.collect_from_kafka(kafka, BUILD, released_fleet.TOPIC,
                                                stored / "packets", total).stop().summary
    kafka.delete_topic(released_fleet.TOPIC)
    assert (summary["hosts"][0]["gaps"], summary["kafka"]["skipped"]) == (0, 0)
    assert collected(stored) == numbered(0, total)
    released = set((stored / "interface.txt").read_text().splitlines())
    assert len(released) > 100
    assert not released - released_fleet.kafka_interface(kafka, BUILD, tmp_path)


def test_what_a_release_stores_opens_whole(pair, release):
    store(pair, release, pair.folder / "stored")
    check_stored(pair, pair.folder / "stored")


def test_a_release_and_today_verify_and_time_each_others_frames(pair, builds):
    client, server = builds[0] / "tools/xdp-client", builds[1] / "tools/xdp-server"
    traffic = "--json", "-s", "imix", "-n", 1000, "-r", "10k", pair.B
    receiver = pair.b.start(server, "--json", "-i", "b0", "--action", "verify", "--expect", 1000,
                            "-n", 1000).wait_for('"ready"')
    pair.a.run(client, "--verify", *traffic)
    got = receiver.wait().summary
    assert (got["received"], got["lost"], got["corrupt"]) == (1000, 0, 0)
    pair.b.start(server, "--json", "-i", "b0", "--action", "echo").wait_for('"ready"')
    assert pair.a.run(client, "--latency", *traffic).summary["received"] == 1000


def test_a_release_and_today_ship_packets_to_each_other(pair, builds):
    pair.b.run(builds[0] / "tools/fastpkt-collect", "--new-key", pair.folder / "key")
    collector = start_collector(pair, builds[1], pair.folder)
    frames = numbered(0, 5000)
    assert start_shipper(pair, builds[0], pair.folder, frames).wait().summary["spooled"] == 0
    collector.stop()
    assert collected(pair.folder) == frames


@pytest.mark.parametrize("commit", RELEASES)
def test_a_golden_key_and_spool_work_with_a_key_directory_and_a_fallback(fleet, commit):
    stored = shutil.copytree(GOLDEN / commit, fleet.folder / "stored")
    (stored / "keys").mkdir(mode=0o700)
    key = shutil.copy(stored / "key", stored / "keys/one.key")
    dead, fallback = fleet.collector(), fleet.collector("--keys", stored / "keys")
    fallback.directory = stored / "packets"
    fallback.start()
    sender = fleet.sender([dead, fallback], "--spool", stored / "spool", key=key)
    assert sender.wait_until_at(fallback).stop()["acknowledged"] == STEP
    assert [host["gaps"] for host in fallback.process.stop().summary["hosts"]] == [0]
    assert collected(stored) == numbered(0, 2 * STEP)


def test_a_released_sender_gets_in_with_any_shared_key_or_its_own(fleet, release):
    own, second = fleet.new_key("keys/one.key"), fleet.new_key("second.key")
    collectors = [fleet.collector("--keys", own.parent, "--key-file", fleet.key, "--key-file",
                                  second).start()]
    for key, id in (fleet.key, "a"), (second, "b"):
        fleet.ship_file(collectors, key, id, build=release)
    stranger = fleet.ship_file(collectors, fleet.new_key("x.key"), "c", status=1, build=release)
    assert "it has another key" in stranger.err
    sender = fleet.sender(collectors, "--spool", fleet.folder / "spool", key=own, build=release)
    sender.deliver(STEP)
    own.unlink()
    # That release ends when its key is refused.
    err = sender.process.wait(1).err
    assert "it turned this sender away" in err and "it has another key" in err
    assert collectors[0].numbers() == fleet_lab.numbered(0, STEP)


def test_a_released_collector_works_as_one_of_several(fleet, release):
    old, new = fleet.collector(build=release), fleet.collector().start()
    sender = fleet.sender([old, new]).deliver(STEP)
    old.start()
    sender.process.wait_for("knows nothing of failover")
    assert not list(old.directory.glob("[!.]*")), "a probe has made a host"
    sender.wait_until_at(old).deliver(STEP)
    kill(old.process)
    assert sender.send(STEP).wait_until_at(new, times=2).stop()["acknowledged"] == 3 * STEP
    assert sender.process.err.count("knows nothing of failover") == 1
    assert old.numbers() == fleet_lab.numbered(STEP, 2 * STEP)
    assert sorted(old.numbers() + new.numbers()) == fleet_lab.numbered(0, 3 * STEP)


def test_a_released_collector_gets_no_names_and_a_codec_that_it_reads(fleet, release):
    old = fleet.collector(build=release).start()
    sender = fleet.sender([old], "-i", "lo", "--compress").deliver(STEP)
    assert sender.stop()["codec"] == "zlib"
    assert sender.process.err.count("stores the name of only the first interface") == 1
    assert [host["gaps"] for host in old.process.stop().summary["hosts"]] == [0]
    assert old.numbers() == fleet_lab.numbered(0, STEP)


def test_released_examples_run_on_todays_libraries(lab, release):
    def start(host, example, *arguments):
        return host.start(release / "docs" / example, *arguments, env=TODAYS_LIBRARIES)

    loaded = subprocess.check_output(["ldd", release / "docs/dns_count"], env=TODAYS_LIBRARIES)
    assert str(BUILD / "src").encode() in loaded and str(release).encode() not in loaded
    with Chain() as hosts:
        receiver, bridge = start(hosts.c, "receive", "c0"), start(hosts.b, "bridge", "b0", "b1")
        wait_until(lambda: "xdp" in hosts.c.link("c0") and "xdp" in hosts.b.link("b1"), "both")
        assert start(hosts.a, "send", hosts.B).wait().out == "sent 100000 frames\n"
        bridge.wait()
        frames, size = map(int, re.findall(r"\d+", receiver.wait().out))
        # The examples print no drops, and a busy machine may cause some.
        assert 0 < frames <= 100_000 and size == 124 * frames

        question = struct.pack("!6H", 1, 0, 1, 0, 0, 0) + b"\7example\0\0\1\0\1"
        write_pcap(hosts.folder / "dns.pcap", [ipv4(udp(question, port=53))] * 2)
        assert start(hosts.a, "dns_count", hosts.folder / "dns.pcap").wait().out == "2 example\n"


def test_released_tools_run_on_todays_libraries(pair, release, monkeypatch):
    """They call nearly every public function, with the released sizes of the structs."""
    monkeypatch.setenv("LD_LIBRARY_PATH", TODAYS_LIBRARIES["LD_LIBRARY_PATH"])
    released = (GOLDEN / release.parent.name.removeprefix("release-") / "interface.txt").read_text()
    assert not set(released.splitlines()) - interface(pair, release)
