"""Showers as pandas frames: `id`, `energy` (GeV) if labelled, `voxel0`… (MeV), and `mask0`… if damaged."""

from pathlib import Path

import numpy as np
import pandas as pd

from caloarena.data.energy.showers import MEV_PER_GEV, Showers, read_showers
from caloarena.scorer.errors import InputError


def read_frame(*paths: str | Path) -> pd.DataFrame:
    """Read training or test files into the frame that `fit` and `predict` take."""
    showers = read_showers(*paths)
    parts = [pd.DataFrame({"id": showers.ids}), pd.DataFrame(showers.voxels).add_prefix("voxel")]
    if showers.incident is not None:
        parts[0]["energy"] = showers.incident / MEV_PER_GEV
    if not showers.mask.all():
        parts.append(pd.DataFrame(showers.mask).add_prefix("mask"))
    return pd.concat(parts, axis=1)


def from_frame(frame: pd.DataFrame) -> Showers:
    count = frame.filter(regex=r"^voxel\d+$").shape[1]
    if not count or frame.empty:
        raise InputError("The frame needs a row for each shower, with columns voxel0, voxel1, … See read_frame.")
    try:
        voxels = np.ascontiguousarray(frame[[f"voxel{index}" for index in range(count)]], np.float32)
        mask = np.ones(voxels.shape, np.bool_)
        if "mask0" in frame:
            mask[:] = frame[[f"mask{index}" for index in range(count)]]
        ids = frame["id"].to_numpy(np.int64) if "id" in frame else np.arange(len(frame))
        incident = frame["energy"].to_numpy(np.float64) * MEV_PER_GEV if "energy" in frame else None
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"The frame's columns are incomplete or not numbers: {error}") from error
    if not (np.isfinite(voxels) & (voxels >= 0)).all():
        raise InputError("The frame's voxel energies must be finite and not negative.")
    if incident is not None and not (np.isfinite(incident) & (incident > 0)).all():
        raise InputError("The frame's true energies must be finite and above zero.")
    return Showers(ids, voxels, mask, incident)
