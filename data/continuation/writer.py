"""Write a continuation bundle from streams of events."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caloarena.data.continuation.reading import read_foreground
from caloarena.data.continuation.sampling import EventSample
from caloarena.data.events import EventSplitter, fingerprints
from caloarena.data.hit_files import TEST_FILE, describe, write_training_files
from caloarena.data.hit_order import issue_ids, sort_by_position
from caloarena.data.hits import TRUTH_COLUMNS
from caloarena.data.leaderboards import public_count, review_leaderboards
from caloarena.data.parquet_writer import ParquetWriter
from caloarena.data.preparer import Draft, Sources
from caloarena.scorer.ahead import map_ahead
from caloarena.scorer.bundle import Column, PublicFile
from caloarena.scorer.continuation.answers import Answers, make_answers
from caloarena.scorer.continuation.frames import public_pairs
from caloarena.scorer.continuation.hits import Floats, Hits
from caloarena.scorer.continuation.metrics import distance_metrics
from caloarena.scorer.continuation.rules import PAIRS_FILE, Rules
from caloarena.scorer.continuation.storage import TruthWriter
from caloarena.scorer.continuation.truth import ContinuationTruth, Role
from caloarena.scorer.errors import InputError
from caloarena.scorer.tables.columns import counted

SUBMISSION_FILE = "sample_submission.csv"
# At about 20 pairs a hit, the scores of more hits than this would pass the limit on uploads.
MOST_TEST_HITS = 8_000_000
# The share of the test events that each hidden role takes, and the most events that it needs.
_RANKER_ROLES = {Role.FIT: (0.16, 32), Role.VALIDATION: (0.04, 8)}
# Neighbouring pairs differ by little, so storing the differences makes their file a fifth of the size.
_PAIR_ENCODING = {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED", "write_statistics": ["anchor"]}

_PAIR_ID = Column("pairID", "The pair's id")
_ANCHOR = Column("anchor", "A test hit's uniqueID")
_CANDIDATE = Column("candidate", "The uniqueID of a hit that may continue it")
_SCORE = Column("score", "Higher where the two hits are more likely to be of one particle")


class BundleWriter:
    """Training events stream straight through. Test events wait in a scratch file, and are then paired in batches."""

    def __init__(self, sources: Sources, draft: Draft) -> None:
        self._sources, self._draft, self._note = sources, draft, draft.progress.note
        self._rules = Rules(sources.options["layer_gap"], sources.options["distance_ratio"], draft.seed)
        self._rng = np.random.default_rng(draft.seed)
        size = math.inf if sources.test_fraction else sources.options["test_events"]
        self._test = EventSample(size, self._rng, draft.scratch / "test_events")

    def write(self) -> list[PublicFile]:
        train = self._split() if self._sources.labelled else self._read_apart()
        files = write_training_files(train, self._draft.public, self._rng)
        if not files:
            self._note("The bundle has no training events.")
        if self._test.copies:
            self._note(f"Left out {counted(self._test.copies, 'event')} with the same hits as a test event.")
        return [*files, *self._write_test()]

    def _read(self, paths: Sequence[Path], stage: str) -> Iterator[pl.DataFrame]:
        return read_foreground(paths, self._sources.options, self._draft.progress, stage)

    def _split(self) -> Iterator[pl.DataFrame]:
        """Yield the training events of the labelled files."""
        batches = self._read(self._sources.labelled, "Reading labelled files")
        if self._sources.test_fraction:
            splitter = EventSplitter(self._sources.test_fraction, self._rng)
            for train, test in map(splitter.split, batches):
                self._offer(test)
                yield train
            return
        for hits in batches:
            yield self._offer(hits)
        if len(self._test) > (half := max(1, self._test.events // 2)):
            self._note(f"With only {self._test.events} events, the test set takes half of them.")
            self._test.shrink(half)
        yield from self._test.displaced()

    def _read_apart(self) -> Iterator[pl.DataFrame]:
        """Sample the test files, and yield the events of the training files that are not in the sample."""
        for hits in self._read(self._sources.test, "Reading test files"):
            self._offer(hits)
        if self._test.events > len(self._test):
            self._note(f"Took {len(self._test):,} of the {self._test.events:,} test events. See --test-events.")
        for hits in self._read(self._sources.train, "Reading training files") if self._sources.train else ():
            if not self._test.fingerprints.isdisjoint(fingerprints(hits)):
                raise InputError(
                    "The training and test files overlap: some events have the same hits in both. "
                    "Give each event once, or give the files without --train and --test to have them split."
                )
            yield hits

    def _offer(self, hits: pl.DataFrame) -> pl.DataFrame:
        """Return the events that the test sample does not keep."""
        rest = self._test.offer(hits) if hits.height else hits
        if self._test.hits > MOST_TEST_HITS:
            option = "--test-fraction" if self._sources.test_fraction else "--test-events"
            raise InputError(f"The test set would pass the limit of {MOST_TEST_HITS:,} hits. Lower {option}.")
        return rest

    def _write_test(self) -> list[PublicFile]:
        public, truth = self._draft.public, TruthWriter(self._draft.private)
        with (
            ParquetWriter(public / TEST_FILE) as test,
            ParquetWriter(public / PAIRS_FILE, **_PAIR_ENCODING) as listed,
            (public / SUBMISSION_FILE).open("wb") as sample,
        ):
            tables = issue_ids(sort_by_position(self._test.shuffled(), self._rng))
            for table, hits, answers, by_distance in map_ahead(self._answer, tables, ahead=2):
                test.write(table.drop(*TRUTH_COLUMNS, strict=False))
                pairs = public_pairs(answers.pairs, hits.rows + truth.hits, first_id=truth.pairs)
                listed.write(pairs)
                pairs.select("pairID", score=pl.lit(0)).write_csv(sample, include_header=not truth.hits)
                truth.add(hits, answers, by_distance)
                self._draft.progress.update("Pairing test hits", truth.hits, self._test.hits)
        truth.finish(self._draw_roles(), self._rules)
        self._check_coverage(ContinuationTruth.load(self._draft.private))
        return [
            describe(test, f"The hits of {counted(len(self._test), 'event')}"),
            PublicFile(
                PAIRS_FILE, "The pairs to score, chosen by geometry alone", truth.pairs, (_PAIR_ID, _ANCHOR, _CANDIDATE)
            ),
            PublicFile(SUBMISSION_FILE, "A valid submission, which scores 0.5", truth.pairs, (_PAIR_ID, _SCORE)),
        ]

    def _answer(self, table: pl.DataFrame) -> tuple[pl.DataFrame, Hits, Answers, Floats]:
        hits = Hits.from_table(table)
        answers = make_answers(hits, self._rules)
        return table, hits, answers, distance_metrics(hits, answers)

    def _draw_roles(self) -> NDArray[np.uint8]:
        events = len(self._test)
        counts = {role: min(max(1, round(share * events)), most) for role, (share, most) in _RANKER_ROLES.items()}
        if events < len(Role):
            self._note(f"Embeddings cannot be scored with fewer than {len(Role)} test events. Pair scores can.")
            counts = {}
        scored = events - sum(counts.values())
        counts[Role.PUBLIC] = public_count(scored, self._sources.public_fraction)
        counts[Role.PRIVATE] = scored - counts[Role.PUBLIC]
        return self._rng.permutation(np.repeat(list(counts), list(counts.values()))).astype(np.uint8)

    def _check_coverage(self, truth: ContinuationTruth) -> None:
        coverage = truth.answers.coverage()
        counts = ", ".join(f"{step} {count}" for step, count in coverage.items())
        has_triplet = np.diff(truth.answers.triplet_offsets) > 0
        public, private = (int(has_triplet[truth.events(role)].sum()) for role in (Role.PUBLIC, Role.PRIVATE))
        if not public:
            raise InputError(
                f"No public test hit has a distance-matched triplet, so nothing could be scored ({counts}). "
                "Check that iz numbers the layers, or change --layer-gap, --distance-ratio or --test-events."
            )
        self._note(f"Coverage of the test hits: {counts}.")
        review_leaderboards(public, private, self._draft.progress)
        (self._draft.private / "coverage.json").write_text(json.dumps(coverage, indent=2))
