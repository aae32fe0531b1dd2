"""Time the continuation task: `python -m benchmarks.continuation [commands wide triplets scoring] [--events N]`."""

import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.timing import CALOARENA, run_parts, time_call, time_process

USUAL_EVENTS = 200
LOOP_EVENTS = 20
CHANNELS, MOST_CHANNELS = 64, 256


def overlays(events, seed=0):
    """Events of the reserved showers, which no shipped model has seen."""
    import numpy as np

    from caloarena.data.library.showers import ShowerLibrary
    from caloarena.data.overlay import overlay

    library = ShowerLibrary.shipped()
    return overlay(library.where(library.reserved), events, np.random.default_rng(seed))


def write_inputs(folder, events, channels=CHANNELS):
    """Write labelled hits, and embeddings that name the particle through noise. A bundle takes them too, as noise."""
    import numpy as np

    table = overlays(events)
    table.assign(uniqueID=np.arange(len(table))).to_parquet(folder / "labelled.parquet")
    rng = np.random.default_rng(1)
    vectors, particles = (rng.standard_normal((rows, channels), np.float32) for rows in (len(table), 100))
    for start in range(0, len(table), 2**16):
        vectors[start : start + 2**16] += particles[table.clusterID[start : start + 2**16] % 100] / 4
    np.savez(folder / "embeddings.npz", uniqueID=np.arange(len(table)), embedding=vectors)


def write_embeddings_as_table(folder):
    import polars as pl

    from caloarena.data.parquet_writer import ParquetWriter
    from caloarena.scorer.continuation.submission import embedding_pieces

    with ParquetWriter(folder / "embeddings.parquet", compression="snappy") as file:
        for ids, block in embedding_pieces(folder / "embeddings.npz", submission=True):
            file.write(
                pl.DataFrame(block, [f"e{number}" for number in range(block.shape[1])]).with_columns(uniqueID=ids)
            )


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


def in_child(call, folder):
    """Children make the inputs, so that this process stays small."""
    code = f"import sys, pathlib, benchmarks.continuation as b; folder = pathlib.Path(sys.argv[1]); b.{call}"
    subprocess.run([sys.executable, "-c", code, folder], check=True)


def show(label, *arguments):
    run = time_process([*CALOARENA, *arguments], repeats=1)
    print(f"{label}: {run.seconds:.2f} s, {run.peak_gb:.2f} GB", flush=True)


@contextmanager
def prepared(events, channels):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_child(f"write_inputs(folder, {events}, {channels})", folder)
        print(f"{events:,} events, and embeddings of {channels} channels")
        source = ("--test", folder / "labelled.parquet", f"--test-events={events}")
        show("prepare", "prepare", "continuation", *source, "--out", folder / "bundle")
        yield folder


def commands(events):
    with prepared(events, CHANNELS) as folder:
        in_child("write_scores(folder)", folder)
        solution, embeddings = ("--solution", folder / "bundle"), folder / "embeddings.npz"
        show("score pairs", "score", folder / "scores.csv", *solution)
        show("report on pairs", "report", folder / "scores.csv", *solution, "--out", folder / "report.html")
        show("score embeddings", "score", embeddings, *solution)
        show("probe", "probe", folder / "labelled.parquet", "--embeddings", embeddings, f"--max-events={events}")


def wide(events):
    with prepared(events, MOST_CHANNELS) as folder:
        in_child("write_embeddings_as_table(folder)", folder)
        for file in (folder / "embeddings.npz", folder / "embeddings.parquet"):
            show(
                f"score {file.name}, {file.stat().st_size / 1e9:.2f} GB", "score", file, "--solution", folder / "bundle"
            )


if __name__ == "__main__":
    run_parts(__doc__, [commands, wide, triplets, scoring], events=USUAL_EVENTS)
