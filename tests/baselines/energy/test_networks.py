import json

import numpy as np
import pytest
from click.testing import CliRunner

pytest.importorskip("torch")

import torch

from caloarena.baselines.energy import gated
from caloarena.baselines.energy.augmentation import hold_out
from caloarena.baselines.energy.gated_network import GatedTransformer
from caloarena.baselines.energy.mixture import Mixture
from caloarena.baselines.energy.routed import freeze_policy, to_specialist
from caloarena.baselines.registry import get_entry
from caloarena.cli.main import main
from caloarena.data.energy.corruptions import corrupt
from caloarena.data.energy.geometry import PIONS, Geometry, Layer
from caloarena.data.energy.showers import Showers, read_showers, write_showers
from caloarena.scorer.energy.metrics import rmae
from caloarena.scorer.errors import InputError
from tests.support.energy import shipped_pions, toy_showers

FEW = shipped_pions().take(slice(100))
TINY = Geometry((Layer(0, (0, 1, 2), 1), Layer(4, (0, 1, 2, 3), 6)))


@pytest.mark.parametrize(("correction", "parameters"), [(False, 824_449), (True, 837_712)])
def test_the_networks_have_the_published_sizes(correction, parameters):
    assert sum(part.numel() for part in GatedTransformer(PIONS, correction=correction).parameters()) == parameters


@pytest.mark.parametrize(
    ("kind", "shares"),
    [
        (gated.M10, [0, 1, 0, *[0] * 7]),
        (gated.M11, [0.25, 0.25, 0.25, *(0.25 * layer.voxels / 533 for layer in PIONS.layers)]),
        (gated.M12C, [0.2, 0.15, 0.15, *[0.5 / 7] * 7]),
    ],
)
def test_the_training_mixes_are_the_published_ones(kind, shares):
    voxels, mask, scenario = kind.mix.apply(shipped_pions().voxels, PIONS, np.random.default_rng(0))
    assert np.bincount(scenario, minlength=10) / len(scenario) == pytest.approx(shares, abs=0.01)
    np.testing.assert_array_equal(voxels, shipped_pions().voxels * mask)  # no drift, noise or hot cells


def test_scaling_comes_from_the_training_part_and_training_stops_at_the_best_epoch(monkeypatch):
    losses, states = iter([3.0, 1.0, 2.0, 2.0, 0.0]), []

    def scripted_loss(self, network, validation):
        states.append(network.positions.detach().half().numpy().copy())
        return next(losses)

    monkeypatch.setattr(gated.M11, "validation_loss", scripted_loss)
    model = gated.M11(members=1, epochs=5, patience=2).fit_showers(FEW, PIONS)
    assert (model.report["epochs_run"], model.report["best_epoch"]) == ([4], [2])
    np.testing.assert_array_equal(model.weights["0/positions"], states[1])
    train = hold_out(FEW)[0]
    inputs, target = model.scaling.inputs(torch.tensor(train.voxels)), model.scaling.target(torch.tensor(train.gev))
    assert model.scaling.voxel_scale == np.median(train.voxels[train.voxels > 0])
    for values in (inputs.numpy(), target.numpy()):
        assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=1e-4)


def test_weights_are_averaged_only_below_the_reports_batch():
    def positions(**settings):
        return gated.M11(members=1, epochs=1, **settings).fit_showers(FEW, PIONS).weights["0/positions"]

    assert (positions() != positions(average_weights=False)).any()
    model = gated.M11(report={"batch_size": gated.REPORT_BATCH})
    assert model._average_decay(gated.REPORT_EVENTS) == 0


def test_the_bias_penalty_averages_over_the_groups_present():
    model = get_entry("m12c").load()
    target, scenario = torch.zeros(3), torch.tensor([0, 0, 9])
    output = torch.tensor([1.5, 0.7, 0.5]).log() / model.scaling.log_energy_spread
    expected = (output**2 / 2).mean() + 0.1 * (0.1**2 + 0.5**2) / 2
    assert model.loss(output, target, scenario) == pytest.approx(expected)


def test_members_trained_in_other_processes_are_the_seeds_they_claim_to_be():
    together = gated.M10(members=2, epochs=1, processes=2, seed=7).fit_showers(FEW, PIONS)
    alone = [gated.M10(members=1, epochs=1, seed=seed).fit_showers(FEW, PIONS) for seed in (7, 8)]
    first, second = (model.estimator()(FEW.voxels, FEW.mask) for model in alone)
    assert rmae(first, second) > 0.05
    assert rmae(second, together.member(1).estimator()(FEW.voxels, FEW.mask)) < 0.01
    assert rmae((first + second) / 2, together.estimator()(FEW.voxels, FEW.mask)) < 0.01


def test_only_one_wholly_dead_layer_is_routed():
    policy = np.array([layer.id == 2 for layer in PIONS.layers])
    flat = np.ones((1, 533))
    cases = [corrupt(flat, PIONS, name) for name in ("layer_2", "layer_1", "mask_only_2", "clean", "layer_2")]
    cases[-1][1][0, 0] = False
    assert [to_specialist(*case, PIONS, policy).item() for case in cases] == [True, False, False, False, False]


def test_the_policy_takes_the_better_expert_for_each_layer():
    def general(voxels, mask):
        return FEW.gev * 1.1

    def specialist(voxels, mask):
        return FEW.gev * np.where(mask[:, 0], 1.2, 1)

    assert freeze_policy(general, specialist, FEW, PIONS).tolist() == [True, *[False] * 6]


def test_a_routed_model_holds_both_experts(tmp_path):
    entry = get_entry("routed")
    entry.save(entry.create(members=1, epochs=1).fit_showers(FEW, PIONS), tmp_path / "model")
    model, damaged = entry.load(tmp_path / "model"), corrupt(FEW.voxels, PIONS, "layer_2")
    for expert, routed in ((gated.M11, False), (gated.M12C, True)):
        model.weights["policy"] = np.full(7, routed)
        alone = expert(members=1, epochs=1).fit_showers(FEW, PIONS)
        np.testing.assert_allclose(model.estimator()(*damaged), alone.estimator()(*damaged), rtol=1e-3)


@pytest.mark.parametrize("limits", [(-9, 9), (0.1, 1.2)])
def test_the_mixtures_estimate_has_the_least_expected_rmae(limits):
    mean, spread, weight = np.array([0.0, 1]), np.array([0.2, 0.6]), np.array([0.3, 0.7])
    grid = np.linspace(*limits, 4001)
    density = (weight / spread * np.exp(-(((grid[:, None] - mean) / spread) ** 2) / 2)).sum(axis=1)
    best = grid[np.argmin([density @ np.abs(np.exp(guess - grid) - 1) for guess in grid])]
    mixture = Mixture(*(torch.tensor(part[None]) for part in (mean, np.log(spread), np.log(weight))))
    assert mixture.least_rmae(*limits).item() == pytest.approx(best, abs=0.005)


@pytest.mark.parametrize(("mean", "end"), [(-50.0, 0), (50.0, 1)])
def test_a_mixture_outside_the_spectrum_gives_its_nearest_end(mean, end):
    mixture = Mixture(torch.tensor([[mean]]), torch.zeros(1, 1), torch.zeros(1, 1))
    assert mixture.least_rmae(0, 1).item() == pytest.approx(end, abs=1e-4)


def test_robust_ignores_rotations_and_bears_empty_and_dead_showers():
    estimate = get_entry("robust").load().estimator()
    rotated = np.hstack(
        [
            np.roll(FEW.voxels[:, at], 3 * layer.n_radial, 1)
            for at, layer in zip(PIONS.slices, PIONS.layers, strict=True)
        ]
    )
    assert rmae(estimate(FEW.voxels, FEW.mask), estimate(rotated, FEW.mask)) < 0.005
    assert (estimate(0 * FEW.voxels, FEW.mask) < 0.6).all()
    assert (estimate(FEW.voxels, ~FEW.mask) > 0).all()


def test_robust_learns_another_geometry():
    voxels, incident = toy_showers(600, TINY.voxels)
    showers = Showers(np.arange(600), voxels, np.ones(voxels.shape, bool), incident)
    model = get_entry("robust").create(members=1, epochs=15, batch_size=64, width=32).fit_showers(showers, TINY)
    assert rmae(showers.gev, model.estimator()(voxels, showers.mask)) < 0.1  # the plain sum has 0.2


@pytest.mark.parametrize("setting", [{"members": 0}, {"learning_rate": "nan"}, {"batch_size": -1}])
def test_impossible_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        get_entry("m11").create(**setting)


def test_the_study_builds_every_table_and_reuses_only_its_own_models(tmp_path):
    files = [tmp_path / name for name in ("train.hdf5", "evaluation.hdf5")]
    for seed, path in enumerate(files):
        write_showers(path, *toy_showers(80, TINY.voxels, seed), TINY)

    def study(*paths):
        settings = ["--set", "members=2", "--set", "epochs=1", "--set", "processes=1"]
        arguments = ["baseline", "layer-study", *paths, "--models", tmp_path / "models", "--json", *settings]
        return CliRunner().invoke(main, list(map(str, arguments)))

    tables = json.loads(study(*files).stdout)
    rows = {
        (row["scenario"], row["model"]): row["rmae"] for name in ("layer_failures", "averages") for row in tables[name]
    }
    test, model = read_showers(files[1]), get_entry("m11").load(tmp_path / "models/m11.safetensors")
    expected = rmae(test.gev, model.estimator()(*corrupt(test.voxels, TINY, "layer_4")))
    assert rows["layer_4", "m11"] == pytest.approx(expected, rel=1e-5)
    assert rows["layers, voxel-weighted", "m11"] == pytest.approx(
        0.1 * rows["layer_0", "m11"] + 0.9 * expected, rel=1e-5
    )
    for row in tables["routing"]:
        assert rows[f"layer_{row['layer']}", "routed"] == rows[f"layer_{row['layer']}", row["expert"]]
    (paired,) = (row for row in tables["paired_intervals"] if row["scenario"] == "score" and "m10" in row["comparison"])
    assert paired["rmae_difference"] == pytest.approx(rows["score", "routed"] - rows["score", "m10"])
    assert paired["low"] < paired["rmae_difference"] < paired["high"]
    assert [len(tables[name]) for name in ("scenarios", "seed_spread", "throughput")] == [7 * 4, 9 * 3, 3]

    assert json.loads(study(*files).stdout)["averages"] == tables["averages"]
    assert "trained on other showers" in study(*files[::-1]).stderr
    assert "also training showers" in study(files[0], files[0]).stderr
