"""`caloarena simulate`: make showers that nobody else has."""

import signal
from pathlib import Path

import click

from caloarena.cli.output import json_option, print_json, progress_bars, say


@click.command()
@click.argument("detector", type=click.Choice(["forward", "barrel"]))
@click.option("--showers", type=click.IntRange(min=1), required=True, help="How many particles to shoot.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The file to make.")
@click.option("--discrete", is_flag=True, help="For the barrel: powers of two as energies, not a continuous range.")
@click.option("--seed", type=click.IntRange(min=0), help="Repeat a run.  [default: a secret one]")
@click.option("--jobs", type=click.IntRange(min=1), help="Processes to run.  [default: one per core]")
@click.option(
    "--datasets",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder with Geant4's data sets.  [default: GEANT4_DATA_DIR, or the conda environment]",
)
@json_option
def simulate(
    detector: str,
    showers: int,
    out: Path,
    discrete: bool,
    seed: int | None,
    jobs: int | None,
    datasets: Path | None,
    as_json: bool,
) -> None:
    """Simulate single showers with Geant4.

    `forward` writes a Parquet shower library for `prepare clustering` and `prepare continuation`. `barrel` writes
    CaloChallenge HDF5 for `prepare energy`.
    """
    if discrete and detector != "barrel":
        raise click.UsageError("--discrete applies to the barrel only.")
    from caloarena.data.geant4.barrel import Barrel
    from caloarena.data.geant4.forward import Forward
    from caloarena.data.geant4.simulate import simulate as run

    # A batch system's time limit then keeps the finished showers, as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
    chosen = Barrel(discrete) if detector == "barrel" else Forward()
    with progress_bars() as progress:
        seed = run(chosen, showers, out, seed=seed, jobs=jobs, datasets=datasets, progress=progress)
    if as_json:
        print_json({"out": str(out), "showers": showers, "seed": str(seed)})
    else:
        say(f"Wrote {showers:,} showers to {out}. Keep the seed private, since it repeats them: {seed}")
