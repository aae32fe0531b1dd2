"""Compare heads and losses on the same events, with a training, a validation and a test set that share nothing."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from caloarena.baselines.continuation.classifier.baseline import PairClassifier
from caloarena.baselines.continuation.classifier.batches import Batch
from caloarena.baselines.continuation.classifier.confidence import UNCALIBRATED, Predictions
from caloarena.baselines.continuation.classifier.network import PairNetwork
from caloarena.baselines.continuation.supply import supply_from_files
from caloarena.baselines.networks import autocast
from caloarena.baselines.registry import get_entry
from caloarena.data.preparer import Progress
from caloarena.scorer.errors import InputError

HEADS = {
    "mlp": {"head": "mlp", "center_source": "head"},
    "cnn": {"head": "cnn", "center_source": "head"},
    "cross": {"head": "cross", "center_source": "head"},
    "cross-backbone": {"head": "cross", "center_source": "backbone"},
}
LOSSES = {
    "cross-entropy": {"loss": "cross_entropy", "label_smoothing": 0},
    "focal": {"loss": "focal", "label_smoothing": 0},
    "focal-smoothed": {"loss": "focal", "label_smoothing": 0.1},
}
# Without the ranking term, a loss alone decides what the probabilities mean. Every step takes one event.
DEFAULTS = {"ranking_weight": 0, "train_events": 200, "steps": 600}
_VARIED = {"head", "center_source", "loss", "label_smoothing"}


def compare_heads(
    paths: Sequence[Path],
    *,
    heads: Sequence[str] = tuple(HEADS),
    losses: Sequence[str] = tuple(LOSSES),
    settings: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Train each head with each loss. Calibration is fitted on the validation events, and judged on the test events."""
    settings, progress = DEFAULTS | dict(settings or {}), progress or Progress()
    if varied := _VARIED & settings.keys():
        raise InputError(f"The comparison varies {', '.join(sorted(varied))} itself. Choose with --head and --loss.")
    for kind, names, known in (("head", heads, HEADS), ("loss", losses, LOSSES)):
        if unknown := set(names) - known.keys():
            raise InputError(f"There is no {kind} {min(unknown)!r}. Choose from: {', '.join(known)}.")

    def create(**changes: Any) -> PairClassifier:
        return cast(PairClassifier, get_entry("pair-classifier").create(**settings | changes))

    common = create()
    training, held_out = supply_from_files(paths, common.train_events, progress).hold_out()
    sizes = (common.train_events, common.validation_events, common.validation_events)
    rng = np.random.default_rng(common.seed)
    sets: dict[str, list[Batch]] = {}
    for name, supply, size in zip(("train", "validation", "test"), (training, *held_out.halves()), sizes, strict=True):
        batches, sets[name] = common.fixed_batches(supply.draw(size, rng)), []
        for batch in batches:
            sets[name].append(_kept(common.network, batch))
            progress.update(f"Preparing {name} events", len(sets[name]), len(batches))

    rows = []
    for head in heads:
        for loss in losses:
            model = create(**HEADS[head], **LOSSES[loss])
            show = partial(_show, progress, f"Training {head}, {loss}")
            model.train_on(_epochs(sets["train"], model.seed), sets["validation"], show)
            rows.append({"head": head, "loss": loss} | _judge(model, sets))
    shared = {name: value for name, value in common.settings().items() if name not in _VARIED}
    return {"events": {name: len(batches) for name, batches in sets.items()}, "settings": shared, "results": rows}


def _kept(network: PairNetwork, batch: Batch) -> Batch:
    """A frozen backbone gives every head the same input, so it runs once."""
    batch = batch.to(network.device)
    if not network.frozen:
        return batch
    with torch.no_grad(), autocast(network.device):
        return batch._replace(encoded=network.encode(batch.scene))


def _epochs(batches: Sequence[Batch], seed: int) -> Iterator[Batch]:
    rng = np.random.default_rng(seed)
    while True:
        yield from (batches[index] for index in rng.permutation(len(batches)))


def _show(progress: Progress, stage: str, step: int, done: float) -> None:
    progress.update(stage, int(100 * done), 100)


def _judge(model: PairClassifier, sets: Mapping[str, Sequence[Batch]]) -> dict[str, Any]:
    scaling = model.weights["scaling"]
    row: dict[str, Any] = {
        "parameters": sum(parameter.numel() for parameter in model.network.learned.parameters()),
        "steps": model.report["steps"],
        "scaling": dict(zip(("slope", "shift"), scaling.tolist(), strict=True)),
    }
    for name in ("train", "test"):
        predictions = Predictions.of(model.network, sets[name])
        judged = {"uncalibrated": predictions.judge(UNCALIBRATED), "calibrated": predictions.judge(scaling)}
        row[name] = judged | {"triplet_accuracy": predictions.triplet_accuracy}
    return row
