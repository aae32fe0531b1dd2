"""Score and time the clustering baselines, on overlays of the reserved showers, which no shipped model has seen."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.timing import CALOARENA, Run, time_process
from caloarena.baselines.registry import entries, get_entry

PEERS = {"kmeans": "kmeans", "antikt": "antikt", "transformer": "kmeans"}


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("names", nargs=-1)
@click.option("--events", default=1000, show_default=True)
def scores(names: tuple[str, ...], events: int) -> None:
    """Print each baseline's scores, and its processor time per event on one core."""
    import numpy as np
    from threadpoolctl import threadpool_limits

    from caloarena.baselines.clustering.event import split_events
    from caloarena.data.library.showers import ShowerLibrary
    from caloarena.data.overlay import overlay
    from caloarena.scorer.clustering.metrics import v_score

    library = ShowerLibrary.shipped()
    hits = overlay(library.where(library.reserved), events, np.random.default_rng(0))
    unlabelled, _ = split_events({name: hits[name].to_numpy() for name in hits.columns.drop("clusterID")})
    print("| baseline | score | pooled | ms per event |\n| --- | --- | --- | --- |")
    for name in names or [entry.name for entry in entries() if entry.task == "clustering" and not entry.missing_extra]:
        baseline = get_entry(name).load(device="cpu")
        baseline.cluster(unlabelled[0])  # compiles
        with threadpool_limits(1):
            start = time.process_time()
            tasks = (unlabelled[first : first + 32] for first in range(0, events, 32))
            labels = np.concatenate([labels for task in tasks for labels in baseline.cluster_several(task)])
            milliseconds = 1000 * (time.process_time() - start) / events
        result = v_score(hits["clusterID"], labels, energy=hits["E"], event=hits["event"])
        print(f"| `{name}` | {result.score:.4f} | {result.pooled_v_score:.4f} | {milliseconds:.1f} |", flush=True)


@main.command()
@click.argument("names", nargs=-1, type=click.Choice(PEERS))
@click.option("--events", default=10_000, show_default=True)
@click.option("--test-file", type=Path, help="Time this Parquet file of hits instead.")
@click.option("--repeats", default=1, show_default=True)
def speed(names: tuple[str, ...], events: int, test_file: Path | None, repeats: int) -> None:
    """Time `caloarena baseline predict` as a whole process on all cores, beside a loop over events."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "submission.parquet")
        if test_file is None:
            subprocess.run(
                [sys.executable, "-m", "benchmarks.clustering_files", "sources", scratch, str(events)], check=True
            )
            test_file = Path(scratch, "test.parquet")
        loops: dict[str, Run] = {}
        for name in names or PEERS:
            peer = PEERS[name]
            if peer not in loops:
                command = [sys.executable, "-m", "benchmarks.clustering_loops", peer, test_file, out]
                loops[peer] = time_process(command, repeats=repeats)
                print(f"{peer} loop: {loops[peer].seconds:.1f} s, {loops[peer].peak_gb:.2f} GB", flush=True)
            command = [*CALOARENA, "baseline", "predict", name, test_file, "--out", out, "--device", "cpu"]
            ours = time_process(command, repeats=repeats)
            ratio = loops[peer].seconds / ours.seconds
            print(f"{name}: {ours.seconds:.1f} s, {ours.peak_gb:.2f} GB, {ratio:.2f}× the loop's speed", flush=True)


if __name__ == "__main__":
    main()
