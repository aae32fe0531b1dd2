"""Gradient-boosted trees on the layer sums, which predict a correction to the total."""

from dataclasses import dataclass

import numpy as np

from caloarena.baselines.energy.augmentation import LIKE_THE_TEST
from caloarena.baselines.energy.base import Energies, EnergyBaseline, Estimator, layer_sums
from caloarena.baselines.energy.trees import export_trees, predict_trees
from caloarena.data.energy.corruptions import Mask
from caloarena.data.energy.showers import MEV_PER_GEV, Showers, Voxels

_OFFSET_MEV = 30  # gives an empty shower a total to correct


@dataclass(kw_only=True, eq=False)
class Boosting(EnergyBaseline):
    trees: int = 300
    learning_rate: float = 0.1
    copies: int = 6  # damaged versions of each training shower

    def __post_init__(self) -> None:
        self.require_positive("trees", "learning_rate", "copies")

    def learn(self, showers: Showers) -> None:
        from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import, and not needed to predict

        rng = np.random.default_rng(self.seed)
        damaged = (LIKE_THE_TEST.apply(showers.voxels, self.geometry, rng) for _ in range(self.copies))
        features, totals = zip(*(self._features(voxels, mask) for voxels, mask, _ in damaged), strict=True)
        correction = np.tile(showers.gev, self.copies) / np.concatenate(totals)
        model = HistGradientBoostingRegressor(
            loss="absolute_error",
            max_iter=self.trees,
            learning_rate=self.learning_rate,
            min_samples_leaf=10 * self.copies,
            early_stopping=False,
            random_state=self.seed,
        )
        # rMAE is least at the median weighted by 1 / truth, and taking logarithms does not move a median.
        model.fit(np.concatenate(features), np.log(correction), sample_weight=1 / correction)
        self.weights |= export_trees(model)

    def estimator(self) -> Estimator:
        def estimate(voxels: Voxels, mask: Mask) -> Energies:
            features, total = self._features(voxels, mask)
            return total * np.exp(predict_trees(self.weights, features))

        return estimate

    def _features(self, voxels: Voxels, mask: Mask) -> tuple[Energies, Energies]:
        """Return each layer's share of the energy and its working voxels, with the total; and the total in GeV."""
        sums = layer_sums(voxels * mask, self.geometry)
        total = sums.sum(axis=1, dtype=np.float64) + _OFFSET_MEV
        return np.column_stack([sums / total[:, None], layer_sums(mask, self.geometry), total]), total / MEV_PER_GEV
