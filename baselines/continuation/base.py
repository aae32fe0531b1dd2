"""What every continuation baseline shares: reading hits, and finding the pairs to score.

To write your own, subclass `ContinuationBaseline` and give it `score`, and `learn` if it has anything to learn.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from caloarena.baselines.base import Baseline
from caloarena.baselines.clustering.reading import count_rows
from caloarena.baselines.continuation.supply import Supply, stored_events, supply_from_files
from caloarena.scorer.continuation.answers import make_answers
from caloarena.scorer.continuation.hits import Floats, Hits
from caloarena.scorer.continuation.metrics import METRICS, event_metrics, mean_of_defined
from caloarena.scorer.continuation.pairs import Pairs
from caloarena.scorer.continuation.rules import PAIRS_FILE, Rules

if TYPE_CHECKING:
    from caloarena.baselines.continuation.pair_files import Job


@dataclass(kw_only=True, eq=False)
class ContinuationBaseline(Baseline):
    """Scores candidate pairs. It holds `train_events` labelled events at most, which bounds its memory."""

    layer_gap: int = Rules.layer_gap
    distance_ratio: float = Rules.distance_ratio
    train_events: int = 160

    def __post_init__(self) -> None:
        self.require_positive("train_events")
        self.rules = Rules(self.layer_gap, self.distance_ratio, self.seed)

    @abstractmethod
    def score(self, hits: Hits, pairs: Pairs) -> Floats:
        """Return a score for each pair, higher where its hits are more likely to be of one particle."""

    def learn(self, supply: Supply) -> None:
        """Fill `weights` from labelled events."""
        self.progress.note("This baseline learns nothing: its model holds only its settings.")

    def fit(self, train: pd.DataFrame) -> Self:
        from caloarena.data.hits import read_hits

        self.learn(stored_events(read_hits(train), self.train_events, self.progress))
        return self

    def fit_files(self, paths: Sequence[Path]) -> Self:
        self.learn(supply_from_files(paths, self.train_events, self.progress))
        return self

    def predict(self, test: pd.DataFrame, pairs: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return `pairID` and `score`, for a bundle's `pairs` or else for the hits' own candidates."""
        import polars as pl

        from caloarena.baselines.continuation.pair_files import built_jobs, listed_jobs
        from caloarena.data.hits import read_all_hits

        tables = [read_all_hits(test, labelled=False)]
        jobs = (
            built_jobs(tables, self.layer_gap) if pairs is None else listed_jobs(tables, pl.from_pandas(pairs).lazy())
        )
        return pd.concat(map(self._submission, jobs), ignore_index=True)

    def predict_file(self, path: Path) -> Iterator[pd.DataFrame]:
        """Score the pairs that a bundle lists beside its test file. Any other file gets its own candidates."""
        import polars as pl

        from caloarena.baselines.continuation.pair_files import built_jobs, listed_jobs
        from caloarena.data.hit_files import TEST_FILE
        from caloarena.data.hits import read_hits

        tables, pairs_file = read_hits(path, labelled=False), path.with_name(PAIRS_FILE)
        if path.name == TEST_FILE and pairs_file.is_file():
            jobs = listed_jobs(tables, pl.scan_parquet(pairs_file, glob=False))
        else:
            jobs = built_jobs(tables, self.layer_gap)
            self.progress.note(
                f"This is no {TEST_FILE} with its {PAIRS_FILE} beside it, "
                f"so the pairs are built and numbered here, with layer_gap={self.layer_gap}."
            )
        total, done = count_rows(path), 0
        for job in jobs:
            self.progress.update("Scoring hits", done, total)
            yield self._submission(job)
            done += len(job.hits)
        self.progress.update("Scoring hits", done, total)

    def evaluate_file(self, path: Path) -> dict[str, Any]:
        from caloarena.data.hits import read_hits

        parts, total, done = [], count_rows(path), 0
        for hits in map(Hits.from_table, read_hits(path)):
            answers = make_answers(hits, self.rules)
            parts.append(event_metrics(answers, self.score(hits, answers.pairs)))
            self.progress.update("Scoring hits", done := done + len(hits), total)
        means = {name: mean_of_defined(np.concatenate([part[name] for part in parts])) for name in METRICS}
        return {"score": means.pop("triplet_accuracy")} | means

    def _submission(self, job: "Job") -> pd.DataFrame:
        return pd.DataFrame({"pairID": job.pair_ids, "score": self.score(job.hits, job.pairs)}, copy=False)
