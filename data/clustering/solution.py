"""Label test hits from Kaggle-style solution files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from caloarena.data.preparer import Progress
from caloarena.scorer.clustering.truth import ENERGY, ID, read_solution_columns
from caloarena.scorer.errors import InputError
from caloarena.scorer.ids import IdIndex, list_ids
from caloarena.scorer.tables.columns import counted

WEIGHT = "weight"  # the solution's E, which is what the score uses


class Solution:
    def __init__(self, paths: Sequence[Path], progress: Progress) -> None:
        parts = []
        for done, path in enumerate(paths):
            progress.update("Reading solution files", done, len(paths))
            parts.append(read_solution_columns(path, ENERGY))
            if parts[-1].columns != parts[0].columns:
                raise InputError(f"Only one of {paths[0].name} and {path.name} has the column Usage.")
        table = pl.concat(parts, how="vertical_relaxed").rename({ENERGY.name: WEIGHT})
        del parts
        self._columns = {name: table.drop_in_place(name).to_numpy() for name in table.columns}
        self._index = IdIndex.build(self._columns.pop(ID.name), ID.name)
        self._used = np.zeros(len(self._index), bool)
        progress.update("Reading solution files", len(paths), len(paths))

    def label(self, hits: pl.DataFrame) -> pl.DataFrame:
        """Add `clusterID`, the weight and any `Usage` to test hits."""
        if ID.name not in hits.columns:
            raise InputError("The test files need the column uniqueID, by which the solution labels their hits.")
        ids = hits[ID.name].to_numpy()
        rows = self._index.locate(ids)
        if rows.min() < 0:
            raise InputError(f"The solution lacks test hits, such as those with uniqueID {list_ids(ids[rows < 0])}.")
        self._used[rows] = True
        return hits.with_columns(**{name: values[rows] for name, values in self._columns.items()})

    def check_all_used(self) -> None:
        if len(unused := self._index.ids[~self._used]):
            raise InputError(
                f"The test files lack {counted(len(unused), 'hit')} of the solution (uniqueID {list_ids(unused)}). "
                "Is a test file missing?"
            )
