import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from caloarena.cli.main import main
from caloarena.data.energy.geometry import PIONS
from caloarena.data.energy.showers import read_showers
from caloarena.data.geant4 import datasets
from caloarena.data.geant4.barrel import Barrel
from caloarena.data.geant4.detector import Deposits, Primary
from caloarena.data.geant4.forward import Forward
from caloarena.data.geant4.simulate import simulate
from caloarena.data.library.showers import SHIPPED_LIBRARY
from caloarena.data.preparer import Progress, Sources, prepare
from caloarena.scorer.errors import CaloArenaError, MissingExtraError


def why_no_geant4():
    try:
        datasets.geant4_environment()
    except CaloArenaError as error:
        return str(error).split(". ")[0]
    return ""


needs_geant4 = pytest.mark.skipif(bool(why_no_geant4()), reason=why_no_geant4())


def deposits(*steps):
    """Take steps as (x, y, layer, energy, time)."""
    x, y, layer, energy, time = np.array(steps, float).reshape(-1, 5).T
    return Deposits(x, y, layer.astype(int), energy, time)


def test_forward_cells_sum_energy_in_steps_and_keep_the_first_time():
    steps = deposits((1, -1, 2, 1.0, 30.0), (49, -49, 2, 0.3, 12.34), (-2699, 0, 0, 0.1, 15), (51, 2699, 6, 8.0, 50))
    rows = Forward().digitize(5, Primary(211, 2000.0, (0.0, 0.6, 0.8)), steps)
    table = pl.DataFrame(rows)
    assert table.select("shower", "pdg", "kinetic", "ix", "iy", "iz").rows() == [
        (5, 211, 2.0, 54, 53, 2),
        (5, 211, 2.0, 55, 107, 6),
    ]
    assert table["E"].to_list() == pytest.approx([0.0012, 0.008])
    assert table["T"].to_list() == [12.3, 50.0]
    assert table.select("eta", "phi").row(0) == pytest.approx((math.log(3), math.pi / 2))


def test_barrel_voxels_run_by_layer_then_angle_then_radius():
    steps = deposits((0.1, 5, 1, 2.0, 1), (0.1, 5, 1, 1.0, 1), (0, 599, 0, 0.04, 1), (0, 201, 1, 9.0, 1))
    rows = Barrel().digitize(0, Primary(211, 512.0, (0, 0, 1)), steps)
    expected = np.zeros((1, 533))
    expected[0, PIONS.slices[1].start + 7 * 10 + 2] = 3.0
    np.testing.assert_array_equal(rows["showers"], expected)
    assert rows["incident_energies"].tolist() == [[512.0]]


def test_a_particle_that_leaves_nothing_is_no_error():
    primary = Primary(2112, 1000.0, (0.0, 0.6, 0.8))
    assert pl.DataFrame(Forward().digitize(0, primary, deposits())).is_empty()
    assert not Barrel().digitize(0, primary, deposits())["showers"].any()


def test_beams_follow_their_spectra():
    rng = np.random.default_rng(0)

    def energies(detector):
        return np.array([detector.draw_primary(rng).kinetic for _ in range(3000)])

    assert np.mean((np.log(energies(Forward()) / 1000) / np.log(50)) ** 2) == pytest.approx(0.5, abs=0.02)
    assert np.percentile(np.log2(energies(Barrel())), [0, 50, 100]) == pytest.approx([8, 13, 18], abs=0.3)
    assert set(energies(Barrel(discrete=True))) == {2.0**power for power in range(8, 21)}


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    """A machine with geant4-pybind but none of its data."""
    for variable in (*datasets.DATASETS, "GEANT4_DATA_DIR", "CONDA_PREFIX"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(datasets, "find_spec", lambda name: object())


def test_without_the_extra_it_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match="'geant4' extra"):
        simulate(Forward(), 1, tmp_path / "out.parquet")


@pytest.mark.usefixtures("bare_machine")
def test_without_data_sets_the_install_command_is_given_and_nothing_starts(tmp_path):
    result = CliRunner().invoke(main, ["simulate", "forward", "--showers", "1", "--out", str(tmp_path / "out")])
    assert result.exit_code == 1
    assert "EMLOW8.8" in result.stderr
    assert datasets.INSTALL_COMMAND in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("bare_machine")
@pytest.mark.parametrize("layout", ["{}", "G4{}", "share/Geant4/data/{}"])
def test_data_sets_are_found_as_cern_and_conda_lay_them_out(tmp_path, monkeypatch, layout):
    for name in datasets.DATASETS.values():
        (tmp_path / "g4" / layout.format(name)).mkdir(parents=True)
    environment = datasets.geant4_environment(tmp_path / "g4")
    assert Path(environment["G4LEDATA"]) == tmp_path / "g4" / layout.format("EMLOW8.8")
    assert Path(environment["GEANT4_DATA_DIR"]).is_dir()  # what stops geant4-pybind's own download
    monkeypatch.setenv("GEANT4_DATA_DIR", str(tmp_path / "g4"))
    assert datasets.geant4_environment() == environment


def test_an_existing_file_is_never_overwritten(tmp_path):
    out = tmp_path / "showers.parquet"
    out.write_text("hours of work")
    with pytest.raises(CaloArenaError, match="already exists"):
        simulate(Forward(), 1, out)
    assert out.read_text() == "hours of work"


@pytest.fixture(scope="module")
def forward(tmp_path_factory):
    path = tmp_path_factory.mktemp("geant4") / "forward.parquet"
    simulate(Forward(), 36, path, seed=1, jobs=2)
    return path


@needs_geant4
def test_forward_showers_look_like_the_shipped_ones(forward):
    showers, shipped = pl.read_parquet(forward), pl.read_parquet(SHIPPED_LIBRARY)
    assert showers.schema == shipped.schema
    kinetic = showers.unique("shower")["kinetic"].sum()
    assert showers["E"].sum() / kinetic == pytest.approx(1, abs=0.12)
    # The share of faint cells is what the production cut and Birks' law decide.
    assert (showers["E"] < 0.0015).mean() == pytest.approx((shipped["E"] < 0.0015).mean(), abs=0.03)
    assert showers["T"].mean() == pytest.approx(shipped["T"].mean(), rel=0.05)


@needs_geant4
def test_prepare_takes_forward_showers(forward, tmp_path):
    sources = Sources(labelled=[forward], options={"train_events": 20, "test_events": 80})
    bundle = prepare("clustering", sources, tmp_path / "bundle")
    assert pl.read_parquet(bundle.public / "test.parquet")["event"].n_unique() == 80


@needs_geant4
def test_a_run_cut_short_keeps_its_showers_and_they_depend_on_the_seed_alone(forward, tmp_path):
    class Interrupt(Progress):
        def update(self, stage, done, total):
            if done == 3:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(Forward(), 1000, tmp_path / "short.parquet", seed=1, jobs=1, progress=Interrupt())
    assert pl.read_parquet(tmp_path / "short.parquet").equals(pl.read_parquet(forward).filter(pl.col("shower") < 3))


@needs_geant4
def test_the_command_draws_a_secret_seed_and_keeps_standard_output_clean(tmp_path):
    out = tmp_path / "pions.hdf5"
    command = [sys.executable, "-m", "caloarena.cli", "simulate", "barrel", "--showers", "4", "--out", out, "--json"]
    printed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert int(printed["seed"]) > 2**64
    showers = read_showers(out, labelled=True)
    assert showers.voxels.shape == (4, 533)
    assert 0 < showers.voxels.sum() < 3 * showers.incident.sum()
