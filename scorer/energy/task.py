"""The energy task: rMAE, averaged over scenarios of detector damage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from caloarena.scorer.task import Metric, Table, Task, Truth

if TYPE_CHECKING:
    import polars as pl

    from caloarena.scorer.bundle import Bundle


class EnergyTask(Task):
    name = "energy"
    id_column = "id"
    metrics = (
        Metric("score", "rMAE", "lower", "error"),
        Metric("bias", "Bias", None, "residual"),
        Metric("r68", "R68", "lower"),
        Metric("large_error", "Large errors", "lower", "large_error"),
        Metric("layer_rmae", "rMAE, failed layer", "lower"),
    )

    def open_truth(self, bundle: Bundle) -> Truth:
        from caloarena.scorer.energy.truth import EnergyTruth

        return EnergyTruth.load(bundle.private)

    def read_solution(self, solution: Table) -> Truth:
        from caloarena.scorer.energy.truth import EnergyTruth

        return EnergyTruth.from_table(solution, hidden=False)

    def check_submission(self, submission: Table, sample: Table) -> None:
        from caloarena.scorer.ids import check_ids
        from caloarena.scorer.tables.columns import Field, Kind

        check_ids(submission, sample, self.id_column, [Field("energy", Kind.FLOAT)])

    def summarize(self, statistics: pl.DataFrame) -> dict[str, Any]:
        from caloarena.scorer.energy.summary import summarize

        return summarize(statistics)

    def warm_up(self) -> None:
        import polars as pl

        table = pl.DataFrame({"id": [0], "energy": [1.0]})
        self.summarize(self.read_solution(table).statistics(table))
