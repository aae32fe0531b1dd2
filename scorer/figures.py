"""Report content as plain data: tasks make it, and pages, files and exports draw it."""

from dataclasses import dataclass
from typing import Literal

Cell = float | int | str | None

# With fewer events to a bin, an aggregate would tell a participant about single events.
MIN_EVENTS_PER_BIN = 30


@dataclass(frozen=True)
class Figure:
    """A table, and how to plot it. Column names are the labels that readers see, with their units.

    A line, bar or scatter plot draws each column in `y` against `x`. A heatmap has a row per cell, at
    (`x`, `y[0]`), coloured by `colour`. Missing values are None, never NaN.
    """

    title: str
    kind: Literal["table", "line", "bar", "scatter", "heatmap"]
    columns: dict[str, list[Cell]]
    note: str = ""
    x: str = ""
    y: tuple[str, ...] = ()
    y_label: str = ""
    colour: str = ""
    log_x: bool = False


@dataclass(frozen=True)
class EventDisplay:
    """One event's hits, with positions in cm and energies in GeV. Hits of one `group` share a colour."""

    title: str
    x: list[float]
    y: list[float]
    z: list[float]
    energy: list[float]
    group: list[str]
