"""A key for each sender, and keys that change while the collector and the senders run.

FASTPKT_TRIALS=1 adds many revoked senders that keep trying against 40,000 keys.
"""
import os
import random
import shutil
import socket
import subprocess

import pytest
import stream_peer as spec
from fleet_lab import FIRST_PORT, Fleet, numbered
from lab import CAPTURE, COLLECT, wait_until

ETH_P_ALL = 3
UNKNOWN, NOT_FOR_ID = "it has another key", "does not accept this key for the id"


@pytest.fixture
def fleet(pair):
    with Fleet(pair) as made:
        yield made


def test_a_key_is_good_for_its_own_id_alone(fleet):
    own, dotted = fleet.new_key("keys/one.key"), fleet.new_key("keys/one.key.key")
    second_shared = fleet.new_key("second.key")
    collectors = [fleet.collector("--keys", own.parent, "--key-file", fleet.key, "--key-file",
                                  second_shared).start()]
    for key, id in (own, "one"), (dotted, "one.key"), (fleet.key, "a"), (second_shared, "b"):
        fleet.ship_file(collectors, key, id)
    for key, id in (own, "one.key"), (own, "other"), (dotted, "one"), (fleet.key, "one"):
        assert NOT_FOR_ID in fleet.ship_file(collectors, key, id, status=1).err
    assert UNKNOWN in fleet.ship_file(collectors, fleet.new_key("late.key"), "late", status=1).err
    fleet.ship_file(collectors, shutil.copy(fleet.folder / "late.key", own.parent), "late")
    hosts = collectors[0].process.stop().summary["hosts"]
    assert {host["id"] for host in hosts} == {"one", "one.key", "a", "b", "late"}


def test_a_revoked_sender_is_cut_off_while_idle_and_goes_on_with_a_new_key(fleet):
    kept = fleet.new_key("keys/one.key")
    key = shutil.copy(kept, fleet.folder / "sender.key")
    collector = fleet.collector("--keys", kept.parent).start()
    sender = fleet.sender([collector], "--spool", fleet.folder / "spool", key=key).deliver(10)
    kept.unlink()
    sender.process.wait_for("it has revoked this key")
    collector.process.wait_for("one is disconnected: its key is revoked")
    sender.send(10)
    collector.process.wait_for("another key, or one that was revoked")
    assert collector.numbers() == numbered(0, 10)
    os.replace(shutil.copy(fleet.new_key("keys/one.key"), fleet.folder / "new.key"), key)
    assert sender.wait_until_at(collector).stop()["acknowledged"] == 20
    assert (collector.numbers(), collector.gaps()) == (numbered(0, 20), [])


@pytest.mark.parametrize("kept_as", ["keys/one.key", "site.key"])
def test_a_key_is_rotated_with_an_overlap_also_after_dropping_privileges(fleet, kept_as):
    kept, new = fleet.new_key(kept_as), fleet.new_key("new.key")
    key, old = (shutil.copy(kept, fleet.folder / name) for name in ("sender.key", "old.key"))
    options = ("--key-file", kept) if kept_as == "site.key" else ("--keys", kept.parent)
    collector = fleet.collector(*options).start()
    sender = fleet.sender([collector], "-Z", "nobody", key=key).deliver(5)
    kept.write_text(f"# the old key\n{old.read_text()}{new.read_text()}")
    collector.process.wait_for("now has 2 keys")
    key.write_text(new.read_text())
    assert "cannot send" not in sender.process.err
    kept.write_text(f"# {old.read_text()}{new.read_text()}")
    summary = sender.send(5).wait_until_at(collector).stop()
    assert (summary["acknowledged"], summary["connections"]) == (10, 2)
    assert UNKNOWN in fleet.ship_file([collector], old, "one", status=1).err


def test_a_missing_folder_or_a_damaged_shared_file_keeps_its_keys_and_an_empty_file_bars(fleet):
    kept = fleet.new_key("keys/one.key")
    key, shared = shutil.copy(kept, fleet.folder / "sender.key"), fleet.folder / "site.key"
    shutil.copy(fleet.key, shared)
    collector = fleet.collector("--keys", kept.parent, "--key-file", shared).start()
    sender = fleet.sender([collector], key=key).deliver(1)
    (fleet.folder / "half").write_text(key.read_text()[:40])
    os.replace(fleet.folder / "half", shared)
    collector.process.wait_for("Its earlier keys stay valid")
    kept.parent.rename(fleet.folder / "away")
    collector.process.wait_for("cannot read the key directory")
    (fleet.folder / "away").rename(kept.parent)
    collector.process.wait_for("is back")
    assert sender.deliver(1).stop()["connections"] == 1
    assert key.read_text()[20:40] not in collector.process.err

    kept.write_text("")
    collector.process.wait_for("now has 0 keys")
    assert UNKNOWN in fleet.ship_file([collector], key, "one", status=1).err
    assert NOT_FOR_ID in fleet.ship_file([collector], fleet.key, "one", status=1).err
    kept.unlink()
    wait_until(lambda: not fleet.ship_file([collector], fleet.key, "one", status=None).status,
               "the shared key to be good for the id again")


def test_a_key_that_is_overwritten_or_deleted_behind_a_link_is_revoked(fleet):
    written, target = fleet.new_key("keys/written.key"), fleet.new_key("vault/linked.key")
    (written.parent / "linked.key").symlink_to(target)
    collector = fleet.collector("--keys", written.parent, "--key-file", fleet.key).start()
    for key in written, target:
        fleet.sender([collector], key=shutil.copy(key, fleet.folder), id=key.stem)
        collector.process.wait_for(f"{key.stem} has connected")
    written.write_text("revoked on Monday\n")
    target.unlink()
    for id in "written", "linked":
        collector.process.wait_for(f"{id} is disconnected: its key is revoked")
        assert NOT_FOR_ID in fleet.ship_file([collector], fleet.key, id, status=1).err
    shutil.copy(fleet.folder / "written.key", written)
    wait_until(lambda: collector.process.err.count("written has connected") == 2, "its return")


def test_keys_work_as_editors_and_deployments_leave_them(fleet):
    key, keys = fleet.new_key("sender.key"), fleet.folder / "keys"
    text = f"# für one\n{key.read_text()}"
    forms = {"crlf": text.replace("\n", "\r\n").encode(), "bom": text.encode("utf-8-sig"),
             "utf16": text.encode("utf-16"), "bare": text.strip().encode()}
    for version in "v1", "v2":
        (fleet.folder / version).mkdir(mode=0o700)
    keys.symlink_to("v1")
    # These are an editor's backup, swap file and lock.
    for name in "old.key~", ".old.key.swp", ".#old.key":
        shutil.copy(key, keys / name)
    collector = fleet.collector("--keys", keys).start()
    assert UNKNOWN in fleet.ship_file([collector], key, "old", status=1).err
    for id, data in forms.items():
        (fleet.folder / f"v2/{id}.key").write_bytes(data)
    (fleet.folder / "next").symlink_to("v2")
    os.replace(fleet.folder / "next", keys)
    for id in forms:
        fleet.ship_file([collector], keys / f"{id}.key", id)
    assert "cannot read" not in collector.process.err


def test_a_key_is_revoked_by_a_file_that_the_collector_may_not_read(fleet):
    kept, new = fleet.new_key("keys/one.key"), fleet.new_key("new.key")
    old, shared = (shutil.copy(key, fleet.folder / f"old-{key.name}") for key in (kept, fleet.key))
    collector = fleet.pair.b.start(
        "setpriv", "--bounding-set", "-dac_override,-dac_read_search", COLLECT, "--listen",
        f"{fleet.pair.B}:{FIRST_PORT}", "--dir", fleet.folder / "d", "--keys", kept.parent,
        "--key-file", fleet.key)
    collector.wait_for("listening on")
    place = [fleet.collector()]
    new.chmod(0)
    os.replace(new, kept)
    collector.wait_for("Permission denied. It lets no sender in")
    assert UNKNOWN in fleet.ship_file(place, old, "one", status=1).err
    kept.chmod(0o600)
    fleet.ship_file(place, kept, "one")

    fleet.key.chmod(0)
    collector.wait_for("Permission denied. Its earlier keys stay valid")
    fleet.ship_file(place, shared, "two")
    os.truncate(fleet.key, 0)
    collector.wait_for("now has 0 keys")
    assert UNKNOWN in fleet.ship_file(place, shared, "two", status=1).err


def test_a_sender_tries_its_next_key_if_one_is_not_for_its_id(fleet):
    own, both = fleet.new_key("keys/one.key"), fleet.folder / "both.key"
    both.write_text(own.read_text() + fleet.key.read_text())
    collector = fleet.collector("--keys", own.parent, "--key-file", fleet.key).start()
    assert "cannot send" not in fleet.ship_file([collector], both, "one").err


def test_a_sender_offers_each_collector_every_key_of_its_file(fleet):
    other, both = fleet.new_key("other.key"), fleet.folder / "both.key"
    both.write_text(fleet.key.read_text() + other.read_text())
    for key in fleet.key, other:
        fleet.ship_file([fleet.collector("--key-file", key).start()], both, "one")


def test_one_key_is_found_among_thousands_and_no_id_is_in_clear_text(fleet):
    key, source = fleet.new_key("keys/zz-secret-name.key"), random.Random(0)
    for index in range(int(os.environ.get("FASTPKT_KEYS", 2000))):
        (key.parent / f"host{index}.key").write_text(f"fastpkt-key-1:{source.randbytes(32).hex()}")
    collector = fleet.collector("--keys", key.parent).start()
    with socket_on_link(fleet) as link:
        fleet.ship_file([collector], key, "zz-secret-name")
        seen = b"".join(iter(lambda: receive(link), b""))
    assert b"fastpkt" in seen and b"secret-name" not in seen
    assert UNKNOWN in fleet.ship_file([collector], fleet.key, "one", status=1).err


def socket_on_link(fleet):
    link = spec.socket_in(fleet.pair.b, socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
    link.setblocking(False)
    return link


def receive(link):
    try:
        return link.recv(65536)
    except BlockingIOError:
        return b""


def test_openssl_s_client_gets_in_with_the_key_as_the_format_page_gives_it(fleet):
    key = fleet.new_key("keys/one.key")
    collector = fleet.collector("--keys", key.parent).start()
    (fleet.folder / "hello").write_bytes(spec.control(spec.HELLO, 1, id=b"one"))
    with open(fleet.folder / "hello", "rb") as hello:
        fleet.pair.a.start("openssl", "s_client", "-quiet", "-connect", collector.address,
                           "-psk_identity", "fastpkt", "-psk", key.read_text().strip()[-64:],
                           stdin=hello, stdout=subprocess.DEVNULL)
    collector.process.wait_for("one has connected")


def test_a_key_directory_that_cannot_be_read_ends_the_start(fleet):
    err = fleet.pair.b.run(COLLECT, "--listen", f"{fleet.pair.B}:0", "--dir", fleet.folder / "d",
                           "--keys", fleet.folder / "absent", status=1).err
    assert "cannot read the key directory" in err
    err = fleet.pair.b.run(COLLECT, "--new-key", fleet.folder / "absent/one.key", status=1).err
    assert "Create its directory" in err


if "FASTPKT_TRIALS" in os.environ:
    def test_revoked_senders_that_keep_trying_do_not_keep_a_good_one_out(fleet):
        source = random.Random(0)

        def write_keys(path):
            keys = (source.randbytes(32).hex() for _ in range(8))
            path.write_text("".join(f"fastpkt-key-1:{key}\n" for key in keys))
            return path

        good = [fleet.new_key(f"keys/zz{index}.key") for index in range(5)]
        for index in range(5000):
            write_keys(good[0].parent / f"host{index}.key")
        collector = fleet.collector("--keys", good[0].parent, "--key-file",
                                    write_keys(fleet.key)).start()
        old = shutil.copy(fleet.key, fleet.folder / "old.key")
        for index in range(60):
            fleet.pair.b.start(CAPTURE, "-i", "b0", "--send", collector.address, "--key-file",
                               old, "--id", f"old{index}", "icmp")
        wait_until(lambda: collector.process.err.count("has connected") == 60, "the senders")
        fleet.key.write_text("")
        collector.process.wait_for("too many unknown keys")
        for key in good:
            assert "cannot send" not in fleet.ship_file([collector], key, key.stem).err
