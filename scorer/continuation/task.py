"""The continuation task."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from caloarena.scorer.task import Metric, Table, Task, Truth

if TYPE_CHECKING:
    import polars as pl

    from caloarena.scorer.bundle import Bundle


class ContinuationTask(Task):
    name = "continuation"
    id_column = "pairID"
    metrics = (
        Metric("score", "Triplet accuracy", "higher", "triplet_accuracy"),
        Metric("top1_competing", "Top-1, competing candidates", "higher", "top1_competing"),
        Metric("top1_positive_available", "Top-1, a positive available", "higher", "top1_positive_available"),
        Metric("top1_all_candidate_anchors", "Top-1, all anchors", "higher", "top1_all_candidate_anchors"),
    )

    def open_truth(self, bundle: Bundle) -> Truth:
        from caloarena.scorer.continuation.truth import ContinuationTruth

        return ContinuationTruth.load(bundle.private)

    def check_submission(self, submission: Table, sample: Table) -> None:
        from caloarena.scorer.continuation.submission import PAIR_ID, holds_embeddings, read_scores
        from caloarena.scorer.ids import IdIndex
        from caloarena.scorer.tables.reader import read_table

        if not holds_embeddings(submission):  # the sample lists pairs, so it says nothing of the hits' ids
            read_scores(submission, IdIndex.build(read_table(sample, [PAIR_ID])[self.id_column], self.id_column))

    def summarize(self, statistics: pl.DataFrame) -> dict[str, Any]:
        from caloarena.scorer.bootstrap import mean_over_events

        summary = {metric.name: mean_over_events(statistics, str(metric.column)) for metric in self.metrics}
        return summary | ({"ranker_c": statistics["ranker_c"][0]} if "ranker_c" in statistics.columns else {})

    def warm_up(self) -> None:
        from caloarena.scorer.continuation.warm_up import score_tiny_events

        score_tiny_events()
