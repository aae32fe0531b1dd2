"""The `pair-classifier` baseline: the calibrated probability that two hits belong to one particle."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from caloarena.baselines.continuation.backbone import Backbone, map_events
from caloarena.baselines.continuation.base import ContinuationBaseline
from caloarena.baselines.continuation.classifier.batches import Batch, Scene
from caloarena.baselines.continuation.classifier.confidence import Predictions, probabilities
from caloarena.baselines.continuation.classifier.losses import LOSSES, Objective
from caloarena.baselines.continuation.classifier.network import HEADS, PairHead, PairNetwork
from caloarena.baselines.continuation.classifier.training import FreshBatches, train
from caloarena.baselines.continuation.monitor import PREFIX, LinearProbe
from caloarena.baselines.continuation.supply import Supply
from caloarena.baselines.networks import autocast, choose_device, restore, weights_of
from caloarena.baselines.registry import get_entry
from caloarena.scorer.continuation.hits import Floats, Hits
from caloarena.scorer.continuation.pairs import Pairs, candidate_pairs
from caloarena.scorer.errors import InputError

# What a trained model keeps for good: predicting and resuming refuse to change these.
FIXED_SETTINGS = ("head", "center_source", "freeze_backbone", "width")
_PAIRS_AT_ONCE = {"cpu": 2**12}  # these stay in the cache


@dataclass(kw_only=True, eq=False)
class PairClassifier(ContinuationBaseline):
    """`head` names one of mlp, cnn and cross, or several to stack. Fitting a trained model trains it further.

    `start_from` is a model with a frozen backbone, whose head a new model starts from.
    """

    head: str = "cnn"
    center_source: str = "head"
    backbone: str = ""
    freeze_backbone: bool = True
    start_from: str = ""
    tokens: int = 512
    width: int = 96
    loss: str = "cross_entropy"
    focal_gamma: float = 2.0
    focal_alpha: float = 1.0
    label_smoothing: float = 0.0
    logit_penalty: float = 0.0
    ranking_weight: float = 2.0
    train_events: int = 2000
    validation_events: int = 64
    steps: int = 2000
    minutes: float = 10.0
    batch_size: int = 2
    pairs_per_event: int = 4000
    learning_rate: float = 0.003
    probe_every: int = 1000
    log_dir: str = ""

    resumable: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_choice("head", HEADS, several=True)
        self.require_choice("center_source", ("head", "backbone"))
        self.require_choice("loss", LOSSES)
        self.require_positive("tokens", "width", "focal_alpha", "validation_events", "steps", "minutes")
        self.require_positive("batch_size", "pairs_per_event", "learning_rate")
        self.require_positive(
            "focal_gamma", "label_smoothing", "logit_penalty", "ranking_weight", "probe_every", or_zero=True
        )
        if self.label_smoothing >= 1 or self.width % 4:
            raise InputError("The setting label_smoothing must be below 1, and width a multiple of 4.")

    @cached_property
    def network(self) -> PairNetwork:
        """The saved network, or else an untrained one."""
        for name in FIXED_SETTINGS:
            if self.report.get(name, getattr(self, name)) != getattr(self, name):
                raise InputError(f"This model was trained with {name}={self.report[name]}, which cannot be changed.")
        if self.center_source == "backbone" and "cross" not in self.head:
            raise InputError("The setting center_source applies only to the cross head.")
        backbone = Backbone(self.backbone)
        backbone.network.tokens = self.tokens
        if self.freeze_backbone:
            backbone.check_identity(self.report)
        torch.manual_seed(self.seed)
        head = PairHead(
            backbone.network.width, self.width, self.head.split(","), learn_centre=self.center_source == "head"
        )
        network = PairNetwork(backbone, head, frozen=self.freeze_backbone)
        if self.weights:
            restore(network.learned, self.weights)
        elif self.start_from:
            restore(head, get_entry("pair-classifier").load(self.start_from).weights)
        return network.to(choose_device(self.device))

    def score(self, hits: Hits, pairs: Pairs) -> Floats:
        if "scaling" not in self.weights:
            raise InputError("This baseline has no model yet. Fit it first, or load a model.")
        network, device = self.network, self.network.device

        def logits(events: Hits, first: int) -> Tensor:
            own = pairs.within(first, first + len(events))
            described = network.describe(Scene.of(events, own).to(device))
            ends = torch.from_numpy(np.stack([own.anchor, own.candidate])).to(device)
            parts = torch.split(ends, _PAIRS_AT_ONCE.get(device.type, 2**20), dim=1)
            return torch.cat([network.head.logits(described, *part) for part in parts]).cpu()

        return probabilities(torch.cat([*map_events(logits, hits, device)]).double().numpy(), self.weights["scaling"])

    def learn(self, supply: Supply) -> None:
        training, held_out = supply.hold_out()
        validation = held_out.draw(self.validation_events, np.random.default_rng(self.seed))
        first = self.report.get("steps", 0)  # a resumed run goes on with batches that it has not seen
        fresh = FreshBatches(training, self.rules, self.batch_size, self.pairs_per_event)
        batches = fresh.load(range(first, first + self.steps), self.network.device)
        watched: dict[str, float] = {}
        with self._tensorboard() as writer:
            probe = LinearProbe(writer=writer, rules=self.rules)

            def watch(step: int, done: float) -> None:
                self.progress.update("Training", int(1000 * done), 1000)
                if self.probe_every and (step % self.probe_every == 0 or done == 1):
                    watched.update(self._probe(probe, validation, first + step))

            self.train_on(batches, self.fixed_batches(validation), watch)
        for tag in ("calorimeter/embedding/triplet_accuracy", "calorimeter/embedding/ari"):
            self.report |= {f"probe {tag}": watched[PREFIX + tag]} if PREFIX + tag in watched else {}

    def train_on(
        self, batches: Iterable[Batch], validation: Sequence[Batch], after_step: Callable[[int, float], None]
    ) -> None:
        """Train, then calibrate on the validation batches."""
        gamma, alpha = (self.focal_gamma, self.focal_alpha) if self.loss == "focal" else (0.0, 1.0)
        objective = Objective(gamma, self.label_smoothing, alpha, self.logit_penalty, self.ranking_weight)
        schedule: dict[str, Any] = {"steps": self.steps, "minutes": self.minutes, "rate": self.learning_rate}
        steps = train(self.network, batches, objective, **schedule, after_step=after_step)
        weights = weights_of(self.network.learned, half=True)
        restore(self.network.learned, weights)  # what is calibrated is what is saved
        predictions = Predictions.of(self.network, validation)
        self.weights = weights | {"scaling": predictions.fit_scaling()}
        self.report = {name: getattr(self, name) for name in FIXED_SETTINGS} | {
            "steps": self.report.get("steps", 0) + steps,
            "validation triplet accuracy": predictions.triplet_accuracy,
            "validation log loss": predictions.judge(self.weights["scaling"])["log_loss"],
            **self.network.backbone.identity,
        }

    def fixed_batches(self, hits: Hits) -> list[Batch]:
        """Return a batch for each event, the same every time."""
        rng = np.random.default_rng(self.seed)
        return [Batch.of(event, self.rules, self.pairs_per_event, rng) for event in hits.batches(1)]

    def _probe(self, probe: LinearProbe, validation: Hits, step: int) -> dict[str, float]:
        device = self.network.device
        with torch.no_grad(), autocast(device):
            for event in validation.batches(1):
                if not probe.full:
                    scene = Scene.of(event, candidate_pairs(event, layer_gap=self.layer_gap)).to(device)
                    probe.collect(event.columns, self.network.describe(scene).state)
        return probe.finish(step)

    def _tensorboard(self) -> Any:
        if not self.log_dir:
            return nullcontext()
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(self.log_dir)
