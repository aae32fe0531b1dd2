from functools import cache

import numpy as np
import pytest

from caloarena.baselines.registry import entries, get_entry
from caloarena.data.energy.corruptions import corrupt_each, default_scenarios
from caloarena.data.energy.geometry import PIONS
from caloarena.scorer.energy.metrics import rmae
from tests.support.energy import reserved_pions

TRAINED = [entry for entry in entries() if entry.task == "energy" and entry.trained]


@cache
def damaged():
    choice = np.arange(len(reserved_pions())) % 14
    return corrupt_each(reserved_pions().voxels, PIONS, default_scenarios(PIONS), choice, seed=0)


def load(name):
    if get_entry(name).missing_extra:
        pytest.skip("needs torch")
    return get_entry(name).load()


@cache
def score(name):
    return rmae(reserved_pions().gev, load(name).estimator()(*damaged()))


@pytest.mark.parametrize("entry", TRAINED, ids=lambda entry: entry.name)
def test_every_shipped_model_beats_the_sum_on_showers_it_never_saw(entry):
    assert load(entry.name).skip_reserved
    assert score(entry.name) < score("sum")


def test_robust_has_at_most_three_quarters_of_m11s_error_from_the_same_showers():
    assert load("robust").report["training_hash"] == load("m11").report["training_hash"]
    assert score("robust") <= 0.75 * score("m11")


def test_the_weights_stay_small():
    assert get_entry("m11").shipped_model.stat().st_size <= 10_000_000
    assert sum(entry.shipped_model.stat().st_size for entry in TRAINED) <= 17_000_000


def test_bfloat16_leaves_the_score_alone(monkeypatch):
    model, rows = load("m11"), slice(2000)
    scores = []
    for native in (True, False):
        monkeypatch.setattr("caloarena.baselines.energy.gated.has_bfloat16", lambda device, native=native: native)
        scores.append(rmae(reserved_pions().gev[rows], model.estimator()(*(part[rows] for part in damaged()))))
    assert 0 < abs(scores[0] - scores[1]) < 0.001
