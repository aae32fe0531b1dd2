"""The report's preprocessing: logarithms, standardised with figures from the undamaged training showers alone."""

from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from caloarena.data.energy.showers import Showers

_SMALLEST_SPREAD = 1e-6  # a beam of one energy has none


class Scaling(NamedTuple):
    voxel_scale: float
    voxel_mean: float
    voxel_spread: float
    log_energy_mean: float
    log_energy_spread: float

    @classmethod
    def fit(cls, train: Showers) -> Self:
        scale = float(np.median(train.voxels[train.voxels > 0]))
        figures = [scale]
        for values in (np.log1p(train.voxels / scale), np.log(train.gev)):
            figures += [float(values.mean(dtype=np.float64)), max(float(values.std()), _SMALLEST_SPREAD)]
        return cls(*figures)

    def inputs(self, voxels: Tensor) -> Tensor:
        return (voxels / self.voxel_scale).log1p_().sub_(self.voxel_mean).div_(self.voxel_spread)

    def target(self, energy: Tensor) -> Tensor:
        return (energy.clamp(min=1e-12).log() - self.log_energy_mean) / self.log_energy_spread

    def energy(self, target: Tensor) -> Tensor:
        return (target * self.log_energy_spread + self.log_energy_mean).exp()
