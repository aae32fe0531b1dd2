import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from caloarena.data import event_store, events
from caloarena.data.library import sources as library_sources
from caloarena.data.preparer import Progress, Sources, get_preparer, prepare, prepare_demo
from caloarena.scorer.errors import InputError
from caloarena.scorer.scoring import score
from tests.support.clustering import grid_submission, labelled_hits, with_usage

HITS = labelled_hits(40)
TEST, SOLUTION = HITS.drop("clusterID"), with_usage(HITS).select("uniqueID", "clusterID", "E", "Usage")


class Notes(Progress):
    def __init__(self):
        self.text = ""

    def note(self, message):
        self.text += message


@pytest.fixture
def make(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(events, "BATCH_ROWS", 500)
    monkeypatch.setattr(event_store, "BATCH_ROWS", 500)

    def make(*, seed=1, progress=None, **given):
        folder = tmp_path_factory.mktemp("prepare")
        for role in given.keys() & {"labelled", "train", "test", "solution"}:
            paths = [folder / f"{role}{number}.csv" for number in range(len(given[role]))]
            for frame, path in zip(given[role], paths, strict=True):
                frame.write_csv(path)
            given[role] = paths
        return prepare("clustering", Sources(**given), folder / "bundle", seed=seed, progress=progress)

    return make


def public(bundle, name):
    return pl.read_parquet(bundle.public / f"{name}.parquet")


def perfect(bundle):
    return public(bundle, "test").join(HITS.select("E", "clusterID"), on="E", maintain_order="left")


def test_labelled_parts_are_split_by_event_and_nothing_is_lost(make):
    parts = [part.with_columns(pl.col("event") % 10) for _, part in HITS.group_by(pl.col("event") // 10)]
    bundle = make(labelled=parts, test_fraction=0.25, public_fraction=0.3)
    train, test = public(bundle, "train"), public(bundle, "test")
    both = pl.concat([train, perfect(bundle)], how="diagonal")
    assert (train["event"].n_unique(), test["event"].n_unique(), both["uniqueID"].n_unique()) == (30, 10, HITS.height)
    matched = both.join(HITS, on=["E", "posx", "clusterID"])
    assert (matched.height, matched.n_unique(["event", "event_right"])) == (HITS.height, 40)
    scores = score(perfect(bundle), bundle)
    assert [(split["score"], split["events"]) for split in scores.values()] == [(1, 3), (1, 7)]
    assert score(bundle.public / "sample_submission.csv", bundle)["public"]["score"] == 0
    assert {file.name for file in bundle.manifest.files} == {path.name for path in bundle.public.iterdir()}


def test_the_public_test_files_depend_on_neither_labels_nor_row_order_nor_ids(make):
    extras = {"Efrac": pl.col("E") / 9, "hit_number": pl.int_range(pl.len()), "secret": pl.col("clusterID")}
    other = HITS.sort("event", "E").with_columns(pl.col("clusterID", "uniqueID").shuffle(0), **extras)
    first, second = make(test=[HITS]), make(test=[other])
    for name in ("test.parquet", "sample_submission.csv"):
        assert (first.public / name).read_bytes() == (second.public / name).read_bytes()
    test = public(first, "test")
    assert test["uniqueID"].to_list() == list(range(HITS.height))
    assert_frame_equal(test, test.sort("event", "posz", "posx", "posy"))
    assert test.select((pl.col("hit_number") == pl.int_range(pl.len()).over("event")).all()).item()


def test_hits_in_one_place_are_not_left_in_input_order(make):
    stacked = HITS.with_columns(posx=0, posy=0, posz=0)
    assert len(perfect(make(test=[stacked]))["clusterID"].rle()) > 5 * HITS["clusterID"].n_unique()


def test_events_are_shuffled_by_a_secret_seed(make):
    first, second = make(test=[HITS], seed=None), make(test=[HITS], seed=None)
    assert not public(first, "test").equals(public(second, "test"))
    seed = (first.private / "seed.txt").read_text().strip()
    assert seed not in (first.root / "competition.toml").read_text()
    assert public(make(test=[HITS], seed=int(seed)), "test").equals(public(first, "test"))


def test_the_split_is_secret_even_with_one_event_to_a_file(make, monkeypatch):
    monkeypatch.setattr(events, "BATCH_ROWS", 10**5)
    first, second = (make(labelled=HITS.partition_by("event"), seed=seed) for seed in (1, 2))
    assert set(public(first, "test")["E"]) != set(public(second, "test")["E"])


def test_a_handful_of_events_fills_both_leaderboards(make):
    notes = Notes()
    bundle = make(labelled=[HITS.filter(pl.col("event") < 4)], progress=notes)
    assert list(score(perfect(bundle), bundle)) == ["public", "private"]
    assert "rests on 1 event," in notes.text


def test_events_that_may_be_scattered_over_files_get_a_note(make):
    notes = Notes()
    make(labelled=HITS.partition_by("iz"), progress=notes)
    assert "stand in several files" in notes.text


def test_a_test_event_is_never_in_the_training_data(make):
    for given in ({"labelled": [HITS, HITS.reverse()]}, {"train": [HITS], "test": [HITS.filter(pl.col("event") < 9)]}):
        notes = Notes()
        bundle = make(progress=notes, **given)
        assert public(bundle, "train").join(public(bundle, "test"), on="E").is_empty()
        assert "40 events with the same hits" in notes.text or "Left out 9 training events" in notes.text


def test_kaggle_files_keep_their_ids_and_usage(make):
    train = labelled_hits(5, seed=1, first_event=100)
    bundle = make(train=[train], test=[TEST], solution=list(SOLUTION.reverse().iter_slices(1000)))
    assert_frame_equal(public(bundle, "test").select(TEST.columns), TEST.sort("event", "posz", "posx", "posy"))
    assert_frame_equal(public(bundle, "train").select(train.columns), train, check_row_order=False)
    expected = score(grid_submission(HITS), with_usage(HITS), task="clustering")
    for split, figures in score(grid_submission(HITS), bundle).items():
        assert figures == pytest.approx(expected[split])
    assert np.array_equal(bundle.truth().index.ids, public(bundle, "test")["uniqueID"])


def test_the_solutions_energy_is_the_weight(make):
    bundle = make(test=[TEST], solution=[SOLUTION.with_columns(E=1)])
    expected = score(grid_submission(HITS), with_usage(HITS).with_columns(E=1), task="clustering")
    assert score(grid_submission(HITS), bundle)["public"] == pytest.approx(expected["public"])
    assert public(bundle, "test")["E"].n_unique() > 1


def with_ids(hits, ids):
    hits = hits.with_columns(uniqueID=ids)
    return {"test": [hits.drop("clusterID")], "solution": [hits.select("uniqueID", "clusterID", "E")]}


@pytest.mark.parametrize(
    "ids",
    [
        pl.int_range(pl.len()),
        -pl.int_range(pl.len()),
        pl.col("clusterID").rank("dense") * 1000 + pl.int_range(pl.len()).over("clusterID"),
    ],
)
def test_kept_ids_that_follow_the_truth_are_refused(make, ids):
    with pytest.raises(InputError, match="follow the truth"):
        make(**with_ids(HITS, ids))


def test_ids_that_follow_the_truth_are_refused_where_particles_lie_far_apart_too(make):
    apart = HITS.with_columns(pl.col("posx") + 1000 * pl.col("clusterID").rank("dense").over("event"))
    with pytest.raises(InputError, match="follow the truth"):
        make(**with_ids(apart, pl.int_range(pl.len())))
    assert make(**with_ids(apart.sort("event", "posx"), pl.int_range(pl.len())))


@pytest.mark.parametrize("order", [("posx",), ("iz", "posy"), ("E",)])
def test_kept_ids_that_follow_the_physics_pass(make, order):
    bundle = make(**with_ids(HITS.sort("event", *order), pl.int_range(pl.len())))
    assert public(bundle, "test").height == HITS.height


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"test": [TEST], "solution": [SOLUTION.slice(1)]}, "solution lacks test hits"),
        ({"test": [TEST.slice(2)], "solution": [SOLUTION]}, "lack 2 hits of the solution"),
        ({"test": [TEST, TEST], "solution": [SOLUTION]}, "must be unique"),
        ({"test": [TEST.drop("uniqueID")], "solution": [SOLUTION]}, "need the column uniqueID"),
        ({"test": [TEST]}, "no column clusterID"),
        ({"test": [HITS.with_columns(-pl.col("E"))]}, "cannot be negative"),
        ({"train": [HITS.head(1).with_columns(E=-0.5)], "test": [HITS]}, r"negative E in 1 row: .* \('-0.5'\)"),
    ],
)
def test_files_that_do_not_fit(make, given, message):
    with pytest.raises(InputError, match=message):
        make(**given)


@pytest.mark.parametrize("role", ["labelled", "test"])
def test_a_single_event_is_public(make, role):
    bundle = make(**{role: [HITS.filter(event=0).drop("uniqueID")]})
    assert list(score(perfect(bundle), bundle)) == ["public"]
    assert get_preparer("clustering").training_event(bundle, 0) is None


def test_the_demo_tests_on_reserved_showers_only(tmp_path, monkeypatch):
    showers = []
    overlay = library_sources.overlay_batches

    def spy(library, *args, **kwargs):
        showers.append(library.numbers)
        return overlay(library, *args, **kwargs)

    monkeypatch.setattr(library_sources, "overlay_batches", spy)
    bundle = prepare_demo("clustering", tmp_path / "demo")
    assert (showers[0] % 7 != 0).all()
    assert (showers[-1] % 14 == 0).all()
    scores = score(grid_submission(public(bundle, "test")), bundle)
    assert scores["public"]["events"] == scores["private"]["events"] == 100
    assert 0.7 < scores["public"]["score"] < 0.85

    sample = public(bundle, "train_sample")
    display = get_preparer("clustering").training_event(bundle, sample["event"].n_unique())
    first = sample.filter(event=sample["event"][0])
    assert (len(display.x), len(set(display.group))) == (first.height, first["clusterID"].n_unique())
