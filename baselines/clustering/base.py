"""What every clustering baseline shares: reading hits, and spreading events over all cores.

To write your own, subclass `ClusteringBaseline` and give it `cluster`, and `learn` if it has anything to learn.
"""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from caloarena.baselines.base import Baseline
from caloarena.baselines.clustering.event import Event, Labels, split_events
from caloarena.baselines.clustering.reading import Columns, count_rows, file_columns, frame_columns
from caloarena.baselines.parallel import map_in_processes, map_in_threads
from caloarena.data.library.showers import ShowerLibrary, are_libraries
from caloarena.data.overlay import overlay_batches
from caloarena.data.preparer import Progress
from caloarena.scorer.errors import InputError
from caloarena.scorer.jit import core_count


@dataclass(kw_only=True, eq=False)
class ClusteringBaseline(Baseline):
    """Labels one event at a time. It learns from `train_events` events at most, which bounds its memory."""

    train_events: int = 2000

    events_per_task: ClassVar[int] = 32
    releases_gil: ClassVar[bool] = False  # if so, threads share the work, and otherwise processes

    def __post_init__(self) -> None:
        self.require_positive("train_events")

    @abstractmethod
    def cluster(self, event: Event) -> Labels:
        """Return a label for each hit."""

    def learn(self, events: Sequence[Event]) -> None:
        """Fill `weights` from labelled events."""
        self.progress.note("This baseline learns nothing: its model holds only its settings.")

    def learn_from_showers(self, library: ShowerLibrary) -> None:
        batches = overlay_batches(library, self.train_events, np.random.default_rng(self.seed))
        self._learn_from(frame_columns(hits, labelled=True) for hits in batches)

    def fit(self, train: pd.DataFrame) -> Self:
        self._learn_from([frame_columns(train, labelled=True)])
        return self

    def fit_files(self, paths: Sequence[Path]) -> Self:
        """Learn from labelled hits, or from shower libraries, whose reserved showers are left out."""
        if are_libraries(paths):
            self.learn_from_showers(ShowerLibrary.read(*paths).trainable())
        else:
            self._learn_from(chain.from_iterable(file_columns(path, labelled=True) for path in paths))
        return self

    def predict(self, test: pd.DataFrame) -> pd.DataFrame:
        """Return `uniqueID` and `clusterID`, row by row. Without `uniqueID`, rows are numbered from 0."""
        (submission,) = self._submissions([frame_columns(test, labelled=False)], len(test))
        return submission.set_axis(test.index)

    def predict_file(self, path: Path) -> Iterator[pd.DataFrame]:
        return self._submissions(file_columns(path, labelled=False), count_rows(path))

    def evaluate_file(self, path: Path) -> dict[str, Any]:
        from caloarena.baselines.clustering.evaluation import evaluate

        return evaluate(self._label(file_columns(path, labelled=True), count_rows(path)))

    def cluster_all(self, events: Iterable[Event]) -> Iterator[Labels]:
        """Yield each event's labels in order, reading only a little ahead."""
        remaining = iter(events)
        tasks = iter(lambda: list(islice(remaining, self.events_per_task)), [])
        # An event is too small for a library's own threads to help.
        with threadpool_limits(1):
            if self.releases_gil and self.workers() > 1:
                results = map_in_threads(self.cluster_several, tasks, self.workers())
            else:
                silent = copy(self)  # with whatever `learn` has put on it
                silent.progress = Progress()
                results = map_in_processes(silent.cluster_several, tasks, self.workers())
            yield from chain.from_iterable(results)

    def cluster_several(self, events: Sequence[Event]) -> list[Labels]:
        return [self.cluster(event) for event in events]

    def workers(self) -> int:
        return core_count()

    def _learn_from(self, batches: Iterable[Columns]) -> None:
        events = chain.from_iterable(split_events(hits)[0] for hits in batches)
        chosen = list(islice(events, self.train_events))
        if not chosen:
            raise InputError("There are no events to learn from.")
        if next(events, None) is not None:
            self.progress.note(f"Using the first {len(chosen):,} events. For more, add --set train_events=N.")
        self.learn(chosen)

    def _submissions(self, batches: Iterable[Columns], total_rows: int) -> Iterator[pd.DataFrame]:
        done = 0
        for hits, clusters in self._label(batches, total_rows):
            ids = hits["uniqueID"] if "uniqueID" in hits else np.arange(done, done + len(clusters))
            yield pd.DataFrame({"uniqueID": ids, "clusterID": clusters})
            done += len(clusters)

    def _label(self, batches: Iterable[Columns], total_rows: int) -> Iterator[tuple[Columns, Labels]]:
        """Yield each batch with the labels of its rows. Any truth in it is kept from the algorithm."""
        # The workers read ahead of the labels that they return, so batches wait here.
        waiting: deque[tuple[Columns, NDArray[np.intp]]] = deque()

        def events() -> Iterator[Event]:
            for hits in batches:
                batch, rows = split_events({name: hits[name] for name in hits.keys() - {"clusterID"}})
                if batch:
                    waiting.append((hits, rows))
                    yield from batch

        labelled, held, done = [], 0, 0
        for labels in self.cluster_all(events()):
            labelled.append(labels)
            held += len(labels)
            self.progress.update("Clustering hits", done + held, total_rows)
            if held == len(waiting[0][1]):
                hits, rows = waiting.popleft()
                clusters = np.empty(held, np.int32)
                clusters[rows] = np.concatenate(labelled)
                yield hits, clusters
                labelled, held, done = [], 0, done + held
        if held or waiting:
            raise ValueError(f"{type(self).__name__}.cluster must return one label for each hit.")
        if not done:
            raise InputError("There are no hits to cluster.")
