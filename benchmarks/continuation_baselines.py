"""Score and time the shipped baselines on unseen showers: `python -m benchmarks.continuation_baselines`."""

import argparse
import time

import polars as pl

from benchmarks.continuation import overlays
from caloarena.baselines.registry import entries
from caloarena.scorer.bootstrap import interval, replicates
from caloarena.scorer.continuation.answers import make_answers
from caloarena.scorer.continuation.hits import Hits
from caloarena.scorer.continuation.metrics import event_metrics, mean_of_defined
from caloarena.scorer.continuation.rules import Rules


def main(events):
    hits = Hits.from_table(overlays(events, seed=1))
    answers, accuracy = make_answers(hits, Rules()), {}
    print(f"{events} events, {len(answers.pairs):,} pairs, {len(answers.triplets):,} triplets")
    print(f"{'':22}{'triplets':>9}{'top-1':>8}{'ms an event':>13}")
    for entry in (entry for entry in entries() if entry.task == "continuation"):
        baseline = entry.load()
        baseline.score(hits.select([0]), answers.pairs.within(0, hits.offsets[1]))
        start = time.perf_counter()
        scores = baseline.score(hits, answers.pairs)
        milliseconds = 1000 * (time.perf_counter() - start) / events
        metrics = event_metrics(answers, scores)
        accuracy[entry.name] = metrics["triplet_accuracy"]
        triplets, top1 = (mean_of_defined(metrics[name]) for name in ("triplet_accuracy", "top1_competing"))
        print(f"{entry.name:22}{triplets:9.4f}{top1:8.4f}{milliseconds:13.1f}")
    for name in ("embedding-ranker", "pair-classifier"):
        gain = 100 * (accuracy[name] - accuracy["raw-ranker"])
        low, high = interval(replicates(pl.DataFrame({"gain": gain}, nan_to_null=True), "gain"))
        print(f"{name} − raw-ranker: {mean_of_defined(gain):.1f} points (95%: {low:.1f} to {high:.1f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=500)
    main(parser.parse_args().events)
