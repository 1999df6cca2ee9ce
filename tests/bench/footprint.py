#!/usr/bin/python3
"""The tools' peak memory under load, and an idle server's share of a core. Needs root."""
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from lab import Pair, cpu_seconds, peak_kib  # noqa: E402

IDLE_SECONDS = 5


def main() -> None:
    print("| queues | client MiB | verifying server MiB | idle server, share of a core |")
    print("|---|---|---|---|")
    for queues in [1, 8]:
        with Pair(queues=queues) as pair:
            server = pair.start_server("--action", "verify")
            client = pair.start_client("--verify", "-s", 1518, "-q", queues)
            client_mib = peak_kib(client.wait_for('"interval"').pid) / 1024
            client.stop()
            before = cpu_seconds(server.pid)
            time.sleep(IDLE_SECONDS)
            share = (cpu_seconds(server.pid) - before) / IDLE_SECONDS
            server_mib = peak_kib(server.pid) / 1024
            print(f"| {queues} | {client_mib:.0f} | {server_mib:.0f} | {share:.2%} |")


if __name__ == "__main__":
    main()
