"""A sender with several collectors."""
import signal
import struct
import threading
import time

import pytest
import stream_peer as spec
from fleet_lab import Fleet, numbered
from lab import CAPTURE, PATIENCE, wait_until
from stream_lab import kill
from test_stream_codecs import receive_message


@pytest.fixture
def fleet(pair):
    with Fleet(pair) as made:
        yield made


def test_a_dead_collector_is_replaced_and_gets_the_sender_back(fleet):
    first, second = fleet.collector().start(), fleet.collector().start()
    sender = fleet.sender([first, second]).deliver(50)
    assert not list(second.directory.glob("[!.]*")), "a probe has made a host"
    kill(first.process)
    sender.send(50).wait_until_at(second)
    first.start()
    # Packets flow during the way back, which must not store any of them twice.
    while f"{first.address} is taking packets" not in sender.process.err:
        assert sender.send(2).sent < 200 * PATIENCE
        time.sleep(0.01)
    summary = sender.deliver(50).stop()
    second.process.wait_for("one has gone back to an earlier collector")
    assert [each.process.stop().summary["hosts"][0]["gaps"] for each in (first, second)] == [0, 0]

    moved = len(second.numbers())
    assert second.numbers() == numbered(50, 50 + moved)
    assert first.numbers() == numbered(0, 50) + numbered(50 + moved, sender.sent)
    assert (first.gaps(), second.gaps()) == ([(50, moved, "elsewhere")], [(0, 50, "elsewhere")])
    both = fleet.pair.b.run(CAPTURE, "-r", first.directory, "-r", second.directory, "--count")
    assert both.out == f"{sender.sent} packets\n" and "gap" not in both.err
    assert (summary["collector"], summary["collector_changes"]) == (first.address, 2)
    assert (second.address, 1) in {(line["collector"], line["collector_changes"])
                                   for line in sender.process.of_type("interval")}


def test_the_finish_outlasts_a_silent_collector_and_loses_nothing(fleet):
    first, second = fleet.collector(), fleet.collector()
    sender = fleet.sender([first, second], "-c", 40)
    # A sender that had to wait for its collectors must leave a silent one just as soon.
    sender.process.wait_for("no collector takes packets")
    first.start()
    sender.deliver(20)
    second.start()
    first.process.popen.send_signal(signal.SIGSTOP)
    assert sender.send(20).process.wait().summary["acknowledged"] == 40
    assert "silent for 5 s" in sender.process.err
    second.process.stop()
    assert second.numbers() == numbered(20, 40)


def test_a_collector_that_answers_but_acknowledges_nothing_is_left(fleet):
    hung, second = fleet.collector(), fleet.collector("--insecure").start()

    def answer(listener):
        with listener.accept()[0] as connection, connection.makefile("rb") as stream:
            connection.sendall(spec.control(spec.WELCOME))
            try:
                while receive_message(stream):
                    connection.sendall(spec.control(spec.ACK))
            except (OSError, struct.error):
                pass

    with spec.socket_in(fleet.pair.b) as listener:
        listener.bind((fleet.pair.B, hung.port))
        listener.listen()
        threading.Thread(target=answer, args=[listener], daemon=True).start()
        sender = fleet.sender([hung, second], "--insecure", "-c", 20).send(20)
        sender.process.wait()
    assert "acknowledged nothing for 5 s" in sender.process.err
    second.process.stop()
    assert (second.numbers(), second.gaps()) == (numbered(0, 20), [])


def test_a_full_collector_fails_its_probes_until_it_has_room(fleet):
    full = fleet.collector("--insecure").give_small_disk().start()
    second = fleet.collector("--insecure").start()
    ballast = full.seen / ".ballast"

    def probe():
        peer = spec.Peer(fleet.pair.a, (fleet.pair.B, full.port), id="nobody")
        with peer.socket:
            peer.send(spec.control(spec.PROBE, peer.run, id=peer.id))
            return peer.hear()

    with pytest.raises(OSError):
        ballast.write_bytes(bytes(5 << 20))
    sender = fleet.sender([full, second], "--insecure").deliver(20)
    assert "cannot store packets" in sender.process.err
    assert sender.stop()["collector"] == second.address
    assert probe() == (spec.REFUSAL, spec.STORAGE)
    ballast.unlink()
    wait_until(lambda: probe() == (spec.WELCOME, spec.ALL_CODECS), "a welcome")
    assert "nobody" not in [host["id"] for host in full.process.stop().summary["hosts"]]
    assert not (full.seen / "nobody").exists()


def test_a_wrong_key_ends_the_sender_only_if_no_collector_takes_it(fleet):
    other = fleet.new_key("other.key")
    wrong, right = fleet.collector("--key-file", other).start(), fleet.collector().start()
    assert f"{wrong.address}: it has another key" in fleet.ship_file([wrong, right], fleet.key,
                                                                     "one").err
    err = fleet.ship_file([wrong, right], fleet.new_key("third.key"), "one", status=1).err
    assert all(f"{each.address}: it has another key" in err for each in (wrong, right))
    # The fault of a collector that is not needed yet shows at once.
    fleet.sender([right, wrong]).process.wait_for(f"{wrong.address}: it has another key").stop()


def join(fleet, collector, run, flags, acknowledged=0):
    peer = spec.Peer(fleet.pair.a, (fleet.pair.B, collector.port), id="one", run=run)
    assert peer.hello(number=acknowledged, backlog=flags)[0] == spec.WELCOME
    return peer


def store(peer, run, first, count, **options):
    peer.run, peer.packets = run, first
    peer.store([spec.long_record(bytes(60))] * count, **options)


@pytest.mark.parametrize("flags, unfinished", [(spec.SEVERAL, "died"),
                                               (spec.SEVERAL | spec.OWN_DEATHS, "elsewhere")])
def test_what_went_elsewhere_is_told_from_what_was_dropped(fleet, flags, unfinished):
    collector = fleet.collector("--insecure").start()
    peer = join(fleet, collector, 1, flags, acknowledged=10)
    with peer.socket:
        store(peer, 1, 13, 2)
    peer = join(fleet, collector, 3, flags)
    with peer.socket:
        store(peer, 2, 7, 1)
        store(peer, 2, 9, 1, flags=spec.LAST)
        store(peer, 4, 6, 0, flags=spec.LAST)
        store(peer, 3, 4, 1)
    assert collector.gaps() == [(0, 10, "elsewhere"), (10, 3, "dropped"), (15, 0, unfinished),
                                (0, 7, "elsewhere"), (8, 1, "dropped"), (0, 6, "dropped"),
                                (0, 4, "dropped")]


def test_the_note_of_a_death_does_not_pass_lost_packets_off_as_elsewhere(fleet):
    collector = fleet.collector("--insecure").start()
    for run, first, count, flags in (1, 0, 3, 0), (2, 8, 0, spec.ABANDONED):
        peer = join(fleet, collector, run, spec.SEVERAL | spec.OWN_DEATHS)
        with peer.socket:
            store(peer, 1, first, count, flags=flags)
    assert collector.gaps() == [(3, 5, "died")]


def test_a_killed_senders_next_run_tells_a_new_collector_what_went_elsewhere(fleet):
    first, second = fleet.collector().start(), fleet.collector()
    spool = fleet.folder / "spool"
    sender = fleet.sender([first, second], "--spool", spool).deliver(30)
    kill(first.process)
    sender.process.wait_for("no collector takes packets")
    sender.send(10)
    wait_until(lambda: struct.unpack_from("<Q", (spool / "run").read_bytes(), 24)[0] > 30, "a note")
    kill(sender.process)
    second.start()
    fleet.sender([first, second], "--spool", spool, life=1).wait_until_at(second).stop()
    elsewhere, death = second.gaps()
    assert elsewhere == (0, 30, "elsewhere") and death[2] == "died"
    assert second.numbers() == numbered(30, death[0]) and death[0] + death[1] <= 40


def test_destinations_that_cannot_go_together_are_refused(host):
    def refusal(*addresses):
        sends = [word for address in addresses for word in ("--send", address)]
        process = host.run(CAPTURE, "-i", "a0", "--insecure", *sends, status=None)
        assert process.status in (1, 2)
        return process.err

    assert "Kafka cannot be one of several" in refusal("198.19.0.2:1", "kafka://198.19.0.2:2/t")
    assert "more than 16 times" in refusal(*(f"198.19.0.2:{port}" for port in range(1, 18)))
    assert "'nothing' is not HOST:PORT" in refusal("198.19.0.2:1", "nothing")
