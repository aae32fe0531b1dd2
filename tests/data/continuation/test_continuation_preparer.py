import json

import numpy as np
import pandas as pd
import pytest

from caloarena.data.continuation import sampling, writer
from caloarena.data.library.showers import ShowerLibrary
from caloarena.data.preparer import Progress, Sources, get_preparer, prepare, prepare_demo
from caloarena.scorer.errors import InputError, SubmissionError
from caloarena.scorer.scoring import score
from tests.support.continuation import toy_bundle, toy_events, true_scores


class Notes(Progress):
    text = ""

    def note(self, message):
        self.text += message


def saved(folder, name, table):
    table.to_parquet(folder / f"{name}.parquet")
    return [folder / f"{name}.parquet"]


def read(bundle, name):
    return pd.read_parquet(bundle.public / f"{name}.parquet")


def energies(hits):
    return [tuple(np.sort(event.E)) for _, event in hits.groupby("event")]


def test_public_files_depend_on_neither_labels_nor_row_order(tmp_path):
    table = toy_events(10).assign(Efrac=0.9)
    other = table.sample(frac=1, random_state=0).assign(clusterID=np.arange(len(table)) % 3)
    bundles = []
    for name, hits in (("a", table), ("b", other)):
        hits = hits.assign(uniqueID=np.arange(len(hits)), hit_number=np.arange(len(hits)))
        bundles.append(prepare("continuation", Sources(test=saved(tmp_path, name, hits)), tmp_path / name, seed=5))
    first, second = ({path.name: path.read_bytes() for path in bundle.public.iterdir()} for bundle in bundles)
    assert first == second
    assert bundles[0].manifest == bundles[1].manifest
    assert set(first) == {"test.parquet", "pairs.parquet", "sample_submission.csv"}
    assert not {"clusterID", "Efrac"} & set(read(bundles[0], "test"))
    assert list(read(bundles[0], "pairs")) == ["pairID", "anchor", "candidate"]


def test_the_size_of_the_batches_changes_nothing(tmp_path, monkeypatch):
    table = toy_events(9).assign(posz=lambda hits: 400 - 7.0 * hits.iz)  # so the file's order is not that of the pairs
    table = table[(table.event != 3) | (table.iz == 0)]  # an event without pairs
    sources = Sources(test=saved(tmp_path, "hits", table))
    whole = prepare("continuation", sources, tmp_path / "whole", seed=2)
    monkeypatch.setattr(sampling, "_HITS_AT_ONCE", 1)
    parts = prepare("continuation", sources, tmp_path / "parts", seed=2)
    for path in (*whole.private.iterdir(), whole.public / "sample_submission.csv"):
        assert path.read_bytes() == (parts.root / path.relative_to(whole.root)).read_bytes(), path.name
    for name in ("test", "pairs"):
        pd.testing.assert_frame_equal(read(whole, name), read(parts, name))


def test_the_secret_seed_shuffles_events_roles_and_triplets(tmp_path):
    sources = Sources(test=saved(tmp_path, "hits", toy_events(25)))
    first, second = (prepare("continuation", sources, tmp_path / name) for name in "ab")
    assert energies(read(first, "test")) != energies(read(second, "test"))
    assert first.truth().roles.tolist() != second.truth().roles.tolist()
    seed = (first.private / "seed.txt").read_text().strip()
    assert first.truth().rules.seed == int(seed)
    assert seed not in (first.root / "competition.toml").read_text()


@pytest.mark.parametrize(
    ("events", "settings", "tested"),
    [(420, {}, 200), (30, {}, 15), (30, {"test_fraction": 0.2}, 6), (30, {"options": {"test_events": 5}}, 5)],
)
def test_each_event_goes_one_way_even_when_given_twice(tmp_path, events, settings, tested):
    table = toy_events(events, hits_per_particle=10, layers=2)
    files = saved(tmp_path, "hits", table) + saved(tmp_path, "again", table.assign(event=table.event + 1000))
    bundle = prepare("continuation", Sources(labelled=files, **settings), tmp_path / "bundle", seed=0)
    train, test = energies(read(bundle, "train")), energies(read(bundle, "test"))
    assert len(test) == len(set(test)) == tested
    assert set(train) == set(energies(table)) - set(test)
    assert get_preparer("continuation").training_event(bundle, 1).group[0] == "Particle 1"


def test_overlapping_training_and_test_files_are_refused(tmp_path):
    table = toy_events(6)
    sources = Sources(
        train=saved(tmp_path, "a", table[table.event < 3]), test=saved(tmp_path, "b", table[table.event > 1])
    )
    with pytest.raises(InputError, match="overlap"):
        prepare("continuation", sources, tmp_path / "bundle")
    assert not (tmp_path / "bundle").exists()


def test_label_zero_is_a_particle_unless_it_is_named_as_background(tmp_path):
    table = toy_events(4)
    words = table.assign(clusterID=table.clusterID.map({0: "noise", 1: "a", 2: "b", 3: "c"}))
    foreground = (table.clusterID != 0).sum()
    for name, hits, label, kept in (
        ("a", table, None, len(table)),
        ("b", table, "0", foreground),
        ("c", words, "noise", foreground),
    ):
        sources = Sources(test=saved(tmp_path, name, hits), options={"background": label})
        assert len(read(prepare("continuation", sources, tmp_path / name), "test")) == kept


def test_pairs_keep_to_the_layer_gap_the_system_and_the_side(tmp_path):
    table = toy_events(4, hits_per_particle=100)
    table = table.assign(system=table.index % 2, side=np.sign(table.posx - 60).astype(int), posz=400 - table.iz * 7.0)
    bundle, hits = toy_bundle(tmp_path, table, layer_gap=2, distance_ratio=1.1)
    pairs, hits = read(bundle, "pairs"), hits.set_index("uniqueID", drop=False)
    columns = ["event", "system", "side", "iz"]
    steps = hits.loc[pairs.candidate, columns].to_numpy() - hits.loc[pairs.anchor, columns].to_numpy()
    assert np.unique(steps, axis=0).tolist() == [[0, 0, 0, 2]]
    assert bundle.manifest.options == {"layer_gap": 2, "distance_ratio": 1.1}
    assert score(true_scores(bundle, hits), bundle)["private"]["score"] == 1
    one_hot = pd.get_dummies(hits.clusterID, dtype=float).add_prefix("e").join(hits.uniqueID)
    assert score(one_hot, bundle)["private"]["score"] == 1


def test_one_event_makes_a_bundle_for_pair_scores(tmp_path):
    notes = Notes()
    bundle = prepare(
        "continuation", Sources(labelled=saved(tmp_path, "hits", toy_events(1))), tmp_path / "b", progress=notes
    )
    coverage = json.loads((bundle.private / "coverage.json").read_text())
    assert f"distance_matched_triplets {coverage['distance_matched_triplets']}" in notes.text
    assert list(score(bundle.public / "sample_submission.csv", bundle)) == ["public"]
    with pytest.raises(SubmissionError, match="too small to fit a ranker"):
        score(read(bundle, "test").assign(e0=1.0), bundle)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer_gap": 9}, "No public test hit has a distance-matched triplet"),
        ({"test_events": 0}, "1 or more"),
        ({"distance_ratio": 0.5}, "ratio"),
        ({"test_events": 9}, "limit of 1,000 hits"),
    ],
)
def test_unusable_settings_are_refused(tmp_path, monkeypatch, options, message):
    monkeypatch.setattr(writer, "MOST_TEST_HITS", 1000)
    sources = Sources(test=saved(tmp_path, "hits", toy_events(9)), options={"test_events": 4} | options)
    with pytest.raises(InputError, match=message):
        prepare("continuation", sources, tmp_path / "bundle")


def test_the_demo_tests_on_its_own_reserved_showers(tmp_path):
    bundle = prepare_demo("continuation", tmp_path / "demo", seed=0)
    assert bundle.truth().report(bundle.public / "sample_submission.csv", "public")

    # A cell's time is one shower's first deposit, so the times name the showers.
    library = ShowerLibrary.shipped()
    own = library.where(library.numbers % 14 == 7).cells["T"]
    assert np.isin(read(bundle, "test")["T"], own).all()
    assert np.isin(read(bundle, "train")["T"], library.trainable().cells["T"]).all()
