"""A continuation bundle's hidden side: its answer key, and the role of each test event."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.continuation import report
from caloarena.scorer.continuation.answers import Answers, make_answers
from caloarena.scorer.continuation.frames import labelled_pairs
from caloarena.scorer.continuation.hits import Floats, Hits, Indices
from caloarena.scorer.continuation.metrics import Credits, distance_metrics
from caloarena.scorer.continuation.ranker import FitError, fit_ranker
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.continuation.storage import TruthWriter, read_truth
from caloarena.scorer.continuation.submission import HIT_ID, holds_embeddings, read_embeddings, read_scores
from caloarena.scorer.errors import SubmissionError
from caloarena.scorer.figures import EventDisplay, Figure
from caloarena.scorer.ids import IdIndex
from caloarena.scorer.tables.columns import Field, Kind
from caloarena.scorer.tables.reader import read_table
from caloarena.scorer.task import Split, Table, Truth


class Role(IntEnum):
    """What a test event is for. It is hidden, and both forms of submission are scored on the same events."""

    PUBLIC = 0
    PRIVATE = 1
    FIT = 2
    VALIDATION = 3


class _Scored(pl.DataFrame):
    """A submission that has been read. It is a table only so that it can stand in for one."""

    def __init__(self, answers: Answers, scores: Floats, ranker_c: float | None = None) -> None:
        super().__init__()
        self.scores, self.credits = scores, Credits.of(answers, scores)
        self.ranker_c = ranker_c  # the C that was chosen, for embeddings


@dataclass(frozen=True)
class ContinuationTruth(Truth):
    hits: Hits
    answers: Answers
    by_distance: Floats  # the `distance_metrics`, which every report shows
    roles: NDArray[np.uint8]  # per event
    rules: Rules
    hit_ids: IdIndex

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_truth(folder))

    def save(self, folder: Path) -> None:
        writer = TruthWriter(folder)
        writer.add(self.hits, self.answers, self.by_distance)
        writer.finish(self.roles, self.rules)

    @property
    def pair_ids(self) -> IdIndex:
        return IdIndex.counting(len(self.answers.pairs), "pairID")

    def events(self, *roles: Role) -> Indices:
        return np.flatnonzero(np.isin(self.roles, roles))

    def read_once(self, submission: Table) -> _Scored:
        """Score every pair: as submitted, or with the ranker that is fitted on submitted embeddings."""
        if isinstance(submission, _Scored):
            return submission
        if not holds_embeddings(submission):
            return _Scored(self.answers, read_scores(submission, self.pair_ids))
        if not len(self.events(Role.FIT)):
            raise SubmissionError("This test set is too small to fit a ranker on embeddings. Submit pairID and score.")
        embeddings = read_embeddings(submission, self.hit_ids)
        try:
            ranker = fit_ranker(embeddings, self.answers, self.events(Role.FIT), self.events(Role.VALIDATION))
        except FitError as error:
            raise SubmissionError(str(error)) from None
        return _Scored(self.answers, ranker.score(embeddings, self.answers.pairs), ranker.c)

    def statistics(self, submission: Table) -> pl.DataFrame:
        read = self.read_once(submission)
        scored = self.events(Role.PUBLIC, Role.PRIVATE)
        metrics = {name: values[scored] for name, values in read.credits.event_metrics().items()}
        split = np.where(self.roles[scored] == Role.PUBLIC, "public", "private")
        statistics = pl.DataFrame({"split": split.tolist()} | metrics, nan_to_null=True)
        return statistics if read.ranker_c is None else statistics.with_columns(ranker_c=read.ranker_c)

    def tables(self, submission: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
        role = pl.Series(np.repeat(self.roles, np.diff(self.answers.pairs.starts[self.answers.offsets])))
        usage = role.replace_strict({Role.PUBLIC.value: "Public"}, default="Private")
        solution = labelled_pairs(self.hits, self.answers, self.hit_ids.ids).with_columns(Usage=usage)
        scored, scores = role <= Role.PRIVATE.value, self.read_once(submission).scores
        return solution.filter(scored), solution.select("pairID", score=scores).filter(scored)

    def labels(self, sample_submission: Table) -> pl.DataFrame:
        columns = {name: self.hits.columns[name] for name in ("event", "clusterID")}
        return pl.DataFrame({"uniqueID": self.hit_ids.ids} | columns)

    def corrected(self, solution: Table) -> Self:
        """Take new labels from `uniqueID,clusterID`. The pairs stay, and the triplets are drawn again."""
        table = read_table(solution, [HIT_ID, Field("clusterID", Kind.LABEL)], name="The solution")
        labels = self.hit_ids.align_solution(table)["clusterID"].to_numpy()
        hits = replace(self.hits, columns=self.hits.columns | {"clusterID": labels})
        answers = make_answers(hits, self.rules, pairs=self.answers.pairs)
        return replace(self, hits=hits, answers=answers, by_distance=distance_metrics(hits, answers))

    def report(self, submission: Table, split: Split) -> list[Figure]:
        roles = {"public": [Role.PUBLIC], "private": [Role.PRIVATE], "all": [Role.PUBLIC, Role.PRIVATE]}[split]
        read = self.read_once(submission)
        submitted = read.scores if read.ranker_c is None else None
        return report.figures(self.hits, read.credits, self.by_distance, self.events(*roles), submitted)

    def display(self, submission: Table, event: int) -> EventDisplay | None:
        if not 0 <= event < self.answers.event_count:
            return None
        return report.display(self.hits, self.read_once(submission).credits, event)

    def compare(self, submissions: Mapping[str, Table]) -> list[Figure]:
        scores = ((team, self.read_once(submission).scores) for team, submission in submissions.items())
        return report.comparison(self.hits, self.answers, self.events(Role.PUBLIC, Role.PRIVATE), scores)
