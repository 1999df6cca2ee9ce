"""Prometheus's own checker. Installing Debian's package would start a server, so it is unpacked."""
import fcntl
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "libfastpkt-promtool"


def unpack(program):
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        download = ["apt-get", "-qq", "download", "prometheus"]
        if subprocess.run(download, cwd=work).returncode:
            subprocess.run(["apt-get", "-qq", "update"], check=True)
            subprocess.run(download, cwd=work, check=True)
        subprocess.run("dpkg-deb --fsys-tarfile prometheus_*.deb | tar x ./usr/bin/promtool",
                       shell=True, cwd=work, check=True)
        Path(work, "usr/bin/promtool").rename(program)


@functools.cache
def find():
    if installed := shutil.which("promtool"):
        return installed
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CACHE / "promtool").exists():
            unpack(CACHE / "promtool")
    return CACHE / "promtool"


def promtool(*arguments, input=None):
    done = subprocess.run([find(), *arguments], input=input, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


if __name__ == "__main__":
    print(find())
