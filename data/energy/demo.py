"""The Geant4 pions that ship with CaloArena, and which of them are kept for testing."""

from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from caloarena.data.energy.showers import Showers, fingerprints
from caloarena.scorer.arrays import open_arrays

SHIPPED_PIONS = Path(str(files("caloarena.data.energy") / "pions.hdf5"))
RESERVED_ONE_IN = 5


def is_reserved(showers: Showers) -> NDArray[np.bool_]:
    """Mark the fifth of any labelled showers that no shipped model trains on, and that the demo tests on.

    The choice depends on a shower's voxels and energy alone, so it is the same in every file that holds the shower.
    """
    content = np.column_stack([showers.voxels, showers.labels.astype(np.float32)])
    reserved: NDArray[np.bool_] = fingerprints(content) % RESERVED_ONE_IN == 0
    return reserved


def holds_shipped_pions(incident: NDArray[np.float64]) -> bool:
    """Recognise the shipped showers by their energies, which chance repeats only rarely."""
    with open_arrays(SHIPPED_PIONS) as arrays:
        shipped = arrays["incident_energies"].read()
    return bool(np.isin(incident.astype(np.float32), shipped).mean() > 0.1)
