"""`caloarena baseline evaluate`: score a baseline on a labelled file, over a range of one setting if asked."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from caloarena.baselines.registry import get_entry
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
from caloarena.scorer.figures import Figure


@click.command()
@click.argument("name")
@click.argument("labelled_file", type=EXISTING_FILE)
@click.option("--scan", metavar="NAME=A,B,…", help="Try each of these values of one setting.")
@click.option("--plot", type=OUTPUT_FILE, help="Draw the scan into this HTML file.")
@model_option
@seed_option
@device_option
@set_option
@json_option
def evaluate(
    name: str,
    labelled_file: Path,
    scan: str | None,
    plot: Path | None,
    model: Path | None,
    seed: int | None,
    device: str,
    settings: dict[str, Any],
    as_json: bool,
) -> None:
    """Score a baseline on a labelled file, or scan a setting."""
    setting, _, values = (scan or "").partition("=")
    setting = setting.strip().replace("-", "_")
    if scan is not None and not values:
        raise click.BadParameter("write NAME=A,B,…, as in radius=0.2,0.4.", param_hint="--scan")
    if plot and not (scan and plot.suffix.lower() in (".html", ".htm")):
        raise click.BadParameter("it needs --scan, and a name that ends in .html.", param_hint="--plot")

    entry = get_entry(name)
    with progress_bars() as progress:
        usual = entry.load(model, **with_seed(settings, seed) | {"device": device, "progress": progress})
        if scan:
            variants = [entry.configure(usual, {setting: value.strip()}) for value in values.split(",")]
            rows = [{setting: each.settings()[setting]} | each.evaluate_file(labelled_file) for each in variants]
        else:
            rows = [usual.evaluate_file(labelled_file)]
    if as_json:
        print_json(rows if scan else rows[0])
    else:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    if plot:
        _plot(rows, f"{entry.name} on {labelled_file.name}", plot)


def _plot(rows: list[dict[str, Any]], title: str, path: Path) -> None:
    from caloarena.templates.standalone import render_figures

    setting, *names = rows[0]
    metrics = tuple(name for name in names if isinstance(rows[0][name], float))
    columns = {name: [row[name] for row in rows] for name in (setting, *metrics)}
    figure = Figure(f"Metrics against {setting}", "line", columns, x=setting, y=metrics)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(render_figures(title, [asdict(figure)]), encoding="utf-8")
    say(f"Wrote {path}.")
