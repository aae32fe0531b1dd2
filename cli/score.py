"""`caloarena score`."""

import atexit
import gc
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

    # Spares the exit a tenth of a second of collecting numba's objects.
    atexit.register(gc.freeze)
    summary = evaluate(submission, solution, task=task).summary()
    if as_json:
        print_json(summary)
        return
    splits = [_flattened(figures) for figures in summary.values()]
    names = dict.fromkeys(name for split in splits for name in split)
    print_table(["", *summary], [[name, *(split.get(name) for split in splits)] for name in names])


def _flattened(figures: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Give each figure of a breakdown a line of its own. Lists are left to --json."""
    flat: dict[str, Any] = {}
    for name, value in figures.items():
        if isinstance(value, list):
            continue
        flat |= _flattened(value, f"{prefix}{name} ") if isinstance(value, dict) else {prefix + name: value}
    return flat
