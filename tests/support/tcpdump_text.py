"""Compares fastpkt-capture's text with tcpdump's, packet by packet.

As a program, it shows the packets that differ: tcpdump_text.py [--tool PATH] -v -e FILE...
"""
import argparse
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

# Both programs number the packets, so that a packet of several lines is still one entry.
NUMBER = re.compile(r"^ {0,4}(\d+)  ", re.MULTILINE)


class Difference(NamedTuple):
    number: int
    expected: str
    printed: str

    def __str__(self) -> str:
        return f"packet {self.number}\ntcpdump: {self.expected}\nours:    {self.printed}"


def output(program: str | Path, path: Path, flags: Sequence[str], zone: str = "UTC") -> str:
    """All that a program prints for a file, also if the file ends in damage."""
    with path.open("rb") as file:  # Debian's tcpdump may not open every path.
        result = subprocess.run([program, "-n", *flags, "-r", "-"], stdin=file, capture_output=True,
                                env=os.environ | {"TZ": zone}, timeout=120, check=False)
    complaint = result.stderr.decode("latin-1")
    assert result.returncode >= 0 and not re.search("Sanitizer|runtime error", complaint), complaint
    return result.stdout.decode("latin-1")


def packets(program: str | Path, path: Path, flags: Sequence[str] = ()) -> list[str]:
    """Each packet's text, without its number and its last newline."""
    text = output(program, path, ["-#", *flags])
    marks: list[re.Match[str]] = []
    for mark in NUMBER.finditer(text):
        if mark[0] == f"{len(marks) + 1:5}  ":
            marks.append(mark)
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    return [text[mark.end():end - 1] for mark, end in zip(marks, ends)]


def differences(tool: str | Path, path: Path, flags: Sequence[str] = ()) -> list[Difference]:
    """A packet that tcpdump prints and the tool does not is a difference too."""
    expected, printed = packets("tcpdump", path, flags), packets(tool, path, flags)
    printed += [""] * (len(expected) - len(printed))
    return [Difference(number, *pair) for number, pair in enumerate(zip(expected, printed), 1)
            if pair[0] != pair[1]]


def assert_same(tool: str | Path, path: Path, flags: Sequence[str] = ()) -> None:
    expected = output("tcpdump", path, flags)
    assert expected, f"tcpdump printed nothing for {path}"
    if output(tool, path, flags) != expected:
        found = differences(tool, path, flags)
        raise AssertionError(f"{len(found)} packets differ with {list(flags)}:\n"
                             + "\n".join(map(str, found[:5])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--tool", type=Path,
                        default=Path(__file__).parents[2] / "build/tools/fastpkt-capture")
    parser.add_argument("--show", type=int, default=2, help="differences to show for each file")
    arguments, rest = parser.parse_known_args()
    flags = [word for word in rest if word.startswith("-")]
    for path in (Path(word) for word in rest if not word.startswith("-")):
        found = differences(arguments.tool, path, flags)
        if found:
            print(f"== {path}: {len(found)} differ", *found[:arguments.show], sep="\n")


if __name__ == "__main__":
    main()
