"""The folders that several collectors would leave, written without the library, and their truth."""
import gzip
import struct
import time
from dataclasses import dataclass, field

from stores import EPOCH, S, block, option, packet
from stream_peer import crc32c

CAUSES = ["elsewhere", "expired", "lost", "dropped"]


def time_text(ns):
    return time.strftime("%Y%m%dT%H%M%S", time.gmtime(ns // S)) + ".%06dZ" % (ns % S // 1000)


def header(host, run, first, numbered=True, has_origin=True, comment=b""):
    origin = struct.pack("<5Q", 2**32 + crc32c(host.encode()), run, first, 0, 0)
    options = option(0x8001, origin + struct.pack("<I", crc32c(origin))) if has_origin else b""
    options += option(0x8002, struct.pack("<I", 1)) if numbered else b""
    return block(0x0a0d0d0a, struct.pack("<IHHq", 0x1a2b3c4d, 1, 0, -1) + options + bytes(4)) + \
        interface(host, comment)


def interface(host, comment=b""):
    return block(1, struct.pack("<HHI", 1, 0, 262144) + option(9, b"\x09") +
                 option(3, b"fastpkt sender " + host.encode()) +
                 (option(1, comment) if comment else b"") + bytes(4))


def marked(ns, data, dropped=0):
    return packet(ns, data, options=option(4, struct.pack("<Q", dropped)) + bytes(4)
                  if dropped else b"")


@dataclass(eq=False)
class Run:
    host: str
    id: int
    start: int
    length: int
    dropped: set
    size: int
    has_ended: bool

    def time(self, number):
        """Every fourth packet has the time and the bytes of the one before it."""
        return self.start + (number - (number % 4 == 3)) * S

    def packet(self, number):
        ns = self.time(number)
        return ns, (bytes(12) + b"\x88\xb5" + self.host.encode()).ljust(self.size - 8, b"\0") + \
            ns.to_bytes(8, "big")


@dataclass(eq=False)
class Folder:
    """What one collector has of one host."""
    files: list = field(default_factory=list)  # of a run, its numbers, and when it was begun
    lines: list = field(default_factory=list)  # of when, a run, a number, a count and a cause
    ends: list = field(default_factory=list)
    run: Run = None
    next: int = 0
    now: int = 0

    def resume(self, run, number, now, cause, unfinished):
        now = self.now = max(now, self.now + 1000)
        if self.run is not run:
            if self.run and not any(ended is self.run for _, ended in self.ends):
                self.lines.append((now, self.run, self.next, 0, unfinished))
            self.run, self.next = run, 0
        if number > self.next:
            self.lines.append((now, run, self.next, number - self.next, cause))
            self.next = number

    def store(self, rng, end):
        run, numbers = self.run, None
        for number in range(self.next, end):
            if number in run.dropped:
                continue
            self.resume(run, number, run.start + number * S + S // 2, "dropped", None)
            if numbers is None or rng.random() < 4 / run.length:
                numbers = []
                self.files.append((run, numbers, self.now + 1000))
            numbers.append(number)
            self.next = number + 1

    def write(self, rng, path):
        path.mkdir(parents=True)
        for run, numbers, begun in self.files:
            data = header(run.host, run.id, numbers[0]) + b"".join(
                marked(*run.packet(number), number - before - 1)
                for before, number in zip([numbers[0] - 1, *numbers], numbers))
            name = time_text(begun) + ".pcapng"
            if rng.random() < 0.2:
                name, data = name + ".gz", gzip.compress(data, 1)
            (path / name).write_bytes(data)
        if self.lines:
            (path / "gaps.log").write_text("".join(
                f"{time_text(now)}\t{run.id:016x}\t{first}\t{count}\t{cause}\n"
                for now, run, first, count, cause in self.lines))
        if self.ends:
            (path / "ended.log").write_text("".join(
                f"{time_text(now)}\t{run.id:016x}\t{run.length}\n" for now, run in self.ends))


def send(rng, run, folders):
    """The sender changes its collector now and then, and repeats some packets when it does."""
    sent = 0
    while sent < run.length:
        folder = rng.choice(folders)
        start = max(0, sent - rng.choice([0, 1, 5, run.length // 3]))
        folder.resume(run, start, run.start + sent * S + S // 4,
                      rng.choice(["elsewhere"] * 4 + ["expired", "lost"]),
                      rng.choice(["elsewhere", "died", "expired"]))
        sent = min(run.length, sent + rng.randint(1, run.length // 2))
        folder.store(rng, sent)
    if run.has_ended:
        folder.ends.append((run.start + run.length * S, run))


def make_host(rng, host, collectors, length, size):
    runs, folders, start = [], [Folder() for _ in range(collectors)], EPOCH + rng.randrange(S // 8)
    for id in rng.sample(range(1, 9), rng.randint(1, 3)):
        dropped = {number for first in rng.sample(range(length - 5), rng.choice([0, 2, 6]))
                   for number in range(first, first + rng.randint(1, 4))}
        runs.append(Run(host, id, start, length, dropped, size, rng.random() < 0.6))
        send(rng, runs[-1], folders)
        start += (length + rng.choice([3, 1000])) * S
    for folder in folders:
        if folder.files and rng.random() < 0.3:
            del folder.files[:rng.randint(1, len(folder.files))]
        if rng.random() < 0.15:
            del folder.lines[:rng.randint(0, len(folder.lines))]
    return runs, folders


def held_by(folders, run):
    return {number for folder in folders for owner, numbers, _ in folder.files if owner is run
            for number in numbers}


def proven_end(folders, run):
    """How far the run went. A folder's newest file may be older than the folder's logs."""
    held = held_by(folders, run)
    if not held:
        return 0
    growing = [folder for folder in folders if folder.files and folder.files[-1][0] is run and
               folder.files[-1][1][-1] == max(held)]
    others = [folder for folder in folders if folder not in growing]
    return max([max(held), *(line[2] for folder in others for line in folder.lines
                             if line[1] is run),
                *(run.length for folder in others for _, ended in folder.ends if ended is run)])


def missing_from(folders, run):
    """Each missing number's cause, and where a rest of unknown length begins, or None."""
    held = held_by(folders, run)
    lines = [line[2:] for folder in folders for line in folder.lines if line[1] is run]
    lines += [(before + 1, number - before - 1, "dropped")
              for folder in folders for owner, numbers, _ in folder.files if owner is run
              for before, number in zip(numbers, numbers[1:]) if number > before + 1]
    has_end = any(ended is run for folder in folders for _, ended in folder.ends)
    known = run.length if has_end else max([0, *(number + 1 for number in held),
                                            *(first + count for first, count, _ in lines)])
    causes = {}
    for first, count, cause in lines:
        for number in set(range(first, first + count if count else known)) - held:
            causes[number] = max(causes.get(number, "elsewhere"),
                                 "elsewhere" if cause == "died" else cause, key=CAUSES.index)
    for number in set(range(min(held, default=0), proven_end(folders, run))) - held:
        causes.setdefault(number, "unexplained")
    is_open = not has_end and any(not count for _, count, _ in lines)
    return causes, known if is_open else None
