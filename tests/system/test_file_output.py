"""The file that fastpkt-capture writes: who may open it, and others touching or blocking it."""
import fcntl
import gzip
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from frames import stamped
from lab import CAPTURE, wait_until
from test_files import counts, many, run, script, tshark
from wire import inject

NOBODY = pwd.getpwnam("nobody").pw_uid
USER, OTHER_USER = 64004, 64005


def listen(pair, path, *options, **popen):
    pair.know_neighbours()
    json = [] if path == "-" else ["--json"]
    return pair.b.start(CAPTURE, "-i", "b0", "--immediate-mode", "-w", path, *json, *options,
                        "udp", **popen).wait_for("listening on")


def send(pair, first, count):
    inject(pair, [stamped(first + i) for i in range(count)])


def settle(path, count):
    """Waits for the packets, without the start-up time of Wireshark's tools."""
    def lines():
        return run(CAPTURE, "-r", path).stdout.count(b"\n")
    wait_until(lambda: lines() == count, "the packets to be written")


def accounts(summary):
    assert summary["captured"] == summary["written"] + summary["orphaned"] \
        + summary["drops"]["disk"]
    return summary["written"], summary["orphaned"], summary["drops"]["disk"]


def replace(path):
    path.with_name("new").write_bytes(b"another's")
    path.with_name("new").replace(path)


@pytest.mark.parametrize("name, options, harm, successor", [
    ("f.pcap", [], os.unlink, "f.pcap"),
    ("f.pcapng", [], lambda path: run("gzip", path), "f.pcapng"),
    ("f.pcapng.gz", [], lambda path: os.truncate(path, 0), "f.pcapng.gz"),
    ("f.pcap", [], lambda path: os.truncate(path, 30), "f.pcap.1"),
    ("f.pcap", [], replace, "f.pcap.1"),
    ("f.pcapng", ["-C", 1], os.unlink, "f.pcapng1"),
    ("f.pcap", ["-C", 1, "--max-disk", "9M"], replace, "f.pcap1"),
], ids=["deleted", "gzipped", "emptied", "cut", "replaced", "rotated", "rotated-replaced"])
def test_a_live_capture_goes_on_in_a_new_file(pair, name, options, harm, successor):
    path = pair.folder / name
    capture = listen(pair, path, "-U", *options)
    assert capture.ready["open_file"] == str(path)
    send(pair, 0, 3)
    settle(path, 3)
    harm(path)
    left = path.read_bytes() if path.exists() and successor != name else None
    send(pair, 3, 5)
    summary = capture.stop().summary
    assert accounts(summary) == (5, 3, 0) and summary["files"] == 2
    assert counts(pair.folder / successor) == [5] and "while it was open" in capture.err
    assert left is None or path.read_bytes() == left


def test_packets_that_wait_in_the_buffer_reach_the_new_file(pair):
    path = pair.folder / "f.pcapng"
    capture = listen(pair, path)
    capture.popen.send_signal(signal.SIGSTOP)
    os.waitpid(capture.pid, os.WUNTRACED)
    path.unlink()
    send(pair, 0, 4)
    capture.popen.send_signal(signal.SIGINT)
    assert accounts(capture.stop(number=signal.SIGCONT).summary) == (4, 0, 0)
    assert tshark(path, ["frame.interface_name"]) == [["b0"]] * 4


def test_a_file_deleted_after_its_last_packet_is_not_counted(pair):
    path = pair.folder / "f"
    capture = listen(pair, path, "-U")
    send(pair, 0, 3)
    settle(path, 3)
    path.unlink()
    assert accounts(capture.stop().summary) == (0, 3, 0)


def test_a_deleted_folder_ends_the_capture(pair):
    (pair.folder / "out").mkdir()
    capture = listen(pair, pair.folder / "out/f", "-U")
    shutil.rmtree(pair.folder / "out")
    send(pair, 0, 3)
    assert capture.wait(1).summary["written"] == 0 and "was deleted" in capture.err


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_a_redirected_output_that_is_deleted_ends_the_capture(pair, name):
    with open(pair.folder / "f", "wb") as output:
        capture = pair.b.start(CAPTURE, "-i", "b0", "-U", "-w", name, stdout=output)
    capture.wait_for("listening on")
    (pair.folder / "f").unlink()
    assert "was deleted" in capture.wait(1).err


def test_a_rewrite_whose_output_is_deleted_fails(pair):
    path = pair.folder / "f"
    tool = pair.b.start(CAPTURE, "-r", "-", "-U", "-w", path, "--json", stdin=subprocess.PIPE)
    with tool.popen.stdin as pipe:
        pipe.write(many(2))
        pipe.flush()
        tool.wait_for("ready")
        settle(path, 2)
        path.unlink()
    assert accounts(tool.wait(1).summary) == (0, 2, 0) and not path.exists()


def test_messages_sent_into_the_capture_file_are_noticed(tmp_path):
    run("sh", "-c", '"$0" -r - -w - > "$1" 2>&1', CAPTURE, tmp_path / "f", input=many(2), status=1)


def test_a_file_that_never_had_a_name_is_still_written():
    with tempfile.TemporaryFile() as output:
        subprocess.run([CAPTURE, "-r", "-", "-w", "-"], input=many(2), stdout=output, check=True)
        output.seek(0)
        assert output.read() == many(2)


def test_a_moved_file_goes_on_and_the_hook_spares_its_old_name(pair):
    path, moved = pair.folder / "f", pair.folder / "moved"
    capture = listen(pair, path, "-U", "-z", "rm")
    path.rename(moved)
    path.write_bytes(b"another's")
    send(pair, 0, 3)
    assert accounts(capture.stop().summary) == (3, 0, 0)
    assert counts(moved) == [3] and path.read_bytes() == b"another's"


def test_the_lock_and_the_json_tell_the_open_file_from_the_closed_ones(pair):
    out = pair.folder / "out"
    out.mkdir()
    # A reader has the second name, which must not end the capture.
    (out / "f1").write_bytes(many(1))
    with open(out / "f1") as held:
        fcntl.flock(held, fcntl.LOCK_SH)
        capture = listen(pair, out / "f", "-U", "-C", "1k")
        inject(pair, [stamped(i, length=600) for i in range(5)])
        capture.wait_for(f'"open_file":"{out}/f3"')
    run("find", out, "-type", "f", "-exec", "flock", "-ns", "{}", "gzip", "{}", ";")
    assert accounts(capture.stop().summary) == (5, 0, 0)
    assert counts(out / "f.gz", out / "f1.gz", out / "f2.gz", out / "f3") == [2, 1, 2, 1]


def make_folder(path, owner, mode):
    path.mkdir()
    os.chown(path, owner, owner)
    path.chmod(mode)
    return path


def powers(process):
    status = dict(line.split(":", 1) for line in
                  Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return int(status["Uid"].split()[2]), int(status["CapPrm"], 16)


def test_root_writes_where_tcpdump_does_and_then_has_no_privilege(pair):
    pair.folder.chmod(0o755)
    home = make_folder(pair.folder / "home", USER, 0o750)
    inner = make_folder(home / "out", 0, 0o755)
    (home / "left").touch()
    os.chown(home / "left", OTHER_USER, OTHER_USER)
    for path, options, user, owner in [(inner / "f", [], 0, 0),
                                       (pair.folder / "f", ["-Z", "nobody"], NOBODY, NOBODY),
                                       (home / "left", [], USER, OTHER_USER)]:
        capture = listen(pair, path, *options)
        assert powers(capture) == (user, 0)
        send(pair, 0, 2)
        assert capture.stop().summary["written"] == 2 and path.stat().st_uid == owner


def test_rotation_reaches_a_folder_behind_a_closed_one_and_replaces_leftovers(pair):
    may_search = 1 << 2
    out = make_folder(pair.folder / "out", USER, 0o755)
    (out / "f1").write_bytes(b"from tcpdump")
    os.chown(out / "f1", OTHER_USER, OTHER_USER)
    capture = listen(pair, out / "f", "-C", "1k")
    assert powers(capture) == (USER, may_search)
    inject(pair, [stamped(i, length=600) for i in range(3)])
    capture.stop()
    assert counts(out / "f", out / "f1") == [2, 1] and (out / "f1").stat().st_uid == USER


def test_a_spool_is_made_for_the_final_user(pair):
    pair.folder.chmod(0o755)
    sender = pair.b.start(CAPTURE, "-i", "b0", "-Z", "nobody", "--insecure", "--send",
                          "127.0.0.1:9", "--spool", pair.folder / "spool").wait_for("listening on")
    assert powers(sender) == (NOBODY, 0) and (pair.folder / "spool").stat().st_uid == NOBODY


def test_another_users_link_does_not_get_roots_rights(pair):
    pair.folder.chmod(0o755)
    victim = pair.folder / "victim"
    victim.write_bytes(b"root's")
    home = make_folder(pair.folder / "home", USER, 0o755)
    shared = make_folder(pair.folder / "shared", 0, 0o777)
    for link in home / "f", shared / "f1":
        link.symlink_to(victim)
        os.lchown(link, USER, USER)
    assert "symbolic link" in pair.b.run(CAPTURE, "-i", "b0", "--duration", 1, "-w", home / "f",
                                         status=1).err
    without_sudo = {name: value for name, value in os.environ.items() if name != "SUDO_USER"}
    capture = listen(pair, shared / "f", "-C", "1k", env=without_sudo)
    inject(pair, [stamped(i, length=600) for i in range(3)])
    assert "symbolic link" in capture.stop(1).err
    assert victim.read_bytes() == b"root's"


def test_a_stalled_pipe_outlasts_neither_the_duration_nor_a_signal(pair):
    fifo, unread = pair.folder / "fifo", pair.folder / "unread"
    for path in fifo, unread:
        os.mkfifo(path)
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    timed = listen(pair, fifo, "--duration", 2)
    signalled = listen(pair, "-", "--threads", 2, stdout=subprocess.PIPE)
    unopened = pair.b.start(CAPTURE, "-i", "b0", "-w", unread, "--duration", 1)
    silent = pair.b.start(CAPTURE, "-r", "-", "--duration", 1, stdin=subprocess.PIPE)
    pair.client("-n", 500, "-s", 1000)
    assert "has stalled" in signalled.stop(1).err and "has stalled" in timed.wait(1).err
    assert "no program reads" in unopened.wait(1).err and "--duration" in silent.wait(1).err
    (pair.folder / "got").write_bytes(os.read(reader, 10**6))
    os.close(reader)
    got = subprocess.run(["tcpdump", "-Z", "root", "-nr", pair.folder / "got"], capture_output=True)
    written, _, lost = accounts(timed.summary)
    assert written == got.stdout.count(b"\n") > 0 and lost


def test_one_signal_still_waits_for_a_slow_reader_and_for_the_last_hook(pair):
    hook = script(pair.folder / "hook", 'sleep 2.2; mv "$1" "$1.done"')
    hooked = listen(pair, pair.folder / "f", "-z", hook)
    piped = listen(pair, "-", stdout=subprocess.PIPE)
    pair.client("-n", 200, "-s", 1000)
    for capture in hooked, piped:
        capture.popen.send_signal(signal.SIGINT)
    got = b""
    for _ in range(5):
        time.sleep(0.5)
        got += os.read(piped.popen.stdout.fileno(), 8192)
    (pair.folder / "got").write_bytes(got + piped.popen.stdout.read())
    hooked.wait(), piped.wait()
    assert counts(pair.folder / "f.done", pair.folder / "got") == [200, 200]


@pytest.mark.parametrize("limit", [("-W", 2), ("--max-disk", "3k"), ()], ids=["ring", "disk", "32"])
def test_two_signals_end_a_capture_that_a_hung_hook_holds_up(pair, limit):
    out, pids = pair.folder / "out", pair.folder / "pids"
    out.mkdir()
    hook = script(pair.folder / "hook", f"echo $$ >> {pids}; exec sleep 60")
    capture = listen(pair, out / "f", "-Z", "root", "-C", "1k", *limit, "-z", hook)
    try:
        inject(pair, [stamped(i, length=600) for i in range(80)])
        capture.wait_for(f"waiting for {hook}")
        for number in signal.SIGINT, signal.SIGTERM:
            capture.popen.send_signal(number)
        assert capture.wait(1).summary["written"] == sum(counts(*out.glob("f*"))) == 80
    finally:
        for pid in pids.read_text().split():
            os.kill(int(pid), signal.SIGKILL)


def test_a_hook_works_below_a_private_home_without_a_capability(pair):
    with tempfile.TemporaryDirectory() as top:
        os.chmod(top, 0o755)
        home, folder = Path(top, "home"), Path(top, "home/captures")
        folder.mkdir(parents=True)
        (home / "secret").touch()
        home.chmod(0o700)
        os.chown(home, OTHER_USER, OTHER_USER)
        os.chown(folder, USER, USER)
        hook = script(Path(top, "hook"), 'grep CapEff /proc/self/status; gzip "$1"\n'
                      'cat "${1%/*}/../secret" || echo refused\n')
        capture = listen(pair, folder / "f.pcap", "-z", hook)
        send(pair, 0, 3)
        assert "CapEff:\t0000000000000000" in capture.stop().err and "refused" in capture.err
        assert counts(folder / "f.pcap.gz") == [3]
        assert "no program that this user can run" in pair.b.start(
            CAPTURE, "-i", "b0", "-w", folder / "g", "-z", shutil.copy(hook, folder)).wait(1).err


def test_the_wait_for_a_slow_hook_is_mentioned(pair):
    path = pair.folder / "f.pcap"
    hook = script(pair.folder / "hook",
                  'for i in $(seq 600); do [ -e "$1.go" ] && exit; sleep 0.1; done\n')
    capture = listen(pair, path, "-z", hook, "--duration", "100ms")
    capture.wait_for(f"waiting for {hook} to finish with {path}")
    path.with_suffix(".pcap.go").touch()
    capture.wait()


def compress_in_turn(folder, count, *options, source="-"):
    return run(CAPTURE, "-r", source, "-w", folder / "f", "-C", 1, *options, input=many(count))


def test_a_restarted_ring_replaces_its_compressed_files(tmp_path):
    compress_in_turn(tmp_path, 1500, "-W", 2, "-z", "gzip")
    before = counts(tmp_path / "f0.gz", tmp_path / "f1.gz")
    compress_in_turn(tmp_path, 1200, "-W", 2, "-z", "gzip")
    assert sorted(os.listdir(tmp_path)) == ["f0.gz", "f1.gz"]
    assert counts(tmp_path / "f0.gz", tmp_path / "f1.gz") == [before[0], before[1] - 300]


@pytest.mark.parametrize("options, gone", [(("-W", 3, "-z", "true"), {"f1.xz"}),
                                           (("-W", 3), set()), (("-z", "true"), set())])
def test_only_a_ring_with_a_hook_deletes_and_only_its_slots_files(tmp_path, options, gone):
    for name in "f1.xz", "f1.gz.old", "f1.zip", "f10.gz", "f2.gz", "target":
        (tmp_path / name).write_bytes(b"earlier")
    (tmp_path / "f1.zst").symlink_to("target")
    os.mkfifo(tmp_path / "f1.bz2")
    (tmp_path / "f1.gz").write_bytes(gzip.compress(many(1500)))
    before = set(os.listdir(tmp_path))
    compress_in_turn(tmp_path, 0, *options, source=tmp_path / "f1.gz")
    assert (tmp_path / "f1").exists() and before - set(os.listdir(tmp_path)) == gone
