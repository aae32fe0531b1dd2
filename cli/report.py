"""`caloarena report` and `caloarena compare`."""

import math
from dataclasses import asdict
from pathlib import Path

import click

from caloarena.cli.options import EXISTING_FILE, solution_option, task_option
from caloarena.cli.output import json_option, print_json, print_table, say


@click.command()
@click.argument("submission", type=EXISTING_FILE)
@solution_option
@task_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default="report.html", show_default=True)
@click.option(
    "--event",
    "events",
    type=click.IntRange(0),
    multiple=True,
    default=[0],
    help="Draw the event at this place in the test set. May be repeated.  [default: 0]",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 100),
    help="Your method's run time t per event, to be folded into the score as V·e^(−t).",
)
def report(
    submission: Path, solution: Path, task: str | None, out: Path, events: tuple[int, ...], seconds: float | None
) -> None:
    """Write one HTML file that shows where a submission fails."""
    from caloarena.cli.report_file import render_report

    if seconds is not None and math.isnan(seconds):
        raise click.BadParameter("it must be a number.", param_hint="--seconds")
    if out.exists() and any(out.samefile(source) for source in (submission, solution)):
        raise click.BadParameter("it would overwrite an input.", param_hint="--out")
    page = render_report(submission, solution, task=task, events=events, seconds=seconds)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, encoding="utf-8")
    say(f"Wrote {out}. It shows the truth, so keep it from participants if these are a competition's test events.")


@click.command()
@click.argument("a", type=EXISTING_FILE)
@click.argument("b", type=EXISTING_FILE)
@solution_option
@task_option
@click.option("--metric", default="score", show_default=True, help="Any metric that is a mean over events.")
@json_option
def compare(a: Path, b: Path, solution: Path, task: str | None, metric: str, as_json: bool) -> None:
    """Say whether two submissions really differ, by the paired bootstrap."""
    from caloarena.scorer import uncertainty
    from caloarena.scorer.errors import SubmissionError
    from caloarena.scorer.scoring import Evaluation, open_solution

    scored_task, truth = open_solution(solution, task=task)

    def evaluate(path: Path) -> Evaluation:
        try:
            return Evaluation(scored_task, truth.statistics(path))
        except SubmissionError as error:
            raise SubmissionError(f"{path}: {error}") from None

    differences = uncertainty.compare(evaluate(a), evaluate(b), metric)
    if as_json:
        print_json({split: asdict(difference) for split, difference in differences.items()})
        return
    verdicts = {"a": "A is better", "b": "B is better", None: "neither is shown to be better"}
    rows = [
        [split, d.a, d.b, f"{d.difference:+.5f}", "{:+.5f} to {:+.5f}".format(*d.interval), verdicts[d.better]]
        for split, d in differences.items()
    ]
    print_table([metric, "A", "B", "A - B", "95% interval", ""], rows)
