"""The energy task's definitions in plain NumPy: the benchmarks' peer, and the tests' oracle."""

import math

import numpy as np


def corrupt_event(shower, geometry, scenario, rng):
    """Damage one shower, step by step as the definition reads."""
    shower, mask = shower.copy(), np.ones(len(shower), bool)
    dead = round(0.05 * len(shower))
    if scenario == "random_dead":
        mask[rng.choice(len(shower), dead, replace=False)] = False
    if scenario in ("block_dead", "mixed"):
        sizes = np.array([layer.voxels for layer in geometry.layers])
        position = rng.choice(len(sizes), p=sizes / sizes.sum())
        layer = geometry.layers[position]
        height = _block_shape(layer, dead)[1]
        mask[_block(geometry, position, rng.integers(layer.n_alpha), rng.integers(layer.n_radial - height + 1))] = False
    if scenario.startswith("layer_"):
        mask[_layer_slice(geometry, scenario)] = False
    shower[~mask] = 0
    if scenario in ("gain_drift", "mixed"):
        for layer in geometry.slices:
            shower[layer] *= max(0, rng.normal(1, 0.05))
    if scenario in ("gaussian_noise", "mixed") and shower.any():
        shower += rng.normal(0, 0.02 * np.median(shower[shower > 0]), len(shower))
        shower = np.maximum(shower, 0)
    if scenario == "hot_cells":
        shower[rng.choice(len(shower), 2, replace=False)] += rng.lognormal(0, 0.5, 2)
    return shower, mask


def corrupt_by_event(showers, geometry, scenario, rng):
    damaged, mask = np.empty_like(showers), np.empty(showers.shape, bool)
    for event, shower in enumerate(showers):
        damaged[event], mask[event] = corrupt_event(shower, geometry, scenario, rng)
    return damaged, mask


def corrupt_vectorised(showers, geometry, scenario, rng):
    """The same with whole-array operations, as an experienced NumPy user would write it."""
    showers, mask = showers.copy(), np.ones(showers.shape, bool)
    events, voxels = showers.shape
    rows, dead = np.arange(events), round(0.05 * voxels)
    sizes = np.array([layer.voxels for layer in geometry.layers])
    if scenario == "random_dead":
        cells = rows[:, None], rng.random(showers.shape, np.float32).argpartition(dead, axis=1)[:, :dead]
        showers[cells], mask[cells] = 0, False
    if scenario in ("block_dead", "mixed"):
        chosen = rng.choice(len(sizes), events, p=sizes / sizes.sum())
        for position, layer in enumerate(geometry.layers):
            hit = rows[chosen == position, None]
            sector = rng.integers(layer.n_alpha, size=len(hit))
            ring = rng.integers(layer.n_radial - _block_shape(layer, dead)[1] + 1, size=len(hit))
            cells = hit, _block(geometry, position, sector, ring)
            showers[cells], mask[cells] = 0, False
    if scenario.startswith("layer_"):
        layer = _layer_slice(geometry, scenario)
        showers[:, layer], mask[:, layer] = 0, False
    if scenario in ("gain_drift", "mixed"):
        showers *= np.maximum(0, rng.normal(1, 0.05, (events, len(sizes)))).astype(np.float32).repeat(sizes, axis=1)
    if scenario in ("gaussian_noise", "mixed"):
        ordered, positive = np.sort(showers, axis=1), (showers > 0).sum(axis=1)
        median = (ordered[rows, -(positive // 2) - 1] + ordered[rows, -np.maximum((positive + 1) // 2, 1)]) / 2
        showers += 0.02 * median[:, None] * rng.standard_normal(showers.shape, np.float32)
        np.maximum(showers, 0, out=showers)
    if scenario == "hot_cells":
        first = rng.integers(voxels, size=events)
        for cells in (first, (first + rng.integers(1, voxels, size=events)) % voxels):
            showers[rows, cells] += rng.lognormal(0, 0.5, events)
    return showers, mask


def _layer_slice(geometry, scenario):
    return geometry.slices[[layer.id for layer in geometry.layers].index(int(scenario.removeprefix("layer_")))]


def _block_shape(layer, dead):
    width = min(layer.n_alpha, round(math.sqrt(dead)))
    return width, min(layer.n_radial, math.ceil(dead / width))


def _block(geometry, position, first_sector, first_ring):
    layer, dead = geometry.layers[position], round(0.05 * geometry.voxels)
    width, height = _block_shape(layer, dead)
    sectors, rings = np.divmod(np.arange(width * height)[:dead], height)
    sectors = np.add.outer(first_sector, sectors) % layer.n_alpha
    return geometry.slices[position].start + sectors * layer.n_radial + np.add.outer(first_ring, rings)


def metrics(true, predicted):
    residual = (predicted - true) / true
    return {
        "rmae": np.mean(np.abs(residual)),
        "bias": np.mean(residual),
        "r68": (np.quantile(residual, 0.84) - np.quantile(residual, 0.16)) / 2,
        "large_error": np.mean(np.abs(residual) > 0.20),
    }


def paired_bootstrap(differences, strata, rng, resamples=1000):
    """Resample the per-event differences between two models' errors, within each stratum."""
    parts = [differences[strata == stratum] for stratum in np.unique(strata)]
    sums = [sum(part[rng.integers(len(part), size=len(part))].sum() for part in parts) for _ in range(resamples)]
    return np.array(sums) / len(differences)
