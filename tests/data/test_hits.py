import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from caloarena.data.events import read_events
from caloarena.data.hit_order import sort_by_position
from caloarena.data.hits import read_all_hits, read_hits
from caloarena.data.preparer import Progress
from caloarena.scorer.errors import InputError
from caloarena.scorer.tables import frames
from tests.support.clustering import labelled_hits

HITS = labelled_hits()
CLEAN = read_all_hits(HITS)


@pytest.mark.parametrize("rows", [7, 100, 10_000])
@pytest.mark.parametrize("shuffled", [False, True])
def test_batches_hold_whole_events(monkeypatch, rows, shuffled):
    monkeypatch.setattr(frames, "BATCH_ROWS", rows)
    batches = list(read_hits(HITS.sample(fraction=1, shuffle=shuffled, seed=0) if shuffled else HITS))
    assert sum(len(batch["event"].rle()) for batch in batches) == HITS["event"].n_unique()
    assert (len(batches) > 1) == (rows < HITS.height and not shuffled)
    assert_frame_equal(pl.concat(batches), CLEAN, check_row_order=False)


def test_csv_keeps_all_64_bits(tmp_path):
    HITS.write_csv(tmp_path / "hits")
    assert_frame_equal(read_all_hits(tmp_path / "hits"), CLEAN)
    assert CLEAN["clusterID"].reinterpret(signed=False).equals(HITS["clusterID"])


def test_columns_and_units_are_mapped():
    theirs = HITS.with_columns(pl.col("posx", "posy", "posz") * 10, pl.col("E") * 1000).rename(
        {"posx": "x", "E": "e_MeV"}
    )
    options = {"column": ("posx=x", "E = e_MeV"), "length_unit": "mm", "energy_unit": "mev"}
    assert_frame_equal(read_all_hits(theirs, options=options), CLEAN)


def test_a_file_of_one_event_must_say_so():
    with pytest.raises(InputError, match=r"no column event.*event=none"):
        read_all_hits(HITS.drop("event"))
    assert read_all_hits(HITS.drop("event"), options={"column": ["event=none"]})["event"].unique().to_list() == [0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": ["x=posx"]}, "OURS=YOURS"),
        ({"column": ["T=time"]}, "no column time"),
        ({"column": ["E=none"]}, "cannot be left out"),
        ({"column": ["posx=posy"]}, "for another column too"),
        ({"length_unit": "inch"}, "cm, mm, m"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        read_all_hits(HITS, options=options)


def test_unlabelled_reading_drops_the_truth():
    assert "clusterID" not in read_all_hits(HITS, labelled=False).columns


def events_of(parts, folder):
    paths = [folder / f"{number}.parquet" for number in range(len(parts))]
    for part, path in zip(parts, paths, strict=True):
        part.write_parquet(path)
    hits = pl.concat(read_events(paths, labelled=True, options={}, progress=Progress(), stage=""))
    return sorted(map(sorted, hits.group_by("event").agg("uniqueID")["uniqueID"].to_list()))


def test_files_may_restart_their_event_numbers_or_cut_an_event(tmp_path):
    expected = events_of([HITS], tmp_path)
    in_fours = [part.with_columns(pl.col("event") % 4) for _, part in HITS.group_by(pl.col("event") // 4)]
    singly = [part.with_columns(event=0) for part in HITS.partition_by("event")]
    for parts in (in_fours, singly, list(HITS.iter_slices(300))):
        assert events_of(parts, tmp_path) == expected


def test_files_must_have_the_same_columns(tmp_path):
    with pytest.raises(InputError, match="differ in the columns T"):
        events_of([HITS, HITS.with_columns(T=1.0)], tmp_path)


def test_an_unusable_optional_column_can_be_left_out():
    hits = labelled_hits(2).with_columns(T=float("nan"))
    with pytest.raises(InputError, match=r"empty T .* --column T=none"):
        read_all_hits(hits)
    assert read_all_hits(hits, options={"column": ["T=none"]}).height == hits.height


def test_a_printed_table_is_refused_rather_than_misread(tmp_path):
    (tmp_path / "hits.txt").write_text(labelled_hits(2).to_pandas().to_string(index=False))
    with pytest.raises(InputError, match="lined up with several spaces"):
        read_all_hits(tmp_path / "hits.txt")


@given(st.lists(st.tuples(*[st.sampled_from([-3.5, -1e-9, -0.0, 0.0, 2.0, 1e9])] * 3), min_size=1, max_size=40))
@settings(derandomize=True, deadline=None, max_examples=30)
def test_hits_are_sorted_by_position_within_their_event(positions):
    hits = pl.DataFrame(positions, ["posz", "posx", "posy"], orient="row").with_columns(
        event=-pl.row_index().cast(int) // 9
    )
    ordered = next(sort_by_position([hits], np.random.default_rng(0))).select(hits.columns)
    assert ordered.equals(hits.sort(-pl.col("event"), "posz", "posx", "posy"))
