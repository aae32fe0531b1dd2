import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.ensemble import HistGradientBoostingRegressor

from caloarena.baselines.energy.augmentation import hold_out
from caloarena.baselines.energy.frames import read_frame
from caloarena.baselines.energy.trees import export_trees, predict_trees
from caloarena.baselines.registry import get_entry
from caloarena.cli.main import main
from caloarena.data.energy.geometry import PIONS, Geometry, Layer
from caloarena.data.energy.showers import Showers
from caloarena.scorer.energy.metrics import rmae
from caloarena.scorer.errors import InputError
from tests.support.energy import reserved_pions, shipped_pions, toy_showers, write_calochallenge


def test_the_calibrated_sum_recovers_layer_weights_despite_outliers():
    voxels, _ = toy_showers(300)
    weights = np.array([3, 1, 0.5, 2, 1.1, 1, 1.5])
    incident = voxels @ np.repeat(weights, [layer.voxels for layer in PIONS.layers]) + 40
    incident[:15] *= 3
    showers = Showers(np.arange(300), voxels, np.ones(voxels.shape, bool), incident)
    model = get_entry("calibrated-sum").create().fit_showers(showers, PIONS)
    assert [*model.report["layer_weights"], model.report["offset_gev"]] == pytest.approx([*weights, 0.04], rel=0.02)


def test_exported_trees_predict_as_scikit_learn_does():
    features = np.random.default_rng(0).normal(size=(500, 3)).round(1)
    model = HistGradientBoostingRegressor(max_iter=20).fit(features, features[:, 0] * features[:, 1] + 5)
    trees = export_trees(model)
    np.testing.assert_allclose(predict_trees(trees, features), model.predict(features), atol=1e-6)
    with pytest.raises(InputError, match="damaged"):
        predict_trees(trees | {"children": trees["children"] + 1}, features)


def test_frames_and_files_give_the_same_model_and_submission(small_file):
    frame, entry = read_frame(small_file), get_entry("boosting")
    from_files, from_frames = entry.create(trees=10).fit_files([small_file]), entry.create(trees=10).fit(frame)
    submission = from_frames.predict(frame.drop(columns="energy").iloc[:, ::-1])
    pd.testing.assert_frame_equal(submission, pd.concat(from_files.predict_file(small_file)))
    assert rmae(frame["energy"], submission["energy"]) < rmae(
        frame["energy"], get_entry("sum").load().predict(frame)["energy"]
    )
    with pytest.raises(InputError, match="finite"):
        from_frames.predict(frame.assign(voxel3=np.nan))


def test_another_geometry_needs_its_own_model(tmp_path):
    (tmp_path / "binning.xml").write_text(Geometry((Layer(0, (0, 1, 2), 4), Layer(1, (0, 1), 2))).to_xml())
    voxels, incident = toy_showers(200, 10)
    showers, out, model = write_calochallenge(tmp_path / "a.hdf5", voxels, incident), tmp_path / "a.csv", tmp_path / "m"

    def run(*arguments):
        return CliRunner().invoke(main, ["baseline", *map(str, arguments)])

    assert "533 voxels, and these have 10" in run("predict", "boosting", showers, "--out", out).stderr
    assert "--set binning=XML" in run("train", "boosting", showers, "--out", model).stderr
    run("train", "boosting", showers, "--out", model, "--set", f"binning={tmp_path}/binning.xml", "--set", "trees=5")
    assert run("predict", "boosting", showers, "--out", out, "--model", model).exit_code == 0
    assert rmae(incident / 1000, pd.read_csv(out)["energy"]) < 0.1


def test_training_can_leave_out_the_demos_test_showers():
    model = get_entry("sum").create(skip_reserved=True).fit_showers(shipped_pions(), PIONS)
    assert model.report["events"] == len(shipped_pions()) - len(reserved_pions())


def test_validation_showers_do_not_depend_on_row_order():
    pions = shipped_pions().take(slice(2000))
    (train, validation), (_, again) = hold_out(pions), hold_out(pions.take(slice(None, None, -1)))
    assert (len(train), len(validation), set(train.ids) & set(validation.ids)) == (1700, 300, set())
    np.testing.assert_array_equal(validation.ids, again.ids)


def test_evaluation_damages_every_shower_in_every_way(small_file):
    result, pions = get_entry("sum").load().evaluate_file(small_file), shipped_pions().take(slice(400))
    total = pions.voxels.sum(axis=1, dtype=float)
    without = [rmae(pions.labels, np.delete(pions.voxels, layer, axis=1).sum(axis=1)) for layer in PIONS.slices]
    assert [result["clean_rmae"], result["layer_rmae"]] == pytest.approx([rmae(pions.labels, total), np.mean(without)])
    assert result["clean_rmae"] < result["score"] < result["layer_rmae"]
