from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caloarena.data.library.showers import SHIPPED_LIBRARY, ShowerLibrary
from caloarena.data.library.sources import demo_sources, overlay_libraries
from caloarena.data.overlay import Particles, deposit, overlay, overlay_batches
from caloarena.data.preparer import Draft, Progress, Sources
from caloarena.scorer.errors import InputError
from tests.support.showers import shower_table


@pytest.fixture(scope="module")
def shipped():
    return ShowerLibrary.shipped()


@pytest.fixture
def draft(tmp_path):
    return Draft(tmp_path, tmp_path, tmp_path, 2**100, Progress())


def tagged_library(path, numbers):
    """Write showers of one cell each, whose time gives away their number."""
    numbers = np.array(numbers)
    cells = {"shower": numbers, "ix": numbers % 50, "iy": numbers // 50, "iz": 0, "E": 1.0, "T": numbers * 1.0}
    pd.DataFrame(cells).to_parquet(path)
    return path


def showers_in(paths):
    return set(pd.read_parquet(paths[0])["T"].astype(int))


def test_shipped_library_is_small_and_has_every_reserved_shower(shipped):
    assert SHIPPED_LIBRARY.stat().st_size <= 8_000_000
    assert shipped.reserved.sum() == 3000
    assert (shipped.trainable().numbers % 7 != 0).all()


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 2**32))
def test_deposit_equals_a_plain_group_by(shipped, seed):
    rng = np.random.default_rng(seed)
    particles = Particles.draw(shipped, 3, rng)
    count = len(particles.shower)
    particles = replace(particles, shift=rng.integers(-9, 9, (count, 2)), gain=rng.uniform(1, 2, count).astype("f4"))
    parts = []
    for index, (shower, symmetry) in enumerate(zip(particles.shower, particles.symmetry, strict=True)):
        rows = slice(*shipped.starts[shower : shower + 2])
        cells = pd.DataFrame({name: column[rows] for name, column in shipped.cells.items()})
        x, y = (107 - cells[name] if symmetry & bit else cells[name] for name, bit in (("ix", 1), ("iy", 2)))
        x, y = np.array([y, x] if symmetry & 4 else [x, y]) + particles.shift[index][:, None]
        event = np.searchsorted(particles.starts, index, side="right") - 1
        place = {"event": event, "particle": index - particles.starts[event], "ix": x, "iy": y}
        parts.append(cells.assign(E=cells["E"] * particles.gain[index], **place))
    deposits = pd.concat(parts).query("0 <= ix <= 107 and 0 <= iy <= 107").sort_values("E", ascending=False)
    expected = deposits.groupby(["event", "iz", "ix", "iy"], as_index=False).agg(
        E=("E", "sum"), T=("T", "min"), particle=("particle", "first"), largest=("E", "max")
    )
    expected = expected.assign(Efrac=expected["largest"] / expected["E"]).query("E > 0.0015")

    hits = deposit(shipped, particles)
    for name in expected.columns.drop("largest"):
        np.testing.assert_allclose(hits[name], expected[name], rtol=1e-5)


def test_events_look_like_those_of_2023(shipped):
    hits = overlay(shipped, 300, np.random.default_rng(0), first_event=50)
    events = hits.groupby("event")
    assert list(events.groups) == list(range(50, 350))
    assert 2500 < events.size().mean() < 2900
    assert events["clusterID"].nunique().mean() == pytest.approx(13.7, abs=1)
    assert (hits["N"] == events["E"].transform("size")).all()
    assert (hits["hit_number"] == events.cumcount()).all()
    assert (hits["posx"] == (hits["ix"] - 53.5) * 5).all()
    assert hits.groupby("clusterID")["event"].nunique().max() == 1


def test_batches_never_repeat_an_id(tmp_path):
    library = ShowerLibrary.read(tagged_library(tmp_path / "a.parquet", range(100)))
    hits = pd.concat(overlay_batches(library, 1201, np.random.default_rng(0)))
    assert hits["event"].nunique() == 1201
    assert hits["uniqueID"].is_unique


def test_files_may_share_numbers_but_a_copy_counts_once(tmp_path):
    first = shower_table(10)
    second = shower_table(10, skip=10).assign(shower=lambda table: table["shower"] - 10)
    first.to_parquet(tmp_path / "a.parquet")
    second.sample(frac=1, random_state=0).to_parquet(tmp_path / "b.parquet")
    library = ShowerLibrary.read(tmp_path / "a.parquet", tmp_path / "b.parquet", tmp_path / "a.parquet")
    assert len(library) == 20
    assert library.starts[-1] == len(first) + len(second)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(ix=108), "ix must lie between 0 and 107"),
        (lambda table: table.assign(iz=-1), "iz must lie"),
        (lambda table: table.assign(iy=70_000), "cannot be read"),
        (lambda table: table.assign(E="much"), "cannot be read"),
        (lambda table: table.assign(E=-1.0), "cannot be negative"),
        (lambda table: table.assign(T=np.nan), "missing values"),
        (lambda table: table.head(0), "empty"),
        (lambda table: table.drop(columns="T"), "not a shower library"),
    ],
)
def test_a_bad_library_is_refused(tmp_path, change, message):
    change(shower_table(2)).to_parquet(tmp_path / "bad.parquet")
    with pytest.raises(InputError, match=message):
        ShowerLibrary.read(tmp_path / "bad.parquet")


@pytest.mark.parametrize(("fraction", "tested", "reserved"), [(None, 10, 10), (0.1, 7, 7), (0.5, 35, 10)])
def test_a_library_is_split_by_shower_with_the_reserved_ones_first(tmp_path, draft, fraction, tested, reserved):
    sources = Sources(labelled=[tagged_library(tmp_path / "a.parquet", range(70))], test_fraction=fraction)
    overlaid = overlay_libraries(sources, draft, train_events=200, test_events=200)
    train, test = showers_in(overlaid.train), showers_in(overlaid.test)
    assert (len(train), len(test), train & test) == (70 - tested, tested, set())
    assert sum(number % 7 == 0 for number in test) == reserved


def test_test_showers_are_taken_out_of_a_training_library(tmp_path, draft):
    train, test = (
        tagged_library(tmp_path / "a.parquet", range(30)),
        tagged_library(tmp_path / "b.parquet", range(20, 40)),
    )
    overlaid = overlay_libraries(Sources(train=[train], test=[test]), draft, train_events=100, test_events=100)
    assert (showers_in(overlaid.train), showers_in(overlaid.test)) == (set(range(20)), set(range(20, 40)))


def test_other_sources_pass_but_a_mix_or_too_few_showers_do_not(tmp_path, draft, shipped):
    events, library = tmp_path / "events.parquet", tagged_library(tmp_path / "a.parquet", range(10))
    overlay(shipped, 1, np.random.default_rng(0)).to_parquet(events)
    counts = {"train_events": 1, "test_events": 1}
    assert overlay_libraries(Sources(labelled=[events]), draft, **counts) == Sources(labelled=[events])
    with pytest.raises(InputError, match="only libraries"):
        overlay_libraries(Sources(labelled=[events, library]), draft, **counts)
    with pytest.raises(InputError, match="Simulate more"):
        overlay_libraries(Sources(labelled=[library]), draft, **counts)


@pytest.mark.parametrize("remainder", [0, 7])
def test_each_demo_tests_on_its_own_reserved_showers(tmp_path, draft, monkeypatch, remainder):
    library = ShowerLibrary.read(tagged_library(tmp_path / "a.parquet", range(70)))
    monkeypatch.setattr(ShowerLibrary, "shipped", lambda: library)
    sources = demo_sources(draft, remainder=remainder, train_events=100, test_events=100)
    assert showers_in(sources.test) == set(range(remainder, 70, 14))
    assert all(number % 7 for number in showers_in(sources.train))
