"""Write a clustering bundle from streams of events."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.data.clustering.kept_ids import refuse_ids_that_follow_labels
from caloarena.data.clustering.solution import WEIGHT, Solution
from caloarena.data.event_store import EventStore
from caloarena.data.events import EventSplitter, event_sizes, fingerprints, keep_events, read_events
from caloarena.data.hit_files import TEST_FILE, describe, write_training_files
from caloarena.data.hit_order import issue_ids, sort_by_position
from caloarena.data.hits import TRUTH_COLUMNS
from caloarena.data.leaderboards import public_count, review_leaderboards
from caloarena.data.parquet_writer import ParquetWriter
from caloarena.data.preparer import Draft, Sources
from caloarena.scorer.bundle import Column, PublicFile
from caloarena.scorer.clustering.contingency import number_within_events
from caloarena.scorer.clustering.hits import TrueHits
from caloarena.scorer.clustering.truth import ENERGY, ClusteringTruth
from caloarena.scorer.ids import IdIndex
from caloarena.scorer.tables.columns import counted
from caloarena.scorer.usage import PRIVATE, PUBLIC, checked_usage

TEST_FRACTION = 0.2
SUBMISSION_FILE = "sample_submission.csv"


class BundleWriter:
    """Test events wait in a scratch file until all are known. Training events stream straight through."""

    def __init__(self, draft: Draft, sources: Sources) -> None:
        self._draft, self._sources = draft, sources
        self._keep_ids = bool(sources.solution)
        self._rng = np.random.default_rng(draft.seed)
        self._test = EventStore(draft.scratch / "test")
        self._test_fingerprints: set[int | None] = set()

    def write(self) -> list[PublicFile]:
        sources, progress = self._sources, self._draft.progress
        if sources.labelled:
            train = self._split(self._read(sources.labelled, "labelled"), sources.test_fraction or TEST_FRACTION)
        else:
            for hits in self._read_with_solution() if sources.solution else self._read(sources.test, "test"):
                self._add_test(hits)
            train = self._without_test_events(self._read(sources.train, "training") if sources.train else ())

        files = write_training_files(train, self._draft.public, self._rng, keep_ids=self._keep_ids)
        if not files:
            progress.note("The bundle has no training events.")
        test_file, truth = self._write_test()
        truth.save(self._draft.private)
        public, private = (
            int(np.logical_or.reduceat(truth.hits.usage == code, truth.hits.offsets[:-1]).sum())
            for code in (PUBLIC, PRIVATE)
        )
        review_leaderboards(public, private, progress)
        return [*files, test_file, self._write_sample_submission(truth.index)]

    def _read(self, paths: Sequence[Path], kind: str, *, labelled: bool = True) -> Iterator[pl.DataFrame]:
        """Energies weight the score, so a negative one is refused, on whichever side the split would put it."""
        unused = ["hit_number", "N"] if self._keep_ids else ["hit_number", "N", "uniqueID"]  # all are made anew
        options = dict(self._sources.options)
        options["column"] = [*options.get("column", ()), *(f"{name}=none" for name in unused)]
        progress, stage = self._draft.progress, f"Reading {kind} files"
        return read_events(paths, labelled=labelled, options=options, progress=progress, stage=stage, extra=[ENERGY])

    def _add_test(self, hits: pl.DataFrame) -> None:
        self._test.add(hits.drop("Efrac", strict=False))
        if hits.height:
            self._test_fingerprints.update(key for key in fingerprints(hits) if key is not None)

    def _split(self, batches: Iterable[pl.DataFrame], test_fraction: float) -> Iterator[pl.DataFrame]:
        splitter = EventSplitter(test_fraction, self._rng)
        for hits in batches:
            train, test = splitter.split(hits)
            self._add_test(test)
            yield train
        if splitter.copies:
            self._draft.progress.note(
                f"Found {counted(splitter.copies, 'event')} with the same hits as another. Was a file given twice? "
                "Copies were kept on the same side of the split."
            )

    def _read_with_solution(self) -> Iterator[pl.DataFrame]:
        solution = Solution(self._sources.solution, self._draft.progress)
        for hits in map(solution.label, self._read(self._sources.test, "test", labelled=False)):
            refuse_ids_that_follow_labels(hits)
            yield hits
        solution.check_all_used()

    def _without_test_events(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        leaks = 0
        for hits in batches:
            is_test = np.array([key in self._test_fingerprints for key in fingerprints(hits)])
            leaks += int(is_test.sum())
            yield keep_events(hits, ~is_test)
        if leaks:
            self._draft.progress.note(f"Left out {counted(leaks, 'training event')} that the test set holds too.")

    def _write_test(self) -> tuple[PublicFile, ClusteringTruth]:
        # Where event numbers are kept, their order tells nothing new, and is the order that a groupby gives.
        order = np.argsort(self._test.numbers) if self._keep_ids else self._rng.permutation(len(self._test))
        offsets = np.append(0, np.cumsum(self._test.sizes[order]))
        batches = sort_by_position(self._test.read(order), self._rng)
        hidden: dict[str, NDArray[Any]] = {}
        with ParquetWriter(self._draft.public / TEST_FILE) as test:
            for hits in batches if self._keep_ids else issue_ids(batches):
                for name, values in _hidden_columns(hits).items():
                    if name not in hidden:
                        hidden[name] = np.empty(offsets[-1], values.dtype)
                    hidden[name][test.rows : test.rows + hits.height] = values
                test.write(hits.drop(*TRUTH_COLUMNS, WEIGHT, "Usage", strict=False))
                self._draft.progress.update("Writing test hits", test.rows, int(offsets[-1]))

        usage = checked_usage(hidden["usage"]) if "usage" in hidden else np.repeat(self._draw_usage(), np.diff(offsets))
        events = self._test.numbers[order] if self._keep_ids else np.arange(len(order))
        true_hits = TrueHits(events, offsets, hidden["particles"], hidden["energy"], usage)
        truth = ClusteringTruth(IdIndex.build(hidden["ids"], "uniqueID"), true_hits)
        return describe(test, f"The hits of {counted(len(order), 'event')} to cluster"), truth

    def _draw_usage(self) -> NDArray[np.uint8]:
        count = len(self._test)
        public = public_count(count, self._sources.public_fraction)
        return np.where(self._rng.permutation(count) < public, PUBLIC, PRIVATE).astype(np.uint8)

    def _write_sample_submission(self, index: IdIndex) -> PublicFile:
        sample = pl.LazyFrame({index.name: index.ids}).with_columns(clusterID=0)
        sample.sink_csv(self._draft.public / SUBMISSION_FILE)
        columns = (Column("uniqueID", "A test hit's id"), Column("clusterID", "Your label for it: an integer or text"))
        return PublicFile(SUBMISSION_FILE, "A valid submission, with one cluster per event", len(index), columns)


def _hidden_columns(hits: pl.DataFrame) -> dict[str, NDArray[Any]]:
    offsets = np.append(0, np.cumsum(event_sizes(hits)[1]))
    columns = {
        "ids": hits["uniqueID"].to_numpy(),
        "particles": number_within_events(hits["clusterID"].to_numpy(), offsets),
        "energy": hits[WEIGHT if WEIGHT in hits.columns else "E"].to_numpy(),
    }
    return columns | ({"usage": hits["Usage"].to_numpy()} if "Usage" in hits.columns else {})
