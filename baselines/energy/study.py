"""Repeat the layer-failure report on any pair of CaloChallenge files: train its models, and damage every shower."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from caloarena.baselines.energy.augmentation import hold_out
from caloarena.baselines.energy.base import content_hash
from caloarena.baselines.energy.gated import M11
from caloarena.baselines.energy.routed import freeze_policy, to_specialist
from caloarena.baselines.energy.throughput import events_per_second
from caloarena.baselines.networks import choose_device
from caloarena.baselines.registry import get_entry
from caloarena.data.energy.corruptions import corrupt, default_scenarios
from caloarena.data.energy.demo import is_reserved
from caloarena.data.energy.geometry import Geometry
from caloarena.data.energy.showers import Showers, common_geometry, fingerprints, read_showers
from caloarena.data.preparer import Progress
from caloarena.scorer.energy.scenarios import mask_only
from caloarena.scorer.errors import InputError

MODELS = ("m10", "m11", "m12c")
_TIMED_EVENTS = {"cpu": 8192}


@dataclass(frozen=True)
class Study:
    """`members` and `ensembles` map a model, then a scenario, to predicted energies; in `members`, a row per seed."""

    geometry: Geometry
    truth: NDArray[np.float64]
    members: dict[str, dict[str, NDArray[np.floating]]]
    ensembles: dict[str, dict[str, NDArray[np.floating]]]
    policy: NDArray[np.bool_]
    training: dict[str, dict[str, Any]]
    events_per_second: dict[str, float]
    device: str


def run_study(
    train_file: Path,
    evaluation_file: Path | None,
    *,
    binning: Path | None = None,
    folder: Path | None = None,
    settings: Mapping[str, Any],
    progress: Progress,
) -> Study:
    """Without an evaluation file, evaluate on the reserved fifth. Models in `folder` are reused, or saved there."""
    paths = [train_file] if evaluation_file is None else [train_file, evaluation_file]
    geometry = common_geometry(paths, binning)
    train, test = _sides(*(read_showers(path, labelled=True) for path in paths))
    models = {name: _trained(name, train, geometry, folder, {**settings, "progress": progress}) for name in MODELS}
    estimators = {name: model.estimator() for name, model in models.items()}
    policy = freeze_policy(estimators["m11"], estimators["m12c"], hold_out(train)[1], geometry)

    single = {name: [model.member(seed).estimator() for seed in range(model.members)] for name, model in models.items()}
    members: dict[str, dict[str, NDArray[np.floating]]] = {name: {} for name in MODELS}
    ensembles: dict[str, dict[str, NDArray[np.floating]]] = {name: {} for name in (*MODELS, "routed")}
    scenarios = [*default_scenarios(geometry), *(mask_only(layer.id) for layer in geometry.layers)]
    for done, scenario in enumerate(scenarios, 1):
        voxels, mask = corrupt(test.voxels, geometry, scenario, seed=done)
        for name, seeds in single.items():
            members[name][scenario] = np.stack([estimate(voxels, mask) for estimate in seeds])
            ensembles[name][scenario] = members[name][scenario].mean(axis=0)
        routed = to_specialist(voxels, mask, geometry, policy)
        ensembles["routed"][scenario] = np.where(routed, ensembles["m12c"][scenario], ensembles["m11"][scenario])
        progress.update("Evaluating scenarios", done, len(scenarios))

    device = choose_device(models["m11"].device)
    timed = test.take(slice(_TIMED_EVENTS.get(device.type)))
    rates = {name: events_per_second(estimate, timed.voxels, timed.mask) for name, estimate in estimators.items()}
    training = {name: model.report for name, model in models.items()}
    return Study(geometry, test.gev, members, ensembles, policy, training, rates, str(device))


def _sides(train: Showers, test: Showers | None = None) -> tuple[Showers, Showers]:
    if test is None:
        reserved = is_reserved(train)
        train, test = train.take(~reserved), train.take(reserved)
    if not len(test) or not test.mask.all():
        raise InputError("The study needs undamaged showers to evaluate on.")
    seen = np.isin(fingerprints(test.voxels), fingerprints(train.voxels)) & test.voxels.any(axis=1)
    if seen.mean() > 0.001:  # showers of one or two voxels can coincide by chance
        raise InputError(f"{seen.sum():,} evaluation showers are also training showers. Give files of other showers.")
    return train, test


def _trained(name: str, train: Showers, geometry: Geometry, folder: Path | None, settings: Mapping[str, Any]) -> M11:
    entry = get_entry(name)
    model = cast(M11, entry.create(**settings))
    path = None if folder is None else folder / f"{name}.safetensors"
    if path is not None and path.exists():
        saved = cast(M11, entry.load(path, device=model.device))
        same_settings = all(getattr(model, key) == value for key, value in saved.settings().items() if key in settings)
        if not same_settings or saved.report.get("training_hash") != content_hash(train):
            raise InputError(f"{path} was trained on other showers or with other settings. Choose another folder.")
        return saved
    if path is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
    model.fit_showers(train, geometry)
    if path is not None:
        entry.save(model, path)
    return model
