#!/usr/bin/python3
"""Installs the project, and runs the shell commands of the README, the docs and the man pages.

They run as written, on test hosts. It installs into /usr/local, so run it through fresh-root.sh.
"""
import contextlib
import os
import re
import shutil
import signal
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

import frames  # noqa: E402
from lab import ROOT, Chain, Host, Process  # noqa: E402
from router_lab import Routed  # noqa: E402

PACKAGES = "sudo ethtool jq tcpdump tshark zstd".split()
CTRL_C_SECONDS = 4
END_BY_THEMSELVES = r"loadtest|line_rate|\./(send|receive|reuse_port|streams|test_path) "
BUILDS = r"^meson |install-packages"
PROMPT = r"^\w*[$#] "
ON_THE_RECEIVER = r"(receiver|collector)[$#]|(sudo )?(xdp-server|fastpkt-collect)"
ASKS_A_SERVER = r"(--server|\./test_path) "
ELSEWHERE = {
    r"tests/run\.sh|tools/demo\.sh|pytest": "it is a trial of its own",
    r"systemctl|sysctl|/etc/|/var/lib/fastpkt|ethtool -x": "it needs the guest of services.sh",
    r"kafka://|kafka-topics": "it needs a broker, as the system tests of Kafka have",
    r"--send .* --send |b/packets": "it needs a second collector, as test_failover.py has",
    r"node-exporter": "it needs Prometheus",
    r"-[rw] live\b": "its reader and its writer have to run together",
    r"udp_server|nc -u": "its server and its client have to run together",
    r"-i a0 ": "it is for a router between the reader's own two ports",
    r"^ssh ": "it needs a login",
    r"router\.o|\./firewall|b2\.yaml|overlay\.pcap|--pinned":
        "it is for the reader's own program or file",
}
# The others end with 0. Nothing is sent to a verifying server, so its check fails.
STATUSES = {r"--action verify": 3, r"torn\.pcapng": 1, r"--max-changed 0 .*buggy\.o": 3}
# As a NIC with four queues gives it. veth has no RSS.
RSS = ("RX flow hash indirection table for eth1 with 4 RX ring(s):\n"
       "    0: 0 1 2 3 0 1 2 3\nRSS hash key:\n" + ":".join(["6d", "5b", "56", "da", "25"] * 8))


def commands() -> Iterator[tuple[Path, str]]:
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for kind, block in re.findall(r"^```(sh|console)\n(.*?)^```", page.read_text(),
                                      re.S | re.M):
            # In a console block, the lines without a prompt are output.
            yield from ((page, line.removeprefix("$ "))
                        for line in re.sub(r"(\\|(?<=\|))\n *", "", block).splitlines()
                        if kind == "sh" or re.match(PROMPT, line))
    for page in sorted(ROOT.glob("docs/man/*.1.scd")):
        examples = page.read_text().partition("\n# EXAMPLES\n")[2]
        for block in re.findall(r"^```\n(.*?)^```", examples, re.S | re.M):
            yield from ((page, line) for line in re.sub(r"\\\\\n *", "", block).splitlines())


def make_files(folder: Path) -> None:
    """What the docs take the reader to have."""
    frame = frames.ipv4(frames.udp(bytes(18)))
    (folder / "trace.pcap").write_bytes(
        struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1) +
        b"".join(struct.pack("<4I", 1, 1000 * i, 60, 60) + frame for i in range(100)))
    guide = (ROOT / "docs/testing-devices.md").read_text()
    (folder / "rules.yaml").write_text(re.findall(r"```yaml\n(.*?)```", guide, re.S)[0])
    (folder / "rss.txt").write_text(RSS + "\n")
    # Without a screen, tshark stands in for it. It ends with its input, and not at Ctrl-C.
    (folder / "wireshark").write_text("#!/bin/sh\ntrap '' INT\nexec tshark -r -\n")
    (folder / "wireshark").chmod(0o755)
    subprocess.run(["sh", "-ec", f"""
        ln -s {ROOT}/docs {ROOT}/tests .
        cp docs/examples/send.c docs/examples/receive.c docs/examples/profiles/*.yaml .
        xdp-client --port 53 --payload 29 --count 1 --write query.pcap
        xdp-server --new-key site.key
        mkdir -p captures packets/web1
        cp trace.pcap old.pcap
        zstd -q trace.pcap
        editcap trace.pcap trace.pcapng
        cp trace.pcapng dns.pcapng
        cp trace.pcapng packets/web1/old.pcapng
        head -c -9 trace.pcapng > torn.pcapng
        clang -O2 -g -target bpf -I/usr/include/$(cc -print-multiarch) \\
            -c docs/examples/port_filter.bpf.c -o filter.o
        cp filter.o old.o
        echo 198.19.0.2 collector >> /etc/hosts"""], cwd=folder, check=True)


class Site(Chain):
    """The sender and the receiver meet on eth1. Each also has the other interfaces of the docs.

    The guide to testing devices has hosts of its own, with a router between them.
    """

    def __init__(self) -> None:
        super().__init__(queues=4)
        self.routed, self.two_ports = Routed(), Routed(two_ports=True)
        names = [(self.a, "a0", "eth1"), (self.b, "b0", "eth1"), (self.b, "b1", "eth2"),
                 (self.routed.a, "a0", "eth1"), (self.routed.b, "b0", "eth1"),
                 (self.two_ports.a, "a0", "t0"), (self.two_ports.a, "b0", "t1")]
        for host, old, new in names:
            host.run("sh", "-ec", f"ip link set {old} down; ip link set {old} name {new} up")
        # The routes went with the links. The example profiles send from 198.18.0.0/16.
        self.routed.a.ip(f"route add {Routed.B} via {Routed.R0}")
        self.routed.b.ip(f"route add {Routed.A} via {Routed.R1}")
        self.two_ports.router.ip(f"route add 198.18.0.0/16 via {Routed.A}")
        self.a.run("sh", "-ec", "ip link add eth0 up type veth peer far0; ip link set far0 up")
        self.folder.chmod(0o755)
        make_files(self.folder)
        self.variables = ""

    def __exit__(self, *details: object) -> None:
        self.routed.__exit__()
        self.two_ports.__exit__()
        super().__exit__()

    def host_for(self, line: str) -> Host:
        if re.match(ON_THE_RECEIVER, line):
            return self.b
        if "--rx-interface" in line:
            return self.two_ports.a
        return self.routed.a if re.search(ASKS_A_SERVER + Routed.B, line) else self.a

    def shell(self, host: Host, line: str) -> Process:
        # The trap keeps the shell for the command's status, and is not inherited.
        script = f"trap : INT; cd {self.folder}; PATH=$PATH:$PWD; {self.variables}{line}"
        process: Process = host.start("bash", "-o", "pipefail", "-c", script,
                                      start_new_session=True)
        return process

    def far_end(self, line: str) -> Process | None:
        if "--send" in line:
            return self.shell(self.b, "[ -f site.key ] || fastpkt-collect --new-key site.key;"
                              "fastpkt-collect --json --listen :7461 --key-file site.key "
                              "--dir packets")
        if re.search(ASKS_A_SERVER, line):
            return self.shell(self.routed.b if Routed.B in line else self.b,
                              "xdp-server --json -i eth1 --listen :7462 --key-file site.key")
        if "--rx-interface" in line:
            return None
        if re.search(r"--latency|--search|\./reuse_port ", line):
            return self.shell(self.b, "xdp-server --json -i eth1 --action echo")
        return None

    def run(self, line: str) -> Process:
        if "--new-key site.key" in line:
            (self.folder / "site.key").unlink(missing_ok=True)
        if re.search(r"(-r|--replay) first\.pcapng", line):
            # The guide's own capture is empty here, because nothing was sent meanwhile.
            shutil.copy(self.folder / "trace.pcapng", self.folder / "first.pcapng")
        server = self.far_end(line)
        if server:
            server.wait_for('"ready"')
        process = self.shell(self.host_for(line), re.sub(PROMPT, "", line))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.popen.wait(100 if re.search(END_BY_THEMSELVES, line) else CTRL_C_SECONDS)
        for running in filter(None, [process, server]):
            if running.status is None:
                os.killpg(running.pid, signal.SIGINT)
            running.wait(None)
        return process


def main() -> None:
    if ROOT != Path("/src/libfastpkt"):
        sys.exit("Run it as: sudo tests/trials/fresh-root.sh bookworm tests/trials/manual.sh")
    subprocess.run([ROOT / "tools/install-packages.sh", *PACKAGES], check=True)
    for page, line in commands():
        if re.search(BUILDS, line) and page.name == "README.md":
            subprocess.run(["bash", "-c", line], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    failures = 0
    with Site() as site:
        for page, line in commands():
            reasons = [why for pattern, why in ELSEWHERE.items() if re.search(pattern, line)]
            if re.match(r"\w+='", line):
                site.variables += f"{line}; "
            elif reasons:
                print(f"not run, as {reasons[0]}: {line}")
            elif not re.search(BUILDS, line):
                process = site.run(line)
                wanted = sum(code for pattern, code in STATUSES.items() if re.search(pattern, line))
                failures += process.status != wanted
                print(f"ok: {line}" if process.status == wanted else
                      f"FAILED with {process.status}, in {page.name}: {line}\n{process.err}",
                      flush=True)
    sys.exit(f"{failures} failed" if failures else None)


if __name__ == "__main__":
    main()
