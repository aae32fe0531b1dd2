"""Rounds: their data, dates and results."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from caloarena.app.clock import iso
from caloarena.cli.admin.context import (
    TIME_FORMS,
    Moment,
    actor,
    competition,
    given,
    require_operator,
    round_of,
    round_option,
    slug_argument,
)
from caloarena.cli.output import print_json, say


@click.command("add-round")
@slug_argument
@click.argument("bundle", type=click.Path(exists=True, path_type=Path))
@click.option("--name", default="", help="[default: Round N]")
def add_round(slug: str, bundle: Path, name: str) -> None:
    """Add a round on another bundle. It stays hidden until it opens."""
    from caloarena.app.database import db
    from caloarena.app.rules import competitions, intake
    from caloarena.app.storage import storage

    owner = competition(slug)
    with TemporaryDirectory(dir=storage().incoming) as scratch:
        key = competitions.store_bundle(intake.open_bundle(bundle, Path(scratch)))
    round_ = competitions.new_round(actor(), owner, key, name)
    db.session.commit()
    say(f"Open it with: caloarena admin schedule {slug} --round {round_.number} --opens now")


@click.command("delete-round")
@slug_argument
@click.argument("number", type=int)
def delete_round(slug: str, number: int) -> None:
    """Delete a round to which no participant has submitted."""
    from caloarena.app.rules import deletion

    deletion.delete_round(actor(), round_of(slug, number))


@click.command(epilog=TIME_FORMS)
@slug_argument
@round_option
@click.option("--name", help="The round's name.")
@click.option("--opens", "opens_at", type=Moment(), help="When participants get the data.")
@click.option("--closes", "closes_at", type=Moment(), help="The deadline.")
@click.option("--reveals", "reveals_at", type=Moment(), help="When the private scores come out.")
def schedule(slug: str, number: int | None, **changes: Any) -> None:
    """Set a round's dates, and print them."""
    from caloarena.app.rules import organizing

    organizing.schedule(actor(), round_ := round_of(slug, number), given(changes))
    print_json({"round": round_.number} | {date: iso(getattr(round_, date)) for date in organizing.DATES})


@click.command()
@slug_argument
@round_option
def reveal(slug: str, number: int | None) -> None:
    """Close a round and publish its private scores, for good."""
    from caloarena.app.rules import organizing

    organizing.advance(actor(), round_ := round_of(slug, number), "reveals_at")
    say(f"The private scores of {round_.name} are out. Get them with: caloarena admin export {slug} private.csv")


@click.command()
@slug_argument
@click.argument("name")
@round_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: standard output]")
def export(slug: str, name: str, number: int | None, out: Path | None) -> None:
    """Export a board, the submissions or the results.

    NAME is public, private or submissions with .csv or .json; or results.tex; or results.zip, which holds
    all of them and the figures.
    """
    from caloarena.app.rules import exports

    if name.endswith(".zip") and not out and sys.stdout.isatty():
        raise click.UsageError(f"A terminal cannot show {name}. Add --out {name}.")
    content = exports.export(actor(), round_of(slug, number), name)
    out.write_bytes(content) if out else click.echo(content, nl=False)


@click.command("compare-solutions")
@slug_argument
@round_option
def compare_solutions(slug: str, number: int | None) -> None:
    """Have a worker compare the leading solutions, for results.zip."""
    from caloarena.app.rules import analysis

    say(f"Queued as job {analysis.request_comparison(actor(), round_of(slug, number)).id}.")


@click.command()
@slug_argument
@round_option
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A .csv or .parquet file.")
def solution(slug: str, number: int | None, out: Path) -> None:
    """Write the hidden truth as a table, to be corrected for `rescore`."""
    from caloarena.app.rules import intake

    require_operator()
    intake.write_solution(round_of(slug, number), out)
