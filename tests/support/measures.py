"""What the benchmarks and the instruction guard share."""
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

Case = TypeVar("Case")
Result = TypeVar("Result")


def run(*command: object, stdout: int = subprocess.PIPE) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in command], check=True, text=True, stdout=stdout,
                          stderr=subprocess.PIPE)


def instructions(functions: str, *command: object,
                 stdout: int = subprocess.PIPE) -> tuple[int, str]:
    """How many callgrind counts in these functions and their callees; and the command's output."""
    with tempfile.NamedTemporaryFile() as profile:
        result = run("valgrind", "--tool=callgrind", f"--callgrind-out-file={profile.name}",
                     f"--toggle-collect={functions}", *command, stdout=stdout)
    return int(re.findall(r"Collected : (\d+)", result.stderr)[0]), result.stdout


def interleave(cases: Mapping[str, Case], measure: Callable[[Case], Result],
               rounds: int) -> dict[str, list[Result]]:
    """Whichever goes first may gain, so every other round runs backwards."""
    results: dict[str, list[Result]] = {name: [] for name in cases}
    for number in range(rounds):
        for name in list(cases)[::-1 if number % 2 else 1]:
            results[name].append(measure(cases[name]))
    return results


def spread(values: Sequence[float], places: int = 1) -> str:
    """Median (least-most)."""
    return (f"{statistics.median(values):,.{places}f} "
            f"({min(values):,.{places}f}-{max(values):,.{places}f})")


def ratios(values: Iterable[float], others: Iterable[float]) -> str:
    """The spread of the ratios, round by round."""
    return spread([value / other for value, other in zip(values, others)], 2)
