"""Add up the voxels, as they are or with a weight for each layer."""

from dataclasses import dataclass

import numpy as np

from caloarena.baselines.energy.base import Energies, EnergyBaseline, Estimator, layer_sums
from caloarena.data.energy.corruptions import Mask
from caloarena.data.energy.showers import MEV_PER_GEV, Showers, Voxels

_REWEIGHTINGS = 30


@dataclass(kw_only=True, eq=False)
class Sum(EnergyBaseline):
    def learn(self, showers: Showers) -> None:
        """There is nothing to learn."""

    def estimator(self) -> Estimator:
        return lambda voxels, mask: voxels.sum(axis=1, dtype=np.float64) / MEV_PER_GEV


@dataclass(kw_only=True, eq=False)
class CalibratedSum(EnergyBaseline):
    """A weight for each layer and an offset, fitted to undamaged showers. It ignores the mask."""

    def learn(self, showers: Showers) -> None:
        from scipy.optimize import nnls  # slow to import, and not needed to predict

        relative = self._terms(showers.voxels) / showers.gev[:, None]
        # Least squares with weights 1 / |residual| converges on the least rMAE.
        scale = np.ones(len(showers))
        for _ in range(_REWEIGHTINGS):
            coefficients, _ = nnls(relative * scale[:, None], scale)
            scale = np.maximum(np.abs(relative @ coefficients - 1), 1e-3) ** -0.5
        self.weights["coefficients"] = coefficients
        self.report |= {"layer_weights": coefficients[:-1].round(3).tolist(), "offset_gev": float(coefficients[-1])}

    def estimator(self) -> Estimator:
        def estimate(voxels: Voxels, mask: Mask) -> Energies:
            return np.asarray(self._terms(voxels) @ self.weights["coefficients"])

        return estimate

    def _terms(self, voxels: Voxels) -> Energies:
        return np.column_stack([layer_sums(voxels, self.geometry) / MEV_PER_GEV, np.ones(len(voxels))])
