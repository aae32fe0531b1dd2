"""`caloarena score`."""

from pathlib import Path
from typing import Any

import click

from caloarena.cli.options import EXISTING_FILE, solution_option, task_option
from caloarena.cli.output import json_option, print_json, print_table


@click.command()
@click.argument("submission", type=EXISTING_FILE)
@solution_option
@task_option
@json_option
def score(submission: Path, solution: Path, task: str | None, as_json: bool) -> None:
    """Score a submission, just as the server would."""
    from caloarena.scorer.scoring import evaluate

    summary = evaluate(submission, solution, task=task).summary()
    if as_json:
        print_json(summary)
        return
    figures = _single_figures(next(iter(summary.values())))
    print_table(["", *summary], [[name, *(split.get(name) for split in summary.values())] for name in figures])
    for split, parts in summary.items():
        for name, breakdown in parts.items():
            _print_breakdown(f"{name}, {split}", breakdown)


def _single_figures(summary: dict[str, Any]) -> list[str]:
    return [name for name, value in summary.items() if not isinstance(value, dict | list)]


def _print_breakdown(title: str, breakdown: Any) -> None:
    """Print figures by name, such as each scenario's. Breakdowns of other shapes are left to --json."""
    if isinstance(breakdown, dict) and breakdown and all(isinstance(row, dict) for row in breakdown.values()):
        columns = _single_figures(next(iter(breakdown.values())))
        click.echo()
        print_table([title, *columns], [[name, *map(row.get, columns)] for name, row in breakdown.items()])
