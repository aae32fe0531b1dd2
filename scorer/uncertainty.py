"""Intervals for one evaluation, and for the difference between two."""

from dataclasses import dataclass

from caloarena.scorer.bootstrap import interval, replicates
from caloarena.scorer.errors import InputError
from caloarena.scorer.scoring import Evaluation


@dataclass(frozen=True)
class Difference:
    """One metric of two submissions. `difference` is a − b, and `interval` its central 95% by the paired bootstrap.

    `better` is "a" or "b" where the interval excludes zero and the metric has a direction, and otherwise None.
    """

    a: float
    b: float
    difference: float
    interval: tuple[float, float]
    better: str | None


def intervals(evaluation: Evaluation, metric: str = "score") -> dict[str, tuple[float, float]]:
    """Return a metric's 95% bootstrap interval for each split in which it is defined."""
    column = _column(evaluation, metric)
    parts = evaluation.splits().items()
    return {split: interval(replicates(part, column)) for split, part in parts if part[column].count()}


def compare(a: Evaluation, b: Evaluation, metric: str = "score") -> dict[str, Difference]:
    """Compare two evaluations against the same truth, on the same resamples of its events."""
    column = _column(a, metric)
    if a.task is not b.task or not a.statistics["split"].equals(b.statistics["split"]):
        raise InputError("Two submissions can be compared only against the same solution.")
    direction = a.task.metric(metric).better
    differences = {}
    for (split, first), second in zip(a.splits().items(), b.splits().values(), strict=True):
        values = [a.task.summarize(part)[metric] for part in (first, second)]
        if None not in values:
            low, high = interval(replicates(first, column) - replicates(second, column))
            winner = "a" if (low > 0) == (direction == "higher") else "b"
            better = None if low <= 0 <= high or direction is None else winner
            differences[split] = Difference(values[0], values[1], values[0] - values[1], (low, high), better)
    if not differences:
        raise InputError(f"The metric {metric} is not defined for both submissions.")
    return differences


def _column(evaluation: Evaluation, metric: str) -> str:
    column = evaluation.task.metric(metric).column
    if column is None:
        others = ", ".join(other.name for other in evaluation.task.metrics if other.column)
        raise InputError(f"{metric} is not a mean over events, so it has no interval. Choose from: {others}.")
    return column
