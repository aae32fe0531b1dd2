"""The one scoring path, shared by the worker, the command line and Python callers."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import polars as pl

from caloarena.scorer.bundle import Bundle
from caloarena.scorer.errors import InputError, PluginError
from caloarena.scorer.task import Split, Table, Task, Truth, get_task, task_names


@dataclass(frozen=True)
class Evaluation:
    """A submission's per-event statistics. Scores and intervals are reductions of these."""

    task: Task
    statistics: pl.DataFrame

    def __post_init__(self) -> None:
        needed = ["split", *(metric.column for metric in self.task.metrics if metric.column)]
        if absent := [name for name in needed if name not in self.statistics.columns]:
            raise PluginError(f"The {self.task.name} task's statistics lack the column {', '.join(absent)}.")
        if odd := set(self.statistics["split"].unique()) - set(get_args(Split)):
            raise PluginError(f"The {self.task.name} task's split must be one of {get_args(Split)}, not {odd.pop()!r}.")

    def splits(self) -> dict[str, pl.DataFrame]:
        """Return the statistics of "public" and "private", or of "all"."""
        parts = {name: self.statistics.filter(pl.col("split") == name) for name in get_args(Split)}
        return {name: part for name, part in parts.items() if part.height}

    def summary(self) -> dict[str, dict[str, Any]]:
        return {name: self._summarize(part) for name, part in self.splits().items()}

    def _summarize(self, statistics: pl.DataFrame) -> dict[str, Any]:
        summary = self.task.summarize(statistics)
        for metric in self.task.metrics:
            value = summary.get(metric.name, math.nan)
            if value is not None and not math.isfinite(value):
                raise PluginError(f"The {self.task.name} task must summarize {metric.name} as a finite number or None.")
        return summary


def open_solution(solution: "Table | Bundle", *, task: str | None = None) -> tuple[Task, Truth]:
    """Open a bundle, or a solution table of the named task."""
    if isinstance(solution, str | Path):
        if not Path(solution).exists():
            raise InputError(f"{solution} does not exist.")
        if Path(solution).is_dir():
            solution = Bundle.open(solution)
    if isinstance(solution, Bundle):
        if task not in (None, solution.manifest.task):
            raise InputError(f"{solution.root} is a bundle of the {solution.manifest.task} task, not of {task}.")
        return solution.task, solution.truth()
    if task is None:
        raise InputError(f"Name the solution table's task with --task (task= in Python): {', '.join(task_names())}.")
    return get_task(task), get_task(task).read_solution(solution)


def evaluate(submission: Table, solution: "Table | Bundle", *, task: str | None = None) -> Evaluation:
    """Compute a submission's per-event statistics against a bundle or a solution table."""
    scored_task, truth = open_solution(solution, task=task)
    return Evaluation(scored_task, truth.statistics(submission))


def score(submission: Table, solution: "Table | Bundle", *, task: str | None = None) -> dict[str, dict[str, Any]]:
    """Score a file or frame: `{"public": {"score": …}, "private": {…}}`, or `{"all": {…}}` without `Usage`."""
    return evaluate(submission, solution, task=task).summary()
