"""How commands speak: results on standard output, progress and messages on standard error."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import click
from tqdm import tqdm

from caloarena.data.preparer import Progress

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def say(message: str) -> None:
    click.echo(message, err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_records(records: Sequence[Mapping[str, object]], *, as_json: bool) -> None:
    if as_json:
        print_json(records)
    elif records:
        print_table(list(records[0]), [list(record.values()) for record in records])
    else:
        say("There are none.")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5f}"
    return "" if value is None else printable(str(value))


def printable(text: str) -> str:
    """Keep other people's text from reaching the terminal as escape codes."""
    return "".join(char if char.isprintable() else " " for char in text)


def byte_bar(label: str, total: int, shown: bool, done: int = 0) -> "tqdm[NoReturn]":
    """Draw a transfer's progress."""
    return tqdm(desc=label, total=total, initial=done, unit="B", unit_scale=True, mininterval=0.5, disable=not shown)


class _Bars(Progress):
    def __init__(self) -> None:
        self._stage = ""
        self._bar: tqdm[NoReturn] | None = None

    def update(self, stage: str, done: int, total: int) -> None:
        if self._bar is None or stage != self._stage:
            self.close()
            pause = 0.5 if sys.stderr.isatty() else 30  # a log keeps every redraw
            self._stage = stage
            self._bar = tqdm(
                desc=stage, total=total, unit="", unit_scale=total >= 10_000, mininterval=pause, maxinterval=30
            )
        self._bar.update(done - self._bar.n)

    def note(self, message: str) -> None:
        self.close()
        say(f"Note: {message}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Draw one bar per stage."""
    bars = _Bars()
    try:
        yield bars
    finally:
        bars.close()
