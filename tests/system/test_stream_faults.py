"""Three hosts ship numbered packets while everything fails, at moments that a seed chooses.

FASTPKT_SEED and FASTPKT_FAULT_SECONDS choose another run, or a longer one. FASTPKT_TRIALS=1 adds
such runs through three Kafka brokers with replication 3. If a test with two collectors fails, it
keeps their folders and all output in the directory that FASTPKT_EVIDENCE names.
"""
import collections
import contextlib
import os
import random
import shutil
import signal
import threading
import time

import pytest
from kafka_lab import Cluster, wait_patiently
from lab import wait_until
from stream_lab import HEADERS, Site, frames_of, kill
from two_collectors import Fleet, holes, size

SEED = int(os.environ.get("FASTPKT_SEED", 1))
SECONDS = float(os.environ.get("FASTPKT_FAULT_SECONDS", 12))
BURST, BURST_SECONDS = 15, 0.01
SMALL_FILES = "-C", 1


class Traffic(threading.Thread):
    """Flows on each host while its daemon is ready, up to and beyond the moment of a kill."""

    def __init__(self, senders):
        super().__init__(daemon=True)
        self.flowing, self.lock, self.ended = set(senders), threading.Lock(), threading.Event()

    def run(self):
        while not self.ended.wait(BURST_SECONDS):
            with self.lock:
                for sender in self.flowing:
                    sender.send(BURST)

    def switch(self, sender, on):
        with self.lock:
            (self.flowing.add if on else self.flowing.remove)(sender)

    def end(self):
        self.ended.set()
        self.join()


@contextlib.contextmanager
def flowing(senders):
    for sender in senders:
        sender.start()
    traffic = Traffic(senders)
    traffic.start()
    try:
        yield traffic
    finally:
        traffic.end()


def wait_for_flow(*sites):
    """Waits until each host has stored a packet that was sent after this call began."""
    marks = {sender: sender.lives[-1].sent for site in sites for sender in site.senders}

    def flows():
        for site in sites:
            site.check_collectors()
        return all(sender.has_stored_beyond(mark) for sender, mark in marks.items())
    wait_patiently(flows, "fresh packets to be stored")


class Storm:
    """Each fault is a generator: it strikes, yields each time that it waits, and mends."""

    def __init__(self, site, traffic):
        self.site, self.traffic, self.random = site, traffic, random.Random(SEED)
        self.under_way, self.struck = {}, collections.Counter()

    def hold_commits(self):
        """A random kill seldom falls between a commit and its acknowledgement, so widen that."""
        self.site.host.start("strace", "-fp", self.site.collector.pid, "-e", "trace=pwrite64", "-e",
                             "inject=pwrite64:delay_exit=500ms").wait_for("attached")
        time.sleep(0.45)

    def kill_collector(self, _, dice):
        if self.struck["kill_collector"] % 3 != 2:
            self.hold_commits()
        kill(self.site.collector)
        yield dice.choice([0, 0, 0.3, 2.5])
        if dice.random() < 0.3:
            self.site.launch(*SMALL_FILES)
            time.sleep(dice.uniform(0, 0.03))
            kill(self.site.collector)
        self.site.start(*SMALL_FILES)

    def kill_sender(self, sender, dice):
        # A run with no spool that never reached the collector leaves no trace, as documented.
        if not sender.is_known():
            return
        sender.kill()
        self.traffic.switch(sender, False)
        yield dice.choice([0, 0.3])
        if sender.spool and dice.random() < 0.3:
            starting = sender.launch("-i", "s0", "udp")
            time.sleep(dice.uniform(0, 0.1))
            kill(starting)
        sender.start()
        self.traffic.switch(sender, True)

    def partition(self, sender, dice):
        sender.partition(*dice.choice([(True, True), (True, False), (False, True)]))
        yield 12 if SECONDS > 60 and dice.random() < 0.1 else dice.uniform(0.3, 3)
        sender.partition(False, False)

    def fill_disk(self, _, dice):
        self.site.fill_disk(leaving=dice.choice([0, dice.randrange(300000)]))
        yield dice.uniform(0.5, 1.5)
        self.site.free_disk()

    def senders_faults(self):
        return [(fault, sender) for fault in (self.kill_sender, self.partition)
                for sender in self.site.senders]

    def deck(self):
        return [(self.kill_collector, None)] * 3 + [(self.fill_disk, None)] + self.senders_faults()

    def has_struck_enough(self):
        return len(self.struck) == len({fault for fault, _ in self.deck()})

    def faults(self):
        deck = self.deck()
        while True:
            self.begin_round()
            yield from self.random.sample(deck, len(deck))

    def begin_round(self):
        """One collector is back at work so soon that it needs no calm."""

    def advance(self, key, steps):
        self.under_way.pop(key, None)
        if (seconds := next(steps, None)) is not None:
            self.under_way[key] = time.monotonic() + seconds, steps

    def mend(self, until):
        for key, (due, steps) in list(self.under_way.items()):
            if due <= until:
                self.advance(key, steps)

    def tidy(self):
        if (self.fill_disk, None) not in self.under_way:
            make_room(self.site)

    def pause(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.mend(time.monotonic())
            self.tidy()
            time.sleep(0.02)

    def rage(self):
        end = time.monotonic() + SECONDS
        for key in self.faults():
            # Its own dice, so that what the timing skips does not change the faults after it.
            fault, target, dice = *key, random.Random(self.random.random())
            self.pause(dice.uniform(0, 1))
            if key not in self.under_way:
                self.advance(key, fault(target, dice))
                if key in self.under_way:
                    self.struck[fault.__name__] += 1
            if time.monotonic() > end and self.has_struck_enough():
                break
            assert time.monotonic() < end + 300, f"only these faults could strike: {self.struck}"
        wait_patiently(lambda: self.mend(float("inf")) or not self.under_way, "the faults to end")


class FleetStorm(Storm):
    def kill_collector(self, collector, dice):
        if (self.pause_collector, collector) in self.under_way:
            return
        kill(collector.process)
        yield dice.choice([0, 0.3, 3, 3])
        collector.launch()

    def pause_collector(self, collector, dice):
        """It comes back believing that it still has its hosts, which the other has taken over."""
        if (self.kill_collector, collector) in self.under_way:
            return
        collector.process.popen.send_signal(signal.SIGSTOP)
        yield 12 if SECONDS > 60 and dice.random() < 0.2 else dice.uniform(0.5, 4)
        collector.process.popen.send_signal(signal.SIGCONT)

    def cut_off_collector(self, collector, dice):
        yield from self.partition(collector.link, dice)

    def fill_disk(self, folder, dice):
        folder.fill(leaving=dice.choice([0, dice.randrange(300000)]))
        yield dice.uniform(0.5, 3)
        folder.free()

    def kill_broker(self, cluster, dice):
        """Two of three take the quorum with them."""
        victims = dice.sample(cluster.brokers, 2 if dice.random() < 0.2 else 1)
        for broker in victims:
            broker.kill()
        yield dice.choice([0, 4])
        for broker in victims:
            broker.launch()
        while not all(broker.is_listening() for broker in victims):
            yield 0.2

    def begin_round(self):
        """Without a calm, the faults might strike only at parts that are still recovering."""
        wait_patiently(lambda: self.mend(time.monotonic()) or not self.under_way, "the calm")
        wait_for_flow(self.site)

    def deck(self):
        site = self.site
        faults = [self.kill_collector, self.kill_collector, self.pause_collector]
        faults += [self.cut_off_collector] if site.cluster else []
        return ([(fault, each) for fault in faults for each in site.collectors]
                + [(self.fill_disk, folder) for folder in site.folders] + self.senders_faults()
                + ([(self.kill_broker, site.cluster)] if site.cluster else []))

    def has_struck_enough(self):
        """Some host must have packets in every folder, or else nothing was taken over."""
        return super().has_struck_enough() and any(
            all(any(shelf.glob("*.pcapng")) for shelf in sender.shelves())
            for sender in self.site.senders)

    def tidy(self):
        """Every file stays, for the search at the end."""


def make_room(site):
    """All of a host's files but the newest are closed."""
    for sender in site.senders:
        sender.consume(sender.files()[:-1])


def has_caught_up(site, sender):
    make_room(site)
    assert sender.lives[-1].process.status is None, sender.lives[-1].process.err
    shown = site.shown(sender)
    return sender.is_known() and shown["state"] == "connected" and not shown["backlog"]


def add_senders(site):
    """Returns the one that always has room."""
    roomy = site.add_sender()
    site.add_sender("--memory", "1M", "--spool-size", "1M", "--compress")
    site.add_sender("--memory", "1M", spool=False)
    return roomy


def weather(site, kind):
    with flowing(site.senders) as traffic:
        storm = kind(site, traffic)
        storm.rage()
    print(f"seed {SEED}: {dict(storm.struck)}")


@pytest.mark.slow
def test_each_packet_is_stored_once_and_in_order_or_is_in_a_gap():
    with Site(disk="48m") as site:
        roomy = add_senders(site)
        site.start(*SMALL_FILES)
        weather(site, Storm)

        # A fresh collector shows nothing from before the calm.
        kill(site.collector)
        site.start(*SMALL_FILES)
        wait_until(lambda: all(has_caught_up(site, sender) for sender in site.senders), "the rest")
        for sender in site.senders:
            assert not sender.stop()["spooled"]
        site.collector.stop()

        for sender in site.senders:
            gaps, shown = sender.audit(), site.shown(sender)
            stored = sum(end - first for life in sender.lives for first, end in life.stored)
            kinds = collections.Counter(gap.kind for gap in gaps)
            print(f"{sender.id}: {stored} of {sum(life.sent for life in sender.lives)} stored,",
                  f"gaps {dict(kinds)}")
            assert stored and (sender is not roomy or not kinds["dropped"])
            assert (shown["state"], shown["packets"], shown["gaps"], shown["missing"]) == (
                "finished", stored, len(gaps), sum(gap.count for gap in gaps))


def open_fleet(site):
    add_senders(site)
    for collector in site.collectors:
        collector.launch().wait_for('"ready"')
    return site


def judge_fleet(site):
    wait_patiently(lambda: all(sender.is_delivered() and sender.is_known()
                               for sender in site.senders), "the senders' backlogs")
    for sender in site.senders:
        assert not sender.stop()["spooled"]
    wait_patiently(site.is_drained, "the collectors to read the topic")
    for collector in site.collectors:
        collector.process.stop()

    for sender, gaps in zip(site.senders, site.audit()):
        stored = sum(map(size, sender.union.values()))
        print(f"{sender.id}: {stored} of {sum(life.sent for life in sender.lives)} stored,",
              f"gaps {dict(collections.Counter(gap.kind for gap in gaps))}")
        assert stored
    roomy = site.senders[0]
    assert not any(holes(union, 0) for union in roomy.union.values()), roomy.union


def lose_a_packet(shelf):
    path = max(shelf.glob("*.pcapng"), key=lambda each: each.stat().st_size)
    data = path.read_bytes()
    path.write_bytes(data[:-int.from_bytes(data[-4:], "little")])


def repeat_a_file(shelf):
    shutil.copy(max(shelf.glob("*.pcapng"), key=lambda each: each.stat().st_size),
                shelf / "repeat.pcapng")


def change_a_byte(shelf):
    path = max(shelf.glob("*.pcapng"), key=lambda each: each.stat().st_size)
    data = bytearray(path.read_bytes())
    data[data.rindex(list(frames_of(path))[-1]) + HEADERS + 8] ^= 1
    path.write_bytes(data)


def forget_the_gaps(shelf):
    (shelf / "gaps.log").write_text("")


def check_that_the_judge_can_fail(site):
    shelf, saved = site.senders[0].shelves()[0], site.folder / "saved"
    shutil.copytree(shelf, saved)
    for damage in lose_a_packet, repeat_a_file, change_a_byte, forget_the_gaps:
        damage(shelf)
        with pytest.raises(AssertionError):
            site.audit()
        shutil.rmtree(shelf)
        shutil.copytree(saved, shelf)
    site.audit()


def kill_each_part(cluster, sites, traffic):
    """Each kill comes while fresh packets are being stored, and they must be stored again."""
    senders = [sender for site in sites for sender in site.senders]
    wait_for_flow(*sites)
    for sender in senders:
        sender.kill()
        traffic.switch(sender, False)
        sender.start()
        traffic.switch(sender, True)
    wait_for_flow(*sites)

    victims = [wait_patiently(lambda: [each for each in site.collectors
                                       if each.serves(site.senders[0])], "its collector")[0]
               for site in sites]
    for victim in victims:
        kill(victim.process)
    wait_for_flow(*sites)
    for victim in victims:
        victim.launch().wait_for("the group gives this collector 2")
    wait_for_flow(*sites)

    cluster.brokers[0].kill()
    cluster.brokers[0].start()
    wait_for_flow(*sites)


@pytest.mark.slow
def test_kafka_loses_nothing_at_kills_of_the_senders_a_collector_and_the_broker():
    """The two kinds of folder go through the kills together, because a broker is slow to start."""
    with Cluster() as cluster, Fleet(cluster, True) as shared, Fleet(cluster, False) as separate:
        sites = open_fleet(shared), open_fleet(separate)
        with flowing(shared.senders + separate.senders) as traffic:
            kill_each_part(cluster, sites, traffic)
        for site in sites:
            judge_fleet(site)
        assert all(any(shelf.glob("*.pcapng")) for shelf in separate.senders[0].shelves())
        check_that_the_judge_can_fail(shared)


@pytest.mark.slow
def test_with_failover_each_packet_is_found_once_or_is_in_a_gap():
    with Fleet() as site:
        weather(open_fleet(site), FleetStorm)
        judge_fleet(site)


if "FASTPKT_TRIALS" in os.environ:
    @pytest.mark.parametrize("folders", ["shared", "separate"])
    def test_through_three_brokers_each_packet_is_found_once_or_is_in_a_gap(folders):
        with Cluster(brokers=3) as cluster, Fleet(cluster, folders == "shared") as site:
            weather(open_fleet(site), FleetStorm)
            judge_fleet(site)

    def test_collectors_that_start_while_a_leader_is_dead_skip_nothing_when_it_returns():
        """What they asked of the dead broker is answered late, and must not move their offsets."""
        slow_election = {"broker.session.timeout.ms": 8000}
        with Cluster(brokers=3, settings=slow_election) as cluster, Fleet(cluster, True) as site:
            with flowing(open_fleet(site).senders):
                for broker in cluster.brokers:
                    wait_for_flow(site)
                    for collector in site.collectors:
                        collector.process.stop()
                    broker.kill()
                    for collector in site.collectors:
                        collector.launch()
                    wait_for_flow(site)
                    broker.start()
                    cluster.wait_for_replicas(site.topic)
                wait_for_flow(site)
            judge_fleet(site)
