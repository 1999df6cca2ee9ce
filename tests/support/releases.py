"""Earlier releases, built from git history, and what each leaves for later releases to keep."""
import fcntl
import re
import signal
import subprocess
import time

from frames import ipv4, udp
from lab import ROOT
from programs import worker
from wire import Capture, write_pcap

# The commit of each release. tests/golden has a folder for each.
RELEASES = ["869e7ea", "d3e331a"]
# The tests also build these, and run them against today's code. Each takes minutes.
BUILT_RELEASES = RELEASES[:1]
TOOLS = "xdp-client", "xdp-server", "xdp-loadtest", "fastpkt-capture", "fastpkt-collect"
PORT = 7461
# The number of packets in each step of store().
STEP = 20


def is_in_history(commit):
    return not subprocess.run(["git", "-C", ROOT, "cat-file", "-e", commit],
                              stderr=subprocess.DEVNULL).returncode


def build_release(commit):
    """Returns the release's build folder, which later runs use again."""
    source = ROOT / "build-test" / f"release-{commit}"
    source.mkdir(parents=True, exist_ok=True)
    with open(source / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (source / "done").exists():
            archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            # Optimization changes no format and no ABI, and would take most of the build's time.
            subprocess.run(["meson", "setup", "--buildtype", "plain", source / "build", source],
                           check=True)
            subprocess.run(["ninja", "-C", source / "build", *(f"tools/{tool}" for tool in TOOLS),
                            "docs/send", "docs/receive", "docs/bridge", "docs/dns_count"],
                           check=True)
            (source / "done").touch()
    return source / "build"


def numbered(first, count=STEP):
    return [ipv4(udp(b"packet number %04d" % number)) for number in range(first, first + count)]


def start_collector(pair, build, stored):
    return pair.b.start(build / "tools/fastpkt-collect", "--json", "--listen", f":{PORT}", "--dir",
                        stored / "packets", "--key-file", stored / "key").wait_for('"ready"')


def start_shipper(pair, build, stored, frames):
    write_pcap(pair.folder / "shipped.pcap", frames)
    return pair.a.start(build / "tools/fastpkt-capture", "--json", "-r",
                        pair.folder / "shipped.pcap", "--send", f"{pair.B}:{PORT}", "--id", "one",
                        "--key-file", stored / "key", "--spool", stored / "spool")


def store(pair, build, stored):
    """Leaves a key, the folder of a collector that was killed, a spool, and capture files.

    The collector has the first STEP numbered packets, and the spool has the next STEP.
    """
    stored.mkdir()
    pair.b.run(build / "tools/fastpkt-collect", "--new-key", stored / "key")
    collector = start_collector(pair, build, stored)
    assert start_shipper(pair, build, stored, numbered(0)).wait().summary["acknowledged"] == STEP
    collector.stop(-signal.SIGKILL, signal.SIGKILL)

    shipper = start_shipper(pair, build, stored, numbered(STEP))
    # The tool reads its few packets in one go, as soon as it has said that it is ready.
    shipper.wait_for('"ready"').wait_for("cannot send")
    time.sleep(0.2)
    assert shipper.stop().summary["spooled"] == STEP

    for name in "capture.pcap", "capture.pcapng.gz":
        pair.a.run(build / "tools/fastpkt-capture", "-r", pair.folder / "shipped.pcap", "-w",
                   stored / name)
    capture = Capture(pair.b, "b0", STEP, "udp")
    pair.a.run(build / "tools/xdp-client", "--verify", "-s", "64-200", "-n", STEP, pair.B)
    write_pcap(stored / "verified.pcap", capture.frames())


def json_keys(value, path):
    """The path of each key, with the JSON type of its value unless that is null."""
    if isinstance(value, list):
        return {key for item in value for key in json_keys(item, path + "[]")}
    if isinstance(value, dict):
        return {path} | {key for name in value for key in json_keys(value[name], f"{path}.{name}")}
    kind = {bool: "boolean", str: "string", int: "number", float: "number"}.get(type(value))
    return {path, f"{path}: {kind}"} if kind else {path}


def keys_printed(name, process):
    return {key for line in process.lines for key in json_keys(line, f"{name} {line['type']}")}


def flags(build):
    return {f"{tool} {flag}" for tool in TOOLS for flag in re.findall(
        r"(?:^ +|, )(--?[\w#][\w-]*)", subprocess.check_output([build / "tools" / tool, "--help"],
                                                               text=True), re.MULTILINE)}


def traffic_keys(pair, build):
    keys = set()
    for action, options in ("verify", "--verify"), ("echo", "--latency"):
        server = pair.b.start(build / "tools/xdp-server", "--json", "-i", "b0", "--action", action)
        server.wait_for('"ready"')
        client = pair.a.run(build / "tools/xdp-client", "--json", options, "-n", 130, "-r", 100,
                            pair.B)
        keys |= keys_printed(f"xdp-client {options}", client)
        keys |= keys_printed(f"xdp-server {action}", server.stop())
    return keys


def loadtest_keys(pair, build):
    program = worker(pair.folder, 1)
    return keys_printed("xdp-loadtest", pair.a.run(
        build / "tools/xdp-loadtest", "--json", "-n", 1000, "--expect", "pass", "--baseline",
        program, program))


def capture_keys(pair, build):
    stored = pair.folder / "keys"
    stored.mkdir()
    pair.b.run(build / "tools/fastpkt-collect", "--new-key", stored / "key")
    collector = start_collector(pair, build, stored)
    keys = keys_printed("fastpkt-capture --send",
                        start_shipper(pair, build, stored, numbered(0)).wait())
    keys |= keys_printed("fastpkt-collect", collector.wait_for('"interval"').stop())
    for name, options in ("-r", []), ("-w", ["-w", stored / "out.pcap"]):
        keys |= keys_printed(f"fastpkt-capture {name}", pair.a.run(
            build / "tools/fastpkt-capture", "--json", "-r", pair.folder / "shipped.pcap",
            *options))
    return keys


def interface(pair, build):
    """What scripts rely on: the tools' flags, and the JSON keys of everyday runs."""
    return (flags(build) | traffic_keys(pair, build) | loadtest_keys(pair, build)
            | capture_keys(pair, build))
