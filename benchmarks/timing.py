"""Time a call or a whole process."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

CALOARENA = [sys.executable, "-m", "caloarena.cli"]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float
    output: str


def time_call(call: Callable[[], object], *, repeats: int = 3) -> float:
    """Return the median wall time in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_process(command: Sequence[str | Path], *, repeats: int = 3) -> Run:
    """Return the run with the median wall time.

    On Linux a child's peak memory starts at its parent's size, so call this from a process that holds no data.
    """
    runs = sorted((_run(command) for _ in range(repeats)), key=lambda run: run.seconds)
    return runs[len(runs) // 2]


def run_parts(description: str, parts: Sequence[Callable[[int], None]], *, events: int) -> None:
    """Run the parts that the command line names, by default all, each with its number of events."""
    names = [part.__name__ for part in parts]
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=names)
    parser.add_argument("--events", type=int, default=events)
    options = parser.parse_args()
    for part in parts:
        if part.__name__ in options.parts:
            part(options.events)


def _run(command: Sequence[str | Path]) -> Run:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, output.read())
