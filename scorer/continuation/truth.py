"""A continuation bundle's hidden side: its answer key, and the role of each test event."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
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
from caloarena.scorer.continuation.metrics import event_metrics
from caloarena.scorer.continuation.pairs import Pairs
from caloarena.scorer.continuation.ranker import FitError, fit_ranker
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.continuation.submission import HIT_ID, holds_embeddings, read_embeddings, read_scores
from caloarena.scorer.errors import BundleError, SubmissionError
from caloarena.scorer.figures import EventDisplay, Figure
from caloarena.scorer.ids import IdIndex, load_array
from caloarena.scorer.tables.columns import Field, Kind
from caloarena.scorer.tables.reader import read_table
from caloarena.scorer.task import Split, Table, Truth

_SETTINGS = "continuation.json"
_ANSWER_ARRAYS = ("offsets", "particle", "reach", "same", "triplets")


class Role(IntEnum):
    """What a test event is for. It is hidden, and both forms of submission are scored on the same events."""

    PUBLIC = 0
    PRIVATE = 1
    FIT = 2
    VALIDATION = 3


@dataclass(frozen=True)
class ContinuationTruth(Truth):
    hits: Hits
    answers: Answers
    roles: NDArray[np.uint8]  # per event
    rules: Rules
    hit_ids: IdIndex
    pair_ids: IdIndex

    @classmethod
    def build(cls, hits: Hits, roles: NDArray[np.uint8], rules: Rules) -> Self:
        """A hit's id is its row in the test file. Pairs are numbered in their own order, which is one of positions."""
        answers = make_answers(hits, rules)
        hit_ids = IdIndex.build(hits.rows, "uniqueID")
        return cls(hits, answers, roles, rules, hit_ids, IdIndex.build(np.arange(len(answers.pairs)), "pairID"))

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            settings = json.loads((folder / _SETTINGS).read_text())
        except (OSError, ValueError) as error:
            raise BundleError(
                f"The bundle's {folder.name}/{_SETTINGS} is missing or damaged. Prepare it again."
            ) from error
        hit_ids, pair_ids = IdIndex.load(folder, "uniqueID"), IdIndex.load(folder, "pairID")
        hits = Hits({name: load_array(folder, f"hit_{name}") for name in settings["columns"]}, hit_ids.ids)
        pairs = Pairs(load_array(folder, "starts"), load_array(folder, "candidate"))
        answers = Answers(pairs, **{name: load_array(folder, name) for name in _ANSWER_ARRAYS})
        return cls(hits, answers, load_array(folder, "roles"), Rules(**settings["rules"]), hit_ids, pair_ids)

    def save(self, folder: Path) -> None:
        arrays = {"roles": self.roles} | vars(self.answers.pairs)
        arrays |= {name: getattr(self.answers, name) for name in _ANSWER_ARRAYS}
        arrays |= {f"hit_{name}": column for name, column in self.hits.columns.items()}
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array, allow_pickle=False)
        self.hit_ids.save(folder)
        self.pair_ids.save(folder)
        (folder / _SETTINGS).write_text(json.dumps({"rules": asdict(self.rules), "columns": list(self.hits.columns)}))

    def events(self, *roles: Role) -> Indices:
        return np.flatnonzero(np.isin(self.roles, roles))

    def scores(self, submission: Table) -> Floats:
        """Return a score for every pair: the submitted ones, or those of the ranker fitted on submitted embeddings."""
        return self._read(submission)[0]

    def statistics(self, submission: Table) -> pl.DataFrame:
        scores, ranker_c = self._read(submission)
        scored = self.events(Role.PUBLIC, Role.PRIVATE)
        metrics = {name: values[scored] for name, values in event_metrics(self.answers, scores).items()}
        split = np.where(self.roles[scored] == Role.PUBLIC, "public", "private")
        statistics = pl.DataFrame({"split": split.tolist()} | metrics, nan_to_null=True)
        return statistics if ranker_c is None else statistics.with_columns(ranker_c=ranker_c)

    def tables(self, submission: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
        role = pl.Series(np.repeat(self.roles, np.diff(self.answers.pairs.starts[self.answers.offsets])))
        usage = role.replace_strict({Role.PUBLIC.value: "Public"}, default="Private")
        solution = labelled_pairs(self.hits, self.answers, self.hit_ids.ids).with_columns(Usage=usage)
        scored = role <= Role.PRIVATE.value
        return solution.filter(scored), solution.select("pairID", score=self.scores(submission)).filter(scored)

    def labels(self, sample_submission: Table) -> pl.DataFrame:
        columns = {name: self.hits.columns[name] for name in ("event", "clusterID")}
        return pl.DataFrame({"uniqueID": self.hit_ids.ids} | columns)

    def corrected(self, solution: Table) -> Self:
        """Take new labels from `uniqueID,clusterID`. The pairs stay, and the triplets are drawn again."""
        table = read_table(solution, [HIT_ID, Field("clusterID", Kind.LABEL)], name="The solution")
        labels = self.hit_ids.align_solution(table)["clusterID"].to_numpy()
        hits = replace(self.hits, columns=self.hits.columns | {"clusterID": labels})
        return replace(self, hits=hits, answers=make_answers(hits, self.rules, pairs=self.answers.pairs))

    def report(self, submission: Table, split: Split) -> list[Figure]:
        roles = {"public": [Role.PUBLIC], "private": [Role.PRIVATE], "all": [Role.PUBLIC, Role.PRIVATE]}[split]
        scores, ranker_c = self._read(submission)
        return report.figures(self.hits, self.answers, self.events(*roles), scores, submitted=ranker_c is None)

    def display(self, submission: Table, event: int) -> EventDisplay | None:
        if not 0 <= event < self.answers.event_count:
            return None
        return report.display(self.hits, self.answers, event, self.scores(submission))

    def compare(self, submissions: Mapping[str, Table]) -> list[Figure]:
        scores = ((team, self.scores(submission)) for team, submission in submissions.items())
        return report.comparison(self.hits, self.answers, self.events(Role.PUBLIC, Role.PRIVATE), scores)

    def _read(self, submission: Table) -> tuple[Floats, float | None]:
        """Return the pairs' scores and, for embeddings, the C that was chosen."""
        if not holds_embeddings(submission):
            return read_scores(submission, self.pair_ids), None
        if not len(self.events(Role.FIT)):
            raise SubmissionError("This test set is too small to fit a ranker on embeddings. Submit pairID and score.")
        embeddings = read_embeddings(submission, self.hit_ids)
        try:
            ranker = fit_ranker(embeddings, self.answers, self.events(Role.FIT), self.events(Role.VALIDATION))
        except FitError as error:
            raise SubmissionError(str(error)) from None
        return ranker.score(embeddings, self.answers.pairs), ranker.c
