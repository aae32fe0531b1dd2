"""The clustering task, as the platform sees it."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from caloarena.scorer.task import Metric, Table, Task, Truth

if TYPE_CHECKING:
    import polars as pl

    from caloarena.scorer.bundle import Bundle


class ClusteringTask(Task):
    name = "clustering"
    id_column = "uniqueID"
    metrics = (
        Metric("score", "V-score", "higher", "score"),
        Metric("homogeneity", "Homogeneity", "higher", "homogeneity"),
        Metric("completeness", "Completeness", "higher", "completeness"),
        Metric("pooled_v_score", "Pooled V-score", "higher"),
    )

    def open_truth(self, bundle: Bundle) -> Truth:
        from caloarena.scorer.clustering.truth import ClusteringTruth

        return ClusteringTruth.load(bundle.private, bundle.public / bundle.manifest.test_file)

    def read_solution(self, solution: Table) -> Truth:
        from caloarena.scorer.clustering.truth import ClusteringTruth

        return ClusteringTruth.from_table(solution)

    def check_submission(self, submission: Table, sample: Table) -> None:
        from caloarena.scorer.clustering.truth import LABEL
        from caloarena.scorer.ids import check_ids

        check_ids(submission, sample, self.id_column, [LABEL])

    def summarize(self, statistics: pl.DataFrame) -> dict[str, Any]:
        from caloarena.scorer.clustering.metrics import summarize

        return asdict(summarize(statistics))

    def warm_up(self) -> None:
        import polars as pl

        import caloarena.scorer.tables.parquet  # noqa: F401
        from caloarena.scorer.tables.integers import parse_integers

        parse_integers(bytearray(b"1234567,1234567\n"), 0, 1, 2, ",")
        for dtype in (pl.Float32, pl.Float64):
            hits = pl.DataFrame({"event": 0, "uniqueID": 0, "clusterID": 0, "E": pl.Series([0.1], dtype=dtype)})
            self.read_solution(hits).statistics(hits)
