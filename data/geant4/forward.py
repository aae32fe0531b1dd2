"""A forward hadron calorimeter like ePIC's LFHCal, which writes a shower library."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from caloarena.data.geant4.detector import SCINTILLATOR, Deposits, Detector, Plate, Primary, Rows
from caloarena.data.library.showers import CELL_CM, CELLS_ACROSS, SEGMENT_Z_CM

HADRONS = (211, -211, 2212, 2112)
ETA_RANGE = (1.2, 3.6)
HIGHEST_GEV = 50.0
ENERGY_STEP_MEV = 0.4
SAMPLING = 0.0274

_GRID = (len(SEGMENT_Z_CM), CELLS_ACROSS, CELLS_ACROSS)
_SCHEMA = pa.schema(
    {"shower": pa.int32(), "pdg": pa.int16()}
    | dict.fromkeys(("kinetic", "eta", "phi"), pa.float32())
    | dict.fromkeys(("ix", "iy", "iz"), pa.int16())
    | dict.fromkeys(("E", "T"), pa.float32())
)


class Forward(Detector):
    front = 3595.0
    radii = (150.0, 2700.0)
    plates = tuple(
        plate
        for number in range(65)
        for plate in (
            Plate("G4_W" if number < 4 else "G4_STAINLESS-STEEL", 16.0),
            Plate(SCINTILLATOR, 4.0, layer=(number + 5) // 10, sampling=SAMPLING),
        )
    )

    def draw_primary(self, rng: np.random.Generator) -> Primary:
        eta, phi = rng.uniform(*ETA_RANGE), rng.uniform(-math.pi, math.pi)
        direction = (math.cos(phi) / math.cosh(eta), math.sin(phi) / math.cosh(eta), math.tanh(eta))
        return Primary(int(rng.choice(HADRONS)), 1000 * HIGHEST_GEV ** math.sqrt(rng.random()), direction)

    def digitize(self, number: int, primary: Primary, deposits: Deposits) -> Rows:
        ix, iy = (np.floor(mm / (10 * CELL_CM) + CELLS_ACROSS / 2).astype(int) for mm in (deposits.x, deposits.y))
        cell_of_step = np.ravel_multi_index((deposits.layer, ix, iy), _GRID, mode="clip")
        cells, slot = np.unique(cell_of_step, return_inverse=True)
        counts = np.rint(np.bincount(slot, deposits.energy, len(cells)) / ENERGY_STEP_MEV)
        first = np.full(len(cells), np.inf)
        np.minimum.at(first, slot, deposits.time)

        seen = counts > 0
        x, y, z = primary.direction
        shower = {"shower": number, "pdg": primary.pdg, "kinetic": primary.kinetic / 1000}
        shower |= {"eta": math.atanh(z), "phi": math.atan2(y, x)}
        return {
            **{name: np.full(seen.sum(), value) for name, value in shower.items()},
            **dict(zip(("iz", "ix", "iy"), np.unravel_index(cells[seen], _GRID), strict=True)),
            "E": counts[seen] * ENERGY_STEP_MEV / 1000,
            "T": first[seen].round(1),
        }

    @contextmanager
    def writer(self, path: Path) -> Iterator[Callable[[Rows], None]]:
        with pq.ParquetWriter(path, _SCHEMA, compression="zstd") as file:
            yield lambda rows: file.write_table(pa.Table.from_pydict(rows, _SCHEMA))
