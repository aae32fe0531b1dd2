"""The interface behind which every task is scored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

from caloarena.scorer.errors import InputError, PluginError
from caloarena.scorer.plugins import load_plugin, plugin_names

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from caloarena.scorer.bundle import Bundle
    from caloarena.scorer.figures import EventDisplay, Figure

Table: TypeAlias = "str | Path | pd.DataFrame | pl.DataFrame"
Split = Literal["public", "private", "all"]

ENTRY_POINTS = "caloarena.tasks"


@dataclass(frozen=True)
class Metric:
    """One number in a task's summary.

    `column` names the per-event statistic whose mean it is; only such metrics have a bootstrap interval.
    `better` is None for a figure that cannot rank teams, such as a signed bias.
    """

    name: str
    label: str
    better: Literal["higher", "lower"] | None
    column: str | None = None

    def __post_init__(self) -> None:
        if self.better not in ("higher", "lower", None):
            raise ValueError(f"A metric's `better` is 'higher', 'lower' or None, not {self.better!r}.")


class Truth(ABC):
    """A test set's hidden labels. Methods that take a submission raise `SubmissionError` for a bad one."""

    @abstractmethod
    def statistics(self, submission: Table) -> pl.DataFrame:
        """Return one row per scored event, in an order that depends on the truth alone.

        Beside the task's own columns, `split` holds "public" or "private", or "all" where the truth has no
        `Usage`. Two integer or text columns are optional: a metric averages over each `group` and then over
        groups with equal weight, and the bootstrap resamples within each `stratum` of a group. A null
        statistic leaves its event out, and may depend on the truth alone.
        """

    @abstractmethod
    def tables(self, submission: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the solution, with `Usage`, and the checked submission, aligned row by row, for a custom metric."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the truth into a bundle's private folder."""

    def read_once(self, submission: Table) -> Table:
        """Return what the other methods take in the submission's place, for callers that use it several times."""
        return submission

    def labels(self, sample_submission: Table) -> pl.DataFrame:
        """Return the table that `corrected` takes, as it stands. It does not say which events are public."""
        return self.tables(sample_submission)[0].drop("Usage")

    def corrected(self, solution: Table) -> Truth:
        """Return this truth with the labels of a solution table that has the same ids."""
        raise InputError("This task's truth cannot be corrected from a table. Give a new bundle instead.")

    def report(self, submission: Table, split: Split) -> list[Figure]:
        """Show where a submission fails, from this split's events only, `MIN_EVENTS_PER_BIN` or more to a bin."""
        return []

    def display(self, submission: Table, event: int) -> EventDisplay | None:
        """Show what a submission gets right and wrong in the event-th event. It draws the truth: never serve it."""
        return None

    def compare(self, submissions: Mapping[str, Table]) -> list[Figure]:
        """Show organizers how several teams' solutions agree, and where all of them fail."""
        return []


class Task(ABC):
    """How one kind of competition is scored. Importing a task loads no numeric library."""

    name: ClassVar[str]
    id_column: ClassVar[str]
    metrics: ClassVar[tuple[Metric, ...]]  # the first is named "score"

    @abstractmethod
    def open_truth(self, bundle: Bundle) -> Truth:
        """Open what `Truth.save` wrote."""

    @abstractmethod
    def summarize(self, statistics: pl.DataFrame) -> dict[str, Any]:
        """Reduce one split's statistics to JSON: a finite float or None for each metric, and any breakdowns."""

    def read_solution(self, solution: Table) -> Truth:
        """Make the truth from a solution table."""
        raise InputError(f"The {self.name} task is scored against a bundle. Make one with `caloarena prepare`.")

    def check_submission(self, submission: Table, sample: Table) -> None:
        """Raise those of scoring's `SubmissionError`s that the public sample is enough to find. Clients call it."""
        from caloarena.scorer.ids import check_ids

        check_ids(submission, sample, self.id_column)

    def warm_up(self) -> None:  # noqa: B027
        """Import and compile whatever scoring needs, so that the first submission does not wait for it."""

    def metric(self, name: str) -> Metric:
        for metric in self.metrics:
            if metric.name == name:
                return metric
        raise InputError(f"There is no metric {name!r}. Choose from: {', '.join(m.name for m in self.metrics)}.")


def task_names() -> list[str]:
    return plugin_names(ENTRY_POINTS)


@cache
def get_task(name: str) -> Task:
    task: Task = load_plugin(ENTRY_POINTS, name, Task)
    if task.name != name:
        raise PluginError(f"The task {task.name!r} must have an entry point of that name, not {name!r}.")
    if not task.metrics or task.metrics[0].name != "score" or task.metrics[0].better is None:
        raise PluginError(f"The {name} task's first metric must be named 'score', and be better higher or lower.")
    return task
