"""Time the continuation task: `python -m benchmarks.continuation [triplets] [scoring] [commands] [--events N]`."""

import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import CALOARENA, run_parts, time_call, time_process

USUAL_EVENTS = 200
LOOP_EVENTS = 20
CHANNELS = 64


def overlays(events, seed=0):
    """Events of the reserved showers, which no shipped model has seen."""
    import numpy as np

    from caloarena.data.library.showers import ShowerLibrary
    from caloarena.data.overlay import overlay

    library = ShowerLibrary.shipped()
    return overlay(library.where(library.reserved), events, np.random.default_rng(seed))


def write_inputs(folder, events):
    """Write labelled hits, and embeddings that name the particle through noise."""
    import numpy as np

    table, rng = overlays(events), np.random.default_rng(1)
    table.to_parquet(folder / "labelled.parquet")
    vectors = rng.standard_normal((100, CHANNELS), np.float32)[table.clusterID % 100]
    vectors += 4 * rng.standard_normal(vectors.shape, np.float32)
    np.savez(folder / "embeddings.npz", uniqueID=np.arange(len(table)), embedding=vectors)
    np.savez(folder / "by_row.npz", embedding=vectors)


def write_scores(folder):
    import numpy as np
    import polars as pl

    ids = pl.read_parquet(folder / "bundle/public/pairs.parquet", columns=["pairID"])
    scores = ids.with_columns(score=np.random.default_rng(0).random(ids.height, np.float32))
    scores.write_csv(folder / "scores.csv")
    scores.write_parquet(folder / "scores.parquet")
    scores.sample(fraction=1, shuffle=True, seed=0).write_csv(folder / "shuffled.csv")


def triplets(events):
    from caloarena.scorer.continuation.answers import make_answers, triplet_draws
    from caloarena.scorer.continuation.hits import Hits
    from caloarena.scorer.continuation.rules import Rules
    from tests.support.continuation import plain_answers

    def build(table):
        return make_answers(Hits.from_table(table), Rules())

    table = overlays(events)
    few = Hits.from_table(table[table.event < LOOP_EVENTS])
    build(table[table.event == 0])
    loop = time_call(partial(plain_answers, few, triplet_draws(few, 0)), repeats=1) / len(few)
    print(f"{'candidates and triplets':36}{'hits':>10}{'seconds':>9}{'µs a hit':>10}{'× the loop':>12}")
    print(f"{'per-anchor NumPy loop':36}{len(few):10,}{loop * len(few):9.3f}{loop * 1e6:10.2f}")
    for name, hits in {
        "one event": table[table.event == 0],
        f"{events} events": table,
        f"{events // 10} events, ten times as full": table.assign(event=table.event // 10),
        f"{10 * events} events": overlays(10 * events),
    }.items():
        seconds = time_call(partial(build, hits), repeats=1 if len(hits) > 10**6 else 5)
        print(
            f"{name:36}{len(hits):10,}{seconds:9.3f}{seconds / len(hits) * 1e6:10.2f}{loop * len(hits) / seconds:12.1f}"
        )


def scoring(events):
    import polars as pl

    from caloarena.data.preparer import Sources, prepare
    from caloarena.scorer.scoring import score

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, events)
        sources = Sources(test=[folder / "labelled.parquet"], options={"test_events": events})
        bundle = prepare("continuation", sources, folder / "bundle", seed=0)
        write_scores(folder)
        bundle.task.warm_up()
        print(f"{len(bundle.truth().pair_ids):,} pairs")
        for file, parse in (
            ("scores.csv", pl.read_csv),
            ("shuffled.csv", pl.read_csv),
            ("scores.parquet", pl.read_parquet),
        ):
            calls = (partial(parse, folder / file), partial(score, folder / file, bundle))
            rounds = [[time_call(call, repeats=1) for call in calls] for _ in range(9)]  # taking turns evens out drift
            floor, ours = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"{file:16} polars parses it in {floor:.3f} s; scoring takes {ours:.3f} s in all, {ours / floor:.2f}×"
            )
        seconds = time_call(partial(score, folder / "embeddings.npz", bundle))
        print(f"embeddings.npz   {CHANNELS} channels, with the ranker's four fits: {seconds:.2f} s")


def commands(events):
    """Time whole processes. Children make the inputs, so that this one stays small."""

    def in_child(call):
        code = f"import sys, pathlib, benchmarks.continuation as b; folder = pathlib.Path(sys.argv[1]); b.{call}"
        subprocess.run([sys.executable, "-c", code, folder], check=True)

    def show(label, *arguments):
        run = time_process([*CALOARENA, *arguments], repeats=1)
        print(f"{label} ({events:,} events): {run.seconds:.2f} s, {run.peak_gb:.2f} GB")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        labelled, bundle = folder / "labelled.parquet", folder / "bundle"
        in_child(f"write_inputs(folder, {events})")
        show("prepare", "prepare", "continuation", "--test", labelled, f"--test-events={events}", "--out", bundle)
        in_child("write_scores(folder)")
        show("score pairs", "score", folder / "scores.csv", "--solution", bundle)
        show("score embeddings", "score", folder / "embeddings.npz", "--solution", bundle)
        show("probe", "probe", labelled, "--embeddings", folder / "by_row.npz", f"--max-events={events}")


if __name__ == "__main__":
    run_parts(__doc__, [commands, triplets, scoring], events=USUAL_EVENTS)
