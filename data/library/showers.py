"""A library of single showers in the forward calorimeter, as `caloarena simulate forward` writes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from caloarena.scorer.errors import InputError

CELLS_ACROSS = 108
CELL_CM = 5.0
SEGMENT_Z_CM = (365.3, 380.3, 400.3, 420.3, 440.3, 460.3, 480.3)

# No model trains on a shower whose number is a multiple of this: the demo's test events are made of them.
RESERVED_EVERY = 7

SHIPPED_LIBRARY = Path(str(files("caloarena.data.library") / "forward_showers.parquet"))

_CELL_COLUMNS = {"ix": np.int16, "iy": np.int16, "iz": np.int16, "E": np.float32, "T": np.float32}
_COLUMNS = ["shower", *_CELL_COLUMNS]


@dataclass(frozen=True)
class ShowerLibrary:
    """Shower `i` has the number `numbers[i]` and the cells from `starts[i]` to `starts[i + 1]`."""

    numbers: NDArray[np.int64]
    starts: NDArray[np.int64]
    cells: dict[str, NDArray[Any]]

    @classmethod
    def read(cls, *paths: str | Path) -> Self:
        """Read one library from Parquet files. Their shower numbers may overlap; exact copies count once."""
        library = cls._join([cls._read_file(Path(path)) for path in paths])
        return library if len(paths) == 1 else library.where(_first_of_each(library.fingerprints()))

    @classmethod
    def shipped(cls) -> Self:
        return cls.read(SHIPPED_LIBRARY)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def reserved(self) -> NDArray[np.bool_]:
        return np.asarray(self.numbers % RESERVED_EVERY == 0)

    def where(self, keep: NDArray[np.bool_]) -> Self:
        """Return the showers for which `keep` is true."""
        sizes = np.diff(self.starts)
        rows = np.repeat(keep, sizes)
        cells = {name: column[rows] for name, column in self.cells.items()}
        return type(self)(self.numbers[keep], np.append(0, np.cumsum(sizes[keep])), cells)

    def trainable(self) -> Self:
        return self.where(~self.reserved)

    def fingerprints(self) -> NDArray[np.uint64]:
        """Hash each shower's cells, to find one shower under two numbers."""
        return np.add.reduceat(pl.DataFrame(self.cells).hash_rows().to_numpy(), self.starts[:-1])

    @classmethod
    def _read_file(cls, path: Path) -> Self:
        if not is_library(path):
            raise InputError(f"{path} is not a shower library: a Parquet file with the columns {', '.join(_COLUMNS)}.")
        try:
            table = pq.read_table(path, columns=_COLUMNS)
            if not len(table) or any(column.null_count for column in table.columns):
                raise InputError(f"The shower library {path} is empty or has missing values.")
            numbers = table["shower"].cast(pa.int64()).to_numpy()
            order = np.argsort(numbers, kind="stable")
            cells = {
                name: table[name].cast(pa.from_numpy_dtype(dtype)).to_numpy()[order]
                for name, dtype in _CELL_COLUMNS.items()
            }
        except pa.ArrowException as error:
            raise InputError(f"The shower library {path} cannot be read: {error}") from error
        _check_cells(cells, path)
        numbers = numbers[order]
        starts = np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1]))
        return cls(numbers[starts], np.append(starts, len(numbers)), cells)

    @classmethod
    def _join(cls, parts: Sequence[Self]) -> Self:
        sizes = np.concatenate([np.diff(part.starts) for part in parts])
        cells = {name: np.concatenate([part.cells[name] for part in parts]) for name in _CELL_COLUMNS}
        return cls(np.concatenate([part.numbers for part in parts]), np.append(0, np.cumsum(sizes)), cells)


def is_library(path: str | Path) -> bool:
    """Tell a shower library from a file of events, by its columns."""
    try:
        names = set(pq.read_schema(path).names)
    except (pa.ArrowException, OSError):
        return False
    return names.issuperset(_COLUMNS) and "event" not in names


def are_libraries(paths: Sequence[Path]) -> bool:
    """Say whether these files are shower libraries, and refuse a mix of libraries and events."""
    kinds = [is_library(path) for path in paths]
    if any(kinds) and not all(kinds):
        raise InputError(
            f"{paths[kinds.index(True)]} is a shower library and {paths[kinds.index(False)]} is not. "
            "Give only libraries, or only files of events."
        )
    return any(kinds)


def _first_of_each(values: NDArray[np.uint64]) -> NDArray[np.bool_]:
    return pl.Series(values).is_first_distinct().to_numpy()


def _check_cells(cells: dict[str, NDArray[Any]], path: Path) -> None:
    for name, count in (("ix", CELLS_ACROSS), ("iy", CELLS_ACROSS), ("iz", len(SEGMENT_Z_CM))):
        if cells[name].min() < 0 or cells[name].max() >= count:
            raise InputError(f"In the shower library {path}, {name} must lie between 0 and {count - 1}.")
    if not (np.isfinite(cells["E"]).all() and np.isfinite(cells["T"]).all() and cells["E"].min() >= 0):
        raise InputError(f"In the shower library {path}, E and T must be finite, and E cannot be negative.")
