"""A slab like the ATLAS barrel, hit head-on by charged pions, which writes CaloChallenge's voxels."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from caloarena.data.energy.geometry import PIONS
from caloarena.data.energy.showers import ShowerWriter
from caloarena.data.geant4.detector import SCINTILLATOR, VACUUM, Deposits, Detector, Plate, Primary, Rows

THRESHOLD_MEV = 0.05
CONTINUOUS_LOG2_MEV = (8, 18)
# log₂ of the energy in MeV → relative frequency. As in CaloChallenge, the costly energies are rarer.
DISCRETE_LOG2_MEV = dict.fromkeys(range(8, 17), 20) | {17: 10, 18: 4, 19: 2, 20: 1}


def _argon(thickness: float, layer: int) -> Plate:
    return Plate("G4_lAr", thickness, layer, sampling=0.20)


def _electromagnetic(layer: int) -> tuple[Plate, Plate]:
    return Plate("G4_Pb", 2.6), _argon(7.4, layer)


def _tile(layer: int) -> tuple[Plate, Plate]:
    return Plate("G4_Fe", 15.0), Plate(SCINTILLATOR, 3.2, layer, sampling=0.030)


@dataclass(frozen=True)
class Barrel(Detector):
    """Energies are log-uniform, or powers of two if `discrete`."""

    discrete: bool = False

    front = 10.0
    radii = (0.0, 2500.0)
    plates = (
        Plate("G4_Al", 120.0),
        _argon(11.0, 0),
        Plate("G4_Al", 30.0),
        *(9 * _electromagnetic(1) + 32 * _electromagnetic(2) + 4 * _electromagnetic(3)),
        Plate("G4_Al", 130.0),
        Plate(VACUUM, 150.0),
        *(17 * _tile(12) + 47 * _tile(13) + 21 * _tile(14)),
    )

    def draw_primary(self, rng: np.random.Generator) -> Primary:
        if self.discrete:
            exponent = float(rng.choice(np.repeat(list(DISCRETE_LOG2_MEV), list(DISCRETE_LOG2_MEV.values()))))
        else:
            exponent = rng.uniform(*CONTINUOUS_LOG2_MEV)
        return Primary(int(rng.choice((211, -211))), 2**exponent, (0.0, 0.0, 1.0))

    def digitize(self, number: int, primary: Primary, deposits: Deposits) -> Rows:
        radius, angle = np.hypot(deposits.x, deposits.y), np.arctan2(deposits.y, deposits.x)
        layers = []
        for layer in PIONS.layers:
            here = deposits.layer == layer.id
            sectors = np.linspace(-math.pi, math.pi, layer.n_alpha + 1)
            bins = [sectors, np.array(layer.r_edges)]
            layers.append(np.histogram2d(angle[here], radius[here], bins, weights=deposits.energy[here])[0].ravel())
        voxels = np.concatenate(layers)
        voxels[voxels < THRESHOLD_MEV] = 0
        return {"incident_energies": np.array([[primary.kinetic]]), "showers": voxels[None].astype(np.float32)}

    @contextmanager
    def writer(self, path: Path) -> Iterator[Callable[[Rows], None]]:
        with ShowerWriter(path, PIONS) as file:
            yield lambda rows: file.append(**rows)
