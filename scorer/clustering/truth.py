"""The clustering task's hidden labels."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.scorer.clustering.contingency import Labels, number_within_events
from caloarena.scorer.clustering.hits import TrueHits
from caloarena.scorer.clustering.metrics import group_events
from caloarena.scorer.errors import BundleError, InputError
from caloarena.scorer.figures import EventDisplay, Figure
from caloarena.scorer.ids import IdIndex
from caloarena.scorer.tables.columns import Field, Kind
from caloarena.scorer.tables.reader import find_columns, read_batches
from caloarena.scorer.task import Split, Table, Truth
from caloarena.scorer.usage import ALL, PRIVATE, PUBLIC, USAGE, USAGE_NAMES, checked_usage, split_codes

ID = Field("uniqueID", Kind.ID)
LABEL = Field("clusterID", Kind.LABEL)
ENERGY = Field("E", Kind.REAL, signed=False)
EVENT = Field("event", Kind.LABEL, required=False)
POSITIONS = [Field(name, Kind.FLOAT32, required=False) for name in ("posx", "posy", "posz")]

_MOST_HITS_WITHOUT_EVENT = 10_000  # an event of 2023 has about 2,500
_log = logging.getLogger(__name__)


def read_solution_columns(solution: Table, *fields: Field) -> pl.DataFrame:
    """Read ids, labels and these fields, with `Usage`, where present, as codes."""
    return pl.concat(
        batch.with_columns(Usage=split_codes(batch["Usage"])) if "Usage" in batch.columns else batch
        for batch in read_batches(solution, [ID, LABEL, USAGE, *fields])
    )


def _as_one_event(table: pl.DataFrame) -> pl.DataFrame:
    """Refuse what is plainly many events: scored as one, they would give the flattering pooled figure."""
    on_both_boards = "Usage" in table.columns and all((table["Usage"] == code).any() for code in (PUBLIC, PRIVATE))
    if on_both_boards or table.height > _MOST_HITS_WITHOUT_EVENT:
        raise InputError(
            "The score is a mean over events, but the solution has no column event. Add it, or take it from the "
            "test file: caloarena prepare clustering --test TEST --solution SOLUTION --out BUNDLE"
        )
    _log.warning("Note: The solution has no column event, so all its hits are scored as one event.")
    return table.with_columns(event=pl.lit(0, pl.Int64))


class _Predictions(pl.DataFrame):
    """A submission's labels in the order of the hits, with what a report needs beside them."""

    def __init__(self, clusters: Labels, positions: pl.DataFrame | None) -> None:
        super().__init__()
        self.clusters, self.positions = clusters, positions


@dataclass(frozen=True)
class ClusteringTruth(Truth):
    """Hits are kept in the order of the test file, so that a submission in that order needs no look-up."""

    index: IdIndex
    hits: TrueHits
    geometry: "Table | None" = None  # a table with the same ids, read only for reports

    @classmethod
    def load(cls, folder: Path, test_file: Path) -> Self:
        index, hits = IdIndex.load(folder, ID.name), TrueHits.load(folder)
        if {len(hits.particles), len(hits.energy), len(hits.usage), hits.offsets[-1]} != {len(index)}:
            raise BundleError("The files in the bundle's private folder do not belong together. Prepare it again.")
        return cls(index, hits, test_file if test_file.exists() else None)

    @classmethod
    def from_table(cls, solution: Table) -> Self:
        table = read_solution_columns(solution, ENERGY, EVENT)
        if EVENT.name not in table.columns:
            table = _as_one_event(table)
        order, offsets = group_events(table[EVENT.name])

        def take(field: Field) -> NDArray[Any]:
            """Each column leaves the table as it is used, so that only one at a time is held twice."""
            return table.drop_in_place(field.name).to_numpy()[order]

        events = table.drop_in_place(EVENT.name)[order][offsets[:-1]].to_numpy()
        particles = number_within_events(take(LABEL), offsets)
        usage = checked_usage(take(USAGE)) if USAGE.name in table.columns else np.full(table.height, ALL, np.uint8)
        hits = TrueHits(events, offsets, particles, take(ENERGY), usage)
        return cls(IdIndex.build(take(ID), ID.name), hits, solution)

    def save(self, folder: Path) -> None:
        self.index.save(folder)
        self.hits.save(folder)

    def clusters(self, submission: Table) -> Labels:
        """Return a submission's labels in the order of the hits."""
        if isinstance(submission, _Predictions):
            return submission.clusters
        return self.index.read(submission, [LABEL])[LABEL.name].to_numpy()

    def read_once(self, submission: Table) -> _Predictions:
        if isinstance(submission, _Predictions):
            return submission
        return _Predictions(self.clusters(submission), self.positions())

    def statistics(self, submission: Table) -> pl.DataFrame:
        return self.hits.statistics(self.clusters(submission))

    def labels(self, sample_submission: Table) -> pl.DataFrame:
        hits = self.hits
        columns = self.index.ids, hits.across_events(hits.particles), hits.energy, hits.per_hit(hits.events)
        return pl.DataFrame(dict(zip((ID.name, LABEL.name, ENERGY.name, EVENT.name), columns, strict=True)))

    def tables(self, submission: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Labels become integers that differ between events, so that a pooled metric needs no care."""
        clusters = self.hits.across_events(number_within_events(self.clusters(submission), self.hits.offsets))
        solution = self.labels(submission).with_columns(Usage=pl.Series(USAGE_NAMES).gather(self.hits.usage))
        return solution, pl.DataFrame({ID.name: self.index.ids, LABEL.name: clusters})

    def corrected(self, solution: Table) -> Self:
        """Take the table's labels, and its energies and `Usage` where it has them."""
        table = self.index.align_solution(read_solution_columns(solution, replace(ENERGY, required=False)))
        hits = replace(self.hits, particles=number_within_events(table[LABEL.name].to_numpy(), self.hits.offsets))
        if ENERGY.name in table.columns:
            hits = replace(hits, energy=table[ENERGY.name].to_numpy())
        if USAGE.name in table.columns:
            hits = replace(hits, usage=checked_usage(table[USAGE.name].to_numpy()))
        return replace(self, hits=hits)

    def positions(self) -> pl.DataFrame | None:
        """Return each hit's posx, posy and posz, where the test file or the solution table has them."""
        if self.geometry is None or len(find_columns(self.geometry, [ID, *POSITIONS])) <= len(POSITIONS):
            return None
        return self.index.align(read_batches(self.geometry, [ID, *POSITIONS]))

    def report(self, submission: Table, split: Split) -> list[Figure]:
        from caloarena.scorer.clustering.report import report

        read = self.read_once(submission)
        return report(self.hits, read.clusters, read.positions, split)

    def display(self, submission: Table, event: int) -> EventDisplay | None:
        from caloarena.scorer.clustering.display import right_and_wrong

        read = self.read_once(submission)
        return None if read.positions is None else right_and_wrong(self.hits, read.clusters, read.positions, event)

    def compare(self, submissions: Mapping[str, Table]) -> list[Figure]:
        from caloarena.scorer.clustering.comparison import compare

        solutions = ((team, self.clusters(submission)) for team, submission in submissions.items())
        return compare(self.hits, solutions, self.positions()) if submissions else []
