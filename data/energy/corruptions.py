"""Damage showers as a failing detector would. Energies are in MeV; a mask is True where a voxel works."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from caloarena.data.energy.draws import below, normal
from caloarena.data.energy.geometry import Geometry, Layer
from caloarena.data.energy.showers import Voxels
from caloarena.scorer.energy.scenarios import BROAD, layer_failure, mask_only
from caloarena.scorer.errors import InputError
from caloarena.scorer.jit import in_parallel, kernel

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]
Seed = int | np.random.Generator | None

DEAD_FRACTION = 0.05
GAIN_SPREAD = 0.05
NOISE_FRACTION = 0.02  # of the event's median positive voxel
HOT_LOG_SPREAD = 0.5  # around a spike of 1 MeV

_RANDOM, _BLOCK, _GAIN, _NOISE, _HOT, _MASK_LAYER, _EMPTY_LAYER = (1 << bit for bit in range(7))
_STEPS = dict(zip(BROAD, (0, _RANDOM, _BLOCK, _GAIN, _NOISE, _HOT, _BLOCK | _GAIN | _NOISE), strict=True))
_VALUES_FOR_THREADS = 1_000_000


def layer_failures(geometry: Geometry) -> list[str]:
    return [layer_failure(layer.id) for layer in geometry.layers]


def default_scenarios(geometry: Geometry) -> list[str]:
    """The seven broad scenarios, and the failure of each layer."""
    return [*BROAD, *layer_failures(geometry)]


def check_scenarios(scenarios: Sequence[str], geometry: Geometry) -> None:
    known = _recipes(geometry)
    for scenario in scenarios:
        if scenario not in known:
            ids = ", ".join(str(layer.id) for layer in geometry.layers)
            raise InputError(
                f"There is no scenario {scenario!r}. Choose from {', '.join(BROAD)}, "
                f"and layer_N or mask_only_N with N one of {ids}."
            )


def corrupt(voxels: NDArray[Any], geometry: Geometry, scenario: str, *, seed: Seed = None) -> tuple[Voxels, Mask]:
    """Return damaged copies of showers, and their masks, under one scenario."""
    return corrupt_each(voxels, geometry, [scenario], np.zeros(len(voxels), np.int64), seed=seed)


def corrupt_each(
    voxels: NDArray[Any], geometry: Geometry, scenarios: Sequence[str], choice: NDArray[Any], *, seed: Seed = None
) -> tuple[Voxels, Mask]:
    """Give event i the scenario `scenarios[choice[i]]`. The result does not depend on the number of cores."""
    check_scenarios(scenarios, geometry)
    clean = np.ascontiguousarray(voxels, np.float32)
    if clean.shape != (len(choice), geometry.voxels):
        raise InputError(f"The showers have shape {clean.shape}, not {(len(choice), geometry.voxels)}.")
    known = _recipes(geometry)
    recipes = np.array([known[scenario] for scenario in scenarios]).take(choice, axis=0)
    states = np.random.default_rng(seed).integers(2**64, size=len(clean), dtype=np.uint64)
    dead = max(1, round(DEAD_FRACTION * geometry.voxels))
    layers = np.array(
        [
            (place.start, place.stop, layer.n_alpha, layer.n_radial, *_block_shape(layer, dead))
            for layer, place in zip(geometry.layers, geometry.slices, strict=True)
        ]
    )
    damaged, mask = np.empty_like(clean), np.empty(clean.shape, np.bool_)

    def work(start: int, stop: int) -> None:
        rows = slice(start, stop)
        _damage(clean[rows], damaged[rows], mask[rows], recipes[rows], states[rows], layers, dead)

    if clean.size < _VALUES_FOR_THREADS:
        work(0, len(clean))
    else:
        in_parallel(work, len(clean))
    return damaged, mask


def _recipes(geometry: Geometry) -> dict[str, tuple[int, int]]:
    """Map each scenario to its steps, and to the position of the layer that it concerns."""
    recipes = {name: (steps, 0) for name, steps in _STEPS.items()}
    for position, layer in enumerate(geometry.layers):
        recipes[layer_failure(layer.id)] = _MASK_LAYER | _EMPTY_LAYER, position
        recipes[mask_only(layer.id)] = _MASK_LAYER, position
    return recipes


def _block_shape(layer: Layer, dead: int) -> tuple[int, int]:
    """Count a dead block's sectors and rings. Where a layer has too few rings to hold the block, it is widened."""
    width = min(layer.n_alpha, round(math.sqrt(dead)))
    height = min(layer.n_radial, math.ceil(dead / width))
    return min(layer.n_alpha, max(width, math.ceil(dead / height))), height


@kernel
def _damage(
    clean: Voxels,
    showers: Voxels,
    masks: Mask,
    recipes: Integers,
    states: NDArray[np.uint64],
    layers: Integers,
    dead: int,
) -> None:
    for event in range(len(showers)):
        shower, mask, state = showers[event], masks[event], states[event]
        for voxel in range(len(shower)):  # copied one by one, a shower is still in the cache when it is damaged
            shower[voxel] = clean[event, voxel]
        mask[:] = True
        steps, failed = recipes[event, 0], recipes[event, 1]
        if steps & _MASK_LAYER:
            mask[layers[failed, 0] : layers[failed, 1]] = False
        if steps & _EMPTY_LAYER:
            shower[layers[failed, 0] : layers[failed, 1]] = 0
        if steps & _RANDOM:
            state = _kill_at_random(state, shower, mask, dead)
        if steps & _BLOCK:
            state = _kill_block(state, shower, mask, layers, dead)
        if steps & _GAIN:
            state = _drift_gains(state, shower, layers)
        if steps & _NOISE:
            state = _add_noise(state, shower)
        if steps & _HOT:
            state = _heat_two_cells(state, shower)


@kernel
def _kill_at_random(state: np.uint64, shower: Voxels, mask: Mask, dead: int) -> np.uint64:
    while dead:
        state, voxel = below(state, len(shower))
        dead -= mask[voxel]  # a voxel that is drawn again does not count
        shower[voxel], mask[voxel] = 0, False
    return state


@kernel
def _kill_block(state: np.uint64, shower: Voxels, mask: Mask, layers: Integers, dead: int) -> np.uint64:
    state, voxel = below(state, len(shower))  # a random voxel's layer: so layers are weighted by their sizes
    layer = 0
    while layers[layer, 1] <= voxel:
        layer += 1
    first, _, n_alpha, n_radial, width, height = layers[layer]
    state, first_sector = below(state, n_alpha)
    state, first_ring = below(state, n_radial - height + 1)
    for sector in range(width):
        start = first + (first_sector + sector) % n_alpha * n_radial + first_ring
        for voxel in range(start, start + min(height, dead - sector * height)):
            shower[voxel], mask[voxel] = 0, False
    return state


@kernel
def _drift_gains(state: np.uint64, shower: Voxels, layers: Integers) -> np.uint64:
    for layer in range(len(layers)):
        state, drift = normal(state)
        gain = np.float32(max(0.0, 1 + GAIN_SPREAD * drift))
        voxels = shower[layers[layer, 0] : layers[layer, 1]]
        for voxel in range(len(voxels)):
            voxels[voxel] *= gain
    return state


@kernel
def _add_noise(state: np.uint64, shower: Voxels) -> np.uint64:
    sigma = NOISE_FRACTION * _median_positive(shower.view(np.int32))
    for voxel in range(len(shower)):
        state, noise = normal(state)
        shower[voxel] = max(0.0, shower[voxel] + sigma * noise)
    return state


@kernel
def _heat_two_cells(state: np.uint64, shower: Voxels) -> np.uint64:
    state, first = below(state, len(shower))
    state, distance = below(state, len(shower) - 1)
    for voxel in (first, (first + 1 + distance) % len(shower)):
        state, spike = normal(state)
        shower[voxel] += math.exp(HOT_LOG_SPREAD * spike)
    return state


@kernel
def _median_positive(bits: NDArray[np.int32]) -> float:
    """Take the median of the positive float32 values with these bit patterns, or 0 where there is none.

    Such patterns sort as their values do, so bisection on counts finds it. Unlike a sort, that vectorises.
    """
    positive = _count_above(bits, np.int32(0))
    if not positive:
        return 0.0
    upper_half = (positive + 1) // 2
    low, high = np.int32(0), np.int32(0x7F800000)  # the upper middle value lies in (low, high]
    while high - low > 1:
        middle = np.int32(low + (high - low) // 2)
        count = _count_above(bits, middle)
        low, high = (middle, high) if count >= upper_half else (low, middle)
        if count == upper_half:
            break
    upper, lower = np.int32(0x7F800000), np.int32(0)
    for voxel in range(len(bits)):
        upper = min(upper, bits[voxel] if bits[voxel] > low else np.int32(0x7F800000))
        lower = max(lower, bits[voxel] if bits[voxel] <= low else np.int32(0))
    if positive % 2 or _count_above(bits, low) > upper_half:
        lower = upper
    return (float(np.int32(upper).view(np.float32)) + float(np.int32(lower).view(np.float32))) / 2


@kernel
def _count_above(bits: NDArray[np.int32], threshold: np.int32) -> int:
    count = np.int32(0)
    for voxel in range(len(bits)):
        count = np.int32(count + (bits[voxel] > threshold))
    return int(count)
