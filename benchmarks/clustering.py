"""Time the clustering commands as whole processes, beside the usual pandas and SciPy scorer."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.timing import CALOARENA, Run, time_process

FORMS = (
    "in_order.csv",
    "shuffled.csv",
    "one_hit_per_cluster.csv",
    "one_cluster_per_event.csv",
    "text_labels.csv",
    "in_order.parquet",
    "in_order.csv.gz",
    "in_order.zip",
)
PARTS = ("prepare", "peer", "score", "report")


@click.command(help=__doc__)
@click.option("--events", default=10_000, show_default=True, help="The full size needs 12 GB of disk and 6 of memory.")
@click.option("--data", type=Path, help="A folder with your own test.parquet, solution.parquet and labelled.parquet.")
@click.option("--peer", type=Path, help="Another scorer: a script that takes SOLUTION SUBMISSION and prints JSON.")
@click.option("--work", type=Path, help="Keep the files here, and use them again.  [default: a temporary folder]")
@click.option("--only", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--repeats", default=3, show_default=True, help="Runs of each scoring; the median is shown.")
def main(events: int, data: Path | None, peer: Path | None, work: Path | None, only: tuple[str], repeats: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        data = data or work
        bundle, solution, submission = work / "bundle", data / "solution.parquet", work / FORMS[0]
        kaggle_files = ["--test", data / "test.parquet", "--solution", solution]
        if not solution.exists():
            _make("sources", data, str(events))
        if not bundle.exists():
            subprocess.run([*CALOARENA, "prepare", "clustering", *kaggle_files, "--out", bundle], check=True)
        if not (work / FORMS[-1]).exists():
            _make("submissions", bundle / "public" / "test.parquet", work)

        def score(path: Path, *against: str | Path, repeats: int = repeats) -> Run:
            return time_process([*CALOARENA, "score", path, "--json", "--solution", *against], repeats=repeats)

        expected = score(submission, bundle, repeats=1)  # also compiles the kernels
        usual = None
        if "peer" in only:
            script = peer or Path(__file__).with_name("usual_scorer.py")
            usual = time_process([sys.executable, script, solution, submission], repeats=1)
            _show("the peer, in_order.csv", usual)
            print(f"  it differs from caloarena score by {_largest_difference(usual, expected):.1e} at most")
        if "score" in only:
            for form in FORMS:
                _show(f"score {form}", score(work / form, bundle), usual)
            _show("score against the solution table", score(submission, solution, "--task", "clustering"), usual)
        if "report" in only:
            command = [*CALOARENA, "report", submission, "--solution", bundle, "--out", Path(scratch, "report.html")]
            _show("report", time_process(command, repeats=1))
            command = [*CALOARENA, "compare", submission, work / FORMS[2], "--solution", bundle]
            _show("compare", time_process(command, repeats=1))
        if "prepare" in only:
            for name, files in (("test and solution", kaggle_files), ("labelled", [data / "labelled.parquet"])):
                out = Path(scratch, "timed")
                _show(
                    f"prepare, {name}",
                    time_process([*CALOARENA, "prepare", "clustering", *files, "--out", out], repeats=1),
                )
                shutil.rmtree(out)


def _make(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("clustering_files.py"), *arguments], check=True)


def _show(name: str, run: Run, peer: Run | None = None) -> None:
    ratio = f"{peer.seconds / run.seconds:6.1f}× the peer" if peer else ""
    print(f"{name:36}{run.seconds:7.2f} s{run.peak_gb:6.2f} GB{ratio}", flush=True)


def _largest_difference(peer: Run, ours: Run) -> float:
    scores = json.loads(ours.output)
    return max(
        abs(value - scores[split][name])
        for split, figures in json.loads(peer.output).items()
        for name, value in figures.items()
    )


if __name__ == "__main__":
    main()
