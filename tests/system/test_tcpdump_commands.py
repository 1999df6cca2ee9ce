"""Everyday tcpdump command lines, run by tcpdump and by fastpkt-capture on the same traffic."""
import gzip
import os
import re
import shutil
import struct
import time

import pytest
from frames import ethernet, icmp, ipv4, packed, udp, with_checksum
from lab import CAPTURE, EMULATED, Pair, wait_until
from wire import inject, read_pcap, write_pcap

COMMANDS = """\
tcpdump -i eth0 -c 5
tcpdump -i any -nn -c 5
tcpdump -D
tcpdump -i eth0 -nn -c 4 icmp
tcpdump -i eth0 -nn -s0 -c 6 port 80
tcpdump -i eth0 -nn -c 4 udp port 53
tcpdump -i eth0 -n -c 3 'tcp[tcpflags] & tcp-syn != 0'
tcpdump -i eth0 -nn -c 4 host 198.19.0.1 and port 443
tcpdump -i eth0 -nn -c 4 'port 67 or port 68'
tcpdump -i eth0 -nn -c 2 port 123
tcpdump -i eth0 -nn -c 2 port 4789
tcpdump -i eth0 -nn -A -s0 -c 8 port 80
tcpdump -i eth0 -nn -A -s1500 -l -c 8 port 80 | grep User-Agent
tcpdump -i eth0 -nnX -c 2 icmp
tcpdump -i eth0 -XX -n -c 2 icmp
tcpdump -i eth0 -x -n -c 2 icmp
tcpdump -i eth0 -nne -c 2 icmp
tcpdump -i eth0 -nv -c 2 icmp
tcpdump -i eth0 -nvv -c 2 port 53
tcpdump -i eth0 -vvv -n -s0 -c 2 port 67
tcpdump -i eth0 -nnvvS -c 3 tcp
tcpdump -i eth0 -nq -c 3 tcp
tcpdump -i eth0 -nS -c 3 port 443
tcpdump -i eth0 -nl -c 4 icmp | cut -d' ' -f2-
tcpdump -i eth0 -nt -c 20 | cut -f 1,2,3,4 -d . | sort | uniq -c | sort -nr
tcpdump -i eth0 -ntt -c 2 icmp
tcpdump -i eth0 -nttt -c 2 icmp
tcpdump -i eth0 -ntttt -c 2 icmp
tcpdump -i eth0 -s0 -c 5 -w out.pcap
tcpdump -i eth0 -v -c 5 -w out.pcap
tcpdump -i eth0 -c 5 -U -w - icmp | tshark -n -r -
tcpdump -i eth0 -C 1 -W 3 -c 5 -w out.pcap
tcpdump -i eth0 -G 1 -W 2 -w out-%H%M%S.pcap -z gzip
tcpdump -i eth0 -G 1 -W 1 -w out.pcap
tcpdump -i eth0 -n -F f.bpf -c 3
tcpdump -n -V list.txt icmp
tcpdump -i eth0 -L
tcpdump -i any -y LINUX_SLL -n -c 2
tcpdump -i eth0 -d tcp port 80
tcpdump -i eth0 -np -c 2 icmp
tcpdump -i eth0 -n -Q in -c 2 icmp
tcpdump -i eth0 -nK -c 2 icmp
tcpdump -i eth0 -n -# -c 2 icmp
tcpdump -i eth0 -n --print -c 2 -w out.pcap icmp
tcpdump -r ref.pcap --count tcp
tcpdump -i eth0 -n --immediate-mode -c 2 icmp
tcpdump -i eth0 --time-stamp-precision=nano -n -c 2 icmp
tcpdump -i eth0 -j host -n -c 2 icmp
tcpdump -n -r - icmp < ref.pcap
tcpdump -r ref.pcap -w out.pcap port 53
tcpdump -i eth0 -B 4096 -Z root -n -c 2 icmp
tcpdump -i eth0 -n -c 2 inbound and icmp
tcpdump -i eth0 --nano -n -c 2 icmp
tcpdump -i any -n -c 2 outbound and icmp
""".splitlines()

# Each capture has a ring of 32 MiB, so they do not all run at once.
WAVE = 6 if EMULATED else 18
ROUND_SECONDS = 0.25
TIME = re.compile(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d\.\d+|\b\d{10}\.\d+")

pytestmark = pytest.mark.xdist_group("tcpdump_commands")


def overheard(transport, protocol, is_answer):
    """A frame between the two hosts that is not for the capturing one, which so stays silent."""
    addresses = (Pair.B, Pair.A) if is_answer else (Pair.A, Pair.B)
    transport = with_checksum(transport, 16 if protocol == 6 else 6, protocol, addresses)
    header = struct.pack("!BBHHHBBH", 0x45, 0, 20 + len(transport), 7, 0x4000, 64, protocol, 0)
    frame = ethernet(0x0800, with_checksum(header + packed(*addresses), 10) + transport)
    return frame[6:12] + frame[:6] + frame[12:]


def datagrams(client, server, question, answer):
    return [overheard(struct.pack("!HHHH", *ports, 8 + len(data), 0) + data, 17, is_answer)
            for ports, data, is_answer in [((client, server), question, False),
                                           ((server, client), answer, True)]]


def connection(port, request, response):
    sequences, frames = [1000, 5000], []
    for side, flags, data in [(0, 0x02, b""), (1, 0x12, b""), (0, 0x10, b""), (0, 0x18, request),
                              (1, 0x18, response), (0, 0x11, b""), (1, 0x11, b""), (0, 0x10, b"")]:
        ports = (port, 40001) if side else (40001, port)
        header = struct.pack("!HHIIBBHI", *ports, sequences[side],
                             sequences[1 - side] if flags & 0x10 else 0, 0x50, flags, 502, 0)
        frames.append(overheard(header + data, 6, side))
        sequences[side] += len(data) + bool(flags & 0x03)
    return frames


def dhcp(operation, kind):
    header = struct.pack("!BBBBIHH", operation, 1, 6, 0, 0x1234, 0, 0) + packed(Pair.A) + bytes(12)
    return header + b"\2\0\0\0\0\1" + bytes(202) + bytes([99, 130, 83, 99, 53, 1, kind, 255])


def ntp(mode):
    return struct.pack("!BBBbII4s4Q", 0x20 | mode, 2, 6, -20, 100, 200, packed(Pair.A),
                       *(3900000000 + second << 32 for second in range(4)))


QUESTION = b"\7example\4test\0\0\1\0\1"
TUNNELLED = b"\x08\0\0\0\0\0\x2a\0" + ipv4(udp(b"inner"))
TRAFFIC = [
    *[ipv4(icmp(bytes(range(56))), protocol=1)] * 3,
    *connection(80, b"GET / HTTP/1.1\r\nHost: example.test\r\nUser-Agent: test\r\n\r\n",
                b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"),
    *connection(443, b"\x16\3\1\0\1\1", b"\x16\3\3\0\1\2"),
    *datagrams(40002, 53, struct.pack("!6H", 7, 0x0100, 1, 0, 0, 0) + QUESTION,
               struct.pack("!6H", 7, 0x8180, 1, 1, 0, 0) + QUESTION
               + struct.pack("!HHHIH", 0xc00c, 1, 1, 60, 4) + packed(Pair.B)) * 2,
    *datagrams(68, 67, dhcp(1, 3), dhcp(2, 5)) * 2,
    *datagrams(123, 123, ntp(3), ntp(4)),
    *datagrams(4789, 4789, TUNNELLED, TUNNELLED)]


def prepare(pair):
    """The link is called eth0, and tcpdump asks no name server."""
    (pair.folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    pair.b.configure("ip link set b0 down; ip link set b0 name eth0 up;"
                     f"ip neigh replace {pair.A} lladdr {pair.A_MAC} dev eth0;"
                     f"mount --bind {pair.folder}/nsswitch.conf /etc/nsswitch.conf")
    wait_until(lambda: pair.a.is_up("a0") and pair.b.is_up("eth0"), "the link")
    for name, command in ("ours", CAPTURE), ("theirs", f"{shutil.which('tcpdump')} -Z root"):
        program = pair.folder / name / "tcpdump"
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\nexec setpriv --pdeathsig KILL {command} "$@"\n')
        program.chmod(0o755)


class Run:
    """One command line with one of the two programs, in a folder of its own."""

    def __init__(self, pair, program, command):
        self.command = command
        self.folder = pair.folder / program / str(COMMANDS.index(command))
        self.folder.mkdir()
        write_pcap(self.folder / "ref.pcap", TRAFFIC)
        write_pcap(self.folder / "second.pcap", TRAFFIC[:2])
        (self.folder / "list.txt").write_text("ref.pcap\nsecond.pcap\n")
        (self.folder / "f.bpf").write_text("udp port 53\n")
        self.inputs = set(self.folder.iterdir())
        self.process = pair.b.start(
            "bash", "-o", "pipefail", "-c", f"cd {self.folder}; {command}",
            env=os.environ | {"PATH": f"{self.folder.parent}:{os.environ['PATH']}"})

    def is_ready(self):
        return self.process.status is not None or "listening on" in self.process.err

    def files(self):
        found = []
        for path in sorted(set(self.folder.iterdir()) - self.inputs):
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            (plain := self.folder.parent / "plain").write_bytes(data)
            found.append((re.sub(r"\d{6}", "TIME", path.name), data[16:24], read_pcap(plain)))
        return found

    def result(self):
        """All that the command left, without what depends on the time."""
        self.process.wait(None)
        out = TIME.sub(lambda found: re.sub(r"\d", "0", found[0]), self.process.out)
        err = re.sub(r"Got \d+\n|\d+ packets? (?=received by filter)", "", self.process.err)
        err = err.replace("fastpkt-capture:", "tcpdump:")
        if " -G " in self.command:
            # tcpdump does not wait for its last gzip, and its periods start at other moments.
            if " -z " in self.command:
                wait_until(lambda: not list(self.folder.glob("out*.pcap")), "gzip")
            # Packets may arrive just as the last period ends, which only fastpkt-capture reports.
            err = re.sub(r"\d+ packets? left unread\n", "", err)
            return self.process.status, out, re.sub(r"\d+ packets? captured", "", err), \
                [(name, header) for name, header, _ in self.files()]
        if self.command.endswith(" -D"):
            # The numbers are each program's own, and only tcpdump captures from D-Bus and the like.
            out = sorted(re.findall(r"^\d+\.((?:eth0|lo|any) .*)", out, re.MULTILINE))
        if " tshark " in self.command:
            out, err = re.sub(r" +\d+\.\d{6,9} ", " ", out), sorted(err.splitlines())
        if " -V " in self.command:
            # fastpkt-capture announces both files in one line.
            err = set(re.findall("^reading from .*(link-type.*)", err, re.MULTILINE))
        return self.process.status, out, err, self.files()


def play_until_ended(pair, runs):
    def has_ended():
        if time.monotonic() > rounds[-1] + ROUND_SECONDS:
            inject(pair, TRAFFIC)
            rounds.append(time.monotonic())
        running[:] = [run.process.command[-1] for run in runs if run.process.status is None]
        return not running

    rounds, running = [0], []
    wait_until(has_ended, running)


@pytest.fixture(scope="module")
def results():
    if os.geteuid():
        pytest.skip("test hosts need root")
    runs = {}
    with Pair() as pair:
        prepare(pair)
        for first in range(0, len(COMMANDS), WAVE):
            wave = {(program, command): Run(pair, program, command)
                    for command in COMMANDS[first:first + WAVE] for program in ("ours", "theirs")}
            wait_until(lambda: all(run.is_ready() for run in wave.values()), "the captures")
            play_until_ended(pair, wave.values())
            runs |= wave
        return {key: run.result() for key, run in runs.items()}


def test_all_command_lines_give_the_result_of_tcpdump(results):
    assert len(COMMANDS) == 54
    for command in COMMANDS:
        status, out, err, files = results["theirs", command]
        assert status == 0 and (out or files or " -L" in command), (command, err)
    differences = [f"{command}\n  ours:   {ours!r:.1500}\n  theirs: {theirs!r:.1500}"
                   for command in COMMANDS
                   for ours, theirs in zip(results["ours", command], results["theirs", command])
                   if ours != theirs]
    assert not differences, "\n".join(differences)
