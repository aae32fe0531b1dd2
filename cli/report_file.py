"""Render a submission's report as one HTML file."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from caloarena.scorer.figures import Cell, Figure
from caloarena.scorer.scoring import Evaluation, open_solution
from caloarena.scorer.uncertainty import intervals
from caloarena.templates.standalone import render_figures


def render_report(
    submission: Path, solution: Path, *, task: str | None, events: Sequence[int], seconds: float | None
) -> str:
    scored_task, truth = open_solution(solution, task=task)
    predictions = truth.read_once(submission)
    evaluation = Evaluation(scored_task, truth.statistics(predictions))
    figures = [_scores(evaluation, seconds), *truth.report(predictions, "all")]
    displays = [truth.display(predictions, event) for event in events]
    return render_figures(
        f"Report on {submission.name}",
        [asdict(figure) for figure in figures],
        displays=[asdict(display) for display in displays if display is not None],
        note=f"The {scored_task.name} task, against {solution.resolve().name}. Plots cover all scored events.",
    )


def _scores(evaluation: Evaluation, seconds: float | None) -> Figure:
    metrics = evaluation.task.metrics
    ranges = {metric.name: intervals(evaluation, metric.name) for metric in metrics if metric.column}
    labels: list[Cell] = [metric.label for metric in metrics]
    note = "Intervals come from resampling the events."
    # Time must always cost, whichever way the score runs.
    sign = -1 if metrics[0].better == "higher" else 1
    if seconds is not None:
        labels.append(f"{metrics[0].label} × e^({'−' if sign < 0 else ''}t)")
        note += f" The run time t is {seconds:g} s per event."

    columns = {"Metric": labels}
    for split, summary in evaluation.summary().items():
        rows = [(summary[metric.name], ranges.get(metric.name, {}).get(split)) for metric in metrics]
        if seconds is not None:
            (score, ends), factor = rows[0], math.exp(sign * seconds)
            rows.append((score and score * factor, ends and (ends[0] * factor, ends[1] * factor)))
        columns[split.capitalize()] = [value for value, _ in rows]
        columns[f"95% interval, {split}"] = [ends and "{:.5f} to {:.5f}".format(*ends) for _, ends in rows]
    return Figure("Scores", "table", columns, note)
