"""The scoring console, benchmarks and rescoring."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from caloarena.cli.admin.context import (
    actor,
    competition,
    read_text,
    require_operator,
    round_of,
    round_option,
    slug_argument,
)
from caloarena.cli.options import EXISTING_FILE
from caloarena.cli.output import json_option, print_records, say
from caloarena.scorer.errors import InputError

jobs_argument = click.argument("job_ids", metavar="JOB...", nargs=-1, required=True, type=click.IntRange(0, 10**9))


@click.command()
@slug_argument
@json_option
def jobs(slug: str, as_json: bool) -> None:
    """Show the queue, the failures and the latest finished jobs."""
    from caloarena.app.rules import console

    overview = console.overview(competition(slug))
    say(f"Workers: {', '.join(worker.name for worker in overview.workers) or 'none'}")
    records = [
        {
            "job": job.id,
            "kind": job.kind,
            "status": job.status,
            "submission": job.submission_id,
            "team": job.submission.team.name if job.submission else job.arguments.get("name"),
            "tries": job.attempts,
            "seconds": job.seconds,
            "message": job.error or " ".join((job.result or {}).get("notes", ())) or None,
        }
        for job in (*overview.unfinished, *overview.failed, *overview.done)
    ]
    print_records(records, as_json=as_json)


@click.command()
@slug_argument
@jobs_argument
def retry(slug: str, job_ids: tuple[int, ...]) -> None:
    """Queue failed or cancelled jobs again."""
    from caloarena.app.rules import console

    for job_id in job_ids:
        console.retry(actor(), competition(slug), job_id)


@click.command()
@slug_argument
@jobs_argument
def cancel(slug: str, job_ids: tuple[int, ...]) -> None:
    """Stop waiting or running jobs.

    For a rescore's failed job, this lets the rescore finish without that submission.
    """
    from caloarena.app.rules import console

    for job_id in job_ids:
        console.cancel(actor(), competition(slug), job_id)


@click.command("run-baselines")
@slug_argument
@click.argument("names", metavar="[NAME]...", nargs=-1)
@round_option
def run_baselines(slug: str, names: tuple[str, ...], number: int | None) -> None:
    """Have workers put the shipped baselines, or some, on the board."""
    from caloarena.app.rules import benchmarks
    from caloarena.baselines.registry import entries

    round_ = round_of(slug, number)
    shipped = [entry.name for entry in entries() if entry.task == round_.task]
    if not shipped:
        raise InputError(f"The task {round_.task} ships no baselines. Add your own with: caloarena admin add-benchmark")
    if unknown := [name for name in names if name not in shipped]:
        raise InputError(f"The task {round_.task} has no baseline {unknown[0]}. Choose from: {', '.join(shipped)}.")
    benchmarks.run_baselines(actor(), round_, names)
    say(f"Queued. Follow them with: caloarena admin jobs {slug}")


@click.command("add-benchmark")
@slug_argument
@click.argument("name")
@click.argument("file", type=EXISTING_FILE)
@round_option
def add_benchmark(slug: str, name: str, file: Path, number: int | None) -> None:
    """Put a submission file on the board as a benchmark."""
    from caloarena.app.rules import benchmarks
    from caloarena.app.rules.submissions import Upload
    from caloarena.app.storage import storage

    round_ = round_of(slug, number)
    with TemporaryDirectory(dir=storage().incoming) as staging:
        copy = shutil.copyfile(file, Path(staging, "file"))
        say(f"Queued as submission {benchmarks.add_benchmark(actor(), round_, name, Upload(copy, file.name)).id}.")


@click.command()
@slug_argument
@round_option
@json_option
def identical(slug: str, number: int | None, as_json: bool) -> None:
    """List identical submissions from different teams."""
    from caloarena.app.rules import moderation

    groups = enumerate(moderation.identical_submissions(round_of(slug, number)), 1)
    records = [
        {"group": index, "submission": each.id, "team": each.team.name} for index, group in groups for each in group
    ]
    print_records(records, as_json=as_json)


@click.command()
@slug_argument
@round_option
@click.option("--truth", type=click.Path(exists=True, path_type=Path), help="A solution table, or a bundle.")
@click.option("--metric", help="The metric to rank by, built in or installed.")
@click.option("--reason", default="", help="Participants see this.")
@click.option("--abandon", is_flag=True, help="Give up the rescore that is running.")
def rescore(slug: str, number: int | None, truth: Path | None, metric: str | None, reason: str, abandon: bool) -> None:
    """Score everything again, with a new truth or metric if given."""
    from caloarena.app.rules import intake, rescoring

    round_ = round_of(slug, number)
    if abandon:
        rescoring.abandon_rescore(actor(), round_)
        return
    rescoring.check_can_rescore(round_, metric)
    key = intake.store_corrected(round_, truth) if truth else None
    scoring = rescoring.start_rescore(actor(), round_, bundle_key=key, metric=metric, reason=reason)
    say(f"Submissions to score again: {rescoring.still_to_rescore(scoring)}. Then the boards switch, in one step.")


@click.command("install-metric")
@slug_argument
@click.argument("name")
@click.argument("file", type=EXISTING_FILE)
@click.option("--better", required=True, type=click.Choice(["higher", "lower"]), help="Which scores win.")
def install_metric(slug: str, name: str, file: Path, better: str) -> None:
    """Install a Kaggle-style score() function. Workers will run it."""
    from caloarena.app.rules import rescoring

    require_operator()
    rescoring.install_metric(competition(slug), name, read_text(file), better)
    say(f"Rank by it with: caloarena admin rescore {slug} --metric {name}")
