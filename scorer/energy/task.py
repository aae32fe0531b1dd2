"""The energy task: rMAE, averaged over scenarios of detector damage."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from caloarena.scorer.errors import InputError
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
        from caloarena.scorer.arrays import holds_arrays
        from caloarena.scorer.energy.truth import EnergyTruth

        if isinstance(solution, str | Path) and Path(solution).is_file() and holds_arrays(solution):
            raise InputError(
                f"{Path(solution).name} holds showers, and a solution is a table of id and energy. To practise, make a "
                f"bundle with `caloarena prepare energy {solution} --out practice`, and use its test file."
            )
        return EnergyTruth.from_table(solution, hidden=False)

    def check_submission(self, submission: Table, sample: Table) -> None:
        # The sample has the test set's ids and its typical energy, which is all that any refusal rests on.
        self.read_solution(sample).statistics(submission)

    def summarize(self, statistics: pl.DataFrame) -> dict[str, Any]:
        from caloarena.scorer.energy.summary import summarize

        return summarize(statistics)

    def warm_up(self) -> None:
        import polars as pl

        table = pl.DataFrame({"id": [0], "energy": [1.0]})
        self.summarize(self.read_solution(table).statistics(table))
