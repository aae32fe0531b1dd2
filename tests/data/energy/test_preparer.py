import h5py
import numpy as np
import polars as pl
import pytest
from scipy import stats

from caloarena.data.energy import showers as shower_files
from caloarena.data.energy.demo import SHIPPED_PIONS, is_reserved
from caloarena.data.energy.geometry import PIONS, Geometry, Layer, read_geometry
from caloarena.data.energy.showers import common_geometry, fingerprints, read_showers
from caloarena.data.preparer import Sources, get_preparer, prepare, prepare_demo
from caloarena.scorer.errors import InputError, SubmissionError
from caloarena.scorer.scoring import score
from tests.support.energy import Notes, reserved_pions, shipped_pions, toy_showers, write_calochallenge

SMALL = Geometry((Layer(0, (0, 1, 2), 1), Layer(5, (0, 1, 2, 3, 4), 8), Layer(7, (0, 1.5, 3), 3)))
VOXELS, INCIDENT = toy_showers(4000, SMALL.voxels)


@pytest.fixture
def make(tmp_path):
    """Prepare a bundle from (voxels, incident) pairs, and return it with the notes."""
    (tmp_path / "binning.xml").write_text(SMALL.to_xml())

    def make(labelled=None, *, seed=1, train=None, test=None, **settings):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        given = {"labelled": labelled, "train": train, "test": test}
        files = {name: [write_calochallenge(folder / name, *pair)] for name, pair in given.items() if pair}
        sources, notes = Sources(**{"geometry": tmp_path / "binning.xml"} | files | settings), Notes()
        return prepare("energy", sources, folder / "bundle", seed=seed, progress=notes), notes.text

    return make


def solution(bundle):
    return pl.read_parquet(bundle.private / "solution.parquet")


def test_every_shower_is_used_once_and_keeps_its_label(make, monkeypatch):
    monkeypatch.setattr(shower_files, "BATCH_VALUES", 10_000)
    bundle, notes = make((VOXELS, INCIDENT))
    train, test, truth = (
        read_showers(bundle.public / "train.hdf5"),
        read_showers(bundle.public / "test.hdf5"),
        solution(bundle),
    )
    assert (len(train), len(test), notes) == (3200, 800, "")
    order = np.argsort(INCIDENT)
    rows = order[np.searchsorted(INCIDENT[order], np.r_[train.labels, truth["energy"] * 1000] * (1 - 1e-12))]
    assert sorted(rows) == list(range(4000))
    np.testing.assert_array_equal(train.voxels, VOXELS[rows[:3200]])
    exact = truth["scenario"].str.contains("clean|dead|layer").to_numpy()
    np.testing.assert_array_equal(test.voxels[exact], (VOXELS[rows[3200:]] * test.mask)[exact])
    assert not test.mask[(truth["scenario"] == "layer_5").to_numpy(), 2:34].any()
    assert score(truth.select("id", "energy"), bundle)["private"]["score"] == 0


def test_public_files_are_as_listed_and_carry_the_geometry_but_no_test_truth(make):
    bundle, _ = make((VOXELS, INCIDENT))
    assert {path.name for path in bundle.public.iterdir()} == {file.name for file in bundle.manifest.files}
    with h5py.File(bundle.public / "test.hdf5") as file:
        assert set(file) == {"id", "showers", "mask", "binning_xml"}
    assert read_geometry(bundle.public / "binning.xml") == common_geometry([bundle.public / "test.hdf5"]) == SMALL
    assert pl.read_csv(bundle.public / "sample_submission.csv")["energy"].n_unique() == 1
    assert score(bundle.public / "sample_submission.csv", bundle)["public"]["score"] > 0.5


def test_the_bundle_depends_on_the_seed_but_not_on_row_order(make):
    voxels = VOXELS.copy()
    voxels[:30] = 0
    order = np.argsort(INCIDENT)
    first, second, other = (
        make((voxels, INCIDENT)),
        make((voxels[order], INCIDENT[order])),
        make((voxels, INCIDENT), seed=None),
    )
    for name in ("train.hdf5", "test.hdf5"):
        np.testing.assert_array_equal(*(read_showers(made[0].public / name).voxels for made in (first, second)))
    assert solution(first[0]).equals(solution(second[0]))
    assert solution(first[0])["energy"].is_in(solution(other[0])["energy"].to_list()).mean() < 0.3
    assert "copies" not in first[1]  # empty showers are different events


def test_ids_follow_neither_energy_nor_scenario_nor_usage(make):
    order = np.argsort(INCIDENT)
    truth = solution(make((VOXELS[order], INCIDENT[order]))[0])
    assert truth["id"].to_list() == list(range(800))
    for column in ("energy", "scenario", "Usage"):
        ranks = truth[column].rank().to_numpy()
        assert stats.spearmanr(truth["id"], ranks).pvalue > 1e-3
        assert stats.spearmanr(ranks[1:], ranks[:-1]).pvalue > 1e-3


def test_splits_and_scenarios_share_one_spectrum(make):
    truth = solution(make((VOXELS, INCIDENT), test_fraction=0.3, public_fraction=0.25)[0])
    truth = truth.with_columns(octave=(pl.col("energy") * 1000).log(2).floor())
    expected = 0.3 * np.bincount(np.log2(INCIDENT).astype(int))[8:]
    np.testing.assert_allclose(truth.group_by("octave").len().sort("octave")["len"], expected, atol=1)
    cells = truth.group_by("octave", "scenario").agg(pl.len(), public=(pl.col("Usage") == "Public").sum())
    np.testing.assert_allclose(cells["public"], cells["len"] / 4, atol=1)
    assert cells["len"].std() < 0.7 * cells["len"].mean() ** 0.5  # more even than chance
    assert np.ptp(truth["scenario"].value_counts()["count"].to_numpy()) <= 1


def test_the_public_files_owe_nothing_to_the_test_labels(make):
    train = VOXELS[:3000], INCIDENT[:3000]
    first, second = (make(train=train, test=(VOXELS[3000:], INCIDENT[3000:][::step]))[0] for step in (1, -1))
    for file in first.manifest.files:
        assert (first.public / file.name).read_bytes() == (second.public / file.name).read_bytes()


def test_copies_cannot_straddle_the_split(make):
    bundle, notes = make((np.tile(VOXELS, (2, 1)), np.tile(INCIDENT, 2)), options={"scenario": ("clean",)})
    assert "4,000 showers are exact copies" in notes
    both = read_showers(bundle.public / "train.hdf5", bundle.public / "test.hdf5")
    assert len(set(fingerprints(both.voxels))) == len(both) == 4000


def test_separate_files_stay_separate_and_shared_showers_are_not_tested(make):
    bundle, notes = make(train=(VOXELS[:3100], INCIDENT[:3100]), test=(VOXELS[3000:], INCIDENT[3000:]))
    assert "100 test showers are also in the training files" in notes
    np.testing.assert_allclose(solution(bundle)["energy"].sort() * 1000, np.sort(INCIDENT[3100:]))
    with pytest.raises(InputError, match="4,000 test showers are also in the training files"):
        make(train=(VOXELS, INCIDENT), test=(VOXELS, INCIDENT))


def test_the_mev_check_follows_the_test_showers_not_the_labels(make):
    train, test = (VOXELS[:3000], INCIDENT[:3000]), (VOXELS[3000:] * 500, INCIDENT[3000:] * 500)
    bundle, relabelled = make(train=train, test=test)[0], make(train=train, test=(test[0], test[1] * 4))[0]
    assert bundle.truth().typical_energy == relabelled.truth().typical_energy
    assert score(solution(bundle), bundle)["public"]["score"] == 0
    with pytest.raises(SubmissionError, match="look like MeV"):
        score(solution(bundle).with_columns(pl.col("energy") * 1000), bundle)


def test_organizers_hear_of_few_energies_and_thin_scenarios(make):
    _, notes = make(toy_showers(1000, SMALL.voxels, energies=[1000, 1500, 2000]))
    assert "few distinct true energies (3)" in notes
    assert "no figures by scenario" in notes


def test_a_handful_of_showers_makes_a_bundle_for_a_trial(make):
    bundle, notes = make((VOXELS[:20], INCIDENT[:20]))
    assert "lacks some scenarios" in notes
    assert "rests on 2 events" in notes
    scores = score(solution(bundle), bundle)
    assert [(split["score"], split["scenarios"]) for split in scores.values()] == [(0, {}), (0, {})]


def test_the_control_can_be_tested_but_is_no_layer_failure(make):
    bundle, _ = make((VOXELS, INCIDENT), options={"scenario": ("clean, MASK_ONLY_5",)})
    result = score(bundle.public / "sample_submission.csv", bundle)["public"]
    assert (list(result["scenarios"]), result["layer_averages"]) == (["clean", "mask_only_5"], {})


def changed(array, value):
    array = array.copy()
    array[7] = value
    return array


@pytest.mark.parametrize(
    ("labelled", "settings", "cause"),
    [
        ((changed(VOXELS, np.nan), INCIDENT), {}, "Event 7 .* voxel energy"),
        ((changed(VOXELS, -1), INCIDENT), {}, "Event 7 .* voxel energy"),
        ((VOXELS, changed(INCIDENT, 0)), {}, "Event 7 .* incident energy"),
        ((VOXELS, INCIDENT[1:]), {}, "'incident_energies' .* has shape"),
        ((VOXELS, INCIDENT / 1000), {}, "in MeV too"),
        ((VOXELS[:, 1:], INCIDENT), {}, "the showers have 39 voxels"),
        ((VOXELS, INCIDENT), {"geometry": None}, "--geometry"),
        ((VOXELS[:5], INCIDENT[:5]), {}, "1 test shower,"),
        ((VOXELS, INCIDENT), {"options": {"scenario": ("layer_1",)}}, "no scenario 'layer_1'"),
    ],
)
def test_bad_input_names_its_cause(make, labelled, settings, cause):
    with pytest.raises(InputError, match=cause):
        make(labelled, **settings)


def test_the_demo_tests_on_the_reserved_showers_alone(tmp_path):
    assert SHIPPED_PIONS.stat().st_size <= 6_000_000
    bundle = prepare_demo("energy", tmp_path / "demo")
    np.testing.assert_array_equal(solution(bundle)["energy"].sort(), np.sort(reserved_pions().gev))
    train = read_showers(bundle.public / "train.hdf5")
    assert (len(train), is_reserved(train).sum(), len(reserved_pions())) == (11_000, 0, 4070)
    assert len(score(bundle.public / "sample_submission.csv", bundle)["public"]["scenarios"]) == 14

    event = get_preparer("energy").training_event(bundle, 503)
    assert sum(event.energy) == pytest.approx(train.voxels[3].sum() / 1000, rel=1e-4)
    assert f"{train.gev[3]:.4g} GeV" in event.title
    assert set(event.group) <= {f"layer {layer.id}" for layer in PIONS.layers}


def test_shipped_showers_are_recognised_and_pions_need_no_xml(make):
    pions = shipped_pions().take(slice(600))
    assert "ship with CaloArena" in make((pions.voxels, pions.labels), geometry=None)[1]
