"""What the energy baselines share: files and frames in, arrays for the solution, and a submission out."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from caloarena.baselines.base import Baseline
from caloarena.baselines.energy.frames import from_frame
from caloarena.data.energy.corruptions import Mask, corrupt, default_scenarios, layer_failures
from caloarena.data.energy.demo import is_reserved
from caloarena.data.energy.geometry import Geometry, default_geometry, parse_geometry, read_geometry
from caloarena.data.energy.showers import Showers, Voxels, common_geometry, fingerprints, open_showers, read_showers
from caloarena.scorer.energy.metrics import average, residual_metrics, residuals
from caloarena.scorer.errors import InputError

Energies = NDArray[np.floating]
Estimator = Callable[[Voxels, Mask], Energies]

FEWEST_EVENTS = 20


@dataclass(kw_only=True, eq=False)
class EnergyBaseline(Baseline):
    """A solution implements `learn` and `estimator`. Voxels are in MeV, and its estimates in GeV."""

    binning: str = ""  # an XML, for training files that neither carry their geometry nor have the pions'
    skip_reserved: bool = False  # leave out the showers that the demo tests on

    @abstractmethod
    def learn(self, showers: Showers) -> None:
        """Fill `weights` from undamaged, labelled showers."""

    @abstractmethod
    def estimator(self) -> Estimator:
        """Return the function from voxels and masks to energies."""

    @property
    def geometry(self) -> Geometry:
        if "geometry" not in self.weights:
            raise InputError("This baseline has no model yet. Fit it first, or load a model.")
        return parse_geometry(self.weights["geometry"].tobytes(), "The model")

    def fit_showers(self, showers: Showers, geometry: Geometry) -> Self:
        if not showers.mask.all():
            raise InputError("Train on undamaged showers: the baselines do their own damage.")
        if self.skip_reserved:
            showers = showers.take(~is_reserved(showers))
        if len(showers.labels) < FEWEST_EVENTS or not showers.voxels.any():
            raise InputError(f"Training needs {FEWEST_EVENTS} showers or more, with some energy in them.")
        self.weights = {"geometry": np.frombuffer(geometry.to_xml().encode(), np.uint8)}
        self.report = {"events": len(showers), "training_hash": content_hash(showers)}
        self.learn(showers)
        return self

    def fit(self, train: pd.DataFrame) -> Self:
        showers = from_frame(train)
        voxels = showers.voxels.shape[1]
        geometry = read_geometry(self.binning, voxels=voxels) if self.binning else default_geometry(voxels, "The frame")
        return self.fit_showers(showers, geometry)

    def fit_files(self, paths: Sequence[Path]) -> Self:
        geometry = common_geometry(paths, self.binning or None)
        return self.fit_showers(read_showers(*paths, labelled=True), geometry)

    def predict(self, test: pd.DataFrame) -> pd.DataFrame:
        showers = from_frame(test)
        self._check_voxels(showers.voxels.shape[1])
        return pd.DataFrame({"id": showers.ids, "energy": self.estimator()(showers.voxels, showers.mask)})

    def predict_file(self, path: Path) -> Iterator[pd.DataFrame]:
        with open_showers(path) as file:
            self._check_voxels(file.voxels)
            estimate, done = self.estimator(), 0
            for batch in file.batches():
                yield pd.DataFrame({"id": batch.ids, "energy": estimate(batch.voxels, batch.mask)})
                done += len(batch)
                self.progress.update("Estimating energies", done, file.events)

    def evaluate_file(self, path: Path) -> dict[str, Any]:
        """Put every shower of a labelled file through every default scenario."""
        with open_showers(path, labelled=True) as file:
            self._check_voxels(file.voxels)
            geometry = self.geometry if self.weights else file.geometry(self.binning or None)
            relative: dict[str, list[NDArray[np.float64]]] = {name: [] for name in default_scenarios(geometry)}
            estimate, rng, done = self.estimator(), np.random.default_rng(self.seed), 0
            for batch in file.batches():
                for name, parts in relative.items():
                    parts.append(residuals(batch.gev, estimate(*corrupt(batch.voxels, geometry, name, seed=rng))))
                    done += len(batch)
                    self.progress.update("Evaluating scenarios", done, file.events * len(relative))
        results = {name: residual_metrics(np.concatenate(parts)) for name, parts in relative.items()}
        overall = average(list(results.values()))
        layers = average([results[name] for name in layer_failures(geometry)])
        by_kind = {"clean_rmae": results["clean"]["rmae"], "layer_rmae": layers["rmae"], "events": file.events}
        return {"score": overall.pop("rmae")} | overall | by_kind

    def _check_voxels(self, voxels: int) -> None:
        if self.weights and voxels != self.geometry.voxels:
            raise InputError(
                f"The model is for showers of {self.geometry.voxels:,} voxels, and these have {voxels:,}. "
                "Train one on this competition's train.hdf5 with `caloarena baseline train`."
            )


def content_hash(showers: Showers) -> str:
    """Name a set of showers, whatever their order."""
    return f"{fingerprints(showers.voxels).sum():016x}"


def layer_sums(values: Voxels | Mask, geometry: Geometry) -> Voxels:
    """Add up each layer's voxels."""
    return np.stack([values[:, layer].sum(axis=1, dtype=np.float32) for layer in geometry.slices], axis=1)
