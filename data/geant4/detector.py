"""What the simulation needs to know of a detector. Units are Geant4's: mm, MeV and ns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Rows = dict[str, NDArray[Any]]

SCINTILLATOR = "G4_POLYSTYRENE"
VACUUM = "G4_Galactic"


@dataclass(frozen=True)
class Plate:
    """One sheet of a stack along z. An active one adds its visible energy over `sampling` to the readout `layer`."""

    material: str
    thickness: float
    layer: int | None = None
    sampling: float = 1.0


@dataclass(frozen=True)
class Primary:
    """A particle that starts at the origin."""

    pdg: int
    kinetic: float
    direction: tuple[float, float, float]


@dataclass(frozen=True)
class Deposits:
    """One shower's steps in the active plates. `energy` is already corrected for sampling."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    layer: NDArray[np.int64]
    energy: NDArray[np.float64]
    time: NDArray[np.float64]


class Detector(ABC):
    """A stack of discs from z = `front`, the beam that is shot at it, and the file that it writes."""

    front: ClassVar[float]
    radii: ClassVar[tuple[float, float]]
    plates: ClassVar[Sequence[Plate]]

    @abstractmethod
    def draw_primary(self, rng: np.random.Generator) -> Primary: ...

    @abstractmethod
    def digitize(self, number: int, primary: Primary, deposits: Deposits) -> Rows:
        """Turn one shower into rows of the output."""

    @abstractmethod
    def writer(self, path: Path) -> AbstractContextManager[Callable[[Rows], None]]:
        """Open the output, and give a function that appends rows to it."""
