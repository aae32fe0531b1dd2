"""Read and write showers in CaloChallenge's HDF5 format. All energies here are in MeV, as in the files."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from caloarena.data.energy.geometry import PIONS, Geometry, default_geometry, parse_geometry, read_geometry
from caloarena.scorer.arrays import StoredArray, open_arrays
from caloarena.scorer.errors import InputError

Voxels = NDArray[np.float32]

MEV_PER_GEV = 1000.0
GEOMETRY_ARRAY = "binning_xml"  # our files carry their binning XML, as bytes, so that they can be used alone
BATCH_VALUES = 4_000_000
CHUNK_VALUES = 60_000
ENERGY_RANGE = (1e-3, 1e12)
_PER_EVENT = ("showers", "incident_energies", "id", "mask")


@dataclass(frozen=True)
class Showers:
    """A row per event. Only labelled files have `incident`; ids and mask default to row numbers and ones."""

    ids: NDArray[np.int64]
    voxels: Voxels
    mask: NDArray[np.bool_]
    incident: NDArray[np.float64] | None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def labels(self) -> NDArray[np.float64]:
        if self.incident is None:
            raise InputError("These showers have no incident energies.")
        return self.incident

    @property
    def gev(self) -> NDArray[np.float64]:
        """The true energies in the unit of submissions."""
        return self.labels / MEV_PER_GEV

    def take(self, rows: NDArray[Any] | slice) -> "Showers":
        incident = None if self.incident is None else self.incident[rows]
        return Showers(self.ids[rows], self.voxels[rows], self.mask[rows], incident)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        energies = [part.incident for part in parts if part.incident is not None]
        return cls(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.voxels for part in parts]),
            np.concatenate([part.mask for part in parts]),
            np.concatenate(energies) if len(energies) == len(parts) else None,
        )


class ShowerFile:
    """An open file whose layout has been checked. Values are checked as they are read."""

    def __init__(self, path: Path, arrays: Mapping[str, StoredArray], *, labelled: bool) -> None:
        self.path, self._arrays = path, arrays
        for name in ("showers", "incident_energies") if labelled else ("showers",):
            if name not in arrays:
                found = ", ".join(arrays) or "no numeric array"
                raise InputError(f"{path} has no array {name!r}, as CaloChallenge files do. It holds: {found}.")
        shape = arrays["showers"].shape
        if len(shape) != 2 or 0 in shape:
            raise InputError(f"'showers' in {path} has shape {shape}. It needs a row of voxels for each event.")
        self.events, self.voxels = shape
        one_per_event: list[tuple[int, ...]] = [(self.events, 1), (self.events,)]
        for name, shapes in (("incident_energies", one_per_event), ("id", one_per_event), ("mask", [shape])):
            if name in arrays and arrays[name].shape not in shapes:
                raise InputError(f"{name!r} in {path} has shape {arrays[name].shape}, not {shapes[0]}.")

    def geometry(self, xml: str | Path | None = None, *, particle: str | None = None) -> Geometry:
        """Take the geometry from the XML, else from the file itself, else the pions' if the voxel count is theirs."""
        if xml is not None:
            return read_geometry(xml, voxels=self.voxels, particle=particle)
        if GEOMETRY_ARRAY in self._arrays:
            return parse_geometry(self._arrays[GEOMETRY_ARRAY].read().tobytes(), str(self.path), voxels=self.voxels)
        return default_geometry(self.voxels, str(self.path))

    def batches(self) -> Iterator[Showers]:
        step = batch_rows(self.voxels)
        return (self.read(start, min(start + step, self.events)) for start in range(0, self.events, step))

    def read(self, start: int, stop: int) -> Showers:
        found = {name: array.read(start, stop) for name, array in self._arrays.items() if name in _PER_EVENT}
        with np.errstate(over="ignore"):
            voxels = np.add(found["showers"], 0, dtype=np.float32, order="C")  # −0 becomes 0, and hashes as 0
        usable = (voxels.min(axis=1) >= 0) & (voxels.max(axis=1) <= ENERGY_RANGE[1])
        self._require(usable, start, "a voxel energy that is negative, NaN or impossibly large")
        incident = None
        if "incident_energies" in found:
            incident = found["incident_energies"].astype(np.float64).ravel()
            usable = (incident >= ENERGY_RANGE[0]) & (incident <= ENERGY_RANGE[1])
            self._require(usable, start, "an incident energy that is zero, negative, NaN or impossibly large")
        ids = found["id"].astype(np.int64).ravel() if "id" in found else np.arange(start, stop)
        mask = found["mask"] != 0 if "mask" in found else np.ones(voxels.shape, np.bool_)
        return Showers(ids, voxels, mask, incident)

    def _require(self, usable: NDArray[np.bool_], start: int, fault: str) -> None:
        if not usable.all():
            raise InputError(f"Event {start + int(usable.argmin()):,} of {self.path} (counting from 0) has {fault}.")


@contextmanager
def open_showers(path: str | Path, *, labelled: bool = False) -> Iterator[ShowerFile]:
    with open_arrays(path, max_bytes=None) as arrays:
        yield ShowerFile(Path(path), arrays, labelled=labelled)


def common_geometry(
    paths: Sequence[str | Path], xml: str | Path | None = None, *, particle: str | None = None
) -> Geometry:
    """Return the geometry that all these files share."""
    geometries = []
    for path in paths:
        with open_showers(path) as file:
            geometries.append(file.geometry(xml, particle=particle))
        if geometries[-1] != geometries[0]:
            raise InputError(f"{paths[0]} and {path} have different geometries.")
    return geometries[0]


def read_showers(*paths: str | Path, labelled: bool = False) -> Showers:
    """Read whole files of one geometry into memory."""
    parts: list[Showers] = []
    for path in paths:
        with open_showers(path, labelled=labelled) as file:
            parts.extend(file.batches())
    return Showers.concatenate(parts)


def batch_rows(voxels: int) -> int:
    return max(1, BATCH_VALUES // voxels)


def fingerprints(voxels: Voxels, *, key: bytes = b"") -> NDArray[np.uint64]:
    """Hash each shower's content."""
    rows = np.ascontiguousarray(voxels, "<f4")
    return np.frombuffer(b"".join(hashlib.blake2b(row, digest_size=8, key=key).digest() for row in rows), "<u8")


class ShowerWriter:
    """Write a file batch by batch: `with ShowerWriter(path, geometry) as writer: writer.append(showers=…, …)`."""

    def __init__(self, path: str | Path, geometry: Geometry) -> None:
        self._file = h5py.File(path, "w")
        self._file[GEOMETRY_ARRAY] = np.frombuffer(geometry.to_xml().encode(), np.uint8)

    def append(self, **arrays: NDArray[Any]) -> None:
        for name, rows in arrays.items():
            if name not in self._file:
                width = rows.shape[1:]
                self._file.create_dataset(
                    name,
                    (0, *width),
                    rows.dtype,
                    maxshape=(None, *width),
                    chunks=(max(1, CHUNK_VALUES // max(width, default=1)), *width),
                    compression="gzip",
                    compression_opts=1,
                )
            _extend(self._file[name], rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


def _extend(dataset: h5py.Dataset, rows: NDArray[Any]) -> None:
    """Compress whole chunks with ISA-L, several times quicker than HDF5's zlib. HDF5 takes the odd rows."""
    from isal import isal_zlib

    start, step = len(dataset), dataset.chunks[0]
    dataset.resize(start + len(rows), axis=0)
    rows = np.ascontiguousarray(rows, dataset.dtype)
    pieces = [piece for piece in np.split(rows, range(-start % step, len(rows), step)) if len(piece)]
    with ThreadPoolExecutor() as pool:
        packed = list(pool.map(lambda piece: isal_zlib.compress(piece.data, 2), pieces))
    for piece, chunk in zip(pieces, packed, strict=True):
        if len(piece) == step:
            dataset.id.write_direct_chunk((start, 0)[: rows.ndim], chunk)
        else:
            dataset[start : start + len(piece)] = piece
        start += len(piece)


def write_showers(path: str | Path, voxels: NDArray[Any], incident: NDArray[Any], geometry: Geometry = PIONS) -> None:
    """Write a labelled CaloChallenge file from (events, voxels) deposits and one incident energy per event."""
    with ShowerWriter(path, geometry) as writer:
        writer.append(incident_energies=np.reshape(incident, (-1, 1)), showers=np.asarray(voxels, np.float32))
