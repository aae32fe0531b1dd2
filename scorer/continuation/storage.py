"""How a continuation truth lies in a bundle's private folder: as arrays that scoring maps into memory."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from caloarena.scorer.continuation.answers import Answers
from caloarena.scorer.continuation.hits import Floats, Hits, Indices
from caloarena.scorer.continuation.pairs import Pairs
from caloarena.scorer.continuation.rules import Rules
from caloarena.scorer.errors import BundleError
from caloarena.scorer.ids import IdIndex, load_array

_SETTINGS = "continuation.json"


class TruthWriter:
    """Write batch after batch of events, numbering their hits, pairs and particles on from those before.

    A hit's id is its row in the test file. Pairs are numbered in their own order, which is one of positions.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lengths: dict[str, int] = {}
        self._columns: list[str] = []
        self._hit_ids: list[Indices] = []
        self.hits = self.pairs = self._particles = 0
        for name in ("offsets", "starts"):
            self._append(name, np.zeros(1, np.int64))

    def add(self, hits: Hits, answers: Answers, by_distance: Floats) -> None:
        arrays = {
            "offsets": answers.offsets[1:] + self.hits,
            "starts": answers.pairs.starts[1:] + self.pairs,
            "candidate": answers.pairs.candidate + np.int32(self.hits),
            "particle": answers.particle + self._particles,
            "reach": answers.reach,
            "same": answers.same,
            "triplets": answers.triplets + np.array([self.hits, self.pairs, self.pairs]),
            "by_distance": by_distance,
        }
        for name, array in (arrays | {f"hit_{name}": column for name, column in hits.columns.items()}).items():
            self._append(name, array)
        self._columns = list(hits.columns)
        self._hit_ids.append(hits.rows + self.hits)
        self.hits += len(hits)
        self.pairs += len(answers.pairs)
        self._particles += int(answers.particle.max()) + 1

    def finish(self, roles: NDArray[np.uint8], rules: Rules) -> None:
        self._append("roles", roles)
        IdIndex.build(np.concatenate(self._hit_ids), "uniqueID").save(self._folder)
        (self._folder / _SETTINGS).write_text(json.dumps({"rules": asdict(rules), "columns": self._columns}))

    def _append(self, name: str, rows: NDArray[Any]) -> None:
        """NumPy leaves room in a file's header for the first axis to grow."""
        rows = np.ascontiguousarray(rows)
        with (self._folder / f"{name}.npy").open("r+b" if name in self._lengths else "wb") as file:
            self._lengths[name] = self._lengths.get(name, 0) + len(rows)
            header = np.lib.format.header_data_from_array_1_0(rows) | {"shape": (self._lengths[name], *rows.shape[1:])}
            np.lib.format.write_array_header_1_0(file, header)
            file.seek(0, os.SEEK_END)
            file.write(rows.data)


def read_truth(folder: Path) -> dict[str, Any]:
    """Return the fields of a `ContinuationTruth`."""
    try:
        settings = json.loads((folder / _SETTINGS).read_text())
    except (OSError, ValueError) as error:
        raise BundleError(f"The bundle's {folder.name}/{_SETTINGS} is missing or damaged. Prepare it again.") from error
    hit_ids = IdIndex.load(folder, "uniqueID")
    pairs = Pairs(load_array(folder, "starts"), load_array(folder, "candidate"))
    key = {name: load_array(folder, name) for name in ("offsets", "particle", "reach", "same", "triplets")}
    return {
        "hits": Hits({name: load_array(folder, f"hit_{name}") for name in settings["columns"]}, hit_ids.ids),
        "answers": Answers(pairs, **key),
        "by_distance": load_array(folder, "by_distance"),
        "roles": load_array(folder, "roles"),
        "rules": Rules(**settings["rules"]),
        "hit_ids": hit_ids,
    }
