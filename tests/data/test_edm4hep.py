import sys
from pathlib import Path

import awkward as ak
import numpy as np
import polars as pl
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st

from caloarena.data.edm4hep import is_edm4hep, is_root, read_root_hits
from caloarena.data.hits import read_all_hits
from caloarena.data.root import trees
from caloarena.data.root.cell_ids import parse_encoding
from caloarena.scorer.errors import InputError, MissingExtraError
from tests.support.root_files import CALORIMETER_ENCODING, Event, write_edm4hep

PUBLIC = Path(__file__).parents[3] / "shared/data/public"
CLD = PUBLIC / "wzp6_ee_mumuH_ecm240_CLD_REC.edm4hep.root"


def read(path, **options):
    return pl.concat(read_root_hits(path, **options))


@pytest.fixture
def edm4hep(tmp_path):
    first = (
        Event()
        .calorimeter_hit([(3, 0.25), (0, 0.75)], side=2, layer=300, energy=4.0, at=(100, -200, 3000))
        .calorimeter_hit([])
        .calorimeter_hit([(5, 0.3), (4, 0.4), (5, 0.3)], collection="HCAL", system=10, layer=7)
        .tracker_hit(4, side=-1, layer=5)
    )
    last = Event().calorimeter_hit([(9, 0.5), (2, 0.5)], collection="HCAL", system=11)
    return write_edm4hep(tmp_path / "events.root", [first, Event(), last])


def test_hits_come_in_our_columns_and_units(edm4hep):
    assert read(edm4hep).row(0, named=True) == {
        "event": 0,
        "E": 4.0,
        "T": 2.0,
        "posx": 10.0,
        "posy": -20.0,
        "posz": 300.0,
        "clusterID": 0,
        "Efrac": 0.75,
        "iz": 300,
        "system": 20,
        "side": 2,
    }


def test_the_particle_with_most_weight_labels_a_hit_and_unlinked_hits_are_left_out(edm4hep):
    hits = read(edm4hep)
    assert hits.select("event", "system", "clusterID").rows() == [(0, 20, 0), (0, 10, 5), (2, 11, 2)]
    assert hits["Efrac"].to_list() == pytest.approx([0.75, 0.6, 0.5])


def test_unlabelled_reading_keeps_every_hit_and_no_truth(edm4hep):
    hits = read(edm4hep, labelled=False)
    assert len(hits) == 4
    assert not {"clusterID", "Efrac"} & set(hits.columns)


def test_tracker_hits_come_marked_and_labelled_through_their_simulated_hits(edm4hep):
    hits = read(edm4hep, tracker=True)
    assert hits.filter(detector="tracker").select("event", "E", "system", "side", "iz", "clusterID").rows() == [
        (0, 0.25, 1, -1, 5, 4)
    ]
    assert hits.filter(detector="calorimeter").drop("detector").equals(read(edm4hep))


def test_batches_hold_whole_events(tmp_path, monkeypatch):
    events = [Event() for _ in range(30)]
    for number, event in enumerate(events):
        for layer in range(number % 4):
            event.calorimeter_hit([(number, 1.0)], layer=layer, collection=("ECAL", "HCAL")[layer % 2])
    path = write_edm4hep(tmp_path / "many.root", events)
    whole = read(path)
    monkeypatch.setattr(trees, "FIRST_BATCH_ENTRIES", 1)
    monkeypatch.setattr(trees, "BATCH_ROWS", 12)
    batches = list(read_root_hits(path))
    assert len(batches) > 2
    assert sum(batch["event"].n_unique() for batch in batches) == whole["event"].n_unique() == 22
    assert pl.concat(batches).equals(whole)
    assert whole["clusterID"].equals(whole["event"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"without": ["Truth"]}, "No calorimeter hit is linked"),
        ({"without": ["ECAL", "HCAL"]}, "no CalorimeterHit collection"),
        ({"encodings": {"HCAL": CALORIMETER_ENCODING}}, "lacks ECAL__CellIDEncoding"),
        ({"encodings": {"ECAL": "system:5,row:9"}}, "no field 'layer'"),
        ({"encodings": {"ECAL": "system:5,layer"}}, "is not name:width"),
        ({"encodings": {"ECAL": "system:5,layer:60"}}, "does not fit"),
    ],
)
def test_what_an_edm4hep_file_lacks_is_named(tmp_path, options, message):
    path = write_edm4hep(tmp_path / "poor.root", [Event().calorimeter_hit([(1, 1.0)])], **options)
    with pytest.raises(InputError, match=rf"^poor\.root: .*{message}"):
        read(path)


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.9])
def test_a_file_cut_short_is_refused(edm4hep, kept):
    content = edm4hep.read_bytes()
    edm4hep.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(InputError, match="damaged or cut short"):
        read(edm4hep)


def test_files_are_known_by_content_not_by_name(edm4hep, tmp_path):
    renamed = edm4hep.rename(tmp_path / "run.root:events")
    table = tmp_path / "table.root"
    table.write_text("root_id,E\n1,2\n")
    assert is_root(renamed)
    assert is_edm4hep(renamed)
    assert not is_root(table)


def test_without_uproot_the_extra_is_named(edm4hep, monkeypatch):
    monkeypatch.setitem(sys.modules, "uproot", None)
    with pytest.raises(MissingExtraError, match="readers"):
        read(edm4hep)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-16, 16).filter(bool), min_size=1, max_size=4), st.data())
def test_decoding_undoes_packing(widths, data):
    ranges = [(0, 2**width - 1) if width > 0 else (-(2 ** (-width - 1)), 2 ** (-width - 1) - 1) for width in widths]
    values = [data.draw(st.integers(*limits)) for limits in ranges]
    packed = 0
    for value, width in zip(values[::-1], widths[::-1], strict=True):
        packed = packed << abs(width) | value % 2 ** abs(width)
    fields = parse_encoding(",".join(f"f{number}:{width}" for number, width in enumerate(widths)))
    assert [field.decode(np.array([packed], np.uint64))[0] for field in fields.values()] == values


@pytest.fixture(params=["mktree", "mkrntuple"])
def write_trees(request, tmp_path):
    def write(**contents):
        with uproot.recreate(tmp_path / "flat.root") as file:
            for name, branches in contents.items():
                getattr(file, request.param)(name, branches)
        return tmp_path / "flat.root"

    return write


def test_a_tree_with_a_row_per_hit_keeps_its_names_and_all_64_bits(write_trees):
    columns = {"evt": np.array([7, 7, 8]), "label": np.array([2**64 - 1, 1, 2], np.uint64)}
    path = write_trees(hits=columns)
    assert not is_edm4hep(path)
    assert read(path).equals(pl.DataFrame(columns))


def test_a_tree_with_an_entry_per_event_is_flattened(write_trees):
    vectors = {"e": ak.Array([[1.0, 2.0], [], [3.0]]), "mc": ak.Array([[1], [2], [3, 4]])}
    path = write_trees(events={"run": np.array([5, 6, 7]), **vectors})
    assert read(path, branches=lambda names: ["entry", "run", "e"]).rows() == [(0, 5, 1.0), (0, 5, 2.0), (2, 7, 3.0)]
    with pytest.raises(InputError, match="e and mc differ in length in entry 0"):
        read(path, branches=lambda names: ["e", "mc"])


def test_several_trees_need_a_choice(write_trees):
    path = write_trees(a={"x": np.array([1])}, b={"x": np.array([2])})
    assert read(path, tree="b")["x"].to_list() == [2]
    with pytest.raises(InputError, match="several trees: a, b"):
        read(path)
    with pytest.raises(InputError, match="no tree 'c', only a, b"):
        read(path, tree="c")


def test_vectors_reach_the_hit_reader_through_a_mapping(write_trees):
    branches = {name: ak.Array([[10.0, 20.0], [30.0]]) for name in ("x", "y", "z", "edep")}
    path = write_trees(hits=branches | {name: ak.Array([[1, 2], [3]]) for name in ("layer", "mc")})
    mapping = ["posx=x", "posy=y", "posz=z", "E=edep", "iz=layer", "clusterID=mc", "event=entry"]
    hits = read_all_hits(path, options={"column": mapping, "length_unit": "mm"})
    assert hits.select("event", "posx", "clusterID").rows() == [(0, 1.0, 1), (0, 2.0, 2), (1, 3.0, 3)]


def test_edm4hep_is_not_converted_twice(edm4hep):
    assert read_all_hits(edm4hep, options={"length_unit": "mm"})["posz"][0] == 300


@pytest.mark.skipif(not CLD.exists(), reason="the public CLD event is not here")
def test_the_cld_event_matches_its_published_table():
    expected = pl.read_csv(PUBLIC / "cld_mumuH_1evt_calohits.csv", schema_overrides={"cellID": pl.UInt64})
    hits = read(CLD)
    assert hits.select("system", "side", "iz", "clusterID").rows() == (
        expected.select("system", "side", "layer", "mc_index").rows()
    )
    measured = hits.select("E", "T", pl.col("posx", "posy", "posz") * 10)
    np.testing.assert_allclose(measured, expected.select("energy", "time", "x", "y", "z"), rtol=1e-6)
    assert len(read(CLD, tracker=True).filter(detector="tracker")) == 460
