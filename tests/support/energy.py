"""Showers for the energy tests."""

from functools import cache

import h5py
import numpy as np

from caloarena.data.energy.demo import SHIPPED_PIONS, is_reserved
from caloarena.data.energy.showers import read_showers
from caloarena.data.preparer import Progress


@cache
def shipped_pions():
    return read_showers(SHIPPED_PIONS, labelled=True)


@cache
def reserved_pions():
    return shipped_pions().take(is_reserved(shipped_pions()))


def toy_showers(events, voxels=533, seed=0, energies=None):
    """Sparse showers that add up to about 80% of a log-uniform energy, both in MeV."""
    rng = np.random.default_rng(seed)
    incident = 2 ** rng.uniform(8, 14, events) if energies is None else rng.choice(energies, events)
    shares = rng.exponential(size=(events, voxels)) * (rng.random((events, voxels)) < 0.3) + np.eye(1, voxels)
    deposited = incident * rng.normal(0.8, 0.04, events)
    return (shares / shares.sum(axis=1)[:, None] * deposited[:, None]).astype(np.float32), incident


def write_calochallenge(path, voxels, incident, **more):
    """Write as the CaloChallenge does: float64, and no geometry."""
    with h5py.File(path, "w") as file:
        file["showers"], file["incident_energies"] = np.asarray(voxels, float), np.reshape(incident, (-1, 1))
        file.update(more)
    return path


class Notes(Progress):
    text = ""

    def note(self, message):
        self.text += message + "\n"
