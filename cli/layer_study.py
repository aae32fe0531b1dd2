"""`caloarena baseline layer-study`: the tables of the layer-failure report, on your own files."""

from pathlib import Path
from typing import Any

import click

from caloarena.baselines.registry import get_entry
from caloarena.cli.options import EXISTING_FILE, device_option, seed_option, set_option, with_seed
from caloarena.cli.output import json_option, print_json, print_table, progress_bars


@click.command("layer-study")
@click.argument("train_file", type=EXISTING_FILE)
@click.argument("evaluation_file", type=EXISTING_FILE, required=False)
@click.option("--geometry", type=EXISTING_FILE, help="The binning XML, unless these are pions or carry their own.")
@click.option(
    "--models",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder that keeps the trained models, from which a later run takes them.",
)
@seed_option
@device_option
@set_option
@json_option
def layer_study(
    train_file: Path,
    evaluation_file: Path | None,
    geometry: Path | None,
    models: Path | None,
    seed: int | None,
    device: str,
    settings: dict[str, Any],
    as_json: bool,
) -> None:
    """Train m10, m11 and m12c, and compare them under every kind of damage.

    Both files are in CaloChallenge format. Without EVALUATION_FILE, a fixed fifth of TRAIN_FILE is held out.
    """
    if error := get_entry("m11").missing_extra:
        raise error
    from caloarena.baselines.energy.study import run_study
    from caloarena.baselines.energy.study_tables import tables

    settings = with_seed(settings, seed) | {"device": device}
    with progress_bars() as progress:
        study = run_study(
            train_file, evaluation_file, binning=geometry, folder=models, settings=settings, progress=progress
        )
    if as_json:
        print_json(tables(study))
        return
    for name, rows in tables(study).items():
        click.echo(f"\n{name.replace('_', ' ').capitalize()}")
        print_table(list(rows[0]), [list(row.values()) for row in rows])
