import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks import energy_reference as reference
from caloarena.data.energy import corruptions
from caloarena.data.energy.corruptions import corrupt, corrupt_each, default_scenarios
from caloarena.data.energy.geometry import PIONS, Geometry, Layer
from caloarena.scorer.errors import InputError
from tests.support.energy import toy_showers

SHOWERS = toy_showers(3000)[0]
FLAT = np.full((4000, 533), 100, np.float32)


def test_pions_have_fourteen_scenarios_and_the_control_is_not_one():
    assert default_scenarios(PIONS)[7:] == [f"layer_{layer}" for layer in (0, 1, 2, 3, 12, 13, 14)]
    assert len(default_scenarios(PIONS)) == 14


@pytest.mark.parametrize("oracle", [reference.corrupt_by_event, reference.corrupt_vectorised])
@pytest.mark.parametrize("scenario", default_scenarios(PIONS)[:9])
def test_damage_is_distributed_as_in_the_plain_definition(scenario, oracle):
    showers = SHOWERS[:1500]
    ours, plain = corrupt(showers, PIONS, scenario, seed=1), oracle(showers, PIONS, scenario, np.random.default_rng(2))
    for describe in (
        lambda voxels, mask: np.abs(voxels - showers).sum(axis=1) / showers.sum(axis=1),
        lambda voxels, mask: (voxels > 0).sum(axis=1),
        lambda voxels, mask: mask.argmin(axis=1),
    ):
        assert stats.ks_2samp(describe(*ours), describe(*plain), method="asymp").pvalue > 1e-3


def test_random_dead_kills_27_voxels_uniformly():
    voxels, mask = corrupt(FLAT, PIONS, "random_dead", seed=0)
    assert ((~mask).sum(axis=1) == 27).all()
    np.testing.assert_array_equal(voxels, FLAT * mask)
    assert stats.chisquare((~mask).sum(axis=0)).pvalue > 1e-3


def test_dead_blocks_are_just_the_possible_ones_and_layers_are_weighted_by_size():
    voxels, mask = corrupt(np.tile(FLAT, (3, 1)), PIONS, "block_dead", seed=0)
    possible = {
        frozenset(reference._block(PIONS, position, sector, ring).tolist())
        for position, layer in enumerate(PIONS.layers)
        for sector in range(layer.n_alpha)
        for ring in range(layer.n_radial - 5 if layer.n_alpha > 1 else 1)
    }
    assert {frozenset(np.flatnonzero(~row).tolist()) for row in mask} == possible
    assert {len(block) for block in possible} == {5, 8, 10, 27}
    np.testing.assert_array_equal(voxels > 0, mask)
    hits = [(~mask[:, layer]).any(axis=1).sum() for layer in PIONS.slices]
    assert stats.chisquare(hits, [len(mask) * layer.voxels / 533 for layer in PIONS.layers]).pvalue > 1e-3


def test_a_layer_failure_empties_the_layer_and_the_control_does_not():
    voxels, mask = corrupt(FLAT, PIONS, "layer_12")
    assert np.flatnonzero(~mask[0]).tolist() == list(range(213, 363))
    np.testing.assert_array_equal(voxels, FLAT * mask)
    kept, same_mask = corrupt(FLAT, PIONS, "mask_only_12")
    np.testing.assert_array_equal(kept, FLAT)
    np.testing.assert_array_equal(same_mask, mask)


def test_gains_are_independent_by_layer():
    voxels, mask = corrupt(FLAT, PIONS, "gain_drift", seed=0)
    assert mask.all()
    assert all(np.ptp(voxels[:, layer], axis=1).max() == 0 for layer in PIONS.slices)
    gains = voxels[:, [layer.start for layer in PIONS.slices]] / 100
    np.testing.assert_allclose(np.cov(gains.T), 0.05**2 * np.eye(7), atol=2e-4)


def test_noise_is_normal_into_the_tails():
    noise = (corrupt(FLAT, PIONS, "gaussian_noise", seed=0)[0].ravel() - 100) / 2
    edges = np.array([-np.inf, *np.linspace(-4.3, 4.3, 87), np.inf])
    assert stats.chisquare(np.histogram(noise, edges)[0], np.diff(stats.norm.cdf(edges)) * len(noise)).pvalue > 1e-3
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.003


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0, 0.5, 1, 3]) | st.floats(0, 2.0**40, width=32), min_size=1, max_size=40))
def test_the_noise_scale_is_the_median_positive_voxel(values):
    shower = np.array(values, np.float32)
    expected = np.median(shower[shower > 0].astype(float)) if shower.any() else 0
    assert corruptions._median_positive(shower.view(np.int32)) == pytest.approx(expected, rel=1e-6)


def test_two_cells_get_a_log_normal_spike():
    voxels, mask = corrupt(0 * FLAT, PIONS, "hot_cells", seed=0)
    assert mask.all()
    assert ((voxels > 0).sum(axis=1) == 2).all()
    assert stats.kstest(np.log(voxels[voxels > 0]) / 0.5, "norm").pvalue > 1e-3


def test_the_seed_alone_decides_and_the_input_is_kept(monkeypatch):
    before = SHOWERS.copy()
    threaded = corrupt(SHOWERS, PIONS, "mixed", seed=5)
    monkeypatch.setattr(corruptions, "_VALUES_FOR_THREADS", 10**9)
    np.testing.assert_array_equal(threaded, corrupt(SHOWERS.astype(float), PIONS, "mixed", seed=5))
    assert (threaded[0] != corrupt(SHOWERS, PIONS, "mixed", seed=6)[0]).any()
    np.testing.assert_array_equal(SHOWERS, before)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 50)), min_size=1, max_size=5))
def test_any_geometry_loses_five_percent_or_a_whole_layer(shapes):
    geometry = Geometry(tuple(Layer(i, tuple(range(rings + 1)), sectors) for i, (rings, sectors) in enumerate(shapes)))
    dead = max(1, round(0.05 * geometry.voxels))
    _, mask = corrupt(np.ones((20, geometry.voxels)), geometry, "block_dead", seed=0)
    for row in mask:
        (layer,) = (layer for layer in geometry.slices if not row[layer].all())
        assert (~row).sum() == min(dead, len(row[layer]))


def test_each_event_gets_its_own_scenario():
    _, mask = corrupt_each(FLAT[:3], PIONS, ["clean", "layer_0", "random_dead"], np.array([2, 0, 1]))
    assert (~mask).sum(axis=1).tolist() == [27, 0, 8]


def test_unknown_scenarios_and_wrong_widths_are_refused():
    with pytest.raises(InputError, match="N one of 0, 1, 2, 3, 12, 13, 14"):
        corrupt(FLAT, PIONS, "layer_4")
    with pytest.raises(InputError, match="shape"):
        corrupt(FLAT[:, :500], PIONS, "clean")
