"""Rotations that are left running: restarts, kills, clocks, and a disk that is behind."""
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
import test_files
import test_writer_thread
from lab import CAPTURE, wait_until
from stores import Search
from test_file_output import accounts, listen, send
from test_files import counts, many, noise, rewrite, run, script
from test_writer_thread import held_still, start, writer_of

folder, quiet = test_files.folder, test_writer_thread.quiet

# With --numbered, each run of `noise(30)` makes three files of about 10 kB.
SMALL = ("-C", "10kB", "--numbered")

JUMPING_CLOCK = r"""
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The time at which the file $JUMP was changed is the number of seconds to add. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = syscall(SYS_clock_gettime, clock, now);
    const char *path = getenv("JUMP");
    struct stat jump;

    if ((clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) && path && !stat(path, &jump))
        now->tv_sec += jump.st_mtime;
    return result;
}
"""


def names(pattern="f*", place="."):
    return sorted(str(path.relative_to(place)) for path in Path(place).glob(pattern))


def numbered(*numbers, ending=".pcap"):
    return [f"f-{number:010}{ending}" for number in numbers]


def fill(*options, name="f.pcap", limit="35kB"):
    return rewrite("-", name, *SMALL, "--max-disk", limit, *options, input=noise(30))


def killed(*options, when):
    """A capture that has closed one file and has packets in the next, and then dies."""
    with subprocess.Popen([CAPTURE, "-r", "-", "-w", "f.pcap", "-U", *SMALL, "--max-disk", "35kB",
                           *options], stdin=subprocess.PIPE) as capture:
        try:
            capture.stdin.write(noise(15))
            capture.stdin.flush()
            last = Path(numbered(1)[0])
            wait_until(lambda: last.exists() and last.stat().st_size > 5000 and when(), "the files")
        finally:
            capture.kill()


@pytest.mark.parametrize("hook, ending", [((), ".pcap"), (("-z", "gzip"), ".pcap.gz")])
def test_the_limit_covers_earlier_runs(hook, ending):
    for name in "f.pcap", "./f.pcap", f"{os.getcwd()}/f.pcap":
        assert "by hand" not in fill(*hook, name=name).err
    assert names() == numbered(6, 7, 8, ending=ending)
    assert counts(*names()) == [10, 10, 10]


def test_a_conversion_that_is_run_again_replaces_its_result():
    for _ in range(2):
        rewrite("-", "f.pcap", "-C", "10kB", "--max-disk", "1M", input=noise(30))
    assert sorted(os.listdir()) == ["f.pcap", "f.pcap1", "f.pcap2"]


def test_no_other_file_is_deleted_or_overwritten(folder):
    fill()
    copied, replaced, linked, planted, compressed = map(Path, numbered(0, 1, 2, 3, 4))
    with copied.open("r+b") as same_inode:
        same_inode.write(many(1))
    shutil.copy2(replaced, "copy")
    os.replace("copy", replaced)
    linked.rename("saved")
    linked.symlink_to("saved")
    planted.symlink_to("saved")
    compressed.with_suffix(".pcap.gz").write_bytes(b"another's")
    rewrite("-", "f0.pcap", *SMALL, "--max-disk", "1M", input=noise(30))
    others = {path: path.read_bytes() for path in folder.glob("[fs]*")}
    assert "changed or replaced (2 in all)" in fill().err
    fill()
    assert {path: path.read_bytes() for path in others} == others
    assert [name for name in names() if folder / name not in others] == numbered(8, 9, 10)


def test_nothing_is_deleted_through_a_linked_directory():
    fill("-G", "1h", name="%C/%s.pcap")
    century = Path(time.strftime("%C"))
    century.rename("saved")
    century.symlink_to("saved")
    before = names("*", "saved")
    assert "symbolic link" in fill("-G", "1h", name="%C/%s.pcap").err
    assert len(before) == 3 and set(before) < set(names("*", "saved"))


def test_files_from_before_the_list_are_reported_once_and_kept():
    rewrite("-", "f.pcap", "-C", "10kB", input=noise(30))
    assert "(3 in all)" in fill().err
    assert "in all" not in fill().err
    assert names() == [*numbered(3, 4, 5), "f.pcap", "f.pcap1", "f.pcap2"]


@pytest.mark.parametrize("overwritten", [False, True])
def test_the_file_that_was_open_at_a_kill_counts_unless_it_was_overwritten(overwritten):
    killed(when=lambda: True)
    if overwritten:
        Path(numbered(1)[0]).write_bytes(many(1))
    fill()
    assert names() == numbered(*[1] * overwritten, 2, 3, 4)


def test_a_search_tells_of_a_killed_run_before_and_after_the_restart(folder, tmp_path_factory):
    def gaps():
        found = Search(tmp_path_factory.mktemp("result"), "-r", folder)
        return [(gap["cause"], Path(gap["file"]).name) for gap in found.gaps]

    while_running = []
    killed(when=lambda: while_running.extend(gaps()) or True)
    assert not while_running and gaps() == [("died", *numbered(1))]
    assert f"without closing {numbered(1)[0]}" in fill(limit="1M").err
    assert "without closing" not in fill(limit="1M").err
    assert gaps() == [("died", *numbered(1))]


@pytest.mark.parametrize("command, left", [
    ('gzip "$1"', []), ('gzip <"$1" >"$1.gz"; rm "$1"', []), ('bzip2 "$1"', []),
    ('mv "$1" "f-done"', []), ('rm "$1"; echo mine >"$1.gz"', numbered(0, ending=".pcap.gz"))])
def test_what_a_hook_made_after_a_kill_counts_if_it_stems_from_the_file(
        folder, command, left):
    os.mkfifo("go")
    hook = script(folder / "hook", f"touch began; timeout 20 cat go; {command}; touch ended")
    killed("-z", hook, when=Path("began").exists)
    # This run starts while the hook is still at work, and must leave its file to it.
    fill()
    assert numbered(0)[0] in names()
    Path("go").write_text("")
    wait_until(Path("ended").exists, "the hook")
    fill()
    assert names() == [*left, *numbered(5, 6, 7)]


def test_two_interfaces_share_a_pattern(pair):
    path, options = pair.folder / "f.pcap", ("-C", "1kB", "--numbered", "--max-disk", "3kB")
    pair.b.run(CAPTURE, "-i", "lo", "-w", path, *options, "--duration", "10ms")
    for _ in range(2):
        capture = listen(pair, path, *options, "-c", 100)
        send(pair, 0, 100)
        capture.wait()
    first, *rest = sorted(pair.folder.glob("f-*"))
    assert first.name == numbered(0)[0] and counts(first) == [0]
    assert 1000 < sum(file.stat().st_size for file in rest) <= 3000


def test_a_restart_of_tcpdumps_ring_replaces_the_oldest_file(pair):
    for index, age in enumerate([20, 10, 40, 30]):
        (pair.folder / f"f{index}").write_bytes(many(1))
        os.utime(pair.folder / f"f{index}", (time.time() - age,) * 2)
    listen(pair, pair.folder / "f", "-C", 1, "-W", 4).stop()
    assert counts(*sorted(pair.folder.glob("f?"))) == [1, 1, 0, 1]


def test_age_deletes_on_an_idle_link_whatever_the_clock_does(pair, folder):
    run("cc", "-shared", "-fPIC", "-o", "clock.so", "-x", "c", "-", input=JUMPING_CLOCK.encode())
    environment = {**os.environ, "LD_PRELOAD": f"{folder}/clock.so", "JUMP": f"{folder}/jump",
                   "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def jump(seconds):
        Path("jump").touch()
        os.utime("jump", (seconds, seconds))

    def capture(age):
        return listen(pair, folder / "f.pcap", "-C", 1, "--numbered", "--max-age", age,
                      env=environment)

    capture("1h").stop()
    jump(10**7)
    capture("1h").stop()
    assert names() == numbered(0, 1)
    running = capture("500ms")
    send(pair, 0, 5)
    jump(-10**7)
    wait_until(lambda: names() == numbered(3), "the open file to be closed and deleted")
    assert running.stop().summary["written"] == 5


def stall(quiet, name, *options):
    """A capture whose ring holds about 5,000 large packets, and whose writer has started."""
    capture = start(quiet, "--json", "-w", quiet.folder / name, "-B", 8192, "--immediate-mode",
                    "--write-buffer", "128MiB", "-C", 7, "--numbered", *options)
    quiet.client("-n", 1)
    return capture, held_still(writer_of(capture))


def flood(quiet):
    quiet.client("-n", 16_000, "--size", 1518, "-r", 20_000)


@pytest.mark.parametrize("name", ["f.pcap", "f.pcapng.gz"])
def test_files_rotate_in_memory_while_the_disk_stalls(quiet, name):
    capture, stalled = stall(quiet, name)
    with stalled:
        flood(quiet)
        assert len(names(place=quiet.folder)) == 1
    summary = capture.stop().summary
    files = sorted(quiet.folder.glob("f*"))
    # A rotation that waited for the disk would keep one file and one ring, or 10,000 packets.
    assert sum(counts(*files)) == accounts(summary)[0] > 13_000
    assert len(files) == summary["files"] and len(set(counts(*files[1:-1]))) == 1


def test_queued_rotations_keep_the_limit_and_give_the_hook_whole_files(quiet, folder):
    hook = script(folder / "hook", f'capinfos -TrcM "$1" | cut -f2 >>{folder}/counts')
    capture, stalled = stall(quiet, "f.pcapng", "--max-disk", "15M", "-z", hook)
    with stalled:
        flood(quiet)
    summary = capture.stop().summary
    assert sum(map(int, Path("counts").read_text().split())) == summary["written"] > 13_000
    assert 7e6 < sum(path.stat().st_size for path in quiet.folder.glob("f*")) <= 15e6


def test_a_file_that_is_deleted_before_a_queued_rotation_loses_only_what_it_held(quiet):
    capture, stalled = stall(quiet, "f.pcapng")
    with stalled:
        flood(quiet)
        next(quiet.folder.glob("f*")).unlink()
    written, orphaned, lost = accounts(capture.stop().summary)
    assert sum(counts(*quiet.folder.glob("f*"))) == written > 13_000
    assert orphaned <= 1 and lost == 0


def test_packets_behind_a_rotation_that_fails_count_as_lost(quiet):
    (quiet.folder / "ring").mkdir()
    capture, stalled = stall(quiet, "ring/f.pcapng")
    with stalled:
        flood(quiet)
        (quiet.folder / "ring").rename(quiet.folder / "moved")
    written, _, lost = accounts(capture.wait(1).summary)
    assert counts(*quiet.folder.glob("moved/f*")) == [written] and lost > 8_000


def test_the_writer_frees_the_space_of_deleted_files(quiet):
    def deleted():
        return [link for link in Path(f"/proc/{capture.pid}/fd").iterdir()
                if os.path.realpath(link).endswith(".pcap (deleted)")]

    start(quiet, "-w", quiet.folder / "f.pcap", "-C", 7, "--numbered", "--max-age", "1h").stop()
    capture, stalled = stall(quiet, "f.pcap", "--max-disk", "7M")
    with stalled:
        flood(quiet)
        assert len(deleted()) == 1 and names(place=quiet.folder) == numbered(1)
    wait_until(lambda: not deleted(), "the space to be freed")
    assert accounts(capture.stop().summary)[0] > 13_000
