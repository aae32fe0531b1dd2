import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import expit

from caloarena.baselines.registry import get_entry
from caloarena.cli.main import main
from caloarena.scorer.continuation.hits import Hits
from caloarena.scorer.continuation.pairs import candidate_pairs
from caloarena.scorer.errors import InputError
from tests.support.continuation import toy_events

torch = pytest.importorskip("torch")

from caloarena.baselines.continuation.classifier.batches import Scene  # noqa: E402
from caloarena.baselines.continuation.classifier.confidence import UNCALIBRATED, Predictions  # noqa: E402
from caloarena.baselines.continuation.classifier.heads import CnnHead, CrossHead, Surroundings  # noqa: E402
from caloarena.baselines.continuation.classifier.losses import Objective, focal_loss  # noqa: E402

ENTRY = get_entry("pair-classifier")
EVENTS = toy_events(12, hits_per_particle=20, layers=3)


@pytest.fixture
def create(tiny_backbone):
    small = {"backbone": tiny_backbone, "tokens": 16, "width": 16, "steps": 3, "probe_every": 0, "device": "cpu"}
    return lambda **settings: ENTRY.create(**small | settings)


def run(*arguments):
    return CliRunner().invoke(main, ["baseline", *map(str, arguments)], catch_exceptions=False)


def surroundings(table):
    hits = Hits.from_table(table)
    place = torch.tensor(hits.position[:, :2] / 10, dtype=torch.float32)
    return hits, Surroundings(Scene.of(hits, candidate_pairs(hits)), place, (place + 1).requires_grad_(), 5.0)


@pytest.mark.parametrize(("gamma", "smoothing", "alpha"), [(0, 0, 1), (2, 0, 1), (2, 0.1, 0.25), (0.5, 0.3, 3)])
def test_focal_loss_follows_its_formula(gamma, smoothing, alpha):
    logits, target = np.linspace(-6, 6, 14), np.resize([0, 1, 0.3], 14)
    p, q = np.array([expit(-logits), expit(logits)]), (1 - smoothing) * np.array([1 - target, target]) + smoothing / 2
    expected = -(np.array([[1], [alpha]]) * q * (1 - p) ** gamma * np.log(p)).sum(axis=0)
    found = focal_loss(torch.tensor(logits), torch.tensor(target), gamma=gamma, smoothing=smoothing, alpha=alpha)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_the_loss_is_single_precision_and_finite_for_extreme_logits():
    logits = torch.tensor([-300.0, 300.0], dtype=torch.bfloat16, requires_grad=True)
    same, none = torch.tensor([True, True]), torch.empty(0)
    plain, penalized = (Objective(0.5, 0, 1, penalty, 0)(logits, same, none, none) for penalty in (0, 0.01))
    plain.backward()
    assert (plain.dtype, plain.item(), penalized.item()) == (torch.float32, 150, pytest.approx(150 + 900))
    assert logits.grad.isfinite().all()


def test_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 2, 50_000)
    predictions = Predictions(3 * truth + 1, rng.random(len(truth)) < expit(truth), None)
    scaling = predictions.fit_scaling()
    before, after = predictions.judge(UNCALIBRATED), predictions.judge(scaling)
    assert scaling == pytest.approx([1 / 3, -1 / 3], abs=0.03)
    assert after["calibration_error"] < 0.01 < 0.1 < before["calibration_error"]
    assert after["log_loss"] < before["log_loss"]
    assert after["auc"] == pytest.approx(before["auc"])


def test_the_cnn_head_is_a_convolution_over_the_cells_that_are_hit():
    hits, around = surroundings(EVENTS[EVENTS.event < 2])
    head, state = CnnHead(8), torch.randn(len(hits), 8)
    event, layer = (torch.tensor(hits.columns[name]) for name in ("event", "iz"))
    x, y = torch.tensor(hits.position[:, :2] // 5).long().T

    def convolve(vectors, linear):
        grid = torch.zeros(2, vectors.shape[1], 3, 30, 30)
        grid[event, :, layer, x, y] = vectors
        kernel = linear.weight.view(-1, 3, 3, 3, vectors.shape[1]).movedim(-1, 1)
        return torch.nn.functional.conv3d(grid, kernel, linear.bias, padding=1)[event, :, layer, x, y]

    hidden = head.narrow(state)
    expected = convolve(hidden + torch.nn.functional.gelu(convolve(hidden, head.first)), head.second)
    torch.testing.assert_close(head(state, around), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("learn_centre", [True, False])
def test_the_cross_head_reads_the_next_layer_and_sends_no_gradient_to_the_axis(learn_centre):
    hits, around = surroundings(EVENTS[EVENTS.event < 2])
    head, state = CrossHead(8, learn_centre=learn_centre), torch.randn(len(hits), 8, requires_grad=True)
    head(state, around)[0].sum().backward()
    next_layer = np.flatnonzero((hits.columns["event"] == 0) & (hits.columns["iz"] == 1))
    assert state.grad.abs().sum(1).nonzero().flatten().tolist() == [0, *next_layer]
    assert around.axis.grad is None
    assert any("centre" in name for name in head.state_dict()) == learn_centre
    assert torch.equal(head(state, around._replace(axis=around.axis + 3)), head(state, around)) == learn_centre


def test_a_steep_penalty_confines_attention_to_the_hit_at_the_centre():
    hits, around = surroundings(EVENTS[EVENTS.event == 0])
    head, state = CrossHead(8, learn_centre=False), torch.randn(len(hits), 8, requires_grad=True)
    head.log_falloff.data.fill_(8)
    centre = np.flatnonzero(hits.columns["iz"] == 1)[3]
    head(state, around._replace(axis=around.place[centre].expand(len(hits), 2)))[0].sum().backward()
    assert state.grad[1:].abs().sum(1).nonzero().flatten().add(1).tolist() == [centre]


@pytest.mark.parametrize(("ranking_weight", "figure"), [(0, "auc"), (10, "triplets")])
def test_it_can_learn_one_event_by_heart(create, ranking_weight, figure):
    model = create(head="mlp", width=32, steps=150, learning_rate=0.02, ranking_weight=ranking_weight)
    batches = model.fixed_batches(Hits.from_table(EVENTS[EVENTS.event == 0]))
    model.train_on(batches * 150, batches, lambda step, done: None)
    learnt = Predictions.of(model.network, batches)
    assert {"auc": learnt.judge(UNCALIBRATED)["auc"], "triplets": learnt.triplet_accuracy}[figure] > 0.85


@pytest.mark.parametrize("frozen", [True, False])
def test_a_saved_model_restores_its_choices_and_predictions(create, tmp_path, frozen):
    model = create(head="cnn,cross", center_source="backbone", freeze_backbone=frozen, loss="focal")
    before = {name: tensor.clone() for name, tensor in model.network.backbone.state_dict().items()}
    ENTRY.save(model.fit(EVENTS), tmp_path / "model")
    assert (
        all(torch.equal(tensor, before[name]) for name, tensor in model.network.backbone.state_dict().items()) == frozen
    )
    assert any(name.startswith("backbone.") for name in model.weights) != frozen

    loaded = ENTRY.load(tmp_path / "model", device="cpu")
    assert loaded.settings() == model.settings()
    submission = loaded.predict(EVENTS.sample(frac=1, random_state=0).sort_values("event", kind="stable"))
    assert submission.equals(model.predict(EVENTS))
    assert submission.score.between(0, 1, inclusive="neither").all()
    assert submission.score.nunique() > 0.99 * len(submission)
    assert loaded.predict(EVENTS[:1].drop(columns="T")).empty


def test_resuming_goes_on_and_refuses_other_choices(create, tmp_path):
    EVENTS.to_parquet(tmp_path / "train.parquet")
    ENTRY.save(first := create(head="cross", center_source="backbone").fit(EVENTS), tmp_path / "first")
    command = (
        "train",
        "pair-classifier",
        tmp_path / "train.parquet",
        "--out",
        tmp_path / "next",
        "--resume",
        tmp_path / "first",
    )
    for change in ("center_source=head", "head=cnn,cross", "freeze_backbone=false"):
        assert "cannot be changed" in run(*command, "--set", change).stderr
    assert not (tmp_path / "next").exists()

    assert run(*command, "--set", "learning_rate=1e-12").exit_code == 0
    resumed = ENTRY.load(tmp_path / "next")
    assert (resumed.center_source, resumed.report["steps"]) == ("backbone", 6)
    assert np.array_equal(resumed.weights["stem.weight"], first.weights["stem.weight"])


def test_fine_tuning_starts_from_a_frozen_models_head(create, tmp_path):
    ENTRY.save(frozen := create().fit(EVENTS), tmp_path / "frozen")
    tuned = create(freeze_backbone=False, start_from=str(tmp_path / "frozen"), learning_rate=1e-12).fit(EVENTS)
    assert np.array_equal(tuned.weights["head.stem.weight"], frozen.weights["stem.weight"])
    with pytest.raises(InputError, match="do not fit"):
        create(head="cross", start_from=str(tmp_path / "frozen")).fit(EVENTS)


def test_unusable_models_are_refused(create):
    with pytest.raises(InputError, match="no model yet"):
        create().predict(EVENTS)
    with pytest.raises(InputError, match="only to the cross head"):
        create(head="cnn", center_source="backbone").fit(EVENTS)
    with pytest.raises(InputError, match="4 different events"):
        create().fit(EVENTS[EVENTS.event < 3])
    model = create().fit(EVENTS)
    with pytest.raises(InputError, match="another transformer"):
        replace(model, report=model.report | {"backbone digest": "other"}).predict(EVENTS)


def test_training_writes_the_probe_to_tensorboard(create, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    create(steps=3, probe_every=2, log_dir=str(tmp_path)).fit(toy_events(40, hits_per_particle=15, layers=2))
    scalars = EventAccumulator(str(tmp_path)).Reload().Scalars
    assert [point.step for point in scalars("validation/linear_probe/calorimeter/embedding/triplet_accuracy")] == [2, 3]


def test_one_command_compares_heads_and_losses(tiny_backbone, tmp_path):
    toy_events(20, hits_per_particle=15, layers=2).to_parquet(tmp_path / "train.parquet")
    command = [
        "compare-heads",
        tmp_path / "train.parquet",
        f"--set=backbone={tiny_backbone}",
        "--set=steps=2",
        "--set=width=8",
    ]
    result = json.loads(run(*command, "--json").stdout)
    assert result["events"] == {"train": 16, "validation": 2, "test": 2}
    rows = {(row["head"], row["loss"]): row for row in result["results"]}
    assert len(rows) == 12
    assert rows["cross", "focal"]["parameters"] - rows["cross-backbone", "focal"]["parameters"] == 8 * 2 + 2
    held_out = [row["test"][state] for row in rows.values() for state in ("uncalibrated", "calibrated")]
    assert len({sum(own["pairs"] for own in judged["reliability"]) for judged in held_out}) == 1
    assert "test log loss" in run(*command, "--head", "mlp", "--loss", "focal").stdout
    assert "Choose from" in run(*command, "--head", "rnn").stderr
