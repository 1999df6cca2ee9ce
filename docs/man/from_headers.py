#!/usr/bin/python3
"""Installs a man page for each public header, and a link to it for each of its functions."""
import argparse
import os
import re
from pathlib import Path

FUNCTION = re.compile(r"^(?!typedef|static)(?:[a-z].*?\b)?(fastpkt_\w+)\(", re.MULTILINE)
BOILERPLATE = re.compile(r'#ifdef __cplusplus\n.*\n#endif\n|#ifndef .*\n#define .*\n|'
                         r'#include .*\n|#endif\n\Z')
OPENING = re.compile(r"/\* SPDX.*?\*/\n/\*(.*?)\*/\n", re.DOTALL)


def escaped(text: str) -> str:
    text = text.expandtabs().replace("\\", r"\e").replace("-", r"\-")
    return re.sub(r"^(?=[.'])", r"\\&", text, flags=re.MULTILINE)


def split(header: Path) -> tuple[str, str]:
    """Its opening comment as text, and its declarations."""
    _, opening, rest = OPENING.split(header.read_text(), 1)
    return (re.sub(r"^ \* ?", "", opening, flags=re.MULTILINE).strip(),
            re.sub(r"\n{3,}", "\n\n", BOILERPLATE.sub("", rest)).strip())


def page(header: Path, functions: list[str], rules: str, library: str) -> str:
    opening, declarations = split(header)
    purpose = re.split(r"\.(?:\s|$)", opening)[0].replace("\n", " ")
    return "\n".join([
        f'.TH "fastpkt_{header.stem}.h" 3 "" libfastpkt',
        ".SH NAME",
        ", ".join([f"fastpkt_{header.stem}.h", *functions]) + r" \- " + escaped(purpose),
        ".SH SYNOPSIS", ".nf", f"#include <fastpkt/{header.name}>", "",
        escaped(f"cc program.c $(pkg-config --cflags --libs {library})"), ".fi",
        ".SH DESCRIPTION", escaped(opening), ".PP", ".nf", escaped(declarations), ".fi",
        ".SH ERRORS, OWNERSHIP AND THREADS", ".nf", escaped(rules), ".fi",
        ".SH SEE ALSO", ".BR libfastpkt (7)", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("headers", type=Path)
    parser.add_argument("mandir", help="below meson's prefix")
    arguments = parser.parse_args()
    folder = Path(os.environ["MESON_INSTALL_DESTDIR_PREFIX"], arguments.mandir, "man3")
    core = arguments.headers / "fastpkt.h"
    rules = split(core)[0].split(":\n", 1)[1]

    folder.mkdir(parents=True, exist_ok=True)
    for header in sorted(arguments.headers.glob("*.h")):
        if header.name in ("fastpkt.h", "capture.h"):
            continue
        functions = FUNCTION.findall(header.read_text())
        in_core = f"<fastpkt/{header.name}>" in core.read_text()
        name = f"fastpkt_{header.stem}.h.3"
        (folder / name).write_text(
            page(header, functions, rules, "libfastpkt" if in_core else "libfastpkt-capture"))
        for function in functions:
            (folder / f"{function}.3").write_text(f".so man3/{name}\n")


if __name__ == "__main__":
    main()
