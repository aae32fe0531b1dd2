"""The report's routing policy: for each dead layer, whichever of M11 and M12-C did better in validation."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from caloarena.baselines.energy.augmentation import hold_out
from caloarena.baselines.energy.base import Energies, EnergyBaseline, Estimator, layer_sums
from caloarena.baselines.energy.ensemble import part
from caloarena.baselines.energy.gated import M11, M12C
from caloarena.baselines.registry import get_entry
from caloarena.data.energy.corruptions import Mask, corrupt, layer_failures
from caloarena.data.energy.geometry import Geometry
from caloarena.data.energy.showers import Showers, Voxels
from caloarena.scorer.energy.metrics import rmae
from caloarena.scorer.errors import InputError

EXPERTS = {"m11": M11, "m12c": M12C}


@dataclass(kw_only=True, eq=False)
class Routed(EnergyBaseline):
    members: int = 5
    epochs: int = 60
    shipped_experts: bool = False  # route between the shipped ensembles, and train none

    def learn(self, showers: Showers) -> None:
        if not self.shipped_experts:
            for name, kind in EXPERTS.items():
                expert = kind(
                    members=self.members, epochs=self.epochs, seed=self.seed, device=self.device, progress=self.progress
                )
                expert.fit_showers(showers, self.geometry)
                self.weights |= {f"{name}/{key}": array for key, array in expert.weights.items()}
        policy = freeze_policy(*self._experts(), hold_out(showers)[1], self.geometry)
        self.weights["policy"] = policy
        self.report["layers_for_m12c"] = [self.geometry.layers[position].id for position in np.flatnonzero(policy)]

    def estimator(self) -> Estimator:
        general, specialist = self._experts()

        def estimate(voxels: Voxels, mask: Mask) -> Energies:
            energies, rows = np.empty(len(voxels)), to_specialist(voxels, mask, self.geometry, self.weights["policy"])
            for expert, its_rows in ((general, ~rows), (specialist, rows)):
                if its_rows.any():
                    energies[its_rows] = expert(voxels[its_rows], mask[its_rows])
            return energies

        return estimate

    def _experts(self) -> tuple[Estimator, Estimator]:
        estimators = []
        for name, kind in EXPERTS.items():
            if self.shipped_experts:
                expert = cast(M11, get_entry(name).load(device=self.device))
            else:
                expert = kind(members=self.members, device=self.device, weights=part(self.weights, name))
            if expert.geometry != self.geometry:
                raise InputError("The shipped experts are for the pion geometry. Set shipped_experts=false.")
            estimators.append(expert.estimator())
        return estimators[0], estimators[1]


def freeze_policy(
    general: Estimator, specialist: Estimator, validation: Showers, geometry: Geometry
) -> NDArray[np.bool_]:
    """Mark the layers whose failure the specialist bears better."""
    failures = (corrupt(validation.voxels, geometry, scenario) for scenario in layer_failures(geometry))
    return np.array(
        [rmae(validation.gev, specialist(*damaged)) < rmae(validation.gev, general(*damaged)) for damaged in failures]
    )


def to_specialist(voxels: Voxels, mask: Mask, geometry: Geometry, policy: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark showers in which one of the policy's layers is both masked and empty, and nothing else is dead."""
    working = layer_sums(mask, geometry)
    failed = (working == 0) & (layer_sums(voxels, geometry) == 0)
    damaged = working < [layer.voxels for layer in geometry.layers]
    return np.asarray((damaged.sum(axis=1) == 1) & (failed & policy).any(axis=1))
