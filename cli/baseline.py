"""`caloarena baseline`: list, train and run the reference solutions."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from caloarena.baselines.registry import Entry, entries, get_entry, unavailable
from caloarena.cli.evaluate import evaluate
from caloarena.cli.heads import compare_heads
from caloarena.cli.layer_study import layer_study
from caloarena.cli.options import (
    EXISTING_FILE,
    OUTPUT_FILE,
    device_option,
    model_option,
    seed_option,
    set_option,
    with_seed,
)
from caloarena.cli.output import json_option, print_json, print_table, progress_bars, say
from caloarena.scorer.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from caloarena.baselines.base import Baseline


@click.group(commands=[evaluate, compare_heads, layer_study])
def baseline() -> None:
    """List, train and run the reference solutions."""


@baseline.command("list")
@json_option
def list_baselines(as_json: bool) -> None:
    """List the baselines."""
    rows = [
        {
            "name": entry.name,
            "task": entry.task,
            "summary": entry.summary,
            "available": entry.missing_extra is None,
            "hint": str(entry.missing_extra) if entry.missing_extra else None,
            "benchmark": entry.benchmark,
        }
        for entry in entries()
    ]
    if as_json:
        print_json(rows)
        return
    rows.sort(key=lambda row: (row["task"], row["name"]))
    print_table(["name", "task", "summary"], [[row["name"], row["task"], row["summary"]] for row in rows])
    if hint := unavailable(entries()):
        say(f"\n{hint}")


@baseline.command()
@click.argument("name")
@model_option
@json_option
def show(name: str, model: Path | None, as_json: bool) -> None:
    """Show a baseline's settings, and what its training reported."""
    loaded = get_entry(name).load(model)
    if as_json:
        print_json({"settings": loaded.settings(), "report": loaded.report})
        return
    print_table(["setting", "value"], [[key, str(value)] for key, value in loaded.settings().items()])
    if loaded.report:
        click.echo()
        print_table(["training figure", "value"], list(loaded.report.items()))


@baseline.command()
@click.argument("name")
@click.argument("train_files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--out", required=True, type=OUTPUT_FILE, help="The model file to write (safetensors).")
@click.option("--resume", type=EXISTING_FILE, help="Train this model further, with its settings.")
@seed_option
@device_option
@set_option
@json_option
def train(
    name: str,
    train_files: tuple[Path, ...],
    out: Path,
    resume: Path | None,
    seed: int | None,
    device: str,
    settings: dict[str, Any],
    as_json: bool,
) -> None:
    """Train a baseline on labelled files."""
    entry = get_entry(name)
    _make_room(out, *train_files)
    with progress_bars() as progress:
        settings = with_seed(settings, seed) | {"device": device, "progress": progress}
        model = entry.load(resume, **settings) if resume else entry.create(**settings)
        if resume and not model.resumable:
            raise click.BadParameter(f"{entry.name} always trains from the start.", param_hint="--resume")
        model.fit_files(train_files)
    entry.save(model, out)
    if as_json:
        print_json(model.report)
    elif model.report:
        print_table(["training figure", "value"], list(model.report.items()))
    say(f"Wrote {out}. Use it with: caloarena baseline predict {entry.name} TEST_FILE --model {out} --out SUBMISSION")


@baseline.command()
@click.argument("name")
@click.argument("test_file", type=EXISTING_FILE)
@click.option("--out", required=True, type=OUTPUT_FILE, help="The submission to write: .csv, .csv.gz or .parquet.")
@model_option
@seed_option
@device_option
@set_option
def predict(
    name: str, test_file: Path, out: Path, model: Path | None, seed: int | None, device: str, settings: dict[str, Any]
) -> None:
    """Write a baseline's submission for a test file."""
    from caloarena.baselines.submission import write_submission

    entry = get_entry(name)
    _make_room(out, test_file)
    with progress_bars() as progress:
        loaded = entry.load(model, **with_seed(settings, seed) | {"device": device, "progress": progress})
        rows = write_submission(_predictions(entry, loaded, test_file), out)
    say(f"Wrote {rows:,} rows to {out}.")


def _predictions(entry: Entry, loaded: "Baseline", test_file: Path) -> Iterator["pd.DataFrame"]:
    """Name the baseline's task in a refusal, since the usual cause is a file of another task."""
    try:
        yield from loaded.predict_file(test_file)
    except InputError as error:
        raise InputError(f"{entry.name}, a baseline for the {entry.task} task, cannot go on: {error}") from error


def _make_room(out: Path, *inputs: Path) -> None:
    """Fail before the work, not after it."""
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise click.BadParameter(f"{out} is also an input, which would be lost.", param_hint="--out")
    out.parent.mkdir(parents=True, exist_ok=True)
