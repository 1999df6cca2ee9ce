#!/usr/bin/python3
"""The share of packets whose text is tcpdump's, character for character, in folders of captures.

tcpdump's output decides whether a packet is in scope. The link type that it reports must be one of
LINK_TYPES. Its line without flags must start with ARP or IP, and end in a protocol that
fastpkt-capture prints in full. Damaged packets are in scope too.
"""
import argparse
import re
import statistics
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from tcpdump_text import packets  # noqa: E402

SUFFIXES = {".pcap", ".pcapng", ".cap", ".trace"}
LINK_TYPES = re.compile(rb"link-type (EN10MB|RAW|IPV[46]|NULL|LOOP|LINUX_SLL2?|NFLOG|PPP\w*) ")
TIME_AND_LINK = r"\S+ (\S+ +(In|Out|B|M|P|\?) +)?(ethertype \S+, )*"
START = re.compile(TIME_AND_LINK + r"(IP6?\b|ARP, | \[\|(ether|vlan|arp|ip6?)\])")
DNS = r"\d+[-+*|$%]*( \S.*)? \(\d+\)"
END = re.compile("|".join([
    r"^\S+ .*ARP, ",
    rf"Flags \[[^]]*\], .*win \d+.*, length \d+(: HTTP.*| {DNS}| \[prefix length.*)?$",
    r"\[bad (opt|hdr length[^]]*)\]+$",
    r"UDP, (bad )?length [\d >]+$",
    rf"\d: {DNS}$",
    r"ICMP6?,? |BOOTP/DHCP|NTPv\d",
    r"ip-proto-\d+( \d+)?$|frag \(\d+\|\d+\) ?$|no next header$|truncated-udp|bad-h?len \d+$",
    r"\[\|(ether|vlan|arp|ip6?|hbhopt|dstopt|frag6|rt6|tcp|udp|icmp6?|domain|http|bootp|ntp"
    r"|vxlan|geneve|gre)\]$"]), re.MULTILINE)


def is_in_scope(text: str) -> bool:
    return bool(START.match(text) and END.search(text))


def has_link_type_in_scope(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(LINK_TYPES.search(subprocess.run(
            ["tcpdump", "-nc1", "-r", "-"], stdin=file, capture_output=True, check=False).stderr))


def count_matches(tool: Path, path: Path, flags: list[str],
                  limit: list[str]) -> dict[str, Counter[str]]:
    plain = packets("tcpdump", path, limit)
    scope = [is_in_scope(text) for text in plain]
    if any(scope) and not has_link_type_in_scope(path):
        scope = []
    counts = {}
    for flag in flags:
        expected = packets("tcpdump", path, limit + flag.split()) if flag else plain
        printed = packets(tool, path, limit + flag.split())
        same = [ours == theirs for ours, theirs in zip(printed, expected)]
        counts[flag] = Counter({"all": len(plain), "all same": sum(same), "scope": sum(scope),
                                "scope same": sum(map(all, zip(same, scope)))})
    return counts


def print_row(flag: str, files: list[Counter[str]]) -> None:
    total: Counter[str] = sum(files, Counter())
    shares = [file["scope same"] / file["scope"] for file in files if file["scope"]]
    print(f"| {f'`{flag}`' if flag else 'none'} | {total['scope same'] / total['scope']:.2%} "
          f"| {statistics.mean(shares):.2%} | {shares.count(1):,} of {len(shares):,} "
          f"| {total['all same'] / total['all']:.2%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--flags", default=",-e,-q,-v,-X",
                        help="the sets of flags, with commas between them, as in --flags=-e,-vv")
    parser.add_argument("--packets", type=int, default=1000,
                        help="compare this many packets of each file, or all with 0")
    parser.add_argument("--worst", type=int, default=0, help="name this many files for each flag")
    arguments = parser.parse_args()
    flags = arguments.flags.split(",")
    limit = ["-c", str(arguments.packets)] if arguments.packets else []
    paths = sorted(path for folder in arguments.folders for path in folder.rglob("*")
                   if path.suffix in SUFFIXES)
    with ThreadPoolExecutor(2) as pool:
        files = dict(zip(paths, pool.map(lambda path: count_matches(
            arguments.build / "tools/fastpkt-capture", path, flags, limit), paths)))
    total: Counter[str] = sum((counts[flags[0]] for counts in files.values()), Counter())
    if not total["scope"]:
        sys.exit("tcpdump printed no packet in scope: name a folder that holds capture files")
    print(f"{len(paths):,} files, {total['all']:,} packets, {total['scope']:,} in scope\n")
    print("| flag | identical, in scope | mean of the files' shares | files without a difference "
          "| identical, of all packets |\n|---|---|---|---|---|")
    for flag in flags:
        print_row(flag, [counts[flag] for counts in files.values()])
    for flag in flags:
        missed = Counter({path: counts[flag]["scope"] - counts[flag]["scope same"]
                          for path, counts in files.items()})
        for path, count in (+missed).most_common(arguments.worst):
            print(f"{flag or 'none'}: {count} in {path}")


if __name__ == "__main__":
    main()
