"""Hold labelled showers in a scratch file, so that any number of them can be reordered in little memory."""

import hashlib
from collections.abc import Iterator, Sequence
from io import BufferedRandom
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from caloarena.data.energy.showers import Voxels, batch_rows, fingerprints, open_showers
from caloarena.data.preparer import Draft
from caloarena.scorer.errors import InputError


class Spool:
    """The showers of several files, a row each, with what the split needs to know about them in memory.

    `keys` are hashes of the voxels under the secret seed: equal for equal showers, and otherwise random.
    """

    def __init__(self, paths: Sequence[Path], scratch: BufferedRandom, draft: Draft) -> None:
        self._scratch = scratch
        self.file_events = []
        for path in paths:
            with open_showers(path, labelled=True) as file:
                self.file_events.append(file.events)
                self.voxels = file.voxels
        total = sum(self.file_events)
        self.incident, self.deposited, self.keys = np.empty(total), np.empty(total), np.empty(total, np.uint64)
        self._fill(paths, draft)

        # Empty showers are all alike, yet they are different events: each gets a key of its own.
        empty = np.flatnonzero(self.deposited == 0)
        draws = np.random.default_rng([draft.seed, 0]).integers(2**64, size=len(empty), dtype=np.uint64)
        self.keys[empty[np.argsort(self.incident[empty])]] = draws

    def _fill(self, paths: Sequence[Path], draft: Draft) -> None:
        secret = hashlib.blake2b(str(draft.seed).encode()).digest()
        rows = slice(0, 0)
        for path in paths:
            with open_showers(path, labelled=True) as file:
                for batch in file.batches():
                    if not batch.mask.all():
                        raise InputError(f"{path} has a mask with dead voxels. Give the showers undamaged.")
                    rows = slice(rows.stop, rows.stop + len(batch))
                    self.incident[rows] = batch.labels
                    self.deposited[rows] = batch.voxels.sum(axis=1)
                    self.keys[rows] = fingerprints(batch.voxels, key=secret)
                    self._scratch.write(batch.voxels.data)
                    draft.progress.update("Reading showers", rows.stop, len(self.keys))

    def batches(self, rows: NDArray[np.intp]) -> Iterator[tuple[slice, Voxels]]:
        """Yield these rows' voxels in order, each batch with its place in `rows`."""
        step = batch_rows(self.voxels)
        for start in range(0, len(rows), step):
            place = slice(start, min(start + step, len(rows)))
            batch = np.empty((place.stop - start, self.voxels), np.float32)
            for row, shower in zip(rows[place].tolist(), batch, strict=True):
                self._scratch.seek(row * shower.nbytes)
                self._scratch.readinto(shower.data)
            yield place, batch
