import os
import threading
from dataclasses import dataclass
from itertools import count, cycle, islice

import numpy as np
import pandas as pd
import pytest

from caloarena.baselines import parallel
from caloarena.baselines.clustering.base import ClusteringBaseline
from caloarena.baselines.clustering.event import split_events
from caloarena.baselines.clustering.reading import frame_columns
from caloarena.baselines.parallel import map_in_processes, map_in_threads
from caloarena.baselines.registry import get_entry
from caloarena.data.library.showers import ShowerLibrary
from caloarena.scorer.errors import InputError
from tests.support.clustering import labelled_hits
from tests.support.showers import shower_table


@dataclass(kw_only=True, eq=False)
class ByLayer(ClusteringBaseline):
    def cluster(self, event):
        assert not len(event.truth)
        return event.layer

    def learn(self, events):
        self.report = {"events": len(events)}


def test_interleaved_rows_keep_their_ids_and_index():
    hits = labelled_hits(20).to_pandas().sample(frac=1, random_state=0)
    expected = hits[["uniqueID"]].assign(clusterID=hits["iz"])
    pd.testing.assert_frame_equal(ByLayer().predict(hits), expected, check_dtype=False)


def test_worker_processes_give_the_labels_of_one_process(monkeypatch):
    monkeypatch.setattr(parallel, "_SECONDS_ALONE", 0)
    events, _ = split_events(frame_columns(labelled_hits(7).to_pandas(), labelled=False))
    baseline = get_entry("kmeans").create(k=3)
    results = map_in_processes(lambda event: (os.getpid(), baseline.cluster(event)), cycle(events), 2)
    from_helper = 0
    for (process, labels), alone in zip(results, cycle(map(baseline.cluster, events))):
        np.testing.assert_array_equal(labels, alone)
        from_helper += process != os.getpid()
        if from_helper == 20:
            break


def test_a_baseline_keeps_what_it_has_put_on_itself_even_if_that_cannot_be_pickled(monkeypatch):
    class Shifted(ByLayer):
        def learn(self, events):
            self.shift, self.lock = 5, threading.Lock()

        def cluster(self, event):
            return event.layer + self.shift

    monkeypatch.setattr(parallel, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(Shifted, "workers", lambda self: 2)
    hits = labelled_hits(300).to_pandas()
    np.testing.assert_array_equal(Shifted().fit(hits).predict(hits)["clusterID"], hits["iz"] + 5)


def test_work_that_ends_just_as_helpers_start_ends_quietly(monkeypatch):
    monkeypatch.setattr(parallel, "_SECONDS_ALONE", 0)
    for _ in range(10):  # an error in one of loky's threads would come as a warning
        assert list(map_in_processes(abs, [-1], 2)) == [1]


def test_work_is_read_only_a_little_ahead():
    items = count()
    assert list(islice(map_in_threads(lambda item: -item, items, 2), 3)) == [0, -1, -2]
    assert next(items) < 10


def test_a_large_file_is_labelled_in_pieces(unseen_hits, tmp_path, monkeypatch):
    monkeypatch.setattr(ByLayer, "releases_gil", True)
    hits = pd.concat(unseen_hits.assign(event=unseen_hits["event"] + 12 * copy) for copy in range(40))
    hits = hits.assign(uniqueID=np.arange(len(hits))[::-1])
    hits.to_parquet(tmp_path / "test.parquet", row_group_size=100_000, index=False)
    pieces = list(ByLayer().predict_file(tmp_path / "test.parquet"))
    assert len(pieces) > 1
    np.testing.assert_array_equal(pd.concat(pieces), hits[["uniqueID", "iz"]])


def test_training_stops_reading_at_its_limit(tmp_path):
    labelled_hits(20).write_csv(tmp_path / "train.csv")
    assert ByLayer(train_events=25).fit_files([tmp_path / "train.csv"] * 3).report == {"events": 25}


def test_reserved_showers_are_never_trained_on(tmp_path, monkeypatch):
    shower_table(30).to_parquet(tmp_path / "library.parquet")
    seen = []
    monkeypatch.setattr(ByLayer, "learn_from_showers", lambda self, library: seen.extend(library.numbers))
    ByLayer().fit_files([tmp_path / "library.parquet"])
    assert seen == [number for number in ShowerLibrary.read(tmp_path / "library.parquet").numbers if number % 7]


def test_bad_frames_are_refused_by_name():
    hits = labelled_hits(2).to_pandas()
    with pytest.raises(InputError, match="posx"):
        ByLayer().predict(hits.drop(columns="posx"))
    with pytest.raises(InputError, match="E"):
        ByLayer().predict(hits.assign(E=np.inf))
    with pytest.raises(InputError, match="clusterID"):
        ByLayer().fit(hits.drop(columns="clusterID"))
    with pytest.raises(InputError, match=r"no (rows|hits)"):
        ByLayer().predict(hits.head(0))
