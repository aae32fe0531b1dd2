"""Damage for training. Gain drift, noise and hot cells are never part of it: they test how a model generalises."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from caloarena.data.energy.corruptions import Mask, corrupt_each, layer_failures
from caloarena.data.energy.geometry import Geometry
from caloarena.data.energy.showers import Showers, Voxels, fingerprints
from caloarena.data.energy.split import stratified_split

VALIDATION_FRACTION = 0.15
_SPLIT_SEED = 20261027


@dataclass(frozen=True)
class Mix:
    """How often a training shower gets each kind of damage."""

    clean: float = 0
    random_dead: float = 0
    block_dead: float = 0
    layer: float = 0
    layers_by_size: bool = False  # otherwise every layer fails equally often

    def apply(
        self, voxels: Voxels, geometry: Geometry, rng: np.random.Generator
    ) -> tuple[Voxels, Mask, NDArray[np.int64]]:
        """Return the damaged showers, their masks, and the number of each one's scenario."""
        layers = np.array([layer.voxels if self.layers_by_size else 1 for layer in geometry.layers])
        shares = [self.clean, self.random_dead, self.block_dead, *(self.layer * layers / layers.sum())]
        scenarios = ["clean", "random_dead", "block_dead", *layer_failures(geometry)]
        choice = rng.choice(len(scenarios), len(voxels), p=shares)
        return *corrupt_each(voxels, geometry, scenarios, choice, seed=rng), choice


# The dead voxels of the default scenarios, in about their proportions.
LIKE_THE_TEST = Mix(clean=0.25, random_dead=0.1, block_dead=0.15, layer=0.5)


def hold_out(showers: Showers) -> tuple[Showers, Showers]:
    """Split into training and validation showers by content and energy, alike for every model and row order."""
    rows = np.lexsort((showers.labels, fingerprints(showers.voxels)))
    train, validation = stratified_split(rows, showers.gev, VALIDATION_FRACTION, np.random.default_rng(_SPLIT_SEED))
    return showers.take(train), showers.take(validation)
