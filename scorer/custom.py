"""Run a Kaggle-style `score(solution, submission, row_id_column_name)` that the server's operator wrote."""

import math
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import polars as pl

from caloarena.scorer.errors import InputError, SubmissionError
from caloarena.scorer.task import Table, Task, Truth

_HIDDEN = "The competition's metric could not score this file. The organizers can see why."


class MetricCrashError(SubmissionError):
    """The function failed in a way that its author did not foresee. The cause is for organizers only."""


def load_metric(source: str) -> Callable[..., Any]:
    """Run the operator's own source and return its `score` function. An upload must never get here."""
    module = sys.modules["caloarena_custom_metric"] = ModuleType("caloarena_custom_metric")
    try:
        exec(compile(source, "custom metric", "exec"), vars(module))
    except Exception as error:
        raise InputError(f"The metric cannot be loaded: {error!r}") from error
    function: Callable[..., Any] | None = getattr(module, "score", None)
    if not callable(function):
        raise InputError("The metric must define score(solution, submission, row_id_column_name).")
    return function


def custom_scores(source: str, task: Task, truth: Truth, submission: Table) -> dict[str, float]:
    """Score the public and the private rows. Only a `ParticipantVisibleError` speaks to the participant."""
    function = load_metric(source)
    solution, predicted = truth.tables(submission)
    usage = solution["Usage"].cast(pl.String).str.to_lowercase()
    scores = {}
    for split in ("public", "private"):
        if (rows := usage == split).any():
            frames = solution.drop("Usage").filter(rows).to_pandas(), predicted.filter(rows).to_pandas()
            try:
                scores[split] = float(function(*frames, task.id_column))
                if not math.isfinite(scores[split]):
                    raise ValueError(f"score() returned {scores[split]}")
            except Exception as error:
                if type(error).__name__ == "ParticipantVisibleError":
                    raise SubmissionError(str(error)) from error
                raise MetricCrashError(_HIDDEN) from error
    return scores
