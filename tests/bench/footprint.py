#!/usr/bin/python3
"""The tools' peak memory under load, and an idle server's share of a core. Needs root."""
import re
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import Pair, cpu_seconds  # noqa: E402

IDLE_SECONDS = 5


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def main() -> None:
    print("| queues | client MiB | verifying server MiB | idle server, share of a core |")
    print("|---|---|---|---|")
    for queues in [1, 8]:
        with Pair(queues=queues) as pair:
            server = pair.start_server("--action", "verify")
            client = pair.start_client("--verify", "-s", 1518, "-q", queues)
            client_mib = peak_mib(client.wait_for('"interval"').pid)
            client.stop()
            before = cpu_seconds(server.pid)
            time.sleep(IDLE_SECONDS)
            share = (cpu_seconds(server.pid) - before) / IDLE_SECONDS
            print(f"| {queues} | {client_mib:.0f} | {peak_mib(server.pid):.0f} | {share:.2%} |")


if __name__ == "__main__":
    main()
